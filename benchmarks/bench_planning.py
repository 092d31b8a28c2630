"""Simulate-and-refit against lme4 and mixedlm, and the planning commands as a whole."""

import itertools
import time
import warnings
from collections.abc import Iterator
from importlib.resources import files

import numpy as np

import evisynth
from timing import EVISYNTH, Row, best_time, run_command, run_r

SD = "subject=.32,subject_slope=.22,item=.04,item_slope=.09,residual=.31"
STUDIES = str(files("evisynth.studies") / "agreement-attraction.toml")

# The papers' loop at its fastest: no derivative check, and t without degrees of freedom.
LME4 = """
suppressMessages(library(lme4))
a <- commandArgs(TRUE); n <- as.integer(a[1]); m <- as.integer(a[2]); runs <- as.integer(a[5])
formula <- as.formula(sprintf("y ~ x + (1 + x %s subject) + (1 + x %s item)", a[3], a[3]))
grid <- expand.grid(subject = 1:n, item = 1:m)
grid$x <- (grid$subject + grid$item) %% 2 - 0.5
one <- function() {
  d <- within(grid, y <- rnorm(n, 0, .32)[subject] + rnorm(m, 0, .04)[item] + rnorm(n * m, 0, .31) +
    x * (.12 + rnorm(n, 0, .22)[subject] + rnorm(m, 0, .09)[item]))
  fit <- lmer(formula, d[runif(n * m) >= as.numeric(a[4]), ],
              control = lmerControl(calc.derivs = FALSE))
  coef(summary(fit))[2, 3]
}
set.seed(1)
suppressWarnings(suppressMessages({one(); seconds <- system.time(replicate(runs, one()))}))
cat(seconds[["elapsed"]] / runs)
"""


# The same loop with four looks, each refitted.
LME4_LOOKS = LME4.replace(
    "  fit <- lmer(formula, d[runif(n * m) >= as.numeric(a[4]), ],",
    "  for (k in 1:4) fit <- lmer(formula, d[d$subject <= n * k / 4, ],",
)


def lme4(subjects: int, items: int, bar: str, missing: float = 0, runs: int = 50) -> float:
    return run_r(LME4, subjects, items, bar, missing, runs)[0]


def mixedlm(subjects: int, items: int, runs: int = 20) -> float:
    """The maximal model's fit alone, without simulating its data."""
    from mixedlm import lmer

    times = []
    for seed in range(runs + 1):
        made = evisynth.simulate(effect=0.12, sd=SD, subjects=subjects, items=items, seed=seed)
        table = made.to_frame()
        table["y"], table["x"] = np.log(table["rt"]), (table["condition"] == "a") - 0.5
        start = time.perf_counter()
        with warnings.catch_warnings(action="ignore"):
            lmer("y ~ x + (1 + x | subject) + (1 + x | item)", table)
        times.append(time.perf_counter() - start)
    return sum(times[1:]) / runs


def ours(subjects: int, items: int, simulations: int = 50_000, **options: object) -> float:
    """A whole `power` call on one core, with Satterthwaite's df, for each experiment."""

    seeds = itertools.count()  # a new one each time, so that no cache answers

    def work() -> None:
        size = {"subjects": subjects, "items": items, "simulations": simulations}
        evisynth.power(effect=0.12, sd=SD, jobs=1, seed=next(seeds), **size, **options)

    return best_time(work, 3) / simulations


def versus(task: str, seconds: float, peer: str, peer_seconds: float, times: int) -> Row:
    met = peer_seconds >= times * seconds
    return Row(
        f"One simulated experiment, {task}", seconds, None, peer, peer_seconds, f"{times:,}×", met
    )


def command(task: str, line: str, limit: float | None = None, memory: float | None = None) -> Row:
    words = [{"SD": SD, "STUDIES": STUDIES}.get(word, word) for word in line.split()]
    seconds, megabytes = run_command(EVISYNTH, *words, repeats=2)
    if limit is None:
        return Row(task, seconds, megabytes)
    target = f"under {limit} s" + (f" and {memory} MB" if memory else "")
    return Row(
        task,
        seconds,
        megabytes,
        target=target,
        met=seconds < limit and megabytes < (memory or np.inf),
    )


def rows() -> Iterator[Row]:
    small = ours(40, 16)
    yield versus("40 × 16, uncorrelated", small, "lme4", lme4(40, 16, "||"), 2000)
    maximal = ours(40, 48, correlated=True)
    peers = {"lme4": lme4(40, 48, "|"), "mixedlm": mixedlm(40, 48)}
    for peer, seconds in peers.items():
        yield versus("40 × 48, maximal", maximal, peer, seconds, 1000)
    for model, base in (("uncorrelated", small), ("maximal", maximal)):
        large = ours(3000, 480, correlated=model == "maximal")
        task = f"One simulated experiment, 3,000 × 480, {model}"
        yield Row(
            task, large, None, "the same with 40 subjects", base, "no growth", large < 1.1 * base
        )
    for subjects, items in ((40, 16), (40, 48)):
        peer, task = lme4(subjects, items, "||", 0.1), f"{subjects} × {items}, 10% missing"
        yield versus(task, ours(subjects, items, missing=0.1), "lme4", peer, 1000)
        refitted = ours(subjects, items, 400, missing=0.1, engine="refit")
        yield versus(f"{task}, `--engine refit`", refitted, "lme4", peer, 10)
    peer = run_r(LME4_LOOKS, 96, 24, "||", 0, 25)[0]
    yield versus("96 × 24, four looks", ours(96, 24, 20_000, looks=4), "lme4", peer, 1000)
    for conditions in ("2x2", 8):
        task = f"One simulated experiment, 48 × 48, {conditions} conditions, maximal"
        yield Row(task, ours(48, 48, 1000, conditions=conditions, correlated=True))

    figure_1 = (
        "power --effect normal(0.12,0.04) --sd SD --subjects 50,100,200,300 --items 16 "
        "--simulations 250000 --jobs 1"
    )
    analyses = {"maximal, t > 2, as published": "--correlated --test t2", "our defaults": ""}
    for analysis, flags in analyses.items():
        task = f"`power`, Figure 1 of Vasishth (2023), a million fits: {analysis}"
        yield command(task, f"{figure_1} {flags}", 10, 500)
    yield command("`plan`, 80% assurance", "plan STUDIES", 3)
    yield command("`plan`, the cheapest design", "plan STUDIES --subject-cost 10 --item-cost 25", 3)
    yield command("`plan`, four looks", "plan STUDIES --looks 4", 2)
    yield command("`plan`, 10% missing", "plan STUDIES --conditions 2 --missing 0.1", 1.5)
    line = "plan STUDIES --conditions 2x2 --contrast interaction --missing 0.1"
    yield command("`plan`, 10% missing, 2×2 interaction", line, 10)
    yield command("`plan`, a Bayes factor of 10", "plan STUDIES --target bf=10", 1.5)
    line = "power STUDIES --subjects 400 --looks 10 --stop bf=10 --simulations 1000"
    yield command("`power --stop bf=10`, 1,000 sequences of ten looks", line, 20)
    for model, flag in (("uncorrelated", ""), ("maximal", "--correlated")):
        line = f"power STUDIES --subjects 80 --bf 10 --simulations 1000 --jobs 1 {flag}"
        yield command(f"`power --bf`, 1,000 experiments, {model}", line, 30)
    grid = f"--subjects {','.join(map(str, range(20, 260, 20)))} --items 8,16,24,32,48,64"
    yield command("`power`, 72 designs", f"power STUDIES {grid}")
    yield command("`simulate`, a million trials", "simulate STUDIES --subjects 2000 --items 500")
