"""What every benchmark shares: timers, the R peer, and one row format."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

EVISYNTH = str(Path(sys.executable).with_name("evisynth"))
RSCRIPT = os.environ.get("RSCRIPT") or shutil.which("Rscript")


@dataclass(frozen=True)
class Row:
    """One line of the table in docs/performance.md. Times are in seconds."""

    task: str
    seconds: float
    megabytes: float | None = None
    peer: str = ""
    peer_seconds: float | None = None
    target: str = ""
    met: bool | None = None


def best_time(work: Callable[[], object], repeats: int = 5) -> float:
    """The shortest wall time of several calls."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


# A child's peak memory starts from its parent's, so a small launcher stands in between.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
sys.exit(code)
"""


def run_command(*words: object, cwd: Path | None = None, repeats: int = 3) -> tuple[float, float]:
    """The shortest wall time of a whole command, and that run's peak memory in MB."""
    runs = []
    for _ in range(repeats):
        command = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, words)]
        done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
        if done.returncode:
            raise RuntimeError(f"{words} failed:\n{done.stderr}")
        seconds, megabytes = map(float, done.stdout.split())
        runs.append((seconds, megabytes))
    return min(runs)


def run_r(script: str, *arguments: object) -> list[float]:
    """The numbers that an R script prints."""
    if RSCRIPT is None:
        raise SystemExit("The benchmarks need R: put Rscript on the PATH or set RSCRIPT.")
    with tempfile.NamedTemporaryFile("w", suffix=".R") as file:
        file.write(script)
        file.flush()
        command = [RSCRIPT, file.name, *map(str, arguments)]
        printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return [float(word) for word in printed.split()]


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    unit, size = next(
        (pair for pair in (("s", 1), ("ms", 1e-3)) if seconds >= pair[1]), ("µs", 1e-6)
    )
    return f"{float(f'{seconds / size:.3g}'):g} {unit}"


HEADER = (
    "| Task | evisynth | Peak MB | Peer | Its time | Ratio | Target | Met |\n"
    "|---|--:|--:|---|--:|--:|---|---|"
)


def markdown_row(row: Row) -> str:
    ratio = row.peer_seconds / row.seconds if row.peer_seconds else None
    cells = [
        row.task,
        duration(row.seconds),
        "" if row.megabytes is None else f"{row.megabytes:.0f}" if row.megabytes >= 1 else "<1",
        row.peer,
        duration(row.peer_seconds),
        "" if ratio is None else f"{ratio:,.0f}×" if ratio >= 100 else f"{ratio:.3g}×",
        row.target,
        {True: "yes", False: "**no**", None: ""}[row.met],
    ]
    return f"| {' | '.join(cells)} |"
