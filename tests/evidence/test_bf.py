import functools
import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import integrate, stats

import evisynth
from evisynth.core.estimate import Effect, Estimate, Prediction
from support import AGREEMENT, TABLE_A, frame, refused

Y, SE = TABLE_A.estimate.to_numpy(), TABLE_A.se.to_numpy()
TAU = "halfnormal(20)"


@functools.cache
def likelihood(mean):
    """With tau integrated out by adaptive quadrature."""

    rows = list(zip(((Y - mean) ** 2).tolist(), (SE**2).tolist(), strict=True))

    def joint(tau):
        exponent, scale = tau**2 / 400, math.pi * 200
        for square, own in rows:
            exponent += square / (own + tau**2)
            scale *= 2 * math.pi * (own + tau**2)
        return math.exp(-exponent / 2) / math.sqrt(scale)

    return integrate.quad(joint, 0, 250, epsabs=0)[0]


def marginal(density, low, high):
    return integrate.quad(lambda mean: density(mean) * likelihood(mean), low, high, epsabs=0)[0]


def test_point_normal_and_interval_nulls_in_the_order_asked():
    result = evisynth.bf(
        TABLE_A,
        scale="ms",
        prior=["normal(-20,10)", "normal(0,50)"],
        null=[0, "normal(0,3)", "interval(-5,5)"],
        tau_prior=TAU,
    )
    nulls = [likelihood(0), marginal(stats.norm(0, 3).pdf, -30, 30), marginal(lambda _: 0.1, -5, 5)]
    priors = [marginal(stats.norm(*p).pdf, -300, 300) for p in ((-20, 10), (0, 50))]
    want = [math.log(prior / null) for prior in priors for null in nulls]
    assert [c.log_bf10 for c in result.comparisons[:6]] == pytest.approx(want, abs=1e-6)
    assert {c.name for c in result.comparisons[6:]} == {
        "mildly informative",
        "agnostic",
        "enthusiastic",
    }


def test_directional_hypotheses_and_heterogeneity():
    result = evisynth.bf(
        TABLE_A, scale="ms", prior="normal(5,30)", direction="negative", tau_prior=TAU
    )
    prior = stats.norm(5, 30)
    want = marginal(prior.pdf, -300, 0) / prior.cdf(0) / likelihood(0)
    assert result.comparisons[0].log_bf10 == pytest.approx(math.log(want), abs=1e-6)
    sides = [marginal(stats.norm(0, 40).pdf, *side) for side in ((-300, 0), (0, 300))]
    assert result.directional[2].log_bf10 == pytest.approx(math.log(sides[0] / sides[1]), abs=1e-6)
    none = integrate.quad(lambda mean: stats.norm.pdf(Y, mean, SE).prod(), -100, 100, epsabs=0)[0]
    some = marginal(lambda _: 1, -400, 400)
    assert result.heterogeneity[0].log_bf10 == pytest.approx(math.log(some / none), abs=1e-6)


def test_a_vague_model_pays_for_its_vagueness():
    draws = tuple(stats.norm.ppf((np.arange(2000) + 0.5) / 2000, -20, 8))
    collection = evisynth.Collection(
        Effect("e", "ms"),
        tuple(
            Estimate(f"Study {n}", float(y), float(se))
            for n, (y, se) in enumerate(zip(Y, SE, strict=True))
        ),
        (
            Prediction("sharp", "ms", -36, -9),
            Prediction("vague", "ms", -500, 0),
            Prediction(
                "sampled",
                "ms",
                *np.quantile(draws, [0.025, 0.975]).tolist(),
                samples=tuple(map(float, draws)),
            ),
        ),
    )
    sharp, vague, sampled = evisynth.bf(collection, tau_prior=TAU).models
    assert sharp.log_bf10 == pytest.approx(
        math.log(marginal(lambda _: 1 / 27, -36, -9) / likelihood(0))
    )
    assert sampled.log_bf10 == pytest.approx(
        math.log(marginal(stats.norm(-20, 8).pdf, -99, 99) / likelihood(0)), abs=1e-3
    )
    assert vague.log_bf_best < math.log(1 / 10)
    assert (sharp.prediction_width, vague.prediction_width) == (27, 500)
    tuned = replace(
        collection, predictions=(Prediction("m", "ms", -36, -9, tuned_on=("Study 0",)),)
    )
    assert evisynth.bf(tuned).models[0].k == 4


def test_enthusiasm_follows_the_prediction_not_the_data():
    def enthusiastic(result):
        return [c.prior for c in result.comparisons if c.name == "enthusiastic"]

    assert enthusiastic(evisynth.bf(AGREEMENT)) == ["normal(-0.02, 0.01)"]
    assert enthusiastic(evisynth.bf(TABLE_A, scale="ms")) == ["normal(-8, 4)", "normal(8, 4)"]


def test_a_bayes_factor_too_large_for_a_float(cli):
    frame(np.random.default_rng(1).normal(1, 0.01, 400), [0.01] * 400).to_csv("t.csv", index=False)
    log_bf = cli.json("bf t.csv --prior normal(0,1)")["comparisons"][0]["log_bf10"]
    assert log_bf > 710
    assert (
        f"e+{int(log_bf / math.log(10))}"
        in cli("bf t.csv --prior normal(0,1) --plot bf.svg").stdout
    )


def test_field_case_29_one_study_has_no_heterogeneity():
    study = frame([0.8], [0.2])
    result = evisynth.bf(study, scale="smd")
    want = stats.norm.logpdf(0.8, 0, math.hypot(0.5, 0.2)) - stats.norm.logpdf(0.8, 0, 0.2)
    assert result.comparisons[0].log_bf10 == pytest.approx(want)
    assert want > math.log(100)
    varied = evisynth.bf(study, scale="smd", tau_prior="halfnormal(0.4)")
    assert varied.comparisons[0].log_bf10 < math.log(10)
    with refused("--prior"):
        evisynth.bf(study)
    (only,) = evisynth.bf(study, prior="normal(0,0.5)").comparisons
    assert only.log_bf10 == pytest.approx(want)


def test_hypotheses_can_be_in_the_natural_unit():
    table = TABLE_A.assign(estimate=Y / 100, se=SE / 100)
    typed = evisynth.bf(table, scale="log-odds", null="interval(0.8,1.25)", unit="OR")
    logged = evisynth.bf(
        table, scale="log-odds", null=f"interval({math.log(0.8)},{math.log(1.25)})"
    )
    assert typed.comparisons == logged.comparisons


def test_a_proportion_has_no_default_null():
    table = TABLE_A.assign(estimate=Y / 100, se=SE / 100)
    with refused("--null"):
        evisynth.bf(table, scale="logit")
    assert evisynth.bf(table, scale="logit", null=-1).comparisons[0].prior == "normal(-1, 1.5)"
