"""An answer of `plan`, and the other designs and consequences that put it in context."""

from dataclasses import dataclass, replace

import numpy as np

from evisynth.commands.plan.plan_result import Alternative, Conventional, Narrowing
from evisynth.commands.plan.power import analyse
from evisynth.commands.plan.setting import Setting
from evisynth.commands.synthesis.prior import prior
from evisynth.core.distribution import Distribution
from evisynth.evidence.prior_cost import PriorCost, prior_cost
from evisynth.planning.fallback import CONVENTIONAL_POWER
from evisynth.planning.goals import Held, Planner
from evisynth.planning.outcome import Outcome
from evisynth.planning.search import Costs
from evisynth.planning.study import MAX_SIZE, Size, Study

_WHOLE_LISTS = 840_000  # a huge size, which every number of lists divides


@dataclass(frozen=True)
class Answer:
    """The design that meets a planner's target; None if the held size puts that out of reach."""

    planner: Planner
    held: Held
    costs: Costs | None
    size: Size | None

    @staticmethod
    def of(planner: Planner, held: Held, costs: Costs | None) -> "Answer":
        if costs and not any(held):
            held = (None, planner.cheapest_items(costs))
        found = planner.solve(*held) if any(held) else None
        return Answer(planner, held, costs, (held[0] or found, held[1] or found) if found else None)

    @property
    def cost(self) -> float | None:
        return self.costs.total(*self.size) if self.costs and self.size else None

    def under(self, planner: Planner, held: Held | None = None) -> Alternative:
        other = Answer.of(planner, held or self.held, self.costs)
        subjects, items = other.size or other.held
        return Alternative(subjects, items if planner.study.has_items else None, other.cost)

    @property
    def is_quick(self) -> bool:
        """Whether further designs cost next to nothing."""
        planner = self.planner
        is_small = self._is_quick_at(self.size or self.held)
        return is_small and planner.target.name != "bf" and not planner.stopping

    def _is_quick_at(self, held: Held) -> bool:
        size = held[0] or _WHOLE_LISTS, held[1] or _WHOLE_LISTS
        return self.planner.engine.formula or self.planner.study.is_quick(size)

    def curve(self, setting: Setting, design: Outcome | None) -> tuple[Outcome, ...]:
        study, progress = self.planner.study, self.planner.engine.progress
        around = filter(self._is_quick_at, _around(study, self.size, self.held))
        sizes = around if self.is_quick else filter(None, [self.size])
        return tuple(
            design
            if design and size == self.size
            else analyse(setting, study, size, None, progress)
            for size in sizes
        )

    def alternatives(self, fewest: int | None) -> tuple[Alternative, ...]:
        if not self.is_quick or not (self.size or fewest):
            return ()
        others = _other_sizes(self.planner.study, self.held, None if self.size else fewest)
        return tuple(self.under(self.planner, held) for held in others if self._is_quick_at(held))

    def zero_slope(self) -> Alternative | None:
        study = self.planner.study
        if not self.size or not (changes := study.zero_slopes()):
            return None
        cautious = replace(self.planner, study=study.with_sds(changes))
        return replace(self.under(cautious.guide), sd=changes)

    def conventional(self, planner: Planner) -> Conventional | None:
        """At this answer's held size. `planner` has the target that was asked for."""
        planner = planner.without_looks
        if planner.target.name != "assurance" or planner.expected.effect.is_point:
            return None
        usual = self.under(planner.aiming_at("power", CONVENTIONAL_POWER))
        is_found = usual.subjects and (usual.items or not planner.study.has_items)
        chance = planner.measure(usual.subjects or 0, usual.items or 1).value if is_found else None
        return Conventional(usual.subjects, usual.items, chance)


def _multiples(size: int, step: int, factors: tuple[float, ...]) -> list[int]:
    sizes = (step * max(2, round(size * factor / step)) for factor in factors)
    return sorted({size for size in sizes if size <= MAX_SIZE})


def _around(study: Study, size: Size | None, held: Held) -> list[Size]:
    """Designs on both sides of the answer; with no answer, a long way towards the ceiling."""
    (subjects, items), centre = held, size or (24, 16)
    factors = (0.25, 0.5, 0.75, 1, 1.5, 2, 3) if size else (1, 2, 4, 8, 16, 32)
    if subjects:
        return [(subjects, m) for m in _multiples(centre[1], study.layout.sets, factors)]
    sizes = _multiples(centre[0], study.subject_step, factors)
    return [(n, items) for n in sizes if items and n >= study.fewest_subjects]


def _other_sizes(study: Study, held: Held, fewest: int | None) -> list[Held]:
    """Other values of the size that was held, to show what it trades against."""
    (subjects, items), factors = held, (1, 1.5, 2, 3) if fewest else (0.5, 1.5, 2)
    if not study.has_items:
        return []
    if subjects:
        return [(n, None) for n in _multiples(fewest or subjects, study.subject_step, factors)]
    return [(None, m) for m in _multiples(fewest or items or 0, study.layout.sets, factors)]


def cost_of_prior(setting: Setting, design: Outcome) -> PriorCost | None:
    if setting.source_of_effect is None:
        return None
    whole = prior(setting.source_of_effect, of=setting.options.of).distribution
    return prior_cost(whole, setting.expected.effect, design.se)


def narrowing(setting: Setting, design: Outcome) -> Narrowing | None:
    """The pooled mean's interval, averaged over the estimates that the study may give."""
    if setting.pooled is None or setting.pooled.is_sampled:
        return None
    effect, now = setting.expected.effect, setting.pooled.mean
    predictive = Distribution(effect.weights, effect.means, np.hypot(effect.sds, design.se))
    estimates = predictive.quantile((np.arange(9) + 0.5) / 9).tolist()
    after = [setting.pooled.mean_after(estimate, design.se) for estimate in estimates]
    width = sum(mean.upper - mean.lower for mean in after) / len(after)
    before = now.upper - now.lower
    in_ms = setting.expected.width_in_ms
    return Narrowing(before, width, 1 - width / before, in_ms(before), in_ms(width))
