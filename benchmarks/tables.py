"""Synthetic literatures for the benchmarks."""

import numpy as np
import pandas as pd

SD = "subject=0.3,subject_slope=0.08,item=0.1,item_slope=0.05,residual=0.42"


def literature(k: int, seed: int = 20) -> pd.DataFrame:
    """Log-ms estimates, about four to a paper."""
    rng = np.random.default_rng([seed, k])
    paper = np.sort(rng.integers(0, max(2, k // 4), k))
    se = np.exp(rng.normal(-3.5, 0.35, k))
    true = -0.05 + rng.normal(0, 0.02, paper.max() + 1)[paper] + rng.normal(0, 0.015, k)
    return pd.DataFrame(
        {
            "study": [f"Study {n}" for n in range(k)],
            "estimate": rng.normal(true, se),
            "se": se,
            "paper": [f"Paper {n}" for n in paper],
            "year": 1990 + paper % 35,
            "baseline": rng.uniform(300, 600, k).round(),
            "subjects": rng.integers(20, 120, k),
            "items": 32,
        }
    )
