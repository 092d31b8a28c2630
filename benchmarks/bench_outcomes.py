"""Logistic and ordinal mixed models, beside glmer, glmmTMB, clmm and GPBoost.

GPBoost needs an environment of its own: set GPBOOST_PYTHON to its interpreter.
"""

import os
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import evisynth
from evisynth.mixed.cross_products import Grouping
from evisynth.mixed.generalised.fit import GeneralisedFit, fit_generalised
from timing import EVISYNTH, Row, best_time, run_command, run_r

SIZES = {(40, 16): 5, (48, 32): 2, (300, 48): 1}  # and the number of data sets
SDS = "subject=0.8,subject_slope=0.4,item=0.5,item_slope=0.4"
BINARY = {"outcome": "binary", "baseline": 0.85, "effect": 0.4, "sd": SDS}
ORDINAL = {"categories": ".05,.1,.1,.15,.2,.2,.2", "effect": 0.4, "sd": SDS}
MAXIMAL = "response ~ x + (1 + x | subject) + (1 + x | item)"

# Each peer prints its time with standard errors, then its deviance, for each file.
R = """
arguments <- commandArgs(TRUE)
formula <- as.formula(arguments[2])
fitter <- switch(arguments[1],
  glmer = {library(lme4); function(d) glmer(formula, d, binomial)},
  glmmTMB = {library(glmmTMB); function(d) glmmTMB(formula, d, binomial)},
  clmm = {library(ordinal); function(d) clmm(formula, transform(d, response = ordered(response)))}
) |> suppressMessages()
for (file in arguments[-(1:2)]) {
  d <- transform(read.csv(file), subject = factor(subject), item = factor(item))
  time <- system.time(fit <- suppressWarnings(suppressMessages(fitter(d))))[["elapsed"]]
  # glmmTMB withholds the likelihood of a singular fit.
  deviance <- if (inherits(fit, "glmmTMB")) 2 * fit$fit$objective else -2 * logLik(fit)
  cat(time, sprintf("%.6f", deviance), "")
}
"""
GPBOOST = """
import sys, time, gpboost, numpy as np
for path in sys.argv[1:]:
    d = np.genfromtxt(path, delimiter=",", names=True)
    groups, x = np.column_stack([d["subject"], d["item"]]), d["x"].copy()
    times = []
    for _ in range(2):
        start = time.perf_counter()
        model = gpboost.GPModel(
            likelihood="bernoulli_logit", group_data=groups, num_parallel_threads=1,
            group_rand_coef_data=np.column_stack([x, x]), ind_effect_group_rand_coef=[1, 2],
            matrix_inversion_method="cholesky",
        )
        model.fit(y=d["response"].copy(), X=np.column_stack([np.ones(len(x)), x]))
        model.get_coef(std_err=True)
        times.append(time.perf_counter() - start)
    print(min(times), 2 * model.get_current_neg_log_likelihood())
"""


def experiment(size: tuple[int, int], seed: int, options: dict) -> pd.DataFrame:
    frame = evisynth.simulate(subjects=size[0], items=size[1], seed=seed, **options).to_frame()
    return frame.assign(x=(frame.pop("condition") == "a") - 0.5)


def fitted(frame: pd.DataFrame, correlated: bool) -> GeneralisedFit:
    """Estimates, standard errors and degrees of freedom: what the peers give, and a little more."""
    x = np.column_stack([np.ones(len(frame)), frame["x"]])
    groupings = [
        Grouping(frame[name].to_numpy() - 1, x, correlated) for name in ("subject", "item")
    ]
    return fit_generalised(np.unique(frame["response"], return_inverse=True)[1], x, groupings)


def peer_seconds(peer: str, frames: list[pd.DataFrame], folder: Path) -> float:
    paths = [folder / f"{i}.csv" for i in range(len(frames))]
    for frame, path in zip(frames, paths, strict=True):
        frame.to_csv(path, index=False)
    if peer == "GPBoost":
        command = [os.environ["GPBOOST_PYTHON"], "-c", GPBOOST, *paths]
        printed = list(map(float, subprocess.check_output(command).split()))
    else:
        printed = run_r(R, peer, MAXIMAL, *paths)
    for frame, deviance in zip(frames, printed[1::2], strict=True):
        # glmer's default inner tolerance leaves an error of up to a few tenths in its deviance.
        if fitted(frame, peer != "GPBoost").criterion > deviance + (
            0.5 if peer == "glmer" else 0.01
        ):
            raise RuntimeError(f"{peer} found a better fit")
    return statistics.median(printed[::2])


def beside(task: str, seconds: float, peer: str, theirs: float, factor: int) -> Row:
    return Row(task, seconds, None, peer, theirs, f"{factor}×", theirs >= factor * seconds)


def fits(size: tuple[int, int], count: int, folder: Path) -> Iterator[Row]:
    def ours(frames: list[pd.DataFrame], correlated: bool = True) -> float:
        return statistics.median(best_time(partial(fitted, f, correlated)) for f in frames)

    name = f"{size[0]} × {size[1]}"
    frames = [experiment(size, seed, BINARY) for seed in range(count)]
    glmer, seconds = peer_seconds("glmer", frames, folder), ours(frames)
    yield beside(f"Maximal logistic model, {name}", seconds, "glmer", glmer, 100)
    theirs = peer_seconds("glmmTMB", frames, folder)
    yield beside(f"Maximal logistic model, {name}", seconds, "glmmTMB", theirs, 30)
    whole = statistics.median(best_time(partial(evisynth.fit, f, MAXIMAL), 3) for f in frames)
    yield Row(
        "The same from a data frame, with profile intervals and checks", whole, None, "glmer", glmer
    )
    if "GPBOOST_PYTHON" in os.environ:
        theirs = peer_seconds("GPBoost", frames, folder)
        yield beside(
            f"Uncorrelated logistic model, {name}", ours(frames, False), "GPBoost", theirs, 3
        )

    runs = 100 if size[0] < 100 else 20
    seeds = iter(range(9))  # a seed's results are remembered, so each run has its own
    options = BINARY | {"subjects": size[0], "items": size[1], "correlated": True, "jobs": 1}
    seconds = best_time(
        lambda: evisynth.power(**options, engine="refit", simulations=runs, seed=next(seeds)), 3
    )
    each = seconds / (2 * runs)  # as many again give the Type I error
    yield beside(f"One simulated experiment, maximal logistic, {name}", each, "glmer", glmer, 300)

    frames, task = [experiment(size, 0, ORDINAL)], f"Maximal ordinal model, 7 categories, {name}"
    if size != (40, 16):
        yield Row(f"{task} (clmm is too slow to run here)", ours(frames))
    else:
        yield beside(task, ours(frames), "clmm", peer_seconds("clmm", frames, folder), 300)


def commands(folder: Path) -> Iterator[Row]:
    path = folder / "trials.csv"
    fit = (EVISYNTH, "fit", path, "--formula", MAXIMAL)
    experiment((40, 16), 0, BINARY).to_csv(path, index=False)
    yield Row("`fit`, logistic, 40 × 16, whole command", *run_command(*fit))
    first = ("env", f"NUMBA_CACHE_DIR={folder / 'cache'}", *fit)
    yield Row("The same on its first run, which compiles", *run_command(*first, repeats=1))
    yield Row("Then the first `fit --bayes`", *run_command(*first, "--bayes", repeats=1))
    for size in SIZES:
        experiment(size, 0, BINARY).to_csv(path, index=False)
        seconds, megabytes = run_command(*first, "--bayes", repeats=1)  # compiled just above
        task = f"`fit --bayes`, logistic, {size[0]} × {size[1]}"
        yield Row(task, seconds, megabytes, target="10 s", met=seconds < 10)
    words = [f"--{name}={value}" for name, value in BINARY.items()]
    plan, task = (EVISYNTH, "plan", *words, "--items", 32), "`plan --outcome binary`, 32 items"
    seconds, megabytes = run_command(*plan)
    yield Row(task, seconds, megabytes, target="2 s", met=seconds < 2)
    yield Row(f"{task}, by refitting", *run_command(*plan, "--simulations", 200, repeats=1))
    experiment((5000, 200), 0, BINARY).to_csv(path, index=False)
    seconds, megabytes = run_command(*fit, repeats=1)
    task = "`fit`, a million binary trials (5,000 × 200), whole command"
    yield Row(task, seconds, megabytes, target="1 GB", met=megabytes < 1000)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as temporary:
        for size, count in SIZES.items():
            yield from fits(size, count, Path(temporary))
        yield from commands(Path(temporary))
