import numpy as np
import pandas as pd
import pytest


def latin_square(subjects=24, items=16, *, effect=0.1, sds=(0.3, 0.15, 0.1, 0.1, 0.3), seed=0):
    """Lognormal trials in which `hard` takes longer than `mild` by `effect` log-ms."""
    rng = np.random.default_rng(seed)
    subject, item = np.divmod(np.arange(subjects * items), items)
    x = (subject + item) % 2 - 0.5
    u, w = rng.normal(0, sds[:2], (subjects, 2))[subject], rng.normal(0, sds[2:4], (items, 2))[item]
    y = 6 + u[:, 0] + w[:, 0] + (effect + u[:, 1] + w[:, 1]) * x + rng.normal(0, sds[4], len(x))
    condition = np.where(x > 0, "hard", "mild")
    return pd.DataFrame(
        {"subject": subject, "item": item, "condition": condition, "rt": np.exp(y).round(1), "x": x}
    )


@pytest.fixture
def simulate():
    return latin_square


@pytest.fixture
def trials(empty_folder):
    """A small experiment, also saved as trials.csv."""
    frame = latin_square()
    frame.to_csv("trials.csv", index=False)
    return frame
