"""A fit and the store: never a wrong sign or scale on the way in, nor a study in its own prior."""

import itertools
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from evisynth.commands.fit.model import Model
from evisynth.commands.fit.origin import same_participants
from evisynth.commands.fit.response_scale import mismatch
from evisynth.commands.fit.scores import score_figures
from evisynth.core.errors import EvisynthError, one_of
from evisynth.core.estimate import Collection, Estimate
from evisynth.core.notes import Note
from evisynth.core.text import same_value
from evisynth.design.focus import Focus
from evisynth.design.levels import Contrast
from evisynth.design.predictors import Predictor
from evisynth.intake import entry
from evisynth.intake.contrasts import sides_of, words_of
from evisynth.mixed.design import Design, varies_within
from evisynth.mixed.fitted import MixedFit
from evisynth.mixed.focus import no_focus
from evisynth.mixed.means import condition_cells

_MAX_LEVELS = 16


def check_scale(model: Model, scale: str, owner: str) -> None:
    if model.scale != scale:
        known = f"is in {model.scale}" if model.scale_known else "has no known unit"
        raise mismatch(owner, scale, model.formula.response, known)


def _names(level: set[str], side: set[str]) -> bool:
    """Whether a level's distinguishing words, in full or cut short, are on one side of "minus"."""
    found = (any(w == s or (len(w) >= 3 and s.startswith(w)) for s in side) for w in level)
    return all(found) and bool(level) == bool(side)


def named_pairs(contrast: str | None, predictor: Predictor) -> list[tuple[int, int]]:
    """The pairs of levels that a text like "plural minus singular" names, in its order."""
    sides = sides_of(contrast)
    if sides is None or predictor.numeric or len(predictor.levels) > _MAX_LEVELS:
        return []
    # A leading letter only orders the conditions, as in `a_plural`.
    words = [words_of(re.sub(r"^[a-z]_", "", level)) for level in predictor.levels]
    first, second = sides
    return [
        (i, j)
        for i, j in itertools.permutations(range(len(words)), 2)
        if _names(words[i] - words[j], first) and _names(words[j] - words[i], second)
    ]


def implied_contrast(stated: str | None, design: Design) -> Contrast | None:
    """The one contrast that the effect's text names, unless the user has coded that factor."""
    found = [(p, pair) for p in design.predictors for pair in named_pairs(stated, p)]
    if len(found) != 1 or found[0][0].chosen:
        return None
    p, (plus, minus) = found[0]
    return f"{p.name}={p.levels[plus]}", p.levels[minus]


def is_reversed(
    contrast: str | None, owner: str, design: Design, focus: Focus, named: bool, notes: list[str]
) -> bool:
    """Whether the model's effect runs against `contrast`. Refuses where neither settles the sign.

    `named` says that the user or a registration chose the focus.
    """
    if not focus:
        raise no_focus(design)
    signs = []
    for p in focus.compared:
        pairs = named_pairs(contrast, p)
        if p.pair and (p.pair in pairs or p.pair[::-1] in pairs):
            signs.append(p.pair not in pairs)
    if signs and len(focus.compared) == 1:
        return signs[0]
    if not named and (others := [p.name for p in design.predictors if named_pairs(contrast, p)]):
        raise EvisynthError(
            f'{owner} is "{contrast}", which names levels of {one_of(others)}, and the model\'s '
            f"effect is {focus.name}. Give those levels as the first --contrast, or insist "
            "with --coefficient."
        )
    candidates = [p.name for p in design.predictors if p.factor]
    if not named and not focus.predictors[0].chosen and len(candidates) > 1:
        raise EvisynthError(
            f"{owner} could be the effect of {one_of(candidates)}. Say which with --contrast A B "
            "or --coefficient NAME."
        )
    for p in focus.compared:
        codes = p.coding[:, 0].tolist() if p.numeric and p.pair else None
        if (
            p.compared
            and not p.chosen
            and not (codes and (codes[0] == -codes[-1] or codes == [0, 1]))
        ):
            meant = f' is "{contrast}", and' if contrast else " names no contrast, so"
            raise EvisynthError(
                f"{owner}{meant} nothing says which level of {p.name} is subtracted from which. "
                f"Add --contrast {' '.join(p.compared)}, or the reverse: first minus second."
            )
    stated = f'is "{contrast}"' if contrast else "names no contrast"
    turned = sum(signs) % 2 == 1  # an interaction, with a factor that runs against the text
    meaning = focus.reversed() if turned else focus
    notes.append(Note(f"{owner} {stated}, and is taken to mean {meaning.name}.", kind="assumed"))
    return turned


def estimate_of(model: Model, fit: MixedFit, focus: Focus, details: Mapping[str, Any]) -> Estimate:
    """The fit as the store keeps it: a full difference, whatever the model's coding."""
    estimate, se, _ = fit.contrast(model.design.terms.weights(focus))
    subjects, items = (
        len(group.factor.levels) if group else None for group in (model.subject, model.item)
    )
    method = model.outcome.method(True)
    return Estimate(
        estimate=estimate,
        se=se,
        subjects=subjects if model.design.groups else len(model.trials),
        items=items,
        **model.outcome.stored(model, fit, focus),
        note=f"{method} fit of {model.formula.text} to {len(model.trials)} trials: {focus.name}",
        **_design(model, focus),
        **details,
    )


def _design(model: Model, focus: Focus) -> dict[str, Any]:
    """What a plan for the next study follows."""
    found: dict[str, Any] = {"outcome": model.outcome.name}
    if focus.is_continuous or (model.design.groups and not model.subject):
        return found
    if not model.subject:
        return found | {"design": "between", "trials": 1.0}
    subjects, cells = model.subject.factor, condition_cells(focus.predictors)
    used = focus.weights.ravel()[cells] != 0
    counts = np.zeros((len(subjects.levels), focus.weights.size))
    np.add.at(counts, (subjects.codes[used], cells[used]), 1)
    seen = np.count_nonzero(counts, axis=1)
    # Trials are only ever lost, so the fuller subjects show what the design gave everyone.
    trials = float(np.quantile(counts.sum(axis=1)[seen > 0] / seen[seen > 0], 0.9, method="higher"))
    compared = focus.compared or focus.predictors
    is_within = all(varies_within(p.row_values, subjects) for p in compared)
    found |= {"design": "within" if is_within else "between", "trials": trials}
    if model.item:
        rotated = round(len(model.item.factor.levels) / trials)
        found["conditions"] = max(rotated, len(focus.cells[1]))
    return found


def stored_row(
    model: Model, fit: MixedFit, focus: Focus, scale: str, details: Mapping[str, Any]
) -> tuple[Estimate, str]:
    """The estimate for an effect on `scale`, and what it is."""
    if not fit.converged:
        raise EvisynthError(
            "The fit did not converge, so it is not stored. Simplify the random effects."
        )
    if (figures := score_figures(model, focus, scale)) is None:
        what = f"the {model.outcome.method(True)} estimate of {focus.name}"
        return estimate_of(model, fit, focus, details), what
    what = f"Hedges' g for {focus.name}, from the scores' means and SDs"
    fields: dict[str, Any] = dict(details) | entry.typed_fields(figures) | {"note": what}
    moderators, fitted = fields.pop("moderators"), fields.pop("fitted")
    row = entry.build_estimate(fields, scale, moderators)
    return replace(row, fitted=fitted, **_design(model, focus)), what


def without_own_data(collection: Collection, own: Estimate, notes: list[str]) -> Collection:
    """Leaves out the study being analysed, whatever its label, and all from the same sample."""
    reasons: dict[int, str] = {}
    rows = collection.estimates  # an excluded row still tells which others share its sample
    for i, row in enumerate(rows):
        same_paper = own.paper is None or row.paper is None or same_value(own.paper, row.paper)
        if own.study and same_value(row.study, own.study) and same_paper:
            reasons[i] = "the study being analysed"
        elif _same_data(row, own):
            reasons[i] = "evidently these same data"
        elif same_participants(row, own):
            reasons[i] = "the same participants"
    name = collection.effect.name
    if not reasons:
        label = f"is labelled '{own.study}' or " if own.study else ""
        notes.append(
            f"No study in '{name}' {label}looks like these data, so the prior uses them all. "
            "If these data are among them, give their label with --study."
        )
    samples = {rows[i].sample_key for i in reasons} | {own.sample_key}
    for i, row in enumerate(rows):
        if row.sample_key in samples or (
            own.sample and own.paper is None and same_value(row.sample or row.study, own.sample)
        ):
            reasons.setdefault(i, "the same sample")
    if reasons:
        listed = ", ".join(f"'{rows[i].study}' ({reason})" for i, reason in reasons.items())
        notes.append(f"The prior from '{name}' leaves out {listed}.")
    kept = tuple(row for i, row in enumerate(rows) if i not in reasons and row.excluded is None)
    if not kept:
        raise EvisynthError(
            f"'{name}' holds no study apart from these data, so it gives no prior for them. "
            "Add other studies, or use --prior."
        )
    return replace(collection, estimates=kept)


def _same_data(row: Estimate, own: Estimate) -> bool:
    """Equal sizes leave room for another model of the data; otherwise only for rounding."""
    gap, ratio = (
        abs(abs(row.estimate) - abs(own.estimate)) / own.se,
        max(row.se / own.se, own.se / row.se),
    )
    sizes = [a == b for a, b in ((row.subjects, own.subjects), (row.items, own.items)) if a and b]
    if not all(sizes):
        return False
    if row.baseline and own.baseline and abs(row.baseline / own.baseline - 1) > 0.03:
        return False
    if len(sizes) == 2 or (sizes and row.subjects):
        return gap < 0.25 and ratio < (2 if row.baseline else 1.25)
    return gap < 0.1 and ratio < 1.06


def stored_focus(
    model: Model, focus: Focus, target: Collection, named: bool, notes: list[str]
) -> Focus:
    effect, owner = target.effect, f"'{target.effect.name}'"
    if score_figures(model, focus, effect.scale) is None:  # scores are standardised, in any unit
        check_scale(model, effect.scale, owner)
    if continuous := [p.name for p in focus.predictors if not p.factor]:
        raise EvisynthError(
            f"A stored effect is the difference between two conditions, and {continuous[0]} has "
            "more than two values. Name two with --contrast A B."
        )
    if is_reversed(effect.contrast, owner, model.design, focus, named, notes):
        notes.append(f'{owner} is "{effect.contrast}", so the sign is reversed for the store.')
        return focus.reversed()
    return focus
