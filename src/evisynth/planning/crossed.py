"""Subjects × items in a Latin square, whatever the kind of outcome."""

from dataclasses import dataclass

import numpy as np

from evisynth.core.arrays import Floats
from evisynth.core.components import VarianceComponents, pooled_components
from evisynth.planning.study import Size, Study, Trials

# Of the residual SD. Slope SDs in the bundled reading studies run from 0 to about four times this.
PLAUSIBLE_SLOPE = 0.15


def covariance_root(covariance: Floats) -> Floats:
    values, vectors = np.linalg.eigh(covariance)
    return np.asarray(vectors * np.sqrt(np.maximum(values, 0)))


@dataclass(frozen=True, kw_only=True)
class Crossed(Study):
    design = "mixed"
    has_items = True

    @property
    def subject_step(self) -> int:
        return self.layout.lists

    @property
    def design_text(self) -> str:
        layout = self.layout
        if layout.between:
            factor = "a 2×2 design with factor A" if layout.factorial else "two conditions"
            return f"{factor} between {layout.between}"
        size = "2×2" if layout.factorial else f"{layout.conditions}-condition"
        return f"{'an' if layout.conditions == 8 else 'a'} {size} Latin square"

    @property
    def random_text(self) -> str:
        return f"{'maximal' if self.correlated else 'uncorrelated'} random intercepts and slopes"

    def known_se(self, size: Size) -> Floats:
        """Approximate unless the design is balanced."""
        layout, effective, items = self.layout, self.effective_subjects(size[0]), size[1]
        square = np.mean(layout.coding[:, 1] ** 2)
        variance = self.residuals**2 / (effective * items * (1 - self.missing) * square)
        factors = zip(
            map(np.array, zip(*map(layout.covariances, self.sds), strict=True)),
            (layout.subject_coding, layout.item_coding),
            (layout.square, layout.square.T),
            (effective, items),
            strict=True,
        )
        for covariances, coding, seen, levels in factors:
            share = layout.shares_of(coding, seen)
            variance += np.einsum("gi,kij,gj->k", share, covariances, share) / (len(seen) * levels)
        return np.asarray(np.sqrt(variance))

    def draw_noise(self, sd: VarianceComponents, size: Size, rng: np.random.Generator) -> Trials:
        """Trials whose response is the sum of their random effects and any residual."""
        layout, (subjects, items) = self.layout, size
        subject, item = np.indices(size).reshape(2, -1)
        lists = np.repeat(np.arange(layout.lists), self.list_sizes(subjects))
        condition = layout.square[lists[subject], item % layout.sets]
        noise = rng.normal(0, sd.noise, len(subject))
        factors = (subject, subjects, layout.subject_coding), (item, items, layout.item_coding)
        for (level, count, coding), covariance in zip(factors, layout.covariances(sd), strict=True):
            effects = rng.standard_normal((count, len(covariance))) @ covariance_root(covariance).T
            noise += (effects @ coding.T)[level, condition]
        kept = rng.random(len(subject)) >= self.missing
        return Trials(subject[kept], item[kept], condition[kept], noise[kept])

    def zero_slopes(self) -> dict[str, float]:
        sd, noise = pooled_components(self.sds), float(np.sqrt(np.mean(self.residuals**2)))
        used = {"subject_slope": self.layout.sets > 1, "item_slope": self.layout.lists > 1}
        return {
            name: PLAUSIBLE_SLOPE * noise
            for name in used
            if used[name] and getattr(sd, name) < 1e-3 * noise
        }
