"""A planned study and its analysis: everything but its size and its true effect.

Each design and kind of outcome is a subclass, which says how its experiments come out. Chances,
targets and searches are written once, against this class.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from evisynth.core.arrays import Floats, Ints
from evisynth.core.components import VarianceComponents
from evisynth.core.distribution import Distribution
from evisynth.core.errors import EvisynthError
from evisynth.mixed.priors import Priors
from evisynth.planning.batches import Engine
from evisynth.planning.experiments import Experiments, Test
from evisynth.planning.layout import Layout, make_layout
from evisynth.planning.se_posterior import SePosterior
from evisynth.planning.sequences import Sequences, coupled

MAX_SIZE = 1_000_000  # subjects or items; it also stands for "any number" in a ceiling

Size = tuple[int, int]  # subjects and items; a design without items has a nominal one


@dataclass(frozen=True)
class Trials:
    subject: Ints
    item: Ints
    condition: Ints
    response: Floats


@dataclass(frozen=True, kw_only=True)
class Study(ABC):
    sds: tuple[VarianceComponents, ...]  # equally likely; a t-test has only a residual SD
    layout: Layout = field(default_factory=make_layout)
    shares: tuple[float, ...] | None = None  # of the subjects in each list, if unequal
    test: Test = field(default_factory=Test)
    correlated: bool = False  # the fitted model has correlations between random terms
    missing: float = 0.0  # the share of trials that is lost

    design: ClassVar[str]
    has_items: ClassVar[bool] = False
    is_linear: ClassVar[bool] = False  # its response is normal
    calculation: ClassVar[str | None] = None  # what gives its results, if no simulation does
    statistic: ClassVar[str] = "t"
    sd_meaning: ClassVar[str] = ""  # of the one SD of a design without items

    @property
    @abstractmethod
    def subject_step(self) -> int:
        """The number of lists or groups."""

    @property
    @abstractmethod
    def design_text(self) -> str:
        """Such as "two groups"."""

    @property
    def model_text(self) -> str | None:
        """The fitted model, where there is more to it than the test."""
        return None

    @property
    def outcome(self) -> str:
        return "continuous"

    @property
    def probabilities(self) -> tuple[float, ...] | None:
        """Of each category, for a typical subject and item midway between the conditions."""
        return None

    @property
    def response_text(self) -> str | None:
        return None

    @property
    def has_groups(self) -> bool:
        """Whether the subjects are divided between the levels of a factor."""
        return self.layout.between == "subjects"

    @abstractmethod
    def known_se(self, size: Size) -> Floats:
        """The estimate's true SD for each set of SDs."""

    @abstractmethod
    def experiments(self, size: Size, effect: Distribution, engine: Engine) -> Experiments:
        """Repetitions of the study. `effect` matters only where the SE depends on it."""

    @abstractmethod
    def draw(self, size: Size, effect: float, rng: np.random.Generator) -> Trials:
        """One fake data set."""

    def sequences(
        self, looks: tuple[int, ...], items: int, effect: Distribution, engine: Engine
    ) -> Sequences:
        """Repetitions of the study with a fit at each of these numbers of subjects."""
        return coupled([self.experiments((n, items), effect, engine) for n in looks], looks, engine)

    def se_posteriors(
        self, size: Size, priors: Priors, scenario: Ints, rng: np.random.Generator
    ) -> Sequence[SePosterior | None]:
        """For a linear model: an experiment under each of these sets of SDs, here of known SE."""
        return [SePosterior.known(se) for se in self.known_se(size)[scenario]]

    def guide(self, subjects: int) -> "Study":
        """A study about as precise whose experiments are cheap, for searches and huge sizes."""
        return self

    def is_guide(self, size: Size) -> bool:
        """Whether at this size it is as cheap as its guide."""
        return True

    def is_quick(self, size: Size) -> bool:
        """Whether a dozen more designs like this one cost next to nothing."""
        return self.is_guide(size)

    def is_approximated(self, size: Size) -> bool:
        """Whether at this size algebra takes the place of simulated fits."""
        return False

    def zero_slopes(self) -> dict[str, float]:
        """A plausible value for each slope SD that the design uses and that is 0 throughout."""
        return {}

    def with_sds(self, changes: dict[str, float]) -> Self:
        return replace(self, sds=tuple(replace(sd, **changes) for sd in self.sds))

    @property
    def residuals(self) -> Floats:
        return np.array([sd.noise for sd in self.sds])

    @property
    def fewest_subjects(self) -> int:
        """Two for each list, and at least one in the smallest."""
        rarest = min(self.shares) / sum(self.shares) if self.shares else 1
        return self.subject_step * max(2, math.ceil(1 / rarest / self.subject_step))

    def list_sizes(self, subjects: int) -> list[int]:
        shares = np.array(self.shares or [1.0] * self.subject_step)
        ends = np.floor(np.cumsum(shares / shares.sum()) * subjects + 0.5).astype(int)
        return [int(size) for size in np.diff(ends, prepend=0)]

    def effective_subjects(self, subjects: int) -> float:
        """The number of subjects in equal lists that would say as much about the lists' mean."""
        sizes = np.maximum(self.list_sizes(subjects), 1)
        return float(len(sizes) ** 2 / np.sum(1 / sizes))

    def check_size(self, subjects: int, items: int) -> None:
        limits = [("subjects", subjects, self.fewest_subjects)]
        if self.has_items:
            limits.append(("items", items, 2 * self.layout.sets))
        for name, size, least in limits:
            if not least <= size <= MAX_SIZE:
                reason = f": the variance between {name} cannot be estimated"
                raise EvisynthError(
                    f"For {self.design_text}, {size:,} {name} are too "
                    + (f"few{reason}." if size < least else "many."),
                    f"Give {{option}} from {least} to {MAX_SIZE:,}.",
                    name,
                )
