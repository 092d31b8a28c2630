"""The numerics against dense algebra, quadrature and closed forms."""

import numpy as np
import pytest
from scipy.optimize import brentq, minimize, minimize_scalar
from scipy.special import chdtri, expit, logit, logsumexp, stdtrit, xlogy

from evisynth.core.categories import average_probabilities, probabilities, scores
from evisynth.mixed.cross_products import Grouping
from evisynth.mixed.generalised.elimination import invert
from evisynth.mixed.generalised.exact import NormalEffects
from evisynth.mixed.generalised.fit import fit_generalised
from evisynth.mixed.generalised.likelihood import Likelihood
from evisynth.mixed.generalised.marginal import integrated
from evisynth.mixed.generalised.natural import LeftOut
from evisynth.mixed.generalised.search import Search


def trials(thresholds, subjects=14, items=10, seed=0):
    """Unbalanced, with a covariate and a third grouping factor."""
    rng = np.random.default_rng(seed)
    subject, item = np.indices((subjects, items)).reshape(2, -1)[
        :, rng.random(subjects * items) < 0.9
    ]
    x = np.column_stack([0 * item + 1, 0.5 - (subject + item) % 2, rng.normal(50, 9, len(item))])
    latent = (
        0.5 * x[:, 1] + rng.normal(size=subjects)[subject] + rng.normal(size=items)[item] * x[:, 1]
    )
    category = np.searchsorted(thresholds, latent + rng.logistic(size=len(item)))
    groupings = [
        Grouping(item, x[:, :2], False),
        Grouping(subject, x[:, :2]),
        Grouping(subject % 3, x[:, :1]),
    ]
    return category, x, groupings


def dense_criterion(category, x, groupings, fit):
    blocks = []
    for grouping, covariance in zip(groupings, fit.covariances, strict=True):
        values, axes = np.linalg.eigh(covariance)
        z = grouping.columns @ (axes * np.sqrt(values.clip(0)))
        blocks.append(
            (np.eye(grouping.levels)[grouping.codes][:, :, None] * z[:, None]).reshape(len(z), -1)
        )
    z, rows = np.hstack(blocks), np.arange(len(category))

    def deviance(u):
        eta = x @ fit.estimates + z @ u
        slope = u - z.T @ scores(eta, fit.thresholds)[rows, category]
        return u @ u - 2 * np.log(
            probabilities(eta, fit.thresholds)[rows, category]
        ).sum(), 2 * slope

    best = minimize(deviance, np.zeros(z.shape[1]), jac=True, tol=1e-10)
    up, down = (scores(x @ fit.estimates + z @ best.x + h, fit.thresholds) for h in (1e-5, -1e-5))
    weights = (down - up)[rows, category] / 2e-5
    return best.fun + np.linalg.slogdet(np.eye(z.shape[1]) + (z.T * weights) @ z)[1]


@pytest.mark.parametrize("thresholds", [[-0.8], [-1.5, -0.2, 0.4, 1.6]])
def test_the_criterion_is_that_of_dense_algebra(thresholds):
    data = trials(thresholds)
    fit = fit_generalised(*data)
    assert fit.criterion == pytest.approx(dense_criterion(*data, fit), abs=1e-4)


@pytest.mark.parametrize("thresholds", [[-0.8], [-1.5, -0.2, 0.4, 1.6]])
def test_the_gradient_is_that_of_the_criterion(thresholds):
    likelihood = Likelihood.of(*trials(thresholds))
    search, covariance = Search(likelihood), np.diag([0.9, 0.3, 0.2, 0.4, 0.5])
    covariance[0, 1] = covariance[1, 0] = 0.2
    location = likelihood.location(np.array([0.3, 0.5, -0.01]), np.array(thresholds))
    point = search.at(location, covariance, np.zeros(likelihood.effects))
    steps = 1e-4 * np.eye(len(point.derivatives.gradient))
    up, down = (
        [search.moved(point, s * h, 1e-20).derivatives.criterion for h in steps] for s in (1, -1)
    )
    assert point.derivatives.gradient == pytest.approx(np.subtract(up, down) / 2e-4, abs=1e-4)


@pytest.mark.parametrize("size", [1, 7, 37, 300])
def test_inversion_by_panels(size):
    root = np.random.default_rng(size).normal(size=(size, size + 3))
    matrix = root @ root.T + np.eye(size)
    inverse = matrix.copy()
    assert invert(inverse) == pytest.approx(np.linalg.slogdet(matrix)[1])
    assert np.abs(inverse @ matrix - np.eye(size)).max() < 1e-10


def test_order_unit_and_origin_change_nothing():
    category, x, groupings = trials([-1, 0, 1], 20, 12)
    order = np.random.default_rng(1).permutation(len(x))
    moved = x[order] * [1, 1, 1e4] + [0, 0.5, 1e6]
    shuffled = [Grouping(g.codes[order], g.columns[order], g.correlated) for g in groupings[::-1]]
    one, other = (
        fit_generalised(category, x, groupings),
        fit_generalised(category[order], moved, shuffled),
    )
    assert other.test([0, 1, 0]) == pytest.approx(one.test([0, 1, 0]), rel=2e-3)


def test_two_groups_give_the_textbook_odds_ratio_and_profile_interval():
    wins, sizes = np.array([34, 21]), np.array([40, 45])
    category = np.concatenate([np.arange(n) < k for k, n in zip(wins, sizes, strict=True)]) * 1
    fit = fit_generalised(category, np.repeat([[1, 0.5], [1, -0.5]], sizes, axis=0), [])
    estimate, se, _, t, lower, upper = fit.test([0, 1])

    def profile(effect):
        def deviance(centre):
            p = expit(centre + np.array([0.5, -0.5]) * effect)
            return -2 * (xlogy(wins, p) + xlogy(sizes - wins, 1 - p)).sum()

        return minimize_scalar(deviance).fun - fit.criterion

    assert estimate == pytest.approx(logit(34 / 40) - logit(21 / 45), abs=1e-6)
    assert se**2 == pytest.approx((1 / wins + 1 / (sizes - wins)).sum(), rel=1e-3)
    assert t**2 == pytest.approx(profile(0), abs=1e-3)
    limits = [brentq(lambda d: profile(d) - chdtri(1, 0.05), estimate, end) for end in (-5, 9)]
    assert [lower, upper] == pytest.approx(limits, abs=1e-3)


def test_with_many_subjects_the_degrees_of_freedom_are_the_items():
    category, x, groupings = trials([-1, 0, 1], 400, 8)
    fit = fit_generalised(category, x[:, :2], groupings[:2])
    assert fit.contrast([0, 1])[2] == pytest.approx(8, abs=0.7)


def test_coefficients_that_share_the_subjects_discount_the_likelihood_ratio():
    """With many trials each, the test is the t-test of a regression on the subjects' log-odds."""
    rng, subject = np.random.default_rng(0), np.repeat(np.arange(14), 600)
    x = np.column_stack([np.ones(14), np.arange(14) % 2, rng.normal(size=(14, 2))])
    latent = (1.2 * x[:, 1] - 0.6 + rng.normal(0, 0.8, 14))[subject]
    category = (latent + rng.logistic(size=len(subject)) > 0) * 1
    fit = fit_generalised(category, x[subject], [Grouping(subject, x[subject, :1])])
    _, _, _, _, lower, upper = fit.test([0, 1, 0, 0])
    squares = np.linalg.lstsq(x, logit(np.bincount(subject, category) / 600))[1][0]
    se = np.sqrt(squares / 10 * np.linalg.inv(x.T @ x)[1, 1])
    assert (upper - lower) / 2 == pytest.approx(stdtrit(10, 0.975) * se, rel=0.03)


@pytest.mark.parametrize("thresholds", [[-2.0], [-1.0, 0.5]])
def test_the_corrected_and_the_exact_likelihood_match_quadrature(thresholds):
    category, x, (_, subjects, _) = trials(thresholds, 30, 10)
    likelihood = Likelihood.of(category, x[:, :2], [Grouping(subjects.codes, x[:, :1])])
    location = likelihood.location(np.array([0, 0.5]), np.array(thresholds))
    nodes = np.linspace(-7, 7, 201)
    logs = np.log(probabilities(0.5 * x[:, 1:2] + 1.2 * nodes, thresholds))[
        np.arange(len(x)), :, category
    ]
    by_subject = np.eye(30)[subjects.codes].T @ logs - nodes**2 / 2
    exact = (logsumexp(by_subject, axis=1) - logsumexp(-(nodes**2) / 2)).sum()

    root, start = np.array([[1.2]]), np.zeros(30)
    ((found, second, *_),) = integrated(
        likelihood.rows, location[None], root[None], start, x[:, 1].copy()
    )
    assert abs(found - exact) < 0.25 * abs(found - second - exact)
    normal, rng = NormalEffects.of(likelihood.rows, location, root, start), np.random.default_rng(0)
    ratios = [normal.log_ratio(normal.draw(rng)) for _ in range(1500)]
    assert logsumexp(ratios) - np.log(1500) == pytest.approx(exact, abs=0.1)


def test_a_trial_left_out_is_predicted_without_bias():
    category, x, groupings = trials([-0.8], 400, 10)
    predicted = LeftOut.of(fit_generalised(category, x[:, :2], groupings[:2])).probabilities[:, 1]
    for part in np.array_split(np.argsort(predicted), 3):
        assert category[part].mean() == pytest.approx(predicted[part].mean(), abs=0.03)


def test_average_probabilities_are_those_of_simulated_responses():
    rng = np.random.default_rng(0)
    latent = rng.normal(0.7, 2, 200_000) + rng.logistic(size=200_000)
    shares = np.bincount(np.searchsorted([-1, 2], latent)) / len(latent)
    assert average_probabilities(0.7, 2, [-1, 2]) == pytest.approx(shares, abs=0.004)
