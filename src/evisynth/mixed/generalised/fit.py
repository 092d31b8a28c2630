"""Logistic and cumulative-logit mixed models by Laplace's approximation, on plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lapack

from evisynth.core.arrays import Floats, Ints
from evisynth.core.categories import CEILING, thresholds_of
from evisynth.core.errors import EvisynthError
from evisynth.core.progress import Progress, silent
from evisynth.core.student import critical_value
from evisynth.mixed.cross_products import Grouping
from evisynth.mixed.fitted import MixedFit
from evisynth.mixed.generalised.compiled import reporting
from evisynth.mixed.generalised.derivatives import derivatives_at
from evisynth.mixed.generalised.likelihood import Likelihood
from evisynth.mixed.generalised.profile import Profile, f_ratio
from evisynth.mixed.generalised.search import Optimum, Penalty, Point, Search, observed_information

# For two equally frequent conditions, normal(0, 2.5) on their difference.
AT_CEILING = Penalty(slope_sd=1.25, random_sd=1.0)
_TOLERANCE = 1e-5  # on the fall in the criterion that a further step promises
_PROFILE_TOLERANCE = 1e-3  # the same, of which most is then made up without a further step
_SINGULAR = 1e-4  # lme4's limit, on an SD
_MAX_SE = 5.0  # of a standardised coefficient; beyond it the estimate is on its way to infinity
_MAX_SD = 20.0  # likewise, of a standardised random term
_WIDE = 2.0  # the SD of the random effects from which a ceiling misleads Laplace's approximation
_VAGUE = 0.35  # the SE from which a ceiling rests on a handful of trials

type Test = tuple[float, float, float, float, float, float]


@dataclass(frozen=True, kw_only=True)
class GeneralisedFit(MixedFit):
    """SEs come from the whole Hessian, and tests and intervals from the likelihood ratio."""

    thresholds: Floats  # between the categories; they sum to 0
    joint_covariance: Floats  # of the estimates, then the thresholds
    profile: Profile
    _tests: dict[bytes, Test] = field(default_factory=dict, init=False)

    @property
    def penalised(self) -> bool:
        return self.profile.search.penalty is not None

    def _on_location(self, weights: Floats) -> Floats:
        return weights @ self.profile.search.likelihood.to_given[: len(self.estimates)]

    def test(self, weights: ArrayLike) -> Test:
        weights = np.asarray(weights, dtype=float)
        if (key := (weights.round(12) + 0.0).tobytes()) not in self._tests:
            (estimate, se, df), own = self.contrast(weights), self._on_location(weights)
            down, up = (self.profile.distance(own, s * critical_value(df), df) for s in (-1, 1))
            t = self.profile.t(own, df)
            self._tests[key] = estimate, se, df, t, estimate - down, estimate + up
        return self._tests[key]

    def f_test(self, rows: Floats) -> tuple[float, float, float]:
        count, df = len(rows), super().f_test(rows)[2]
        if count == 1:
            return self.test(rows[0])[3] ** 2, count, df
        own = self._on_location(rows)
        fall = self.profile.fall(self.profile.restricted(own, np.zeros(count)))
        return f_ratio(fall * self.profile.unbiased(own), count, df), count, df


def fit_generalised(
    category: Ints,
    fixed: Floats,
    groupings: Sequence[Grouping],
    *,
    textbook: bool = False,
    progress: Progress = silent,
) -> GeneralisedFit:
    """`category` counts from 0 and leaves no number out. `fixed` must have full column rank, and
    with more than two categories its columns must add up to an intercept.

    The `textbook` fit is penalised only where the likelihood has no finite optimum at all.
    """
    likelihood = Likelihood.of(category, fixed, groupings)
    thresholds = 1.15 * thresholds_of(likelihood.rows.counts)  # random effects flatten the shares
    location = likelihood.location(np.zeros(fixed.shape[1]), thresholds)
    covariance = 0.2 * np.eye(len(likelihood.random_scale))
    found = maximise(likelihood, location, covariance, _TOLERANCE, textbook, progress)
    if found is None:
        raise EvisynthError("The model could not be fitted to these responses.", "Drop terms.")
    search, optimum = found.search, found.optimum
    point = search.exactly(optimum.point)
    learnt = search.hessian(point, progress) - observed_information(point)
    last = search.step(point, observed_information(point) + learnt)
    exact = Optimum(point, learnt, optimum.converged, last if last.promise < 1e-3 else None)
    return _in_given_units(Profile(search, exact, _PROFILE_TOLERANCE))


def compile_fitter(progress: Progress) -> None:
    """On the first run after an installation; later runs load what it leaves on disk."""
    if not derivatives_at.signatures:  # type: ignore[attr-defined]
        codes, ones = np.arange(2), np.ones((2, 1))
        likelihood = Likelihood.of(codes, ones, [Grouping(codes, ones)])
        with reporting(progress):
            Search(likelihood).at(np.zeros(1), np.eye(1), np.zeros(2))


def maximise(
    likelihood: Likelihood,
    location: Floats,
    covariance: Floats,
    tolerance: float,
    textbook: bool = False,
    progress: Progress = silent,
) -> Profile | None:
    """From these starting values; with the penalty where the likelihood alone will not do."""
    for penalty in (None, AT_CEILING):
        search = Search(likelihood, penalty)
        start = search.at(location, covariance, np.zeros(likelihood.effects), 1e-2)
        give_up = None if penalty else partial(_runs_off, likelihood, textbook)
        if found := start and search.minimise(start, tolerance, None, give_up, progress):
            return Profile(search, found, tolerance)
    return None


def _runs_off(likelihood: Likelihood, textbook: bool, point: Point) -> bool:
    """Whether an estimate is on its way to infinity or, unless `textbook`, to a false optimum.

    Where most levels give one response only, Laplace's approximation rewards huge variances
    together with a typical response that is all but certain.
    """
    p, variance = len(likelihood.constant), float(point.values.sum())
    least = lapack.dsyev(point.derivatives.information[:p, :p], compute_v=0)[0][0]
    if least < 2 / _MAX_SE**2 or variance > _MAX_SD**2:
        return True
    if textbook or (variance < _WIDE**2 and least > 2 / _VAGUE**2):
        return False
    typical, top = likelihood.rows.fixed @ point.location[:p], point.location[p:].max(initial=0)
    return bool(np.mean((typical > top + CEILING) | (typical < -CEILING)) >= 0.1)


def _in_given_units(profile: Profile) -> GeneralisedFit:
    likelihood, point, step = profile.search.likelihood, profile.optimum.point, profile.step
    given, p = likelihood.to_given, len(likelihood.constant)
    parameters, joint = given @ profile.optimum.location, given @ step.location_covariance @ given.T
    scale = likelihood.random_scale
    random, to_modes = scale @ point.covariance @ scale.T, point.root @ scale.T
    plain = Search(likelihood).exactly(point) if profile.search.penalty else point
    return GeneralisedFit(
        estimates=parameters[:p],
        covariance=joint[:p, :p],
        covariances=tuple(random[span, span] for span in likelihood.spans),
        modes=tuple(
            point.spherical[own].reshape(-1, span.stop - span.start) @ to_modes[span, span]
            for span, own in zip(likelihood.spans, likelihood.effect_spans, strict=True)
        ),
        criterion=plain.derivatives.criterion,
        singular=bool(point.values.min(initial=1) < _SINGULAR**2),
        converged=profile.optimum.converged,
        covariance_errors=given[:p] @ profile.covariance_errors @ given[:p].T,
        thresholds=parameters[p:],
        joint_covariance=joint,
        profile=profile,
    )
