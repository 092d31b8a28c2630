"""The numbers that a meta-analysis is fitted to."""

import functools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evisynth.core.arrays import Floats, Ints
from evisynth.pooling.counts import Tables


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Each has an SD of its own, and their true effects correlate within a study."""

    codes: Ints  # −1 for a row that is like the mean
    study: Ints
    shares: Floats  # in the mean
    repeat: bool  # some study has an outcome twice, so the estimates keep an SD of their own too

    @property
    def indicators(self) -> Floats:
        return np.equal.outer(self.codes, np.arange(len(self.shares))).astype(float)


@dataclass(frozen=True, eq=False)
class Data:
    """y = design·β + an effect at each level + study effect + sampling error.

    The design's first column is ones and the others are centred, so β[0] is the pooled mean.
    `rho` is the share of a row's error variance that is common to its sample, so two errors there
    correlate at √(ρᵢρⱼ). Each of `levels` gives every row's cluster, the one with the fewest last.
    If there is only one, no sample spans two clusters. Heterogeneity has one SD for the rows, then
    one for each level.
    """

    y: Floats
    se: Floats
    design: Floats
    sample: Ints | None = None
    rho: Floats | float = 0.0
    levels: tuple[Ints, ...] = ()
    tables: Tables | None = None  # the counts, for a method that pools them
    outcomes: Outcomes | None = None
    by_containment: bool = False  # a rule for degrees of freedom: see `dfs`

    @staticmethod
    def independent(y: Floats, se: Floats) -> "Data":
        return Data(y, se, np.ones((len(y), 1)))

    @property
    def k(self) -> int:
        return len(self.y)

    @property
    def residual_df(self) -> int:
        return self.k - int(self.design.shape[1])

    @property
    def groups(self) -> Ints:
        """Codes of the widest groups of rows, which are independent unless levels are crossed."""
        if self.levels:
            return self.levels[-1]
        return np.arange(self.k) if self.sample is None else self.sample

    @property
    def is_multilevel(self) -> bool:
        return bool(self.levels or self.outcomes)

    @property
    def loading(self) -> Floats:
        """The SD of the part of each error that its sample shares."""
        return self.se * (0.0 if self.sample is None else np.sqrt(self.rho))

    @property
    def own_variance(self) -> Floats:
        """The variance of the rest of it."""
        return self.se**2 * (1.0 if self.sample is None else 1 - self.rho)

    def take(self, rows: Any) -> "Data":
        """Some of the rows, chosen as NumPy would."""
        return replace(
            self,
            y=self.y[rows],
            se=self.se[rows],
            design=self.design[rows],
            sample=None if self.sample is None else self.sample[rows],
            rho=self.rho[rows] if isinstance(self.rho, np.ndarray) else self.rho,
            levels=tuple(codes[rows] for codes in self.levels),
            tables=self.tables and self.tables.take(rows),
            outcomes=self.outcomes
            and replace(
                self.outcomes, codes=self.outcomes.codes[rows], study=self.outcomes.study[rows]
            ),
        )

    def with_study(self, estimate: float, se: float) -> "Data":
        """One more independent study, at the moderator values where the mean is defined."""

        def extended(codes: Ints) -> Ints:
            return np.append(codes, codes.max() + 1)

        return replace(
            self,
            y=np.append(self.y, estimate),
            se=np.append(self.se, se),
            design=np.vstack([self.design, np.eye(1, self.design.shape[1])]),
            sample=None if self.sample is None else extended(self.sample),
            rho=np.append(np.broadcast_to(self.rho, self.k), 0.0),
            levels=tuple(map(extended, self.levels)),
            outcomes=self.outcomes
            and replace(
                self.outcomes,
                codes=np.append(self.outcomes.codes, -1),
                study=extended(self.outcomes.study),
            ),
        )

    def between_terms(self, groups: Ints | None = None) -> Ints:
        """The design's columns that are constant within every group."""
        groups = self.groups if groups is None else groups
        _, first, codes = np.unique(groups, return_index=True, return_inverse=True)
        return np.flatnonzero((self.design == self.design[first][codes]).all(axis=0))

    @functools.cached_property
    def strata(self) -> list[tuple[Ints, int]]:
        """For each grouping: the columns that only its groups inform, and the groups left over."""
        found = []
        for groups in self.levels or [self.groups]:
            terms = self.between_terms(groups)
            found.append((terms, len(np.unique(groups)) - len(terms)))
        if self.outcomes:  # their differences vary from study to study too
            studies = self.outcomes.study
            left = len(np.unique(studies)) - len(self.between_terms(studies))
            found.append((np.arange(self.design.shape[1]), min(left, self.residual_df)))
        return found

    @functools.cached_property
    def dfs(self) -> Floats:
        """Each coefficient's degrees of freedom, with levels or outcomes.

        By containment, a column has a level's only if it is constant within every cluster, so one
        mixed cluster would give it all the rows'. Otherwise the share of its variance that lies
        between clusters counts as that much of their variance, as in Satterthwaite's formula.
        """
        dfs = np.full(self.design.shape[1], float(self.residual_df))
        for terms, df in self.strata:
            dfs[terms] = np.minimum(dfs[terms], df)
        for clusters in () if self.by_containment else self.levels:
            _, clusters, sizes = np.unique(clusters, return_inverse=True, return_counts=True)
            columns = self.design.T[1:] - self.design.T[1:].mean(axis=1, keepdims=True)
            total = (columns**2).sum(axis=1)
            within = total - [np.bincount(clusters, x) ** 2 @ (1 / sizes) for x in columns]
            ratios = within / total * (self.k - 1) / max(self.k - len(sizes), 1)
            squares = np.append(1, (1 - ratios).clip(1e-6, 1) ** 2)
            dfs = np.minimum(dfs, np.maximum(np.round((len(sizes) - squares.sum()) / squares), 1))
        return dfs

    @property
    def between_df(self) -> int:
        """The fewest groups that are left over once the coefficients are estimated."""
        return min(df for _, df in self.strata)

    def indispensable(self) -> Ints:
        """Rows without which some coefficient could not be estimated: those of leverage 1."""
        return np.flatnonzero((np.linalg.qr(self.design)[0] ** 2).sum(axis=1) > 1 - 1e-9)
