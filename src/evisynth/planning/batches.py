"""Running batches of simulations here, on all cores or on a Dask cluster, with one answer."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field

import numpy as np

from evisynth.core.arrays import Floats, Ints
from evisynth.core.errors import EvisynthError
from evisynth.core.progress import Progress, silent

# Simulates the experiments with these numbers, and returns a column for each.
Task = Callable[[Ints, np.random.Generator], Floats]

_WORTH_WORKERS = 1.0  # seconds of work; starting them takes about half of that, once


@dataclass(frozen=True)
class Engine:
    """How a design's results are computed."""

    seed: int
    formula: bool = False  # take the variances as known
    simulations: int | None = None  # None leaves the number to each method
    jobs: int | None = None
    scheduler: str | None = None
    progress: Progress = field(default=silent, compare=False)


def run_batches(task: Task, total: int, batch: int, engine: Engine) -> Floats:
    """A batch's draws depend on the seed and its own place alone, whoever runs it."""
    spans = [(start, min(start + batch, total)) for start in range(0, total, batch)]
    results = []
    for result, (_, end) in zip(_results(task, spans, engine), spans, strict=True):
        results.append(result)
        engine.progress(end, total)
    return np.hstack(results)


def _run(task: Task, span: tuple[int, int], seed: int) -> Floats:
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=span[:1]))
    return task(np.arange(*span), rng)


def _results(task: Task, spans: list[tuple[int, int]], engine: Engine) -> Iterator[Floats]:
    waiting = list(spans)
    while waiting and engine.scheduler is None and (engine.jobs or 1) == 1:
        started = time.perf_counter()
        yield _run(task, waiting.pop(0), engine.seed)
        if engine.jobs is None and (time.perf_counter() - started) * len(waiting) > _WORTH_WORKERS:
            break
    if not waiting:
        return
    import joblib

    with ExitStack() as stack:
        if engine.scheduler is not None:
            _join_cluster(engine.scheduler, stack)
            stack.enter_context(joblib.parallel_config(backend="dask"))
        parallel = joblib.Parallel(n_jobs=engine.jobs or -1, return_as="generator")
        yield from parallel(joblib.delayed(_run)(task, span, engine.seed) for span in waiting)


def _join_cluster(address: str, stack: ExitStack) -> None:
    try:
        from distributed import Client
    except ImportError:
        raise EvisynthError(
            "--scheduler needs Dask. Install it with `pip install 'evisynth[dask]'`."
        ) from None
    try:
        client = stack.enter_context(Client(address, timeout=10))
        client.wait_for_workers(1, timeout=60)
    except (OSError, ValueError) as failure:
        raise EvisynthError(
            f"--scheduler '{address}': no Dask cluster with workers answered ({failure}). Give the "
            "address that `dask scheduler` printed, or leave it out to use this machine's cores."
        ) from None
