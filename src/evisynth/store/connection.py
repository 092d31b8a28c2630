"""Opening the store's file, and refusing one that must be left alone."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path, PurePath
from urllib.parse import quote

from evisynth.core.errors import EvisynthError

FORMAT = 2  # the revision of the last migration
APPLICATION_ID = 0x65766773  # in the file's header; the first migration sets it
WAIT_SECONDS = 120.0  # for other writers

_DAMAGED = "is damaged or is not an evisynth store", "Restore a copy, or name another with --db"
_READ_ONLY = "is read-only, or its folder is", "Make both writable, or work on a copy with --db"
_TROUBLE = {
    "SQLITE_NOTADB": _DAMAGED,
    "SQLITE_CORRUPT": _DAMAGED,
    "SQLITE_ERROR": _DAMAGED,
    "SQLITE_READONLY": _READ_ONLY,
    "SQLITE_CANTOPEN": ("cannot be opened", "Check that its folder exists, and their permissions"),
    "SQLITE_BUSY": ("is locked by another program", "Close that, or wait for it, and try again"),
    "SQLITE_FULL": ("cannot grow, because the disk is full", "Free some space and try again"),
    "SQLITE_IOERR": ("met a disk error", "Check that the disk is there and not full"),
}


def refusal(path: Path, trouble: str, remedy: str) -> EvisynthError:
    return EvisynthError(f"'{path}' {trouble}. Nothing was changed.", f"{remedy}.")


def file_uri(path: PurePath) -> str:
    """With an empty authority: SQLite refuses file://server/share for a Windows network path."""
    name = path.as_posix().replace("//?/UNC/", "//", 1).removeprefix("//?/")
    return f"file://{'' if name.startswith('/') else '/'}{quote(os.fsencode(name), '/:')}"


def is_store(path: Path) -> bool:
    """Whether a file is an SQLite database with our mark in its header."""
    return _header_id(path) == APPLICATION_ID


def _header_id(path: Path) -> int | None:
    """Read as immutable, so that not even another program's journal is touched."""
    uri = f"{file_uri(path.absolute())}?immutable=1&mode=ro"
    with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as connection:
        # In this order, since another writer may be creating the store just now.
        if connection.execute("PRAGMA page_count").fetchone()[0]:
            return int(connection.execute("PRAGMA application_id").fetchone()[0])
    return None


def is_writable(path: Path) -> bool:
    return os.access(path, os.W_OK) and bool(path.stat().st_mode & 0o222)


def check_writable(path: Path) -> None:
    if path.exists() and not is_writable(path):
        raise refusal(path, *_READ_ONLY)


@contextmanager
def connect(path: Path, create: bool = False) -> Iterator[sqlite3.Connection]:
    """A connection with explicit transactions. Whatever is not committed is rolled back.

    Not read-only even for readers: after a crash, the first to come restores it from its journal.
    """
    if _header_id(path) not in (None, APPLICATION_ID):
        raise refusal(path, "is another program's database", "Name a different file with --db")
    uri = f"{file_uri(path.absolute())}?mode={'rwc' if create else 'rw'}"
    try:
        with closing(
            sqlite3.connect(uri, timeout=WAIT_SECONDS, uri=True, autocommit=True)
        ) as opened:
            yield opened
    except Exception as failure:
        cause = getattr(failure, "orig", failure)  # SQLAlchemy wraps the driver's errors
        name = "_".join(getattr(cause, "sqlite_errorname", "").split("_")[:2])
        if name not in _TROUBLE:
            raise
        trouble, remedy = _TROUBLE[name]
        raise refusal(path, f"{trouble} (SQLite: {cause})", remedy) from None


def format_of(connection: sqlite3.Connection, path: Path) -> int:
    """The store's format, or 0 for an empty file. A newer one is refused."""
    if connection.execute("SELECT count(*) FROM sqlite_master").fetchone()[0] == 0:
        if path.stat().st_size == 1:  # SQLite takes any single byte for an empty database
            raise refusal(path, *_DAMAGED)
        return 0
    revision = str(connection.execute("SELECT max(version_num) FROM alembic_version").fetchone()[0])
    if not revision.isdecimal() or int(revision) > FORMAT:
        raise refusal(
            path,
            f"has format {revision}, from a newer release; this one reads up to format {FORMAT}",
            "Upgrade evisynth",
        )
    return int(revision)


def check_sound(connection: sqlite3.Connection, path: Path) -> None:
    """Reads every page, so that nothing is written into a damaged file."""
    if connection.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
        raise refusal(path, *_DAMAGED)
