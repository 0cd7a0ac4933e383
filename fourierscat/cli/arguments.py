"""The command line's grammar. It imports nothing heavy, so that `--help` is instant."""

import argparse
import re
from collections.abc import Callable, Iterable
from typing import Any

from fourierscat.core.version import __version__
from fourierscat.fourier.invariants import INVARIANTS
from fourierscat.fourier.parameters import (
    BOUNDARIES,
    DTYPES,
    NONLINEARITIES,
    NORMALIZATIONS,
    PATH_RULES,
    SCALINGS,
    WAVELETS,
    Parameters,
    as_tuple,
)
from fourierscat.io import LAYOUTS
from fourierscat.jobs import DETECTION_FORMATS, PANELS
from fourierscat.learn import CLASSIFIERS, SELECTORS
from fourierscat.presets import PRESETS

_NUMBER = r"[\d.,]+"
#: Options that take several values, and what one value looks like.
_LISTS = {
    **dict.fromkeys(["--J", "-J", "--Q", "-Q", "--averaging"], _NUMBER),
    "--invariants": "|".join(INVARIANTS),
    "--scaling": "|".join(SCALINGS),
    "--wavelet": "|".join(WAVELETS),
    "--panels": "|".join(PANELS),
}
#: How None is typed.
NONE = "none"


def _typed(choices: Iterable[str | None]) -> list[str]:
    return [choice or NONE for choice in choices]


def _default_and_others(default: Any, choices: Iterable[str]) -> dict[str, Any]:
    others = [choice for choice in choices if choice not in as_tuple(default)]
    return {"metavar": ",".join(as_tuple(default)), "help": f"also: {', '.join(others)}"}


def _list_of(kind: Callable[[str], Any]) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        values = tuple(kind(part.strip()) for part in text.split(",") if part.strip())
        return values[0] if len(values) == 1 else values

    parse.__name__ = f"list of {kind.__name__}"
    return parse


def _join_lists(arguments: list[str]) -> list[str]:
    """Read `--J 8 12` as `--J 8,12`, without swallowing the file names that follow."""
    joined: list[str] = []
    for argument in arguments:
        pattern = _LISTS.get(joined[-2]) if len(joined) > 1 else None
        if pattern and re.fullmatch(pattern, argument):
            joined[-1] += f",{argument}"
        else:
            joined.append(argument)
    return joined


def _add_scattering(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("scattering", argument_default=argparse.SUPPRESS)
    add = group.add_argument
    add("--J", "-J", type=_list_of(int), metavar="8,12", help="octaves in each layer")
    add("--Q", "-Q", type=_list_of(int), metavar="8,1", help="filters per octave in each layer")
    add("--sample-rate", type=float, metavar="HZ", help="default: chosen to hold every file")
    add("--fmin", type=float, metavar="HZ", help="drop first-layer filters below this")
    add("--fmax", type=float, metavar="HZ", help="drop first-layer filters above this")
    add("--J-fr", type=int, metavar="N", help="octaves of joint time-frequency filters (none)")
    add("--Q-fr", type=int, metavar="1", help="joint filters per octave")
    add("--nonlinearity", type=exponent, metavar="power", help="also: modulus, or the p of |x|^p")
    add(
        "--invariants", type=_list_of(str), **_default_and_others(Parameters.invariants, INVARIANTS)
    )
    add("--averaging", type=_list_of(float), metavar="SAMPLES", help="local S, a column per frame")
    add("--paths", choices=PATH_RULES)
    add("--boundary", choices=BOUNDARIES)
    add("--normalize", choices=_typed(NORMALIZATIONS))
    add("--scaling", type=_list_of(str), **_default_and_others(Parameters.scaling, SCALINGS))
    add("--wavelet", type=_list_of(str), **_default_and_others(Parameters.wavelet, WAVELETS))
    add("--epsilon", type=float, metavar="1e-4", help="gain below which a filter is cut")
    add("--dynamic-range", type=float, metavar="DB", help="where logarithms stop (120)")
    add("--dtype", choices=DTYPES)
    add("--separate-channels", dest="mix_channels", action="store_false", help="do not mix down")


def _add_computing(parser: argparse.ArgumentParser, mpi: bool = False) -> None:
    add = parser.add_argument_group("computing").add_argument
    add("--jobs", "-j", type=int, metavar="N", help="threads (default: all cores)")
    add("--device", help="run the scattering with PyTorch on this device, such as cuda")
    if mpi:
        add("--mpi", action="store_true", help="share the work among the ranks of mpiexec")


def _add_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data",
        metavar="DATA",
        help="a folder with a subfolder per class, a table with file and label, Raven or "
        "Audacity annotations, or a .ts, .tsv, .npz .csv or .parquet file of series or logs",
    )
    add = parser.add_argument_group("reading DATA").add_argument
    add("--layout", choices=LAYOUTS, help="where the labels are, if a folder allows several ways")
    add("--label-column", metavar="NAME", help="default: label, species, class or target")
    add("--group-column", metavar="NAME", help="cases kept together in a fold (default: group)")
    add("--channels", type=_names, metavar="A,B", help="of series, by name or by number from 0")
    _add_interpolate(parser)
    _add_verbose(parser)


def exponent(text: str) -> float | str:
    return text if text in NONLINEARITIES else float(text)


def seconds(text: str) -> float | str:
    return text if text == NONE else float(text)


def threshold(text: str) -> tuple[str | None, float]:
    label, _, value = text.rpartition("=")
    return label or None, float(value)


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _add_verbose(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--verbose", action="store_true", help="name all that was left out")


def _add_journal(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--journal", metavar="FOLDER", help="keep the results so far here, not beside TABLE"
    )


def _add_interpolate(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--interpolate", action="store_true", help="fill gaps inside series")


def _add_model(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("model").add_argument
    add(
        "--preset",
        choices=PRESETS,
        help="default: audio for recordings, birds if labels are timed or several, sensors for "
        "series",
    )
    add("--classifier", choices=CLASSIFIERS)
    add("--selector", choices=_typed(SELECTORS))
    add("--n-features", type=int, metavar="N", help="the most features to select")
    add("--fmin", type=float, metavar="HZ", help="the lowest frequency listened to")
    add("--fmax", type=float, metavar="HZ", help="the highest")
    add(
        "--sample-rate", type=float, metavar="HZ", help="of a scattering, or of a log with no clock"
    )
    add(
        "--window",
        type=seconds,
        metavar="SECONDS",
        help="learn from windows this long (in steps, for a log with no clock), or: none",
    )
    add("--hop", type=float, metavar="SECONDS", help="default: half the window")
    add("--max-channels", type=int, metavar="N", help="the most channels to read; it picks them")
    add("--regression", action="store_true", help="the labels are numbers to estimate")
    add("--seed", type=int, help="default: 0")


def _add_scoring(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--folds", type=int, default=5, metavar="N", help="if DATA gives none (5)")
    parser.add_argument("--json", metavar="FILE", help="write the scores here")


def _add_overwrite(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--overwrite",
        action="store_true",
        help="replace a file that is not this command's own unedited output",
    )


def _add_demo(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", default="fourierscat-demo.png", metavar="PICTURE")
    parser.add_argument("--jobs", "-j", type=int, metavar="N", help="threads (default: all cores)")
    _add_overwrite(parser)


def _add_extract(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="audio files or folders")
    parser.add_argument(
        "-o", "--output", required=True, metavar="TABLE", help=".csv, .parquet or .npz"
    )
    parser.add_argument("--window", type=float, metavar="SECONDS", help="one row per window")
    parser.add_argument("--hop", type=float, metavar="SECONDS", help="default: the window")
    parser.add_argument("--preset", choices=PRESETS, help="write this preset's features")
    _add_journal(parser)
    _add_verbose(parser)
    _add_scattering(parser)
    _add_computing(parser, mpi=True)
    _add_overwrite(parser)


def _add_describe(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", metavar="MODEL")
    parser.add_argument(
        "--duration", type=float, default=10, metavar="SECONDS", help="of a clip (10)"
    )
    parser.add_argument("--bands", action="store_true", help="list every filter")
    parser.add_argument(
        "--top", type=int, metavar="N", help="list N of a model's classes, channels and features"
    )
    _add_scattering(parser)


def _add_plot(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", nargs="?", metavar="RECORDING")
    parser.add_argument(
        "-o", "--output", required=True, metavar="PICTURE", help=".png, .svg or .pdf"
    )
    parser.add_argument("--panels", type=_list_of(str), default=(), help=", ".join(PANELS))
    parser.add_argument("--start", type=float, default=0, metavar="SECONDS")
    parser.add_argument(
        "--duration", type=float, default=30, metavar="SECONDS", help="the most drawn (30)"
    )
    _add_scattering(parser)
    _add_computing(parser)
    _add_overwrite(parser)


def _add_train(parser: argparse.ArgumentParser) -> None:
    _add_data(parser)
    parser.add_argument(
        "more", nargs="*", metavar="MORE", help="further labels of recordings, such as sorted clips"
    )
    parser.add_argument("-o", "--output", required=True, metavar="MODEL")
    _add_model(parser)
    _add_computing(parser, mpi=True)
    _add_overwrite(parser)


def _add_evaluate(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("leading_model", nargs="?", metavar="MODEL", help="the same as --model")
    _add_data(parser)
    parser.add_argument("--model", help="score this model, on data that it has not seen")
    _add_scoring(parser)
    parser.add_argument("--report", metavar="FILE.html", help="write a self-contained page")
    _add_model(parser)
    _add_computing(parser)
    _add_overwrite(parser)


def _add_predict(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="files or folders")
    parser.add_argument("-o", "--output", required=True, metavar="TABLE")
    parser.add_argument("--top", type=int, default=3, metavar="N", help="classes to list (3)")
    _add_interpolate(parser)
    _add_journal(parser)
    _add_verbose(parser)
    add = parser.add_argument_group("detection", argument_default=argparse.SUPPRESS).add_argument
    add(
        "--window",
        type=float,
        nargs="?",
        const=None,
        metavar="SECONDS",
        help="find calls, or a log's states; SECONDS are the model's own unless given",
    )
    add("--hop", type=float, metavar="SECONDS", help="default: half the window")
    add(
        "--threshold",
        type=threshold,
        action="append",
        metavar="P",
        help="the lowest probability reported (0.5), or LABEL=P for one class",
    )
    add("--background", action="append", metavar="LABEL", help="a class never to report")
    add("--steady", action="store_true", help="let sounds that never change be detected too")
    add("--no-merge", dest="merge", action="store_false", help="a row for each window, not call")
    add("--scores", metavar="TABLE", help="also write every window's probabilities")
    add("--clips", metavar="FOLDER", help="also write each detection's sound, by class")
    add("--format", choices=DETECTION_FORMATS)
    _add_computing(parser, mpi=True)
    _add_overwrite(parser)


def _add_search(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("example", metavar="EXAMPLE", help="a recording of the sound to look for")
    add("inputs", nargs="+", metavar="INPUT", help="audio files or folders")
    add("-o", "--output", required=True, metavar="TABLE", help=".csv, .parquet or .npz")
    add("--start", type=float, metavar="SECONDS", help="of the sound within EXAMPLE")
    add("--end", type=float, metavar="SECONDS")
    add("--top", type=int, default=20, metavar="N", help="moments to list (20)")
    add("--clips", metavar="FOLDER", help="also write each moment's sound")
    add("--fmin", type=float, metavar="HZ", help="the lowest frequency listened to (250)")
    add("--fmax", type=float, metavar="HZ", help="the highest (16000)")
    _add_journal(parser)
    _add_verbose(parser)
    _add_computing(parser, mpi=True)
    _add_overwrite(parser)


def _add_export(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL")
    add("-o", "--output", required=True, metavar="NAME.c", help="NAME.h is written beside it")
    add("--max-steps", type=int, metavar="N", help="the longest input (default: as trained on)")
    _add_overwrite(parser)


def _add_compare(parser: argparse.ArgumentParser) -> None:
    _add_data(parser)
    parser.add_argument(
        "-o",
        "--output",
        metavar="PICTURE",
        help="default: fourierscat-compare.png, or fourierscat-stability.png",
    )
    parser.add_argument(
        "--stability",
        action="store_true",
        help="in place of scores on folds, draw how far features move under a time shift, a warp, "
        "a pitch shift, gain, noise and reverberation",
    )
    _add_scoring(parser)
    _add_computing(parser)
    _add_overwrite(parser)


_COMMANDS = {
    "demo": ("classify synthetic songs and draw them", _add_demo),
    "extract": ("write a table of features of recordings", _add_extract),
    "describe": ("explain a set of parameters, or a model", _add_describe),
    "plot": ("draw the filters, and a recording's way through them", _add_plot),
    "train": ("train a model on labelled recordings or series", _add_train),
    "evaluate": ("cross-validate a preset, or score a model", _add_evaluate),
    "predict": ("label recordings or series, or find calls and states in long ones", _add_predict),
    "search": ("find the moments that are most like one example", _add_search),
    "export": ("write a model of series as C, for a microcontroller", _add_export),
    "compare": ("compare invariants, depths and classifiers on the same folds", _add_compare),
}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "fourierscat",
        description="Invariant features and classifiers for sound and sensor signals.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (summary, add_arguments) in _COMMANDS.items():
        add_arguments(
            commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        )
    return parser


def parse(arguments: list[str]) -> argparse.Namespace:
    return build_parser().parse_args(_join_lists(arguments))
