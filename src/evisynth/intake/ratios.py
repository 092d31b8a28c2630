"""Telling a ratio as it is printed from its log, by where it lies in its interval."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from evisynth.core.errors import EvisynthError
from evisynth.core.scale import Scale, scale_behind
from evisynth.intake.printed import rounding, statistics

# Values from here up are as likely to be ratios as logs.
USUAL_RATIO = 0.5

type Shape = Literal["ratio", "plain", "either"]


def shape_of(figures: Mapping[str, Any]) -> Shape | None:
    """A ratio is positive, and lies at the geometric mean of its limits. None without limits."""
    estimate, lower, upper = (figures.get(name) for name in ("estimate", "ci_lower", "ci_upper"))
    if any(value is not None and value < 0 for value in (estimate, lower, upper)):
        return "plain"
    if lower is None or upper is None or not 0 < lower < upper:
        return None
    if estimate is None:
        return "either"
    blur = min(map(rounding, (estimate, lower, upper)))  # a trailing zero is lost in reading
    geometric, arithmetic = math.sqrt(lower * upper), (lower + upper) / 2
    fits_ratio = abs(estimate - geometric) <= blur * (
        1 + (geometric / lower + geometric / upper) / 2
    )
    fits_plain = abs(estimate - arithmetic) <= 2 * blur * (1 + 1e-9)
    if fits_ratio != fits_plain:
        return "ratio" if fits_ratio else "plain"
    # An exact or a profile interval is only nearly symmetric.
    gap = arithmetic - geometric
    if not fits_ratio and gap > 0.03 * (upper - lower):
        return "ratio" if estimate < geometric + gap / 2 else "plain"
    # An SE that fits the interval as it stands, and not its logs, is most likely a log's.
    se = figures.get("se") or math.sqrt(figures.get("variance", 0))
    fits = [0.9 < w / (3.92 * se) < 1.1 for w in (upper - lower, math.log(upper / lower)) if se]
    return "plain" if fits == [True, False] else "ratio" if fits == [False, True] else "either"


def may_be_ratios(rows: Sequence[Mapping[str, Any]]) -> bool:
    """Of rows without intervals: by what their own tests are of, or else by their size."""
    rows = [row for row in rows if "estimate" in row]
    estimates = [row["estimate"] for row in rows]
    if min(estimates, default=0) <= 0:
        return False
    misfit_as_log = misfit_as_ratio = 0.0
    for row in rows:
        if row.get("z", 0) < 0 and row["estimate"] < 1:  # so 1 is the value of no effect
            return True
        test = next((test for test in statistics(row) if not test.bound), None)
        if test and "se" in row:
            misfit_as_log += abs(row["estimate"] / row["se"] - test.size)
            misfit_as_ratio += abs(abs(math.log(row["estimate"])) / row["se"] - test.size)
    if 4 * min(misfit_as_log, misfit_as_ratio) < max(misfit_as_log, misfit_as_ratio):
        return misfit_as_ratio < misfit_as_log
    return len(estimates) >= 3 and min(estimates) >= USUAL_RATIO


def with_printed_unit(values: Mapping[str, Any], scale: str) -> dict[str, Any]:
    """One estimate's fields, with the unit `ratio` where its interval shows that it is one."""
    known, behind = Scale.of(scale), scale_behind(scale)
    if "unit" in values:
        return dict(values)
    if Scale.of(behind).is_ratio and not known.is_known and scale != "ratio":
        raise EvisynthError(
            f"The effect is in {scale}, and ratios are pooled as their logs.",
            f"Use an effect in {behind}. If this one holds logs, rename it with `effect edit`.",
        )
    shape = shape_of(values) if known.is_ratio else None
    if shape == "either":
        raise EvisynthError(
            "These figures fit a ratio as well as its log.",
            f"Say which with `--unit ratio` or `--unit {scale}`.",
        )
    is_ratio = shape == "ratio" or (known.is_ratio and "se_log" in values and shape != "plain")
    return {**values, "unit": "ratio"} if is_ratio else dict(values)
