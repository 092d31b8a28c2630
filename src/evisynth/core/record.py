"""What the store remembers about its own past."""

from dataclasses import dataclass

from evisynth.core.estimate import Estimate


@dataclass(frozen=True, slots=True)
class Change:
    """One line of the history: one command that wrote."""

    id: int
    time: str  # ISO 8601, in UTC
    action: str
    effect: str
    summary: str
    reverts: int | None = None  # the change that an undo or a redo takes back


@dataclass(frozen=True, slots=True)
class Imported:
    """A row as it came from a file, whatever was done to it afterwards."""

    origin: str  # the file's name
    estimate: Estimate
