"""Creating a store, or bringing an older one to today's format."""

import itertools
import sqlite3
from contextlib import closing
from pathlib import Path

from alembic import command
from alembic.config import Config

from evisynth.store import connection as opening
from evisynth.store.engine import wrap

SCRIPTS = "evisynth.migrations:."


def upgrade(connection: sqlite3.Connection, path: Path) -> None:
    """All migrations in one transaction, after a backup.

    Foreign keys stay off, or rebuilding a table would take its children with it.
    """
    config = Config(attributes={"connection": wrap(connection)})
    config.set_main_option("script_location", SCRIPTS)
    config.attributes["connection"].exec_driver_sql("BEGIN IMMEDIATE")
    old = opening.format_of(connection, path)  # another writer may have been first
    if 0 < old < opening.FORMAT:
        opening.check_sound(connection, path)
        _back_up(path, old)
    try:
        command.upgrade(config, str(opening.FORMAT))
        if connection.execute("PRAGMA foreign_key_check").fetchone():
            raise sqlite3.IntegrityError("some rows lost what they refer to")
    except Exception as failure:
        if not old:
            raise
        cause = getattr(failure, "orig", failure)
        raise opening.refusal(
            path,
            f"could not be upgraded from format {old} ({cause}). The release that wrote it "
            "still opens it; please report this",
        ) from None
    connection.execute("COMMIT")


def _back_up(path: Path, old: int) -> None:
    endings = itertools.chain([""], (f"-{n}" for n in itertools.count(2)))
    names = (path.with_name(f"{path.name}.format{old}{ending}.bak") for ending in endings)
    backup = next(name for name in names if not name.exists())
    with closing(sqlite3.connect(path)) as source, closing(sqlite3.connect(backup)) as target:
        source.backup(target)
