"""Each file's results, kept on disk as they come, so that a stopped job can go on."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from fourierscat.errors import InputError

_SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE;  -- one job at a time, and no shared memory, which clusters lack
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS job (fingerprint TEXT);
CREATE TABLE IF NOT EXISTS files (
    path BLOB PRIMARY KEY, stamp TEXT, duration REAL, rate INTEGER, problems TEXT);
CREATE TABLE IF NOT EXISTS parts (path BLOB, number INTEGER, data BLOB, PRIMARY KEY (path, number));
COMMIT;
"""


@dataclass(frozen=True)
class Finished:
    """A file that was read to its end. `stamp` is from before it was opened."""

    stamp: str
    duration: float
    rate: int
    problems: list[str]


def stamp_of(file: str) -> str:
    try:
        found = os.stat(file)
    except OSError:
        return ""
    return f"{found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"


def _key(file: str) -> bytes:
    return os.fsencode(os.path.abspath(file))


class Journal:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def begin(self, fingerprint: str) -> None:
        """Forget everything that other settings produced."""
        if self._database.execute("SELECT * FROM job").fetchall() != [(fingerprint,)]:
            with self._database:
                for table in "job", "files", "parts":
                    self._database.execute(f"DELETE FROM {table}")
                self._database.execute("INSERT INTO job VALUES (?)", [fingerprint])

    def finished(self, file: str, stamp: str | None = None) -> Finished | None:
        """Return what is known of a file, unless it had another `stamp` then."""
        query = "SELECT stamp, duration, rate, problems FROM files WHERE path = ?"
        row = self._database.execute(query, [_key(file)]).fetchone()
        if row is None or stamp not in (None, row[0]):
            return None
        return Finished(row[0], row[1], row[2], json.loads(row[3]))

    def forget(self, file: str) -> None:
        for table in "files", "parts":
            self._database.execute(f"DELETE FROM {table} WHERE path = ?", [_key(file)])

    def add_part(self, file: str, number: int, data: bytes) -> None:
        if number == 0:
            self.forget(file)
        self._database.execute("INSERT INTO parts VALUES (?, ?, ?)", [_key(file), number, data])

    def finish(self, file: str, found: Finished) -> None:
        row = _key(file), found.stamp, found.duration, found.rate, json.dumps(found.problems)
        with self._database:
            self._database.execute("INSERT INTO files VALUES (?, ?, ?, ?, ?)", row)

    def parts(self, file: str) -> Iterator[bytes]:
        query = "SELECT data FROM parts WHERE path = ? ORDER BY number"
        return (data for (data,) in self._database.execute(query, [_key(file)]))

    def keep_only(self, files: list[str]) -> None:
        with self._database:
            self._database.execute("CREATE TEMP TABLE wanted (path BLOB PRIMARY KEY)")
            keys = ([_key(file)] for file in files)
            self._database.executemany("INSERT OR IGNORE INTO wanted VALUES (?)", keys)
            for table in "files", "parts":
                self._database.execute(f"DELETE FROM {table} WHERE path NOT IN wanted")


@contextmanager
def open_journal(output: str | os.PathLike) -> Iterator[Journal]:
    path = Path(f"{output}.resume")
    try:
        database = sqlite3.connect(path, timeout=0.5)
        try:
            database.executescript(_SCHEMA)
            yield Journal(database)
        finally:
            database.close()
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorname", "")
        if code.startswith("SQLITE_BUSY"):
            raise InputError(
                f"another job is writing {output}; wait for it, or use another name"
            ) from None
        if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            raise InputError(f"{path} is damaged ({error}); delete it to start afresh") from None
        raise InputError(
            f"cannot write {path}: {error}. If the disk is full, make room and run this again"
        ) from None
