"""The lines of an Ibex or PCIbex results file, each with the columns that comments gave it."""

import csv
import re
from collections.abc import Iterator
from functools import lru_cache

from evisynth.core.errors import EvisynthError
from evisynth.intake.cells import tidy

type Format = tuple[str, ...]  # the names from the eighth column on
type Layout = dict[str, int]  # their places
# A line's number, cells and layout. One stands for a whole sentence, and adds all its lines' cells.
type Line = tuple[int, list[str], Layout, list[str]]

FIXED = 7  # time, address hash, controller, item number, element number, type, group
_START = re.compile(r'\s*"?\d{9,10}(?:\.\d+)?"?([,;\t]) ?"?\w{8,}"?\1[^,;\t]+\1 ?"?\d+"?\1')
_OPENING = re.compile(r'"?# *(Results on |Columns below this comment)')
_COLUMN = re.compile(r"(?:Col\. *)?(\d{1,3})[.:] +(.*?)\.?")
_WORDS = ("Word number", "Word", "Reading time", "Newline?", "Sentence")
_QUESTION = ("Question", "Answer", "Whether or not answer was correct", "Time taken to answer")
# The manual's formats by their width, for a file whose comments were removed.
_DOCUMENTED = {1: ("Sentence",), 2: ("Field name", "Field value"), 4: _QUESTION, 5: _WORDS}


def is_ibex(lines: list[str]) -> bool:
    first = next((line for line in lines if not line.lstrip('"').startswith("#")), "")
    has_header = first.lstrip('"')[:1].isalpha()
    return bool(_START.match(first)) or (any(map(_OPENING.match, lines[:20])) and not has_header)


@lru_cache(maxsize=1024)
def _layout(names: Format) -> Layout:
    """The first of two columns with one name counts, and remarks in brackets do not."""
    plain = (re.sub(r" \(.*\)$", "", name) for name in names)
    plain = (_QUESTION[2] if name.startswith("Whether or not") else name for name in plain)
    return dict(reversed([(name, i) for i, name in enumerate(plain, FIXED)]))


def _declared(comments: str, last: Format) -> tuple[Format, ...]:
    """The formats that take turns from here on, if any. PCIbex names only columns that change."""
    formats: list[list[str]] = []
    for comment in (line.lstrip('"# ').rstrip('",;\t ') for line in tidy(comments).split("\n")):
        if comment.startswith("...First 7..."):
            formats = [re.findall(r"\[\d+\] (.*?)(?= -- \[|$)", comment)]
        elif line := re.fullmatch(r"Line (\d+):", comment):
            formats = [*formats, list(formats[-1])] if formats and line[1] != "1" else [list(last)]
        elif column := _COLUMN.fullmatch(comment):
            formats = formats or [list(last)]
            names, at = formats[-1], int(column[1]) - FIXED - 1
            if column[1] == "1":
                names.clear()
            elif at >= 0:
                names += [""] * (at + 1 - len(names))
                names[at : None if column[2] == "Comments" else at + 1] = [column[2]]
    return tuple(map(tuple, formats))


@lru_cache(maxsize=1024)  # most of a file is the same few comments
def _under(comments: str, last: Format) -> tuple[int, tuple[tuple[Format, Layout], ...]]:
    """How many lines the comments take, and the formats that they declare."""
    return comments.count("\n"), tuple((own, _layout(own)) for own in _declared(comments, last))


def ibex_lines(file: str, text: str, names: Format) -> Iterator[Line]:
    """`names` hold until a comment declares others."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    delimiter = found[1] if (found := re.search(r'(?m)^ *"?[\d.]+"?([,;\t])', text)) else ","
    formats: tuple[tuple[Format, Layout], ...] = ((names, _layout(names)),)
    number, turn = 1, 0
    # Comments, and then the lines that share the fixed columns, as a sentence's words do.
    fixed = rf"(?:[^{delimiter}\n]*+{delimiter}){{{FIXED}}}"
    for run in re.finditer(rf'((?:#.*+\n|[\s"]++#.*+\n)*+)(({fixed})?.*+(?:\n\3.*+)*+)\n?', text):
        comments, lines = run.group(1, 2)
        if comments:
            skipped, declared = _under(comments, names)
            number += skipped
            if declared:
                formats, turn = declared, 0
        count, (own, layout) = lines.count("\n") + 1, formats[0]
        if len(formats) == 1 and own and (delimiter == "," and lines[:1].isdigit()):
            cells, width = lines.replace("\n", ",").split(","), FIXED + len(own)
            if len(cells) == count * width and (count == 1 or _is_sentence(cells, width, layout)):
                yield number, cells[:width], layout, cells
                number, names = number + count, own
                continue
        for line in lines.split("\n"):
            number += 1
            if not (line := line.strip(" ")).strip(delimiter) or line.lstrip('"')[:1] == "#":
                continue
            # Ibex escapes commas and quotes nothing. Only a spreadsheet that saved it again does.
            if line[0] == '"' or (delimiter != "," and '"' in line):
                cells = next(csv.reader([line], delimiter=delimiter))
            else:
                cells = line.split(delimiter)
            names, layout = formats[turn % len(formats)]
            turn += 1
            if len(cells) != FIXED + len(names) or not names:
                layout = _irregular(f"'{file}', line {number - 1}", cells, names)
            yield number - 1, cells, layout, cells


def _is_sentence(cells: list[str], width: int, layout: Layout) -> bool:
    """Whether these lines are numbered words, among which the first does not come again."""
    places = cells[9 if "PennElementType" in layout else FIXED :: width]
    is_regular = "Reading time" in layout and cells[1::width].count(cells[1]) == len(places)
    return is_regular and places.count(places[0]) == 1 and all(map(str.isdigit, places))


def _irregular(place: str, cells: list[str], names: Format) -> Layout:
    """For a line that no comment describes, or that a spreadsheet has padded."""
    width = FIXED + len(names)
    if not names:
        if len(cells) - FIXED not in _DOCUMENTED or cells[2] == "PennController":
            raise EvisynthError(
                f"{place} is not a line of results whose columns are known.",
                "Give the file as the server wrote it, with its # comments.",
            )
        return _layout(_DOCUMENTED[len(cells) - FIXED])
    if len(cells) < width or any(cells[width:]):
        raise EvisynthError(
            f"{place} has {len(cells)} cells, where the comments above it declare {width}.",
            "Mend or delete that line.",
        )
    return _layout(names)
