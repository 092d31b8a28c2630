"""From trials to the store, and on to a prior and a plan."""

from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import evisynth
from evisynth.commands.fit.request import stored_collection
from evisynth.intake.collection_text import bundled_collections
from support import DATA, SHARED, needs_shared

QUICK = {"subjects": 24, "items": 12, "engine": "formula"}


def stored(response):
    evisynth.add_effect("e", scale="log-odds", contrast="b minus a")
    trials = pd.read_csv(DATA / "outcomes" / "balanced.csv")
    trials["condition"] = np.where(trials.x > 0, "a", "b")
    fit = evisynth.fit(
        trials, column={"response": response}, contrast=("a", "b"), add_to="e", study="One"
    )
    (row,) = stored_collection("e", None).estimates
    assert (row.estimate, row.se) == pytest.approx((-fit.effect.estimate, fit.effect.sd))
    assert row.components.sds == pytest.approx(fit.components.sds)
    assert row.components.residual is None and row.outcome == fit.outcome
    return fit, row, evisynth.power("e", **QUICK).assumptions


def test_a_binary_estimate_keeps_its_probability():
    fit, row, assumed = stored("correct")
    assert row.probability == pytest.approx(expit(fit.coefficients[0].estimate))
    assert assumed.outcome == "binary"
    assert assumed.probabilities[1] == pytest.approx(row.probability)
    assert row.components.subject_correlation and assumed.sd.subject_correlation is None
    kept = evisynth.power("e", correlated=True, **QUICK).assumptions.sd
    assert kept.subject_correlation == row.components.subject_correlation
    assert "family = bernoulli()" in evisynth.prior("e", format="brms").text()


def test_an_ordinal_estimate_keeps_its_thresholds():
    fit, row, assumed = stored("rating")
    assert row.thresholds == pytest.approx([threshold.estimate for threshold in fit.thresholds])
    assert np.cumsum(assumed.probabilities)[:-1] == pytest.approx(expit(row.thresholds))
    assert "family = cumulative()" in evisynth.prior("e", format="brms").text()


def test_a_plan_borrows_the_bundled_baseline_and_sds():
    assumed = evisynth.power(
        effect="OR=0.7", like="first-pass-regressions", conditions=2, **QUICK
    ).assumptions
    assert assumed.outcome == "binary" and assumed.sd.residual is None
    assert assumed.probabilities[1] == pytest.approx(0.16, abs=0.02)
    trials = evisynth.simulate(effect=-0.4, like="first-pass-regressions").to_frame()
    assert trials.response.mean() == pytest.approx(0.18, abs=0.04)


def test_a_frozen_plan_verifies():
    source = files("evisynth.studies") / "relative-clause-accuracy.toml"
    evisynth.freeze(source, output="plan.json", effect=0.6, baseline=0.8)
    assert evisynth.verify("plan.json").ok


@pytest.mark.parametrize("name", ["first-pass-regressions", "relative-clause-accuracy"])
def test_a_bundled_plan_needs_no_refit_and_so_no_compiling(name):
    plan = evisynth.plan(bundled_collections()[name])
    assert [design.method for design in plan.designs] == ["approximate"] * 7
    assert "a large-sample approximation" in plan.justification


@needs_shared
@pytest.mark.parametrize(
    ("name", "row", "file", "columns", "options"),
    [
        (
            "first-pass-regressions",
            0,
            "real/jaeger_2020_measures.csv",
            "FPR cond subj",
            {"where": "cond=c,d", "contrast": ("d", "c")},
        ),
        (
            "first-pass-regressions",
            1,
            "real/jaeger_2020_measures.csv",
            "FPR cond subj",
            {"where": "cond=g,h", "contrast": ("h", "g")},
        ),
        (
            "relative-clause-accuracy",
            0,
            "raw/GrodnerGibson2005E1.csv",
            "qcorrect condition subject",
            {"where": "word_position=1"},
        ),
    ],
)
def test_the_bundled_estimates_are_our_fits(name, row, file, columns, options):
    formula = "{0} ~ {1} + (1 + {1} || {2}) + (1 + {1} || item)".format(*columns.split())
    fit, kept = (
        evisynth.fit(SHARED / file, formula, **options),
        bundled_collections()[name].estimates[row],
    )
    assert (kept.estimate, kept.se) == pytest.approx((fit.effect.estimate, fit.effect.sd), rel=1e-3)
    assert kept.components.sds == pytest.approx(fit.components.sds, abs=1e-3)
    assert kept.probability == pytest.approx(expit(fit.coefficients[0].estimate), abs=1e-4)
