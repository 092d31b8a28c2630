"""Repetitions of one design, each with its fitted SE and degrees of freedom.

Adding an effect to the data moves the estimate by as much, and changes nothing else. And given
its fit, the estimate's error is normal. So one set of fits serves every effect, and no estimate
need be drawn.
"""

import functools
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri, stdtrit

from evisynth.core.arrays import Floats, Ints
from evisynth.core.errors import EvisynthError
from evisynth.core.summary import LEVEL
from evisynth.planning.batches import Engine, run_batches
from evisynth.planning.reml import solve
from evisynth.planning.satterthwaite import satterthwaite
from evisynth.planning.strata import Strata, make_strata
from evisynth.planning.study import MIXED, MOST, Study

FORMULA, EXACT, STATISTICS, ROWS = "formula", "exact", "statistics", "rows"
MOST_TRIALS = 500_000  # in an experiment that is simulated trial by trial
_LEAST_DF = 0.1  # below this the critical t is beyond any estimate anyway


@dataclass(frozen=True)
class Experiments:
    """The fits that succeeded."""

    method: str
    weights: Floats
    scenario: Ints  # which of the study's sets of SDs is true
    spread: Floats  # the SD of the estimate about the true effect
    se: Floats
    threshold: Floats  # the smallest significant estimate
    half_width: Floats  # of the 95% interval
    simulations: int = 0  # failed ones too; 0 where nothing is simulated
    singular: int = 0

    @property
    def failed(self) -> int:
        return self.simulations and self.simulations - len(self.se)


def method_for(study: Study, subjects: int, items: int, engine: Engine) -> str:
    if engine.formula:
        return FORMULA
    if study.design != MIXED:
        return EXACT
    return STATISTICS if study.balanced(subjects, items) else ROWS


def critical_t(df: Floats, alpha: float) -> Floats:
    """Two-sided. Its log is nearly linear in 1/df, and the exact function costs more than a fit."""
    inverse = 1 / np.maximum(df, _LEAST_DF)
    grid = np.linspace(inverse.min() ** 0.5, inverse.max() ** 0.5, 200) ** 2
    with np.errstate(divide="ignore"):
        exact = -stdtrit(1 / grid, alpha / 2)
    return np.asarray(np.exp(np.interp(inverse, grid, np.log(np.minimum(exact, 1e12)))))


def _judged(study: Study, se: Floats, df: Floats) -> tuple[Floats, Floats]:
    if study.t2:
        return 2 * se, 2 * se
    threshold = critical_t(df, study.alpha) * se
    usual = abs(study.alpha - (1 - LEVEL)) < 1e-12
    return threshold, threshold if usual else critical_t(df, 1 - LEVEL) * se


def variance_ratios(df: float) -> tuple[Floats, Floats]:
    """Weights and nodes for χ²/df, by the trapezoid rule in its log."""
    low, high = np.log(chdtri(df, np.array([1 - 1e-12, 1e-12])) / df)
    logs = np.linspace(low, high, 400)
    weights = np.exp(df / 2 * (logs - np.expm1(logs)))
    return weights / weights.sum(), np.exp(logs)


def _calculated(study: Study, subjects: int, items: int, method: str) -> Experiments:
    df = np.inf if method == FORMULA else subjects - study.subject_step
    weights, ratios = (np.ones(1), np.ones(1)) if method == FORMULA else variance_ratios(df)
    known = study.known_se(subjects, items)
    scenario = np.repeat(np.arange(len(known)), len(ratios))
    se = np.outer(known, np.sqrt(ratios)).ravel()
    weights = np.tile(weights, len(known)) / len(known)
    judged = _judged(study, se, np.full(len(se), df))
    return Experiments(method, weights, scenario, known[scenario], se, *judged)


def _simulate_statistics(
    study: Study, strata: Strata, truth: Floats, numbers: Ints, rng: np.random.Generator
) -> Floats:
    """Rows as in `rows.fit_trials`."""
    scenario = numbers % truth.shape[1]
    unit = truth[-1].mean()  # so that no unit of measurement overflows
    solution = solve(strata, strata.draw(truth / unit, scenario, rng), study.correlated)
    df = np.where(solution.converged, np.inf if study.t2 else satterthwaite(solution), np.nan)
    spread = np.sqrt(strata.variance @ truth)[scenario]
    return np.array([spread, np.sqrt(solution.variance * unit), df, solution.singular])


def is_quick(study: Study) -> bool:
    """Whether a balanced experiment is refitted in a few microseconds."""
    if study.layout.conditions == 2:
        return True
    strata = make_strata(study.layout, MOST, MOST)
    return not study.correlated and strata.uncorrelated() is not strata


def _from_statistics(study: Study, subjects: int, items: int, engine: Engine) -> Experiments:
    strata, quick = make_strata(study.layout, subjects, items), is_quick(study)
    # Batches are as large as keeps the information matrices within some tens of MB.
    batch = 5000 if quick else 16_000 // max(len(part.loadings) for part in strata.parts)
    truth = strata.truth(study.layout, study.sds)
    task = functools.partial(_simulate_statistics, study, strata, truth)
    total = engine.simulations or max(5000 if quick else 1000, len(study.sds))
    return _collected(study, STATISTICS, run_batches(task, total, batch, engine))


@functools.lru_cache(maxsize=8)  # a search ends by describing a design that it has measured
def _from_rows(study: Study, subjects: int, items: int, engine: Engine) -> Experiments:
    from evisynth.planning.rows import simulate_rows  # SciPy's LAPACK is slow to load

    if subjects * items > MOST_TRIALS:
        raise EvisynthError(
            f"{subjects:,} subjects × {items:,} items is more than the {MOST_TRIALS:,} trials that "
            "can be simulated one by one. Use multiples of the number of lists with no --missing "
            "or --lists, or use --engine formula."
        )
    task = functools.partial(simulate_rows, study, subjects, items)
    return _collected(study, ROWS, run_batches(task, engine.simulations or 400, 20, engine))


def check_failures(succeeded: int, total: int) -> None:
    if succeeded < max(2, total / 2):
        raise EvisynthError(
            f"The model could not be fitted to {total - succeeded:,} of {total:,} simulated "
            "experiments, so there is no power to report. Plan more trials for each subject and "
            "item, a lower --missing, or a simpler model."
        )


def _collected(study: Study, method: str, fits: Floats) -> Experiments:
    total, kept = fits.shape[1], np.flatnonzero(fits[2] > 0)
    check_failures(len(kept), total)
    spread, se, df, singular = fits[:, kept]
    weights, scenario = np.full(len(kept), 1 / len(kept)), kept % len(study.sds)
    judged = _judged(study, se, df)
    return Experiments(method, weights, scenario, spread, se, *judged, total, int(singular.sum()))


def run_experiments(study: Study, subjects: int, items: int, engine: Engine) -> Experiments:
    method = method_for(study, subjects, items, engine)
    if method == STATISTICS:
        return _from_statistics(study, subjects, items, engine)
    if method == ROWS:
        return _from_rows(study, subjects, items, engine)
    return _calculated(study, subjects, items, method)
