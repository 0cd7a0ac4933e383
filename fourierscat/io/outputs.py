"""A command replaces only its own earlier output, unedited."""

import os
import shutil
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from fourierscat.core.errors import InputError
from fourierscat.io.files import check_output
from fourierscat.io.receipts import Receipt, digest_of, read_receipt, receipt_path, write_receipt
from fourierscat.io.recognition import looks_like_output


class Output:
    """A file that `command` will write. Making one refuses, before any work, what it must not.

    `companions` are what the names of files written beside it add to its own.
    """

    def __init__(
        self,
        path: str | os.PathLike,
        command: str,
        overwrite: bool = False,
        inputs: Iterable[str | os.PathLike] = (),
        companions: Sequence[str] = (),
    ) -> None:
        self.path = path
        self._command = command
        self._overwrite = overwrite
        self._files = {part: Path(f"{path}{part}") for part in ("", *companions)}
        self.check_apart_from(inputs)
        self._check_replaceable()

    def check_apart_from(self, inputs: Iterable[str | os.PathLike]) -> None:
        inputs = list(inputs)
        for file in self._files.values():
            check_output(file, inputs)

    def _check_replaceable(self) -> list[Path]:
        """Return the files that only their form shows to be ours. Refuse any that are not ours."""
        receipt = read_receipt(self.path)
        presumed = []
        for part, file in self._files.items():
            if self._overwrite or not file.exists() or not file.stat().st_size:
                continue
            if receipt is not None and receipt.command != self._command:
                cause = f"`{receipt.command}` wrote it, not `{self._command}`"
            elif receipt is not None and part in receipt.digests:
                if digest_of(file) == receipt.digests[part]:
                    continue
                cause = f"it has changed since `{self._command}` wrote it"
            elif looks_like_output(file, self._command, part):
                presumed.append(file)
                continue
            else:
                cause = f"it exists, and is not an unedited output of `{self._command}`"
            raise InputError(
                f"will not replace {file}: {cause}. Choose another name, or pass --overwrite"
            )
        return presumed

    @contextmanager
    def replacing(self) -> Iterator[None]:
        """Write the files inside this block. They are checked again, as a job may take hours."""
        # A file with no receipt may hold a small edit, which its form does not show.
        backups = {file: _back_up(file) for file in self._check_replaceable()}
        before = {part: _identity(file) for part, file in self._files.items()}
        earlier = read_receipt(self.path)
        receipt_path(self.path).unlink(missing_ok=True)  # a kill must not leave a false one
        try:
            yield
        finally:
            self._record(earlier, before)
            for file, backup in backups.items():
                if file.exists() and digest_of(file) == digest_of(backup):
                    backup.unlink()
                else:
                    warnings.warn(f"the earlier {file} is kept as {backup}", stacklevel=3)

    def _record(self, earlier: Receipt | None, before: dict[str, object]) -> None:
        written = {
            part: digest_of(file)
            for part, file in self._files.items()
            if _identity(file) not in (None, before[part])
        }
        if written:
            kept = earlier.digests if earlier and earlier.command == self._command else {}
            write_receipt(self.path, Receipt(self._command, kept | written))
        elif earlier is not None:
            write_receipt(self.path, earlier)


def _identity(file: Path) -> object:
    """Every write makes a new file and renames it, so this changes exactly when one succeeds."""
    return (file.stat().st_ino, file.stat().st_mtime_ns) if file.exists() else None


def _back_up(file: Path) -> Path:
    names = (Path(f"{file}.bak{number or ''}") for number in count())
    backup = next(name for name in names if not os.path.lexists(name))
    shutil.copy2(file, backup)
    return backup
