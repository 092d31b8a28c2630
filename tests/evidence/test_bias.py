"""Tests for bias that invent none, and the average over 36 models."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import ndtr

import evisynth
from evisynth.commands.synthesis.options import ModelOptions
from evisynth.commands.synthesis.pooled import pool
from evisynth.pooling.screening import shows_no_bias
from support import DATA, TABLE_A, frame, refused

PINNED = json.loads((DATA / "asymmetry.json").read_text())
NESTED = pd.read_csv(DATA / "reference/three_level.csv")
BEM = frame(
    [0.25, 0.20, 0.26, 0.23, 0.22, 0.15, 0.09, 0.19, 0.42],
    [0.10155, 0.08246, 0.10324, 0.10182, 0.10120, 0.08211, 0.07085, 0.10090, 0.14753],
)


@pytest.fixture(scope="module")
def bem():
    return evisynth.bias(BEM, scale="smd")


def test_bem_gives_the_figures_of_robma(bem):
    found = bem.averaged
    factors = np.exp([found.log_bf_effect, found.log_bf_heterogeneity, found.log_bf_bias])
    assert [*factors, found.mean.estimate] == pytest.approx([0.479, 0.143, 16.3, 0.037], rel=0.03)
    assert found.shows_bias
    assert sum(account.posterior for account in found.accounts) == pytest.approx(1)


def test_the_average_is_the_same_in_any_unit_sign_and_order(bem):
    turned = BEM.assign(estimate=-80 * BEM.estimate, se=80 * BEM.se)[::-1]
    found = evisynth.bias(turned, scale="ms").averaged
    assert found.log_bf_bias == pytest.approx(bem.averaged.log_bf_bias, abs=0.02)
    same_sign = evisynth.bias(turned.assign(estimate=-turned.estimate), scale="ms").averaged
    assert same_sign.log_bf_bias == pytest.approx(bem.averaged.log_bf_bias, rel=1e-7)
    assert same_sign.adjusted_mean.lower == pytest.approx(80 * bem.averaged.adjusted_mean.lower)


def test_papers_and_a_moderator_match_brute_force():
    """By averaging the likelihood over the priors, with each paper's effect on a grid."""
    y, se = (
        np.array([0.45, 0.3, 0.62, 0.41, 0.25, 0.5]),
        np.array([0.2, 0.14, 0.3, 0.2, 0.12, 0.22]),
    )
    x, paper = np.array([-1.0, 1, 0, 1, -1, 0]), np.array([0, 0, 0, 1, 1, 2])
    table = frame(y, se, dose=x, paper=[f"P{n}" for n in paper])
    priors = {"mean_prior": "normal(0.2,0.2)", "tau_prior": "halfnormal(0.1)"}
    options = priors | {"moderator": "dose", "moderator_prior": "normal(0,0.1)", "scale": "other"}
    found = evisynth.bias(table, **options).averaged

    unit, draws = 8 * np.median(se), stats.qmc.Sobol(8, seed=1).random(2**15).T[..., None]
    mean, slope = stats.norm.ppf(draws[0], 0.2, 0.2), stats.norm.ppf(draws[1], 0, 0.1)
    tau, between = stats.halfnorm.ppf(draws[2:4], 0, 0.1)
    nodes, masses = np.polynomial.hermite_e.hermegauss(7)

    def evidence(effect, heterogeneous, steps=(), two_sided=False, power=0):
        centre = effect * mean + slope * x
        if power:
            scale = unit * (1, 5)[power - 1]
            centre = centre + stats.halfcauchy.ppf(draws[4], 0, scale) * (se / unit) ** power
        centre = centre + (between * nodes[:, None, None] if heterogeneous else np.zeros((1, 1, 1)))
        sd = np.hypot(se, heterogeneous * tau)
        increments = stats.expon.ppf(draws[4 : 5 + len(steps)])
        weight = reported = increments[0]
        for p, increment in zip(steps, increments[1:], strict=True):
            limit = stats.norm.isf(p / (1 + two_sided)) * se
            weight = weight + increment * (y > limit)
            chance = ndtr((centre - limit) / sd) + two_sided * ndtr((-centre - limit) / sd)
            reported = reported + increment * chance
        rows = np.exp(-0.5 * ((y - centre) / sd) ** 2) / sd * weight / reported
        shares = masses / masses.sum() if heterogeneous else np.ones(1)
        return np.prod([shares @ rows[..., paper == n].prod(axis=-1) for n in range(3)], 0).mean()

    accounts = [{}, {"steps": [0.05], "two_sided": True}, {"steps": [0.05, 0.1], "two_sided": True}]
    accounts += [{"steps": s} for s in ([0.05], [0.025, 0.05], [0.05, 0.5], [0.025, 0.05, 0.5])]
    accounts += [{"power": 1}, {"power": 2}]
    joint = np.array([[[evidence(e, h, **a) for a in accounts] for h in (0, 1)] for e in (0, 1)])
    joint *= [12, 1, 1, 1, 1, 1, 1, 3, 3]
    want = [
        joint[1].sum() / joint[0].sum(),
        joint[:, 1].sum() / joint[:, 0].sum(),
        joint[..., 1:].sum() / joint[..., 0].sum(),
    ]
    got = np.exp([found.log_bf_effect, found.log_bf_heterogeneity, found.log_bf_bias])
    assert got == pytest.approx(want, rel=0.02)
    posterior = [account.posterior for account in found.accounts]
    assert posterior == pytest.approx(joint.sum(axis=(0, 1)) / joint.sum(), abs=0.005)


def test_power_and_exaggeration_match_simulation(bem):
    effect, study = bem.averaged.adjusted_mean.estimate, bem.studies[0]
    estimates = np.random.default_rng(1).normal(effect, BEM.se[0], 400_000)
    significant = estimates[np.abs(estimates) > 1.959964 * BEM.se[0]]
    assert study.power == pytest.approx(len(significant) / len(estimates), rel=0.01)
    assert study.type_m == pytest.approx(np.abs(significant).mean() / effect, rel=0.01)
    assert study.type_s == pytest.approx((significant < 0).mean(), abs=0.001)


def test_field_case_25_shows_no_bias_with_or_without_its_sample_sizes():
    table = pd.read_csv(DATA / "cases/unbiased_paired.csv")
    studies = evisynth.meta(table, scale="smd-change").studies
    for source in (table, frame([s.estimate for s in studies], [s.se for s in studies])):
        found = evisynth.bias(source, scale="smd-change")
        assert min(found.egger.mixed.p, found.egger.classic.p) > 0.5
        assert found.averaged.log_bf_bias < 0
        for mean in (found.pet_peese.pet, found.trimfill.mean, found.selection.mean):
            assert mean.estimate == pytest.approx(0.5, abs=0.1)
    textbook = evisynth.bias(table, scale="smd-change", likelihood="normal")
    assert textbook.pet_peese.pet.estimate == pytest.approx(-0.008, abs=1e-3)


@pytest.mark.parametrize("sizes", [[30] * 10, range(21, 41, 2)])
def test_an_se_that_follows_its_estimate_by_an_unknown_formula_shows_no_bias(sizes):
    n, order = np.array(sizes), [3, 8, 0, 5, 9, 1, 6, 4, 7, 2]
    g = stats.norm.ppf((np.array(order) + 0.5) / 10, 0.5, 0.2)
    table = frame(g, np.sqrt((0.6 + 0.37 * g**2) / n), subjects=n)
    for source in [table] if np.ptp(n) else [table, table.drop(columns="subjects")]:
        found = evisynth.bias(source, scale="smd").averaged
        assert not found.shows_bias
        assert found.adjusted_mean.estimate == pytest.approx(0.5, abs=0.15)


def test_an_extreme_ratio_keeps_an_se_that_its_study_could_have():
    """Equal studies of 100 and 100 at even odds have an SE of 0.28 if there is no effect."""
    events = np.array([52, 55, 58, 60, 60, 62, 65, 65, 70, 80, 90, 99.5])
    table = frame(2 * np.log(events / (100 - events)), np.sqrt(2 / events + 2 / (100 - events)))
    table.loc[0, "se"] = 0.2
    found = evisynth.bias(table, scale="log-odds", ratios="no")
    assert found.points[1][1:] == pytest.approx(np.full(11, 0.3), abs=0.02)
    assert any("at the pooled effect" in note for note in found.notes)


def test_counts_are_regressed_on_their_size():
    n = np.array([100, 100, 200, 200, 400, 400, 800, 800])
    events = n * np.tile([0.1, 0.2], 4) + [1, -1, 1, 0, -2, 1, 0, 1]
    table = pd.DataFrame({"study": list("abcdefgh")})
    table = table.assign(events1=n * np.tile([0.05, 0.1], 4), n1=n, events2=events, n2=n)
    found = evisynth.bias(table, scale="log-odds")
    assert (found.egger.name, found.egger.mixed.df) == ("Peters", 6)
    y, se = found.points
    line, covariance = np.polyfit(1 / n, y, 1, w=1 / se, cov=True)
    assert found.egger.classic.statistic == pytest.approx(line[0] / covariance[0, 0] ** 0.5)
    assert found.egger.classic.limit.estimate == pytest.approx(line[1])


def test_papers_are_a_level_of_the_tests():
    found = evisynth.bias(NESTED)
    want, papers = PINNED["mixed"], NESTED.paper.nunique()
    assert [found.egger.mixed.slope, found.egger.mixed.statistic] == pytest.approx(want, rel=1e-4)
    assert found.egger.mixed.df == found.egger.classic.df == papers - 2
    assert found.egger.mixed.p == pytest.approx(2 * stats.t.sf(abs(want[1]), papers - 2), rel=1e-4)
    lines = [
        np.polyfit(rest.se, rest.estimate, 1, w=1 / rest.se)
        for paper in (None, *NESTED.paper.unique())
        for rest in [NESTED[NESTED.paper != paper]]
    ]
    jackknife = np.sqrt(((np.array(lines[1:]) - lines[0]) ** 2).sum(axis=0) * (1 - 1 / papers))
    assert found.pet_peese.pet.sd == pytest.approx(jackknife[1])


def test_a_bounded_p_value_is_left_out_of_the_funnel_tests():
    table = pd.read_csv(DATA / "reference/k40.csv")[["study", "estimate", "se"]]
    extra = pd.DataFrame({"study": ["Bounded"], "estimate": [0.6], "p": ["<.05"]})
    found, without = evisynth.bias(pd.concat([table, extra])), evisynth.bias(table)
    assert (found.k, found.egger) == (40, without.egger)
    assert found.studies[-1].significant
    only_bounds = pd.DataFrame({"study": list("abcdef"), "estimate": range(20, 26), "p": "<.05"})
    assert evisynth.bias(only_bounds, scale="ms").averaged is None


def test_the_average_goes_down_the_chain(bem, cli):
    adjusted = bem.averaged.adjusted_mean
    plain = evisynth.meta(BEM, scale="smd")
    assert plain.mean == evisynth.meta(BEM, scale="smd", bias="none").mean
    assert plain.to_dict()["adjusted"]["mean"]["estimate"] == adjusted.estimate
    assert plain.adjusted.log_bf_bias == bem.averaged.log_bf_bias
    assert "averaged over it" in plain.headline
    assert evisynth.meta(BEM, scale="smd", bias="average").mean == adjusted
    assert evisynth.rope(plain, range=(0.1, 0.3)).adjusted.mean.summary == adjusted
    prior = evisynth.prior(plain, of="mean")
    assert prior.informative.estimate == pytest.approx(adjusted.estimate, rel=1e-3)
    assert "averaged over selective reporting" in prior.headline
    for options in ({"bias": "none"}, {"method": "reml"}):
        assert not evisynth.prior(BEM, scale="smd", **options).bias_averaged
    assert evisynth.meta(frame([10, 12, 9, 11], [1, 2, 3, 1.5]), scale="ms").adjusted is None


def test_the_adjusted_answer_matches_brute_force():
    """By averaging the likelihood over its priors, with Jeffreys' for the selection weights."""
    y, se = BEM.estimate.to_numpy(), BEM.se.to_numpy()
    draws = stats.qmc.Sobol(6, seed=1).random(2**16).T[..., None]
    means, sd = stats.norm.ppf(draws[0], 0, 0.3), np.hypot(se, stats.halfnorm.ppf(draws[1], 0, 0.1))
    increments, slope = stats.norm.ppf(draws[2:]) ** 2, stats.halfcauchy.ppf(draws[2])

    def likelihood(mean):
        def unselected(centre):
            return np.exp(-0.5 * ((y - centre) / sd) ** 2).prod(axis=1) / sd.prod(axis=1)

        plain = unselected(mean)
        total = 12 * plain + 3 * (
            unselected(mean + slope * se) + unselected(mean + 5 * slope * se**2)
        )
        for sides, *steps in (
            [2, 0.05],
            [2, 0.1, 0.05],
            [1, 0.05],
            [1, 0.05, 0.025],
            [1, 0.5, 0.05],
            [1, 0.5, 0.05, 0.025],
        ):
            weight = reported = increments[0]
            for limit, increment in zip(
                stats.norm.isf(np.divide(steps, sides)), increments[1:], strict=False
            ):
                chance = ndtr((mean - limit * se) / sd) + (sides - 1) * ndtr(
                    (-mean - limit * se) / sd
                )
                weight, reported = (
                    weight + increment * (y > limit * se),
                    reported + increment * chance,
                )
            total += plain * (weight / reported).prod(axis=1)
        return total

    options = {"scale": "smd", "tau_prior": "halfnormal(0.1)", "bias": "average"}
    weights = likelihood(means)
    mean = np.average(means[:, 0], weights=weights)
    spread = np.average((means[:, 0] - mean) ** 2, weights=weights) ** 0.5
    found = evisynth.meta(BEM, mean_prior="normal(0,0.3)", **options).mean
    assert [found.estimate, found.sd] == pytest.approx([mean, spread], abs=0.02 * spread)
    factor = evisynth.bf(BEM, prior="normal(0,0.3)", **options).comparisons[0]
    assert factor.log_bf10 == pytest.approx(np.log(weights.sum() / likelihood(0).sum()), abs=0.03)


def test_a_report_weighs_the_models_once(monkeypatch):
    plain = evisynth.meta(BEM, scale="smd")
    adjusted = plain.adjusted
    monkeypatch.setattr("evisynth.inference.cubature._laplace", pytest.fail)
    found = evisynth.bias(plain.pooled)
    assert (found.pooled_mean, found.averaged.adjusted_mean) == (plain.mean, adjusted.mean)


def test_influence_under_the_average_fits_again():
    options = {"scale": "smd", "bias": "average", "tau_prior": "halfnormal(0.2)"}
    found = evisynth.influence(BEM[:4], **options).studies[0]
    assert found.mean.upper == pytest.approx(evisynth.meta(BEM[1:4], **options).mean.upper)


def test_the_screen_passes_a_clean_literature_and_stops_a_selected_one():
    rng = np.random.default_rng(2)
    se = rng.uniform(5, 15, 1500)
    table = frame(rng.normal(15, np.hypot(se, 5)), se)
    selected = table[(table.estimate > 1.96 * se) | (rng.random(1500) < 0.3)]
    found = [pool(t[:150], ModelOptions(scale="ms")).model.literature for t in (table, selected)]
    assert list(map(shows_no_bias, found)) == [True, False]


def test_skewed_true_effects_are_not_taken_for_selection():
    rng = np.random.default_rng(1)
    se = rng.uniform(0.1, 0.3, 80)
    table = frame(rng.normal(stats.expon.ppf((np.arange(80) + 0.5) / 80), se), se)
    found = evisynth.bias(table, scale="log-ms").averaged
    assert found.log_bf_bias > math.log(3)
    assert (found.is_skewed, found.shows_bias) == (True, False)
    assert not evisynth.prior(table, scale="log-ms").bias_averaged


def test_what_cannot_be_averaged_is_refused():
    for options, words in (({"method": "reml"}, "--method"), ({"family": "student-t"}, "--family")):
        with refused(words):
            evisynth.meta(TABLE_A, bias="average", **options)
    with refused("needs 3 studies"):
        evisynth.meta(TABLE_A[:2], bias="average")


def test_a_frozen_file_gives_its_options(cli):
    NESTED.assign(year=2000 + NESTED.index % 7).to_csv("t.csv", index=False)
    chosen = (
        "--where 'dose>0' --cluster none --moderator dose --tau-prior halfnormal(0.3) --bias none"
    )
    cli(f"freeze t.csv --scale smd {chosen} --output f.json")
    for command, key in (("bf", "comparisons"), ("influence", "studies"), ("bias", "averaged")):
        typed = chosen.removesuffix(" --bias none") if command == "bias" else chosen
        assert (
            cli.json(f"{command} f.json")[key]
            == cli.json(f"{command} t.csv --scale smd {typed}")[key]
        )


def test_bf_takes_a_frozen_classical_analysis_and_a_frozen_prior(cli):
    TABLE_A.to_csv("t.csv", index=False)
    cli("freeze t.csv --scale ms --method reml --output reml.json")
    assert cli.json("bf reml.json")["comparisons"] == cli.json("bf t.csv --scale ms")["comparisons"]
    assert "--method" in cli.refusal("bf t.csv --scale ms --method reml")
    cli("freeze t.csv --scale ms --mean-prior normal(-10,20) --output prior.json")
    want = cli.json("bf t.csv --scale ms --prior normal(-10,20)")["comparisons"]
    assert cli.json("bf prior.json")["comparisons"] == want
