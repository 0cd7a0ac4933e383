"""What is known of a case: its label, group, fold and split. One rule serves every layout."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from pathlib import PurePath

from fourierscat.core.errors import InputError
from fourierscat.io.notes import Notes

#: The headings of each fact, as `as_key` folds them, in order of precedence.
HEADINGS = {
    "label": ("label", "species", "class", "target", "labels"),
    "group": ("group", "groups"),
    "fold": ("fold", "folds"),
    "split": ("split",),
}
#: The class of what is no class of its own.
BACKGROUND = "background"
FILE_KEYS = ("file", "filename", "filepath", "path", "audiofile", "soundfile", "recording")
SPLITS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev"], "train"),
    **dict.fromkeys(["test", "testing"], "test"),
}
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]00?")
_FORMULA_ERROR = re.compile(r"#(N/A|NAME\?|(REF|VALUE|DIV/0|NUM|NULL)!)")
_NEARLY_ALIKE = 0.93  # as one letter in about fourteen is
_MOST_COMPARED = 1000
_SHORT_WORDS = ("ok", "no", "on", "up")


def spelling_key(name: str) -> str:
    """Fold away what a reader would not take for another name."""
    folded = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    folded = re.sub(r"(?<=[^\W\d_])_(?=[^\W\d_])", " ", folded)  # as between a genus and a species
    if not folded.isprintable():
        folded = "".join(filter(str.isprintable, folded))
    return _without_zero_decimals(folded).removesuffix(".")


def is_background(label: object) -> bool:
    return str(label).casefold() == BACKGROUND


def is_short_code(name: str) -> bool:
    """In a code of a letter or two, case may be the point."""
    return len(name) <= 2 and name.lower() != name.upper() and name.lower() not in _SHORT_WORDS


def _without_zero_decimals(name: str) -> str:
    """Spreadsheets and pandas write 12 as 12.0."""
    whole = _WHOLE_NUMBER.fullmatch(name)
    return whole[1] if whole else name


def settle(
    fact: str, values: Sequence[str], where: Callable[[int], str], notes: Notes
) -> list[str]:
    """Return each case's value of a fact, in one spelling. `where` names a case's source.

    Only a group may be blank: such a case is a group of its own.
    """
    first_index = {value: index for index, value in reversed(list(enumerate(values)))}
    settled: dict[str, str] = {}
    first_spelling: dict[str, str] = {}
    for value in dict.fromkeys(values):
        name = settled[value] = unicodedata.normalize("NFC", value).strip()
        if not name and fact != "group":
            raise InputError(f"{where(first_index[value])}: the {fact} is missing")
        if _FORMULA_ERROR.fullmatch(name):
            raise InputError(
                f"{where(first_index[value])}: the {fact} is {name}, a spreadsheet's error"
            )
        key = spelling_key(name)
        if fact == "split":
            if key not in SPLITS:
                raise InputError(
                    f"{where(first_index[value])}: the split is {name!r}; expected train or test"
                )
            settled[value] = SPLITS[key]
            continue
        earlier = first_spelling.setdefault(key, value)
        other = settled[earlier]
        if other == name or _without_zero_decimals(other) == _without_zero_decimals(name):
            settled[value] = other
        elif is_short_code(name) and is_short_code(other):
            notes.add(f"Kept apart, though these {fact}s differ only in case", other, name)
        else:
            raise InputError(
                f"{where(first_index[value])}: the {fact} {name!r} differs from {other!r} "
                f"({where(first_index[earlier])}) only in case, spacing or punctuation; "
                "spell them alike, or make them clearly different"
            )
    if fact == "label":
        _note_near_misses(list(first_spelling), notes)
    return [settled[value] for value in values]


def _note_near_misses(keys: list[str], notes: Notes) -> None:
    """Long names that differ by a letter, or by a question mark, may be one."""
    words = [key for key in keys if not re.search(r"\d", key)][:_MOST_COMPARED]
    for at, key in enumerate(words):
        others = get_close_matches(key, words[:at], cutoff=_NEARLY_ALIKE)
        others += [key.rstrip("? ")] if "?" in key and key.rstrip("? ") in keys else []
        pairs = (f"{other!r} and {key!r}" for other in others if other != key)
        notes.add("Kept apart as classes, though one may be a slip for the other", *pairs)


def split_in_name(path: PurePath) -> str | None:
    """Return the split that a file's name gives, as `train.csv` and `Pumps_TEST.ts` do."""
    splits = {SPLITS.get(word) for word in re.split(r"[\W_]+", path.stem.casefold())} - {None}
    return splits.pop() if len(splits) == 1 else None


def split_in_folders(path: str) -> str | None:
    """Return the split that the first folder so named along a path gives."""
    keys = map(spelling_key, PurePath(path).parts[:-1])
    return next((SPLITS[key] for key in keys if key in SPLITS), None)
