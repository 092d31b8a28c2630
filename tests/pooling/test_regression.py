"""Formulas, tests of terms and subgroups, against metafor (data/regression.R) and brute force."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import evisynth
from support import DATA, SHARED, frame, needs_shared, refused

PINNED = json.loads((DATA / "regression.json").read_text())
TABLE = pd.DataFrame(PINNED["table"])
EMPTY_CELL = TABLE.query("task != 'point' or type != 'mismatch'")
M = frame(
    [0.42, 0.10, 0.55, 0.31, -0.05, 0.61, 0.22, 0.48, 0.35],
    [0.20, 0.15, 0.25, 0.18, 0.22, 0.30, 0.12, 0.21, 0.20],
    age=[5, None, 9, 7, 3, 12, 6, None, 8],
    task=["look", "look", "point", "point", "name", "name", "look", "point", "name"],
)


def close(want):
    return pytest.approx(want, rel=1e-5, abs=1e-7)


@pytest.mark.parametrize(
    ("table", "want"),
    [*((TABLE, want) for want in PINNED["regressions"]), (EMPTY_CELL, PINNED["empty_cell"])],
)
def test_formulas_and_tests_match_metafor(table, want):
    result = evisynth.meta(table, method="reml", moderator=want["formula"])
    assert [c.estimate for c in result.coefficients] == close(want["coefficients"])
    assert [c.sd for c in result.coefficients] == close(want["ses"])
    for got, test in zip(result.tests, want["tests"], strict=True):
        assert (got.term, got.df1) == (test["term"], test["df1"])
        assert got.chi_square == close(test["chi_square"])
    assert [result.tests[-1].f, result.tests[-1].p] == close([want["f"], want["p"]])


@pytest.mark.parametrize("formula", PINNED["predictions"])
def test_at_goes_through_the_formula(formula):
    mean = evisynth.meta(TABLE, method="reml", moderator=formula, at="age=12").mean
    assert [mean.estimate, mean.sd] == close(PINNED["predictions"][formula])


@pytest.mark.parametrize("formula", ["task*type", "type/task", "task:type"])
def test_cells_are_their_studies_weighted_means(formula):
    result = evisynth.meta(EMPTY_CELL, method="common", moderator=formula)
    want = [
        np.average(cell.estimate, weights=cell.se**-2)
        for _, cell in EMPTY_CELL.groupby(["task", "type"])
    ]
    assert sorted(level.mean.estimate for level in result.levels) == close(sorted(want))
    with refused("No estimate has task = point with type = mismatch"):
        evisynth.meta(EMPTY_CELL, moderator=formula, at=["task=point", "type=mismatch"])


def test_case_37():
    result = evisynth.meta(M, scale="smd", method="reml", moderator="age")
    assert result.coefficients[1].estimate == pytest.approx(0.06607, abs=1e-5)
    assert "7 studies (leaving out 2 lacking a moderator)" in result.headline
    assert any("age is missing: 'Study 2', 'Study 8'" in note for note in result.notes)
    (test,) = evisynth.meta(M, scale="smd", method="reml", moderator="task").tests
    assert (test.chi_square, test.df1) == (pytest.approx(1.95080, abs=1e-4), 2)


def test_a_terms_bayes_factor_is_that_of_exchangeable_categories():
    def evidence(covariance):
        taus = np.linspace(0, 2, 401)
        each = covariance + np.diag(M.se**2) + 4 + taus[:, None, None] ** 2 * np.eye(9)
        y = M.estimate.to_numpy()
        densities = np.exp(-np.linalg.inv(each) @ y @ y / 2) / np.linalg.det(each) ** 0.5
        return np.trapezoid(densities * stats.halfnorm.pdf(taus, scale=0.3), taus)

    same = np.equal.outer(*[pd.factorize(M.task)[0]] * 2) - 1 / 3
    centred = (centring := np.eye(9) - 1 / 9) @ same @ centring
    options = {"scale": "smd", "tau_prior": "halfnormal(0.3)", "mean_prior": "normal(0,2)"}
    for table in (M, M.replace("look", "zoom")):  # whichever category comes first
        (test,) = evisynth.meta(table, moderator="task", **options).tests
        assert test.bf == pytest.approx(evidence(0.5**2 / 2 * centred) / evidence(0), rel=1e-5)


def test_subgroups_have_their_test_above_the_studies():
    result = evisynth.meta(TABLE, method="reml", subgroup="task")
    assert result.subgroup_test.q == close(PINNED["subgroups"])
    assert result.tests == evisynth.meta(TABLE, method="reml", moderator="task").tests
    assert "Difference between subgroups: F(2" in str(result)
    assert "RevMan's test gives Q(2)" in " ".join(str(result).split())
    spanning = evisynth.meta(TABLE, method="reml", subgroup="task", cluster="lab")
    assert (spanning.subgroup_test, len(spanning.tests)) == (None, 1)


def test_estimates_without_a_subgroup_stay_in_the_mean():
    table = M.assign(task=[None, *M.task[1:]])
    result = evisynth.meta(table, scale="smd", subgroup="task", bias="none")
    assert (result.k, result.subgroups[-1].level) == (9, "not stated")
    assert result.tests[0].df2 == 5


@pytest.mark.parametrize(
    ("moderator", "message"),
    [
        ("0 + task", "no intercept"),
        ("task + (1 | lab)", "random term.*--cluster"),
        ("task *", "ends where a column name should come.*--moderator"),
        ("tsak*type", "no column 'tsak'"),
    ],
)
def test_faulty_formulas(moderator, message):
    with refused(message):
        evisynth.meta(TABLE, moderator=moderator)


def test_a_range_among_numbers_makes_no_categories():
    with refused("is '18-25' for .*factor"):
        evisynth.meta(M[:5].assign(age=[22, 41, 35, "18-25", "~30"]), moderator="age")


def test_figures(tmp_path):
    result = evisynth.meta(TABLE, method="reml", moderator="type*ns(age,2)")
    result.save_html(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "Bubble plot" in page
    assert "Category plot" in page


@needs_shared
def test_interference_by_dependency_and_target_match():
    path = SHARED / "estimates" / "jaeger_2017_interference.csv"
    result = evisynth.meta(path, scale="ms", moderator="dependency*target_type", bias="none")
    means = {level.level: level.mean.estimate for level in result.levels}
    assert means["nonagreement:match"] == pytest.approx(13.29, abs=1)  # the authors' own fit
    assert [test.df1 for test in result.tests] == [3, 1, 2]


def test_one_mixed_cluster_does_not_give_a_moderator_the_rows_degrees_of_freedom():
    table = TABLE.assign(kind=TABLE.lab.factorize()[0] % 2)
    labs = table.lab.nunique()

    def df(**options):
        result = evisynth.meta(table, method="reml", cluster="lab", moderator="kind", **options)
        return result.tests[0].df2

    assert df() == df(cluster_df="contain") == labs - 2
    table.loc[0, "kind"] = 1 - table.kind[0]
    assert df(cluster_df="contain") == len(table) - 2
    assert labs - 2 <= df() <= 1.5 * labs


def test_the_headline_says_which_terms_matter_and_what_the_mean_is_for():
    table = TABLE.assign(estimate=TABLE.estimate + 3 * (TABLE.type == TABLE.type[0]))
    for method, evidence in (("bayes", "Bayes factor"), ("reml", "p <")):
        headline = evisynth.meta(table, moderator="type", method=method, bias="none").headline
        assert "at the average type." in headline
        assert f"show a difference by type ({evidence}" in headline
    notes = evisynth.prior(table, moderator="type", bias="none").notes
    assert any("average type" in note for note in notes)


def test_a_refusal_names_the_moderator_whose_gaps_caused_it():
    table = TABLE.assign(dose=np.where(TABLE.type == TABLE.type[0], TABLE.index, np.nan))
    with refused("every row used.*lack dose"):
        evisynth.meta(table, moderator="type + dose")
