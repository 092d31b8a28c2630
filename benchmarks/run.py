"""Runs benchmarks and prints their table: `python benchmarks/run.py [NAME ...]`.

Each bench_NAME.py beside this file has `rows()`, which yields `timing.Row`s.
"""

import os

# Every figure is for one BLAS thread, ours and the peers' alike.
os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"), "1")
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

import importlib
import sys
from pathlib import Path

from timing import HEADER, markdown_row

if __name__ == "__main__":
    found = sorted(
        path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")
    )
    print(HEADER)
    for name in sys.argv[1:] or found:
        for row in importlib.import_module(f"bench_{name}").rows():
            print(markdown_row(row), flush=True)
