"""The `fourierscat` command: messages and exit codes."""

import gc
import os
import sys
import traceback
import warnings
from functools import cache
from typing import NoReturn

from fourierscat.cli.arguments import parse
from fourierscat.core.errors import InputError
from fourierscat.core.ranks import LOCAL

_BLAS_THREADS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def main(arguments: list[str] | None = None) -> int:
    """Return 0, 1 if some files failed, 2 if nothing could be done, or 130 after Ctrl-C."""
    options = parse(sys.argv[1:] if arguments is None else arguments)
    options.ranks = LOCAL
    try:
        if "numpy" not in sys.modules:
            # Our own threads do the sharing. BLAS's would fight them, and make results depend on
            # the number of cores.
            os.environ.update({name: os.environ.get(name, "1") for name in _BLAS_THREADS})
        for stream in sys.stdout, sys.stderr:
            getattr(stream, "reconfigure", dict)(errors="backslashreplace")
        from fourierscat.cli import commands

        with warnings.catch_warnings():
            # Folds and variants repeat a warning, and once is enough.
            show = cache(lambda text: print(f"warning: {text}", file=sys.stderr))
            warnings.showwarning = lambda text, *_, **__: show(str(text))
            return commands.run(options)
    except KeyboardInterrupt:
        can_resume = options.command in ("extract", "predict", "search")
        print(
            "\ninterrupted" + ("; the same command goes on from here" if can_resume else ""),
            file=sys.stderr,
        )
        sys.stderr.flush()
        os._exit(130)  # threads may be deep in a file, and all that matters is on the disk
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (InputError, OSError, MemoryError) as error:
        message = f"not enough memory: {error}" if isinstance(error, MemoryError) else error
        # Every rank is told of a failure on any, so one voice is enough.
        if options.ranks.is_leader or not isinstance(error, InputError):
            print(f"fourierscat: error: {message}", file=sys.stderr, flush=True)
        if not isinstance(error, InputError):
            options.ranks.abort(2)
        return 2
    except Exception:
        if options.ranks is LOCAL:
            raise
        print(traceback.format_exc(), file=sys.stderr, flush=True)
        options.ranks.abort(2)
        return 2


def run() -> NoReturn:
    code = main()
    gc.freeze()  # or Python spends a third of a second collecting numba's objects on its way out
    raise SystemExit(code)
