"""Data sets that the priors, or the posterior, would produce with these subjects and items."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
from scipy.linalg import solve_triangular

from evisynth.core.arrays import Floats
from evisynth.core.distribution import Distribution
from evisynth.mixed.bayes_model import BayesModel
from evisynth.mixed.criterion import Evaluation
from evisynth.mixed.posterior import Draws
from evisynth.mixed.priors import Variances


def prior_replicates(
    model: BayesModel, effect: Distribution, count: int, rng: np.random.Generator
) -> Iterator[Floats]:
    design = model.design
    variances = model.space.at(model.space.prior_points(count, rng))
    others = rng.normal(model.prior_means, model.prior_sds, (count, len(model.prior_means)))
    fixed = np.column_stack([others, effect.sample(count, rng)]) @ model.from_basis.T
    for coefficients, (factor, residual) in zip(fixed, _given(model, variances), strict=True):
        effects = [
            rng.normal(size=(grouping.levels, grouping.size)) @ factor[span, span].T
            for grouping, span in zip(design.groupings, design.random_spans, strict=True)
        ]
        yield design.predicted(coefficients, effects) + rng.normal(0, residual, len(design.fixed))


def posterior_replicates(
    model: BayesModel, draws: Draws, rng: np.random.Generator
) -> Iterator[Floats]:
    design = model.design
    fixed, variances = draws.basis @ model.from_basis.T, model.space.at(draws.points)
    for coefficients, (factor, residual) in zip(fixed, _given(model, variances), strict=True):
        effects = random_effects(model, coefficients, factor, residual, rng)
        yield design.predicted(coefficients, effects) + rng.normal(0, residual, len(design.fixed))


def _given(model: BayesModel, variances: Variances) -> Iterator[tuple[Floats, float]]:
    return zip(variances.factors / model.widths[:, None], variances.residual.tolist(), strict=True)


def random_effects(
    model: BayesModel,
    coefficients: Floats,
    factor: Floats,
    residual: float,
    rng: np.random.Generator,
) -> list[Floats]:
    """One draw of each grouping's effects, given the data and all other parameters."""
    products = model.products
    (n, q, _), dense = products.projected.shape, products.dense
    relative = products.standardised(factor / residual)
    at = Evaluation(products, relative, reml=True)
    rest = products.fixed_scale @ np.append(-coefficients, 1)  # y − Xβ, in the standardised columns

    # The other factors' effects, with the first integrated out.
    target = at.upper[:dense, dense:] @ rest + rng.normal(0, residual, dense)
    spherical = solve_triangular(at.upper[:dense, :dense], target, check_finite=False)
    found = {
        p.span.start: spherical[p.positions] @ relative[p.span, p.span].T for p in products.others
    }

    # Then each level of the first: a draw from the prior, corrected by what it leaves unexplained.
    scaled = products.roots @ relative[:q, :q]
    guess, noise = rng.normal(0, residual, (2, n, q, 1))
    seen = (products.full @ np.concatenate([*(-x.ravel() for x in found.values()), rest]))[
        :, :, None
    ]
    corrected = guess + scaled.swapaxes(1, 2) @ at.level_weights @ (seen - scaled @ guess - noise)
    found[0] = corrected[:, :, 0] @ relative[:q, :q].T
    return [found[s.start] @ products.random_scale[s, s].T for s in products.spans]


def statistics(
    sets: Iterable[Floats], weights: Floats | None, logged: bool
) -> tuple[dict[str, Floats], Floats]:
    """Each data set's statistics, in the unit before any log, and its evenly spaced quantiles."""
    names = ["smallest", "median", "mean", "SD", "largest", "difference of means"]
    found, quantiles, shares = [], [], np.linspace(0, 1, 101)
    for response in sets:
        values = np.exp(response.clip(-100, 100)) if logged else response
        order, last = np.sort(values), len(values) - 1
        median = (order[last // 2] + order[(last + 1) // 2]) / 2
        centred = order - (mean := order.sum() / len(order))
        found.append([order[0], median, mean, math.sqrt(centred @ centred / last), order[-1]])
        if weights is not None:
            found[-1].append(weights @ values)
        quantiles.append(order[(shares * last).round().astype(np.intp)])
    on_scale = np.log(quantiles) if logged else np.array(quantiles)
    return dict(zip(names, np.transpose(found), strict=False)), on_scale
