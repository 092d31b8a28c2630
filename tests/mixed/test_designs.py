"""Designs that are easily misread: regions, measures, fillers, spillover and random terms."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import evisynth
from support import DATA, SHARED, needs_shared, refused

CASES = DATA / "cases"


@pytest.fixture
def regions(simulate, empty_folder):
    """The effect is in the second of three regions."""
    parts = [
        simulate(12, 8, effect=e, seed=i).assign(region=i + 1) for i, e in enumerate((0, 0.6, 0))
    ]
    frame = pd.concat(parts, ignore_index=True)
    frame.to_csv("regions.csv", index=False)
    return frame


def test_regions_are_not_trials(cli, regions):
    fits = cli.json("fit regions.csv")["fits"]
    assert [one["by"] for one in fits] == [{"region": r} for r in "123"]
    alone = [evisynth.fit(regions, where=f"region={r}").effect for r in "123"]
    assert [one["effect"]["p"] for one in fits] == pytest.approx([one.p for one in alone])
    low, middle, high = sorted(one.p for one in alone)
    holm = np.minimum([3 * low, 2 * middle, max(2 * middle, high)], 1)
    assert sorted(one["p_adjusted"] for one in fits) == pytest.approx(holm)
    assert len(evisynth.fit(regions, "log(rt) ~ x + (1 | subject)").fits) == 3
    assert evisynth.fit(regions, by="none").n == 288
    assert evisynth.fit(regions, "log(rt) ~ x * factor(region) + (1 | subject)").n == 288


def test_a_column_that_may_number_regions_or_repetitions(regions):
    with refused("'stretch' tells them apart.*--by stretch"):
        evisynth.fit(regions.rename(columns={"region": "stretch"}))
    assert evisynth.fit(regions.rename(columns={"region": "block"})).n == 288


def test_one_failure_stops_no_other_fit_and_the_page_has_the_figures(cli, regions):
    odd = regions.assign(region=regions["region"].map({1: "pre", 2: "<b>$verb$", 3: "post"}))
    odd.query("region != 'pre' or x > 0").to_csv("odd.csv", index=False)
    result = evisynth.fit("odd.csv", by="region", draws=1000, output="odd.html")
    failed, verb, _ = result.fits
    assert "in every row used" in failed.error
    assert verb.p_adjusted == pytest.approx(2 * verb.effect.p)
    assert "BF10" in result.text()
    assert "pre has no result" in result.text()
    page = Path("odd.html").read_text()
    assert (page.count("<figure>"), "<b>$" in page) == (2, False)


def test_measures_lose_their_zeros_and_count_them(cli, trials):
    frame = trials.rename(columns={"rt": "TFT"}).assign(FPRT=trials["rt"].mask(trials.index < 9, 0))
    frame.to_csv("eyes.csv", index=False)
    first, total = cli.json("fit eyes.csv --measure fprt,TFT")["fits"]
    assert (first["measure"], first["n"], total["n"]) == ("FPRT", 375, 384)
    assert "9 rows in which FPRT is 0" in first["exclusions"][0]
    assert first["effect"]["sd"] == pytest.approx(evisynth.fit(trials[9:]).effect.sd)
    for response, want in (("", "log(TFT)"), ("-1000 / rt", "-1000 / TFT")):
        fits = evisynth.fit(frame, f"{response} ~ x + (1 | item)", measure="TFT").fits
        assert fits[0].formula == f"{want} ~ x + (1 | item)"
    long = frame.melt(["subject", "item", "condition"], ["FPRT", "TFT"], "measure")
    assert [part.effect.sd for part in evisynth.fit(long).fits] == pytest.approx(
        [first["effect"]["sd"], total["effect"]["sd"]]
    )


@needs_shared
def test_field_case_28_all_regions():
    fits = evisynth.fit(SHARED / "trials" / "dillon_2013_e1_all_regions.csv").fits
    critical = evisynth.fit(SHARED / "trials" / "agreement_01_dillon_2013_e1.csv")
    assert len(fits) == 6
    assert fits[4].effect.p == pytest.approx(critical.effect.p)


@pytest.mark.parametrize(
    ("name", "first_item", "contrast"),
    [
        ("filler", 100, ("hard", "mild")),
        ("other", 100, ("hard", "mild")),
        ("F", 100, ()),
        ("Filler2", 0, ()),
    ],
)
def test_field_case_28_fillers_are_left_out(simulate, name, first_item, contrast):
    trials, fillers = simulate(), simulate(24, 30, sds=(0.6, 0, 0.5, 0, 0.6), seed=3)
    fillers = fillers.assign(condition=name, item=fillers["item"] + first_item)
    fit = evisynth.fit(pd.concat([trials, fillers], ignore_index=True), contrast=contrast)
    assert fit.components == evisynth.fit(trials).components
    assert f"720 rows (condition '{name}')" in fit.notes[0]


def test_lag_is_the_region_before_in_any_row_order(regions):
    regions["before"] = regions.groupby(["subject", "item"])["rt"].shift()
    formula = "log(rt) ~ x + {} + (1 | subject)"
    want = evisynth.fit(regions, formula.format("log(before)"), where="region=3")
    for term in ("lag(log(rt))", "log(lag(rt, 1))"):
        found = evisynth.fit(
            regions.sample(frac=1, random_state=0), formula.format(term), where="region=3"
        )
        assert (found.coefficients[2].name, found.criterion) == (
            term,
            pytest.approx(want.criterion),
        )
    assert evisynth.fit(regions, formula.format("lag(rt, 2)")).n == 96
    assert evisynth.fit(regions.drop(index=100), formula.format("lag(rt)")).n == 190
    with refused("no numbered position"):
        evisynth.fit(regions.drop(columns="region"), formula.format("lag(rt)"))
    with refused("cannot tell the trials apart"):
        evisynth.fit(pd.concat([regions] * 2, ignore_index=True), formula.format("lag(rt)"))


def test_the_effect_is_always_given_without_outliers(simulate):
    frame = simulate(seed=5)
    frame.loc[[1, 40, 77], "rt"] *= 6
    fit = evisynth.fit(frame)
    kept = np.abs(fit.points.residuals) <= 3 * fit.points.residuals.std()
    want = evisynth.fit(frame[kept])
    assert (fit.trimmed.n, fit.trimmed.effect.p) == (
        (~kept).sum(),
        pytest.approx(want.effect.p, rel=1e-4),
    )
    assert fit.trimmed.in_ms.estimate == pytest.approx(want.in_ms.effect.estimate)


@needs_shared
def test_gibson_and_wus_effect_rests_on_their_slowest_trials(cli):
    assert "the effect is -4.8 ms" in cli("fit", SHARED / "trials" / "gibson_wu_2013.csv").stdout


def test_field_case_32_row_order_changes_nothing():
    frame = pd.read_csv(CASES / "between_items.csv")
    with refused("condition never varies within one item"):
        evisynth.fit(frame, "log(rt) ~ condition + (condition | subject) + (condition | item)")
    # Here half of the items meet only a and b, and the rest only c and d.
    four = frame["condition"] + ((frame["subject"] + frame["item"]) % 2).astype(str)
    for own, formula, contrast in (
        (frame, "log(rt) ~ condition + (condition | subject) + (0 + condition | item)", ()),
        (
            frame.assign(condition=four),
            "log(rt) ~ condition + (1 | subject) + (condition | item)",
            ("a0", "b0"),
        ),
    ):
        orders = (own, own[::-1], *(own.sample(frac=1, random_state=i) for i in range(3)))
        found = [evisynth.fit(order, formula, contrast=contrast).effect.p for order in orders]
        assert found == pytest.approx([found[0]] * 5, rel=1e-4)


def test_field_case_33_one_item_to_a_condition():
    with refused("item is confounded with 'condition'"):
        evisynth.fit(CASES / "two_stories.csv")


def test_field_case_34_factors_in_random_terms_are_lme4s():
    path = CASES / "factor_slopes.csv"
    a = evisynth.fit(path, "y ~ a + b + (1 + a:b | subject)").coefficients[1]
    assert (round(a.sd, 3), round(a.df, 1)) == (0.186, 24.6)
    fit = evisynth.fit(path, "y ~ a + (1 | subject) + (0 + a | subject)", method="ml")
    assert round(fit.criterion, 2) == 945.47


def test_a_subject_spelt_two_ways_is_not_counted_twice(trials):
    frame = trials.assign(subject="s" + trials["subject"].astype(str))
    assert evisynth.fit(frame.replace({"s2": "S1"})).random[0].levels == 24
    frame.loc[:5, "subject"] = "S0"
    with refused("both 'S0' and 's0'"):
        evisynth.fit(frame)


def test_effects_with_different_names_are_still_one_family(regions):
    regions.loc[regions["region"] == 2, "condition"] += "er"
    verb = evisynth.fit(regions, by="region").fits[1]
    assert verb.p_adjusted == pytest.approx(3 * verb.effect.p)


def test_factors_with_the_same_levels_keep_their_own_effects(trials):
    long = trials.item // 2 % 2 == 0
    frame = trials.drop(columns=["condition", "x"]).assign(
        a=np.where(trials.x > 0, "yes", "no"), b=np.where(long, "yes", "no")
    )
    fit = evisynth.fit(frame, "log(rt) ~ a * b + (1 | subject)", contrast=("a=yes", "no"))
    assert [one.name for one in fit.effects[:2]] == ["a=yes minus a=no", "b=no minus b=yes"]
    in_ms = sum(c.natural.estimate * (0.5 if "a=yes" in c.name else -0.5) for c in fit.cells)
    assert fit.in_ms.effect.estimate == pytest.approx(in_ms)
    upper = frame.assign(b=frame.b.str.upper())
    fit = evisynth.fit(upper, "log(rt) ~ a * b + (1 | subject)", contrast=("YES", "NO"))
    assert fit.effect.name == "YES minus NO"


def test_times_that_are_logs_already_and_words_as_items(trials):
    want = evisynth.fit(trials)
    logged = trials.assign(rt=np.log(trials.rt), word="w" + trials.item.astype(str))
    found = evisynth.fit(logged.drop(columns="item"))
    assert found.formula == "rt ~ condition + (1 + condition | subject) + (1 + condition | word)"
    assert found.in_ms.effect.estimate == pytest.approx(want.in_ms.effect.estimate)
    assert "word" not in evisynth.fit(logged.drop(columns="item"), column="item=").formula
    assert evisynth.fit(trials.assign(rt=trials.rt / 60)).formula.startswith("log(rt)")  # seconds


def test_responses_that_are_words_or_counts_are_refused_with_a_remedy(trials):
    words = trials.assign(speed=pd.qcut(trials.rt, 3, ["fast", "usual", "slow"]).astype(str))
    with refused("'fast', 'slow', 'usual'.*--order"):
        evisynth.fit(words, "speed ~ condition + (1 | subject)")
    with refused("one row for each trial"):
        evisynth.fit(trials, "cbind(x, 10 - x) ~ condition + (1 | subject)")


def test_words_between_regions_split_no_region_by_position(simulate):
    frame = simulate(12, 8)
    words = [frame.assign(position=n + (frame.x > 0), region=None) for n in (0, 2, 4)]
    words += [frame.assign(position=6 + (frame.x > 0), region="verb")]
    words += [simulate(12, 8, seed=1).assign(position=9, region="end")]
    fits = evisynth.fit(pd.concat(words, ignore_index=True)).fits
    assert [(one.by, one.n) for one in fits] == [({"region": r}, 96) for r in ("verb", "end")]


def test_without_correlations_a_weighted_contrast_has_its_own_slope(simulate):
    frame = simulate(sds=(0.3, 0.4, 0.1, 0.3, 0.2))
    cell = (frame.subject + frame.item) % 4
    frame["condition"] = cell.map(dict(enumerate("cadb")))  # x is a and b against c and d
    frame = frame.assign(ab=cell.map({1: 0.5, 3: -0.5}), cd=cell.map({0: 0.5, 2: -0.5})).fillna(0)

    def formula(terms):
        return f"log(rt) ~ {terms} + ({terms} || subject) + ({terms} || item)"

    found = evisynth.fit(frame, formula("condition"), weights="a=1/2,b=1/2,c=-1/2,d=-1/2").effect
    want = evisynth.fit(frame, formula("x + ab + cd")).effect
    assert (found.estimate, found.sd, found.df) == pytest.approx((want.estimate, want.sd, want.df))


def test_the_conditions_that_simulate_names_are_compared(trials):
    cell = (trials.subject + trials.item) % 4
    frame = trials.assign(condition=cell.map(dict(enumerate(["a_long", "b_short", "c", "d"]))))
    assert evisynth.fit(frame).effect.name == "a_long minus b_short"
    lettered = evisynth.fit(frame.assign(condition=frame.condition.str[0]))
    assert lettered.effect is None
    assert "The overall tests give: condition, F(3, " in str(lettered)


def test_regions_fitted_side_by_side_are_those_fitted_in_turn(regions, monkeypatch):
    regions.loc[regions.region == 2, "condition"] = "hard"
    want = evisynth.fit(regions, by="region").fits
    monkeypatch.setattr("evisynth.commands.fit.fit._MANY_TRIALS", 0)
    found = evisynth.fit(regions, by="region").fits
    assert [(one.effect, one.error) for one in found] == [(one.effect, one.error) for one in want]
    assert [bool(one.error) for one in found] == [False, True, False]
