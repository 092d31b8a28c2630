"""Which condition each list of subjects sees with each set of items, and how it is coded."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from evisynth.core.arrays import Floats, Ints
from evisynth.core.components import VarianceComponents
from evisynth.core.errors import EvisynthError
from evisynth.core.text import as_number

MAX_CONDITIONS = 8
FACTORIAL = "2x2"
_FACTORIAL_CONTRASTS = {
    "a": (0.5, 0.5, -0.5, -0.5),
    "b": (0.5, -0.5, 0.5, -0.5),
    "interaction": (1.0, -1.0, -1.0, 1.0),
}


@dataclass(frozen=True, eq=False)
class Layout:
    """Codings have a row for each condition and orthogonal columns, the intercept first.

    The second column of `coding` is the tested contrast, scaled so that its slope is the effect.
    """

    square: Ints  # lists × sets
    coding: Floats
    subject_coding: Floats
    item_coding: Floats
    weights: tuple[float, ...]  # the effect is this weighted sum of the condition means
    factorial: bool
    between: str | None

    @property
    def conditions(self) -> int:
        return len(self.coding)

    @property
    def name(self) -> str:
        return FACTORIAL if self.factorial else str(self.conditions)

    @property
    def factorial_effect(self) -> str | None:
        """Which of a, b and interaction is tested, if any."""
        names = (name for name, each in _FACTORIAL_CONTRASTS.items() if each == self.weights)
        return next(names, None) if self.conditions == 4 else None

    @property
    def lists(self) -> int:
        return int(self.square.shape[0])

    @property
    def sets(self) -> int:
        return int(self.square.shape[1])

    def covariances(self, sd: VarianceComponents) -> tuple[Floats, Floats]:
        """The true covariances of a subject's and of an item's random effects."""
        return (
            _covariance(self.sets, sd.subject, sd.subject_slope, sd.subject_correlation),
            _covariance(self.lists, sd.item, sd.item_slope, sd.item_correlation),
        )

    def shares_of(self, coding: Floats, seen: Ints) -> Floats:
        """What each random term adds to the estimate, in each list or set: a row of `seen`."""
        tested = self.coding[:, 1]
        return np.asarray(
            (tested[seen][..., None] * coding[seen]).mean(axis=1) / np.mean(tested**2)
        )

    def error_bases(self) -> list[Floats]:
        """Orthonormal bases (lists × sets × size) of independent parts of the cells' error.

        A wave across the cells of each condition is only shifted from one condition to the next,
        so waves of different frequencies are uncorrelated whatever the covariances are.
        """
        repeats = min(self.square.shape)
        position = np.indices(self.square.shape)[int(self.lists >= self.sets)]
        contrasts = (self.coding / np.linalg.norm(self.coding, axis=0))[self.square]
        return [
            np.concatenate([wave[position][..., None] * contrasts for wave in group], axis=-1)
            for group in _waves(repeats)
        ]


def _covariance(size: int, intercept: float, slope: float, correlation: float | None) -> Floats:
    if size == 1:  # seen in one condition, half of the slope is part of the level
        return np.array([[intercept**2 + slope**2 / 4]])
    covariance = np.diag([intercept**2] + [slope**2] * (size - 1))
    covariance[0, 1] = covariance[1, 0] = (correlation or 0.0) * intercept * slope
    return covariance


def _hadamard(size: int) -> Floats:
    index = np.arange(size)
    return np.asarray((-1.0) ** np.bitwise_count(index[:, None] & index))


def _waves(size: int) -> list[list[Floats]]:
    if size.bit_count() == 1:
        return [[row / math.sqrt(size)] for row in _hadamard(size)[1:]]
    angle = 2 * np.pi * np.arange(size) / size
    groups = [[np.cos(f * angle), np.sin(f * angle)] for f in range(1, size // 2 + 1)]
    return [[w / np.linalg.norm(w) for w in group if w @ w > 1e-9] for group in groups]


def _latin_square(size: int) -> Ints:
    """For 2, 4 and 8 conditions, the square that rotates each two-level factor on its own."""
    index = np.arange(size)
    return index[:, None] ^ index if size.bit_count() == 1 else (index[:, None] + index) % size


def _coding(weights: Floats) -> Floats:
    """The intercept, the tested contrast, and orthogonal contrasts of the same length."""
    size = len(weights)
    columns = [np.ones(size) / math.sqrt(size), weights / np.linalg.norm(weights)]
    for candidate in _hadamard(size) if size.bit_count() == 1 else np.eye(size):
        rest = candidate - sum(column * (column @ candidate) for column in columns)
        if rest @ rest > 1e-9:
            columns.append(rest / np.linalg.norm(rest))
    return np.column_stack([np.ones(size), *(c / np.linalg.norm(weights) for c in columns[1:])])


def _weights(contrast: str | None, size: int, factorial: bool) -> tuple[float, ...]:
    if contrast is None:
        return _FACTORIAL_CONTRASTS["a"] if factorial else (1.0, -1.0, *[0.0] * (size - 2))
    name = contrast.strip().lower()
    if factorial and name in _FACTORIAL_CONTRASTS:
        return _FACTORIAL_CONTRASTS[name]
    weights = tuple(math.nan if (x := as_number(part)) is None else x for part in name.split(","))
    length = math.hypot(*weights)
    if len(weights) != size or not 1e-6 < length < 1e6 or abs(sum(weights)) > 1e-3 * length:
        example = ",".join(["1", "-1", *["0"] * (size - 2)])
        raise EvisynthError(
            f"The contrast '{contrast}' cannot be used with {size} conditions.",
            f"Give {{option}} {size} weights that sum to 0, like {example}; or a, b or interaction "
            "in a 2x2 design.",
            "contrast",
        )
    return tuple(weight - sum(weights) / size for weight in weights)


@functools.cache  # so that equal studies compare equal, and share their simulations
def make_layout(
    conditions: int | str = 2, contrast: str | None = None, between: str | None = None
) -> Layout:
    """A Latin square; `between` makes the first factor vary between "subjects" or "items"."""
    name = str(conditions).lower().replace("×", "x").replace(" ", "")
    if name not in (FACTORIAL, *map(str, range(2, MAX_CONDITIONS + 1))):
        raise EvisynthError(
            f"There is no design with '{conditions}' conditions.",
            f"Give {{option}} a number from 2 to {MAX_CONDITIONS}, or 2x2.",
            "conditions",
        )
    factorial = name == FACTORIAL
    size = 4 if factorial else int(name)
    weights = _weights(contrast, size, factorial)
    coding = _coding(np.array(weights))
    if between is None:
        return Layout(_latin_square(size), coding, coding, coding, weights, factorial, None)
    if size != 2 and not factorial:
        raise EvisynthError(
            f"A factor between {between} needs two levels.",
            "Give {option} 2, or 2x2 with factor A between.",
            "conditions",
        )
    within = size // 2
    square = np.vstack([_latin_square(within), _latin_square(within) + within])
    seen = np.tile(_hadamard(within) * [1.0, 0.5][:within], (2, 1))
    if between == "subjects":
        return Layout(square, coding, seen, coding, weights, factorial, between)
    return Layout(square.T, coding, coding, seen, weights, factorial, between)
