"""What a reader left out, or had to decide, so that nothing happens to data in silence."""

import os
import re
import warnings
from dataclasses import dataclass, field
from typing import Any

from fourierscat.core.errors import DataWarning
from fourierscat.core.wording import listed

QUOTED_CHARACTERS = 40  # of a line that was left out: enough to know it by


@dataclass
class Notes:
    """Names of files, columns or cases, each once, under the remark that applies to them."""

    remarks: dict[str, dict[str, None]] = field(default_factory=dict)

    def add(self, remark: str, *names: Any) -> None:
        if names:
            self.remarks.setdefault(remark, {}).update(dict.fromkeys(map(str, names)))

    def leave_out(self, reason: str, *names: Any) -> None:
        self.add(f"Left out, {reason}", *names)

    def extend(self, other: "Notes") -> None:
        for remark, names in other.remarks.items():
            self.add(remark, *names)

    def within(self, folder: str | os.PathLike) -> "Notes":
        """Return a copy in which paths count from this folder."""
        prefix = "^(case )?" + re.escape(os.path.join(folder, ""))
        shortened = Notes()
        for remark, names in self.remarks.items():
            shortened.add(remark, *(re.sub(prefix, "", name) for name in names))
        return shortened

    def lines(self, in_full: bool = False) -> list[str]:
        return [f"{remark}: {listed(names, in_full)}" for remark, names in self.remarks.items()]

    def warn(self, source: Any) -> None:
        if self.remarks:
            warnings.warn("\n".join([f"in {source}:", *self.lines()]), DataWarning, stacklevel=3)

    def warn_of_each(self) -> None:
        for line in self.lines():
            warnings.warn(line, DataWarning, stacklevel=3)
