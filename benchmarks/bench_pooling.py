"""Meta-analysis beside PyMC, PyMARE and metafor."""

import logging
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from evisynth.pooling.bayes import Bayesian
from evisynth.pooling.classical import Classical
from evisynth.pooling.data import Data
from evisynth.pooling.influence import leave_one_out
from evisynth.pooling.priors import Priors, tau_priors
from tables import literature
from timing import EVISYNTH, RSCRIPT, Row, best_time, run_command, run_r

_METAFOR = """
suppressMessages(library(metafor)); d <- read.csv(commandArgs(TRUE)[1])
best <- function(work) min(replicate(if (nrow(d) > 100) 1 else 3, system.time(work())[["elapsed"]]))
nested <- function(sparse) function()
  rma.mv(estimate, se^2, random = ~ 1 | paper / study, data = d, sparse = sparse)
cat(min(best(nested(TRUE)), if (nrow(d) <= 100) best(nested(FALSE))), "")
# leave1out refits once for each study. Past 100 studies, one refit is timed, with sparse
# matrices, which rma.mv offers and which are then far faster than leave1out's dense ones.
if (nrow(d) <= 100) cat(best(function() leave1out(rma(estimate, sei = se, data = d)))) else
  cat(nrow(d) * min(replicate(3, system.time(
    rma.mv(estimate, se^2, random = ~ 1 | study, data = d[-1, ], sparse = TRUE))[["elapsed"]])))
"""


def _data(table: pd.DataFrame, nested: bool = False) -> Data:
    levels = (pd.factorize(table.paper)[0],) if nested else ()
    y, se = table.estimate.to_numpy(), table.se.to_numpy()
    return Data(y, se, np.ones((len(y), 1)), levels=levels)


def _exact(data: Data) -> object:
    tau, *levels = tau_priors("plausible", data)
    fit = Bayesian(data, Priors(tau, levels=tuple(levels)))
    return fit.summary(), fit.summary(new_study=True), fit.tau(), fit.shrunken()


def _pymc(data: Data) -> object:
    """As a PyMC user would write it, with the study effects that the exact fit also gives."""
    import pymc as pm

    logging.getLogger("pymc").setLevel(logging.CRITICAL)
    with pm.Model():
        mean, tau = pm.Flat("mean"), pm.HalfNormal("tau", tau_priors("plausible", data)[0].scale)
        pm.Normal("y", mean + tau * pm.Normal("z", shape=data.k), data.se, observed=data.y)
        return pm.sample(
            chains=4,
            cores=1,
            target_accept=0.95,
            random_seed=1,
            nuts_sampler="pymc",
            progressbar=False,
            compute_convergence_checks=False,
        )


def _in_process() -> Iterator[Row]:
    from pymare.estimators import VarianceBasedLikelihoodEstimator

    for k in (12, 300):
        data = _data(literature(k))
        ours, theirs = (
            best_time(lambda d=data: _exact(d), 30),
            best_time(lambda d=data: _pymc(d), 2),
        )
        yield Row(
            f"Exact Bayesian fit, {k} studies",
            ours,
            None,
            "PyMC",
            theirs,
            "500×",
            theirs >= 500 * ours,
        )
    for k in (10, 100, 1000, 3000):
        data = _data(literature(k))
        columns = {"y": data.y[:, None], "v": data.se[:, None] ** 2, "X": data.design}
        ours = best_time(lambda d=data: Classical(d).summary(), 50)
        theirs = best_time(lambda c=columns: VarianceBasedLikelihoodEstimator("reml").fit(**c), 10)
        yield Row(f"REML, {k:,} studies", ours, None, "PyMARE", theirs, "2×", theirs >= 2 * ours)
    nested = _data(literature(385), nested=True)
    ours = best_time(lambda: _exact(nested), 3)
    yield Row("Exact three-level posterior, 385 estimates", ours, target="1 s", met=ours < 1)


def _against_metafor(folder: Path) -> Iterator[Row]:
    import tracemalloc

    for k in (100, 1000, 3000):
        table = literature(k)
        table.to_csv(folder / "table.csv", index=False)
        flat, nested = _data(table), _data(table, nested=True)
        tasks = {
            "Three-level REML": lambda d=nested: Classical(d).summary(),
            "REML leave-one-out": lambda d=flat: leave_one_out(Classical(d)),
        }
        for (name, work), theirs in zip(
            tasks.items(), run_r(_METAFOR, folder / "table.csv"), strict=True
        ):
            ours = best_time(work, 3)
            tracemalloc.start()
            work()
            peak = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            peer = "metafor" + " (one refit × k)" * ("leave" in name and k > 100)
            yield Row(
                f"{name}, {k:,} estimates", ours, peak, peer, theirs, "10×", theirs >= 10 * ours
            )


def _commands(folder: Path) -> Iterator[Row]:
    seconds, peak = run_command(EVISYNTH, "--help", repeats=5)
    yield Row("`--help`", seconds, peak, target="0.15 s", met=seconds < 0.15)
    for k in (12, 100_000):
        literature(k).to_csv(folder / f"{k}.csv", index=False)
        run_command(
            EVISYNTH, "import", f"e{k}", f"{k}.csv", "--scale", "log-ms", cwd=folder, repeats=1
        )
    seconds, peak = run_command(EVISYNTH, "meta", "e12", cwd=folder, repeats=5)
    floor, _ = run_command(
        sys.executable, "-c", "import click, numpy, scipy.special, sqlmodel", repeats=5
    )
    yield Row(
        "`meta`, 12 studies",
        seconds,
        peak,
        "imports alone",
        floor,
        "at most 1.3× as long",
        seconds <= 1.3 * floor,
    )
    script = 'library(metafor); print(rma(estimate, sei = se, data = read.csv("12.csv")))'
    theirs, _ = run_command(RSCRIPT, "-e", script, cwd=folder, repeats=5)
    yield Row(
        "`meta`, 12 studies", seconds, peak, "Rscript, metafor", theirs, "2×", 2 * seconds <= theirs
    )
    for flag in ([], ["--json"]):
        seconds, peak = run_command(EVISYNTH, "meta", "e100000", *flag, cwd=folder, repeats=1)
        yield Row(
            f"`{' '.join(['meta', *flag])}`, 100,000 studies",
            seconds,
            peak,
            target="500 MB",
            met=peak < 500,
        )


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        yield from _commands(Path(name))
        yield from _in_process()
        yield from _against_metafor(Path(name))
