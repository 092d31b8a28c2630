"""The exported R script gives our numbers."""

import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

import evisynth
from support import AGREEMENT, TABLE_A, frame

needs_r = pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R with metafor and lme4")
COUNTS = pd.DataFrame(
    {"study": list("ABCD"), "events1": [4, 7, 0, 20], "n1": 90, "events2": [9, 12, 8, 31], "n2": 80}
)
NESTED = frame(
    [10, 14, 22, 50, 38, -5, 3, 20], [3, 4, 2, 5, 3, 4, 6, 5], paper=list("aaabbccd"),
    sample=list("11234567"), dose=[1, 2, 3, 1, 5, 2, 4, 3],
)  # fmt: skip
METAS = [
    *((TABLE_A, {"method": method}) for method in ("bayes", "ml", "dl", "pm", "common")),
    *((COUNTS, {"method": method, "scale": "log-odds"}) for method in ("mh", "peto", "reml")),
    (AGREEMENT, {"method": "reml", "moderator": "language"}),
    (NESTED, {"method": "reml"}),
    (NESTED, {"method": "ml", "at": "dose=2"}),
    (NESTED, {"method": "common", "moderator": "dose"}),
]


def compared(names):
    """Runs the scripts in one R session, and gives each one's rows of ours and R's numbers."""
    code = "".join(f'source("{n}.R"); write.csv(comparison, "{n}.out");' for n in names)
    done = subprocess.run(["Rscript", "-e", code], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return [pd.read_csv(f"{name}.out", index_col=0) for name in names]


@needs_r
def test_metafor_gives_our_numbers():
    results = [
        evisynth.meta(source, script=f"m{n}.R", **options)
        for n, (source, options) in enumerate(METAS)
    ]
    for result, table in zip(results, compared([f"m{n}" for n in range(len(METAS))]), strict=True):
        mean = result.classical.mean
        assert table["evisynth"]["upper"] == pytest.approx(mean.upper)
        assert table["R"].tolist() == pytest.approx(table["evisynth"].tolist(), abs=1e-3 * mean.sd)
        if result.method != "bayes":
            slopes = table["evisynth"].filter(regex=r"^b\.").tolist()
            assert slopes == pytest.approx([one.estimate for one in result.coefficients[1:]])
            assert len(table.filter(regex="^tau", axis=0)) in (0, len(result.taus))


@needs_r
def test_lme4_gives_our_numbers():
    sd = "subject=.3,subject_slope=.1,item=.1,item_slope=.1,residual=.35"
    trials = evisynth.simulate(effect=0.2, sd=sd, subjects=20, items=12).to_frame()
    fits = [
        evisynth.fit(trials, script="f0.R"),
        evisynth.fit(trials, "rt ~ condition + (condition || subject)", method="ml", script="f1.R"),
    ]
    for fit, table in zip(fits, compared(["f0", "f1"]), strict=True):
        slope = fit.coefficients[1]
        assert table["R"].tolist() == pytest.approx([slope.estimate, slope.sd], rel=1e-3)


@needs_r
def test_glmer_and_clmm_give_our_numbers():
    sd = "subject=.4,subject_slope=0,item=.3,item_slope=0,residual=.5"
    trials = evisynth.simulate(effect=0.4, sd=sd, subjects=24, items=16).to_frame()
    trials["correct"] = (trials["rt"] < trials["rt"].quantile(0.7)).astype(int)
    trials["rating"] = pd.qcut(trials["rt"], 4, labels=False) + 1
    for name in ("correct", "rating"):
        evisynth.fit(trials, f"{name} ~ condition + (1|subject) + (1|item)", script=f"{name}.R")
    for table in compared(["correct", "rating"]):
        ours = table["evisynth"].tolist()
        assert table["R"].tolist() == pytest.approx(ours, abs=0.01 * ours[1])


def test_users_text_is_never_code():
    name = 'x")\nunlink("a'
    table = TABLE_A.assign(study=name + TABLE_A["study"], kind=[name, "b", name, "b", "b"])
    evisynth.meta(table, moderator="kind", method="reml", scale=name, script="check.R")
    lines = Path("check.R").read_text(encoding="utf-8").splitlines()
    assert not any("unlink(" in line for line in lines if not line.startswith("#"))
    assert pd.read_csv("check-data.csv")["yi"].tolist() == TABLE_A["estimate"].tolist()
