"""Defaults that know the scale, the papers and where an SE came from."""

import json

import numpy as np
import pandas as pd
import pytest

import evisynth
from support import AGREEMENT, DATA, TABLE_A, frame, refused

ARMS = json.loads((DATA / "counts.json").read_text())["arms"]
NESTED = pd.read_csv(DATA / "reference" / "three_level.csv")


def numbers(summary):
    return [summary.estimate, summary.sd, summary.lower, summary.upper]


@pytest.mark.parametrize("method", ["bayes", "reml", "ml"])
def test_papers_are_a_level_by_default(method):
    default, named, none, unnamed = (
        evisynth.meta(table, method=method, **options)
        for table, options in (
            (NESTED, {}),
            (NESTED, {"cluster": "paper"}),
            (NESTED, {"cluster": "none"}),
            (NESTED.drop(columns="paper"), {}),
        )
    )
    assert numbers(default.mean) == pytest.approx(numbers(named.mean))
    assert [tau.level for tau in default.taus] == ["estimate", "paper"]
    assert none.mean == unnamed.mean == evisynth.meta(NESTED, method=method, independent=True).mean
    assert none.mean.sd < default.mean.sd


@pytest.mark.parametrize(
    ("columns", "papers"),
    [
        ({"paper": list("aaaaa")}, None),
        ({"paper": list("abcde")}, None),
        ({"paper": list("aabcd"), "sample": list("11111")}, None),
        ({"paper": [None, None, "a", "A ", "b"]}, 4),
        ({"paper": list("aabbc"), "sample": ["1", "shared:x", "shared:x", "2", "1"]}, 2),
    ],
)
def test_papers_need_to_be_several_and_to_hold_several_samples(columns, papers):
    result = evisynth.meta(TABLE_A.assign(**columns))
    assert (result.n_papers, len(result.taus)) == (papers, 2 if papers else 1)


def test_a_moderator_that_takes_up_the_papers_replaces_their_level():
    table = TABLE_A.assign(paper=list("aaabb"), language=list("xxxyy"))
    assert evisynth.meta(table, moderator="paper").tau_cluster is None
    assert evisynth.meta(table, moderator="language", method="reml").tau_cluster is None
    assert evisynth.meta(table, moderator="language").tau_cluster is not None


@pytest.mark.parametrize("method", ["dl", "pm", "common"])
def test_a_method_without_levels_stays_textbook_and_gives_the_papers_answer_too(method):
    result = evisynth.meta(NESTED, method=method)
    assert result.mean == evisynth.meta(NESTED.drop(columns="paper"), method=method).mean
    assert result.mean_with_papers == evisynth.meta(NESTED, method="reml").mean
    assert "with papers as a level" in result.headline


def test_field_case_30_two_clusters_are_both_used():
    result = evisynth.meta(AGREEMENT, cluster=["paper", "language"], method="reml")
    assert [tau.level for tau in result.taus] == ["estimate", "paper", "language"]
    with refused("cannot be one of several levels"):
        evisynth.meta(AGREEMENT, cluster=["paper", "none"])


def test_field_case_26_one_authors_trials_are_three_samples():
    table = frame([1, 3, 2], [1, 1, 1], study="Elm", year=[1989, 1993, 1998])
    assert evisynth.meta(table, method="common").mean.sd == pytest.approx(3**-0.5)
    assert evisynth.meta(table.assign(year=1989), method="common").k == 1


def test_field_case_27_arms_that_share_a_control_match_metafor():
    table = pd.DataFrame(ARMS["table"])
    assert ARMS["correlation"] == pytest.approx(0.49, abs=0.005)
    for labelled in (table, table.drop(columns="paper")):
        common = evisynth.meta(labelled, method="common")
        assert [common.mean.estimate, common.mean.sd] == pytest.approx(ARMS["common"])
        assert any("0.49" in note for note in common.notes)
    nested = evisynth.meta(table, method="reml", moderator="dose").coefficients
    assert [c.estimate for c in nested] == pytest.approx(ARMS["coef"], rel=1e-4)
    assert [c.sd for c in nested] == pytest.approx(ARMS["se"], rel=1e-4)
    assert evisynth.meta(table, method="dl", moderator="dose").k == 6
    for options in ({"independent": True}, {"shared_controls": "ignore"}):
        assert evisynth.meta(table, **options).k == 6


def test_the_control_may_be_the_first_group():
    table = pd.DataFrame(ARMS["table"])
    swapped = table.rename(columns=lambda name: name.translate(str.maketrans("12", "21")))
    assert evisynth.meta(swapped, method="common").mean.sd == pytest.approx(ARMS["common"][1])


def test_the_prior_on_tau_does_not_narrow_as_a_study_gets_precise():
    for se in (0.3, 0.01):
        result = evisynth.meta(frame([0.4], [se]), scale="smd")
        assert result.priors["tau"] == "halfnormal(0.25)"
        assert result.mean.sd == pytest.approx(np.hypot(se, 0.25))


def test_one_study_in_an_unknown_unit_gives_its_own_interval():
    result = evisynth.meta(TABLE_A[:1], save_posterior="one.nc")
    assert numbers(result.mean) == pytest.approx(numbers(result.studies[0].observed))
    assert "own interval" in result.headline
    with refused("nothing to sample"):
        evisynth.meta(TABLE_A[:1], engine="pymc")


def test_no_heterogeneity_is_the_common_effect():
    for command, pick in (
        (evisynth.meta, lambda r: r),
        (evisynth.influence, lambda r: r.studies[2]),
    ):
        bayes, common = (
            pick(command(TABLE_A, **o)) for o in ({"tau_prior": "none"}, {"method": "common"})
        )
        assert numbers(bayes.mean) == pytest.approx(numbers(common.mean))


def test_options_restore_the_first_releases_defaults():
    result = evisynth.meta(AGREEMENT, cluster="none", tau_prior="scaled", likelihood="normal")
    mean = result.in_ms.mean
    assert [round(x, 1) for x in (mean.estimate, mean.lower, mean.upper)] == [-22.5, -31.4, -14.0]


@pytest.mark.parametrize(
    ("scale", "columns", "variance"),
    [
        ("smd-change", {"n": 12, "r": 0.5}, lambda g: 1 / 12 + g**2 / 24),
        ("smd", {"n1": 12, "n2": 20}, lambda g: 1 / 12 + 1 / 20 + g**2 / 64),
        ("smd", {"n": 12, "r": 0.6}, lambda g: 0.8 / 12 + g**2 * 1.36 / 48),
        ("smd", {"n": 12, "sd_diff": 0.8**0.5}, lambda g: 0.8 / 12 + g**2 * 1.36 / 48),
    ],
)
def test_studies_of_one_size_weigh_the_same_whatever_they_found(scale, columns, variance):
    table = pd.DataFrame({"study": list("abcd"), "mean1": [0.1, 0.5, 0.9, 1.7]})
    table = table.assign(mean2=0.0, sd1=1.0, sd2=1.0, **columns)
    options = {"scale": scale, "tau_prior": "none", "independent": True}
    result = evisynth.meta(table, **options)
    average = np.mean([study.estimate for study in result.studies])
    assert numbers(result.mean)[:2] == pytest.approx([average, (variance(average) / 4) ** 0.5])
    textbook = evisynth.meta(table, likelihood="normal", **options).mean.estimate
    assert textbook == pytest.approx(
        result.pooled.varied(method="common", tau_prior=None).mean.estimate
    )
    assert textbook < average - 0.02


@pytest.mark.parametrize(("se", "is_replaced"), [(np.hypot(0.2, 0.1), True), (0.6, False)])
def test_a_stated_se_is_replaced_only_where_the_sample_size_accounts_for_it(se, is_replaced):
    table = frame([0.1, 2**0.5], [0.2, se], subjects=100)
    first, second = evisynth.meta(table, scale="smd").pooled.model.data.se
    assert second == pytest.approx(first if is_replaced else se)


@pytest.mark.parametrize("method", ["bayes", "reml"])
def test_a_bounded_p_value_does_not_set_the_weight(method):
    table = frame([10, 15, 12, 60, 21], [9, 11, 13, None, None], p=[None] * 3 + ["<.05"] * 2)
    bound = 21 / 1.959964
    got, want = (
        evisynth.meta(t, method=method, **o).mean
        for t, o in ((table, {}), (frame(table.estimate, [9, 11, 13, 11, bound]), {}))
    )
    assert numbers(got) == pytest.approx(numbers(want), rel=1e-6)
    assert evisynth.meta(table, method=method, likelihood="normal").mean.estimate < got.estimate
