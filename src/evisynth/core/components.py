"""Variance components of a subjects × items experiment."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class VarianceComponents:
    """SDs on the effect's scale. Slope SDs belong to the full difference (±0.5 coding)."""

    subject: float
    subject_slope: float
    item: float
    item_slope: float
    residual: float
    subject_correlation: float | None = None
    item_correlation: float | None = None
