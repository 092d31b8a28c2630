"""The response and the model that `fit` uses when it is given no formula."""

import numpy as np

from evisynth.commands.fit.conditions import (
    contrast_column,
    crossed_factors,
    drop_fillers,
    weighted_columns,
)
from evisynth.commands.fit.request import Request
from evisynth.commands.fit.trials import Trials
from evisynth.core.errors import EvisynthError, one_of
from evisynth.core.notes import Note
from evisynth.core.scale import Scale
from evisynth.design.formula import Formula, quoted
from evisynth.design.levels import Contrast
from evisynth.design.syntax import EXAMPLE
from evisynth.mixed.design import varies_within


def response_header(trials: Trials, scale: str | None) -> str:
    rt, other = trials.usual("rt"), trials.usual("response")
    is_time = (scale is None or Scale.of(scale).is_time) and "response" not in trials.renamed
    if rt and (not other or is_time or "rt" in trials.renamed):
        return rt
    if other is None:
        raise _lacks(trials, "rt" if trials.usual("subject") else "subject")
    return other


def _lacks(trials: Trials, field: str) -> EvisynthError:
    return EvisynthError(
        f"{trials.table.name} has no column named {field}; it has "
        f"{one_of(trials.table.columns, 30)}.",
        f"Say which it is with `--column {field}=HEADER`{' or --measure' if field == 'rt' else ''}"
        ", or give a model with --formula, like "
        f'"{EXAMPLE}".',
    )


def condition_columns(
    trials: Trials, request: Request, header: str, implied: Contrast | None, notes: list[str]
) -> list[str]:
    """Those that the options name, or else the design's own. Fillers are left out on the way."""
    usual = trials.usual("condition")
    found = [contrast_column(trials, contrast, header) for contrast in request.contrasts]
    found += weighted_columns(trials, list(request.weights), header) if request.weights else []
    pairs = [*request.contrasts, *filter(None, [implied])]
    named = [level.rpartition("=")[2] for pair in pairs for level in pair]
    named += [part for name in request.weights for part in name.split(":")]
    for column in dict.fromkeys(filter(None, [usual, *found])):
        drop_fillers(trials, column, named, by_items=not found or column in found)
    is_planned = request.plan and request.plan.factorial and usual not in found
    if usual and "condition" in trials.renamed:
        found.insert(0, usual)
    elif not found or is_planned:
        found += crossed_factors(trials, header, notes) or ([usual] if usual and not found else [])
    found += [trials.header(name, "--within") for name in request.within]
    if not found and request.is_part:
        raise EvisynthError(
            "No column is known to hold the conditions, or too few of them reach these rows.",
            "Name the column with `--column condition=HEADER`, or two levels with --contrast.",
        )
    if not found:
        raise _lacks(trials, "condition")
    found.sort(key=lambda name: not (implied and implied[0].startswith(f"{name}=")))
    return list(dict.fromkeys(found))


def maximal(
    trials: Trials, response: str, conditions: list[str], correlated: bool, notes: list[str]
) -> Formula:
    """The response by condition, with every random slope that the design allows."""
    subject, item = trials.usual("subject"), trials.usual("item")
    if subject is None:
        raise _lacks(trials, "subject")
    groups = [subject, item] if item else [subject]
    if not item and len(trials.factor(subject).levels) == len(trials):
        groups = []
        notes.append("Each subject has one row, so there are no random effects, as in a t-test.")
    elif not item:
        text = "There is no item column, so the model has by-subject effects only."
        notes.append(Note(text, "If there is one, name it with `--column item=HEADER`."))
    factors = {name: trials.factor(name) for name in conditions}
    terms = {
        name: f"factor({quoted(name)})"
        if len(factor.levels) > 2 and trials.is_numeric(name)
        else quoted(name)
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
        bar = "|" if correlated or not slopes else "||"
        parts.append(f"({'1 + ' + slopes if slopes else '1'} {bar} {quoted(name)})")
    return Formula.parse(f"{response} ~ {' + '.join(parts)}", min_groups=0)
