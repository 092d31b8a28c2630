"""A model that is ready to be fitted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from evisynth.commands.fit.outcome import Outcome
from evisynth.commands.fit.trials import Trials
from evisynth.core.arrays import Floats
from evisynth.core.components import VarianceComponents
from evisynth.core.scale import Scale
from evisynth.design.focus import Focus
from evisynth.design.formula import Formula
from evisynth.design.levels import Contrast
from evisynth.mixed.components import variance_components
from evisynth.mixed.design import Design, Group


@dataclass(frozen=True)
class Model:
    formula: Formula
    contrasts: Sequence[Contrast]
    trials: Trials
    outcome: Outcome[Any]
    design: Design
    scale: str  # the response's own name, where its unit is not known
    scale_known: bool
    subject: Group | None
    item: Group | None

    @property
    def is_log_time(self) -> bool:
        return self.scale_known and Scale.of(self.scale).is_log_time

    def recoded(self, formula: Formula, focus: Focus) -> "Model":
        """Under this formula. Without correlations, only a column of the design has a slope."""
        names = [p.name for p in self.design.predictors if len(p.levels) > 2 and not p.chosen]
        is_open = len(focus.predictors) == 1 and focus.predictors[0].name in names
        is_apart = not all(part.correlated for part in formula.random)
        own = focus if is_open and is_apart and not focus.predictors[0].numeric else None
        if formula is self.formula and not own:
            return self
        design = Design.of(formula, self.design.response, self.trials, self.contrasts, own)
        groups = {group.name: group for group in design.groups}
        subject, item = (group and groups[group.name] for group in (self.subject, self.item))
        return replace(self, formula=formula, design=design, subject=subject, item=item)

    def components(
        self, focus: Focus, covariances: Sequence[Floats], residual: float | None
    ) -> VarianceComponents | None:
        if self.subject is None or not focus:
            return None
        roles = self.subject, self.item
        return variance_components(self.design, roles, focus, covariances, residual)
