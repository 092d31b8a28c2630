"""The fitter against the textbook's dense formulas, and under changes that must not matter."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize

from evisynth.mixed import cross_products
from evisynth.mixed.reml import Grouping, fit_mixed
from support import refused


def ragged(seed, subjects=14, items=12, correlated=True):
    rng = np.random.default_rng(seed)
    rows = 5 * max(subjects, items)
    codes = [rng.permutation(np.arange(rows) % n) for n in (subjects, items)]
    x = np.column_stack([np.ones(rows), rng.choice([-0.5, 0.5], rows)])
    y = rng.normal(size=rows)
    for own in codes:
        y += (x * rng.normal(0, rng.choice([0, 0.5, 2], 2), (own.max() + 1, 2))[own]).sum(axis=1)
    return y, x, [Grouping(own, x, correlated) for own in codes]


def dense_criterion(y, x, groupings, covariances, residual_sd, reml=True):
    v = residual_sd**2 * np.eye(len(y))
    for g, covariance in zip(groupings, covariances, strict=True):
        v += g.columns @ covariance @ g.columns.T * (g.codes[:, None] == g.codes)
    weighted = np.linalg.solve(v, np.column_stack([x, y]))
    information = x.T @ weighted[:, :-1]
    left = y - x @ np.linalg.solve(information, x.T @ weighted[:, -1])
    value = np.linalg.slogdet(2 * np.pi * v)[1] + left @ np.linalg.solve(v, left)
    return value + reml * np.linalg.slogdet(information / (2 * np.pi))[1]


@settings(max_examples=12)
@given(st.integers(0, 10**6), st.booleans(), st.booleans())
def test_the_fit_is_the_optimum_of_the_dense_likelihood(seed, correlated, reml):
    y, x, groupings = ragged(seed, correlated=correlated)
    fit = fit_mixed(y, x, groupings, reml=reml)
    assert fit.converged
    at_fit = dense_criterion(y, x, groupings, fit.covariances, fit.residual_sd, reml)
    assert fit.criterion == pytest.approx(at_fit, abs=1e-8)

    def criterion(theta):
        roots = [np.array([[a, 0], [b * correlated, c]]) for a, b, c in theta[:6].reshape(2, 3)]
        return dense_criterion(y, x, groupings, [r @ r.T for r in roots], np.exp(theta[6]), reml)

    assert fit.criterion <= minimize(criterion, [1, 0, 1, 1, 0, 1, 0]).fun + 1e-6


@pytest.mark.parametrize(("subjects", "items"), [(150, 4), (4, 150)])
def test_many_levels_take_another_route_to_the_same_answer(subjects, items):
    y, x, groupings = ragged(3, subjects, items)
    fit = fit_mixed(y, x, groupings)
    assert fit.converged
    assert fit.criterion == pytest.approx(
        dense_criterion(y, x, groupings, fit.covariances, fit.residual_sd)
    )
    assert [len(modes) for modes in fit.modes] == [subjects, items]


def test_satterthwaite_gives_the_paired_t_test_its_degrees_of_freedom():
    rng = np.random.default_rng(1)
    subject = np.repeat(np.arange(90), 6)
    x = np.column_stack([np.ones(540), np.tile([-0.5, 0.5], 270)])
    y = (x * rng.normal(size=(90, 2))[subject]).sum(axis=1) + rng.normal(0, 0.5, 540)
    differences = np.bincount(subject, y * x[:, 1]) / 1.5
    estimate, se, df = fit_mixed(y, x, [Grouping(subject, x)]).contrast([0, 1])
    assert (estimate, se, df) == pytest.approx(
        (differences.mean(), differences.std(ddof=1) / 90**0.5, 89)
    )


@given(
    st.integers(0, 10**6),
    st.sampled_from([1e-30, 1e-3, 1e6, 1e30]),
    st.sampled_from([1e-4, 2, 1e5]),
)
def test_units_origins_and_the_order_of_groupings_change_nothing(seed, unit, width):
    y, x, groupings = ragged(seed)
    wide = x * [1, width] + [0, 50 * width]
    one = fit_mixed(y, x, groupings)
    other = fit_mixed((y + 1000) * unit, wide, [Grouping(g.codes, wide) for g in groupings[::-1]])
    assert other.estimates[1] * width / unit == pytest.approx(
        one.estimates[1], abs=1e-4 * one.ses[1]
    )
    assert other.ses[1] * width / unit == pytest.approx(one.ses[1], rel=1e-4)
    assert other.dfs[1] == pytest.approx(one.dfs[1], rel=1e-3)
    assert other.singular == one.singular


def test_a_variance_that_dwarfs_the_residual_is_still_found():
    rng = np.random.default_rng(0)
    subject, ones = np.repeat(np.arange(20), 5), np.ones((100, 1))
    y = rng.normal(0, 1e4, 20)[subject] + rng.normal(size=100)
    within = y.reshape(20, 5).var(axis=1, ddof=1).mean()
    between = y.reshape(20, 5).mean(axis=1).var(ddof=1) - within / 5
    fit = fit_mixed(y, ones, [Grouping(subject, ones)])
    assert (fit.residual_sd**2, fit.covariances[0][0, 0]) == pytest.approx(
        (within, between), rel=1e-3
    )


@pytest.mark.parametrize("by_level", [False, True])
def test_a_response_with_no_residual_is_refused(by_level):
    _, x, groupings = ragged(0)
    with refused("fits the response exactly"):
        fit_mixed(3 + x[:, 1] + by_level * np.sin(groupings[0].codes), x, groupings)


def test_a_model_past_the_limits_is_refused():
    codes, ones = np.arange(20_000) // 4, np.ones((20_000, 1))
    with refused("5,000 and 5,000 random effects"):
        fit_mixed(np.sin(codes), ones, [Grouping(codes, ones)] * 2)


@pytest.mark.parametrize("reml", [True, False])
def test_a_sparse_design_gives_the_dense_routes_fit(monkeypatch, reml):
    rng = np.random.default_rng(2)
    codes = [np.arange(900) // 3, *(rng.permutation(np.arange(900) % n) for n in (60, 5))]
    x = np.column_stack([np.ones(900), rng.normal(size=900)])
    y = rng.normal(size=900) + sum((x * rng.normal(size=(300, 2))[c]).sum(axis=1) for c in codes)
    groupings = [Grouping(codes[1], x), Grouping(codes[0], x), Grouping(codes[2], x[:, :1])]
    dense = fit_mixed(y, x, groupings, reml=reml)
    monkeypatch.setattr(cross_products, "MANY_PRODUCTS", 0)
    assert not isinstance(cross_products.CrossProducts.of(y, x, groupings).projected, np.ndarray)
    sparse = fit_mixed(y, x, groupings, reml=reml)
    at_fit = dense_criterion(y, x, groupings, sparse.covariances, sparse.residual_sd, reml)
    assert (sparse.criterion, dense.criterion) == pytest.approx((at_fit, at_fit), abs=1e-7)
    assert sparse.contrast([0, 1]) == pytest.approx(dense.contrast([0, 1]))
    assert sparse.modes[1] == pytest.approx(dense.modes[1])
