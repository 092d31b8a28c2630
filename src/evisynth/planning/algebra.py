"""Arithmetic on batches of small symmetric matrices, with the batch along the last axis.

`Diagonal` keeps only diagonals (size × batch), and `Full` whole matrices (size × size × batch).
"""

import math

import numpy as np

from evisynth.core.arrays import Floats


class Diagonal:
    @staticmethod
    def identity(size: int) -> Floats:
        return np.ones((size, 1))

    @staticmethod
    def shaped(flat: Floats) -> Floats:
        return flat

    @staticmethod
    def diagonal(matrix: Floats) -> Floats:
        return matrix

    @staticmethod
    def sandwich(outer: Floats, inner: Floats) -> Floats:
        return outer * inner * outer

    @staticmethod
    def inverse(matrix: Floats) -> Floats:
        return 1 / matrix

    @staticmethod
    def log_determinant(matrix: Floats) -> Floats:
        return np.asarray(np.log(matrix).sum(axis=0))

    @staticmethod
    def compose(values: Floats, vectors: Floats | None) -> Floats:
        return values


class Full:
    @staticmethod
    def identity(size: int) -> Floats:
        return np.eye(size)[..., None]

    @staticmethod
    def shaped(flat: Floats) -> Floats:
        size = math.isqrt(len(flat))
        return flat.reshape(size, size, -1)

    @staticmethod
    def diagonal(matrix: Floats) -> Floats:
        return np.asarray(np.einsum("iin->in", matrix))

    @staticmethod
    def sandwich(outer: Floats, inner: Floats) -> Floats:
        half = np.einsum("ijn,jkn->ikn", outer, inner)
        return np.asarray(np.einsum("ijn,jkn->ikn", half, outer))

    @staticmethod
    def inverse(matrix: Floats) -> Floats:
        """By the sweep operator, which spares a LAPACK call for each matrix."""
        swept = matrix.copy()
        for k in range(len(swept)):
            pivot = 1 / swept[k, k]
            scaled = swept[k] * pivot
            swept -= swept[k][:, None] * scaled
            swept[k] = swept[:, k] = scaled
            swept[k, k] = -pivot
        return -swept

    @staticmethod
    def log_determinant(matrix: Floats) -> Floats:
        return np.asarray(np.linalg.slogdet(np.moveaxis(matrix, -1, 0))[1])

    @staticmethod
    def compose(values: Floats, vectors: Floats | None) -> Floats:
        """The matrix with these eigenvalues and eigenvectors (None for the axes)."""
        if vectors is None:
            return values * Full.identity(len(values))
        return np.asarray(np.einsum("ikn,jkn->ijn", vectors * values, vectors))


Algebra = type[Diagonal] | type[Full]


def eigen(matrix: Floats) -> tuple[Floats, Floats]:
    """Eigenvalues, and eigenvectors in columns, of whole matrices."""
    if len(matrix) != 2:
        values, vectors = np.linalg.eigh(np.moveaxis(matrix, -1, 0))
        return values.T.copy(), np.moveaxis(vectors, 0, -1).copy()
    a, b, c = matrix[0, 0], matrix[0, 1], matrix[1, 1]
    # One Jacobi rotation diagonalises a 2 × 2 matrix.
    half = (a - c) / 2
    tangent = b / (half + np.copysign(np.sqrt(half * half + b * b) + 1e-300, half))
    cosine = 1 / np.sqrt(1 + tangent * tangent)
    sine = tangent * cosine
    return np.array([a + tangent * b, c - tangent * b]), np.array([[cosine, -sine], [sine, cosine]])
