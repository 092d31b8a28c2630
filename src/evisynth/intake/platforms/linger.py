"""Linger's .dat files: eight columns with no header, one line for each word or answer."""

import re
import statistics
from collections.abc import Iterable
from sys import intern

from evisynth.core.errors import EvisynthError
from evisynth.core.notes import Note
from evisynth.intake.platforms.sessions import Answer, Reading, Session, Trial, score_of, time_of

_LINE = re.compile(r"\s*(?:\S+[ \t]+){4}(?:\d+|[?!%]\S*)[ \t]+\S.*[ \t]\S+[ \t]+-?\d+\s*")
_MAX_MEDIAN_MS = 20_000
COLUMNS = ("subject", "experiment", "item", "condition", "position", "word", "region", "rt")


def is_linger(lines: list[str]) -> bool:
    """A table with a header fails at its first line."""
    return bool(lines) and all(map(_LINE.fullmatch, lines[:3]))


def read_linger(file: str, lines: Iterable[tuple[int, list[str]]]) -> list[Session]:
    sessions: dict[str, Session] = {}
    last, trial = list[str](), Trial(0, {})
    for number, cells in lines:
        if not cells:
            continue
        if len(cells) < 8 or not (cells[4].isdigit() or cells[4][0] in "?!%"):
            raise EvisynthError(
                f"'{file}', line {number} does not have Linger's eight columns.",
                "Mend or delete that line.",
            )
        position, time = cells[4], time_of(cells[-1], file, number)
        text = cells[5] if len(cells) == 8 else " ".join(cells[5:-2])
        if text[0] == "{" and text[-1] == "}":  # Tcl's quotation marks
            text = text[1:-1].strip()
        is_word = position.isdigit()
        # A session that was interrupted and continued shows its last sentence again.
        if cells[:4] != last or (is_word and trial.words and position == trial.words[0][0]):
            subject, experiment, item, condition = last = cells[:4]
            own = {"experiment": experiment, "item": item, "condition": _tag(condition)}
            trial = Trial(number, own)
            sessions.setdefault(subject, Session(file, subject)).trials.append(trial)
        if is_word:
            trial.words.append((intern(position), _tag(cells[-2]), intern(text), time, ""))
        else:
            trial.answers.append(Answer(text, score_of(cells[-2]), time))
    return list(sessions.values())


def _tag(text: str) -> str:
    return "" if text in ("-", "{}") else intern(text)


def to_milliseconds(sessions: list[Session], reading: Reading) -> None:
    """Linger counts Tcl's clock clicks, which on some computers are microseconds."""
    slow = []
    for session in sessions:
        times = [word[3] for trial in session.trials for word in trial.words]
        if times and statistics.median(times) > _MAX_MEDIAN_MS:
            slow.append(session)
            for trial in session.trials:
                trial.words = [(*word[:3], word[3] / 1000, "") for word in trial.words]
                trial.answers = [a._replace(rt=a.rt / 1000) for a in trial.answers]
    if slow:
        text = (
            f"For {len(slow)} of {len(sessions)} participants the median word took over "
            f"{_MAX_MEDIAN_MS:,} ticks, so their times are taken to be microseconds, and were "
            "divided by 1,000."
        )
        reading.notes.append(Note(text, kind="assumed"))
