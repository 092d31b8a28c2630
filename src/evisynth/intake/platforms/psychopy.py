"""PsychoPy's trial-by-trial file: a row for each pass of a loop, and columns for each component."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import groupby

from evisynth.core.errors import EvisynthError, one_of
from evisynth.intake.cells import name_key
from evisynth.intake.platforms.jspsych import Row
from evisynth.intake.platforms.screens import Screen, trials_of
from evisynth.intake.platforms.sessions import Answer, Reading, Session, score_of, time_of

_COUNTER = re.compile(r"(.+)\.this(?:N|RepN|TrialN)")
_BOOKKEEPING = re.compile(
    r"(.+\.)?this(N|RepN|TrialN|Index|Row\.t)|.+\.(started|stopped|ran|order|duration)|notes"
    r"|frameRate|psychopyVersion|expName|expStart|expVersion|OS|\(row names\)"
)
_TIMES = ("rt", "time", "timesOn")  # of a keyboard or slider, a mouse and a button
_RESPONSES = ("keys", "response", "clicked_name")
_PLACES = ("thisN", "thisRepN", "thisTrialN", "thisIndex", "started", "stopped", "ran", "duration")
_ENDINGS = {name_key(name): name for name in (*_TIMES, *_RESPONSES, *_PLACES, "corr")}
_SESSION = {
    name_key(name): name
    for name in ("participant", "date", "expName", "expStart", "psychopyVersion", "frameRate", "OS")
}


def is_psychopy(headers: Collection[str]) -> bool:
    names = own_names(headers).values()
    return any(map(_COUNTER.fullmatch, names)) or "psychopyVersion" in names


def own_names(headers: Collection[str]) -> dict[str, str]:
    """PsychoPy's name for each header, which a spreadsheet or a script may have retitled."""
    names = {header: _spelt(header, r"\.") for header in headers}
    if not any(map(_COUNTER.fullmatch, names.values())):  # the dots are gone too
        names = {header: _spelt(header, "[._ ]") for header in headers}
    return names


def _spelt(header: str, dot: str) -> str:
    """`Key Resp.Rt` is `key_resp.rt`."""
    for found in re.finditer(dot, header):
        stem, typed = header[: found.start()], header[found.end() :]
        if stem and (ending := _ENDINGS.get(name_key(typed))):
            is_own = (found[0], typed) == (".", ending)
            return header if is_own else f"{stem.casefold().replace(' ', '_')}.{ending}"
    return _SESSION.get(name_key(header), header)


def read_psychopy(files: dict[str, list[Row]], reading: Reading) -> list[Session]:
    """All files at once, so that one that broke off early is read like the rest."""
    everything = [row for rows in files.values() for _, row in rows]
    names = dict.fromkeys(name for row in everything for name in row)
    loops = sorted({found[1] for name in names if (found := _COUNTER.fullmatch(name))})
    # Recent versions write each component's columns again under the names of its loops.
    copies = {n for n in names if n.partition(".")[0] in loops and n.partition(".")[2] in names}
    times = {
        stem: name
        for name in names
        for stem, _, ending in [name.rpartition(".")]
        if stem and ending in _TIMES and name not in copies
    }
    main, question = _components(everything, times, names, reading)
    endings = (*_TIMES, *_RESPONSES, "corr")
    dropped = copies | {n for n in names if _BOOKKEEPING.fullmatch(n)}
    dropped |= {f"{stem}.{e}" for stem in (*main, *filter(None, [question])) for e in endings}
    asking = {n for row in everything if question and _ran(row, question, times) for n in row}
    outer = [loop for loop in loops if f"{loop}.thisN" in asking]

    def screens(file: str, rows: list[Row]) -> Iterator[Screen]:
        for line, row in rows:
            logged = {n: v for n, v in row.items() if n not in dropped}
            for name in logged.keys() & times.values():
                time = _milliseconds(logged[name], file, line)
                logged[name] = "" if math.isnan(time) else f"{time:.10g}"
            own = {"label": " ".join(loop for loop in loops if f"{loop}.thisN" in row)}
            loop = " ".join(f"{name}{row.get(f'{name}.thisN', '')}" for name in outer)
            answers = [
                _answer(row, stem, times, file, line)
                for stem in (*main, *filter(None, [question]))
                if _ran(row, stem, times)
            ]
            if len(answers) == 2 and question and _ran(row, question, times):
                logged["question_rt"] = f"{answers[1].rt:.10g}".replace("nan", "")
                answers = [answers[1]._replace(rt=answers[0].rt)]
                yield Screen(line, logged, answers[0], True, own=own)
            elif answers:
                asks = bool(answers[0].correct or (question and _ran(row, question, times)))
                yield Screen(line, logged, answers[0], asks, loop=loop, own=own)

    reading.notes.append(
        f"rt is {' or '.join(times[stem] for stem in main)}, turned from seconds into ms"
        + (f", and the answers are those of {question}." if question else ".")
    )
    return [
        Session(file, trials=trials_of(list(screens(file, list(run))), reading))
        for file, rows in files.items()
        for _, run in groupby(rows, lambda row: (row[1].get("participant"), row[1].get("date")))
    ]


def _ran(row: dict[str, str], stem: str, times: dict[str, str]) -> bool:
    return times[stem] in row or f"{stem}.corr" in row or f"{stem}.keys" in row


def _components(
    rows: list[dict[str, str]], times: dict[str, str], names: Collection[str], reading: Reading
) -> tuple[list[str], str | None]:
    """Those that time the trials and, if they score nothing, the one that asks about them."""
    counts = Counter(stem for row in rows for stem in times if _ran(row, stem, times))
    stems = {name: stem for stem, name in times.items()}
    asked = [name.strip() for name in reading.chosen.get("rt", "").split(",")]
    if all(name in stems for name in asked):
        main = [stems[name] for name in asked]
        reading.used.add("rt")
    else:
        main = [stem for stem, n in counts.most_common() if 2 * n > max(counts.values())]
        if len(main) != 1:
            found = one_of(times[stem] for stem in main)
            raise EvisynthError(
                f"In these PsychoPy files, the trials' time could be {found}."
                if main
                else "These PsychoPy files hold no time from a keyboard, slider, mouse or button.",
                "Name it with `--column rt=HEADER`, with commas between those of different blocks, "
                "or read the files as they are with `--platform none`.",
            )
    if any(f"{stem}.corr" in names for stem in main):
        return main, None
    others = (stem for stem, _ in counts.most_common() if stem not in main)
    return main, next((s for s in others if f"{s}.corr" in names or f"{s}.response" in names), None)


def _first(text: str) -> str:
    """A component that stores all its responses gives a list."""
    return text[1:-1].partition(",")[0].strip("'\" ") if text[:1] == "[" else text


def _milliseconds(text: str, file: str, line: int) -> float:
    return round(1000 * time_of(_first(text), file, line), 6)


def _answer(row: dict[str, str], stem: str, times: dict[str, str], file: str, line: int) -> Answer:
    response = next((row[name] for e in _RESPONSES if (name := f"{stem}.{e}") in row), "")
    time = _milliseconds(row.get(times[stem], ""), file, line)
    return Answer(_first(response), score_of(row.get(f"{stem}.corr", "")), time)
