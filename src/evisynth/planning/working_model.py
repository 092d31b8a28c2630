"""A logistic or ordinal experiment as a linear one that holds as much information.

The estimate's variance is e + (A − e) + (B − e): the trials' noise, and what the subjects' and the
items' random effects add to it. A trial's information w depends on where it lies on the scale, so
each of these is an average over the random effects, by Gauss-Hermite quadrature.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from numpy.polynomial.legendre import leggauss

from evisynth.core import categories
from evisynth.core.arrays import Floats
from evisynth.core.components import VarianceComponents
from evisynth.planning.categorical import Categorical
from evisynth.planning.stand_in import unevenness
from evisynth.planning.study import Size

_NODES, _WEIGHTS = hermegauss(11)
_WEIGHTS /= _WEIGHTS.sum()


@dataclass(frozen=True)
class Side:
    """The subjects or the items. Variances are contributions to that of the estimate."""

    variance: float  # from their random effects
    own_df: float  # of their mean square, within the lists or sets
    cell_df: float  # that the means of the lists or sets may add
    cell_variance: float  # which the other side's intercepts add to those means
    weights: Floats  # a level's relative information at each node, as far as its data show it
    scatter: float  # the squared coefficient of variation of the levels' mean information
    unresolved: float  # the variance that their effects leave in a predictor, given the data
    tested: float  # the part of that from the term whose variance enters the estimate's
    bias: float  # of the estimate, where slopes go with intercepts and the model denies it

    def mean_square(self, noise: Floats) -> tuple[Floats, Floats, Floats]:
        """Its expectation, its value at a variance of 0, and its degrees of freedom.

        Levels count by their precision. So uneven ones say less, and are worth fewer.
        """
        precisions = 1 / (self.variance + noise[:, None] / self.weights)
        expected = 1 / (precisions @ _WEIGHTS)
        evenness = 1 / (expected**2 * (precisions**2 @ _WEIGHTS))
        df = self.own_df + self.cell_df * (expected / (expected + self.cell_variance)) ** 2
        return expected, expected - self.variance / evenness, np.maximum((df + 1) * evenness - 1, 1)


@dataclass(frozen=True)
class WorkingModel:
    noise: float
    sides: tuple[Side, ...]
    # Laplace's approximation takes the effects at their modes, which lie closer together. So a fit
    # discounts too much noise from a mean square, and finds only a part of each variance.
    overstated: float = 0.0
    found: tuple[float, ...] = ()

    @staticmethod
    def of(study: Categorical, sd: VarianceComponents, size: Size) -> "WorkingModel":
        """Where there is no effect."""
        total = float(np.mean(study.random_variances(sd), where=study.layout.coding[:, 1] != 0))
        weight = float(categories.average_information(0, total**0.5, study.thresholds))
        counts = study.effective_subjects(size[0]), float(size[1])
        if study.has_items:
            linear = replace(sd, residual=(weight * (1 - study.missing)) ** -0.5)
            counts = size[0] / unevenness(study, linear, size) ** 2, counts[1]
        square = float(np.mean(study.layout.coding[:, 1] ** 2))
        noise = 1 / (weight * counts[0] * counts[1] * (1 - study.missing) * square)
        if not study.has_items:
            return WorkingModel(noise, ())
        sides = tuple(_side(study, sd, counts, total, weight, which) for which in (0, 1))
        resolved = max(total - sum(side.unresolved for side in sides), 0)
        at_modes = float(categories.average_information(0, resolved**0.5, study.thresholds))
        latent = categories.LOGIT_VARIANCE + total
        found = tuple(1 - (total - resolved - side.tested) / latent for side in sides)
        return WorkingModel(noise, sides, at_modes / weight - 1, found)


def _side(
    study: Categorical,
    sd: VarianceComponents,
    counts: tuple[float, float],
    total: float,
    weight: float,
    which: int,
) -> Side:
    layout, tested = study.layout, study.layout.coding[:, 1]
    coding = (layout.subject_coding, layout.item_coding)[which]
    seen, square = (layout.square, layout.square.T)[which], float(np.mean(tested**2))
    step = -1 if which else 1
    (covariance, other), (levels, trials) = layout.covariances(sd)[::step], counts[::step]
    share = layout.shares_of(coding, seen)
    variance = float(np.mean(((share @ covariance) * share).sum(axis=1))) / levels
    # Each fitted term's variance in a predictor, and the share of it that a level's trials show.
    analysed = tested != 0 if study.terms < layout.conditions else slice(None)
    terms = (covariance.diagonal() * np.mean(coding[analysed] ** 2, axis=0))[: study.terms]
    information = weight * trials * (1 - study.missing) * study.terms / layout.conditions
    shown = 1 - 1 / (1 + terms * information)

    def relative(spread: float) -> Floats:
        rest = max(total - spread, 0) ** 0.5
        found = categories.average_information(spread**0.5 * _NODES, rest, study.thresholds)
        return np.asarray(found / (_WEIGHTS @ found))

    true, fitted = relative(terms[0]), relative(terms[0] * shown[0])
    signal = variance * weight * levels * trials * (1 - study.missing) * square  # over the noise
    pull = _WEIGHTS * true / (1 + signal * true ** shown[0])
    lean = float(np.mean(share @ covariance[0])) / (terms[0] ** 0.5 or 1)
    return Side(
        variance=variance,
        own_df=levels - len(seen),
        cell_df=(layout.square.size - layout.conditions) / len(covariance),
        cell_variance=other[0, 0] / (trials * square * max(len(seen) - 1, 1)),
        weights=fitted,
        scatter=float(_WEIGHTS @ true**2 - 1) / levels,
        unresolved=float(terms @ (1 - shown)),
        tested=float(terms * (1 - shown) @ (np.abs(share).max(axis=0)[: study.terms] > 1e-9)),
        bias=lean * float(pull @ _NODES / pull.sum()),
    )


def noise_ratios(
    study: Categorical, sd: VarianceComponents, effects: Floats
) -> tuple[Floats, Floats]:
    """The noise at each effect over that at 0: for the likelihood ratio, and for the interval.

    The root of the likelihood ratio is the integral of √w from no effect to the true one. An
    interval goes by 1/w at the true one.
    """
    tested, (nodes, weights) = study.layout.coding[:, 1], leggauss(5)
    shares = tested**2 / (tested @ tested)
    spread = np.sqrt(study.random_variances(sd) @ shares)
    path = np.multiply.outer(np.outer(effects, tested), [0, *(nodes + 1) / 2, 1])
    found = categories.average_information(path, spread, study.thresholds)
    found /= found[..., :1]
    return (np.sqrt(found[..., 1:-1]) @ weights / 2 @ shares) ** -2, 1 / found[..., -1] @ shares
