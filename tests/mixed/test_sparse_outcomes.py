"""Binary and ordinal designs in which each subject meets few of the items."""

import numpy as np
import pytest

from evisynth.mixed import cross_products
from evisynth.mixed.cross_products import Grouping
from evisynth.mixed.generalised.fit import fit_generalised
from evisynth.mixed.generalised.likelihood import Likelihood


@pytest.mark.parametrize("thresholds", [[0], [-1, 1]])
def test_a_sparse_design_gives_the_dense_routes_fit(monkeypatch, thresholds):
    rng = np.random.default_rng(3)
    subject = np.sort(np.append(np.arange(700) // 7, np.arange(30)))
    item, x = rng.integers(60, size=730), np.column_stack([np.ones(730), rng.normal(size=730)])
    effects = (rng.normal(0, 0.7, (100, 2))[codes] for codes in (subject, item))
    latent = rng.logistic(size=730) + sum((x * own).sum(axis=1) for own in effects)
    category = np.searchsorted(thresholds, latent)
    groupings = [Grouping(item, x), Grouping(subject, x), Grouping(subject % 4, x[:, :1])]
    dense = fit_generalised(category, x, groupings)
    monkeypatch.setattr(cross_products, "MANY_PRODUCTS", 0)
    assert Likelihood.of(category, x, groupings).rows.met.shape == (100, 17)
    sparse = fit_generalised(category, x, groupings)
    assert sparse.criterion == pytest.approx(dense.criterion, abs=1e-7)
    assert sparse.contrast([0, 1]) == pytest.approx(dense.contrast([0, 1]), rel=1e-5)
