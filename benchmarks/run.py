"""Prints docs/performance.md or, given names, the rows of those bench_NAME.py files alone.

Each bench_NAME.py beside this file has `rows()`, which yields `timing.Row`s.
"""

import os

# Every figure is for one BLAS thread, ours and the peers' alike.
os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"), "1")
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

import importlib
import platform
import sys
from pathlib import Path

import every_command
from timing import HEADER, markdown_row

SECTIONS = {
    "pooling": "Pooling",
    "regression": "Meta-regression",
    "bias": "Selective reporting and other families",
    "store": "Tables and the store",
    "raw": "Raw results and whole experiments",
    "fit": "Linear mixed models",
    "outcomes": "Accuracy and ratings",
    "planning": "Planning",
    "reports": "Reports",
}
OPENING = """\
# Performance

Every figure on this page comes from one run on {cores} cores of an {processor}, with
Python {python}. evisynth and its peers each had one BLAS thread, though evisynth shares some large
fits among the cores itself. A time is the shortest wall time of a few tries, and the ratio is the
peer's time over evisynth's. A task in `code` is a whole command, start-up included. Where a peer
was stopped unfinished, the true ratio is larger than the one shown.

To repeat the run you need R with metafor, lme4, lmerTest, ordinal and glmmTMB, and
`GPBOOST_PYTHON` set to a Python that has GPBoost:

```sh
uv run --group bench python benchmarks/run.py > docs/performance.md
```"""
EVERY_COMMAND = """
## Every command

Each size has two columns: one try of the whole command with its peak memory, and then its function
in a running Python, with the result printed. A running Python remembers the designs that it has
simulated, which helps the rows from `sensitivity` down.

Small is {0} estimates, or {1} subjects × {2} items.
Typical is {3}, or {4} × {5}, and ten times that is {6}, or {7} × {8}. There are about four
estimates to a paper.
"""


def _processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next(line.partition(":")[2].strip() for line in lines if line.startswith("model name"))


if __name__ == "__main__":
    if whole := not sys.argv[1:]:
        machine = {"cores": os.cpu_count(), "processor": _processor()}
        print(OPENING.format(python=platform.python_version(), **machine))
    for name in sys.argv[1:] or SECTIONS:
        print(f"\n## {SECTIONS[name]}\n\n{HEADER}")
        for row in importlib.import_module(f"bench_{name}").rows():
            print(markdown_row(row), flush=True)
    if whole:
        print(EVERY_COMMAND.format(*(n for size in every_command.SIZES.values() for n in size)))
        print(*every_command.table(), sep="\n")
