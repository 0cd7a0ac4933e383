"""Receipts: hidden files that say which command wrote an output, and what it held then."""

import hashlib
import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

from fourierscat.io.files import RECEIPT_SUFFIX, atomic_write

_LONGEST_NAME_BYTES = 200  # file systems allow 255, and a receipt's name adds some


@dataclass(frozen=True)
class Receipt:
    """`digests` are by what a file's name adds to the output's: "", ".json" and so on."""

    command: str
    digests: dict[str, str]


def receipt_path(output: str | os.PathLike) -> Path:
    target = Path(os.path.realpath(output))
    name = target.name
    if len(os.fsencode(name)) > _LONGEST_NAME_BYTES:
        name = hashlib.sha256(os.fsencode(name)).hexdigest()
    return target.with_name(f".{name}{RECEIPT_SUFFIX}")


def read_receipt(output: str | os.PathLike) -> Receipt | None:
    """A damaged receipt is as good as none."""
    try:
        stored = json.loads(receipt_path(output).read_bytes())
        return Receipt(str(stored["command"]), dict(stored["digests"]))
    except (OSError, ValueError, LookupError, TypeError):
        return None


def write_receipt(output: str | os.PathLike, receipt: Receipt) -> None:
    with atomic_write(receipt_path(output)) as file:
        file.write(json.dumps(asdict(receipt)).encode())


def digest_of(path: str | os.PathLike) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def was_written_here(path: str | os.PathLike) -> bool:
    """Whether a command once wrote this file, whatever has been done to it since."""
    return receipt_path(path).exists() or os.path.exists(f"{path}.resume")
