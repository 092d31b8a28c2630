"""Crossed levels beside metafor's sparse fit; outcomes, many categories, and clustered families."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import evisynth
from evisynth.pooling.classical import Classical
from evisynth.pooling.data import Data, Outcomes
from tables import SD, literature
from timing import EVISYNTH, Row, best_time, run_command, run_r

_PATIENCE = 30  # seconds; metafor takes minutes, so its time is a lower bound
_METAFOR = """
suppressMessages(library(metafor)); d <- read.csv(commandArgs(TRUE)[1])
random <- list(~ 1 | study, ~ 1 | paper, ~ 1 | language)
# In a child process, since a time limit cannot interrupt compiled code.
job <- parallel::mcparallel(
  system.time(rma.mv(estimate, se^2, random = random, data = d, sparse = TRUE))[["elapsed"]])
patience <- as.numeric(commandArgs(TRUE)[2])
done <- parallel::mccollect(job, wait = FALSE, timeout = patience)
if (is.null(done)) invisible(tools::pskill(job$pid, tools::SIGKILL))
cat(if (is.null(done)) patience else done[[1]])
"""


def _table(k: int) -> pd.DataFrame:
    rng, rows = np.random.default_rng(k), np.arange(k)
    table = literature(k).assign(language=rng.integers(30, size=k), measure=rows % 2)
    table["estimate"] += rng.normal(0, 0.02, 30)[table.language]
    return table.assign(pair=rows // 2, category=[f"c{n}" for n in rng.permutation(k) % 50])


def rows() -> Iterator[Row]:
    table = _table(1000)
    y, se, measure, pair = (table[c].to_numpy() for c in ("estimate", "se", "measure", "pair"))
    levels = tuple(pd.factorize(table[column])[0] for column in ("paper", "language"))
    design = np.column_stack([np.ones(len(y)), measure - 0.5])
    outcomes = Outcomes(measure, pair, np.full(2, 0.5), repeat=False)
    paired = best_time(lambda: Classical(Data(y, se, design, outcomes=outcomes)).summary(), 3)
    yield Row("REML with two outcomes, 1,000 estimates", paired)
    with tempfile.TemporaryDirectory() as name:
        table.to_csv(path := Path(name) / "table.csv", index=False)
        ours = best_time(lambda: Classical(Data(y, se, design[:, :1], levels=levels)).summary(), 3)
        (theirs,), task = run_r(_METAFOR, path, _PATIENCE), "Crossed REML, 1,000 estimates"
        peer = "metafor, sparse" + (" (stopped unfinished)" if theirs >= _PATIENCE else "")
        yield Row(task, ours, None, peer, theirs, "10×", theirs >= 10 * ours)
        crossed = {"scale": "log-ms", "cluster": ["paper", "language"], "bias": "none"}
        seconds = best_time(lambda: evisynth.meta(table, **crossed), 1)
        yield Row("Bayesian `meta` with crossed levels, 1,000 estimates", seconds)
        _table(600).to_csv(path, index=False)
        words = "--scale", "log-ms", "--moderator", "category", "--cluster", "paper"
        seconds, peak = run_command(EVISYNTH, "meta", path, *words, repeats=1)
        task = "`meta`, 50 categories and papers, 600 estimates"
        yield Row(task, seconds, peak, target="300 MB", met=peak < 300)
        literature(77).to_csv(path, index=False)
        for command, *options in (
            ("meta", "--family", "student-t"),
            ("meta", "--family", "selection"),
            ("sensitivity", "--sd", SD),
        ):
            seconds, peak = run_command(EVISYNTH, command, path, "--scale", "log-ms", *options)
            name = " ".join([command, *options]) if command == "meta" else command
            task = f"`{name}`, 77 estimates in 19 papers"
            yield Row(task, seconds, peak, target="1.5 s", met=seconds < 1.5)
