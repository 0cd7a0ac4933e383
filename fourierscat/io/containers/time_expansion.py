"""The true rate of a bat recording that was stored slowed down, from its GUANO metadata.

By the specification, `TE` is 1 unless given, and `Samplerate` is `TE` times the header's rate.
"""

import re

from fourierscat.core.limits import MAX_SAMPLE_RATE

_RATE_LINE = re.compile(rb"[\s\0]*(TE|Samplerate)[ \t]*(?::|\d)")
_FASTEST_DETECTOR = 1_000_000  # Hz; no bat call needs half of this


def true_rate(metadata: bytes, header_rate: int) -> int:
    """Return the rate in real time. Raise `ValueError` if the metadata leaves it in doubt."""
    fields = _rate_fields(metadata)
    factor = fields.get("TE", 1)
    stated = fields.get("Samplerate")
    expanded = factor * header_rate
    if stated is not None and abs(stated - expanded) < factor:  # the header's rate is rounded
        return header_rate if factor == 1 else round(stated)
    is_possible = factor == 1 or expanded <= _FASTEST_DETECTOR
    if stated is None and is_possible:
        return round(expanded)
    if stated == header_rate and not is_possible:  # the header has been put right already
        return header_rate
    said = " and ".join(f"{name} {value:.10g}" for name, value in fields.items())
    raise ValueError(f"its GUANO metadata ({said}) does not fit its header")


def _rate_fields(metadata: bytes) -> dict[str, float]:
    from guano import GuanoFile

    fields: dict[str, float] = {}
    # The library gives up at any malformed line, so it gets only those that matter, one by one.
    for line in filter(_RATE_LINE.match, metadata.splitlines()):
        text = line.decode(errors="replace")
        try:
            for name, given in GuanoFile.from_string(text).items():
                value = float(given)
                is_contradicted = fields.setdefault(name, value) != value
                if is_contradicted or not 1 <= value <= MAX_SAMPLE_RATE:
                    raise ValueError
        except (ValueError, OverflowError):
            raise ValueError(f"its GUANO metadata has a bad line, {text[:40]!r}") from None
    return fields
