"""One BLAS thread, for work on many small matrices.

More threads only wait for each other there. NumPy and SciPy also bring a BLAS each, whose idle
threads spin against the other's, and that can make a fit many times slower.
"""

import functools
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from threadpoolctl import ThreadpoolController

_MAX_THREADS = 4  # each holds its own large arrays


@functools.cache
def _controller(with_scipy: bool) -> Any:
    """It knows only the libraries that are loaded, and finding them takes milliseconds."""
    return ThreadpoolController()


@contextmanager
def one_thread() -> Iterator[None]:
    with _controller("scipy.linalg" in sys.modules).limit(limits=1, user_api="blas"):
        yield


def in_threads[T, R](work: Callable[[T], R], parts: Iterable[T], is_large: bool) -> Iterator[R]:
    """`map` on several cores, which pays only where large arrays free the interpreter."""
    if not is_large:
        yield from map(work, parts)
        return
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as pool:
        yield from pool.map(work, parts)
