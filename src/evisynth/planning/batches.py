"""Running batches of simulations here, on all cores or on a Dask cluster, with one answer."""

import functools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from evisynth.core.arrays import Floats, Ints, keep_freed_memory
from evisynth.core.errors import EvisynthError
from evisynth.core.progress import Progress, silent
from evisynth.core.threads import one_thread

# Simulates the experiments with these numbers, and returns a column for each.
Task = Callable[[Ints, np.random.Generator], Floats]
Span = tuple[int, int]

_WORTH_WORKERS = 1.0  # seconds of work; starting them takes about half of that, once


@dataclass(frozen=True)
class Engine:
    """How a design's results are computed."""

    seed: int
    formula: bool = False  # take the variances as known
    refit: bool = False  # take no short cut in any fit or Bayes factor
    simulations: int | None = None  # None leaves the number to each method
    jobs: int | None = None
    scheduler: str | None = None
    progress: Progress = field(default=silent, compare=False)


def run_batches(task: Task, total: int, batch: int, engine: Engine) -> Floats:
    """A batch's draws depend on the seed and its own place alone, whoever runs it."""
    keep_freed_memory()
    spans = [(start, min(start + batch, total)) for start in range(0, total, batch)]
    results, runner = [], _on_this_machine if engine.scheduler is None else _on_cluster
    for result, (_, end) in zip(runner(task, spans, engine), spans, strict=True):
        results.append(result)
        engine.progress(end, total)
    return np.hstack(results)


@one_thread()  # which also gives the same rounding in every process
def _run(task: Task, span: Span, seed: int) -> Floats:
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=span[:1]))
    return task(np.arange(*span), rng)


def _on_this_machine(task: Task, spans: list[Span], engine: Engine) -> Iterator[Floats]:
    """In this process for as long as the rest looks short."""
    waiting = list(spans)
    while waiting and (engine.jobs or 1) == 1:
        started = time.perf_counter()
        yield _run(task, waiting.pop(0), engine.seed)
        if engine.jobs is None and (time.perf_counter() - started) * len(waiting) > _WORTH_WORKERS:
            break
    if waiting:
        import joblib

        parallel = joblib.Parallel(n_jobs=engine.jobs or -1, return_as="generator")
        yield from parallel(joblib.delayed(_run)(task, span, engine.seed) for span in waiting)


def _on_cluster(task: Task, spans: list[Span], engine: Engine) -> Iterator[Floats]:
    """Not through joblib, which would keep the work here if the cluster had a single core."""
    try:
        from distributed import Client
    except ImportError:
        raise EvisynthError(
            "A scheduler needs Dask.", "Install it with `pip install distributed`.", "scheduler"
        ) from None
    try:
        with Client(engine.scheduler, timeout=10, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=60)
            for future in client.map(
                functools.partial(_run, task, seed=engine.seed), spans, pure=False
            ):
                yield future.result()
    except EvisynthError:
        raise
    except (OSError, ValueError, ImportError, RuntimeError) as failure:
        raise EvisynthError(
            f"At '{engine.scheduler}', no Dask cluster did the work ({failure}).",
            "Give {option} the address that `dask scheduler` printed, with evisynth installed on "
            "the scheduler and its workers, or leave it out to use this machine's cores.",
            "scheduler",
        ) from None
