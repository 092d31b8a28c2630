"""The manual's R code runs, and R's values arrive as R means them. R itself is the oracle."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import FENCE, ROOT

SKIPPED = 77
OPENING = f"""
for (name in c("reticulate", "metafor", "metadat", "lme4", "knitr")) {{
  if (!nzchar(system.file(package = name))) quit(status = {SKIPPED})
}}
evisynth <- reticulate::import("evisynth")
"""
CHECKS = """
near <- function(a, b) stopifnot(length(a) == length(b), abs(a - b) < 1e-4)
slopes <- function(result) sapply(result$coefficients, function(one) one$estimate)
refusal <- function(call) tryCatch(call, evisynth_refusal = conditionMessage)

# The manual's results
near(pooled$mean$estimate, predict(metafor::rma(trials, mods = ~ablat), 30)$pred)
near(coefficients$estimate, unname(coef(lm(Reaction ~ Days, lme4::sleepstudy))))
near(chances$power, power.t.test(c(200, 444), 20, 150, type = "paired", strict = TRUE)$power)
stopifnot(pooled$scale == "log-odds", is.character(studies$study), nrow(studies) == 13)
stopifnot(!any(sapply(chances, is.list)), file.exists("forest.pdf"), length(parse("prior.R")) > 1)

# Missing values of each type, and a matrix column
trials$study <- paste("Trial", trials$trial)
trials$late <- replace(trials$year > 1960, 1:2, NA)
trials$count <- replace(as.integer(trials$ablat), 3, NA)
trials$scaled <- scale(trials$year)
for (mods in c(~late, ~count, ~scaled)) {
  wanted <- suppressWarnings(metafor::rma(trials, mods = mods, control = list(threshold = 1e-10)))
  near(slopes(evisynth$meta(trials, moderator = mods, method = "reml")), unname(coef(wanted)))
}

# Names count only where an option takes them
limits <- quantile(c(-1, -0.5), 0:1)
stopifnot(identical(
  evisynth$rope(trials, range = limits, unit = "log-odds", rho = NA, method = NULL)$to_json(),
  evisynth$rope(trials, range = c(-1, -0.5), unit = "log-odds")$to_json()
))
stopifnot(evisynth$plan(effect = c(x = 20), sd = 150, design = "paired")$subjects == 444)

stopifnot(grepl("^Unknown option 'colour'", refusal(evisynth$meta(trials, colour = "red"))))
stopifnot(grepl("class rma.uni", refusal(evisynth$meta(wanted))))

knitr::opts_knit$set(rmarkdown.pandoc.to = "html")
page <- knitr::knit(text = c("```{r}", "pooled", "```"), quiet = TRUE)
stopifnot(grepl("{=html}", page, fixed = TRUE), grepl("<svg", page))
"""


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
def test_the_manuals_r_code_gives_rs_own_numbers():
    page = (ROOT / "docs/coming-from.md").read_text(encoding="utf-8")
    *_set_up, example = (code for language, _, code in FENCE.findall(page) if language == "r")
    Path("check.R").write_text(OPENING + example + CHECKS, encoding="utf-8")
    done = subprocess.run(
        ["Rscript", "check.R"],
        env=os.environ | {"RETICULATE_PYTHON": sys.executable},
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode == SKIPPED:
        pytest.skip("needs R with reticulate, metafor, metadat, lme4 and knitr")
    assert done.returncode == 0, done.stderr
    assert "Pooled effect" in done.stdout
