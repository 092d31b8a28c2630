"""Binary and ordinal experiments, simulated trial by trial and refitted.

Each also gets the estimate of a linear model at the true parameters. That control is close to
normal with a known SD, and explains most of what the fit finds. It is integrated out exactly, and
only the remainder is left to chance, so a few hundred fits do the work of thousands.

Results are kept in units of the control's SD, and in those units carry over to nearby sizes and
to every effect that is expected.
"""

import functools
import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr, ndtri, stdtr

from evisynth.core.arrays import Floats
from evisynth.core.components import pooled_components
from evisynth.core.distribution import Distribution
from evisynth.core.errors import EvisynthError
from evisynth.mixed.generalised.fit import compile_fitter
from evisynth.planning.batches import Engine, run_batches
from evisynth.planning.categorical import Categorical
from evisynth.planning.categorical_rows import simulate_rows
from evisynth.planning.experiments import ROWS, Experiments, collected
from evisynth.planning.linear import MAX_TRIALS
from evisynth.planning.study import MAX_SIZE, Size

_SIGNALS = np.linspace(1, 4, 7)  # the true effects, in SEs, that stand for an uncertain one
_MAX_EFFECT = 4.0
_RUNGS = np.array([20, 24, 32, 40, 48, 64, 96, 128, 256, 512, 1024])
_LARGE = 4000  # trials; beyond them, more subjects change little but the known SE and df
_SMALL = 1600  # trials; up to here the control explains less, and more fits are needed
_IN_UNITS = ("spread", "se", "threshold", "half_width")
_MAX_STRETCH = 1.5  # of the SEs, to match the simulated chance of success


def refitted(study: Categorical, size: Size, effect: Distribution, engine: Engine) -> Experiments:
    anchor = size if engine.refit else _anchor(study, size)
    if math.prod(anchor) > MAX_TRIALS:
        raise EvisynthError(
            f"This design has more than the {MAX_TRIALS:,} trials that can be simulated.",
            "Plan fewer, or leave out {option}.",
            "engine",
        )
    at_zero = replace(study, central=0.0)
    truths: tuple[float, ...] = (effect.mean,)
    if not effect.is_point or not effect.mean:  # one set of fits, where success is in doubt
        step = math.copysign(at_zero.known_se(anchor).mean(), effect.mean)
        truths = tuple((step * _SIGNALS).clip(-_MAX_EFFECT, _MAX_EFFECT).tolist())
    typical = replace(study, sds=(pooled_components(study.sds),), central=effect.mean)
    known = replace(study, central=effect.mean).known_se(size) / typical.known_se(size)[0]

    @functools.cache
    def resized(effects: tuple[float, ...]) -> Experiments:
        fits = _standardised(at_zero, anchor, effects, engine)
        return _with_df(fits, _known_df(typical, size) / _known_df(typical, anchor))

    @functools.cache
    def at(value: float) -> Experiments:
        fits = resized(truths if value else (0.0,))
        unit = known[fits.scenario] * replace(typical, central=value).known_se(size)[0]
        scaled = {name: getattr(fits, name) * unit for name in _IN_UNITS}
        return replace(fits, bias=fits.bias * value, **scaled)

    return replace(at(effect.mean), at_effect=at)


def _anchor(study: Categorical, size: Size) -> Size:
    """The size that is simulated: a near one, so that a search needs few, and never a huge one."""

    def rung(count: int, step: int, most: float) -> int:
        if count <= _RUNGS[0]:
            return count
        rungs = _RUNGS[np.less_equal(_RUNGS, max(most, 96))]
        return step * math.ceil(int(rungs[np.abs(np.log(rungs / count)).argmin()]) / step)

    items = rung(size[1], study.layout.sets, 128)
    subjects = rung(size[0], study.subject_step, _LARGE / _trials(study, (1, items)))
    return max(subjects, study.fewest_subjects), items


def _trials(study: Categorical, size: Size) -> float:
    return math.prod(size) * study.terms / study.layout.conditions


def _known_df(study: Categorical, size: Size) -> float:
    """Satterthwaite's, from the parts of the variance that more subjects or more items remove."""
    if not study.has_items:
        return 1.0
    sizes = size, (MAX_SIZE**2, size[1]), (size[0], MAX_SIZE**2)
    whole, *rests = (study.known_se(each)[0] ** 2 for each in sizes)
    return float(whole**2 / (np.square(whole - np.array(rests)) / size).sum())


def _with_df(fits: Experiments, times: float) -> Experiments:
    """The SEs' scatter goes with the inverse root of the degrees of freedom."""
    logs, df = np.log(fits.se), fits.df * times
    se = fits.se * np.exp((logs - logs.mean()) * (times**-0.5 - 1))
    before, after = fits.test.margins(fits.se, fits.df)[1], fits.test.margins(se, df)
    widths = fits.half_width * after[1] / before
    return replace(fits, se=se, df=df, threshold=after[0], half_width=widths)


@functools.lru_cache(maxsize=64)
def _standardised(
    study: Categorical, size: Size, truths: tuple[float, ...], engine: Engine
) -> Experiments:
    """In units of each experiment's known SE, and with `bias` as a share of the effect."""
    usual = 400 if _trials(study, size) <= _SMALL and any(truths) else 200
    compile_fitter(engine.progress)  # here, and not in every worker
    task = functools.partial(simulate_rows, study, size, truths)
    fits = run_batches(task, engine.simulations or usual, 20, engine)
    signal, control, estimate, se, df, singular, widening = fits
    kept = df > 0
    error = _Split.of(estimate[kept] - signal[kept], control[kept], signal[kept])
    spread = np.zeros(len(df))
    spread[kept] = np.hypot(error.on_control, error.remainder)
    found = collected(study.test, ROWS, np.array([spread, se, df, singular]), len(study.sds))
    measured = widening[np.isfinite(widening)]
    widths = found.half_width * (np.median(measured) if len(measured) and not study.test.t2 else 1)
    found = replace(found, bias=error.on_signal, half_width=widths)
    return _matched(found, signal[kept], control[kept], estimate[kept])


@dataclass(frozen=True)
class _Split:
    """A quantity as so much of the control, so much of the true effect, and a remainder."""

    on_control: float
    on_signal: float
    remainder: Floats

    @staticmethod
    def of(values: Floats, control: Floats, signal: Floats) -> "_Split":
        """The ridge keeps noise from counting as a large share of an effect near 0."""
        columns = np.array([control, signal])
        ridge = np.diag([1e-9, 0.02 * len(values)])
        slopes = np.linalg.solve(columns @ columns.T + ridge, columns @ values)
        return _Split(slopes[0], slopes[1], values - slopes @ columns)


def _matched(fits: Experiments, signal: Floats, control: Floats, estimate: Floats) -> Experiments:
    """Stretches the SEs until the chance of success is the simulated one.

    Later steps take the estimate to be independent of its SE, and here the two rise together.
    """
    sides = np.array([[1], [-1]] if not signal.any() else [[math.copysign(1, signal.mean())]])
    score, critical = (
        np.sign(t) * -ndtri(stdtr(fits.df, -np.abs(t)).clip(1e-300))
        for t in (estimate / fits.se, fits.threshold / fits.se)
    )
    slope = max(_Split.of(score, control, signal).on_control, 0.3)
    simulated = ndtr((sides * (score - slope * control) - critical) / slope).mean(axis=0)

    def chances(stretch: float) -> Floats:
        margins = sides * signal * (1 + fits.bias) - stretch * fits.threshold
        return np.asarray(ndtr(margins / fits.spread).mean(axis=0))

    grid = np.geomspace(_MAX_STRETCH, 1 / _MAX_STRETCH, 41)
    chance = float(np.clip(simulated.mean(), 1e-9, 1 - 1e-9))
    stretch = float(np.interp(chance, [chances(one).mean() for one in grid], grid))
    stretch **= min((1 - chance) / 0.002, 1)  # all but certain success says little about it
    density = math.exp(-(ndtri(chance) ** 2) / 2) / math.sqrt(2 * math.pi)
    unexplained = np.std(simulated - chances(stretch)) / math.sqrt(len(signal)) / density
    se, threshold = fits.se * stretch, fits.threshold * stretch
    return replace(fits, se=se, threshold=threshold, probit_error=float(unexplained))
