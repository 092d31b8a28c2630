"""The SQLite store. Database rows never leave this package."""
