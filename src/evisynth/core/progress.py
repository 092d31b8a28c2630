"""How numerical code reports progress without doing I/O."""

from collections.abc import Callable

# Called with the amount of work done so far and the total.
Progress = Callable[[int, int], None]


def silent(done: int, total: int) -> None:
    """Report nothing."""
