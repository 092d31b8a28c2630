"""Two-by-two tables: against metafor, and against the exact likelihood on a grid."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import evisynth
from evisynth.pooling.counts import Tables
from support import DATA, TABLE_A, refused

PINNED = json.loads((DATA / "counts.json").read_text())
COLUMNS = ["events1", "n1", "events2", "n2"]
SCALES = {"odds": "log-odds", "risk": "log-ratio"}


def trials(cells, **columns):
    table = pd.DataFrame(cells, columns=COLUMNS)
    return table.assign(**{"study": [f"Trial {n}" for n in table.index]} | columns)


RARE, COMMON = trials(PINNED["rare"]["table"]), trials(PINNED["common"]["table"])


def simulated(k, risk, effect, tau, ratio=1):
    rng = np.random.default_rng(k)
    n = rng.integers(50, 200, k)
    treated = special.expit(special.logit(risk) + rng.normal(effect, tau, k))
    return trials(
        np.column_stack([rng.binomial(n, treated), n, rng.binomial(n * ratio, risk), n * ratio])
    )


def hypergeometric(effects, events1, n1, events2, n2):
    events = events1 + events2
    possible = np.arange(max(0, events - n2), min(events, n1) + 1)
    central = stats.hypergeom.logpmf(possible, n1 + n2, events, n1)
    return events1 * effects - special.logsumexp(central + possible * effects[:, None], axis=1)


@pytest.mark.parametrize("name", ["rare", "common"])
@pytest.mark.parametrize("fit", ["mh_odds", "mh_risk", "peto_odds", "common_odds", "dl_odds"])
def test_classical_methods_match_metafor(name, fit):
    method, measure = fit.split("_")
    want = PINNED[name][fit]
    got = evisynth.meta(trials(PINNED[name]["table"]), scale=SCALES[measure], method=method)
    assert [got.mean.estimate, got.classical.wald_se] == pytest.approx(
        [want["estimate"], want["se"]]
    )
    assert [got.heterogeneity.q, got.heterogeneity.df] == pytest.approx([want["q"], want["df"]])


@pytest.mark.parametrize("name", ["rare", "common"])
def test_the_mantel_haenszel_risk_difference_matches_metafor(name):
    want = PINNED[name]["mh_difference"]
    cells = pd.DataFrame(PINNED[name]["table"]).to_numpy(float)
    assert Tables("difference", cells).mantel_haenszel() == pytest.approx(
        (want["estimate"], want["se"] ** 2)
    )


def test_mantel_haenszel_without_each_trial_matches_metafor():
    studies = evisynth.influence(COMMON, scale="log-odds", method="mh").studies
    assert [s.mean.estimate for s in studies] == pytest.approx(PINNED["common"]["mh_without_each"])


def test_field_case_24_trials_with_no_events():
    assert evisynth.meta(RARE, scale="log-odds", method="mh").mean.estimate == pytest.approx(
        -1.13020, abs=1e-5
    )
    result = evisynth.meta(RARE, scale="log-odds")
    assert -1.6 < result.mean.estimate < -1.4
    assert (result.k, result.n_without_events) == (3, 3)
    assert "leaving out 3 without events" in result.headline


@pytest.mark.parametrize("scale", SCALES.values())
@pytest.mark.parametrize(
    "options", [{}, {"likelihood": "normal"}, *({"method": m} for m in ("reml", "pm", "mh"))]
)
def test_a_trial_with_no_events_carries_no_weight_in_any_method(scale, options):
    whole, informative = (
        evisynth.meta(table, scale=scale, **options) for table in (RARE, RARE[RARE.events2 > 0])
    )
    assert whole.mean == informative.mean


@pytest.mark.parametrize(
    "cells", [(1, 50, 6, 150), (0, 60, 5, 180), (7, 10, 3, 12), (90, 400, 0, 9)]
)
def test_the_likelihoods_are_the_conditional_and_the_profile_one(cells):
    effects = np.linspace(-3, 3, 7)
    a, n1, c, n2 = cells
    odds, risk = (
        Tables(measure, np.array([cells], float)).log_likelihood(effects[None])[0]
        for measure in SCALES
    )
    assert np.ptp(odds - hypergeometric(effects, *cells)) < 0.05

    def profile(ratio):
        return -optimize.minimize_scalar(
            lambda p: -stats.binom.logpmf([a, c], [n1, n2], [ratio * p, p]).sum(),
            bounds=(0, min(1, 1 / ratio)),
            options={"xatol": 1e-10},
        ).fun

    assert np.ptp(risk - list(map(profile, np.exp(effects)))) < 1e-4


EFFECTS, TAUS = np.linspace(-12, 8, 401), np.arange(0.05, 4, 0.1)
SPARSE = simulated(20, 0.01, -0.7, 0.3, 3)


def smoothing(tau):
    """From a likelihood over EFFECTS to that of their mean."""
    kernel = np.exp(-0.5 * ((EFFECTS - EFFECTS[:, None]) / tau) ** 2)
    return kernel / kernel.sum(axis=1, keepdims=True)


def exact_likelihoods(table):
    logs = np.array([hypergeometric(EFFECTS, *row) for row in table[COLUMNS].to_numpy()])
    return np.exp(logs - logs.max(axis=1, keepdims=True)).T


def assert_matches(summary, values, mass, within=0.02):
    """In posterior SDs; 2.5 times as much for the limits."""
    mass = mass / mass.sum()
    mean = mass @ values
    sd = np.sqrt(mass @ (values - mean) ** 2)
    limits = np.interp([0.025, 0.975], mass.cumsum() - mass / 2, values)
    assert [summary.estimate, summary.sd] == pytest.approx([mean, sd], abs=within * sd)
    assert [summary.lower, summary.upper] == pytest.approx(limits, abs=2.5 * within * sd)


@pytest.mark.parametrize(
    "table",
    [RARE, COMMON, SPARSE, simulated(12, 0.2, 0.8, 0.8)],
    ids=["rare", "common", "unequal arms", "heterogeneous"],
)
def test_the_posterior_matches_the_exact_likelihood_on_a_grid(table):
    own = exact_likelihoods(table)
    mass = sum((smoothing(tau) @ own).prod(axis=1) * stats.norm.pdf(tau) for tau in TAUS)
    result = evisynth.meta(table, scale="log-odds", tau_prior="halfnormal(1)")
    assert_matches(result.mean, EFFECTS, mass)
    log_bf = np.log(0.05 * mass @ stats.norm.pdf(EFFECTS) / np.interp(0, EFFECTS, mass))
    got = evisynth.bf(result, prior="normal(0,1)").comparisons[0]
    assert got.log_bf10 == pytest.approx(log_bf, abs=0.05)


@pytest.mark.parametrize("events", [(0, 5), (1, 8), (0, 12)])
def test_one_sparse_trial_has_its_exact_bayes_factor(events):
    table = trials([[events[0], 50, events[1], 50]])
    own = exact_likelihoods(table)[:, 0]
    log_bf = np.log(0.05 * own @ stats.norm.pdf(EFFECTS) / np.interp(0, EFFECTS, own))
    got = evisynth.bf(table, scale="log-odds", prior="normal(0,1)").comparisons[0]
    assert got.log_bf10 == pytest.approx(log_bf, abs=0.05)


def test_with_papers_it_is_close():
    """The correction takes each row on its own, and so is no longer exact."""
    own, taus = exact_likelihoods(SPARSE), np.arange(0.1, 4, 0.2)
    kernels = np.array([smoothing(tau) for tau in taus])
    of_papers = (kernels @ own).reshape(len(taus), -1, 5, 4).prod(axis=-1)
    joint = np.array([(kernel @ of_papers).prod(axis=-1) for kernel in kernels])
    mass = np.einsum("i,j,ijm->m", stats.norm.pdf(taus), stats.norm.pdf(taus), joint)
    table = SPARSE.assign(paper=np.repeat(list("abcde"), 4))
    result = evisynth.meta(table, scale="log-odds", tau_prior="halfnormal(1)")
    assert_matches(result.mean, EFFECTS, mass, within=0.04)


def test_with_a_moderator_it_is_close():
    own = exact_likelihoods(SPARSE)
    given = np.array([smoothing(tau) @ own for tau in TAUS]).reshape(len(TAUS), -1, 2, 10).prod(-1)
    joint = (stats.norm.pdf(TAUS) * given[..., 0].T) @ given[..., 1]
    table = SPARSE.assign(kind=np.repeat(list("ab"), 10))
    result = evisynth.meta(table, scale="log-odds", tau_prior="halfnormal(1)", at="kind=a")
    assert_matches(result.mean, EFFECTS, joint.sum(axis=1), within=0.04)
    steps = np.arange(-200, 201)
    assert_matches(
        result.coefficients[1], 0.05 * steps, np.array([joint.trace(n) for n in steps]), within=0.04
    )


@pytest.mark.parametrize("k", [8, 40])
def test_leaving_out_a_table_equals_refitting(k):
    table, options = (
        simulated(k, 0.05, -0.5, 0.3),
        {"scale": "log-odds", "tau_prior": "halfnormal(1)"},
    )
    most = max(evisynth.influence(table, **options).studies, key=lambda study: abs(study.shift))
    refit = evisynth.meta(table[table.study != most.study], **options).mean
    assert [most.mean.estimate, most.mean.lower] == pytest.approx(
        [refit.estimate, refit.lower], abs=0.05 * refit.sd
    )


@pytest.mark.parametrize("scale", SCALES.values())
def test_counts_that_are_printed_the_other_way_round_give_the_same(scale):
    swapped = COMMON.assign(reversed=False)
    swapped.loc[::2, COLUMNS] = COMMON.loc[::2, COLUMNS[2:] + COLUMNS[:2]].to_numpy()
    swapped.loc[::2, "reversed"] = True
    for method in ("bayes", "mh"):
        first, second = (
            evisynth.meta(t, scale=scale, method=method).mean for t in (COMMON, swapped)
        )
        assert [second.estimate, second.sd] == pytest.approx([first.estimate, first.sd])


def test_no_events_in_one_arm_gives_a_finite_answer_by_a_stated_prior():
    table = trials([(0, 50, 6, 50), (0, 80, 4, 80), (0, 40, 7, 40)])
    result = evisynth.meta(table, scale="log-odds")
    assert result.priors["mean"] == "normal(0, 2.82)"
    assert -9 < result.mean.lower < result.mean.upper < -1
    with refused("0 or infinite"):
        evisynth.meta(table, scale="log-odds", method="mh")


def test_a_category_with_no_events_in_one_arm_gives_a_finite_slope():
    table = RARE.assign(kind=["a", "b", "a", "a", "b", "a"])
    result = evisynth.meta(
        pd.concat([table, COMMON[:3].assign(kind="a", study=list("xyz"))]),
        scale="log-odds",
        moderator="kind",
    )
    assert result.priors["slopes"] == "normal(0, 2.82)"
    assert -8 < result.coefficients[1].lower < result.coefficients[1].estimate < 0


def test_counts_beside_an_adjusted_estimate_are_not_used():
    adjusted = COMMON[:5].assign(estimate=[0.3, 0.5, 0.1, 0.4, 0.9], se=0.3)
    first, second = (
        evisynth.meta(t, scale="log-odds", ratios="no")
        for t in (adjusted, adjusted.drop(columns=COLUMNS))
    )
    assert first.mean == second.mean


@pytest.mark.parametrize(
    ("table", "options", "reason"),
    [
        (RARE[:2], {}, "No trial has an event"),
        (TABLE_A.assign(estimate=-0.2, se=0.1), {"method": "mh"}, "needs each trial's counts"),
        (COMMON, {"method": "peto", "scale": "log-ratio"}, "pools log-odds"),
        (COMMON.assign(x=range(7)), {"method": "mh", "moderator": "x"}, "no moderators"),
        (COMMON.assign(sample=list("aabcdef")), {"method": "mh"}, "independent tables"),
    ],
)
def test_refusals(table, options, reason):
    with refused(reason):
        evisynth.meta(table, **{"scale": "log-odds"} | options)


@pytest.mark.parametrize("method", ["bayes", "mh", "peto"])
def test_arms_that_share_a_control_are_one_table(method):
    others = [(9, 60, 14, 62), (20, 90, 31, 88)]
    labels = ["Ash 2004 (low dose)", "Ash 2004 (high dose)", "Birch 2009", "Cedar 2011"]
    arms = trials([(4, 30, 11, 31), (0, 29, 11, 31), *others], study=labels)
    options = {"tau_prior": "halfnormal(0.5)"} if method == "bayes" else {}
    first, second = (
        evisynth.meta(table, scale="log-odds", method=method, **options).mean
        for table in (arms, trials([(4, 59, 11, 31), *others]))
    )
    assert [first.estimate, first.sd] == pytest.approx([second.estimate, second.sd], rel=1e-3)


def test_equal_control_counts_in_different_trials_are_chance():
    cells = [(4, 30, 1, 30), (2, 30, 1, 30), (3, 30, 1, 30)]
    for labels in (["Ash 2004", "Ash 2007", "Birch 2004"], ["Study 1", "Study 2", "Study 3"]):
        assert evisynth.meta(trials(cells, study=labels), scale="log-odds").k == 3


@pytest.mark.parametrize(
    ("scale", "columns", "exact"),
    [
        ("logit", {"events": [0, 2, 1, 5], "n": [20, 31, 40, 55]}, stats.beta(8, 138)),
        (
            "log-rate",
            {"events": [0, 2, 1, 5], "time": [20, 31, 40, 55]},
            stats.gamma(8, scale=1 / 146),
        ),
        (
            "log-rate-ratio",
            {
                "events1": [0, 2, 0, 5],
                "events2": [0, 7, 4, 6],
                "time1": [1, 2, 3, 4],
                "time2": [1, 2, 3, 4],
            },
            stats.betaprime(7, 17),
        ),
    ],
)
def test_proportions_and_rates_have_their_conjugate_posteriors(scale, columns, exact):
    table = pd.DataFrame({"study": list("abcd")} | columns)
    mean = evisynth.meta(table, scale=scale, tau_prior="none").mean
    link = special.logit if scale == "logit" else np.log
    assert [mean.lower, mean.upper] == pytest.approx(link(exact.interval(0.95)), abs=0.02 * mean.sd)


def test_ratios_lead_the_result():
    result = evisynth.meta(RARE.assign(kind=list("ababba")), scale="log-ratio", subgroup="kind")
    assert result.natural.unit == "risk ratio"
    assert result.natural.mean.upper == pytest.approx(np.exp(result.mean.upper))
    assert "the mean is a risk ratio of 0.2" in result.headline
    assert [group.k for group in result.subgroups] == [2, 1]


def test_huge_studies_at_the_ceiling_match_the_grid():
    events, n = np.array([628_141, 51_742, 99_655]), np.array([641_005, 51_742, 99_655])
    table = pd.DataFrame({"study": list("abc"), "events": events, "n": n})
    means, taus = np.linspace(-10, 30, 401), np.arange(1, 16, 0.25)
    effects = np.linspace(0, 70, 701)
    density = stats.norm.pdf(effects, means[:, None, None], taus[:, None])
    at_ceiling = density @ np.exp(special.log_expit(effects)[:, None] * n[1:])
    first = stats.norm.pdf(special.logit(events[0] / n[0]), means[:, None], taus)
    mass = (first * at_ceiling.prod(axis=-1)) @ stats.norm.pdf(taus, 0, 3)
    result = evisynth.meta(table, scale="logit", tau_prior="halfnormal(3)")
    assert_matches(result.mean, means, mass, within=0.04)
