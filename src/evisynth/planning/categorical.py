"""Studies with a binary or an ordinal response, analysed as `fit` analyses them."""

import functools
import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from evisynth.core import categories
from evisynth.core.arrays import Floats
from evisynth.core.components import VarianceComponents, pooled_components
from evisynth.core.distribution import Distribution
from evisynth.planning.batches import Engine
from evisynth.planning.crossed import Crossed
from evisynth.planning.experiments import Experiments, calculated
from evisynth.planning.stand_in import can_stand_in
from evisynth.planning.study import Size, Study, Trials
from evisynth.planning.t_tests import Paired, TwoGroup

# The limits within which the approximation was compared with refits.
_MIN_INFORMATION = 25  # summed over the trials; near ceiling, about the number of errors
_MIN_SUBJECTS, _MIN_ITEMS = 12, 8
_MIN_TRIALS = 1.5  # that a subject or an item keeps in each condition
_MAX_SD = 2.5  # of all random effects together


@dataclass(frozen=True, kw_only=True)
class Categorical(Study):
    thresholds: tuple[float, ...]  # for a typical subject and item, midway between the conditions
    central: float  # the effect at which `known_se` holds
    # By default, experiments are approximated wherever that has been found to be accurate.
    refits: Literal["always", "if needed", "never"] = "if needed"

    statistic = "likelihood-ratio"

    @property
    def is_binary(self) -> bool:
        return len(self.thresholds) == 1

    @property
    def outcome(self) -> str:
        return "binary" if self.is_binary else "ordinal"

    @property
    def probabilities(self) -> tuple[float, ...]:
        return tuple(categories.probabilities(0.0, self.thresholds).tolist())

    @property
    def response_text(self) -> str:
        midway = "for a typical subject, midway between the conditions"
        if not self.is_binary:
            shares = ", ".join(f"{share:.2g}" for share in self.probabilities)
            return f"{len(self.probabilities)} ratings whose probabilities are {shares} ({midway})"
        means = self.central * self.layout.coding[:, 1]
        sides = categories.probabilities([means[0], means[1]], self.thresholds)[:, 1]
        text = f"a binary response whose probability is {self.probabilities[1]:.3g} {midway}"
        return f"{text} ({sides[0]:.3g} against {sides[1]:.3g})" if len(means) == 2 else text

    @property
    def family_text(self) -> str:
        return "a logistic" if self.is_binary else "a cumulative-logit"

    @abstractmethod
    def random_part(self, sd: VarianceComponents, size: Size, rng: np.random.Generator) -> Trials:
        """Trials whose response is the sum of their random effects."""

    @abstractmethod
    def random_variances(self, sd: VarianceComponents) -> Floats:
        """Of that sum, in each condition."""

    @property
    def terms(self) -> int:
        """Where two of several conditions are compared, the model is of those two alone."""
        is_pair = np.count_nonzero(self.layout.weights) == 2 and not self.layout.between
        return 2 if is_pair else self.layout.conditions

    def analysed(self, trials: Trials) -> Trials:
        if self.terms == self.layout.conditions:
            return trials
        kept = np.array(self.layout.weights)[trials.condition] != 0
        return Trials(*(column[kept] for column in vars(trials).values()))

    def information(self, sd: VarianceComponents, effect: float) -> Floats:
        """Of an average trial in each condition."""
        means, sds = effect * self.layout.coding[:, 1], np.sqrt(self.random_variances(sd))
        return categories.average_information(means, sds, self.thresholds)

    @property
    def residuals(self) -> Floats:
        squares = self.layout.coding[:, 1] ** 2
        variances = [squares @ (1 / self.information(sd, self.central)) for sd in self.sds]
        return np.sqrt(np.array(variances) / squares.sum())

    def answered(self, trials: Trials, effect: float, rng: np.random.Generator) -> Trials:
        """Each random part becomes a category, counted from 0."""
        latent = trials.response + effect * self.layout.coding[trials.condition, 1]
        latent += rng.logistic(size=len(latent))
        return replace(trials, response=np.searchsorted(self.thresholds, latent).astype(float))

    def draw(self, size: Size, effect: float, rng: np.random.Generator) -> Trials:
        trials = self.answered(self.random_part(self.sds[0], size, rng), effect, rng)
        return trials if self.is_binary else replace(trials, response=trials.response + 1)

    def experiments(self, size: Size, effect: Distribution, engine: Engine) -> Experiments:
        if engine.formula:

            def at(value: float) -> Experiments:
                return calculated(self.test, replace(self, central=value).known_se(size))

            return replace(at(effect.mean), at_effect=at)
        if self.is_approximated(size):
            from evisynth.planning.likelihood_ratio import approximated

            return approximated(replace(self, refits="never", central=0.0), size, effect.mean)
        from evisynth.planning.refits import refitted  # numba is slow to load

        return refitted(self, size, effect, engine)

    def guide(self, subjects: int) -> Study:
        return self if self.refits == "never" else replace(self, refits="never")

    def is_guide(self, size: Size) -> bool:
        return self.is_approximated(size)

    def is_approximated(self, size: Size) -> bool:
        return self.refits == "never" or (self.refits == "if needed" and _is_regular(self, size))

    def is_regular(self, size: Size) -> bool:
        """Whether its fits behave as large-sample theory has it."""
        return self.total_information(size) >= _MIN_INFORMATION

    def total_information(self, size: Size) -> float:
        share = (1 - self.missing) * self.terms / self.layout.conditions
        weight = float(self.information(pooled_components(self.sds), 0).mean())
        return self.effective_subjects(size[0]) * size[1] * share * weight


@functools.lru_cache(maxsize=256)
def _is_regular(study: Categorical, size: Size) -> bool:
    return study.is_regular(size)


@dataclass(frozen=True, kw_only=True)
class CategoricalMixed(Categorical, Crossed):
    @property
    def model_text(self) -> str:
        pair = " of the two conditions," if self.terms < self.layout.conditions else ""
        return f"{self.family_text} mixed model{pair} with {self.random_text}"

    def random_part(self, sd: VarianceComponents, size: Size, rng: np.random.Generator) -> Trials:
        return self.draw_noise(sd, size, rng)

    def random_variances(self, sd: VarianceComponents) -> Floats:
        codings = self.layout.subject_coding, self.layout.item_coding
        parts = zip(codings, self.layout.covariances(sd), strict=True)
        return np.asarray(sum(((coding @ own) * coding).sum(axis=1) for coding, own in parts))

    def is_regular(self, size: Size) -> bool:
        is_lopsided = len({round(abs(weight), 9) for weight in self.layout.weights} - {0}) > 1
        if self.correlated or is_lopsided or size[0] < _MIN_SUBJECTS or size[1] < _MIN_ITEMS:
            return False
        sd, information = pooled_components(self.sds), self.total_information(size)
        # `fit` turns to its penalty if the better condition comes out beyond 99%. That is to be
        # unlikely at an effect of 2.8 SEs, which has a power of 80%.
        half = 1.4 * replace(self, sds=(sd,), central=0.0).known_se(size)[0]
        error = math.sqrt(sd.subject**2 / size[0] + sd.item**2 / size[1] + 2 / information)
        extreme = max(self.thresholds[0], -self.thresholds[-1]) + half + 2 * error
        return bool(
            information >= _MIN_INFORMATION
            and extreme <= categories.CEILING
            and self.random_variances(sd).max() <= _MAX_SD**2
            and can_stand_in(self, size, _MIN_TRIALS)
        )


@dataclass(frozen=True, kw_only=True)
class OneResponse(Categorical):
    """For each subject and condition. Only the subjects' SD counts."""

    def random_variances(self, sd: VarianceComponents) -> Floats:
        return np.full(2, sd.subject**2)

    @abstractmethod
    def linear(self) -> Study:
        """The design with a normal response that carries as much information."""

    def known_se(self, size: Size) -> Floats:
        return self.linear().known_se(size)


class PairedResponses(OneResponse):
    sd_meaning = "between subjects"
    design, design_text, subject_step = Paired.design, Paired.design_text, 1

    @property
    def model_text(self) -> str:
        return f"{self.family_text} mixed model with random intercepts"

    def random_part(self, sd: VarianceComponents, size: Size, rng: np.random.Generator) -> Trials:
        subject, condition = np.indices((size[0], 2)).reshape(2, -1)
        return Trials(subject, 0 * subject, condition, rng.normal(0, sd.subject, size[0])[subject])

    def linear(self) -> Study:
        sd = VarianceComponents(0, 0, 0, 0, math.sqrt(2) * self.residuals[0])
        return Paired(sds=(sd,), test=self.test)

    def guide(self, subjects: int) -> Study:
        return self.linear()

    def is_regular(self, size: Size) -> bool:
        """Two responses are too few for Laplace's approximation to behave."""
        return False


class TwoGroupResponses(OneResponse):
    design, design_text, subject_step = TwoGroup.design, TwoGroup.design_text, 2
    has_groups = True

    @property
    def model_text(self) -> str:
        return f"{self.family_text} regression"

    def random_part(self, sd: VarianceComponents, size: Size, rng: np.random.Generator) -> Trials:
        subject, condition = np.arange(size[0]), np.repeat([0, 1], self.list_sizes(size[0]))
        return Trials(subject, 0 * subject, condition, np.zeros(size[0]))

    def linear(self) -> Study:
        sd = VarianceComponents(0, 0, 0, 0, self.residuals[0])
        return TwoGroup(sds=(sd,), test=self.test, shares=self.shares)
