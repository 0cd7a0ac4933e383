"""When a recording began, by its recorder's clock."""

import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path

#: As AudioMoth, Song Meter and Swift name their files: 20240412_053000, with or without dashes.
_IN_NAME = re.compile(
    r"(?<!\d)((?:19|20)\d\d)-?(\d\d)-?(\d\d)[_T$ -]?(\d\d)[-_.:]?(\d\d)[-_.:]?(\d\d)(?!\d)"
)
_GUANO_LINE = re.compile(rb"(?m)^[ \t]*Timestamp[ \t]*:(.*)$")


def start_time(path: Path, guano: bytes | None) -> str:
    """Return it as ISO 8601, or "" if nothing says. GUANO outranks the file's name."""
    if guano and (line := _GUANO_LINE.search(guano)):
        with suppress(ValueError):
            stamp = line[1].decode().strip("\0 \t\r")
            # Some recorders write the offset -04:00 as -4:00.
            return datetime.fromisoformat(
                re.sub(r"([+-])(\d:\d\d)$", r"\g<1>0\2", stamp)
            ).isoformat()
    for found in _IN_NAME.finditer(path.name):
        with suppress(ValueError):
            return datetime.strptime("".join(found.groups()), "%Y%m%d%H%M%S").isoformat()
    return ""
