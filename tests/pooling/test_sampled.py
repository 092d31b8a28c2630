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


NESTED = pd.read_csv(REFERENCE / "three_level.csv").assign(sample=lambda t: t.index // 2)


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (REFERENCE / "scaled_small.csv", {"mean_prior": "normal(0,2e-7)"}),
        (NESTED, {"cluster": "paper", "moderator": "dose", "tau_prior": "halfcauchy(0.3)"}),
    ],
)
def test_nuts_agrees_with_quadrature(table, options):
    exact = evisynth.meta(table, **options)
    sampled = evisynth.meta(table, engine="pymc", save_posterior="nuts.nc", **options)
    ess = min(sampled.diagnostics.ess_bulk, sampled.diagnostics.ess_tail)
    for name in ("mean", "tau", "new_study", *["tau_cluster"] * ("cluster" in options)):
        assert_agrees(getattr(sampled, name), getattr(exact, name), ess)
    for ours, theirs in zip(sampled.coefficients, exact.coefficients, strict=True):
        assert_agrees(ours, theirs, ess)
    assert_agrees(sampled.studies[3].shrunken, exact.studies[3].shrunken, ess)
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
    grids = np.meshgrid(means, taus, *more, indexing="ij")
    logs = log_likelihood(*(g[..., None] for g in grids)).sum(-1) + stats.norm.logpdf(
        grids[1], 0, 0.5
    )
    weights = np.exp(logs - logs.max())
    mean = np.average(grids[0], weights=weights)
    return mean, np.average((grids[0] - mean) ** 2, weights=weights) ** 0.5


def test_student_t_discounts_an_outlier():
    table = pd.read_csv(REFERENCE / "outlier.csv")
    y, se = table.estimate.to_numpy(), table.se.to_numpy()
    errors, weights = np.polynomial.hermite_e.hermegauss(60)

    def log_likelihood(mean, tau):
        return np.log(
            sum(
                w * stats.t.pdf(y - se * e, 4, mean, tau)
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


@pytest.mark.parametrize("family", ["student-t", "selection"])
def test_nuts_agrees_with_the_lattice(family):
    """With shared samples inside papers, so that one integral lies within another."""
    table = NESTED[:14].copy()
    table.loc[0, "estimate"] += 1.5
    options = {"family": family, "moderator": "dose", "cluster": "paper"}
    ours, sampled = (evisynth.meta(table, engine=engine, **options) for engine in ("exact", "pymc"))
    ess = min(sampled.diagnostics.ess_bulk, sampled.diagnostics.ess_tail)
    assert ours.diagnostics is None
    for name in ("mean", "tau", "tau_cluster", "new_study"):
        assert_agrees(getattr(sampled, name), getattr(ours, name), ess)
    assert_agrees(sampled.coefficients[1], ours.coefficients[1], ess)
    for row in (0, 3):
        assert_agrees(sampled.studies[row].shrunken, ours.studies[row].shrunken, ess)
    assert ours.loo.elpd == pytest.approx(sampled.loo.elpd, abs=2)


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
    with refused("did not converge"):
        evisynth.meta(REFERENCE / "scaled_small.csv", engine="pymc", mean_prior="normal(0,2e-7)")
