"""SQLAlchemy on top of a connection that is already open."""

import sqlite3

from sqlalchemy import Connection, StaticPool, create_engine


def wrap(connection: sqlite3.Connection) -> Connection:
    """Call it before BEGIN: SQLAlchemy rolls back when it first connects."""
    engine = create_engine(
        "sqlite://", creator=lambda: connection, poolclass=StaticPool, pool_reset_on_return=None
    )
    return engine.connect()
