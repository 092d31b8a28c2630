"""What every result can do: become JSON, text, HTML, a data frame, a figure or a table."""

import json
import shlex
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from evisynth.commands.common.declaring import COMMANDS, REQUIRED
from evisynth.commands.common.frozen import Registration
from evisynth.core.errors import EvisynthError
from evisynth.core.notes import Note
from evisynth.core.plain import NOT_IN_JSON, plain
from evisynth.core.version import VERSION
from evisynth.render import endings
from evisynth.render.blocks import Figure, Section, Table, Text
from evisynth.render.files import check_path, check_replaceable, write_file
from evisynth.render.terminal import has_details, terminal_text

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Provenance:
    """What it takes to compute a result again."""

    command: str
    source: str | None
    options: Mapping[str, Any]  # by their names in the Python API; unset ones are left out
    input_hash: str
    seed: int | None = None
    version: str = VERSION
    more_sources: tuple[str | None, ...] = field(default=(), metadata=NOT_IN_JSON)
    db: str | Path | None = field(default=None, metadata=NOT_IN_JSON)  # where it was named
    about: str = field(default="", metadata=NOT_IN_JSON)  # the evidence, in a reader's words

    def with_options(self, **options: Any) -> "Provenance":
        return replace(self, options={**self.options, **options})

    @property
    def sources(self) -> list[str]:
        return [name for name in (self.source, *self.more_sources) if name]

    def words(self) -> list[str]:
        words = ["evisynth", self.command, *self.sources]
        declared = COMMANDS[self.command].declared
        for name, value in plain(self.options).items():
            words += declared[name].words(value) if name in declared else ()
        return words

    def command_line(self) -> str:
        """For data that were given in memory, it is a call in Python."""
        declared = COMMANDS[self.command].declared
        needs_data = self.about or any(o.default is REQUIRED for o in declared.values())
        if self.source is None and needs_data:
            options = plain(self.options).items()
            keywords = "".join(f", {name}={value!r}" for name, value in options if name in declared)
            return f"evisynth.{COMMANDS[self.command].function}(data{keywords})"
        store = ["--db", _shareable(str(self.db), up=True)] if self.db else []
        return shlex.join([*map(_shareable, self.words()), *store])


def _shareable(word: str, up: bool = False) -> str:
    """Pages get shared, and an absolute path may name its user. So it is cut to the working folder.

    A path outside that keeps only its name, unless it may go `up` without naming the user.
    """
    path, here = Path(word), Path.cwd()
    if not path.is_absolute():
        return word
    if path.is_relative_to(here) or (up and path.anchor == here.anchor):
        relative = path.relative_to(here, walk_up=True)
        if Path.home().name not in relative.parts:
            return relative.as_posix()
    return path.name


class _Printed(str):
    """Text that a prompt or a notebook shows as it is, without quotes and escapes."""

    def __repr__(self) -> str:
        return str.__str__(self)


@dataclass(frozen=True, kw_only=True, repr=False)
class Result(ABC):
    """Holds every number that anyone will see. Its fields are its JSON keys."""

    notes: tuple[str, ...] = ()
    # Set, and then also a JSON key, where the result rests on a frozen analysis.
    registration: Registration | None = field(default=None, metadata=NOT_IN_JSON)

    frame_key: ClassVar[str] = ""  # the field that `to_frame` returns
    prints_data: ClassVar[bool] = False  # its `text` is too long to show at a prompt

    def __post_init__(self) -> None:
        object.__setattr__(self, "notes", tuple(map(Note.of, self.notes)))

    def __init_subclass__(cls) -> None:
        cls.__repr__ = Result.__repr__  # type: ignore[method-assign]  # or @dataclass writes its own

    @abstractmethod
    def view(self) -> Section:
        """The result as blocks, without its notes."""

    def pooled_evidence(self) -> object:
        """What another analysis starts from, when it is given this result as its source."""
        raise EvisynthError(
            "Of the results, only that of `meta` can be a source.",
            "To plan from a `fit`, give its `components` as --sd, and an --effect.",
        )

    @property
    def warnings(self) -> list[str]:
        """What a reader must know before any number."""
        return self.registration.warnings() if self.registration else []

    def _headed_view(self) -> Section:
        view = self.view()
        return replace(view, blocks=[*(Text(one, True) for one in self.warnings), *view.blocks])

    def section(self) -> Section:
        """The view with its notes."""
        return replace(self._headed_view(), notes=self.notes)

    def text(self) -> str:
        """What the command prints."""
        return terminal_text(self._headed_view())

    @property
    def is_bare(self) -> bool:
        """Whether `text` is code or data for another program, in place of the view."""
        return type(self).text is not Result.text and self.text() != Result.text(self)

    @property
    def has_details(self) -> bool:
        """Whether `text` leaves any out."""
        return has_details(self.view()) and not self.is_bare

    def details(self) -> str:
        """What the command prints under --details."""
        bare = self.is_bare
        return _Printed(self.text() if bare else terminal_text(self._headed_view(), details=True))

    def to_dict(self) -> dict[str, Any]:
        data: dict[str, Any] = plain(self)
        return {"registration": plain(self.registration)} | data if self.registration else data

    def to_json(self) -> str:
        data = self.to_dict()
        compact = json.dumps(data, allow_nan=False)  # many times faster than with an indent
        return compact if len(compact) > 1_000_000 else json.dumps(data, indent=2)

    def to_frame(self) -> "pd.DataFrame":
        """The main table at full precision."""
        import pandas as pd

        rows = plain(getattr(self, self.frame_key)) if self.frame_key else self.to_dict()
        table = pd.json_normalize(rows, sep="_")
        return table[sorted(table.columns, key=lambda column: column != "name")]

    def save_plot(
        self,
        path: str | Path,
        *,
        size: str | float | Sequence[float] | None = None,
        overwrite: bool = False,
    ) -> list[Path]:
        """Saves the main figure as .svg, .pdf, .png or .tiff; `{}` in the name saves every figure.

        `size` is a width, or a width and a height, in cm.
        """
        from evisynth.render.figure_files import Size, figure_files

        figures = self.view().find(Figure)
        if not figures:
            raise EvisynthError("This result has no figure.", "Leave out {option}.", "plot")
        check_path(Path(path), endings.FIGURES)
        files: dict[Path, bytes] = {}
        for figure in figures if "{}" in str(path) else figures[:1]:
            name = Path(str(path).replace("{}", figure.name))
            files |= figure_files(figure, name, Size.parse(size))
        for target in files:
            self._check(target, endings.FIGURES, overwrite)
        for target, content in files.items():
            write_file(target, content, overwrite=overwrite)
        return list(files)

    def save_table(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Saves the main table as .md, .tex, .csv or .docx."""
        from evisynth.render.tables import table_bytes

        tables = self.view().find(Table)
        if not tables:
            raise EvisynthError("This result has no table.", "Leave out {option}.", "table")
        self._check(Path(path), endings.TABLES, overwrite)
        main = max(tables, key=lambda table: table.of_studies)
        write_file(Path(path), table_bytes(main, Path(path).suffix), overwrite=overwrite)

    def save_html(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Saves the whole result as one self-contained page."""
        from evisynth.render.html import html_page

        self._check(Path(path), endings.PAGES, overwrite)
        write_file(Path(path), html_page(self.section()).encode(), overwrite=overwrite)

    def _check(self, path: Path, allowed: Sequence[str], overwrite: bool) -> None:
        check_path(path, allowed, self.provenance.sources if isinstance(self, Analysis) else [])
        check_replaceable(path, overwrite)

    def __repr__(self) -> str:
        notes = [f"Note: {Note.of(note).for_python()}" for note in self.notes]
        more = ["`.details()` gives more."] if self.has_details else []
        text = Result.text(self) if self.prints_data else self.text()
        return "\n\n".join([text, *more, *notes])

    def _repr_html_(self) -> str:
        from evisynth.render.notebook import html_fragment

        return html_fragment(self.section())


@dataclass(frozen=True, kw_only=True, repr=False)
class Analysis(Result):
    """A computed result, which says how it was computed."""

    provenance: Provenance

    def section(self) -> Section:
        record = self.provenance
        names = ", ".join(map(_shareable, record.sources))
        about = record.about or (f"From {names}." if names else "")
        return replace(super().section(), command=record.command_line(), about=about)
