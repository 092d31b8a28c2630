"""Bayes factors and posteriors of logistic and ordinal models."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp
from scipy.stats import norm

import evisynth
from evisynth.commands.fit import categorical_bayes
from evisynth.core.categories import probabilities
from evisynth.core.distribution import Distribution
from evisynth.mixed.generalised import bayes_model, nuts
from evisynth.mixed.generalised.exact import NormalEffects
from evisynth.mixed.posterior import importance_engine
from support import DATA

INTERCEPTS = "y ~ x + (1 | subject)"


def trials(thresholds, effect, subjects=16, each=12):
    rng = np.random.default_rng(3)
    subject, trial = np.indices((subjects, each)).reshape(2, -1)
    x = 0.5 - trial % 2
    latent = effect * x + rng.normal(size=subjects)[subject] + rng.logistic(size=len(x))
    return pd.DataFrame({"subject": subject, "x": x, "y": np.searchsorted(thresholds, latent)})


def by_quadrature(table, effects):
    """The log marginal likelihood at each effect, for a binary response, up to a constant."""
    centres, sds, nodes = np.linspace(-1, 7, 41), np.arange(0.05, 4, 0.1), np.linspace(-5, 5, 31)
    counts = pd.crosstab(table.subject, [table.x, table.y], dropna=False).to_numpy()
    levels = centres[:, None, None] + sds[:, None] * nodes
    prior = norm.logpdf(centres, 0, 2.5)[:, None] + norm.logpdf(sds)
    found = []
    for effect in effects:
        cells = probabilities(levels[..., None] + np.array([-0.5, 0.5]) * effect, [0.0])
        subjects = np.exp(np.log(cells.clip(1e-300)).reshape(*levels.shape, 4) @ counts.T)
        found.append(logsumexp(np.log(norm.pdf(nodes) @ subjects + 1e-300).sum(axis=-1) + prior))
    return np.array(found)


@pytest.mark.parametrize(
    ("threshold", "effect"), [(-1.2, 0.8), (-3.2, 3.0)], ids=["77%", "ceiling"]
)
def test_bayes_factors_and_posterior_match_quadrature(threshold, effect):
    table, effects = trials([threshold], effect), np.arange(-20, 71) / 10
    logs = by_quadrature(table, effects)
    fit = evisynth.fit(table, INTERCEPTS, bayes=True, draws=4000)
    mild, _, positive, negative = fit.comparisons
    for found, mean, sd in (mild, 0, 1), (positive, 0.2, 0.1), (negative, -0.2, 0.1):
        masses = np.exp(logs - logs[20]) * norm.pdf(effects, mean, sd) / 10
        assert found.log_bf10 == pytest.approx(np.log(masses.sum()), abs=0.08)
        assert found.posterior.estimate == pytest.approx(
            masses @ effects / masses.sum(), abs=0.05 * sd
        )
    assert fit.bayes.engine == "importance" and mild.mc_error < 0.04


@pytest.fixture
def sampling_of(monkeypatch):
    """What `fit` would sample."""

    def caught(table):
        original = categorical_bayes.sampling_of

        def stop(*arguments):
            raise LookupError(original(*arguments))

        monkeypatch.setattr(categorical_bayes, "sampling_of", stop)
        with pytest.raises(LookupError) as raised:
            evisynth.fit(table, "y ~ x + (x | subject)", bayes=True)
        return raised.value.args[0]

    return caught


@pytest.mark.parametrize("thresholds", [[-1.0], [-1.0, 0.2, 1.0]])
def test_pymc_has_the_same_likelihood(sampling_of, thresholds):
    model = sampling_of(table := trials(thresholds, 0.5, 6, 8)).bayes
    built, rng = nuts._built(model, Distribution.normal(0, 1)), np.random.default_rng(0)
    names = [
        "sd",
        "partial",
        "coefficients",
        "standard_0",
        *(["log_gaps"] if thresholds[1:] else []),
    ]
    response = built.logp(built["response"])
    outputs = [response, *built.replace_rvs_by_values([built[name] for name in names])]
    evaluate = built.compile_fn(
        outputs, inputs=built.value_vars, on_unused_input="ignore", mode="FAST_COMPILE"
    )
    sizes = {
        "sd_log__": 2,
        "partial_logodds__": 1,
        "standard_0": (6, 2),
        "sheared": 1,
        "log_gaps": 2,
    }
    at = {v.name: rng.normal(0, 0.5, sizes.get(v.name, ())) for v in built.value_vars}
    theirs, sd, partial, coefficients, standard, *gaps = evaluate(at)

    point = np.concatenate(
        [model.space.points(sd, 2 * partial - 1), *gaps, model.to_basis @ coefficients]
    )
    (location,), (root,) = model.for_likelihood(point[None])
    normal = NormalEffects.of(model.likelihood.rows, location, root, model.modes)
    chances = probabilities(normal.predictor(standard.ravel()), normal.modes.cuts[1:-1])
    assert theirs == pytest.approx(np.log(chances[table.index, table.y]).sum())


def test_pymc_takes_over_where_the_approximation_is_poor(monkeypatch):
    monkeypatch.setattr(bayes_model, "_MAX_SECOND", 0)
    monkeypatch.setattr(categorical_bayes, "pymc_engine", importance_engine(1000))
    fit = evisynth.fit(trials([-1.0], 0.5), INTERCEPTS, bayes=True, draws=1000)
    assert any(
        "approximation is too coarse" in note and "PyMC took over" in note for note in fit.notes
    )


def test_an_ordinal_posterior_has_thresholds_checks_and_draws_for_planning():
    table = pd.read_csv(DATA / "outcomes" / "singular.csv")
    fit = evisynth.fit(table, "rating ~ x + (x || subject) + (x || item)", bayes=True, draws=2000)
    names = [parameter.name for parameter in fit.bayes.parameters]
    assert "threshold 4" in names and "residual SD" not in names
    assert fit.bayes.effect.estimate == pytest.approx(fit.effect.estimate, abs=fit.effect.sd / 2)
    assert fit.bayes.natural.estimate == pytest.approx(fit.natural.effect.estimate, abs=0.05)
    assert all(0.01 < check.p_above < 0.99 for check in fit.bayes.predictive)
    power = evisynth.power(effect=0.5, categories=".2,.3,.5", sd_from=fit, subjects=24, items=12)
    assert power.assumptions.sd_varies and 0.1 < power.designs[0].power < 0.6
