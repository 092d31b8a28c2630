"""Sessions as one tidy table: a row for each word, or for each trial that has none."""

import math
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import chain
from operator import itemgetter

import numpy as np

from evisynth.core.arrays import Ints
from evisynth.core.errors import one_of
from evisynth.core.notes import Note
from evisynth.intake.cells import name_key
from evisynth.intake.column import Column
from evisynth.intake.platforms.sessions import (
    Answer,
    Reading,
    Session,
    Trial,
    Word,
    score_of,
    time_of,
)
from evisynth.intake.platforms.stacking import FILE, Stacked, repeated, tidied

PLATFORM = "platform"
PLATFORMS = ("Ibex", "PCIbex", "Linger", "jsPsych", "PsychoPy")
_DESIGN = re.compile(r"list|group|latinsquare\w*|version|session|block")
_PERSONAL = re.compile(r"prolific|worker|mturk|sona|e?mail$|ip(address)?$|useragent")


def describes_trials(name: str, varies: bool) -> bool:
    """What never changes within a session describes the participant, unless it is the design."""
    key = name_key(name)
    return bool(varies or _DESIGN.fullmatch(key)) and not _PERSONAL.match(key)


def tabulated(
    platform: str, sessions: Sequence[Session], reading: Reading, keep: Collection[str]
) -> tuple[Stacked, list[str]]:
    """The table, and the names of what it leaves out: all that describes a person, unless kept."""
    trials = [trial for session in sessions for trial in session.trials]
    names = list(dict.fromkeys(n for t in trials for n in chain(t.logged, t.by_word)))
    varying = [name for name in names if _varies(name, sessions)]
    _take_roles(sessions, names, varying, reading)
    _score(trials, names, reading)
    counts = np.array([len(trial.words) or 1 for trial in trials])
    sizes = np.add.reduceat(counts, np.cumsum([0, *(len(s.trials) for s in sessions[:-1])]))

    def each_trial(text: Callable[[Trial], str]) -> Column:
        return repeated([text(trial) for trial in trials], counts)

    def logged(name: str) -> Column:
        if any(name in trial.by_word for trial in trials):
            return tidied([text for trial in trials for text in _by_row(trial, name)])
        return each_trial(lambda trial: trial.logged.get(name, ""))

    columns = {"subject": repeated([session.subject for session in sessions], sizes)}
    for role in ("experiment", "item", "condition", "label"):
        columns[role] = repeated([trial.own.get(role, "") for trial in trials], counts)
    order = [str(n) for session in sessions for n in range(1, len(session.trials) + 1)]
    columns["trial"] = repeated(order, counts)
    columns |= _words(trials, counts, columns["experiment"])
    for n in range(max(len(trial.answers) for trial in trials)):
        ending = f"_{n + 1}" if n else ""
        answers = [trial.answers[n] if n < len(trial.answers) else None for trial in trials]
        columns[f"response{ending}"] = repeated([a.response if a else "" for a in answers], counts)
        pairs = zip(answers, trials, strict=True)
        times = [a.rt if a and (n or trial.words) else math.nan for a, trial in pairs]
        columns[f"question_rt{ending}"] = replace(
            own := _numbers(times), codes=np.repeat(own.codes, counts)
        )
    columns = {name: column for name, column in columns.items() if not column.blank.all()}

    def add(name: str, column: Column) -> None:
        if not column.blank.all():
            is_taken = name_key(name) in map(name_key, [*columns, FILE, PLATFORM])
            columns[f"logged_{name}" if is_taken else name] = column

    private = list(dict.fromkeys(name for session in sessions for name in session.private))
    withheld = []
    for name in dict.fromkeys(names + private):
        is_asked = {name_key(name), "all"} & set(map(name_key, keep))
        if not (is_asked or (name in names and describes_trials(name, name in varying))):
            withheld.append(name)
        elif name in names:
            add(name, logged(name))
        else:
            add(name, repeated([session.private.get(name, "") for session in sessions], sizes))
    columns[PLATFORM] = repeated([platform], counts.sum(keepdims=True))
    files = repeated([session.file for session in sessions], sizes)
    lines = np.repeat([trial.line for trial in trials], counts).tolist()
    if len(files.cells) == 1:
        return Stacked(f"'{files[0]}'", columns, lines, ",", "."), withheld
    return Stacked(f"The {len(files.cells)} files", columns, lines, ",", ".", files=files), withheld


def _varies(name: str, sessions: Sequence[Session]) -> bool:
    return any(
        len({trial.logged.get(name, "") for trial in session.trials} - {""}) > 1
        or any(name in trial.by_word for trial in session.trials)
        for session in sessions
    )


def _by_row(trial: Trial, name: str) -> list[str]:
    rows = len(trial.words) or 1
    if name in trial.by_word:
        return [*trial.by_word[name], *[""] * rows][:rows]
    return [trial.logged.get(name, "")] * rows


def _take_roles(
    sessions: Sequence[Session], names: list[str], varying: list[str], reading: Reading
) -> None:
    """What the experimenter logged as an item or a condition goes before the format's own."""
    trials = [trial for session in sessions for trial in session.trials]
    for role in ("item", "condition", "experiment"):
        free = [n for n in names if n in varying or name_key(n) != "id"]
        if name := reading.find(role, free):
            names.remove(name)
            for trial in trials:
                if role == "condition" and role in trial.own:
                    trial.own["label"] = trial.own[role]
                trial.own[role] = trial.logged.get(name, "")
    if name := reading.find("rt", varying):  # a time that the script took itself
        names.remove(name)
        for session in sessions:
            for trial in (trial for trial in session.trials if trial.answers):
                if text := trial.logged.get(name):
                    time = time_of(text, session.file, trial.line)
                    trial.answers[0] = trial.answers[0]._replace(rt=time)


def _score(trials: Sequence[Trial], names: list[str], reading: Reading) -> None:
    """From a logged score, or else by a logged right answer that is written as responses are."""
    if any(answer.correct for trial in trials for answer in trial.answers):
        return
    asked = [trial for trial in trials if trial.answers]
    given = {trial.answers[0].response.casefold() for trial in asked}

    def values(name: str) -> set[str]:
        return {trial.logged.get(name, "").casefold() for trial in asked} - {""}

    def is_key(name: str) -> bool:
        return bool(own := values(name)) and own <= given

    # A column of yes and no may be the right answers, whatever it is called.
    scores = [n for n in names if values(n) and values(n) <= {"1", "0", "true", "false"}]
    if name := reading.find("correct", names if "correct" in reading.chosen else scores):
        names.remove(name)
        marks = [score_of(trial.logged.get(name, "")) for trial in asked]
    elif name := reading.find("answer", filter(is_key, names)):
        pairs = ((t.logged.get(name, ""), t.answers[0].response) for t in asked)
        marks = [key and str(int(key.casefold() == own.casefold())) for key, own in pairs]
        reading.notes.append(Note(f"An answer is correct where it equals {name}.", kind="assumed"))
    else:
        if keys := [n for n in names if re.search("correct|expected", n, re.IGNORECASE)]:
            text = f"The answers are not scored, since {one_of(keys)} is not written as they are."
            reading.notes.append(text)
        return
    for trial, mark in zip(asked, marks, strict=True):
        trial.answers[0] = trial.answers[0]._replace(correct=mark)


def _numbers(values: Sequence[float] | np.ndarray) -> Column:
    return Column(*np.unique(np.asarray(values, np.float64), return_inverse=True))


def _correct(answers: Sequence[Answer]) -> str:
    """A trial is correct if all its scored answers are."""
    if len(answers) == 1:
        return answers[0].correct
    return min((answer.correct for answer in answers if answer.correct), default="")


def _words(trials: Sequence[Trial], counts: Ints, experiments: Column) -> dict[str, Column]:
    """Where an experiment names no regions, each word is one."""
    each = (trial.words or [("", "", "", trial.answers[0].rt, "")] for trial in trials)
    rows: list[Word] = list(chain.from_iterable(each))
    places, tags, words, times, chosen = (list(map(itemgetter(i), rows)) for i in range(5))
    position = region = tidied(places)
    if any(tags):
        named = ~experiments.blank  # Ibex names only the words of a second sentence
        is_tagged = named & (np.bincount(experiments.codes, list(map(bool, tags))) > 0)
        own = zip(tags, places, is_tagged[experiments.codes].tolist(), strict=True)
        region = tidied([tag or ("" if is_tagged else place) for tag, place, is_tagged in own])
    correct = repeated([_correct(trial.answers) for trial in trials], counts)
    if any(chosen):
        pairs = zip(chosen, correct, strict=True)
        correct = Column.of([min(word, trial) or word or trial for word, trial in pairs])
    return {
        "position": position,
        "region": region,
        "word": tidied(words),
        "rt": _numbers(times),
        "correct": correct,
    }
