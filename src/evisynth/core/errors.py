"""The one exception that users are meant to see."""

from collections.abc import Iterable


class EvisynthError(ValueError):
    """A refusal. Its message says what is wrong, where, and what to do."""


def one_of(names: Iterable[object], most: int = 12) -> str:
    """Quoted names for a message, cut short where there are many."""
    quoted = [f"'{name}'" for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest or "none"
