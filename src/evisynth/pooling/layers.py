"""The inverse covariance under any number of levels, nested or crossed, and several outcomes.

Σ is a diagonal plus one term UU′ for each layer: the shared errors, the outcomes, then the levels
from the finest. Woodbury's identity adds them one at a time. The layers so far link the rows into
blocks, so U needs only as many columns as one block has clusters: one, if the level is nested.
"""

from dataclasses import dataclass

import numpy as np

from evisynth.core.arrays import Bools, Floats, Ints
from evisynth.core.errors import EvisynthError
from evisynth.pooling.covariance import Runs, Solved
from evisynth.pooling.data import Data
from evisynth.pooling.parameters import Parameters
from evisynth.pooling.units import firsts, linked

MAX_CROSSED = 300  # clusters of one level that the finer ones link together
_BATCH = 150_000  # nodes × rows × columns at a time


def blocks_of(data: Data) -> list[Ints]:
    """The independent groups of rows after each layer. Each lies within one of the next."""
    studies = data.outcomes.study if data.outcomes else None
    found: list[Ints] = []
    for codes in (data.sample, studies, *data.levels):
        if codes is not None:
            found.append(linked(codes, *found[-1:]))
    return found


@dataclass(frozen=True)
class Blocks:
    """Blocks of about one size, padded with rows whose loadings are 0."""

    rows: Ints
    is_real: Bools
    loadings: Floats  # blocks × columns × rows


class _Layer:
    def __init__(self, blocks: Ints, loadings: Floats, is_full: bool = False) -> None:
        self.runs, self.loadings, self.width = Runs(blocks), loadings, loadings.shape[1]
        self.batches = []
        sizes = np.diff(self.runs.starts, append=len(blocks))
        kinds = np.ceil(np.log2(sizes))
        for kind in np.unique(kinds):
            starts, own = self.runs.starts[kinds == kind, None], sizes[kinds == kind, None]
            is_real = np.arange(own.max()) < own
            rows = starts + np.arange(own.max()) * is_real
            padded = loadings[rows] * is_real[..., None]
            last = np.flatnonzero(padded.any(axis=(0, 1))).max(initial=0)
            used = self.width if is_full else last + 1
            self.batches.append(Blocks(rows, is_real, padded[..., :used].mT.copy()))

    @staticmethod
    def of_level(blocks: Ints, codes: Ints) -> "_Layer":
        """Clusters are numbered anew within each block."""
        runs = Runs(blocks).of_row
        order = np.unique(runs * (codes.max() + 1) + codes, return_inverse=True)[1]
        local = order - np.minimum.reduceat(order, firsts(runs))[runs]
        if local.max() >= MAX_CROSSED:
            raise EvisynthError(
                f"Two crossed levels each have over {MAX_CROSSED} clusters, which is the limit.",
                "Give {option} less often.",
                "cluster",
            )
        return _Layer(blocks, np.eye(local.max() + 1)[local])

    def add(self, inverse: Floats, root: Floats) -> tuple[Floats, Floats]:
        """From Σ⁻¹·[loadings, columns] before it: Σ⁻¹·columns, and A.

        The layer takes AA′ from Σ⁻¹ within each block. `root` is each node's SD, or matrix root.
        """
        own, rest = inverse[..., : self.width], inverse[..., self.width :]
        if self.width == 1:
            totals = self.runs.total(inverse * self.loadings)
            scale = root / np.sqrt(1 + root**2 * totals[..., :1])
            taken = own * scale[:, self.runs.of_row]
            rest = rest - taken * (scale * totals[..., 1:])[:, self.runs.of_row]
            return rest, taken
        rest, taken = rest.copy(), np.zeros_like(own)
        for batch in self.batches:
            used, block = batch.loadings.shape[1], inverse[:, batch.rows]
            factor = (root if root.shape[-1] > 1 else root * np.eye(used))[:, None]
            totals = batch.loadings @ block
            lower = np.linalg.cholesky(np.eye(used) + factor.mT @ totals[..., :used] @ factor)
            half = np.linalg.solve(lower, factor.mT)
            part = block[..., :used] @ half.mT
            real = batch.rows[batch.is_real]
            taken[:, real, :used] = part[:, batch.is_real]
            rest[:, real] -= (part @ (half @ totals[..., self.width :]))[:, batch.is_real]
        return rest, taken


class Layers:
    """Of data whose rows are sorted by `blocks_of`. Nodes are points of `Parameters`."""

    def __init__(self, data: Data) -> None:
        self._data, self._parameters = data, Parameters.of(data)
        blocks, self.each = iter(blocks_of(data)), []
        if data.sample is not None:
            self.each.append(_Layer(next(blocks), data.loading[:, None]))
        if data.outcomes:
            self.each.append(_Layer(next(blocks), data.outcomes.indicators, is_full=True))
        self.each += map(_Layer.of_level, blocks, data.levels)
        self.loadings = np.hstack([layer.loadings for layer in self.each])

    def weight_and_roots(self, nodes: Floats) -> tuple[Floats, list[Floats]]:
        """The inverse of Σ's diagonal part, and each layer's SD or matrix root."""
        data, parameters = self._data, self._parameters
        roots = list(nodes.T[parameters.inner : parameters.sds, :, None, None])
        between = parameters.own * nodes[:, :1] ** 2
        if data.outcomes:
            roots.insert(0, parameters.roots(nodes))
            between = np.where(data.outcomes.codes < 0, parameters.taus(nodes)[:, :1] ** 2, between)
        if data.sample is not None:
            roots.insert(0, np.ones((1, 1, 1)))
        return 1 / (data.own_variance + between), roots

    def solve(self, nodes: Floats, columns: Floats) -> Solved:
        """`columns` may differ from node to node."""
        every = np.broadcast_to(columns, (len(nodes), *columns.shape[-2:]))
        step = max(1, _BATCH // (self._data.k * (self.loadings.shape[1] + columns.shape[-1])))
        batches = (slice(start, start + step) for start in range(0, len(nodes), step))
        parts = [self._solved(nodes[at], every[at]) for at in batches]
        return Solved(*map(np.concatenate, zip(*parts, strict=True)))

    def _inverted(self, nodes: Floats, columns: Floats) -> tuple[Floats, Floats, Floats]:
        """Σ⁻¹·columns, the inverse of the diagonal part, and all the layers' A."""
        weight, roots = self.weight_and_roots(nodes)
        inverse = np.concatenate([weight[..., None] * a for a in (self.loadings, columns)], -1)
        taken = []
        for layer, root in zip(self.each, roots, strict=True):
            inverse, part = layer.add(inverse, root)
            taken.append(part)
        return inverse, weight, np.concatenate(taken, axis=-1)

    def _solved(self, nodes: Floats, columns: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """With R the errors' covariance, GΣ⁻¹ = I − RΣ⁻¹ and G − GΣ⁻¹G = R − RΣ⁻¹R."""
        inverse, weight, taken = self._inverted(nodes, columns)
        own, loading = self._data.own_variance, self._data.loading
        shared = self._shared((weight * loading)[..., None])[..., 0] * loading
        explained = own * weight * (own + 2 * loading**2) + shared
        remaining = self._data.se**2 - explained + (self._errors(taken) ** 2).sum(axis=-1)
        diagonal = weight - (taken**2).sum(axis=-1)
        return inverse, diagonal, columns - self._errors(inverse), np.maximum(remaining, 0)

    def _errors(self, values: Floats) -> Floats:
        """R·values."""
        return self._data.own_variance[:, None] * values + self._shared(values)

    def _shared(self, values: Floats) -> Floats:
        if self._data.sample is None:
            return np.zeros_like(values[..., :1])
        samples = self.each[0]
        totals = samples.runs.total(samples.loadings * values)
        return np.asarray(samples.loadings * totals[:, samples.runs.of_row])
