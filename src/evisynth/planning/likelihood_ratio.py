"""The likelihood-ratio test of a logistic or ordinal model, without simulating any trial.

In the working model, a fit sees the variances through two mean squares a and b, which are scaled χ²
variables. With V = A + B − e, an estimate d and a true effect of 0, its deviance is

    ν₁ (log A + a/A) + ν₂ (log B + b/B) + log V + d²/V

and the last term vanishes where the effect is free. For an even spread of mean squares, this
gives the estimate at which `fit` would first call the effect significant.
"""

import functools
import math
from dataclasses import replace

import numpy as np
from scipy.special import chdtri, ndtri

from evisynth.core.arrays import Floats
from evisynth.core.components import pooled_components
from evisynth.planning.categorical import Categorical
from evisynth.planning.experiments import APPROXIMATE, Experiments, critical_t
from evisynth.planning.study import Size
from evisynth.planning.working_model import WorkingModel, noise_ratios

_POINTS = 256
_MAX_SCENARIOS = 24
_EFFECTS = np.sinh(np.linspace(-3, 3, 41))  # at which the noise is tabulated
_STEPS = 12
_MAX_DF = 1e6


def approximated(study: Categorical, size: Size, effect: float) -> Experiments:
    null, share = _without_effect(study, size)
    tested, fitted = _log_noise_ratios(study)

    def growth(logs: Floats, effects: Floats | float) -> Floats:
        return np.asarray(np.sqrt(1 + share * np.expm1(np.interp(effects, _EFFECTS, logs))))

    def at(value: float) -> Experiments:
        unit, wide = float(growth(tested, value)), growth(fitted, value)
        return replace(
            null,
            spread=null.spread * unit,
            se=null.se * unit,
            threshold=null.threshold * unit,
            half_width=null.half_width * wide,
            bias=null.bias * unit,
        )

    return replace(at(effect), at_effect=at, unit=functools.partial(growth, tested))


@functools.lru_cache(maxsize=8)
def _log_noise_ratios(study: Categorical) -> Floats:
    return np.log(noise_ratios(study, pooled_components(study.sds), _EFFECTS))


@functools.lru_cache(maxsize=256)
def _without_effect(study: Categorical, size: Size) -> tuple[Experiments, float]:
    """The experiments, and the share of their variance that is noise."""
    sds = study.sds
    if len(sds) > _MAX_SCENARIOS:  # those at even quantiles of the SE stand for the rest
        ranks = (np.arange(_MAX_SCENARIOS) + 0.5) / _MAX_SCENARIOS * len(sds)
        sds = tuple(sds[i] for i in np.argsort(study.known_se(size))[ranks.astype(int)])
    test, count = study.test, max(_POINTS // len(sds), 32)
    alpha = 0.05 if test.t2 else 2 * test.alpha / test.tails
    models = [WorkingModel.of(study, sd, size) for sd in sds]
    variance, noise, se, df = np.hstack([_fits(model, count, alpha) for model in models])
    scenario = np.repeat(np.arange(len(sds)), count)
    bias = np.array([sum(side.bias for side in model.sides) for model in models])[scenario]
    spread, weights = np.hypot(variance**0.5, bias - bias.mean()), np.full(len(se), 1 / len(se))
    fits = Experiments(APPROXIMATE, test, weights, scenario, spread, se, df, *test.margins(se, df))
    return replace(fits, bias=float(bias.mean())), float(np.mean(noise / variance))


@functools.cache
def _lattice(count: int) -> Floats:
    """Three rows of equally likely quantiles, in orders that fill the cube evenly."""
    turns = np.outer([1 / count, (5**0.5 - 1) / 2, 2**0.5], np.arange(count)) % 1
    return np.asarray((turns.argsort().argsort() + 0.5) / count)


def _fits(model: WorkingModel, count: int, alpha: float) -> Floats:
    """Rows of the true variance, its noise, the SE that the likelihood ratio implies, and df."""
    if not model.sides:
        return np.tile([[model.noise], [model.noise], [model.noise**0.5], [_MAX_DF]], count)
    # The information varies too, with the subjects and the items that an experiment happens on.
    quantiles, scatter = _lattice(count), math.log1p(sum(side.scatter for side in model.sides))
    noise = model.noise * np.exp(scatter / 2 + math.sqrt(max(scatter, 0)) * ndtri(quantiles[2]))
    true, least, df = np.array([side.mean_square(noise) for side in model.sides]).swapaxes(0, 1)
    expected = least + np.c_[list(model.found)] * (true - least) - model.overstated * noise
    seen = expected * chdtri(df, quantiles[:2]) / df

    def improved(squares: Floats, estimate: Floats | float) -> Floats:
        """One step of EM, given the squared estimate."""
        total = squares.sum(axis=0) - noise
        cell = squares + squares**2 * (estimate - total) / total**2
        return np.asarray(np.maximum((df * seen + cell) / (df + 1), least))

    def deviance(squares: Floats, estimate: Floats | float) -> Floats:
        total = squares.sum(axis=0) - noise
        own = df * (np.log(squares) + seen / squares)
        return np.asarray(own.sum(axis=0) + np.log(total) + estimate / total)

    least = np.maximum(least, 0.51 * noise)  # so that no total is negative
    squares = np.maximum(seen, least)
    for _ in range(_STEPS // 2):
        squares = improved(squares, 0)
    total = squares.sum(axis=0) - noise
    fitted_df = np.minimum(total**2 / (squares**2 / (df + 1)).sum(axis=0), _MAX_DF)
    t = critical_t(fitted_df, alpha)
    wanted = deviance(squares, 0) + (fitted_df + 1) * np.log1p(t * t / fitted_df)
    estimate = t * t * total
    for _ in range(_STEPS):  # Newton's method, in which the deviance's slope is 1/V
        squares = improved(squares, estimate)
        estimate += (wanted - deviance(squares, estimate)) * (squares.sum(axis=0) - noise)
    return np.array([true.sum(axis=0) - noise, noise, np.sqrt(estimate) / t, fitted_df])
