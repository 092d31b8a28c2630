"""Ibex and Linger results that R or a spreadsheet has saved again, under a header of the user's.

Their rows are still of several kinds, so as a plain table an answer would pass for a word.
"""

from collections.abc import Iterator

from evisynth.intake.cells import name_key
from evisynth.intake.platforms.ibex import NAMED_BY_PCIBEX, read_ibex
from evisynth.intake.platforms.ibex_lines import FIXED
from evisynth.intake.platforms.linger import COLUMNS, read_linger
from evisynth.intake.platforms.sessions import Session
from evisynth.intake.platforms.stacking import with_points
from evisynth.intake.tables import ROW_NAMES, Table

_WIDTHS = {"DashedSentence": 5, "Question": 4, "Form": 2}  # after the fixed columns


def _headers(table: Table) -> list[str]:
    return [header for header in table.columns if header != ROW_NAMES]


def _rows(table: Table, headers: list[str]) -> Iterator[tuple[int, tuple[str, ...]]]:
    columns = (with_points(table, header) for header in headers)
    return zip(table.lines, zip(*columns, strict=True), strict=True)


def linger_names(table: Table) -> dict[str, str]:
    """Our name for each header, if the table has Linger's columns and its rows of answers."""
    if len(headers := _headers(table)) != len(COLUMNS):
        return {}
    places = {text[:1] for text in table.columns[headers[4]].texts if not text.isdigit()}
    return dict(zip(headers, COLUMNS, strict=True)) if {"?"} <= places <= {*"?!%"} else {}


def read_linger_table(file: str, table: Table) -> list[Session]:
    rows = _rows(table, _headers(table))
    return read_linger(file, ((line, [cell or "-" for cell in row]) for line, row in rows))


def ibex_headers(table: Table) -> list[str]:
    """From the reception time on, if the table has Ibex's columns and its rows are not tidied."""
    headers = _headers(table)
    for at, header in enumerate(headers[2 : -FIXED + 1]):
        column, own = table.columns[header], headers[at:]
        names = set(column.texts) if len(column.cells) <= 20 else set()
        is_mixed = len(names) > 1 and names & {"Form", "Question"} and len(own) <= FIXED + 5
        if is_mixed or ("PennController" in names and name_key(own[FIXED]) == "pennelementtype"):
            return own
    return []


def read_ibex_table(file: str, table: Table) -> tuple[str, list[Session]]:
    """Written back as the server would have it. Earlier columns describe the participant."""
    headers = ibex_headers(table)
    is_pcibex = name_key(headers[FIXED]) == "pennelementtype"
    lines = [""] * table.lines[-1]
    for line, row in _rows(table, headers):
        cells = [" ".join(cell.replace(",", "%2C").split()) for cell in row]
        if not is_pcibex:
            filled = max((i for i, cell in enumerate(cells) if cell not in ("", "NA")), default=0)
            width = FIXED + _WIDTHS[cells[2]] if cells[2] in _WIDTHS else filled + 1
            cells = [*cells, *[""] * width][:width]
        lines[line - 1] = ",".join(cells)
    spelt = {name_key(name): name for name in NAMED_BY_PCIBEX}
    names = [spelt.get(name_key(header), header) for header in headers[FIXED:] if is_pcibex]
    platform, sessions = read_ibex(file, "\n".join(lines), tuple(names))
    rows = {line: row for row, line in enumerate(table.lines)}
    added = _headers(table)[: -len(headers)]
    for session in (session for session in sessions if session.trials):
        first = rows[session.trials[0].line]
        session.private |= {header: table.columns[header][first] for header in added}
    return platform, sessions
