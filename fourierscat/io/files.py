"""Finding input files, and writing outputs so that nothing is ever lost or half there."""

import glob
import os
import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from fourierscat.core.errors import InputError
from fourierscat.io.notes import Notes

AUDIO_SUFFIXES = frozenset(
    {".wav", ".wave", ".bwf", ".rf64", ".w64", ".aif", ".aiff", ".aifc", ".caf", ".flac"}
    | {".mp3", ".ogg", ".oga", ".opus", ".m4a", ".aac"}
    # Not video, which may be silent, nor .au, which Audacity's project folders are full of.
    | {".wv", ".ape", ".tta", ".sph", ".mp2", ".m4b", ".mka", ".weba", ".wma", ".amr", ".3ga"}
)
SERIES_SUFFIXES = frozenset([".ts", ".tsv", ".npz", ".csv", ".txt", ".parquet"])
TEXT_SUFFIXES = frozenset([".csv", ".tsv", ".txt"])
SPREADSHEET_SUFFIXES = frozenset([".xlsx", ".xls", ".ods", ".numbers"])
RECEIPT_SUFFIX = ".fourierscat"
OTHER_KINDS = "as other kinds of file"
_LONGEST_PARTIAL_STEM = 100  # leaves room for what a partial file's name adds
_TOKEN_DIGITS = 8  # random hexadecimal ones, which keep two writers' partial files apart


def suffix_of(path: str | os.PathLike) -> str:
    return os.path.splitext(path)[1].lower()


def is_hidden(name: str) -> bool:
    """Whether a file or folder is a system's own, such as macOS's `._*` shadows."""
    return name.startswith(".") or name in ("__MACOSX", "$RECYCLE.BIN", "System Volume Information")


def find_files(
    inputs: Iterable[str | os.PathLike],
    on_error: Callable[[str, str], None] | None = None,
    notes: Notes | None = None,
) -> list[str]:
    """Return the files named, and those in the folders named, sorted and each once.

    What is passed over goes to `notes`. A folder that cannot be listed goes to `on_error`, with
    the cause, or else is an error.
    """
    notes = notes or Notes()
    found: dict[str, str] = {}
    seen_folders = set()

    def report(error: OSError) -> None:
        message = f"cannot list {error.filename}: {error.strerror}"
        if on_error is None:
            raise InputError(message)
        on_error(error.filename, message)

    for given in (os.fspath(each) for each in inputs):
        if not os.path.isdir(given):
            folder, name = os.path.split(given)
            found.setdefault(os.path.join(os.path.realpath(folder), name), given)
            continue
        for folder, subfolders, names in os.walk(given, onerror=report, followlinks=True):
            real = os.path.realpath(folder)
            if real in seen_folders:
                notes.leave_out("as folders already read under another name", folder)
                subfolders.clear()
                continue
            seen_folders.add(real)
            for name in sorted([*subfolders, *names]):
                if is_hidden(name) and not name.endswith(RECEIPT_SUFFIX):
                    notes.leave_out("as hidden", os.path.join(folder, name))
            subfolders[:] = sorted(name for name in subfolders if not is_hidden(name))
            for name in sorted(name for name in names if not is_hidden(name)):
                found.setdefault(os.path.join(real, name), os.path.join(folder, name))
    return sorted(found.values())


def check_output(path: str | os.PathLike, inputs: Iterable[str | os.PathLike] = ()) -> None:
    """Refuse, before any work, an output that cannot be written or that is one of the inputs."""
    path = Path(path)
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    if path.exists() and not path.is_file():
        raise InputError(f"cannot write {path}: it is not a regular file")
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"cannot write {path}: no permission to write in {path.parent}")
    if path.exists() and any(os.path.exists(each) and path.samefile(each) for each in inputs):
        raise InputError(f"cannot write {path}: it is one of the inputs")


@contextmanager
def atomic_write(path: str | os.PathLike) -> Iterator[BinaryIO]:
    """Yield a file that takes `path`'s place only once it is whole and on the disk."""
    check_output(path)
    target = Path(os.path.realpath(path))
    token = secrets.token_hex(_TOKEN_DIGITS // 2)
    partial = target.with_name(f".{target.name[:_LONGEST_PARTIAL_STEM]}.{token}.partial")
    try:
        with open(partial, "xb") as file:
            if target.exists():
                partial.chmod(target.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:  # a full disk's own message does not say where
        raise OSError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        partial.unlink(missing_ok=True)


def remove_partials(path: str | os.PathLike) -> None:
    """Delete what a killed `atomic_write` to `path` left. No other job may be writing it."""
    target = Path(os.path.realpath(path))
    stem = glob.escape(target.name[:_LONGEST_PARTIAL_STEM])
    for partial in target.parent.glob(f".{stem}.{'?' * _TOKEN_DIGITS}.partial"):
        partial.unlink(missing_ok=True)
