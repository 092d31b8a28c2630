"""From a file and the user's options to a model: its trials, design, scale and effect."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evisynth.api.fit_trials import Trials
from evisynth.api.options import ReadingOptions
from evisynth.api.sources import open_table
from evisynth.core.errors import EvisynthError, one_of
from evisynth.core.scale import LOG_MS, MS, scale_name
from evisynth.core.selection import Where
from evisynth.intake.cells import name_key
from evisynth.intake.tables import TableSource, column_choices
from evisynth.mixed.design import Design, Group, varies_within
from evisynth.mixed.formula import Formula
from evisynth.mixed.predictors import MOST_LEVELS, Contrast, find_levels
from evisynth.mixed.syntax import EXAMPLE, Node
from evisynth.mixed.variables import FACTOR_CALLS

# The headers that are recognised with no --column, the most telling first.
_SUBJECTS = ("subject", "subj", "participant", "subjectid", "subjid", "participantid")
USUAL = {
    "subject": (*_SUBJECTS, "subjects", "sub", "pp", "id"),
    "item": ("item", "itemid", "items", "itemno", "itemnumber", "stimulus", "stim"),
    "condition": ("condition", "cond", "type"),
    "rt": ("rt", "rawrt", "readingtime", "reactiontime", "responsetime", "rtms", "latency"),
}
_TIME = re.compile(
    r"(?<![a-z])((log|ln|raw|fp|rb|r|t)?rts?|ms|tft|ffd|sfd|gd|tt|rpd)(?![a-z])"
    r"|times?(?![a-z])|duration|latency|fixation"
)
_PLAUSIBLE_MS = (30, 30_000)  # for the median


@dataclass(frozen=True)
class Model:
    formula: Formula
    trials: Trials
    design: Design
    scale: str
    scale_known: bool
    subject: Group | None
    item: Group | None
    notes: tuple[str, ...]


def read_model(
    source: TableSource,
    text: str | None,
    contrasts: Sequence[Contrast],
    where: Where | None,
    scale: str | None,
    reading: ReadingOptions,
) -> Model:
    formula = None if text is None else Formula.parse(str(text))
    renamed = column_choices(reading.get("column"))
    names = formula.columns if formula else [name for usual in USUAL.values() for name in usual]
    if unknown := renamed.keys() - {*USUAL, *(formula.columns if formula else ())}:
        raise EvisynthError(
            f"--column: {one_of(sorted(unknown))} is no name in the formula, nor one of "
            f"{one_of(USUAL)}. Write it like --column rt=TotalTime."
        )
    trials = Trials(open_table(source, names, reading), renamed)
    trials.select(where or ())
    if formula is None:
        formula, notes = _maximal(trials, contrasts)
    else:
        notes = _drop_missing(trials, formula)
    design = Design.of(formula, trials, contrasts)
    found, scale_notes = (
        _scale(formula.response, trials)
        if scale is None
        else (_declared(scale, formula, design), [])
    )
    subject, item, role_notes = _roles(design, trials)
    notes += scale_notes + role_notes
    return Model(
        formula,
        trials,
        design,
        found or formula.response.text,
        bool(found),
        subject,
        item,
        tuple(notes),
    )


def _drop_missing(trials: Trials, formula: Formula) -> list[str]:
    numeric = formula.response.names()
    for variable in formula.variables:
        if variable.word not in FACTOR_CALLS or variable.kind == "name":
            names = variable.names()
            numeric += [n for n in names if variable.kind != "name" or trials.is_numeric(n)]
    return trials.drop_missing(numeric, formula.columns)


def _usual(trials: Trials, field: str) -> str | None:
    if field in trials.renamed:
        return trials.header(field) if trials.renamed[field] else None
    headers = {name_key(header): header for header in reversed(list(trials.table.columns))}
    return next((headers[key] for key in USUAL[field] if key in headers), None)


def _conditions(
    trials: Trials, contrasts: Sequence[Contrast], taken: Sequence[str | None]
) -> list[str]:
    """The columns that the contrasts' levels are in, or else the usual one."""
    usual = _usual(trials, "condition")
    found = [usual] if usual and (not contrasts or "condition" in trials.renamed) else []
    for contrast in contrasts:
        try:
            found.append(
                find_levels(contrast, {usual: trials.factor(usual).levels} if usual else {})[0]
            )
        except EvisynthError:
            free = [
                h
                for h, cells in trials.table.columns.items()
                if h not in taken and len(set(cells)) <= MOST_LEVELS
            ]
            found.append(find_levels(contrast, {h: trials.factor(h).levels for h in free})[0])
    return list(dict.fromkeys(found))


def _maximal(trials: Trials, contrasts: Sequence[Contrast]) -> tuple[Formula, list[str]]:
    """log(rt) by condition, with every random slope that the design allows."""
    subject, item, rt = (_usual(trials, field) for field in ("subject", "item", "rt"))
    conditions = _conditions(trials, contrasts, (subject, item, rt))
    if not (subject and rt and conditions):
        lacking = "subject" if not subject else "rt" if not rt else "condition"
        raise EvisynthError(
            f"{trials.table.name} has no column named {lacking}; it has "
            f"{one_of(trials.table.columns, 30)}. Say which it is with --column {lacking}=HEADER, "
            f'or give a model with --formula, like "{EXAMPLE}".'
        )
    groups = [subject, item] if item else [subject]
    notes = trials.drop_missing([rt], conditions + groups)
    if not item:
        notes.append(
            "There is no item column, so the model has by-subject effects only. "
            "If there is one, name it with --column item=HEADER."
        )
    factors = {name: trials.factor(name) for name in conditions}
    terms = {
        name: f"factor({_quoted(name)})"
        if len(factor.levels) > 2 and trials.is_numeric(name)
        else _quoted(name)
        for name, factor in factors.items()
    }
    parts = [" * ".join(terms.values())]
    for name in groups:
        group = trials.factor(name)
        within = [c for c in conditions if varies_within(factors[c].codes, group)]
        while within and len(group.levels) * np.prod(
            [len(factors[c].levels) for c in within]
        ) >= len(trials):
            notes.append(
                f"There are too few trials for a by-{name} slope of {within.pop()}, "
                "so the model has none."
            )
        slopes = " * ".join(terms[c] for c in within)
        parts.append(f"({'1 + ' + slopes if slopes else '1'} | {_quoted(name)})")
    return Formula.parse(f"log({_quoted(rt)}) ~ {' + '.join(parts)}"), notes


def _quoted(name: str) -> str:
    if "`" in name:
        raise EvisynthError(f"A formula cannot name the column '{name}'. Rename it without the `.")
    return name if re.fullmatch(r"[^\W\d][\w.]*", name) else f"`{name}`"


def _declared(scale: str, formula: Formula, design: Design) -> str:
    """The user's --scale, unless the response contradicts it."""
    scale, response = scale_name(scale), formula.response
    call = response.word if response.kind == "call" else ""
    low, median, high = np.quantile(design.response, [0, 0.5, 1])
    in_range = 1.5 < median < 14 and low > -100 and high < 100  # about 5 ms to 20 minutes
    if (scale == MS and call.startswith("log")) or (
        scale == LOG_MS and (call in ("log2", "log10") or not in_range)
    ):
        raise EvisynthError(
            f"--scale {scale} does not fit {response.text}, whose median is {median:.3g}. It names "
            "the unit of the whole response: ms for rt, and log-ms for the natural log of rt in ms."
        )
    return scale


def _scale(response: Node, trials: Trials) -> tuple[str | None, list[str]]:
    """ms or log-ms, where the response's name and size say so."""
    logged = response.kind == "call" and response.word == "log"
    inner = response.parts[0] if logged else response
    if inner.kind != "name":
        return None, []
    header = trials.header(inner.word)
    key, median = name_key(header), float(np.median(trials.numbers(inner.word)))
    is_time, (low, high) = bool(_TIME.search(header.casefold())), _PLAUSIBLE_MS
    if low <= median <= high and (logged or is_time):
        assumed = (
            f"{header} is taken to be in ms. If it is not, name the response's unit with --scale."
        )
        return LOG_MS if logged else MS, [] if is_time else [assumed]
    if (
        not logged
        and is_time
        and re.match("log(?!10|2)|ln", key)
        and np.log(low) < median < np.log(high)
    ):
        return LOG_MS, [f"{header} is taken to be the natural log of a time in ms."]
    if is_time and logged and median < low:
        return None, [
            f"{header} has a median of {median:.3g}, too small for ms, so none are shown. "
            f"If it is in seconds, write log(1000 * {_quoted(inner.word)}) and add --scale log-ms."
        ]
    return None, []


def _roles(design: Design, trials: Trials) -> tuple[Group | None, Group | None, list[str]]:
    """Which grouping factor is the subjects, and which the items."""
    plain = {trials.header(g.columns[0]): g for g in design.groups if len(g.columns) == 1}
    roles = {}
    for role in ("subject", "item"):
        named = (
            [_usual(trials, role)]
            if role in trials.renamed
            else [h for h in plain if name_key(h) in USUAL[role]]
        )
        if named and named[0] in plain:
            roles[role] = plain.pop(named[0])
    notes = []
    for role, (header, group) in zip(
        [r for r in ("subject", "item") if r not in roles], plain.items(), strict=False
    ):
        if roles and _nested(group, *roles.values()):
            continue  # a lab or a list groups the subjects; it is not their items
        roles[role] = group
        notes.append(
            f"{header} is taken to be the {role}s. "
            f"If it is not, say which is with --column {role}=HEADER."
        )
    return roles.get("subject"), roles.get("item"), notes


def _nested(outer: Group, inner: Group) -> bool:
    return not varies_within(outer.factor.codes, inner.factor)
