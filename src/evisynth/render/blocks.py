"""The few kinds of block that every result is shown as. Text in them is plain, never markup."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas


@dataclass(frozen=True, slots=True)
class Number:
    """Rounded text, with the value (or estimate, lower and upper) for sorting and CSV."""

    text: str
    values: tuple[float, ...]

    def __str__(self) -> str:
        return self.text


Cell = str | Number


@dataclass(frozen=True)
class Text:
    """A paragraph."""

    text: str


@dataclass(frozen=True)
class Quantities:
    """Labelled values, one to a line."""

    rows: Sequence[tuple[str, Cell]]


@dataclass(frozen=True)
class Table:
    """`--table` saves the first of these in a result. The first column names the row."""

    caption: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    forest: int | None = None  # a column of intervals that the terminal also draws
    of_studies: bool = False  # a page lets its reader sort and filter such a table


@dataclass(frozen=True)
class Figure:
    """Drawn only when needed; `--plot` saves the first of these in a result."""

    name: str  # a slug, unique within the result
    caption: str
    alt: str  # what the figure shows, for those who cannot see it
    draw: Callable[["Canvas"], None]
    size: tuple[float, float] = (7.0, 3.6)  # inches


@dataclass(frozen=True)
class Code:
    """Text to copy exactly."""

    caption: str
    text: str


@dataclass(frozen=True)
class Section:
    """A titled run of blocks. Only HTML shows the explanation (folded) and the command."""

    title: str
    blocks: Sequence["Block"]
    explanation: str = ""
    notes: Sequence[str] = ()
    command: str = ""

    def find[B](self, kind: type[B]) -> list[B]:
        """Every block of one kind, in order, in subsections too."""
        found: list[B] = []
        for block in self.blocks:
            if isinstance(block, kind):
                found.append(block)
            if isinstance(block, Section):
                found += block.find(kind)
        return found


Block = Text | Quantities | Table | Figure | Code | Section
