"""Against lme4 and lmerTest: pinned fits of synthetic data, and of published data if at hand."""

import json

import pandas as pd
import pytest

import evisynth
from support import DATA, SHARED, needs_shared

PINNED = json.loads((DATA / "lme4" / "fits.json").read_text())
PUBLISHED = json.loads((SHARED / "reference.json").read_text())["trials"] if SHARED.is_dir() else {}
CHINESE = SHARED / "raw" / "gibsonwu2012data.txt"


@pytest.mark.parametrize("name", PINNED["models"])
def test_synthetic_data(name):
    want = PINNED["models"][name]
    frame = pd.read_csv(DATA / "lme4" / want["file"])
    if "verb" in frame:
        frame["cell"] = frame["attractor"] + " " + frame["verb"]
    fit = evisynth.fit(frame, want["formula"], method=want["method"])
    assert fit.converged
    assert fit.singular == want["singular"]
    assert fit.criterion == pytest.approx(want["criterion"], abs=1e-6)
    assert [c.estimate for c in fit.coefficients] == pytest.approx(want["estimates"], rel=1e-4)
    assert [c.sd for c in fit.coefficients] == pytest.approx(want["ses"], rel=1e-4)
    assert [c.df for c in fit.coefficients] == pytest.approx(want["dfs"], rel=1e-3)
    assert [c.p for c in fit.coefficients] == pytest.approx(want["ps"], abs=1e-4)
    near = {"abs": 1e-4 * want["residual_sd"]}
    assert fit.residual_sd == pytest.approx(want["residual_sd"], **near)
    assert sorted(sd for g in fit.random for sd in g.sds) == pytest.approx(want["sds"], **near)
    assert fit.points.residuals[:5] == pytest.approx(want["first_residuals"], **near)


@pytest.mark.parametrize(
    ("coefficient", "key"), [("attractor", "attractor"), ("attractor:verb", "interaction")]
)
def test_f1_and_f2_are_those_of_the_repeated_measures_anova(coefficient, key):
    formula = "log(rt) ~ attractor * verb + (1 | subject) + (1 | item)"
    means = evisynth.fit(
        DATA / "lme4" / "two_by_two.csv", formula, coefficient=coefficient
    ).by_means[0]
    assert (means.f1.f, means.f2.f) == pytest.approx((PINNED["f1"][key], PINNED["f2"][key]))


@needs_shared
@pytest.mark.parametrize("name", PUBLISHED)
def test_published_data(name):
    study = PUBLISHED[name]
    frame = pd.read_csv(SHARED / study["file"])
    for model, want in study["models"].items():
        coded = frame.assign(x=frame["condition"].map(want["coding"]))
        fit = evisynth.fit(coded, want["formula"], where="rt<5000" if "below" in model else None)
        slope = fit.coefficients[1]
        assert (fit.n, fit.singular) == (want["n_obs"], want["singular"])
        assert fit.criterion == pytest.approx(want["reml_criterion"], abs=1e-6)
        assert slope.estimate == pytest.approx(want["slope"]["estimate"], rel=1e-4)
        assert slope.sd == pytest.approx(want["slope"]["se"], rel=1e-4)
        assert slope.df == pytest.approx(want["slope"]["df_satterthwaite"], rel=1e-3)
    fit = evisynth.fit(frame, contrast=(study["plus_level"], study["minus_level"]))
    for means, key in zip(fit.by_means, ("log", "raw_ms"), strict=True):
        want = study["paired_t"][key]
        assert means.f1.f == pytest.approx(want["by_subject"]["t"] ** 2)
        assert means.f2.p == pytest.approx(want["by_item"]["p"])
        assert (means.min_f.f, means.min_f.df) == pytest.approx(
            (want["min_f"]["F"], want["min_f"]["df2"])
        )


def table_1(fit):
    """Rounded as printed: two decimals for an SE, and three for the rest."""
    fixed = [x for c in fit["coefficients"] for x in (round(c["estimate"], 3), round(c["sd"], 2))]
    sds = [*(sd for group in fit["random"] for sd in group["sds"]), fit["residual_sd"]]
    return fixed + [round(sd, 3) for sd in sds]


@needs_shared
def test_table_1_of_vasishth_2023_english_from_the_raw_file(cli):
    fit = cli.json(
        "fit --formula 'log(rawRT) ~ condition + (condition | subject) + (condition || item)' "
        "--where 'condition=objgap and word_position=6 or condition=subjgap and word_position=4'",
        SHARED / "raw" / "GrodnerGibson2005E1.csv",
    )
    want = [5.883, 0.05, 0.124, 0.05, 0.318, 0.221, 0.036, 0.081, 0.361]
    assert table_1(fit) == want
    assert round(fit["components"]["subject_correlation"], 2) == 0.58
    assert [fit["n"], *(group["levels"] for group in fit["random"])] == [672, 42, 16]


@needs_shared
def test_table_1_of_vasishth_2023_chinese_from_the_raw_file(cli):
    formula = "log(rt) ~ type + (1 + type || subj) + (1 | item)"
    fit = cli.json("fit --where region=headnoun --formula", formula, CHINESE)
    want = [6.062, 0.07, -0.072, 0.05, 0.245, 0.112, 0.181, 0.515]
    assert table_1(fit) == want
    assert round(fit["effect"]["estimate"], 5) == -0.07161
    assert round(fit["in_ms"]["effect"]["estimate"]) == -31
    assert [fit["n"], *(group["levels"] for group in fit["random"])] == [547, 37, 15]
    assert fit["extremes"] is None
    raw = fit["by_means"][1]
    assert [round(raw[test]["f"], 2) for test in ("f1", "f2", "min_f")] == [6.92, 4.62, 2.77]


@needs_shared
def test_two_extreme_values_carry_the_chinese_effect_in_raw_ms():
    fit = evisynth.fit(
        CHINESE, "rt ~ type + (type || subj) + (type || item)", where="region=headnoun"
    )
    assert fit.extremes.values == [6217, 5006]
    assert (round(fit.effect.t, 2), round(fit.extremes.without.t, 2)) == (-2.15, -1.76)
