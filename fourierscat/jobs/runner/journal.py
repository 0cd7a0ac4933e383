"""Each file's results, kept on disk as they come, so that a stopped job can go on."""

import errno
import hashlib
import json
import os
import sqlite3
import tempfile
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from pathlib import Path

from fourierscat.core.errors import InputError

_SETTINGS = """
PRAGMA locking_mode = EXCLUSIVE;  -- one job at a time, and no shared memory, which clusters lack
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
BEGIN EXCLUSIVE;
COMMIT;
"""
_SCHEMA_VERSION = 4
_SCHEMA = f"""
BEGIN;
DROP TABLE IF EXISTS job;
DROP TABLE IF EXISTS files;
DROP TABLE IF EXISTS parts;
CREATE TABLE job (fingerprint BLOB);
CREATE TABLE files (path BLOB PRIMARY KEY, facts BLOB, checksum INTEGER);
CREATE TABLE parts (path BLOB, number INTEGER, data BLOB, PRIMARY KEY (path, number));
PRAGMA user_version = {_SCHEMA_VERSION};
COMMIT;
"""


@dataclass(frozen=True)
class Finished:
    """A file that was read to its end. `stamp` is from before it was opened."""

    stamp: str
    duration: float
    rate: int
    time_expansion: float
    problems: list[str]
    cautions: list[str]
    start_time: str


def stamp_of(file: str) -> str:
    try:
        found = os.stat(file)
    except OSError:
        return ""
    return f"{found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"


def _key(file: str) -> bytes:
    return os.fsencode(os.path.abspath(file))


class Journal:
    """SQLite checks the structure of its file but not the contents, so each result has a sum."""

    def __init__(self, database: sqlite3.Connection, path: Path) -> None:
        self._database = database
        database.text_factory = bytes  # damage may turn any value into undecodable text
        database.executescript(_SETTINGS)
        if database.execute("PRAGMA integrity_check(1)").fetchone() != (b"ok",):
            raise _damaged(path, "its index does not match its contents")
        if database.execute("PRAGMA user_version").fetchone() != (_SCHEMA_VERSION,):
            database.executescript(_SCHEMA)
        if n_damaged := self._forget_damaged():
            warnings.warn(f"{path} is damaged: {n_damaged} of its results are redone", stacklevel=2)

    def _checksum(self, key: bytes, facts: bytes) -> int:
        checksum = zlib.crc32(key + facts)
        for data in self._parts(key):
            checksum = zlib.crc32(data, checksum)
        return checksum

    def _forget_damaged(self) -> int:
        rows = self._database.execute("SELECT rowid, path, facts, checksum FROM files")
        damaged = []
        for row, key, facts, checksum in rows:
            try:
                is_whole = self._checksum(key, facts) == checksum
            except TypeError:
                is_whole = False
            if not is_whole:
                damaged.append([row])
        with self._database:
            self._database.executemany("DELETE FROM files WHERE rowid = ?", damaged)
        return len(damaged)

    def begin(self, fingerprint: str) -> None:
        """Forget everything that other settings produced."""
        stored = os.fsencode(fingerprint)
        if self._database.execute("SELECT * FROM job").fetchall() != [(stored,)]:
            with self._database:
                for table in "job", "files", "parts":
                    self._database.execute(f"DELETE FROM {table}")
                self._database.execute("INSERT INTO job VALUES (?)", [stored])

    def finished(self, file: str, stamp: str | None = None) -> Finished | None:
        """Return what is known of a file, unless it had another `stamp` then."""
        query = "SELECT facts FROM files WHERE path = ?"
        row = self._database.execute(query, [_key(file)]).fetchone()
        found = None if row is None else Finished(*json.loads(row[0]))
        return found if found and stamp in (None, found.stamp) else None

    def forget(self, file: str) -> None:
        for table in "files", "parts":
            self._database.execute(f"DELETE FROM {table} WHERE path = ?", [_key(file)])

    def add_part(self, file: str, number: int, data: bytes) -> None:
        if number == 0:
            self.forget(file)
        self._database.execute("INSERT INTO parts VALUES (?, ?, ?)", [_key(file), number, data])

    def finish(self, file: str, found: Finished) -> None:
        key = _key(file)
        facts = json.dumps(astuple(found)).encode()
        with self._database:
            row = key, facts, self._checksum(key, facts)
            self._database.execute("INSERT INTO files VALUES (?, ?, ?)", row)

    def parts(self, file: str) -> Iterator[bytes]:
        return self._parts(_key(file))

    def _parts(self, key: bytes) -> Iterator[bytes]:
        query = "SELECT data FROM parts WHERE path = ? ORDER BY number"
        return (data for (data,) in self._database.execute(query, [key]))

    def keep_only(self, files: list[str]) -> None:
        with self._database:
            self._database.execute("CREATE TEMP TABLE wanted (path BLOB PRIMARY KEY)")
            keys = ([_key(file)] for file in files)
            self._database.executemany("INSERT OR IGNORE INTO wanted VALUES (?)", keys)
            for table in "files", "parts":
                self._database.execute(f"DELETE FROM {table} WHERE path NOT IN wanted")


def journal_path(output: str | os.PathLike, folder: str | os.PathLike | None = None) -> Path:
    if folder is None:
        return Path(f"{output}.resume")
    if not os.path.isdir(folder):
        raise InputError(f"cannot keep the journal in {folder}: there is no such folder")
    # Outputs of one name in several places may share this folder.
    place = hashlib.sha256(os.fsencode(os.path.realpath(output))).hexdigest()[:8]
    return Path(folder, f"{Path(output).name}.{place}.resume")


def _damaged(path: Path, cause: object) -> InputError:
    return InputError(f"{path} is damaged ({cause}); delete it to start afresh")


def _has_locks(folder: Path) -> bool:
    """SQLite reports a file system without locks as a busy database, or as a disk error."""
    if os.name == "nt":
        return True
    import fcntl

    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return error.errno not in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, errno.EINVAL)
    return True


@contextmanager
def open_journal(
    output: str | os.PathLike, folder: str | os.PathLike | None = None
) -> Iterator[Journal]:
    """Open the journal of `output`, which lies beside it or in `folder`."""
    path = journal_path(output, folder)
    if not _has_locks(path.parent):
        raise InputError(
            f"the file system of {path.parent} has no locks, which the journal of results needs; "
            "keep the journal on another with --journal FOLDER"
        )
    try:
        database = sqlite3.connect(path, timeout=0.5)
        try:
            yield Journal(database, path)
        finally:
            database.close()
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorname", "")
        if code.startswith("SQLITE_BUSY"):
            raise InputError(
                f"another job is writing {output}; wait for it, or use another name"
            ) from None
        if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")):
            raise _damaged(path, error) from None
        raise InputError(
            f"cannot write {path}: {error}. If the disk is full, make room and run this again"
        ) from None
