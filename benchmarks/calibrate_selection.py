"""How often a default plan really succeeds, when it rests on a literature that was selected."""

import math

import numpy as np
import pandas as pd
from scipy.special import ndtr

import evisynth
from calibration import Cell
from evisynth.core.summary import Z
from literatures import Rng

STUDIES, SUBJECTS, SE = 10, 50, 0.2  # to a group, for a standardised difference
MEAN = SE


def published(rng: Rng, tau: float, share: float) -> pd.DataFrame:
    """Every significant result in the expected direction appears, and this share of the others."""
    subjects = rng.integers(SUBJECTS // 2, 2 * SUBJECTS, 1000)
    se = np.sqrt(2 / subjects)
    g = rng.normal(MEAN, np.hypot(se, tau))
    kept = np.flatnonzero((g > Z * se) | (rng.random(len(g)) < share))[:STUDIES]
    columns = {
        "estimate": g,
        "se": np.sqrt(se**2 + g**2 / (4 * subjects)),
        "n1": subjects,
        "n2": subjects,
    }
    return pd.DataFrame(
        {"study": [f"Study {n}" for n in range(STUDIES)]} | {k: v[kept] for k, v in columns.items()}
    )


def cell(name: str, share: float, tau: float) -> Cell:
    def success(plan: evisynth.Plan) -> float:
        if not plan.reachable:
            return math.nan
        se, sign = 2 / math.sqrt(plan.subjects), math.copysign(1, plan.assumptions.effect.estimate)
        return float(ndtr((sign * MEAN - Z * se) / math.hypot(se, tau)))

    def run(rng: Rng) -> dict[str, float]:
        table = published(rng, tau, share)
        default = evisynth.plan(table, scale="smd")
        plain = (
            evisynth.plan(table, scale="smd", bias="none")
            if default.assumptions.bias_averaged
            else default
        )
        both = default.reachable and plain.reachable
        return {
            "Success": success(default),
            "Unadjusted": success(plain),
            "Reachable": default.reachable,
            "Averaged": default.assumptions.bias_averaged,
            "Subjects / unadjusted": default.subjects / plain.subjects if both else math.nan,
        }

    targets = {"Success": (0.72, 1)} | dict.fromkeys(
        ("Unadjusted", "Reachable", "Averaged"), (0, 1)
    )
    return Cell({"Non-significant results published": name, "Tau": f"{tau:.2g}"}, run, targets, 200)


CELLS = [
    cell(name, share, tau)
    for tau in (0, MEAN / 3)
    for name, share in (("All", 1), ("A fifth", 0.2), ("None", 0))
]
