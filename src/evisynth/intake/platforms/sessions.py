"""What every platform's file holds: participants' sessions, their trials, words and answers."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from evisynth.core.errors import EvisynthError
from evisynth.intake.cells import name_key, parse_number
from evisynth.intake.trial_columns import SCORES, USUAL

# Position, region, word, time in ms and, in a maze, whether the word was chosen.
type Word = tuple[str, str, str, float, str]

NO_VALUE = frozenset({"", "NULL", "null", "undefined", "NA", "NaN", "None"})
_LOGGED = USUAL | {
    "item": ("item", "itemid", "itemno", "itemnumber", "itemnum", "itemnr", "sentenceid", "id"),
    "condition": ("condition", "cond", "itemtype", "type"),
    "experiment": ("experiment", "expt"),
    "position": (*USUAL["position"][:-1], "wordindex", "wordnum"),
    "response": (),
    "word": ("word", "sprword", "stimulus"),
    "answer": (
        *("correctanswer", "correctresponse", "correctkey", "correctchoice", "corrans"),
        *("expectedanswer", "expected", "correct", "answer"),
    ),
}


class Answer(NamedTuple):
    response: str
    correct: str  # "1", "0", or empty where no answer is the right one
    rt: float


@dataclass(slots=True)
class Trial:
    line: int
    own: dict[str, str]  # the item, condition and so on, where the format has a place for them
    logged: dict[str, str] = field(default_factory=dict)  # under the experimenter's names
    words: list[Word] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)
    by_word: dict[str, list[str]] = field(default_factory=dict)  # logged anew for each word


@dataclass
class Session:
    file: str
    subject: str = ""  # as the platform labels it, if it does
    trials: list[Trial] = field(default_factory=list)
    private: dict[str, str] = field(default_factory=dict)  # form answers and the like


@dataclass
class Reading:
    """The user's choice of columns, and what became of it."""

    chosen: Mapping[str, str]
    used: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)

    def find(self, role: str, names: Iterable[str]) -> str | None:
        """Which of the logged names plays a role."""
        by_key = {name_key(name): name for name in reversed(list(names))}
        if role not in self.chosen:
            return next((by_key[key] for key in _LOGGED[role] if key in by_key), None)
        if found := by_key.get(name_key(self.chosen[role])):
            self.used.add(role)
        return found


def time_of(text: str, file: str, line: int) -> float:
    try:
        if math.isfinite(time := float(text)):
            return time
    except ValueError:
        pass
    try:
        number = None if text in NO_VALUE else parse_number(text, None)
    except EvisynthError:
        raise EvisynthError(
            f"'{file}', line {line}: the time '{text[:40]}' is not a plain number.", "Mend it."
        ) from None
    return math.nan if number is None else number


@lru_cache(maxsize=256)
def score_of(text: str) -> str:
    return SCORES.get(text.strip().casefold(), "")
