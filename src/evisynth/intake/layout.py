"""Finding the table in a file: its sheet, its delimiter and its header, by the names in it."""

import csv
import io
import re
import statistics
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from evisynth.core.errors import EvisynthError, one_of
from evisynth.intake.cells import Cell, cell_text, name_key
from evisynth.intake.stacked_headers import MAX_HEADER_ROWS, joined_header

type Rows = Iterator[tuple[int, Sequence[Cell]]]  # from the header on, each with its line
type _TextRows = Iterator[tuple[int, list[str]]]

MAX_COLUMNS = 2_000
_DELIMITERS = "\t;,| "  # in order of preference
_HEADER_WITHIN = 100  # lines
_NUMBER = re.compile(r"\s*[-+−]?\d*[.,]?\d+\s*$")
_FOOTNOTE = re.compile(
    r"[*†‡§ᵃᵇᶜᵈ]|```|# |[a-e][).] \w+ |test for "
    r"|(notes?|sources?|abbreviations?|key|heterogeneity)\s*[.:]",
    re.IGNORECASE,
)


class _Header(NamedTuple):
    matches: int  # how many of the names it holds
    width: int
    position: int
    is_regular: bool  # most rows below it are as wide


def _header(rows: Iterable[list[str]], keys: set[str]) -> _Header:
    """The row with the most names. Without any, the first that is as full as the table is."""
    found = {i: row for i, row in enumerate(islice(rows, _HEADER_WITHIN)) if "".join(row).strip()}
    if not found:
        return _Header(0, 0, 0, False)
    filled = {i: sum(1 for cell in row if cell.strip()) for i, row in found.items()}
    for i, row in found.items():  # the cell above row names is empty
        filled[i] += len(row) > 1 and not row[0] and all(row[1:])
    usual = statistics.median_high(filled.values())

    def matches(i: int) -> int:
        cells = found[i][:MAX_COLUMNS]
        count = len(keys.intersection(map(name_key, cells)))
        # One name may be a word in a title, or a value among the figures.
        stray = 2 * filled[i] <= usual or (i > min(found) and any(map(_NUMBER.match, cells)))
        return 0 if count == 1 and stray else count

    position = max(found, key=lambda i: (matches(i), 2 * filled[i] > usual, -i))
    width = len(found[position])
    alike = [len(row) - width in (0, 1) for i, row in found.items() if i > position]
    return _Header(matches(position), width, position, 2 * sum(alike) > len(alike))


def sheet_rows(name: str, sheets: Mapping[str, list[list[Cell]]], keys: set[str]) -> Rows:
    headers = {
        title: _header((list(map(cell_text, row)) for row in rows), keys)
        for title, rows in sheets.items()
    }
    most = max((header.matches for header in headers.values()), default=0)
    tables = [title for title, header in headers.items() if header.matches >= min(most, 2)]
    if len(tables) > 1:
        raise EvisynthError(f"{name} has tables on {one_of(tables)}.", "Name one with --sheet.")
    for title in tables:
        position = headers[title].position
        above = [list(map(cell_text, row)) for row in sheets[title][:position]]
        yield from _with_one_header(
            above, islice(enumerate(sheets[title], 1), position, None), keys
        )


def _with_one_header(above: list[list[str]], rows: Rows, keys: set[str]) -> Rows:
    start = list(islice(rows, 3 * MAX_HEADER_ROWS))
    if not start or len(start[0][1]) > MAX_COLUMNS:
        return chain(start, rows)
    above = above[1 - MAX_HEADER_ROWS :]
    texts = [*above, *(list(map(cell_text, row)) for _, row in start)]
    names, last = joined_header(texts, len(above), keys)
    return chain([(start[0][0], names)], start[last - len(above) + 1 :], rows)


def _first_rows(lines: list[str], delimiter: str) -> Iterator[list[str]]:
    """The row that starts on each line. A title's stray quotation mark ends with its line."""
    read = partial(csv.reader, delimiter=delimiter, skipinitialspace=True)
    for i, line in enumerate(lines):
        try:
            yield next(read(lines[i:], strict=True))
        except csv.Error:
            yield next(read([line]))


def text_rows(
    name: str, text: Callable[[], io.TextIOWrapper], keys: set[str], decimal: str | None
) -> tuple[str, Rows]:
    """The delimiter that shows the most names in one line, and the rows from that line on."""
    head = [line[:100_000].replace("\0", "") for line in islice(text(), _HEADER_WITHIN)]

    def header_under(delimiter: str) -> _Header:
        return _header(_first_rows(head, delimiter), keys)

    # R reads a header with tabs above rows that are aligned by spaces.
    first, *rest = [line for line in head if line.strip()] or [""]
    is_aligned = "\t" in first and bool(rest) and not re.search("[\t;,|]", "".join(rest))
    if is_aligned:
        head = [line.replace("\t", " ") for line in head]
    headers = {delimiter: header_under(delimiter) for delimiter in _DELIMITERS}
    # Within a lone column, a space in the header or a decimal comma parts nothing.
    parted = any(h.width > 1 and h.is_regular for d, h in headers.items() if d != " ")
    spaced = headers[" "]
    if not any(" " in line.strip() for line in head[spaced.position + 1 :]) or (
        parted and (spaced.matches < 2 or not spaced.is_regular)
    ):
        del headers[" "]
    if decimal == "," and not headers[","].matches:
        del headers[","]
    delimiter = max(
        headers, key=lambda d: (headers[d].matches, headers[d].width > 1, headers[d].is_regular)
    )
    skipped = headers[delimiter].position

    def rows() -> _TextRows:
        lines: Iterable[str] = islice(text(), skipped, None)
        if is_aligned:
            lines = (line.replace("\t", " ") for line in lines)
        if delimiter != " ":  # a space after a closing quotation mark is only stray
            stray = re.compile(rf'(?<!")" +(?=[{delimiter}\r\n]|$)')
            lines = (stray.sub('"', line) if '" ' in line else line for line in lines)
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
        line = skipped + 1
        try:
            for row in reader:
                yield line, row
                line = skipped + reader.line_num + 1
        except csv.Error as failure:
            if "end of data" in str(failure) and line == skipped + reader.line_num:
                # The file ends within the text of its last line's last cell.
                last = next(csv.reader(islice(text(), line - 1, None), delimiter=delimiter))
                if len(last) > 1 and not _NUMBER.match(last[-1]):
                    yield line, last
                    return
            raise EvisynthError(
                f"{name}, line {line} cannot be read ({failure}). Close each quotation mark "
                'right at the end of its cell, and double any " inside the cell.'
            ) from None

    quoted = bool(head) and head[skipped].startswith('"')
    found = _with_row_names(rows(), delimiter, quoted)
    if delimiter == " ":  # spaces cannot show which columns a heading spans
        return delimiter, found
    return delimiter, _with_one_header(list(_first_rows(head[:skipped], delimiter)), found, keys)


def footnotes_from(rows: Sequence[tuple[int, Sequence[Cell]]], width: int) -> int:
    """The position among a table's last rows at which the notes under it begin."""
    texts = [[text for cell in row if (text := cell_text(cell).strip())] for _, row in rows]
    start = len(rows)
    for i in range(len(rows) - 1, 0, -1):
        cells = texts[i]
        if any(map(_NUMBER.match, cells)) or (width == 1 and cells not in ([], ["```"])):
            break
        is_prose = len(cells) == 1 and (len(cells[0].split()) > 7 or re.search("[=:]", cells[0]))
        is_apart = not texts[i - 1] and 2 * len(cells) <= width
        if cells and (_FOOTNOTE.match(cells[0]) or is_prose or is_apart):
            start = i
    return start


def _with_row_names(rows: _TextRows, delimiter: str, quoted: bool) -> Rows:
    """R leaves the cell above its row names out of the header. This puts it in."""
    start = list(islice(rows, _HEADER_WITHIN))
    header, *body = [row for _, row in start if any(row)] or [[]]
    if (
        all(len(row) == len(header) + 1 for row in body)
        and any(row[-1].strip() for row in body)
        and len({row[0] for row in body}) == len(body)
        # Otherwise the extra cell may be half of a label, or of a number with a decimal comma.
        and (quoted or (delimiter != "," and all(row[0].isdigit() for row in body)))
    ):
        header.insert(0, "")
    return chain(start, rows)
