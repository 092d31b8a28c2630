"""Targets for a plan, and the search for a design that meets one."""

import functools
from dataclasses import dataclass, field, replace

from evisynth.planning import chances
from evisynth.planning.batches import Engine
from evisynth.planning.bayes import Comparison, strong_chance
from evisynth.planning.chances import Measured
from evisynth.planning.outcome import Expectation
from evisynth.planning.search import Costs, cheapest, nearly_cheapest, smallest
from evisynth.planning.sequential import Sequential
from evisynth.planning.stopping import Stopping
from evisynth.planning.study import MAX_SIZE, Study

TARGETS = ("power", "assurance", "width", "verdict", "bf", "equivalence")

Held = tuple[int | None, int | None]  # a size, with None for what is searched


@dataclass(frozen=True)
class Target:
    name: str
    value: float  # a chance; a width on the effect's scale; or a Bayes factor
    chance: float | None = None  # with which the width or the Bayes factor is to be reached
    in_ms: float | None = None  # a width in log-ms, as ms

    def __str__(self) -> str:
        return f"{self.name}={self.value!r}"

    def surplus(self, achieved: float) -> float:
        if self.name == "width":
            return self.value / achieved - 1
        return achieved - (self.value if self.chance is None else self.chance)


@dataclass(frozen=True)
class Planner:
    """Measures designs against a target, remembering each answer."""

    study: Study
    expected: Expectation
    target: Target
    engine: Engine
    comparison: Comparison | None = None
    stopping: Stopping | None = None
    _known: dict[tuple[int, int], Measured] = field(default_factory=dict, init=False)

    def measure(self, subjects: int, items: int) -> Measured:
        if (subjects, items) not in self._known:
            self._known[subjects, items] = self._measure(subjects, items)
        return self._known[subjects, items]

    def _measure(self, subjects: int, items: int) -> Measured:
        effect, target, study = self.expected.effect, self.target, self.study
        if self.stopping:
            plan = self.stopping, self.expected, self.comparison, self.engine
            return Sequential.of(study, (subjects, items), *plan).measure(
                target.name, target.chance
            )
        if target.name == "bf" and self.comparison:
            return strong_chance(study, (subjects, items), effect, self.comparison, self.engine)
        experiments = study.experiments((subjects, items), effect, self.engine)
        if target.name == "width" and target.chance:
            return chances.width_quantile(experiments, target.chance)
        if target.name == "verdict" and self.expected.predicted:
            return chances.verdict_chances(experiments, effect, *self.expected.predicted)[
                "decisive"
            ]
        if target.name == "equivalence" and self.expected.equivalence:
            return chances.equivalence(experiments, effect, *self.expected.equivalence)
        if target.name == "assurance":
            return chances.assurance(experiments, effect)
        return chances.power_at(experiments, effect.mean)

    def surplus(self, subjects: int, items: int) -> float:
        return self.target.surplus(self.measure(subjects, items).value)

    @functools.cached_property
    def by_formula(self) -> "Planner":
        refit = self.engine.refit
        few = None if refit else 200  # only Bayes factors simulate
        engine = Engine(self.engine.seed, formula=True, refit=refit, simulations=few)
        return replace(self, engine=engine, stopping=None)

    @functools.cached_property
    def without_looks(self) -> "Planner":
        return replace(self, stopping=None) if self.stopping else self

    @functools.cached_property
    def guide(self) -> "Planner":
        """The same problem without trial-by-trial simulation, which huge designs rule out."""
        study = self.study.guide(MAX_SIZE)
        return self if study is self.study else replace(self, study=study)

    def aiming_at(self, name: str, value: float) -> "Planner":
        return replace(self, target=Target(name, value))

    def ceiling(self, subjects: int | None, items: int | None) -> Measured:
        """With any number of whichever is not given."""
        # Equally spaced looks at endless subjects all hold the same information.
        is_even = self.stopping and isinstance(self.stopping.looks, int) and not subjects
        planner = self.without_looks if is_even else self
        return planner.guide.measure(subjects or MAX_SIZE, items or MAX_SIZE)

    def solve(self, subjects: int | None, items: int | None) -> int | None:
        """The fewest of whichever is not given; None if no number is enough."""
        if self.target.surplus(self.ceiling(subjects, items).value) < 0:
            return None
        step = self.study.layout.sets if subjects else self.study.subject_step
        is_algebra = not self.study.is_linear and self.guide is self
        if self.stopping:
            fixed = self.without_looks.solve(subjects, items)
            guess, stride = fixed and round(fixed * 1.02), 1.03
        elif self.engine.formula or (is_algebra and self.target.name != "bf"):
            guess, stride = None, 2.0
        elif self.target.name == "bf" or self.study.is_guide((subjects or step, items or step)):
            guess, stride = self.by_formula.solve(subjects, items), 1.12
            if guess and not self.engine.refit and self.target.name != "bf":
                guess, stride = self._corrected(subjects, items, guess, step), 1.005
        else:
            guess, stride = self.guide.solve(subjects, items), 1.02

        def surplus(size: int) -> float:
            return self.surplus(subjects or size, items or size)

        least = 0 if subjects else self.study.fewest_subjects
        found = smallest(surplus, step, guess or 32, least, stride=stride)
        return None if self.stopping and surplus(found) < 0 else found

    def _corrected(self, subjects: int | None, items: int | None, guess: int, step: int) -> int:
        """The formula's answer, once it is moved by what simulation shows it to miss at `guess`."""
        formula = self.by_formula.surplus
        size = subjects or guess, items or guess
        miss = self.surplus(*size) - formula(*size)
        most = min(4 * guess, MAX_SIZE)
        return smallest(
            lambda n: formula(subjects or n, items or n) + miss, step, guess, guess // 2, most
        )

    def cheapest_items(self, costs: Costs) -> int | None:
        """Slow simulations are left to the final search for the subjects."""
        guide = self.by_formula if self.target.name == "bf" else self.guide.without_looks
        fewest = self.guide.solve(MAX_SIZE, None)
        if fewest is None:
            return None
        steps = self.study.subject_step, self.study.layout.sets
        fewest = max(fewest, guide.solve(MAX_SIZE, None) or 0)
        if self.engine.refit:
            return cheapest(guide.surplus, costs, steps, fewest)[1]
        return nearly_cheapest(guide.solve, costs, steps, fewest)[1]
