"""From paths to one table of trials, whichever platform wrote the files."""

import gc
import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from evisynth.core.errors import EvisynthError, one_of
from evisynth.core.notes import Note
from evisynth.core.progress import Progress
from evisynth.intake import files, frames, workbooks
from evisynth.intake.column import Column
from evisynth.intake.platforms import jspsych, participants, with_header
from evisynth.intake.platforms.ibex import read_ibex
from evisynth.intake.platforms.ibex_lines import is_ibex
from evisynth.intake.platforms.linger import is_linger, read_linger, to_milliseconds
from evisynth.intake.platforms.psychopy import is_psychopy, own_names, read_psychopy
from evisynth.intake.platforms.sessions import NO_VALUE, Reading, Session
from evisynth.intake.platforms.stacking import FILE, Stacked, stacked, with_points
from evisynth.intake.platforms.tabulating import PLATFORM, PLATFORMS, tabulated
from evisynth.intake.tables import Table

MAX_FILES = 5_000
_TEXT_ENDINGS = (".csv", ".tsv", ".txt", ".dat", ".json", ".jsonl")
_HEAD = 1 << 14  # bytes
_TABLE = "table"


@dataclass(frozen=True)
class Opened:
    table: Table
    platform: str | None = None
    withheld: Sequence[str] = ()


def paths_of(sources: Sequence[str | os.PathLike[str]]) -> list[Path]:
    """A folder stands for its text files of results, and a pattern for its matches."""
    paths: dict[Path, Path] = {}
    for source in map(Path, sources):
        found = [source]
        if source.is_dir():
            inside = [p for p in source.iterdir() if p.is_file() and not p.name.startswith(".")]
            found = [p for p in inside if p.suffix.lower() in _TEXT_ENDINGS or p.name == "results"]
            found = found or [p for p in inside if p.suffix.lower() in workbooks.ENDINGS]
        elif "*" in source.name and not source.exists():
            found = list(source.parent.glob(source.name))
        if not found:
            raise EvisynthError(f"'{source}' holds no file of results.", "Check the path.")
        paths |= {path.resolve(): path for path in found}
    if not 0 < len(paths) <= MAX_FILES:
        raise EvisynthError(f"There are {len(paths):,} files.", f"Give from 1 to {MAX_FILES:,}.")
    for path in paths.values():
        files.check_file(path)
    if sum(path.stat().st_size for path in paths.values()) > files.MAX_BYTES:
        limit = files.MAX_BYTES // 10**6
        raise EvisynthError(f"Together the files are over the limit of {limit} MB.", "Give fewer.")
    return sorted(paths.values(), key=_in_order)


def _in_order(path: Path) -> list[str]:
    """2.dat comes before 10.dat, in whatever order the shell gave them."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", str(path))]


def _first_lines(path: Path) -> list[str] | None:
    """Enough to tell the format, whatever the encoding; None for a pipe or a typed file."""
    if path.suffix.lower() in (*frames.ENDINGS, *workbooks.ENDINGS) or not path.is_file():
        return None
    with files.reading(path), path.open("rb") as file:
        head = file.read(_HEAD).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")
    return [line.decode("ascii", "replace") for line in head.splitlines() if line.strip()]


def _rows(table: Table, names: Mapping[str, str]) -> list[jspsych.Row]:
    columns = {names.get(header, header): with_points(table, header) for header in table.columns}
    rows: list[dict[str, str]] = [{} for _ in table.lines]
    for header, column in columns.items():
        texts = ["" if text in NO_VALUE else text for text in column.texts]
        for row, code in zip(rows, column.codes.tolist(), strict=True):
            if texts[code]:
                row[header] = texts[code]
    return list(zip(table.lines, rows, strict=True))


def platform_of(table: Table) -> str | None:
    """The platform that a table of ours names."""
    names = set(table.columns[PLATFORM].texts) if PLATFORM in table.columns else set()
    return min(names) if names and names <= set(PLATFORMS) else None


@contextmanager
def _uncollected() -> Iterator[None]:
    """Searching millions of new rows for cycles, which they cannot form, takes much of the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@dataclass
class Opener:
    read_table: Callable[[Path], Table]
    reading: Reading
    encoding: str | None = None
    labels: str | None = None  # whether a subject's label in two files is "shared" or "separate"
    keep: Collection[str] = ()
    is_plain: Callable[[Table], bool] = lambda _: False  # whether to take a table as it is
    _aliases: dict[str, str] = field(default_factory=dict)

    @_uncollected()
    def open(self, paths: Sequence[Path], advance: Progress) -> Opened:
        common = Path(os.path.commonpath([path.resolve().parent for path in paths]))
        kinds: dict[str, str] = {}
        tables: dict[str, Table] = {}
        sessions: list[Session] = []
        empty, name = [], ""
        for done, path in enumerate(paths, 1):
            name = path.resolve().relative_to(common).as_posix()
            kind, found = self._read(path, name, len(paths) > 1)
            if isinstance(found, Table):
                tables[name] = found
            else:
                sessions += found
            if kind:
                kinds.setdefault(kind, name)
            else:
                empty.append(name)
            advance(done, len(paths))
        if "PCIbex" in kinds:
            kinds.pop("Ibex", None)
        if len(kinds) > 1:
            listed = ", ".join(f"'{file}' ({kind})" for kind, file in kinds.items())
            raise EvisynthError(f"The files are of different kinds: {listed}.", "Give one kind.")
        kind = next(iter(kinds), "")
        if kind == _TABLE:
            opened = Opened(self._stacked(tables))
            self._note_empty(empty)
            return replace(opened, platform=platform_of(opened.table))
        if kind == "PsychoPy":
            rows = {name: _rows(t, own_names(t.columns)) for name, t in tables.items()}
            sessions = read_psychopy(rows, self.reading)
        elif kind == "jsPsych":
            for name, table in tables.items():
                sessions += jspsych.read_jspsych(name, _rows(table, {}), self.reading)
        used = [session for session in sessions if session.trials]
        if not used:
            raise EvisynthError(
                f"There is no trial with a time or an answer in {one_of(map(str, paths), 3)}.",
                "Check the files; a table with a header is read as it is under `--platform none`.",
            )
        held = {session.file for session in used}
        self._note_empty([*empty, *{s.file: 0 for s in sessions if s.file not in held}])
        return self._tabulated(kind, used)

    def _read(self, path: Path, name: str, may_be_empty: bool) -> tuple[str, Table | list[Session]]:
        head = _first_lines(path)
        is_json = "".join(head or ()).lstrip()[:1] in ("[", "{") and "trial_type" in str(head)
        is_json |= path.suffix.lower().startswith(".json") and bool(head)
        is_short = head is not None and len(head) < 2 and path.stat().st_size < _HEAD
        if may_be_empty and is_short and not (is_json or is_linger(head or [])):
            return "", []
        if is_json:
            rows = jspsych.json_rows(name, self._text(path))
            return "jsPsych", jspsych.read_jspsych(name, rows, self.reading)
        if head and is_ibex(head):
            return read_ibex(name, self._text(path))
        if head and is_linger(head):
            lines = re.split(r"\r\n?|\n", self._text(path))
            return "Linger", read_linger(name, enumerate(map(str.split, lines), 1))
        table = self.read_table(path)
        self.reading.notes += [note for note in table.notes if note not in self.reading.notes]
        if not self.is_plain(table):
            if jspsych.is_jspsych(table.columns):
                return "jsPsych", table
            if is_psychopy(table.columns):
                return "PsychoPy", table
            if with_header.ibex_headers(table):
                return with_header.read_ibex_table(name, table)
            if aliases := with_header.linger_names(table):
                self._aliases |= aliases
                return "Linger", with_header.read_linger_table(name, table)
        return _TABLE, table

    def _text(self, path: Path) -> str:
        try:
            # Comments can be four fifths of an Ibex file, so only its bytes are limited.
            return files.text_of(path, self.encoding, files.MAX_BYTES)().read()
        except UnicodeError as failure:
            raise EvisynthError(
                f"'{path}' cannot be decoded ({failure}).", "Name its encoding with --encoding."
            ) from None

    def _note_empty(self, names: Sequence[str]) -> None:
        if names:
            # A page drops the remedy, and with it file names that may be people's.
            text = f"Files left out for holding no trials: {len(names)}."
            self.reading.notes.append(Note(text, f"See {one_of(names, 6)}."))

    def _tabulated(self, platform: str, sessions: list[Session]) -> Opened:
        sessions = participants.without_copies(sessions, self.reading)
        if platform == "Linger":
            to_milliseconds(sessions, self.reading)
        participants.label_sessions(sessions, self.reading)
        if sum(len(t.words) or 1 for s in sessions for t in s.trials) > files.MAX_ROWS:
            raise files.too_many_rows("The table of all the files", files.MAX_ROWS)
        table, withheld = tabulated(platform, sessions, self.reading, self.keep)
        table = replace(table, aliases=self._aliases)
        return Opened(self._with_files(table, "subject"), platform, withheld)

    def _stacked(self, tables: dict[str, Table]) -> Table:
        if len(tables) == 1:
            return next(iter(tables.values()))
        if sum(map(len, tables.values())) > files.MAX_ROWS:
            raise files.too_many_rows("The table of all the files", files.MAX_ROWS)
        table = stacked(tables, self.reading.notes)
        chosen = self.reading.chosen.get("subject")
        return self._with_files(table, participants.subject_header([*table.columns], chosen))

    def _with_files(self, table: Stacked, subject: str | None) -> Table:
        if not table.files:
            return table
        columns = dict(table.columns)
        columns.setdefault(FILE, table.files)
        if "subject" not in self.reading.chosen.keys() - self.reading.used or (
            subject and not platform_of(table)
        ):
            labels = columns[subject] if subject else Column.of([""] * len(table))
            found = participants.across_files(labels, table.files, self.labels)
            columns = columns | {subject: found} if subject else {"subject": found} | columns
        return replace(table, columns=columns)
