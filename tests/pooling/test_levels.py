"""Several levels and outcomes, against metafor (data/regression.R), dense algebra and a grid."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest

import evisynth
from evisynth.core.distribution import Distribution, log_sum
from evisynth.pooling.bayes import Bayesian, log_marginals
from evisynth.pooling.data import Data, Outcomes
from evisynth.pooling.likelihood import Likelihood
from evisynth.pooling.priors import Priors, TauPrior
from support import DATA, refused

PINNED = json.loads((DATA / "regression.json").read_text())
TABLE, MEASURES = pd.DataFrame(PINNED["table"]), pd.DataFrame(PINNED["measures"])


def close(want):
    return pytest.approx(want, rel=1e-3, abs=2e-5)  # metafor's own optimiser stops there


@pytest.mark.parametrize(
    ("name", "method", "cluster"),
    [
        ("crossed", "reml", ["language", "lab"]),
        ("nested", "ml", ["lab", "team"]),
        ("both", "reml", ["lab/team/study", "language"]),
    ],
)
def test_levels_match_metafor(name, method, cluster):
    want = PINNED["levels"][name]
    result = evisynth.meta(TABLE, method=method, cluster=cluster, moderator="type")
    assert [c.estimate for c in result.coefficients] == close(want["coefficients"])
    assert [c.sd for c in result.coefficients] == close(want["ses"])
    # metafor charges the intercept for the slope too, although that varies within the clusters.
    assert [c.df for c in result.coefficients] == [want["dfs"][0] + 1, want["dfs"][1]]
    assert [tau.estimate**2 for tau in result.taus] == pytest.approx(
        np.square(want["taus"]), rel=2e-3, abs=1e-7
    )
    assert [[tau.lower, tau.upper] for tau in result.taus] == close(np.array(want["limits"]))
    assert any("crossed" in note for note in result.notes) == (name != "nested")


@pytest.mark.parametrize(("name", "cluster"), [("plain", "auto"), ("labs", "lab")])
def test_outcomes_match_metafor(name, cluster):
    want = PINNED["outcomes"][name]
    options = {"method": "reml", "outcomes": "measure", "cluster": cluster}
    result = evisynth.meta(MEASURES, at="measure=second", **options)
    assert [c.estimate for c in result.coefficients] == close(want["coefficients"])
    assert [c.sd for c in result.coefficients] == close(want["ses"])
    assert [outcome.tau.estimate for outcome in result.outcomes] == close(want["taus"])
    assert [pair.estimate for pair in result.correlations] == close(want["correlations"])
    assert [result.tau.lower, result.tau.upper] == close(want["limits"])
    assert result.mean.estimate == close(sum(want["coefficients"][:2]))


@pytest.mark.parametrize("crossed", [4, 9])
def test_layers_equal_dense_algebra(crossed):
    rng, k = np.random.default_rng(1), 40
    sample, design = rng.integers(14, size=k), np.column_stack([np.ones(k), rng.normal(size=k)])
    outcomes = Outcomes(rng.integers(3, size=k), sample, np.full(3, 1 / 3), repeat=True)
    levels = (sample // 2 * 2 + rng.integers(2, size=k), rng.integers(crossed, size=k))
    y, se = rng.normal(size=k), rng.uniform(0.2, 1, k)
    data = Data(y, se, design, sample, 0.6, levels, outcomes=outcomes)
    likelihood, point = Likelihood(data), rng.uniform(0.2, 1, 9)
    factors, same = likelihood.parameters.roots(point[None])[0, outcomes.codes], np.equal.outer
    true = point[0] ** 2 * np.eye(k) + factors @ factors.T * same(sample, sample)
    true += sum(tau**2 * same(c, c) for tau, c in zip(point[4:6], levels, strict=True))
    errors = np.outer(se, se) * (0.4 * np.eye(k) + 0.6 * same(sample, sample))
    inverse = np.linalg.inv(true + errors)
    covariance = np.linalg.inv(design.T @ inverse @ design)
    projection = inverse - inverse @ design @ covariance @ design.T @ inverse
    fit = likelihood.at(point)
    assert fit.covariance[0] == pytest.approx(covariance)
    assert likelihood.deleted(fit).residual[:, 0] == pytest.approx(
        projection @ y / projection.diagonal()
    )
    ((rows, means, sds),) = likelihood.true_effects(fit)
    variances = (errors - errors @ projection @ errors).diagonal()
    assert means[:, 0] == pytest.approx((y - errors @ projection @ y)[rows])
    assert sds[:, 0] ** 2 == pytest.approx(variances[rows])
    coefficients = rng.multivariate_normal(fit.coefficients[0], covariance, 2000)
    draws = likelihood.draw_true_effects(fit.take(np.zeros(2000, int)), coefficients, rng)
    assert draws.var(axis=0) == pytest.approx(variances, rel=0.15)


@pytest.mark.parametrize("has_outcomes", [False, True])
def test_the_lattice_equals_a_fine_grid(has_outcomes):
    rng, rows, prior = np.random.default_rng(2), np.arange(16), TauPrior("halfnormal", 0.5)
    structure = {"levels": (rows // 3, rows % 3)}
    axes = [np.arange(0.04, 2, 0.08)] * 3
    if has_outcomes:
        structure = {"outcomes": Outcomes(rows % 2, rows // 2, np.array([1.0, 0]), repeat=False)}
        axes[2] = (np.arange(25) - 12) * np.pi / 25
    data = Data(rng.normal(0.3, 0.5, 16), np.full(16, 0.3), np.ones((16, 1)), **structure)
    fits = Likelihood(data).at_points(points := np.array(list(itertools.product(*axes))))
    sds = points[:, : 3 - has_outcomes]
    logs = fits.log_marginal + prior.log_density(sds).sum(axis=1) + np.log(0.08**3)
    if has_outcomes:  # the sine of the angle is uniform
        logs += np.log(np.cos(points[:, 2]) / 2 * np.pi / 25 / 0.08)
    masses, posterior = np.exp(logs - log_sum(logs)), Bayesian(data, Priors(prior))
    assert posterior.log_marginal == pytest.approx(log_sum(logs), abs=0.005)
    for new_study in (False, True):
        want, got = fits.mixture(masses, np.ones(1), new_study), posterior.summary(None, new_study)
        assert [got.lower, got.upper] == pytest.approx(want.quantile([0.025, 0.975]), abs=0.003)
    far = Distribution.point(2).log_evidence
    found = log_marginals(data, Priors(prior), [lambda mean, se: 0 * se, far])
    exact = float(log_sum(logs + far(fits.mean, fits.mean_se)))
    assert float(found[1]) == pytest.approx(exact, abs=0.05)


def test_levels_and_outcomes_feed_the_chain(tmp_path):
    MEASURES[:30].to_csv(path := tmp_path / "measures.csv", index=False)
    options = {"scale": "smd", "outcomes": "measure", "cluster": "lab", "at": "measure=total"}
    options |= {"where": "measure!=first", "bias": "none"}
    result = evisynth.meta(path, **options)
    assert result.tau == result.outcomes[1].tau
    assert result.studies[0].study.endswith(("(second)", "(total)"))
    assert evisynth.prior(result, robust=0).distribution.sd == pytest.approx(
        result.new_study.sd, rel=0.03
    )
    assert result.pooled.mean_after(0.0, 0.1).estimate < result.mean.estimate


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cluster": ["team", "team:lab"]}, "in the same way"),
        ({"cluster": ["lab", "language"], "method": "dl"}, "no level for clusters"),
        ({"outcomes": "task"}, "No sample has more than one task"),
        ({"outcomes": "lab"}, "at most 6 outcomes"),
    ],
)
def test_refusals(options, message):
    with refused(message):
        evisynth.meta(TABLE, **options)
