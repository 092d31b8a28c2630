"""From a platform's raw results to a tidy table, and to the fit of every region and measure."""

import contextlib
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import platform_files

from timing import EVISYNTH, RSCRIPT, Row, run_command

# The usual script, which knows this file's columns in advance and checks nothing.
IN_R = """
d <- read.csv("results.txt", header = FALSE, comment.char = "#", quote = "", col.names = 1:12)
d$subject <- as.integer(factor(paste(d$X1, d$X2)))
words <- d[d$X3 == "DashedSentence", c("subject", "X7", "X6", "X8", "X9", "X10")]
answers <- d[d$X3 == "Question", c("subject", "X7", "X9", "X10", "X11")]
write.csv(merge(words, answers, by = c("subject", "X7")), "r.csv", row.names = FALSE)
"""
SIZES = ((48, 96), (500, 164))
MAX_PEER_SECONDS = 60
# The same models as `fit` chooses, for each region or measure, with their tests and Holm's p.
REGIONS = """
suppressMessages(library(lmerTest)); options(contrasts = c("contr.sum", "contr.poly"))
d <- read.csv(commandArgs(TRUE)[1])
model <- log(RT) ~ gramm * match + (gramm * match | Subj) + (gramm * match | Item)
tested <- function(own) tryCatch(coef(summary(lmer(model, own)))[2, 5], error = function(e) NA)
p.adjust(sapply(split(d, d$Region), tested))
"""
MEASURES = """
suppressMessages(library(lmerTest)); options(contrasts = c("contr.sum", "contr.poly"))
d <- read.csv(commandArgs(TRUE)[1])
model <- y ~ interference * grammar + (interference * grammar | subj) +
  (interference * grammar | item)
timed <- function(m) lmer(model, transform(d, y = log(d[[m]]))[d[[m]] > 0, ])
fits <- lapply(c("FPRT", "TFT"), timed)
fits <- c(fits, glmer(model, transform(d, y = FPR), binomial))
p.adjust(sapply(fits, function(fit) tail(coef(summary(fit))[2, ], 1)))
"""
REAL = Path(__file__).parents[2] / "shared" / "data" / "real"


def whole_experiments() -> Iterator[Row]:
    """R is stopped once it has taken over 20 times as long, or a minute."""
    contrast = ("--contrast", "high", "low", "--within", "grammar=ungrammatical")
    measures = ("--measure", "FPRT,TFT,FPR", *contrast)
    for task, name, options, script in (
        ("all 18 regions of Wagers et al.", "wagers_2009_e4_regions.csv", (), REGIONS),
        (
            "three measures of Jäger et al.",
            "jaeger_2020_measures.csv",
            measures,
            MEASURES,
        ),
    ):
        if not (path := REAL / name).is_file():
            continue
        seconds, megabytes = run_command(EVISYNTH, "fit", path, *options, repeats=2)
        loop, cap = platform_files.written("loop.R", [script]), min(21 * seconds, MAX_PEER_SECONDS)
        peer_name, start = "The same loop in R", time.perf_counter()
        try:
            subprocess.run([RSCRIPT, loop, path], capture_output=True, check=True, timeout=cap)
            is_whole = True
        except subprocess.TimeoutExpired:
            peer_name, is_whole = f"{peer_name}, stopped unfinished", False
        peer = time.perf_counter() - start
        met = peer >= 20 * seconds or (False if is_whole else None)
        yield Row(f"`fit`, {task}", seconds, megabytes, peer_name, peer, "20×", met)


def rows() -> Iterator[Row]:
    for subjects, items in SIZES:
        data = platform_files.experiment(subjects, items)
        size, repeats = f"{len(data):,} words", 3 if subjects < 100 else 1
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            source = platform_files.ibex(data)
            tidy = (EVISYNTH, "trials", "--output", "tidy.csv")
            peer = run_command(RSCRIPT, platform_files.written("tidy.R", [IN_R]), repeats=repeats)[
                0
            ]
            ours = run_command(*tidy, source, repeats=repeats)
            yield Row(
                f"`trials`, Ibex, {size}",
                *ours,
                "R, `read.csv` and `merge`",
                peer,
                "2×",
                peer > 2 * ours[0],
            )
            ours = run_command(*tidy, platform_files.linger(data), repeats=repeats)
            yield Row(f"`trials`, {subjects:,} Linger files, {size}", *ours)
            cores = ", on all cores" if subjects > 100 else ""
            fit = (EVISYNTH, "fit", source, "--split", "grammar,attractor", "--correct-only")
            yield Row(
                f"`fit`, six regions from Ibex, {size}{cores}", *run_command(*fit, repeats=repeats)
            )
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        yield from whole_experiments()
