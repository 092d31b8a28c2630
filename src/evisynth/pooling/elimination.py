"""Cross-products with the inverse covariance under several layers, by block elimination.

Each layer's effects are eliminated from the normal equations in turn, as in a blocked Cholesky
factorisation. That leaves one row H for each effect, and C′Σ⁻¹C = C′WC − H′H for the columns C
of the later layers and of the data, where W is the inverse of Σ's diagonal part.
"""

from dataclasses import dataclass

import numpy as np

from evisynth.core.arrays import Floats, Ints
from evisynth.pooling.layers import Blocks, Layers

_BATCH = 600_000  # numbers at a time
_FEW = 6  # effects to a block; LAPACK's overhead for each would outweigh the work


@dataclass(frozen=True)
class _Step:
    """Some blocks of one layer."""

    layer: int
    blocks: Blocks
    columns: Floats  # blocks × rows × columns, from the layer's own on
    later: int  # the number of columns that are not its own
    earlier: Ints  # the rows of H within each block, padded with row 0, which is all zeros
    rows: slice  # of H, which these blocks add


class Elimination:
    def __init__(self, layers: Layers, columns: Floats) -> None:
        self._layers, self._columns = layers, columns
        every = np.hstack([layers.loadings, columns])
        self._width, self._steps = every.shape[1], []
        sources = np.zeros(0, np.intp)  # for each row of H from 1, an estimate in its block
        for position, layer in enumerate(layers.each):
            block_of, later = layer.runs.of_row, every.shape[1] - layer.width
            within = block_of[sources]
            for blocks in layer.batches:
                firsts, start = blocks.rows[:, 0], 1 + len(sources)
                sources = np.append(sources, firsts.repeat(blocks.loadings.shape[1]))
                earlier, rows = _members(within, block_of[firsts]), slice(start, 1 + len(sources))
                self._steps.append(
                    _Step(position, blocks, every[blocks.rows], later, earlier, rows)
                )
            every = every[:, layer.width :]
        self._height = 1 + len(sources)

    def cross_products(self, nodes: Floats) -> tuple[Floats, Floats]:
        """columns′Σ⁻¹columns and log|Σ| at each node."""
        size = max(1, _BATCH // ((self._height + len(self._columns)) * self._width))
        parts = [self._of_batch(nodes[at : at + size]) for at in range(0, len(nodes), size)]
        products, log_dets = zip(*parts, strict=True)
        return np.concatenate(products), np.concatenate(log_dets)

    def _of_batch(self, nodes: Floats) -> tuple[Floats, Floats]:
        weight, roots = self._layers.weight_and_roots(nodes)
        log_det = -np.log(weight).sum(axis=1)
        taken = np.zeros((len(nodes), self._height, self._width))
        for step in self._steps:
            rows, rise = _eliminated(_totals(step, weight, taken), roots[step.layer], step.later)
            taken[:, step.rows, -step.later :] = rows.reshape(len(nodes), -1, step.later)
            log_det += rise
        taken = taken[..., -self._columns.shape[1] :]
        plain = (weight[:, None] * self._columns.T) @ self._columns
        return plain - taken.mT @ taken, log_det


def _members(groups: Ints, wanted: Ints) -> Ints:
    """For each wanted group, the positions from 1 at which it occurs, padded with 0."""
    order = np.argsort(groups, kind="stable")
    first, last = (np.searchsorted(groups[order], wanted, side) for side in ("left", "right"))
    places = first[:, None] + np.arange((last - first).max())
    return np.append(1 + order, 0)[np.where(places < last[:, None], places, -1)]


def _totals(step: _Step, weight: Floats, taken: Floats) -> Floats:
    """U′Σ⁻¹·columns at each node and block, with the earlier layers in Σ."""
    count, used, length = step.blocks.loadings.shape
    weights = weight.take(step.blocks.rows, axis=1).swapaxes(0, 1)[:, :, None]
    weighted = np.multiply(weights, step.blocks.loadings[:, None], order="C")
    totals = weighted.reshape(count, -1, length) @ step.columns
    totals = totals.reshape(count, len(weight), used, -1).swapaxes(0, 1)
    if not step.earlier.size:
        return totals
    earlier = taken.take(step.earlier, axis=1)[..., -step.columns.shape[-1] :]
    return np.asarray(totals - earlier[..., :used].mT @ earlier)


def _eliminated(totals: Floats, root: Floats, later: int) -> tuple[Floats, Floats]:
    """The new rows of H, and the rise in log|Σ|. `root` is each node's SD, or matrix root."""
    used, root = totals.shape[-2], root[:, None]
    if root.shape[-1] == 1:
        own, rest = root**2 * totals[..., :used], root * totals[..., -later:]
    else:
        totals = root.mT @ totals
        own, rest = totals[..., :used] @ root, totals[..., -later:]
    own += np.eye(used)
    if used > _FEW:
        own = np.linalg.cholesky(own)
        rest = np.linalg.solve(own, rest)
    for j in range(used if used <= _FEW else 0):
        own[..., j:, j] /= np.sqrt(own[..., [j], j])
        rest[..., j, :] /= own[..., [j], j]
        below = own[..., j + 1 :, j, None]
        own[..., j + 1 :, j + 1 :] -= below * below.mT
        rest[..., j + 1 :, :] -= below * rest[..., [j], :]
    return rest, 2 * np.log(np.diagonal(own, axis1=-2, axis2=-1)).sum(axis=(1, 2))
