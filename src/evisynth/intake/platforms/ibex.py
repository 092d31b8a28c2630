"""Ibex and PCIbex results: one line for each word, answer, form field or logged event."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby, repeat

from evisynth.core.errors import EvisynthError
from evisynth.intake.platforms.ibex_lines import Format, Line, ibex_lines
from evisynth.intake.platforms.sessions import NO_VALUE, Answer, Session, Trial, score_of, time_of

ADDRESS = "address"
_ESCAPE = re.compile(r"%(2C|7F|[01][0-9A-F])")  # all that Ibex escapes: 50%25 is what was typed
_FORM = re.compile(r"demograph|questionn?aire|consent|debrief", re.IGNORECASE)
_CORRECT, _TAKEN = "Whether or not answer was correct", "Time taken to answer"
_CHOICES = {
    *(("Key", "PressedKey"), ("Key", "Key"), ("Selector", "Selection"), ("Scale", "Choice")),
    *(("DropDown", "Selected"), ("TextInput", "Final")),
}
NAMED_BY_PCIBEX = {
    *("PennElementType", "PennElementName", "Parameter", "Value", "EventTime", "Comments"),
    *("Reading time", "Newline?", "Sentence", _CORRECT, _TAKEN, ""),
}


@dataclass(slots=True)
class _Shown:
    """One item as it was run, which may turn out to be a form."""

    trial: Trial
    label: str
    answers: dict[str, Answer] = field(default_factory=dict)  # by what asked for them
    kind: set[str] = field(default_factory=set)  # its controllers or elements
    sentence: int = 1


def read_ibex(file: str, text: str, names: Format = ()) -> tuple[str, list[Session]]:
    """Which of the two wrote the file, and a session for each reception time and address."""
    sessions, platform = [], "Ibex"
    for (time, address), own in groupby(ibex_lines(file, text, names), lambda line: line[1][:2]):
        session = Session(file, private={ADDRESS: address, "received": time})
        shown = []
        for item in _items(own):
            if "PennElementType" in item[0][2]:
                platform = "PCIbex"
            try:
                shown.append(_shown(item, session))
            except LookupError:
                raise EvisynthError(
                    f"'{file}': the trial at line {item[0][0]} lacks a column of its controller.",
                    "Give the file as the server wrote it, with its # comments.",
                ) from None
        session.trials = list(_without_forms(shown, session))
        sessions.append(session)
    trials = [trial for session in sessions for trial in session.trials]
    if any("item" in trial.own for trial in trials):  # filler 4 is not the items of group 4
        for trial in trials:
            trial.own.setdefault("item", f"{trial.own['condition']}-{trial.own['number']}")
    for trial in trials:
        trial.own.setdefault("item", trial.own.pop("number"))
    return platform, sessions


def _items(lines: Iterator[Line]) -> Iterator[list[Line]]:
    """An item ends at another's line, or where its own first element opens it again."""
    item = [next(lines)]
    for line in lines:
        cells, first = line[1], item[0][1]
        if cells[3] != first[3] or (cells[:9] == first[:9] and _opens(line)):
            yield item
            item = []
        item.append(line)
    yield item


def _opens(line: Line) -> bool:
    _, cells, layout, _ = line
    return cells[10:11] == ["Start"] if "PennElementType" in layout else "Sentence" in layout


@lru_cache(maxsize=1 << 16)  # which also keeps each word once
def _text(cell: str) -> str:
    text = _ESCAPE.sub(lambda code: chr(int(code[1], 16)), cell) if "%" in cell else cell
    return text.strip()


@lru_cache(maxsize=1 << 16)
def _value(cell: str) -> str:
    return "" if cell in NO_VALUE else _text(cell)


def _shown(lines: list[Line], session: Session) -> _Shown:
    first, cells, _, _ = lines[0]
    own = {"number": cells[3], "condition": _value(cells[5])}
    if group := _value(cells[6]):
        own["item"] = group
    shown, file = _Shown(Trial(first, own), own["condition"]), session.file
    events = []
    for line in lines:
        _, cells, layout, _ = line
        is_event = "PennElementType" in layout
        if "Reading time" in layout and (not is_event or cells[9].isdigit()):
            _add_words(shown, line, 9 if is_event else 7, file)
            if is_event and cells[9] == shown.trial.words[0][0]:
                events.append(line)
        elif is_event:
            events.append(line)
        elif "Field name" in layout:
            if cells[7] != "_REACTION_TIME_":
                session.private[_text(cells[7])] = _text(cells[8])
        elif len(layout) > 1 and (_TAKEN in layout or "value" in layout):
            shown.kind.add(cells[2])
            at = layout.get("Answer") or layout.get("value") or 8
            name = f"{shown.label}_{len(shown.answers) + 1}"
            shown.answers[name] = _answer(line, cells[at], math.nan, file)
    if events:
        _add_events(shown, events, session)
    return shown


def _add_words(shown: _Shown, line: Line, at: int, file: str) -> None:
    """`at` is the column of their numbers."""
    number, first, layout, cells = line
    words, width = shown.trial.words, len(first)
    places, texts = cells[at::width], cells[layout["Reading time"] :: width]
    regions: Iterable[str] = repeat("")
    chosen = (
        map(score_of, cells[layout["Correct"] :: width]) if "Alternative" in layout else regions
    )
    if words and places[0] == words[0][0]:
        shown.sentence += 1
    if shown.sentence > 1:
        regions = [f"{shown.sentence}:{place}" for place in places]
        places = [str(len(words) + n) for n in range(1, len(places) + 1)]
    times: Iterable[float] = map(float, texts)
    if not all(map(str.isdecimal, texts)):
        times = [time_of(text, file, n) for n, text in enumerate(texts, number)]
    said = map(_text, cells[at + 1 :: width])
    words += zip(map(_text, places), regions, said, times, chosen, strict=False)


def _answer(line: Line, response: str, time: float, file: str) -> Answer:
    number, cells, layout, _ = line
    return Answer(
        "" if response == "NULL" else _text(response),
        score_of(cells[layout[_CORRECT]]) if _CORRECT in layout else "",
        time_of(cells[layout[_TAKEN]], file, number) if _TAKEN in layout else time,
    )


def _add_events(shown: _Shown, events: list[Line], session: Session) -> None:
    """PCIbex logs when things happened. An answer is timed from the last that could prompt it."""
    _, cells, layout, _ = events[0]
    end = min(layout.get("Comments", len(cells)), len(cells))
    logged = shown.trial.logged
    logged |= {
        n: _value(cells[i]) for n, i in layout.items() if i < end and n not in NAMED_BY_PCIBEX
    }
    shown.trial.logged = logged = dict(reversed(logged.items()))
    prompts = [
        int(cells[11])
        for _, cells, _, _ in events
        if cells[11].isdigit()
        and (
            cells[9] in ("Print", "_Trial_") or cells[7].startswith(("Controller", "Key", "Button"))
        )
    ]
    for line in events:
        _, cells, layout, _ = line
        element, name, parameter, value, time = cells[7:12]
        is_question = element.startswith("Controller") and layout.get(_TAKEN, math.inf) < len(cells)
        if element == "Var":
            logged[name] = _value(value)
        elif element in ("Html", "Controller-Form"):
            session.private[_text(parameter)] = _text(value)
        elif is_question or ((element, parameter) in _CHOICES and value not in (" ", "32")):
            earlier = [prompt for prompt in prompts if time.isdigit() and prompt < int(time)]
            taken = int(time) - max(earlier) if earlier else math.nan
            key = f"{name}_{len(shown.answers) + 1}" if is_question else name
            layout = layout if is_question else {}
            shown.answers[key] = _answer(
                (line[0], cells, layout, cells), value, taken, session.file
            )
            if time == "Never":
                shown.answers[key] = Answer("", "", math.nan)
            shown.kind.add(f"{element} {name}")


def _without_forms(shown: list[_Shown], session: Session) -> Iterator[Trial]:
    """Questions about the participant: named so, or asked in a way that no other trial is."""
    kinds = Counter(frozenset(one.kind) for one in shown if one.answers)
    labels = Counter(one.label for one in shown)
    has_trials = max(kinds.values(), default=0) > 1 or any(one.trial.words for one in shown)
    for one in shown:
        is_lone = has_trials and labels[one.label] < 4 and kinds[frozenset(one.kind)] == 1
        is_trial = one.trial.words or any(answer.correct for answer in one.answers.values())
        if not is_trial and (is_lone or _FORM.search(one.label)):
            session.private |= {name: answer.response for name, answer in one.answers.items()}
        elif one.trial.words or one.answers:
            one.trial.answers = list(one.answers.values())
            yield one.trial
