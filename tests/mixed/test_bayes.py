import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp

import evisynth
from evisynth import Distribution
from evisynth.commands.fit import bayes as fit_bayes
from evisynth.commands.fit.options import FitOptions
from evisynth.commands.fit.reading import read_model, read_trials
from evisynth.commands.fit.request import Request
from evisynth.inference import nuts, proposal, weights
from evisynth.mixed import marginal
from evisynth.mixed.bayes_model import BayesModel
from evisynth.mixed.cross_products import CrossProducts
from evisynth.mixed.focus import focus_of
from evisynth.mixed.posterior import PoorWeightsError, importance_engine, posteriors
from evisynth.mixed.predictive import random_effects
from evisynth.mixed.priors import Priors
from evisynth.mixed.reml import fit_products
from support import SHARED, needs_shared

MILD = Distribution.normal(0, 0.1)


def model_of(frame, formula="y ~ x + (x | subject) + (x | item)"):
    frame = frame if "y" in frame else frame.assign(y=np.log(frame["rt"]))
    request = Request.of(FitOptions(trials=frame, formula=formula))
    design = read_model(request, read_trials(request), []).design
    products = CrossProducts.of(design.response, design.fixed, design.groupings)
    return BayesModel(design, products, fit_products(products), focus_of(design, None), Priors())


def dense_covariance(design, covariance, residual):
    v = residual**2 * np.eye(len(design.response))
    for g, span in zip(design.groupings, design.random_spans, strict=True):
        v += g.columns @ covariance[span, span] @ g.columns.T * (g.codes[:, None] == g.codes)
    return v


# Null, alternative, and the authors' saved BF10 and posterior in ms (Vasishth 2023, Table 2).
TABLE_2 = {
    "grodner_gibson_2005_e1": [
        ("0", "normal(0, 0.1)", 4.548, 35.5, 2.3, 69.2),
        ("0", "normal(0, 1)", 0.955, 44.9, 7.9, 84.7),
        ("0", "normal(0.02, 0.01)", 2.443, 8.2, 1.5, 15.1),
        ("normal(0, 0.01)", "normal(0.02, 0.01)", 2.186, 8.3, 1.6, 15.1),
    ],
    "gibson_wu_2013": [
        ("0", "normal(0, 0.1)", 0.952, -23.9, -66.0, 17.5),
        ("0", "normal(0, 1)", 0.133, -31.1, -80.1, 16.0),
        ("0", "normal(-0.02, 0.01)", 1.528, -9.3, -17.9, -1.0),
        ("normal(0, 0.01)", "normal(-0.02, 0.01)", 1.498, -9.3, -17.9, -0.9),
    ],
}


@needs_shared
@pytest.mark.parametrize("name", TABLE_2)
def test_table_2_of_vasishth_2023(name):
    fit = evisynth.fit(SHARED / "trials" / f"{name}.csv", null=[0, "normal(0,0.01)"])
    found = {(c.null, c.prior): c for c in fit.comparisons}
    for null, prior, bf, *in_ms in TABLE_2[name]:
        one = found[null, prior]
        assert np.exp(one.log_bf10) == pytest.approx(bf, rel=0.04)
        assert [one.in_ms.estimate, one.in_ms.lower, one.in_ms.upper] == pytest.approx(
            in_ms, abs=1.5
        )


@pytest.mark.parametrize(("subjects", "items", "kept"), [(8, 6, 1), (5, 12, 0.8), (44, 40, 0.25)])
def test_the_integrated_likelihood_is_that_of_one_large_normal(simulate, subjects, items, kept):
    frame = simulate(subjects, items).sample(frac=kept, random_state=1)
    frame["z"] = frame["item"] % 2
    frame["w"] = np.sin(frame.index)  # no two levels alike
    frame["word"] = frame.index % 7
    model = model_of(frame, "y ~ x + z + (x | word) + (x + w | subject) + (x + w || item)")
    points = np.random.default_rng(0).normal(0, 0.5, (3, model.space.size))
    variances, design = model.space.at(points), model.design
    found = model.evaluate(points).log_density(Distribution.normal(0.03, 0.2)) - variances.log_prior
    centred = design.fixed - [0, 0, 0.5]
    for value, factor, residual in zip(
        found, variances.factors / model.widths[:, None], variances.residual, strict=True
    ):
        v = dense_covariance(design, factor @ factor.T, residual)
        v += centred * np.square([0.6, 0.2, 0.1]) @ centred.T
        mean = centred @ [6, 0.03, 0]
        assert value == pytest.approx(stats.multivariate_normal.logpdf(design.response, mean, v))


@pytest.mark.parametrize("effect", [0.05, 0.9])
def test_bayes_factors_match_quadrature_even_where_the_null_needs_other_variances(simulate, effect):
    frame = simulate(8, 8, effect=effect, sds=(0, 0.05, 0, 0.05, 0.1))
    formula = "log(rt) ~ x + (0 + x | subject) + (0 + x | item)"
    fit = evisynth.fit(frame, formula, prior="normal(0,1)")

    # In this balanced design all the covariance terms share their eigenvectors.
    x, y = frame["x"].to_numpy(), np.log(frame["rt"].to_numpy()) - 6
    same = [
        np.equal.outer(*[frame[name].to_numpy()] * 2) * np.outer(x, x)
        for name in ("subject", "item")
    ]
    terms = [*same, np.ones((64, 64)), np.outer(x, x)]
    vectors = np.linalg.eigh(np.tensordot([1, 2.3, 0.07, 0.9], terms, 1))[1]
    subject, item, mean, slope = (np.diag(vectors.T @ term @ vectors) for term in terms)
    slopes, residuals = np.geomspace(1e-4, 3, 50), np.geomspace(0.05, 0.3, 40)
    a, b, c = (grid[..., None] for grid in np.meshgrid(slopes, slopes, residuals))
    prior = (np.log(a * b * c) - 2 * (a**2 + b**2 + c**2))[..., 0]
    evidence = []
    for sd in (1, 0):
        v = a**2 * subject + b**2 * item + c**2 + 0.36 * mean + sd**2 * slope
        evidence.append(logsumexp(prior - 0.5 * (np.log(v) + (y @ vectors) ** 2 / v).sum(axis=-1)))
    one = fit.comparisons[0]
    assert one.mc_error < 0.02
    assert one.log_bf10 == pytest.approx(evidence[0] - evidence[1], abs=4 * one.mc_error)


def test_simulation_based_calibration():
    """Parameters drawn from the priors rank uniformly among their posterior's draws."""
    rng = np.random.default_rng(2023)
    subject, item = np.divmod(np.arange(48), 6)
    x = (subject + item) % 2 - 0.5
    ranks = []
    for _ in range(200):
        fixed, sds = rng.normal([6, 0], [0.6, 0.1]), np.abs(rng.normal(0, 0.5, 5))
        correlations = 2 * rng.beta(2, 2, 2) - 1
        y = fixed[0] + fixed[1] * x + rng.normal(0, sds[4], 48)
        for codes, own, rho in zip(
            (subject, item), sds[:4].reshape(2, 2), correlations, strict=True
        ):
            effects = (rng.multivariate_normal([0, 0], [[1, rho], [rho, 1]], 8) * own)[codes]
            y += effects[:, 0] + effects[:, 1] * x
        frame = pd.DataFrame({"y": y, "x": x, "subject": subject, "item": item})
        model = model_of(frame[rng.random(48) > 0.1])
        draws = posteriors(model, [MILD], importance_engine(1000), rng)[0].draws(500, rng)
        found = model.space.at(draws.points)
        columns = np.column_stack(
            [draws.basis, found.sds, found.residual, np.tanh(draws.points[:, 5:])]
        )
        ranks.append((columns < [*fixed, *sds, *correlations]).mean(axis=0))
    assert min(stats.kstest(column, "uniform").pvalue for column in np.transpose(ranks)) > 0.01 / 9
    assert np.mean(np.abs(np.array(ranks) - 0.5) < 0.45) == pytest.approx(0.9, abs=0.025)


def test_the_reported_monte_carlo_error_is_the_spread_over_seeds(simulate):
    model = model_of(simulate(10, 8))
    runs = []
    for seed in range(40):
        one, null = posteriors(
            model,
            [MILD, Distribution.point(0)],
            importance_engine(1000),
            np.random.default_rng(seed),
        )
        runs.append([*one.against(null), one.effect.mean, one.mean_error])
    log_bf, error, mean, mean_error = np.transpose(runs)
    assert (log_bf.std(), mean.std()) == pytest.approx((error.mean(), mean_error.mean()), rel=0.35)


@pytest.mark.parametrize(("subjects", "items"), [(6, 4), (4, 6)])
def test_random_effects_are_drawn_from_their_conditional(simulate, subjects, items):
    model, rng = model_of(simulate(subjects, items)[1:]), np.random.default_rng(0)
    design, fixed = model.design, np.array([6.1, 0.2])
    factor = np.array([[0.3, 0, 0, 0], [0.2, 0.2, 0, 0], [0, 0, 0.1, 0], [0, 0, -0.3, 0.4]])
    means = [
        design.predicted(fixed, random_effects(model, fixed, factor, 0.25, rng))
        for _ in range(2000)
    ]
    prior = dense_covariance(design, factor @ factor.T, 0)
    gain = prior @ np.linalg.inv(dense_covariance(design, factor @ factor.T, 0.25))
    centre = design.fixed @ fixed
    assert np.mean(means, axis=0) == pytest.approx(
        centre + gain @ (design.response - centre), abs=0.015
    )
    assert np.var(means, axis=0) == pytest.approx(np.diag(prior - gain @ prior), rel=0.12)


def test_the_priors_asked_for_come_first_and_never_alone(cli, trials):
    line = "fit trials.csv --bayes --draws 1000 --prior normal(0.1,0.05)"
    line += " --null normal(0,0.01) --null 0"
    fit = cli.json(line)
    pairs = [(c["prior"], c["null"]) for c in fit["comparisons"]]
    assert pairs[:2] == [("normal(0.1, 0.05)", "normal(0, 0.01)"), ("normal(0.1, 0.05)", "0")]
    assert {"normal(0, 0.1)", "normal(0, 1)"} < {prior for prior, _ in pairs}
    assert fit == cli.json(line)
    residuals = [draw["residual"] for draw in fit["variance_draws"]]
    assert (len(residuals), np.mean(residuals)) == pytest.approx(
        (200, fit["residual_sd"]), rel=0.03
    )


def test_every_prior_can_be_set_and_is_shown_in_ms(trials):
    bayes = evisynth.fit(
        trials,
        intercept_prior="normal(6.5,0.01)",
        sd_prior="halfnormal(0.02)",
        residual_prior="normal(0,1)",
        correlation_prior="lkj(200)",
        draws=1000,
    ).bayes
    shown = {prior.option: (prior.lower, prior.upper) for prior in bayes.priors}
    assert shown["--intercept-prior"] == pytest.approx(np.exp(stats.norm.interval(0.95, 6.5, 0.01)))
    assert shown["--prior"][1] == pytest.approx(2 * np.exp(6.5) * np.sinh(0.098), rel=1e-4)
    found = {parameter.name: parameter for parameter in bayes.parameters}
    assert found["intercept"].estimate > 6.2
    assert found["SD condition | subject"].upper < 0.06
    assert found["cor (Intercept), condition | item"].sd == pytest.approx(401**-0.5, rel=0.15)


def test_coding_and_unit_leave_the_bayes_factor_alone(trials):
    frame = trials.assign(
        z=2 * trials["x"], score=np.log(trials["rt"]), large=1e4 * np.log(trials["rt"])
    )

    def log_bfs(response, x):
        formula = f"{response} ~ {x} + ({x} | subject) + ({x} | item)"
        return [c.log_bf10 for c in evisynth.fit(frame, formula, draws=1000).comparisons]

    assert log_bfs("log(rt)", "z") == pytest.approx(log_bfs("log(rt)", "condition"), abs=1e-3)
    assert log_bfs("large", "x") == pytest.approx(log_bfs("score", "x"), abs=1e-3)


def test_predictive_checks_pass_the_true_model_and_catch_a_long_tail(trials):
    fit = evisynth.fit(trials, draws=1000)
    assert fit.notes == ()
    assert all(c.prior.lower < c.observed < c.prior.upper for c in fit.bayes.predictive)
    trials.loc[5, "rt"] = 30_000
    assert any("largest" in note for note in evisynth.fit(trials, draws=1000).notes)


def test_poor_weights_are_never_passed_on(trials, monkeypatch):
    monkeypatch.setattr(weights, "MAX_PARETO_K", -5)
    with pytest.raises(PoorWeightsError):
        importance_engine(1000)(model_of(trials), MILD, np.random.default_rng(0))


def test_pymc_takes_over_from_poor_weights_and_agrees(simulate, monkeypatch):
    import arviz as az

    frame, formula = simulate(12, 6, effect=0), "log(rt) ~ x + (x | subject) + (1 | item)"
    found = []

    def recorded(*arguments):
        found.append(posteriors(*arguments))
        return found[-1]

    def poor(*_):
        raise PoorWeightsError("forced")

    monkeypatch.setattr(fit_bayes, "posteriors", recorded)
    monkeypatch.setattr(nuts, "_TUNING", 300)
    exact = evisynth.fit(frame, formula, save_posterior="importance.nc")
    monkeypatch.setattr(fit_bayes, "importance_engine", lambda *_: poor)
    sampled = evisynth.fit(frame, formula, save_posterior="pymc.nc")

    assert (sampled.bayes.engine, sampled.bayes.diagnostics.converged) == ("pymc", True)
    assert any("PyMC took over" in note for note in sampled.notes)
    for one, other in zip(exact.comparisons, sampled.comparisons, strict=True):
        assert one.log_bf10 == pytest.approx(
            other.log_bf10, abs=4 * np.hypot(one.mc_error, other.mc_error)
        )
    by_importance, by_bridge = (run[0].weights.log_evidence for run in found)
    assert by_bridge == pytest.approx(by_importance, abs=0.08)
    ours, theirs = (az.from_netcdf(name)["posterior"] for name in ("importance.nc", "pymc.nc"))
    for name, values in ours.data_vars.items():
        gap = (values - theirs[name]).mean(["chain", "draw"]) / values.std(["chain", "draw"])
        assert np.abs(gap).max() < 0.15


def test_a_collapsed_proposal_counts_as_poor_weights(trials, monkeypatch):
    def collapsed(self, points, shares):
        return proposal.Component(self.knots, np.ones_like(self.correlations))

    monkeypatch.setattr(proposal.Component, "adapted", collapsed)
    with pytest.raises(PoorWeightsError, match="collapsed"):
        importance_engine(1000)(model_of(trials), MILD, np.random.default_rng(0))


def test_adding_precisions_agrees_with_scaling_even_for_tiny_sds(simulate, monkeypatch):
    model = model_of(simulate(40, 32))
    points = np.random.default_rng(0).normal(0, 1, (40, model.space.size))
    points[:, 2] -= np.linspace(0, 16, 40)
    added = model.evaluate(points).log_density(MILD)
    monkeypatch.setattr(marginal, "_MAX_PRECISION", -1)
    assert added == pytest.approx(model.evaluate(points).log_density(MILD), abs=1e-6)


def test_progress_runs_forward_through_a_run(trials):
    model, shares = model_of(trials), []
    model.progress = lambda done, total: shares.append(done / total)
    importance_engine(1000)(model, MILD, np.random.default_rng(0))
    assert shares == sorted(shares)
    assert shares[0] < 0.1 < shares[-1]


def test_an_interval_serves_as_null_and_as_prior(trials):
    """The evidence for an interval is the average of that for the points in it."""
    points = np.linspace(0, 0.2, 21)[1::2].round(3).tolist()
    fit = evisynth.fit(
        trials, prior="interval(0,0.2)", null=["interval(0,0.2)", *points], draws=2000
    )
    same, *against_points = fit.comparisons[:11]
    assert (same.prior, same.null, same.log_bf10) == ("interval(0, 0.2)", "interval(0, 0.2)", 0)
    assert np.mean([np.exp(-c.log_bf10) for c in against_points]) == pytest.approx(1, abs=0.01)
    assert 0 < same.posterior.lower < same.posterior.upper < 0.2


def test_field_case_39_many_conditions_are_sampled_without_their_correlations(simulate):
    frame = simulate(20, 10)
    frame["condition"] = np.array(list("abcde"))[(frame["subject"] + frame["item"]) % 5]
    fit = evisynth.fit(frame, contrast=("a", "b"), draws=1000)
    assert (fit.bayes.engine, "||" in fit.formula) == ("importance", False)
    assert any("leaves out the 20 correlations" in note for note in fit.notes)
    assert fit.variance_draws[0].item_slope > 0
