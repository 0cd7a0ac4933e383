"""What the headings of a table of series say: the case, a clock, or the unit of a channel."""

import re
from collections.abc import Collection

from fourierscat.io.facts import HEADINGS
from fourierscat.io.text import as_key

CASE_KEYS = ("case", "caseid", "series", "seriesid", "instance", "id")
FACT_KEYS = frozenset(key for keys in HEADINGS.values() for key in keys)
_CLOCK = re.compile(
    r"(elapsed|relative|rel|unix|epoch|local|utc|gps|system|device|log|sample)?"
    r"(time|timestamp|datetime|date|clock|timestep|elapsed|seconds|millis|milliseconds|micros"
    r"|unix|zeit|uhrzeit|zeitstempel|datum|tiempo|fecha|tijd)"
    r"(in)?(s|sec|secs|seconds|ms|us|μs|ns|min|h|utc|local|elapsed)?"
)
#: These head a clock or a row number in one table, and a sensor in another.
_COUNTER = re.compile(
    r"(step|cycle|sample|frame|index|idx|row|line|tick|epoch|seq|sequence|record)"
    r"(s|id|no|nr|num|number|index|idx)?|t|ts|tms|id|no|nr"
)
_UNIT = re.compile(
    r"[(\[].*[)\]]|-+|%|°.*|.+/.+|.+[²³]|deg.*|(?i:sec|seconds|min|rpm|psi|volts?|amps?|counts?|"
    r"celsius|percent|units?|none|raw|a\.?u\.?|ppm|ppb|bpm|lux|mmHg|dB\w*|ts|rn)|"
    r"[nµμumckhM]?(s|m|g|V|A|W|Wh|N|Nm|K|C|T|G|Hz|Pa|bar|rad|l|L|Ω|Ohm|h)"
)


def _bare_key(heading: str) -> str:
    """Fold a heading without its unit, as in `Time (ms)`."""
    return as_key(re.sub(r"[(\[].*[)\]]", "", heading))


def is_clock(heading: str) -> bool:
    return _CLOCK.fullmatch(_bare_key(heading)) is not None


def may_count(heading: str) -> bool:
    return _COUNTER.fullmatch(_bare_key(heading)) is not None or is_in_seconds(heading)


def is_in_seconds(heading: str) -> bool:
    return re.search(r"[(\[]\s*(s|ms|sec)\s*[)\]]", heading) is not None


def is_part_of_clock(heading: str) -> bool:
    """Such a column is no sensor, but starts again too often to give the order."""
    return (
        re.fullmatch("(year|month|day|hour|minute|millisecond)s?|second", as_key(heading))
        is not None
    )


def is_t(heading: str) -> bool:
    """Whether a heading stands for temperature or torque as often as for time."""
    return _bare_key(heading) == "t"


def is_index(heading: str) -> bool:
    """Whether this is what pandas calls an index that it saved and read back."""
    return re.fullmatch(r"unnamed: [\d.]+|level_0", heading.casefold()) is not None


def has_role(cells: list[str]) -> bool:
    """Whether a row heads a column as the case, the time or the label, as only a header does."""
    keys = set(map(as_key, cells))
    return any(is_clock(cell) and "time" in cell.casefold() for cell in cells) or not (
        keys.isdisjoint(["case", *HEADINGS["label"]])
    )


def are_units(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell]
    return 2 * sum(_UNIT.fullmatch(cell) is not None for cell in filled) > len(filled)


def is_long_header(keys: Collection[str]) -> bool:
    has_time = any(is_clock(key) or may_count(key) for key in set(keys) - set(CASE_KEYS))
    return has_time and not set(keys).isdisjoint(CASE_KEYS)
