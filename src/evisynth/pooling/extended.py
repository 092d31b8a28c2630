"""The main model extended to heavy tails, to selection, or to an average over accounts of bias."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from evisynth.core.arrays import Floats
from evisynth.core.distribution import Distribution, log_sum
from evisynth.core.progress import Progress, silent
from evisynth.pooling.bayes import Evidence
from evisynth.pooling.data import Data
from evisynth.pooling.integrated import Integrated, Nodes, weighed
from evisynth.pooling.levels import is_nested
from evisynth.pooling.literature import Literature
from evisynth.pooling.priors import Priors
from evisynth.pooling.reporting import FREE_STEP, UNBIASED, Account
from evisynth.pooling.units import codes
from evisynth.pooling.variants import Variant, Variants, separate_priors

AVERAGED = "averaged"  # a family, beside those that users name
MAX_STUDIES = 5000
MAX_COEFFICIENTS = 12
_MAX_TIERS = 3
_ACCOUNTS = {"student-t": (UNBIASED,), "selection": (FREE_STEP,)}
_REACH = 7.5  # of the mean's likelihood, in asinh of its posterior SDs


def too_large(data: Data) -> str | None:
    """Why integration over lattices is out of reach, if it is."""
    if data.k > MAX_STUDIES:
        return f"it takes at most {MAX_STUDIES:,} studies"
    if data.design.shape[1] > MAX_COEFFICIENTS:
        return f"it takes at most {MAX_COEFFICIENTS} coefficients"
    return None


def why_not_integrable(data: Data) -> str | None:
    """Each level, and the errors that samples share, put one more integral inside the last."""
    tiers = [each for each in (data.sample, *data.levels) if each is not None]
    if len(tiers) > _MAX_TIERS:
        return f"it takes at most {_MAX_TIERS} levels, of which shared samples count as one"
    if not all(is_nested(codes(inner.tolist()), outer) for inner, outer in pairwise(tiers)):
        return "it takes nested levels, and these are crossed"
    return too_large(data)


@dataclass(frozen=True)
class Extended:
    literature: Literature
    priors: Priors
    family: str
    progress: Progress = silent

    @staticmethod
    def of(
        literature: Literature, priors: Priors, family: str, progress: Progress = silent
    ) -> "Extended":
        """Under a flat prior, the mean would take on the Cauchy tail of the inflation."""
        if family == AVERAGED and priors.mean is None:
            priors = replace(priors, mean=Distribution.normal(0, literature.unit))
        return Extended(literature, priors, family, progress)

    @property
    def _accounts(self) -> Sequence[Account]:
        return _ACCOUNTS.get(self.family) or self.literature.accounts

    def _variants(self, cases: Sequence[tuple[float | None, bool]]) -> Variants:
        """Each account of bias, for each fixed or free mean with or without heterogeneity."""
        taus = self.priors.taus(self.literature.data)
        variants = [
            Variant(account, mean, heterogeneous and bool(taus))
            for account in self._accounts
            for mean, heterogeneous in cases
        ]
        student, every_level = self.family == "student-t", self.family != AVERAGED
        heterogeneity = separate_priors(taus)
        return Variants(self.literature, variants, self.priors, heterogeneity, student, every_level)

    def fit(self) -> Integrated:
        variants = self._variants([(None, True)])
        size = 1024 if self.family == AVERAGED else 2048
        rules, logs = weighed(
            variants, [np.ones(len(variants.variants), bool)], size, self.progress
        )
        return Integrated(variants, Nodes.of(rules, np.exp(logs - logs.max())))

    def _log_evidence(self, cases: Sequence[tuple[float | None, bool]], size: int) -> Floats:
        sums = np.tile(np.eye(len(cases), dtype=bool), len(self._accounts))
        logs = weighed(self._variants(cases), list(sums), size, self.progress)[1]
        return log_sum(logs.reshape(-1, len(cases)).T)

    def log_marginals(self, hypotheses: Sequence[Evidence]) -> Floats:
        """Under each hypothesis about the mean, from a spline through the mean's likelihood."""
        from scipy.interpolate import CubicSpline

        mean = self.fit().summary()
        unit = (mean.upper - mean.lower) / 4
        knots, grid = (np.linspace(-_REACH, _REACH, size) for size in (31, 6001))
        knots, grid = mean.estimate + unit * np.sinh(knots), mean.estimate + unit * np.sinh(grid)
        spline = CubicSpline(knots, self._log_evidence([(x, True) for x in knots.tolist()], 512))
        widths = np.gradient(grid)
        masses = spline(grid) + np.log(widths)
        return log_sum(np.array([masses + each(grid, 0.6 * widths) for each in hypotheses]))

    def log_bf_heterogeneity(self) -> float:
        some, none = self._log_evidence([(None, True), (None, False)], 1024)
        return float(some - none)
