"""One cell as people type it: a name, a missing value, a number."""

import datetime
import math
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from evisynth.core.errors import EvisynthError

type Cell = str | float  # a number where the file has typed cells

MISSING_TEXT = frozenset({"", "NA", "N/A", "n/a", "#N/A", "NaN", "<NA>"})
_UNREPORTED = frozenset(
    {text.casefold() for text in MISSING_TEXT}
    | {"-", "--", "---", ".", "?", "n.a.", "nr", "n.r.", "n/r", "null", "missing", "unknown"}
    | {"not reported", "not available", "not applicable", "not stated", "no answer"}
)
_CATEGORIES = {"unknown", "missing", "null", "no answer"}  # among words
_MISSING_NUMBER = _UNREPORTED | {"none", "nd", "n.d.", "unclear", "not estimable"}
_ERROR = re.compile(r"#(REF!|DIV/0!|VALUE!|NAME\?|NUM!|NULL!|SPILL!|CALC!|#+)|Err:\d{3}")
_MARKS = "*†‡§ᵃᵇᶜᵈ "  # of significance or of a footnote, after a number

# Every dash as a minus, and the full-width forms of + , - . and the digits.
_ASCII = str.maketrans(dict.fromkeys("\u2212\u2010\u2011\u2012\u2013\u2014", "-")) | {
    code: chr(code - 0xFEE0) for code in range(0xFF0B, 0xFF1A)
}
# As pasted from a page, a PDF or a calculator: narrow spaces, soft hyphens and marks of direction.
_INVISIBLE = str.maketrans(
    "\u00a0\u2007\u2009\u202f",
    "    ",
    "\u00ad\u200b\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2060\ufeff",
)
_UNIT = re.compile(r"(?<=\S)(?<!\blog)(?<!\bln)\s*[(\[][^()\[\]]*[)\]]$", re.IGNORECASE)
_FILLERS = re.compile(r"\b(et\.? al|and)\b")
_PLAIN = re.compile(r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,'’\s])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")  # 1,234 or 1.234
# A line that is a number in which the mark can only be the decimal mark.
_DECIMAL = r"^(?![-+−–]?[1-9]\d{{0,2}}{0}\d{{3}}$)[-+−–]?(?:\d+[.,](?=\d{{3}}))*\d*{0}\d+$"
_PROOF = {mark: re.compile(_DECIMAL.format(re.escape(mark)), re.MULTILINE) for mark in ".,"}
NOT_SIGNIFICANT = re.compile(r"n\.?s\.?|([ft]s?\s*)?<\s*1(\.0*)?", re.IGNORECASE)  # for t or F
NUMBER = r"[-+−–]?\d*[.,]?\d+(?:[eE][-+]?\d+)?"
_ENDS = rf"({NUMBER})\s*(?:;|,\s|,(?=[-−–]|\d+\.)|\bto\b|[-–—]|,(?=\d+$|\d+[)\]]))\s*({NUMBER})"
# Several figures in one cell.
FORMS = {
    "ends": re.compile(rf"[(\[]?\s*{_ENDS}\s*[)\]]?"),
    "spread": re.compile(rf"({NUMBER})[*\s]*(?:±|\+/?-|[(\[]\s*±?)\s*({NUMBER})\s*[)\]]?[*\s]*"),
    "limits": re.compile(rf"({NUMBER})[*\s]*[(\[]\s*(?:\d\d% CI[:,]?\s*)?{_ENDS}\s*[)\]][*\s]*"),
    "fraction": re.compile(r"(\d+)\s*/\s*(\d+)"),
}


class AmbiguousNumberError(EvisynthError):
    """A cell such as 1,234, in a file that does not show its decimal mark."""


def cell_text(value: object) -> str:
    """A typed cell as the text that a clean CSV file would hold."""
    if type(value) is str:
        return value
    if isinstance(value, float):
        return "" if value != value else repr(float(value)).removesuffix(".0")
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return "" if value is None else str(value)


def tidy(text: str) -> str:
    """Without stray spaces, and with accents composed."""
    if text.isascii():
        return text.strip()
    text = unicodedata.normalize("NFC", text.translate(_INVISIBLE)).strip()
    return text.translate(_ASCII) if text.isdecimal() else text  # one id, in either width


def is_unreported(text: str) -> bool:
    """Whether a cell says, as people do, that there is no value: `NR`, `n/a`, `-`."""
    return text.translate(_ASCII).casefold() in _UNREPORTED


def unreported_among(words: Iterable[str]) -> set[str]:
    """The cells of a column of words that stand for no value, and cannot be one of its codes."""
    texts = set(words)
    gaps = {text for text in texts if is_unreported(text) and text.casefold() not in _CATEGORIES}
    others = texts - gaps
    if not others or any(text.startswith("+") for text in others):  # + and -, or +, ? and -
        gaps = {text for text in gaps if any(map(str.isalpha, text))}
    longest = 2 if len(others) > 2 else 5
    if all(len(text) <= longest and text.isupper() for text in others):  # R and NR, or NMN and NR
        gaps.discard("NR")
    return gaps


def holds_intervals(cells: Iterable[str]) -> bool:
    found = [cell for cell in cells if not is_unreported(cell)]
    return bool(found) and all(map(FORMS["ends"].fullmatch, found))


def refuse_error(text: str, place: str = "the cell") -> None:
    if _ERROR.fullmatch(text):
        raise EvisynthError(f"{place} shows the spreadsheet error {text}. Mend it, or empty it.")


@lru_cache(4096)  # every known name is looked up for each table
def name_key(name: str) -> str:
    """What counts in a column's name: `GIV Mean`, `giv_mean` and `GIV mean (ms)` are one."""
    return "".join(filter(str.isalnum, _UNIT.sub("", name.strip()).casefold()))


def plain_name(text: object) -> str:
    """`Smith et al. (2020)` and `smith 2020` are one, and so are `A & B` and `A and B`."""
    words = _FILLERS.sub("", str(text).casefold().replace("_", " "))
    return "".join(filter(str.isalnum, words)) or str(text)


def decimal_marks(cells: Iterable[str]) -> str:
    """The marks that some cell uses, beyond doubt, as its decimal mark."""
    text = "\n".join([cell.rstrip(_MARKS) for cell in cells])
    return "".join(mark for mark, proof in _PROOF.items() if mark in text and proof.search(text))


def parse_number(text: str, decimal: str | None = ".") -> float | None:
    """A finite number, or None for a missing one. `decimal` decides only what 1,234 means."""
    if decimal == "." and "_" not in text:
        try:
            if math.isfinite(number := float(text)):
                return number
        except ValueError:
            pass
    digits = re.sub(r"^([+-])\s+", r"\1", text.strip().translate(_ASCII))
    if digits.casefold() in _MISSING_NUMBER:
        return None
    refuse_error(text)
    digits = digits.rstrip(_MARKS)
    if either := _EITHER.fullmatch(digits):
        if decimal is None:
            raise AmbiguousNumberError(
                f"'{text}' may have a decimal mark or a thousands mark.",
                "Say which mark is the decimal one with `--decimal .` or `--decimal ,`.",
            )
        digits = digits if either[1] == decimal else digits.replace(either[1], "")
    elif grouped := _GROUPED.fullmatch(digits):
        digits = digits.replace(grouped[1], "")
    if _PLAIN.fullmatch(digits) and math.isfinite(number := float(digits.replace(",", "."))):
        return number
    raise EvisynthError(
        f"'{text[:60]}' is not a number. Write one finite number, with no unit or other text."
    )
