"""What a check finds."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Finding:
    kind: str
    rows: tuple[int, ...]  # positions
    reason: str  # why it is suspected, and what to do
    serious: bool = False
