"""Alembic migrations: the only way that a store is created or changed."""
