"""From printed figures to an estimate: the field cases, metafor and closed forms."""

import json
import math
import random
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import evisynth
from evisynth import EvisynthError
from evisynth.cli import prompts
from evisynth.commands.common.options import SourceOptions
from evisynth.commands.common.sources import load
from evisynth.intake.checks import find_slips
from evisynth.intake.effect_sizes import small_sample_factor
from evisynth.intake.entry import build_estimate, typed_fields
from support import refused

ESCALC = json.loads((Path(__file__).parent / "data" / "escalc.json").read_text())["cases"]
A = {"study": list("abcde"), "estimate": [-48, -12, -30, 5, -26], "se": [14, 9, 20, 11, 16]}


def entered(scale="ms", **fields):
    return build_estimate(typed_fields({"study": "S", **fields}), scale, {})


@pytest.mark.parametrize("case", ESCALC, ids=lambda c: f"{c['measure']}-{next(iter(c['columns']))}")
def test_matches_escalc_under_its_own_column_names(case):
    options = {"scale": case["scale"]}
    if "di" in case["columns"]:
        options["column"] = "estimate=di"
    rows = load(pd.DataFrame(case["columns"]), SourceOptions(**options)).collection.estimates
    assert [row.estimate for row in rows] == pytest.approx(case["yi"], rel=1e-10)
    assert [row.se**2 for row in rows] == pytest.approx(case["vi"], rel=1e-10)


def test_case_1_se_and_variance_that_disagree(cli):
    pd.DataFrame(A | {"variance": [196, 9, 400, 11, 256]}).to_csv("a.csv", index=False)
    message = cli.refusal("import e a.csv --scale ms")
    assert "2 bad rows" in message
    assert "line 3 (b), se, variance" in message
    assert "line 5 (d), se, variance" in message
    assert not Path("evidence.db").exists()
    assert "se = 'se'" in cli("import e a.csv --scale ms --column variance=").stderr


@pytest.mark.parametrize(("header", "field"), [("study,d,se", "estimate"), ("study,yi,ci", "se")])
def test_case_1_lone_d_or_ci_is_not_guessed_at(cli, header, field):
    Path("a.csv").write_text(f"{header}\na,0.3,0.1\n")
    assert f"--column {field}=HEADER" in cli.refusal("import e a.csv --scale smd")


def test_case_2_no_se(cli):
    cli("effect add e --scale ms")
    cli("add e --study a --estimate 30 --p .03 --df 23")
    cli("add e --study b --ci -50 -10 --df 11")
    assert "upper bound" in cli("add e --study c --estimate 30 --p '<.05' --df 23").stderr
    rows = cli.json("list e")["estimates"]
    assert [row["se"] for row in rows] == pytest.approx([12.96887, 9.08684, 14.50216], abs=5e-6)
    assert [row["estimate"] for row in rows] == [30, -30, 30]
    assert [row["bound"] for row in rows] == [False, False, True]
    assert rows[2]["reported"] == {"estimate": 30, "p": "<0.05", "df": 23}


def test_case_3_only_f(cli):
    assert entered(estimate=-24, f=5.76, df=23).se == pytest.approx(10)
    with refused("F alone has no direction"):
        entered(f=5.76, df=23)
    with refused("F alone has no direction"):
        entered("smd", f=5.76, n1=12, n2=13)
    Path("a.csv").write_text("study,estimate,se,F,df1,df2\na,-48,14,,,\nb,-24,,5.76,1,23\n")
    assert [row.se for row in load("a.csv", SourceOptions()).collection.estimates] == pytest.approx(
        [14, 10]
    )
    Path("a.csv").write_text("study,estimate,F,df1,df2\na,,5.76,1,23\nb,-24,5.76,2,23\n")
    assert "line 3 (b), df_effect" in cli.refusal("check a.csv")
    Path("a.csv").write_text("study,estimate,F,df2\na,,5.76,23\nb,-24,5.76,23\n")
    assert "leaving out 1 lacking figures" in evisynth.meta("a.csv").headline


def test_case_4_impossible_correlation(cli):
    Path("a.csv").write_text(
        "study,difference,sd1,sd2,n,t,r\na,20,60,100,25,,1.2\nb,20,60,100,25,3,\nc,20,60,100,25,2,\n"
    )
    for scale in ("ms", "smd"):
        message = cli.refusal("import e a.csv --scale", scale)
        assert "2 bad rows" in message
        assert "line 2 (a), r: 1.2 is not possible" in message
        assert "line 3 (b), t, sd1, sd2: together they imply a correlation of r = 1.04" in message


def test_case_5_figures_that_cannot_all_be_true(cli):
    cli("effect add e --scale ms")
    added = cli("add e --study a --difference 60 --sd1 50 --sd2 50 --n 20 --f 4")
    assert "F cannot be below 7.2 " in added.stderr
    (finding,) = cli.json("check e")["findings"]
    assert (finding["kind"], finding["serious"]) == ("contradiction", True)


def test_case_6_reversed_contrast():
    table = pd.DataFrame(A | {"estimate": [48, -12, -30, 5, -26], "reversed": ["yes", *[""] * 4]})
    evisynth.import_table("e", table, scale="ms")
    first = evisynth.listing("e").estimates[0]
    assert (first.estimate, first.reversed, first.reported["estimate"]) == (-48, True, 48)
    assert evisynth.meta("e", method="reml").mean.estimate == pytest.approx(-19.95090, abs=5e-6)


def test_case_7_two_kinds_of_d():
    printed = {"difference": 20, "sd1": 100, "sd2": 100, "r": 0.9, "n": 30}
    on_conditions, on_change = entered("smd", **printed), entered("smd-change", **printed)
    assert on_conditions.estimate / small_sample_factor(58 / 1.81) == pytest.approx(0.2)
    assert on_change.estimate / small_sample_factor(29) == pytest.approx(0.44721, abs=5e-6)
    evisynth.add_effect("e", scale="smd")
    with refused("is in smd, not smd-change"):
        evisynth.import_table("e", pd.DataFrame([printed]), scale="smd-change")
    with refused("smd-change cannot be converted to smd"):
        evisynth.add("e", study="a", unit="smd-change", **printed)


def test_case_9_same_participants():
    evisynth.import_table("e", pd.DataFrame(A), scale="ms")
    evisynth.add("e", study="f", estimate=-40, se=16, sample="a")
    pair = evisynth.meta("e", where="study=a,f", rho=0.6, method="common").mean
    assert (pair.estimate, pair.sd) == pytest.approx((-45.31004, 13.23961), abs=5e-6)
    shared, apart = (
        evisynth.meta("e", method="reml", **how) for how in ({"rho": 0.6}, {"independent": True})
    )
    assert shared.mean.estimate == pytest.approx(-19.55373, abs=5e-6)
    assert shared.classical.wald_se == pytest.approx(9.21781, abs=5e-6)
    assert apart.mean.estimate == pytest.approx(-22.84329, abs=5e-6)


def test_case_10_large_samples():
    row = entered("smd", mean1=520, mean2=500, sd1=100, sd2=100, n1=900, n2=900)
    assert (row.estimate, row.se**2) == pytest.approx((0.1999166, 0.0022333), abs=5e-8)
    assert row.subjects == 1800
    assert small_sample_factor(1e6) == pytest.approx(small_sample_factor(1e6 + 1), abs=1e-8)


@pytest.mark.parametrize(
    ("printed", "shown"),
    [
        ("--f1 6.92 --f1-df 36 --f2 4.62 --f2-df 14", "F2 = 4.62"),  # Gibson & Wu
        ("--f1 11.9 --f1-df 41 --f2 14.3 --f2-df 15", "F1 = 11.9"),  # Grodner & Gibson
    ],
)
def test_the_smaller_f(cli, printed, shown):
    cli("effect add e --scale ms")
    assert shown in cli(f"add e --study a --estimate 67 {printed}").stdout
    (row,) = cli.json("show e --study a")["estimates"]
    assert (67 / row["se"]) ** 2 == pytest.approx(float(shown[5:]))


@given(
    estimate=st.floats(-1e3, 1e3).filter(lambda x: abs(x) > 1e-3),
    t=st.floats(0.1, 8),
    df=st.none() | st.integers(2, 200),
    level=st.sampled_from([0.5, 0.89, 90, 99]),
)
def test_every_way_of_printing_gives_the_same_se(estimate, t, df, level):
    se, law = abs(estimate) / t, stats.t(df) if df else stats.norm()
    half = se * law.isf((1 - (level / 100 if level > 1 else level)) / 2)
    ways = [
        {"variance": se**2},
        {"ci": (estimate - half, estimate + half), "level": level},
        {"t": t},
        {"z": t},
        {"f": t**2},
        {"f1": 2 * t**2, "f2": t**2},
        {"p": 2 * law.sf(t)},
        {"p": law.sf(t), "tails": 1},
        {"sd_diff": se * 5, "n": 25},
    ]
    for way in ways:
        assert entered(estimate=estimate, df=df, **way).se == pytest.approx(se, rel=1e-6)


@given(st.floats(-5, 5), st.floats(0.1, 3), st.floats(-2, 2), st.floats(0.2, 10))
def test_dividing_out_a_prior_recovers_the_likelihood(y, se, prior_mean, prior_sd):
    variance = 1 / (se**-2 + prior_sd**-2)
    mean = variance * (y / se**2 + prior_mean / prior_sd**2)
    interval = stats.norm(mean, math.sqrt(variance)).interval(0.95)
    row = entered(estimate=mean, ci=interval, prior=f"normal({prior_mean}, {prior_sd})")
    assert (row.estimate, row.se) == pytest.approx((y, se), abs=1e-7)


def test_coding_doubles_the_slope_and_its_sds(cli):
    cli("effect add e --scale log-ms")
    sd = "subject=.3,subject_slope=.05,item=.15,item_slope=.01,residual=.5"
    cli("add e --study a --estimate −0,06 --se 0.023 --coding ±1 --imputed --location p.4 --sd", sd)
    (row,) = cli.json("list e")["estimates"]
    assert (row["estimate"], row["se"], row["coding"]) == (-0.12, 0.046, 1)
    assert list(row["components"].values())[:5] == [0.3, 0.1, 0.15, 0.02, 0.5]
    assert row["reported"] == {"estimate": -0.06, "se": 0.023}
    assert (row["imputed"], row["location"]) == (True, "p.4")


def test_ms_and_log_ms_convert_on_request():
    in_ms = entered("ms", estimate=-0.05956402, se=0.02, coding=1, unit="log-ms", baseline=624.874)
    assert in_ms.estimate == pytest.approx(-74.48, abs=0.005)  # study 1 of Vasishth & Gelman
    assert in_ms.se == pytest.approx(624.874 * math.cosh(0.05956402) * 0.04)
    back = entered("log-ms", estimate=in_ms.estimate, se=in_ms.se, unit="ms", baseline=624.874)
    assert (back.estimate, back.se) == pytest.approx((-0.11912804, 0.04))
    means = entered("log-ms", mean1=422, mean2=355, t=3, unit="ms")
    assert means.estimate == pytest.approx(math.log(422 / 355))


def test_a_printed_odds_ratio():
    row = entered("log-odds", estimate=2, ci=(1, 4), unit="ratio")
    assert (row.estimate, row.se) == pytest.approx((math.log(2), math.log(2) / 1.959964))


@pytest.mark.parametrize(
    ("scale", "fields", "cause"),
    [
        ("ms", {"estimate": 1}, "se: missing"),
        ("ms", {"se": 1}, "estimate: missing"),
        ("ms", {"estimate": 1, "se": 0}, "se: 0 is not possible"),
        ("ms", {"estimate": math.nan, "se": 1}, "estimate: nan"),
        ("ms", {"estimate": 1, "se": math.inf}, "se: inf"),
        ("ms", {"estimate": 10**400, "se": 1}, "estimate"),
        ("ms", {"estimate": 0, "t": 2}, "estimate or the statistic is 0"),
        ("ms", {"estimate": 1, "p": 1}, "estimate or the statistic is 0"),
        ("ms", {"estimate": 1, "p": 0}, "never exactly 0"),
        ("ms", {"estimate": 1, "p": "n.s."}, "no upper limit"),
        ("ms", {"estimate": 1, "p": 3}, "not a p value"),
        ("ms", {"estimate": 1, "f1": 3}, "each need the other"),
        ("ms", {"estimate": 1, "ci": (5, 2)}, "lower end first"),
        ("ms", {"estimate": -3, "ci": (2, 5)}, "lies outside"),
        ("ms", {"estimate": 1, "se": 1, "coding": 2}, "coding"),
        ("ms", {"estimate": 1, "se": 1, "subjects": 2.5}, "whole number"),
        ("ms", {"estimate": 1, "se": 2, "prior": "normal(0,1)"}, "cannot be recovered"),
        ("ms", {"estimate": 1, "se": 1, "langauge": "x"}, "Unknown field"),
        ("ms", {"mean1": 2, "mean2": 1, "sd1": 1, "sd2": 1, "n": 9}, "r: missing"),
        ("ms", {"mean1": 2, "mean2": 1, "sd1": 1, "sd2": 1, "n": 9, "r": 1}, "SE 0"),
        ("ms", {"mean1": 2, "mean2": 1, "t": 2, "coding": 1}, "full difference"),
        ("log-ms", {"mean1": 420, "mean2": 400, "t": 2}, "ms as their unit"),
        ("log-ms", {"estimate": 20, "se": 9, "unit": "ms"}, "--baseline"),
        ("smd", {"estimate": 20, "sd1": 9, "sd2": 9, "n1": 9, "n2": 9}, "raw difference"),
        ("smd", {"t": 2, "n1": 1, "n2": 1}, "too few"),
        ("fisher-z", {"r": 1, "n": 20}, "no Fisher z"),
        ("log-odds", {"events1": 12, "n1": 10, "events2": 1, "n2": 10}, "does not fit"),
    ],
)
def test_refusals_name_the_field(scale, fields, cause):
    with refused(cause):
        entered(scale, **fields)


NAMES = "estimate se variance t f f1 f2 p df mean1 mean2 difference sd1 sd2 sd_diff n n1 n2 r"
SCALES = ["ms", "log-ms", "smd", "smd-change", "log-odds", "log-ratio", "fisher-z"]


def test_any_figures_give_a_finite_estimate_or_a_refusal():
    rng, made = random.Random(1), 0
    names = [*NAMES.split(), "ci_lower", "ci_upper", "events1", "events2", "baseline"]
    values = [0, 1, 1, -1, 0.5, 2, 3, 30, 30, 0.03, 1e-50, 1e-300, 1e12, 1e50]
    for _ in range(40_000):
        fields = {name: rng.choice(values) for name in rng.sample(names, rng.randint(2, 8))}
        scale, unit = rng.choice(SCALES), rng.choice([None] * 6 + ["ms", "log-ms", "ratio"])
        try:
            row = entered(scale, unit=unit, **fields)
        except EvisynthError:
            continue
        made += 1
        assert math.isfinite(row.estimate), fields
        assert 0 < row.se < math.inf, fields
        find_slips([row], scale)
    assert made > 500


def test_add_asks_on_a_terminal(cli, monkeypatch):
    cli("effect add e --scale ms")
    assert "study: missing" in cli.refusal("add e")
    monkeypatch.setattr(prompts, "on_terminal", lambda: True)
    answers = [
        "Study A",
        "thirty",
        "-30",
        "ci",
        "-50",
        "-10",
        "",
        "11",
        "",
        "12",
        "",
        "",
        "",
        "p. 7",
    ]
    assert "is not a number" in cli("add e", input="\n".join([*answers, ""])).stderr
    cli("add e --study B --estimate 5", input="\n4\n")
    first, second = cli.json("list e")["estimates"]
    assert first["se"] == pytest.approx(9.08684, abs=5e-6)
    assert (first["subjects"], first["location"], second["se"]) == (12, "p. 7", 4)
