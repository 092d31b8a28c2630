"""Simulates the default analyses against a known truth, and rewrites docs/validation.md.

    python benchmarks/calibration.py [NAME ...] [--share 0.1]

Each calibrate_NAME.py beside this file is one section, with its `CELLS`. Its table replaces what
stands between `<!-- calibration: NAME -->` and the next `<!-- end -->`. With `--share`, that part
of the runs is made and the tables are only printed. tests/test_calibration.py runs the quick cells.
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import argparse
import contextlib
import importlib
import io
import math
import re
import zlib
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "validation.md"


@dataclass(frozen=True)
class Cell:
    """One row of a table. `run` simulates and analyses once, and gives a value for each column.

    A column with a target is a rate: its values are averaged, and should lie within the target.
    Any other gives its median. NaN leaves a run out of a column.
    """

    labels: Mapping[str, str]
    run: Callable[[np.random.Generator], Mapping[str, float]]
    targets: Mapping[str, tuple[float, float]]
    runs: int = 500
    quick_runs: int = 0  # in the tests

    @property
    def name(self) -> str:
        return ", ".join(self.labels.values())

    def measure(self, runs: int) -> dict[str, float]:
        """Seeded by the labels, so that one cell's figures do not depend on the others."""
        rng = np.random.default_rng(zlib.crc32(self.name.encode()))
        results = [self.run(rng) for _ in range(runs)]
        return {
            column: float(
                (np.nanmean if column in self.targets else np.nanmedian)(
                    [result[column] for result in results]
                )
            )
            for column in results[0]
        }

    def misses(self, found: Mapping[str, float], runs: float = math.inf) -> list[str]:
        """The columns that are off target, by more than 2.5 Monte Carlo SEs if `runs` is given."""

        def slack(rate: float) -> float:
            return 2.5 * math.sqrt(rate * (1 - rate) / runs) + 1e-9

        return [
            column
            for column, (low, high) in self.targets.items()
            if not low - slack(low) <= found[column] <= high + slack(high)
        ]


def section_names() -> list[str]:
    return sorted(path.stem.removeprefix("calibrate_") for path in HERE.glob("calibrate_*.py"))


def cells_of(name: str) -> list[Cell]:
    return importlib.import_module(f"calibrate_{name}").CELLS


def _measure(name: str, position: int, share: float) -> tuple[int, dict[str, float]]:
    cell = cells_of(name)[position]
    runs = math.ceil(cell.runs * share)
    with contextlib.redirect_stderr(io.StringIO()):  # a line of progress from every run
        return runs, cell.measure(runs)


def table(cells: list[Cell], measured: list[Future]) -> Iterator[str]:
    """Markdown lines. A figure that misses its target is in bold."""
    for position, (cell, future) in enumerate(zip(cells, measured, strict=True)):
        runs, found = future.result()
        if position == 0:
            yield f"| {' | '.join([*cell.labels, 'Runs', *found])} |"
            yield "|" + "---|" * len(cell.labels) + "--:|" * (1 + len(found))
        texts = {c: f"{x:.1%}" if c in cell.targets else f"{x:z.2f}" for c, x in found.items()}
        texts |= {column: f"**{texts[column]}**" for column in cell.misses(found)}
        yield f"| {' | '.join([*cell.labels.values(), f'{runs:,}', *texts.values()])} |"


def main() -> None:
    parser = argparse.ArgumentParser(description="Simulate the default analyses.")
    parser.add_argument("names", nargs="*", choices=section_names(), metavar="NAME")
    parser.add_argument("--share", type=float, default=1.0)
    arguments = parser.parse_args()
    with ProcessPoolExecutor() as workers:
        sections = {
            name: [workers.submit(_measure, name, n, arguments.share) for n in range(len(cells))]
            for name in arguments.names or section_names()
            for cells in [cells_of(name)]
        }
        for name, measured in sections.items():
            text = "".join(f"{line}\n" for line in table(cells_of(name), measured))
            print(text, flush=True)
            if arguments.share == 1:
                _rewrite(name, text)


def _rewrite(name: str, text: str) -> None:
    page = PAGE.read_text(encoding="utf-8")
    found = re.search(rf"<!-- calibration: {name} -->\n(.*?)<!-- end -->", page, re.DOTALL)
    if found is None:
        raise SystemExit(f"{PAGE} has no place for the section {name}.")
    PAGE.write_text(f"{page[: found.start(1)]}\n{text}\n{page[found.end(1) :]}", encoding="utf-8")


if __name__ == "__main__":
    main()
