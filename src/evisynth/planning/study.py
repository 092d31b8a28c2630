"""A planned study and its analysis: everything but its size and its true effect."""

import math
from dataclasses import dataclass, replace

import numpy as np

from evisynth.core.arrays import Floats
from evisynth.core.components import VarianceComponents
from evisynth.core.errors import EvisynthError
from evisynth.planning.layout import Layout

MIXED, PAIRED, TWO_GROUP = DESIGNS = ("mixed", "paired", "two-group")
MOST = 1_000_000  # subjects or items; it also stands for "any number" in a ceiling


@dataclass(frozen=True)
class Study:
    design: str
    layout: Layout
    sds: tuple[VarianceComponents, ...]  # equally likely; a t-test has only a residual SD
    correlated: bool = False
    missing: float = 0.0
    shares: tuple[float, ...] | None = None  # of the subjects in each list, if unequal
    alpha: float = 0.05
    t2: bool = False  # |t| > 2 and ±2 SE, whatever the degrees of freedom
    stand_in: bool = False  # treated as balanced at any size

    @property
    def subject_step(self) -> int:
        """Equal lists or groups need a multiple of this."""
        return {MIXED: self.layout.lists, PAIRED: 1, TWO_GROUP: 2}[self.design]

    @property
    def fewest_subjects(self) -> int:
        """Two for each list, and at least one in the smallest."""
        rarest = min(self.shares) / sum(self.shares) if self.shares else 1
        return self.subject_step * max(2, math.ceil(1 / rarest / self.subject_step))

    def balanced(self, subjects: int, items: int) -> bool:
        if self.stand_in or self.design != MIXED:
            return True
        whole = subjects % self.layout.lists == 0 and items % self.layout.sets == 0
        return whole and not self.missing and self.shares is None

    def as_balanced(self, subjects: int) -> "Study":
        """A balanced stand-in, in which missing trials and uneven lists only add noise."""
        if self.design != MIXED:
            return self
        uneven = math.sqrt(subjects / self._effective(subjects))
        factors = {"subject": uneven, "subject_slope": uneven}
        factors["residual"] = uneven / math.sqrt(1 - self.missing)
        sds = tuple(
            replace(sd, **{name: getattr(sd, name) * factor for name, factor in factors.items()})
            for sd in self.sds
        )
        return replace(self, sds=sds, missing=0.0, shares=None, stand_in=True)

    def _effective(self, subjects: int) -> float:
        """The number of subjects in equal lists that would say as much about the lists' mean."""
        sizes = np.maximum(self.list_sizes(subjects), 1)
        return float(len(sizes) ** 2 / np.sum(1 / sizes))

    def list_sizes(self, subjects: int) -> list[int]:
        shares = np.array(self.shares or [1.0] * self.subject_step)
        ends = np.floor(np.cumsum(shares / shares.sum()) * subjects + 0.5).astype(int)
        return [int(size) for size in np.diff(ends, prepend=0)]

    def check_size(self, subjects: int, items: int) -> None:
        limits = [("subjects", subjects, self.fewest_subjects)]
        if self.design == MIXED:
            limits.append(("items", items, 2 * self.layout.sets))
        for name, size, least in limits:
            if not least <= size <= MOST:
                reason = f" With fewer, the variance between {name} cannot be estimated."
                raise EvisynthError(
                    f"--{name} {size}: give from {least} to {MOST:,} {name} for this design."
                    + (reason if size < least else "")
                )

    def known_se(self, subjects: int, items: int) -> Floats:
        """The estimate's true SD for each set of SDs; approximate unless the design is balanced."""
        residual = np.array([sd.residual**2 for sd in self.sds])
        layout, effective = self.layout, self._effective(subjects)
        if self.design != MIXED:
            return np.asarray(self.subject_step * np.sqrt(residual / effective))
        tested = layout.coding[:, 1]
        square = np.mean(tested**2)
        variance = residual / (effective * items * (1 - self.missing) * square)
        factors = zip(
            map(np.array, zip(*map(layout.covariances, self.sds), strict=True)),
            (layout.subject_coding, layout.item_coding),
            (layout.square, layout.square.T),
            (effective, items),
            strict=True,
        )
        for covariances, coding, seen, levels in factors:
            # What each list's (or set's) random effects add to the estimate.
            share = (tested[seen][..., None] * coding[seen]).mean(axis=1) / square
            variance += np.einsum("gi,kij,gj->k", share, covariances, share) / (len(seen) * levels)
        return np.asarray(np.sqrt(variance))
