"""Notes and refusals as data, so that each reader gets the remedy in their own terms.

Their wording names an option as the command line does: `--tau-prior`, or in backticks with a value
that is a word. Python gets keywords instead, and a published page gets no remedy and no flag.
"""

import re
from typing import Literal, Self

# "done" says what was done, "assumed" what was taken for granted, "caution" what to look at.
Kind = Literal["done", "assumed", "caution", "refusal"]

_FLAG = r"(?<![\w'\"-])--([a-z][a-z\d]*(?:-[a-z\d]+)*)"
_VALUE = r"'[^']*'|\"[^\"]*\"|-?\d+(?:\.\d+)?\b(?! -?\d)"
_PLACEHOLDERS = r"[A-Z]+(?: [A-Z]+)?\b(?!=)"
_ASSIGNMENT = r"\w+=\S*[^\s.,;]"
_MENTION = re.compile(
    rf"`{_FLAG}(?: ([^`]+))?`|{_FLAG}(?: ({_VALUE}|{_PLACEHOLDERS}|{_ASSIGNMENT}))?"
)
_COMMAND_LINE = re.compile(r"(?<!\S)`(?:evisynth )?([a-z]+)((?: [A-Z]+)*) (--[^`]+)`")
_CLAUSE_END = re.compile(r"(?<=[.;])\s+")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


class Note(str):
    """Reads as the command line words it. `{option}` in the remedy stands for `option`.

    Given no remedy, it takes the closing clauses from the first later one that names an option.
    """

    kind: Kind
    text: str
    remedy: str
    option: str | None  # by its name in Python

    def __new__(
        cls, text: str, remedy: str = "", *, option: str | None = None, kind: Kind = "done"
    ) -> Self:
        remedy = remedy.replace("{option}", flag(option)) if option else remedy
        whole = f"{text} {remedy}" if remedy else str(text)
        note = super().__new__(cls, whole)
        if not remedy:
            ends = (e for e in _CLAUSE_END.finditer(whole) if _names_option(whole[e.end() :]))
            if end := next(ends, None):
                text, remedy = whole[: end.start() - 1] + ".", whole[end.end() :]
        if option is None and (first := re.search(_FLAG, whole)):
            option = first[1].replace("-", "_")
        note.kind, note.text, note.remedy, note.option = kind, text, remedy, option
        return note

    @classmethod
    def of(cls, note: str) -> Self:
        return note if isinstance(note, cls) else cls(note)

    def for_python(self) -> str:
        return _MENTION.sub(_as_keyword, _COMMAND_LINE.sub(_as_call, self))

    def for_page(self) -> str:
        return _MENTION.sub(_as_words, self.text)


def _names_option(rest: str) -> bool:
    return re.search(_FLAG, _CLAUSE_END.split(rest)[0]) is not None


def _as_keyword(mention: re.Match[str]) -> str:
    name, value = mention[1] or mention[3], mention[2] or mention[4]
    if value is None:
        return f"`{name.replace('-', '_')}`"
    if mention[4] and re.fullmatch(_PLACEHOLDERS, value):
        value = f"({value.replace(' ', ', ')})" if " " in value else value
        return f"`{name.replace('-', '_')}={value}`"
    return f"`{_keywords(f'--{name} {value}')}`"


def _as_call(line: re.Match[str]) -> str:
    return f"`{line[1]}({', '.join([*line[2].split(), _keywords(line[3])])})`"


def _keywords(flags: str) -> str:
    given = (part.partition(" ") for part in f" {flags}".split(" --")[1:])
    return ", ".join(f"{name.replace('-', '_')}={_literal(value)}" for name, _, value in given)


def _literal(value: str) -> str:
    return repr(value) if value and not re.fullmatch(_VALUE, value) else value or "…"


def _as_words(mention: re.Match[str]) -> str:
    name, value = (mention[1] or mention[3]).replace("-", " "), mention[2] or mention[4]
    article = "The" if mention.start() == 0 else "the"
    return f"{article} “{name}” setting {value or ''}".rstrip()
