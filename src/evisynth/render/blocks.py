"""The few kinds of block that every result is shown as. Text in them is plain, never markup."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evisynth.render.drawing import Drawing


@dataclass(frozen=True, slots=True)
class Number:
    """Rounded text, with the value (or estimate, lower and upper) for sorting and CSV."""

    text: str
    values: tuple[float, ...]

    def __str__(self) -> str:
        return self.text


Cell = str | Number


class Rows[T](Sequence[Sequence[Cell]]):
    """A table's rows, formatted only when shown: of 100,000, the terminal shows few."""

    def __init__(self, items: Sequence[T], row: Callable[[T], Sequence[Cell]]) -> None:
        self._items, self._row = items, row

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return [self._row(item) for item in self._items[index]]
        return self._row(self._items[index])


@dataclass(frozen=True)
class Text:
    """A paragraph."""

    text: str
    is_warning: bool = False


@dataclass(frozen=True)
class Quantities:
    """Labelled values, one to a line."""

    rows: Sequence[tuple[str, Cell]]


@dataclass(frozen=True)
class Table:
    """The first column names the row. `--table` saves the table of studies, or else the first."""

    caption: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    forest: int | None = None  # a column of intervals that the terminal also draws
    null: float | None = 0.0  # where it marks no effect
    log_axis: bool = False
    of_studies: bool = False  # a page lets its reader sort and filter such a table
    footer: Sequence[Sequence[Cell]] = ()  # rows that stay at the end


@dataclass(frozen=True)
class Sheets:
    """A figure that lays itself out, on as many sheets of a width and a height as it takes."""

    laid_out: Callable[[float, float], list["Drawing"]]
    is_paged: bool = True  # else it fills one sheet of any height, and chooses an infinite one


@dataclass(frozen=True)
class Figure:
    """Drawn only when needed; `--plot` saves the first of these in a result."""

    name: str  # a slug, unique within the result
    caption: str
    alt: str  # what the figure shows, for those who cannot see it
    draw: Sheets


@dataclass(frozen=True)
class Code:
    """Text to copy exactly."""

    caption: str
    text: str
    folded: bool = False


@dataclass(frozen=True)
class Detail:
    """Blocks beyond the short answer, which the terminal prints only on request."""

    blocks: Sequence["Block"]


@dataclass(frozen=True)
class Section:
    """A titled run of blocks. Only HTML shows the explanation (folded) and the command."""

    title: str
    blocks: Sequence["Block"]
    explanation: str = ""
    notes: Sequence[str] = ()
    command: str = ""
    about: str = ""  # what it is about, for a page of its own

    @property
    def in_full(self) -> list["Block"]:
        """The blocks, with each `Detail` opened in its place."""
        return [
            inner
            for block in self.blocks
            for inner in (
                Section("", block.blocks).in_full if isinstance(block, Detail) else [block]
            )
        ]

    def find[B](self, kind: type[B]) -> list[B]:
        """Every block of one kind, in order, in subsections too."""
        found: list[B] = []
        for block in self.in_full:
            if isinstance(block, kind):
                found.append(block)
            if isinstance(block, Section):
                found += block.find(kind)
        return found


Block = Text | Quantities | Table | Figure | Code | Detail | Section
