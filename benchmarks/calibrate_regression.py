"""Meta-regression under several levels or outcomes: its intervals, its tests and its Bayes factors.

The true effect rises with `dose`, and `task` (three categories) makes no difference to it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

import evisynth
from calibration import Cell

Rng = np.random.Generator
MEAN, SLOPE, AT, SE = 0.3, 0.1, 1.0, 0.15


@dataclass(frozen=True)
class Structure:
    """Every estimate's departure from its mean, and the SD of a new study's."""

    effects: np.ndarray
    spread: float
    columns: dict[str, Any] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)
    moderated: np.ndarray | None = None  # the groups within which the moderators are constant
    errors: np.ndarray | None = None  # in SEs


def _shared(rng: Rng, groups: np.ndarray, sd: float) -> np.ndarray:
    return rng.normal(0, sd, groups.max() + 1)[groups]


def independent(rng: Rng, k: int, tau: float) -> Structure:
    return Structure(rng.normal(0, tau, k), tau)


def papers(rng: Rng, count: int, tau: float, paper_tau: float, mixed: float = 1) -> Structure:
    """`mixed` is the share of the papers whose studies differ in their moderators."""
    paper = np.repeat(np.arange(count), rng.integers(2, 7, count))
    effects = rng.normal(0, tau, len(paper)) + _shared(rng, paper, paper_tau)
    moderated = np.where(paper < mixed * count, count + np.arange(len(paper)), paper)
    return Structure(effects, np.hypot(tau, paper_tau), {"paper": paper}, moderated=moderated)


def labs(rng: Rng, count: int, taus: tuple[float, float, float]) -> Structure:
    lab = np.repeat(np.arange(count), rng.integers(2, 4, count))
    paper = np.repeat(np.arange(len(lab)), rng.integers(2, 4, len(lab)))
    levels = np.arange(len(paper)), paper, lab[paper]
    effects = sum(map(partial(_shared, rng), levels, taus))
    columns = {"paper": paper, "lab": lab[paper]}
    return Structure(effects, np.linalg.norm(taus), columns, {"cluster": "lab/paper"}, paper)


def crossed(rng: Rng, count: int, languages: int, taus: tuple[float, float, float]) -> Structure:
    paper = np.repeat(np.arange(count), 3)
    language = rng.permutation(len(paper)) % languages
    effects = sum(map(partial(_shared, rng), (np.arange(len(paper)), paper, language), taus))
    columns = {"paper": paper, "language": language}
    return Structure(effects, np.linalg.norm(taus), columns, {"cluster": list(columns)})


def outcomes(
    rng: Rng, k: int, taus: tuple[float, ...], correlation: float, rho: float
) -> Structure:
    """The intervals are for the last outcome. A fifth of the studies report only that one."""

    def correlated(r: float) -> np.ndarray:
        return r**0.5 * rng.normal(size=(k, 1)) + (1 - r) ** 0.5 * rng.normal(size=(k, len(taus)))

    study, measure = np.indices((k, len(taus)))
    kept = (study % 5 > 0) | (measure == len(taus) - 1)
    columns = {"study": study[kept], "measure": measure[kept]}
    options = {"outcomes": "measure", "at": {"measure": len(taus) - 1}}
    effects = (correlated(correlation) * taus)[kept]
    return Structure(effects, taus[-1], columns, options, study[kept], correlated(rho)[kept])


def _table(rng: Rng, structure: Structure) -> pd.DataFrame:
    k = len(structure.effects)
    groups = np.arange(k) if structure.moderated is None else structure.moderated
    groups = np.unique(groups, return_inverse=True)[1]
    dose, task = _shared(rng, groups, 1), rng.permutation(groups.max() + 1)[groups] % 3
    se = SE * np.exp(rng.normal(0, 0.35, k))
    errors = rng.normal(size=k) if structure.errors is None else structure.errors
    estimate = MEAN + SLOPE * dose + structure.effects + se * errors
    own = {"estimate": estimate, "se": se, "dose": dose, "task": np.array(list("abc"))[task]}
    return pd.DataFrame({"study": np.arange(k)} | own | structure.columns)


def cell(
    design: str,
    taus: str,
    simulate: Callable[[Rng], Structure],
    runs: int,
    as_subgroups: bool = False,
    quick_runs: int = 0,
) -> Cell:
    def run(rng: Rng) -> dict[str, float]:
        structure = simulate(rng)
        table, options = _table(rng, structure), {"scale": "smd", **structure.options}
        options["at"] = {"dose": AT, **options.get("at", {})}
        options["subgroup" if as_subgroups else "moderator"] = "task"
        result, truth = evisynth.meta(table, **options), MEAN + SLOPE * AT
        (test,) = (test for test in result.tests if test.term == "task")
        (slope,) = (row for row in result.coefficients if row.name == "dose")

        def holds_new_study(fit: Any) -> float:
            ends = np.array([fit.new_study.lower, fit.new_study.upper])
            return float(np.diff(ndtr((ends - truth) / (structure.spread or 1e-12)))[0])

        return {
            "Mean": result.mean.lower < truth < result.mean.upper,
            "New study": holds_new_study(result),
            "Slope": slope.lower < SLOPE < slope.upper,
            "BF over 3": test.bf > 3,
            "REML mean": result.classical.mean.lower < truth < result.classical.mean.upper,
            "REML new study": holds_new_study(result.classical),
            "Type I": test.p < 0.05,
        }

    targets = dict.fromkeys(("Mean", "New study", "Slope", "REML mean"), (0.92, 1))
    targets |= {"REML new study": (0, 1), "BF over 3": (0, 0.07), "Type I": (0, 0.07)}
    return Cell({"Design": design, "Taus": taus}, run, targets, runs, quick_runs)


CELLS = [
    cell("10 studies", "0.2", partial(independent, k=10, tau=0.2), 500, quick_runs=30),
    cell("40 studies", "0.1", partial(independent, k=40, tau=0.1), 400),
    cell("15 studies in subgroups", "0.3", partial(independent, k=15, tau=0.3), 400, True),
    cell("6 papers", "0.1, 0.2", partial(papers, count=6, tau=0.1, paper_tau=0.2), 250),
    cell(
        "9 papers, each with one task and dose",
        "0.1, 0.15",
        partial(papers, count=9, tau=0.1, paper_tau=0.15, mixed=0),
        250,
    ),
    cell(
        "8 papers, all but one with one task and dose",
        "0.1, 0.15",
        partial(papers, count=8, tau=0.1, paper_tau=0.15, mixed=0.1),
        250,
    ),
    cell("Papers in 6 labs", "0.1, 0.1, 0.2", partial(labs, count=6, taus=(0.1, 0.1, 0.2)), 120),
    cell(
        "12 papers crossed with 5 languages",
        "0.1, 0.15, 0.15",
        partial(crossed, count=12, languages=5, taus=(0.1, 0.15, 0.15)),
        120,
    ),
    cell(
        "12 studies of 2 outcomes",
        "0.1 and 0.3",
        partial(outcomes, k=12, taus=(0.1, 0.3), correlation=0.6, rho=0.5),
        150,
    ),
    cell(
        "25 studies of 2 outcomes, whose errors correlate at 0.8",
        "0.2 and 0.1",
        partial(outcomes, k=25, taus=(0.2, 0.1), correlation=0.3, rho=0.8),
        120,
    ),
]
