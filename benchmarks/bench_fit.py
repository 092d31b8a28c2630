"""Mixed models of trial data, beside lme4 and mixedlm."""

import statistics
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import mixedlm
import numpy as np
import pandas as pd

import evisynth
from timing import EVISYNTH, RSCRIPT, Row, best_time, run_command, run_r

MAXIMAL = "log_rt ~ x + (1 + x | subject) + (1 + x | item)"
FACTORIAL = "log_rt ~ x * z + (1 + x * z | subject) + (1 + x * z | item)"
BRMS_SECONDS = 498  # one cell of Table 2 at the paper's settings; too slow to run here

# Prints the shorter of two times, then the REML criterion, for each file.
LME4 = """
suppressMessages(library(lme4))
arguments <- commandArgs(TRUE)
for (file in arguments[-1]) {
  d <- read.csv(file)
  times <- replicate(2, {
    start <- Sys.time()
    fit <<- suppressWarnings(suppressMessages(lmer(as.formula(arguments[1]), d)))
    as.numeric(Sys.time() - start, units = "secs")
  })
  cat(min(times), sprintf("%.6f", REMLcrit(fit)), "")
}
"""
LMERTEST = "library(lmerTest); a <- commandArgs(TRUE); summary(lmer(a[1], read.csv(a[2])))"


def experiment(subjects: int, items: int, seed: int = 0, factorial: bool = False) -> pd.DataFrame:
    """A Latin square with about the variances of Grodner and Gibson's English data."""
    rng = np.random.default_rng(seed)
    subject, item = np.divmod(np.arange(subjects * items), items)
    x, z = (subject + item) % 2 - 0.5, (subject + item) // 2 % 2 - 0.5
    columns = np.column_stack([np.ones(len(x)), x, z, x * z])[:, : 4 if factorial else 2]
    log_rt = 5.9 + 0.12 * x + rng.normal(0, 0.36, len(x))
    for codes, intercept, slope in ((subject, 0.32, 0.22), (item, 0.04, 0.08)):
        sds = [intercept] + [slope] * (columns.shape[1] - 1)
        log_rt += (columns * rng.normal(0, sds, (codes.max() + 1, len(sds)))[codes]).sum(axis=1)
    rt = np.exp(log_rt).round()
    frame = pd.DataFrame({"subject": subject, "item": item, "x": x, "log_rt": np.log(rt)})
    return frame.assign(z=z) if factorial else frame


def side_by_side(
    folder: Path, name: str, formula: str, frames: list[pd.DataFrame], over_lme4: int = 2
) -> Iterator[Row]:
    """Median times from a frame to a fit. Only ours has df, F1, F2 and a fit without outliers."""
    paths = [folder / f"{i}.csv" for i in range(len(frames))]
    for frame, path in zip(frames, paths, strict=True):
        frame.to_csv(path, index=False)
    printed = run_r(LME4, formula, *paths)
    for frame, criterion in zip(frames, printed[1::2], strict=True):
        if evisynth.fit(frame, formula).criterion > criterion + 1e-4:
            raise RuntimeError(f"{name}: lme4 found a better fit")
    ours = statistics.median(best_time(partial(evisynth.fit, f, formula)) for f in frames)
    with warnings.catch_warnings(action="ignore"):
        repeats = 1 if formula == FACTORIAL else 2  # seconds each
        times = [best_time(partial(mixedlm.lmer, formula, frame), repeats) for frame in frames]
    for peer, own, factor in (("lme4", printed[::2], over_lme4), ("mixedlm", times, 2)):
        seconds = statistics.median(own)
        yield Row(name, ours, None, peer, seconds, f"{factor}×", seconds >= factor * ours)


def commands(folder: Path) -> Iterator[Row]:
    path = folder / "trials.csv"
    fit = (EVISYNTH, "fit", path, "--scale", "log-ms", "--formula", MAXIMAL)
    experiment(42, 16).to_csv(path, index=False)
    seconds, megabytes = run_command(*fit)
    peer, _ = run_command(RSCRIPT, "-e", LMERTEST, MAXIMAL, path, repeats=2)
    task = "`fit`, 42 × 16, whole command (nothing is compiled)"
    yield Row(task, seconds, megabytes, "R with lmerTest", peer, "2×", peer >= 2 * seconds)

    seconds, megabytes = run_command(*fit, "--bayes", "--null", "0", "--null", "normal(0,0.01)")
    task = "`fit --bayes`, 42 × 16: half of Table 2 and more, whole command"
    peer_name = "brms, one cell (not rerun)"
    yield Row(task, seconds, megabytes, peer_name, BRMS_SECONDS, "3 s", seconds < 3)
    seconds = best_time(partial(evisynth.fit, path, MAXIMAL, null=[0, "normal(0,0.01)"]))
    met = 1000 * seconds <= BRMS_SECONDS
    yield Row("The same from Python", seconds, None, peer_name, BRMS_SECONDS, "1,000×", met)
    yield Row(
        "The same command with its HTML report",
        *run_command(*fit, "--bayes", "--output", folder / "fit.html", repeats=1),
    )

    experiment(300, 48).sample(frac=0.9, random_state=0).to_csv(path, index=False)
    yield Row("`fit --bayes`, 300 × 48, 10% missing", *run_command(*fit, "--bayes", repeats=1))
    experiment(5000, 200).to_csv(path, index=False)
    seconds, megabytes = run_command(*fit, repeats=1)
    task = "`fit`, a million trials (5,000 × 200), whole command"
    yield Row(task, seconds, megabytes, target="1 GB", met=megabytes < 1000)


def with_words(frame: pd.DataFrame, words: int) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    word = rng.integers(words, size=len(frame))
    return frame.assign(word=word, log_rt=frame["log_rt"] + rng.normal(0, 0.1, words)[word])


def eight_conditions(path: Path) -> Row:
    frame = experiment(48, 48)
    condition, rt = (frame["subject"] + frame["item"]) % 8, np.exp(frame["log_rt"]).round()
    frame.assign(condition=condition, rt=rt).to_csv(path, index=False)
    found = run_command(EVISYNTH, "fit", path, "--contrast", 0, 1, "--bayes", repeats=1)
    task = "`fit --bayes`, eight conditions, 48 × 48, on all cores"
    return Row(task, *found, target="20 s", met=found[0] < 20)


def sparse(path: Path, subjects: int, each: int, response: str) -> Row:
    """Each subject meets a few of 500 items."""
    rng, size = np.random.default_rng(0), subjects * each
    subject, item = np.repeat(np.arange(subjects), each), rng.integers(500, size=size)
    x = (subject + item) % 2 - 0.5
    own = sum(
        rng.normal(0, 0.2, subjects)[codes] + x * rng.normal(0, 0.1, subjects)[codes]
        for codes in (subject, item)
    )
    responses = {
        "log_rt": (6 + own + rng.normal(0, 0.3, size)).round(3),
        "correct": (1.5 + 3 * own + rng.logistic(size=size) > 0).astype(int),
    }
    columns = {"subject": subject, "item": item, "x": x, response: responses[response]}
    pd.DataFrame(columns).to_csv(path, index=False)
    formula = MAXIMAL.replace("log_rt", response)
    found = run_command(EVISYNTH, "fit", path, "--formula", formula, repeats=1)
    kind = "binary trials" if response == "correct" else "trials"
    task = f"`fit`, {size:,} sparse {kind} ({subjects:,} × {each} of 500 items), whole command"
    return Row(task, *found, target="1 GB", met=found[1] < 1000)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for subjects, items, count, factor in ((40, 16, 9, 2), (40, 48, 5, 2), (300, 48, 3, 10)):
            frames = [experiment(subjects, items, seed) for seed in range(count)]
            name = f"Maximal mixed model, {subjects} × {items}"
            yield from side_by_side(folder, name, MAXIMAL, frames, factor)
        frames = [experiment(40, 32, seed, factorial=True) for seed in range(3)]
        yield from side_by_side(folder, "Maximal 2 × 2 mixed model, 40 × 32", FACTORIAL, frames)
        frames = [with_words(experiment(48, 48, seed), 300) for seed in range(3)]
        name = "Three grouping factors, 48 × 48 × 300 words"
        yield from side_by_side(folder, name, f"{MAXIMAL} + (1 | word)", frames, 5)
        yield from commands(folder)
        yield eight_conditions(folder / "trials.csv")
        yield sparse(folder / "trials.csv", 20_000, 50, "log_rt")
        yield sparse(folder / "trials.csv", 10_000, 20, "correct")
