"""Estimates in a form in which nothing but selective reporting links an estimate to its SE.

A standardised difference enters its own SE, and a log odds ratio shares its counts with its SE.
Either would tilt the funnel of an honest literature.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import ndtr

from evisynth.core.arrays import Floats, Ints
from evisynth.core.distribution import log_normal, log_sum
from evisynth.core.estimate import Estimate
from evisynth.core.scale import Scale
from evisynth.core.summary import Z
from evisynth.pooling.counts import table_of
from evisynth.pooling.data import Data
from evisynth.pooling.likelihood import Likelihood
from evisynth.pooling.reporting import ACCOUNTS, UNBIASED, Account
from evisynth.pooling.standardised import variance_parts
from evisynth.pooling.units import Unit

if TYPE_CHECKING:
    from evisynth.pooling.model import Model

_MATERIAL = 0.3  # a shift in a test's z that takes its false alarms from 5% to 6%
_STEP = 0.01
_CURVATURES = np.linspace(0, 0.5, 11)
_MAX_RATIO = 3  # that of pairs which correlate at 0.92
_MIN_SPREAD = 0.05  # of the log SEs, for a funnel to have a slope


@dataclass(frozen=True, eq=False)
class Literature:
    data: Data
    null_se: Floats  # the estimate over this is the z that a journal sees
    imprecision: Floats  # an SE that rests on the sample size alone, where that can be had
    fitted: Floats  # by the model without bias
    is_bound: Ints  # 1 where the SE is only an upper bound
    direction: int  # the sign that is favoured
    unit: float  # the size of a standardised difference of 1
    basis: str = "se"  # or "standardised", "counts" or "ratios": what was done about the SEs

    @property
    def z(self) -> Floats:
        return self.data.y / self.null_se

    @property
    def accounts(self) -> Sequence[Account]:
        """Among equally precise studies, an inflation by the SE cannot be told from the mean."""
        if np.log(self.imprecision).std() >= _MIN_SPREAD:
            return ACCOUNTS
        return [UNBIASED, *(replace(a, prior=2 * a.prior) for a in ACCOUNTS if a.steps)]

    @staticmethod
    def plain(data: Data, coefficients: Floats, scale: Scale) -> "Literature":
        """Priors must not be too narrow for the data, or bias would have to explain the excess."""
        usual = 2 * scale.mild_sd if scale.mild_sd else 8 * float(np.median(data.se))
        unit = max(usual, float(np.median(np.abs(data.y))))
        fitted, direction = data.design @ coefficients, -1 if coefficients[0] < 0 else 1
        return Literature(
            data, data.se, data.se, fitted, np.zeros(data.k, np.intp), direction, unit
        )

    @staticmethod
    def of(model: "Model") -> "Literature":
        """For a Bayesian model. The favoured side is that of its mean."""
        fit, scale = model.fit(), model.scale
        each = np.eye(model.data.design.shape[1])
        coefficients = np.array([fit.distribution(weights).mean for weights in each])
        plain = Literature.plain(model.reweighted, coefficients, scale)
        plain = replace(plain, direction=model.favoured or plain.direction)
        if model.as_stated:
            return plain
        members = [unit.members for unit in model.units]
        bound = [int(any(row.bound for row in rows)) for rows in members]
        plain = replace(plain, is_bound=np.array(bound))
        if any(bound) and not all(bound):
            plain = _imputed(plain, model.units, fit.tau().estimate)
        if scale.standardised_by:
            return _standardised(plain, members, scale)
        if not scale.counts:
            return plain
        taus = [fit.tau(level).estimate for level in range(1 + len(model.data.levels))]
        return _counted(plain, model, np.array(taus))

    def take(self, rows: Any) -> "Literature":
        return replace(
            self,
            data=self.data.take(rows),
            null_se=self.null_se[rows],
            imprecision=self.imprecision[rows],
            fitted=self.fitted[rows],
            is_bound=self.is_bound[rows],
        )

    def without_bounds(self, tau: float) -> tuple["Literature", bool]:
        """The rows with an exact SE, and whether they were moved to make up for the rest.

        Bounds come from significant results, so the exact rows hold too few of those.
        """
        exact, significant = self.is_bound == 0, np.abs(self.z) >= Z * (1 - 1e-9)
        rest = self.take(exact)
        if exact.all() or exact.sum() < 3 or not significant.any():
            return rest, False
        lost = (significant & ~exact).sum() / significant.sum()
        sd = np.hypot(rest.data.se, tau)
        limits = (Z * rest.null_se * np.array([[-1], [1]]) - rest.fitted) / sd
        heights = np.exp(log_normal(limits, 0.0, 1.0))
        kept = 1 - lost + lost * (ndtr(limits[1]) - ndtr(limits[0]))
        shift = sd * lost * (heights[0] - heights[1]) / np.maximum(kept, 1e-6)
        if abs(_tilt(shift, rest.imprecision, sd)) < _MATERIAL:
            return rest, False
        return replace(rest, data=replace(rest.data, y=rest.data.y - shift)), True


def _imputed(plain: Literature, units: Sequence[Unit], tau: float) -> Literature:
    """Each bound becomes the SE to be expected below it, if SEs vary as the exact ones do."""
    data, bound = plain.data, plain.is_bound == 1
    exact, size = data.se[~bound], np.abs(plain.fitted[~bound])
    significant = ndtr((np.array([size, -size]) - Z * exact) / np.hypot(exact, tau)).sum(axis=0)
    lost = bound.sum() / max((np.abs(plain.z) >= Z * (1 - 1e-9)).sum(), bound.sum())
    weights = 1 / np.maximum(1 - lost * significant, 0.05)  # precise studies are the ones lost
    subjects = np.array([unit.members[0].subjects or 0 for unit in units])
    by_size = -np.log(subjects) / 2 if subjects.all() else np.zeros(data.k)
    centre = np.average(own := np.log(exact) - by_size[~bound], weights=weights)
    spread = max(np.average((own - centre) ** 2, weights=weights) ** 0.5, 0.1)
    ses = np.array([unit.se for unit in units])[bound, None] * np.exp(-np.linspace(0, 3, 61))
    logs = log_normal(np.log(ses), centre + by_size[bound, None], spread**2)
    logs += log_normal(data.y[bound, None], plain.fitted[bound, None], ses**2 + tau**2)
    se = data.se.copy()
    se[bound] = (np.exp(logs - log_sum(logs)[:, None]) * ses).sum(axis=1)
    return replace(plain, data=replace(data, se=se), null_se=se, imprecision=se)


def _tilt(y: Floats, x: Floats, sd: Floats) -> float:
    centred = (x - np.average(x, weights=sd**-2)) / sd
    spread = float(np.linalg.norm(centred))
    return float(centred @ (y / sd)) / spread if spread > 1e-9 * (x / sd).max() else 0.0


def _standardised(
    plain: Literature, members: Sequence[Sequence[Estimate]], scale: Scale
) -> Literature:
    """The variance is a + b·g², and the data's already have the pooled g where n is known."""
    data, fitted = plain.data, plain.fitted
    parts = [[p for row in rows if (p := variance_parts(row, scale))] for rows in members]
    usual = 1 / 2 if scale.standardised_by == "change" else 1 / 8  # b/a for pairs, or equal groups
    lacking = np.array([not found for found in parts]) & (plain.is_bound == 0)
    sizes = np.array([_size(rows[0], scale) for rows in members])
    seen = _seen_ratio(data.y[lacking], data.se[lacking], sizes[lacking])
    guess = usual if seen is None else seen
    ratio = np.array([np.mean([b / a for a, b in found]) if found else guess for found in parts])
    null_se = data.se / np.sqrt(1 + ratio * np.where(lacking, data.y, fitted) ** 2)
    se = null_se * np.sqrt(1 + ratio * fitted**2)
    imprecision, residual = null_se, data.y - fitted
    if lacking.any() and sizes.all():
        imprecision = _from_sizes(null_se, sizes)
    elif seen is None and abs(_tilt(residual, data.se, se) - _tilt(residual, se, se)) < _MATERIAL:
        # The formula is only a guess, and the tilt that it implies does not matter.
        if lacking.all():
            return plain
        se, null_se = (np.where(lacking, data.se, each) for each in (se, null_se))
        imprecision = null_se
    data = replace(data, se=se)
    return replace(plain, data=data, null_se=null_se, imprecision=imprecision, basis="standardised")


def _seen_ratio(g: Floats, se: Floats, sizes: Floats) -> float | None:
    """b/a, where the variances themselves follow a + b·g² closely; without sizes, for equal n."""
    variances = se**2 * (sizes if sizes.all() else 1)
    if len(g) < 4 or not np.ptp(g**2) or not np.ptp(variances):
        return None
    b, a = np.polyfit(g**2, variances, 1)
    is_close = np.corrcoef(g**2, variances)[0, 1] > 0.95
    return float(b / a) if is_close and 0 < b < _MAX_RATIO * a else None


def _from_sizes(se: Floats, sizes: Floats) -> Floats:
    return np.asarray(np.median(se * np.sqrt(sizes)) / np.sqrt(sizes))


def _counted(plain: Literature, model: "Model", taus: Floats) -> Literature:
    """Each table becomes its score at the pooled effect, whose variance the margins give."""
    y, se, fitted, scale = plain.data.y.copy(), plain.data.se.copy(), plain.fitted, model.scale
    if terms := model.terms:
        around = fitted[terms.row, None] + _STEP * np.array([-1, 0, 1])
        logs = np.zeros((len(y), 3))
        np.add.at(logs, terms.row, terms.power[:, None] * terms.likelihoods.log_likelihood(around))
        information = (2 * logs[:, 1] - logs[:, 0] - logs[:, 2]) / _STEP**2
        rows = information > 1e-6
        y[rows] = fitted[rows] + (logs[rows, 2] - logs[rows, 0]) / (2 * _STEP * information[rows])
        se[rows] = information[rows] ** -0.5
    for row, unit in enumerate(model.units if scale.counts == "difference" else ()):
        if len(unit.members) == 1 and (table := table_of(unit.members[0], scale)):
            risk = (table.events1 + table.events2 + 0.5) / (table.n1 + table.n2 + 1)
            se[row] = np.sqrt(risk * (1 - risk) * (1 / table.n1 + 1 / table.n2))
    sizes = np.array([max(_size(row, scale) for row in unit.members) for unit in model.units])
    basis = "counts" if sizes.all() else "se"
    if scale.is_ratio and not model.terms:
        se = _least_tilted(plain.data, fitted, taus)
        basis = "ratios" if basis == "se" and (se != plain.data.se).any() else basis
    imprecision = _from_sizes(se, sizes) if sizes.all() else se
    data = replace(plain.data, y=y, se=se)
    return replace(plain, data=data, null_se=se, imprecision=imprecision, basis=basis)


def _least_tilted(data: Data, fitted: Floats, taus: Floats) -> Floats:
    """SEs at the pooled effect, for log ratios whose counts are not known.

    At fixed margins an SE grows as cosh(c·y), with c = 1/4 for common events and 1/2 for rare
    ones; for a ratio of means c = 0. Only a tilt that none of these explains is taken for bias.
    A c is ruled out if some extreme ratio would need a far larger study than all the others.
    """
    candidates = [data.se * np.cosh(c * fitted) / np.cosh(c * data.y) for c in _CURVATURES]
    candidates = [se for se in candidates if se.min() >= data.se.min() / 2]
    tilts = np.abs([slope_z(replace(data, se=se), se, taus) for se in candidates])
    return np.asarray(candidates[int(np.argmax(tilts <= tilts.min() + _MATERIAL))])


def slope_z(data: Data, predictor: Floats, taus: Floats) -> float:
    """For one more moderator, at known heterogeneity; 0 if the others hold it already."""
    design = np.column_stack([data.design, predictor / predictor.mean()])
    if np.linalg.matrix_rank(design, rtol=1e-6) < design.shape[1]:
        return 0.0
    fit = Likelihood(replace(data, design=design)).at(taus)
    return float(fit.coefficients[0, -1] / np.sqrt(fit.covariance[0, -1, -1]))


def _size(row: Estimate, scale: Scale) -> float:
    """The participants, or the time at risk; 0 if neither is known."""
    if table := table_of(row, scale):
        return table.n1 + table.n2
    figures: Any = row.reported
    for names in (("time1", "time2"), ("time",), ("n1", "n2"), ("n",)):
        if all(name in figures for name in names):
            return float(sum(figures[name] for name in names))
    return row.subjects or 0
