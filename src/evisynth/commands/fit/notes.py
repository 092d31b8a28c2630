"""What the user of a fit may not have meant, or should look at."""

from collections.abc import Iterator

import numpy as np

from evisynth.commands.fit.model import Model
from evisynth.core.errors import EvisynthError
from evisynth.core.notes import Note
from evisynth.design.cells import combined
from evisynth.design.focus import Focus
from evisynth.design.levels import spelt_twice
from evisynth.mixed.design import Group, varies_within
from evisynth.mixed.focus import no_focus


def design_notes(model: Model, focus: Focus) -> Iterator[str]:
    """What the user may not have meant."""
    design = model.design
    if not focus and design.predictors:
        yield no_focus(design).note
    for p in design.predictors:
        if (
            p.factor is None
            and np.array_equal(p.coding, p.coding.round())
            and p.name.lower().startswith("cond")
        ):
            yield f"{p.name} is used as a number. If its values are labels, write factor({p.name})."
    for group in design.groups:
        _check_labels(group, model.item if group is model.subject else model.subject)
        sloped = not focus or group.terms.weights(focus).any()
        is_unit = group is model.subject or group is model.item
        if (
            is_unit
            and not sloped
            and all(varies_within(p.row_values, group.factor) for p in focus.predictors)
        ):
            yield Note(
                f"The model has no by-{group.name} slope for the effect. If the effect differs "
                f"from one {group.name} to the next, the interval is too narrow.",
                kind="caution",
            )
    if model.subject and model.item:
        codes = [group.factor.codes for group in (model.subject, model.item)]
        cells = combined([*codes, *(p.factor.codes for p in design.predictors if p.factor)])
        repeats = len(cells) - int(cells.max()) - 1
        if repeats > len(cells) / 4 and all(p.factor for p in design.predictors):
            yield Note(
                f"{repeats:,} of {len(cells):,} rows repeat a subject, item and condition, and are "
                "taken as further trials.",
                kind="assumed",
            )


def _check_labels(group: Group, other: Group | None) -> None:
    """`S1` and `s1` are two subjects if they read the same item, and are otherwise probably one."""
    if twins := spelt_twice(levels := group.factor.levels):
        rows = (group.factor.codes == levels.index(twin) for twin in twins)
        if not other or not len(np.intersect1d(*(other.factor.codes[own] for own in rows))):
            raise EvisynthError(
                f"{group.name} has both '{twins[0]}' and '{twins[1]}'.",
                "Spell each one way, or give different ones labels that differ in more than that.",
            )
