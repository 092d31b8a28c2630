"""The lines of an Ibex or PCIbex results file, each with the columns that comments gave it."""

import csv
import re
from collections.abc import Iterator
from functools import lru_cache

from evisynth.core.errors import EvisynthError
from evisynth.intake.cells import tidy

type Format = tuple[str, ...]  # the names from the eighth column on
type Layout = dict[str, int]  # their places

FIXED = 7  # time, address hash, controller, item number, element number, type, group
_START = re.compile(r'\s*"?\d{9,10}(?:\.\d+)?"?([,;\t]) ?"?\w{8,}"?\1[^,;\t]+\1 ?"?\d+"?\1')
_OPENING = re.compile(r'"?# *(Results on |Columns below this comment)')
_COMMENTS = re.compile(r'\n[ "]*#.*(?:\n[\s"]*#.*)*')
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


@lru_cache(maxsize=1024)  # most of a file is the same few comments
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


def _parts(text: str) -> Iterator[tuple[str, str]]:
    """Each run of comments, with the lines under it."""
    comments, start = "", 0
    for found in _COMMENTS.finditer(text):
        yield comments, text[start : found.start()]
        comments, start = found[0], found.end()
    yield comments, text[start:]


def ibex_lines(file: str, text: str, names: Format) -> Iterator[tuple[int, list[str], Layout]]:
    """`names` hold until a comment declares others."""
    text = "\n" + text.replace("\r\n", "\n").replace("\r", "\n")
    delimiter = found[1] if (found := re.search(r'\n *"?[\d.]+"?([,;\t])', text)) else ","
    formats: tuple[Format, ...] = (names,)
    number, turn = 0, 0
    for comments, lines in _parts(text):
        number += comments.count("\n")
        if declared := _declared(comments, names):
            formats, turn = declared, 0
        layouts = list(map(_layout, formats))
        for line in lines.split("\n")[1:]:
            number += 1
            if not (line := line.strip(" ")).strip(delimiter):
                continue
            # Ibex escapes commas and quotes nothing. Only a spreadsheet that saved it again does.
            if line[0] == '"' or (delimiter != "," and '"' in line):
                cells = next(csv.reader([line], delimiter=delimiter))
            else:
                cells = line.split(delimiter)
            at, turn = turn % len(formats), turn + 1
            names, layout = formats[at], layouts[at]
            if len(cells) != FIXED + len(names) or not names:
                layout = _irregular(f"'{file}', line {number}", cells, names)
            yield number, cells, layout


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
