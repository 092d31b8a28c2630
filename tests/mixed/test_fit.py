"""The command as it is used: files, selections, notes, figures and refusals."""

import itertools
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import evisynth
from evisynth.mixed.means import FTest, min_f
from evisynth.render.drawing import text_width
from evisynth.render.figures.fits import replicates
from evisynth.render.figures.trials import residual_plots
from support import refused


def notes_of(*arguments, **options):
    return " ".join(evisynth.fit(*arguments, **options).notes)


def test_the_usual_columns_give_the_maximal_model_in_ms(cli, trials):
    fit = cli.json("fit trials.csv")
    assert (
        fit["formula"] == "log(rt) ~ condition + (1 + condition | subject) + (1 + condition | item)"
    )
    intercept, slope = fit["coefficients"]
    assert (fit["n"], fit["notes"], intercept["name"]) == (384, [], "(Intercept)")
    assert slope["upper"] == pytest.approx(
        slope["estimate"] + stats.t.ppf(0.975, slope["df"]) * slope["sd"]
    )
    for key in ("estimate", "lower", "upper"):
        ends = np.exp(intercept["estimate"] + np.array([0.5, -0.5]) * slope[key])
        assert fit["in_ms"]["effect"][key] == pytest.approx(ends[0] - ends[1])


def test_a_file_as_a_spreadsheet_saves_it_gives_the_same_fit(cli, trials):
    saved = trials.sample(frac=1, random_state=0).rename(
        columns={"subject": "Participant", "rt": "RT (ms)", "condition": "Bedingung"}
    )
    Path("saved.csv").write_text("Study A\n\n" + saved.to_csv(sep=";", decimal=",", index=False))
    fit = cli.json("fit saved.csv --column condition=Bedingung --where 'RT>0.5'")
    assert fit["effect"] == pytest.approx(cli.json("fit trials.csv")["effect"])
    assert fit["scale"] == "log-ms"


def test_zeros_are_refused_with_their_count_and_the_way_out(cli, trials):
    trials.loc[[3, 9], "rt"] = [0, -5]
    trials.to_csv("zeros.csv", index=False)
    message = cli.refusal("fit zeros.csv")
    assert "2 of 384 rows (first at line 5)" in message
    assert '--where "rt>0"' in message
    assert "382 trials (of 384 rows)" in cli("fit zeros.csv --where rt>0").stdout


def test_missing_values_are_counted_and_text_is_refused(trials):
    frame = trials.astype({"rt": object})
    frame.loc[[0, 1], "rt"], frame.loc[[1, 2], "condition"] = None, "NA"
    fit = evisynth.fit(frame)
    assert fit.notes == ("Left out for missing values: 3 rows (2 in rt, 2 in condition).",)
    assert fit.criterion == pytest.approx(evisynth.fit(trials[3:]).criterion)
    frame.loc[7, "rt"] = "41o"
    for where in (None, "rt>0"):
        with refused("row 8, rt: '41o' is not a number"):
            evisynth.fit(frame, where=where)


def test_a_typo_makes_neither_a_factor_nor_a_level(trials):
    frame = trials.assign(length=trials["item"].astype(str))
    frame.loc[5, "length"], frame.loc[6, "condition"] = "5x", "Hard"
    with refused("'5x' is not a number"):
        evisynth.fit(frame, "rt ~ length + (1 | subject)")
    with refused("both 'Hard' and 'hard'"):
        evisynth.fit(frame, contrast=("hard", "mild"))
    frame.loc[6, "condition"] = "hrad"
    with refused(r"'hrad' in only 1 of 384 rows \(first at row 7"):
        evisynth.fit(frame)
    assert len(evisynth.fit(frame, "rt ~ factor(condition) + (1 | subject)").coefficients) == 3


@pytest.mark.parametrize(
    ("where", "query"),
    [
        ({"item": [0, 1, 2, 3]}, "item < 4"),
        (["subject != 3", "rt<=600"], "subject != 3 and rt <= 600"),
        (
            "condition=hard and item<9 or condition=mild and item>2",
            "x > 0 and item < 9 or x < 0 and item > 2",
        ),
    ],
)
def test_where_selects_rows(trials, where, query):
    assert (
        evisynth.fit(trials, where=where).criterion == evisynth.fit(trials.query(query)).criterion
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--where condition=hard,mlid", "no row has 'mlid'"),
        ("--where condition!=filer", "no row has 'filer'"),
        ("--where rt<0", "leaves no row"),
        ("--where condition=hard", "in every row used"),
        ("--where subject=1", "only one level"),
        ("--where region=verb", "no column 'region'"),
        ("--contrast hard easy", "condition has 'hard', 'mild'"),
        ("--contrast hard hard", "one level twice"),
        ("--column time=rt", "'time' is no name"),
        ("--column rt=", "no column named rt"),
        ("--coefficient item", "no predictor 'item'"),
        ("--scale ms --formula 'log(rt) ~ x + (1|item)'", "does not fit log(rt)"),
        ("--formula 'rt ~ x + (1|item)' --scale log-ms", "does not fit rt"),
        ("--study A", "Add --add-to"),
        ("--output trials.csv", "trials.csv"),
        ("--table trials.csv", "would overwrite"),
        ("--output nowhere/fit.html", "folder"),
        ("--save-posterior draws.txt", ".nc"),
        ("--prior 0.1", "is one value"),
        ("--prior 'normal(0,50)'", "Give the prior in log-ms"),
        ("--prior 'normal(0,-1)'", "above 0"),
        ("--prior absent.json", "cannot be read"),
        ("--null nan", "cannot be read"),
        ("--sd-prior 'normal(1,1)'", "centred on 0"),
        ("--correlation-prior 'lkj(0)'", "from 0.5"),
        ("--draws 5", "from 1,000"),
        ("--engine pymc --draws 2000", "Leave it out"),
        ("--bayes --formula 'rt ~ 0 + condition + (1|item)'", "needs an intercept"),
    ],
)
def test_refusals_name_their_cause(cli, trials, options, cause):
    before = Path("trials.csv").read_bytes()
    assert cause in cli.refusal(f"fit trials.csv {options}")
    assert Path("trials.csv").read_bytes() == before


def test_extreme_values_are_named_and_kept(trials):
    trials.loc[[1, 3], "rt"] = [9000, 12000]
    formula = "rt ~ condition + (condition || subject) + (condition || item)"
    fit = evisynth.fit(trials, formula)
    assert (fit.n, fit.extremes.places[0]) == (384, "row 4")
    dropped = [int(place.split()[1]) - 1 for place in fit.extremes.places]
    assert fit.extremes.without.t == pytest.approx(
        evisynth.fit(trials.drop(dropped), formula).effect.t
    )
    assert any("12000 at row 4" in note for note in fit.notes)
    assert any("Consider log(rt)" in note for note in fit.notes)


def test_notes_point_to_likely_slips(trials):
    assert "taken as further trials" in notes_of(trials.iloc[np.tile(trials.index, 2)])
    assert "no by-item slope" in notes_of(trials, "log(rt) ~ x + (x | subject) + (1 | item)")
    assert "no item column" in notes_of(trials.drop(columns="item"))


def test_seconds_are_never_shown_as_ms(trials):
    seconds = trials.assign(rt=trials["rt"] / 1000)
    fit = evisynth.fit(seconds)
    assert fit.in_ms is None
    assert "log(1000 * rt)" in fit.notes[0]
    mended = evisynth.fit(seconds, fit.formula.replace("(rt)", "(1000 * rt)"), scale="log-ms")
    assert mended.in_ms.baseline == pytest.approx(evisynth.fit(trials).in_ms.baseline)


@pytest.mark.parametrize(
    ("name", "scale"), [("RT.ms", "ms"), ("TotalTime", "ms"), ("effort", "effort")]
)
def test_only_a_time_is_taken_for_ms(trials, name, scale):
    assert (
        evisynth.fit(trials.rename(columns={"rt": name}), f"{name} ~ x + (x | subject)").scale
        == scale
    )


def test_the_english_min_f_of_vasishth_2023_is_misprinted():
    """The paper's 83.67 comes from squaring 11.9 and 14.3, which are F values already."""
    right = min_f(FTest.of(11.9, 41), FTest.of(14.3, 15))
    assert (round(right.f, 2), round(right.df), round(right.p, 3)) == (6.50, 48, 0.014)
    assert round(min_f(FTest.of(11.9**2, 41), FTest.of(14.3**2, 15)).f, 2) == 83.67


def test_a_between_subjects_effect_gets_a_two_sample_f1(trials):
    frame = trials.assign(condition=np.where(trials["subject"] < 10, "a", "b"))
    means = frame.groupby("subject")["rt"].mean()
    f1 = evisynth.fit(frame).by_means[1].f1
    assert (f1.p, f1.df) == pytest.approx((stats.ttest_ind(means[:10], means[10:]).pvalue, 22))


def test_a_subject_who_lacks_a_condition_is_counted_out_of_f1(trials):
    f1 = evisynth.fit(trials.query("subject > 0 or x > 0")).by_means[0].f1
    assert (f1.left_out, f1.df, len(f1.effects)) == (1, 22, 23)


def test_a_singular_fit_is_a_plain_result(cli, simulate):
    simulate(sds=(0.3, 0, 0, 0, 0.3), seed=1).to_csv("flat.csv")
    assert cli.json("fit flat.csv")["singular"]
    assert "The fit is singular" in cli("fit flat.csv").stdout


def test_the_report_holds_every_figure_and_keeps_text_as_text(cli, trials):
    trials.replace({"hard": "<script>$x$"}).to_csv("odd.csv", index=False)
    cli("fit odd.csv --bayes --draws 1000 --output fit.html --table fit.md --plot fit.svg")
    page = Path("fit.html").read_text()
    assert page.count("<figure>") == 5
    assert "<script>$" not in page
    assert "&lt;script&gt;$x$" in page
    assert "BF10" in Path("fit.md").read_text()
    assert "Density" in Path("fit.svg").read_text()


def test_the_file_and_a_singular_fit_are_named_before_the_details(cli, trials):
    logs = np.log(trials["rt"])
    flat = np.exp(6 + logs - logs.groupby(trials["item"]).transform("mean"))  # items do not vary
    trials.assign(rt=flat).to_csv("flat.csv", index=False)
    top = cli("fit flat.csv").stdout.partition("The data")[0]
    assert "flat.csv: 384 trials" in top
    assert "Singular fit" in top


def test_the_residual_cloud_is_a_fair_sample():
    residuals = np.random.default_rng(0).normal(size=20_000)
    (sheet,) = residual_plots(np.zeros(len(residuals)), residuals, "ms").laid_out(720, np.inf)
    heights = [y for shape in sheet.shapes if len(shape.points) == 1 for _, y in shape.points]
    ticks = {label.text: label.y for label in sheet.labels if label.anchor == "end"}
    assert np.std(heights[-1000:]) / (ticks["0"] - ticks["2"]) == pytest.approx(0.5, abs=0.035)


@pytest.mark.parametrize("widest", [3e3, 1e5, 1e9])
def test_the_labels_of_a_wide_time_axis_keep_apart(widest):
    times = np.log(np.geomspace(10, widest, 20))
    (sheet,) = replicates(times, [times[None]] * 2, "log-ms").laid_out(720, np.inf)
    ticks = [one for one in sheet.labels if one.anchor == "middle" and one.text[0].isdigit()]
    assert len(ticks) >= 4
    for left, right in itertools.pairwise(ticks):
        assert right.x - left.x > (text_width(left.text) + text_width(right.text)) / 2
