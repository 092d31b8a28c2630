"""The PyMC engine against integration, and the families beyond the normal."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import evisynth
from evisynth.inference import nuts
from support import DATA, TABLE_A, refused

REFERENCE = DATA / "reference"


def assert_agrees(sampled, exact, ess):
    """Within four Monte Carlo SEs; a normal's 2.5% quantile has 2.7 times that of its mean."""
    error = 4 * exact.sd / ess**0.5
    assert sampled.estimate == pytest.approx(exact.estimate, abs=1.25 * error)
    assert [sampled.lower, sampled.upper] == pytest.approx(
        [exact.lower, exact.upper], abs=2.7 * 1.5 * error
    )


@pytest.fixture
def short_tuning(monkeypatch):
    monkeypatch.setattr(nuts, "_TUNING", 300)


SMALL = pd.read_csv(REFERENCE / "three_level.csv")[:14]
SMALL = SMALL.assign(estimate=SMALL.estimate + 1.5 * (SMALL.index == 0))


@pytest.mark.usefixtures("short_tuning")
@pytest.mark.parametrize(
    ("table", "options"),
    [
        (REFERENCE / "scaled_small.csv", {"mean_prior": "normal(0,2e-7)"}),
        (SMALL, {"family": "selection", "cluster": "none", "tau_prior": "halfcauchy(0.3)"}),
        (
            SMALL.assign(sample=SMALL.index // 2),  # so that one integral lies within another
            {"family": "student-t", "moderator": "dose", "cluster": "paper"},
        ),
    ],
    ids=["normal", "selection", "student-t"],
)
def test_nuts_agrees_with_integration(table, options):
    exact = evisynth.meta(table, **options)
    sampled = evisynth.meta(table, engine="pymc", save_posterior="nuts.nc", **options)
    ess = min(sampled.diagnostics.ess_bulk, sampled.diagnostics.ess_tail)
    assert exact.diagnostics is None
    pairs = [(fit.mean, fit.new_study, *fit.taus, *fit.coefficients) for fit in (sampled, exact)]
    for theirs, ours in zip(*pairs, strict=True):
        assert_agrees(theirs, ours, ess)
    for row in (0, 3):
        assert_agrees(sampled.studies[row].shrunken, exact.studies[row].shrunken, ess)
    if "family" in options:
        assert exact.loo.elpd == pytest.approx(sampled.loo.elpd, abs=2)
    assert not xr.open_datatree("nuts.nc")["sample_stats"]["diverging"].any()


def test_the_exact_posterior_saves_as_netcdf():
    result = evisynth.meta(TABLE_A, save_posterior="exact.nc")
    posterior = xr.open_datatree("exact.nc")["posterior"]
    first = posterior["shrunken"].sel(study="Study 1")
    for draws, want in ((posterior["mean"], result.mean), (first, result.studies[0].shrunken)):
        assert float(draws.mean()) == pytest.approx(want.estimate, abs=4 * want.sd / 4000**0.5)
        assert float(draws.std()) == pytest.approx(want.sd, rel=0.07)
    assert float((posterior["tau"] < result.tau.estimate).mean()) == pytest.approx(0.5, abs=0.03)


def grid_mean(log_likelihood, means, taus, *more):
    """The posterior mean and SD of the first parameter, by brute force."""
    grids = np.meshgrid(means, taus, *more, indexing="ij", sparse=True)
    logs = log_likelihood(*(g[..., None] for g in grids)).sum(-1) + stats.norm.logpdf(
        grids[1], 0, 0.5
    )
    weights = np.exp(logs - logs.max())
    weights = weights.reshape(len(means), -1).sum(axis=1)
    mean = np.average(means, weights=weights)
    return mean, np.average((means - mean) ** 2, weights=weights) ** 0.5


def test_student_t_discounts_an_outlier():
    table = pd.read_csv(REFERENCE / "outlier.csv")
    y, se = table.estimate.to_numpy(), table.se.to_numpy()
    errors, weights = np.polynomial.hermite_e.hermegauss(60)

    def log_likelihood(mean, tau):
        return np.log(
            sum(
                w / tau * (1 + ((y - se * e - mean) / tau) ** 2 / 4) ** -2.5
                for e, w in zip(errors, weights, strict=True)
            )
        )

    mean, sd = grid_mean(log_likelihood, np.linspace(-1.5, 2.5, 81), np.linspace(0.03, 2.5, 80))
    result = evisynth.meta(table, family="student-t", tau_prior="halfnormal(0.5)")
    assert result.mean.estimate == pytest.approx(mean, abs=0.02 * sd)
    assert result.mean.sd == pytest.approx(sd, rel=0.02)
    assert result.loo.difference > 0


def test_the_selection_model_matches_brute_force():
    table = pd.read_csv(REFERENCE / "k40.csv")
    y, se = table.estimate.to_numpy(), table.se.to_numpy()

    def log_likelihood(mean, tau, log_delta):
        sd = np.hypot(se, tau)
        passing = stats.norm.sf(1.959964 * se, mean, sd)
        reported = passing + np.exp(log_delta) * (1 - passing)
        own = stats.norm.logpdf(y, mean, sd) + (y < 1.959964 * se) * log_delta - np.log(reported)
        return own + stats.norm.logpdf(log_delta, 0, 1.5) / len(y)

    grids = np.linspace(-0.8, 0.8, 65), np.linspace(0.005, 0.7, 40), np.linspace(-6, 3, 31)
    mean, sd = grid_mean(log_likelihood, *grids)
    result = evisynth.meta(table, family="selection", tau_prior="halfnormal(0.5)")
    assert result.mean.estimate == pytest.approx(mean, abs=0.02 * sd)
    assert result.delta.estimate < 1


LABS = pd.DataFrame(
    {
        "study": list("abcdefghij"),
        "estimate": [0.1, 1.9, 0.3, 0.5, -0.2, 0.1, 0.9, 0.6, 0.4, -0.9],
        "se": [0.2, 0.25, 0.15, 0.3, 0.2, 0.1, 0.2, 0.3, 0.15, 0.2],
        "sample": list("aabcddeffg"),
        "team": list("aaabccdddd"),
        "lab": list("aaaabbcccc"),
    }
)


@pytest.mark.parametrize("family", ["student-t", "selection"])
@pytest.mark.parametrize("levels", [["lab"], ["lab", "team"]])
def test_nested_effects_are_integrated_as_by_brute_force(family, levels):
    model = evisynth.meta(LABS, cluster=levels).pooled.varied(family=family).model
    variants, data = model.extended._variants([(None, True)]), model.data
    scores = np.array([[0.5, -0.3, 0.2, -0.6, -0.8][: variants.free.shape[1]]])
    (at,) = variants.batches(np.zeros(1, int), scores)
    mean, (tau, *outer), delta = at.coefficients[0, 0], at.taus[0], at.increments[0, 0]
    grid = np.linspace(-6, 6, 41)
    errors, weights = np.polynomial.hermite_e.hermegauss(80)

    def density(row, centre):
        y, se, own = data.y[row], data.se[row], data.own_variance[row] ** 0.5
        if family == "student-t":
            line = np.linspace(centre.min(), centre.max(), 1000)
            each = stats.t.pdf(y - own * errors, 4, line[:, None], tau) @ weights / weights.sum()
            return np.interp(centre, line, each)
        sd = np.hypot(own, tau)
        passing = stats.norm.sf(1.959964 * se, centre, sd)
        chance = (1 if y > 1.959964 * se else delta) / (passing + delta * (1 - passing))
        return stats.norm.pdf(y, centre, sd) * chance

    def likelihood(rows, centres, tiers):
        if not tiers:
            return np.prod([density(row, centres[..., row]) for row in rows], axis=0)
        *inner, (groups, loading) = tiers
        moved = centres[..., None, :] + grid[:, None] * loading
        masses = stats.norm.pdf(grid) * (grid[1] - grid[0])
        members = (rows[groups[rows] == group] for group in set(groups[rows]))
        return np.prod([likelihood(own, moved, inner) @ masses for own in members], axis=0)

    tiers = [(data.sample, data.loading), *zip(data.levels, outer, strict=True)]
    exact = np.log(likelihood(np.arange(data.k), np.full(data.k, mean), tiers))
    assert variants.group_nodes(at).log_likelihood.sum() == pytest.approx(exact, abs=0.02)


def test_a_family_with_crossed_levels_is_refused_and_left_out_of_sensitivity():
    table, options = LABS.assign(sample=None, language=list("xyzxyzxyzx")), {"scale": "smd"}
    options["cluster"] = ["lab", "language"]
    for command in (evisynth.meta, evisynth.bf):
        with refused("nested levels, and these are crossed"):
            command(table, family="student-t", **options)
    assert "crossed" in evisynth.sensitivity(table, **options).skipped["Student-t study effects"]


def test_a_sampler_that_has_not_converged_is_an_error(monkeypatch):
    monkeypatch.setattr(nuts, "_ATTEMPTS", ((20, 0.8),))
    monkeypatch.setattr(nuts, "_TUNING", 20)
    with refused("did not converge"):
        evisynth.meta(REFERENCE / "scaled_small.csv", engine="pymc", mean_prior="normal(0,2e-7)")
