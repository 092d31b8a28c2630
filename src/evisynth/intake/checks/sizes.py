"""Estimates and SEs whose size does not fit their scale, or the other studies."""

import math
from collections.abc import Iterator, Sequence
from statistics import NormalDist

import numpy as np

from evisynth.core.arrays import Floats
from evisynth.core.estimate import Estimate
from evisynth.core.scale import Scale
from evisynth.intake.checks.finding import Finding, is_computed
from evisynth.intake.ratios import shape_of

_MIN_STUDIES = 4  # studies, for the others to be a yardstick
_DOMINANT = 0.9
# The factor that undoes a slip, and the estimate as a multiple of the others' mean before that.
_SLIPS = (("sign", -1.0, -6.0, -0.3), ("factor-two", 2.0, 0.3, 0.7), ("factor-two", 0.5, 1.6, 2.7))
_ADVICE = {
    -1.0: "the opposite sign. If its contrast runs the other way, mark it as reversed",
    2.0: "twice the size. If it is a slope under ±1 coding, set its coding to 1",
    0.5: "half the size. Check whether it was doubled when it should not have been",
}


def _errors(rows: Sequence[Estimate]) -> Floats:
    return np.array([row.se for row in rows])


def _size(row: Estimate) -> float:
    """Subjects, or the total of a 2×2 table; 0 where neither is known."""
    return row.subjects or sum(float(row.reported.get(name, 0)) for name in ("n1", "n2"))


def _beyond_chance(k: int) -> float:
    """The z that any of k normal deviates exceeds in size once in a hundred tables."""
    return -NormalDist().inv_cdf(0.005 / k)


def wrong_units(rows: Sequence[Estimate], scale: str) -> Iterator[Finding]:
    known = Scale.of(scale)
    if not known.is_time:
        return
    errors = _errors(rows)
    typical, sizes = np.median(errors), np.maximum(np.abs([row.estimate for row in rows]), errors)
    is_odd = (2 * sizes > known.largest) | (2 * sizes < known.smallest)
    for i in np.flatnonzero(is_odd | [row.baseline is not None for row in rows]).tolist():
        row, size = rows[i], sizes[i]
        if max(size, 2 * row.se) > known.largest:
            reason = (
                "is far too large for log-ms. If it is in ms, set its unit to ms, with a baseline."
            )
        elif row.estimate and 2 * size < known.smallest and typical > 20 * row.se:
            reason = "is far too small for ms. If it is in log-ms, set that unit, with a baseline."
        else:
            if row.baseline is not None and row.baseline < 20:
                reason = f"a baseline of {row.baseline:g} is not in ms. For a log, give its exp."
                yield Finding("unit", (i,), reason)
            continue
        yield Finding("unit", (i,), f"{row.estimate:g} (SE {row.se:g}) {reason}")


def unlogged_ratios(rows: Sequence[Estimate], scale: str) -> Iterator[Finding]:
    for i, row in enumerate(rows if Scale.of(scale).is_ratio else ()):
        figures = row.reported
        if "ci_lower" in figures and "unit" not in figures and shape_of(figures) == "ratio":
            reason = "its interval is that of a ratio, not of a log. If so, set its unit to ratio."
            yield Finding("unit", (i,), reason)


def no_spread(rows: Sequence[Estimate], scale: str) -> Iterator[Finding]:
    for i, row in enumerate(rows):
        if row.reported and 0 in map(row.reported.get, ("sd1", "sd2", "se1", "se2")):
            reason = "one group has an SD of 0. If that stands for an unknown SD, leave it empty."
            yield Finding("small-se", (i,), reason)


def odd_standard_errors(rows: Sequence[Estimate], scale: str) -> Iterator[Finding]:
    if len(rows) < _MIN_STUDIES:
        return
    logs = np.log(_errors(rows))
    middle = float(np.median(logs))
    spread = 1.4826 * float(np.median(np.abs(logs - middle)))  # the SD, were they normal
    limit = max(math.log(3.5), _beyond_chance(len(rows)) * spread)
    odd = np.flatnonzero(np.abs(logs - middle) > limit).tolist()
    suspects = [i for i in odd if not is_computed(rows[i])]
    sizes = list(filter(None, map(_size, rows))) if suspects else []
    usual_size = float(np.median(sizes)) if sizes else 1.0
    for i in suspects:
        row, ratio, usual = rows[i], math.exp(logs[i] - middle), f"{math.exp(middle):.3g}"
        # An SE shrinks with the root of the sample size, which may explain it.
        unexplained = ratio * math.sqrt((_size(row) or usual_size) / usual_size)
        if min(ratio, unexplained) > 3.5 and not row.bound:
            fix = f"the root of {row.subjects}" if row.subjects else "the root of n"
            reason = (
                f"its SE of {row.se:g} is {ratio:.3g} times the median, {usual}. "
                f"If it is an SD, divide it by {fix}; if it is a variance, take its root."
            )
            yield Finding("sd-for-se", (i,), reason)
        elif max(ratio, unexplained) < 0.1:
            reason = (
                f"its SE of {row.se:g} is {1 / ratio:.3g} times smaller than the median, {usual}, "
                "which gives it a great weight. Look for a slipped decimal point or another unit."
            )
            yield Finding("small-se", (i,), reason)


def _consensus_without_each(y: Floats, v: Floats) -> tuple[Floats, Floats, Floats]:
    """For each study: the others' mean, its variance, and their DerSimonian-Laird tau²."""

    def others(terms: Floats) -> Floats:
        before = np.concatenate(([0.0], np.cumsum(terms)[:-1]))
        after = np.concatenate((np.cumsum(terms[::-1])[-2::-1], [0.0]))
        return before + after  # subtracting from the total would cancel

    w = 1 / v
    total = others(w)
    q = others(w * y * y) - others(w * y) ** 2 / total
    tau2 = np.maximum((q - (len(y) - 2)) / (total - others(w * w) / total), 0)
    w = 1 / (v + np.median(tau2))
    return others(w * y) / others(w), 1 / others(w), tau2


def wrong_sign_or_factor(rows: Sequence[Estimate], scale: str) -> Iterator[Finding]:
    known = Scale.of(scale)
    if len(rows) < _MIN_STUDIES or not known.has_null:
        return
    unit = float(np.median(_errors(rows)))
    y, v = np.array([row.estimate for row in rows]) / unit, (_errors(rows) / unit) ** 2
    with np.errstate(all="ignore"):  # a NaN is no finding
        mean, variance, tau2 = _consensus_without_each(y, v)
        z = np.abs(y - mean) / np.sqrt(v + tau2 + variance)
        suspects = (z > _beyond_chance(len(rows))) & (mean**2 > np.maximum(2 * variance, tau2))
    for i in np.flatnonzero(suspects).tolist():
        may_be_slope = known.compares and not is_computed(rows[i])
        for kind, factor, low, high in _SLIPS if may_be_slope else _SLIPS[:1]:
            spread = math.sqrt(factor**2 * v[i] + tau2[i] + variance[i])
            after = abs(factor * y[i] - mean[i]) / spread
            if low < y[i] / mean[i] < high and after < min(2.5, 0.7 * z[i]):
                reason = (
                    f"{rows[i].estimate:.3g} is {z[i]:.1f} SDs from the other studies' mean of "
                    f"{mean[i] * unit:.3g}, and would fit them with {_ADVICE[factor]}."
                )
                yield Finding(kind, (i,), reason)


def dominant_study(rows: Sequence[Estimate], scale: str) -> Iterator[Finding]:
    errors = _errors(rows)
    share = 1 / float(np.sum((errors.min() / errors) ** 2))
    if len(rows) >= 3 and share > _DOMINANT and not is_computed(rows[int(errors.argmin())]):
        reason = (
            f"it has {math.floor(100 * share)}% of the inverse-variance weight, so the pooled "
            "result rests on its SE. Check that against the paper."
        )
        yield Finding("weight", (int(errors.argmin()),), reason)
