"""Paths and skip marks that tests share."""

import json
from pathlib import Path

import pytest

DATA = Path(__file__).parent / "data"
SHARED = Path(__file__).parents[2] / "shared" / "data"

needs_shared = pytest.mark.skipif(
    not SHARED.is_dir(), reason="needs other people's data in ../shared/data"
)


def reference_cases(key):
    """The synthetic tables that have exact answers under `key`, as pytest parameters."""
    cases = json.loads((DATA / "reference" / "expected.json").read_text())["cases"]
    return [
        pytest.param(case | {"path": DATA / "reference" / case["file"]}, id=name)
        for name, case in cases.items()
        if case[key]
    ]


def exactly(want, unit=1, rel=1e-6):
    """The tolerance of data/reference/FORMAT.md."""
    return pytest.approx(want, rel=rel, abs=rel * 0.01 * unit)
