"""One BLAS thread, for work on many small matrices.

More threads only wait for each other there. NumPy and SciPy also bring a BLAS each, whose idle
threads spin against the other's, and that can make a fit many times slower.
"""

import functools
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from threadpoolctl import ThreadpoolController


@functools.cache
def _controller(with_scipy: bool) -> Any:
    """It knows only the libraries that are loaded, and finding them takes milliseconds."""
    return ThreadpoolController()


@contextmanager
def one_thread() -> Iterator[None]:
    with _controller("scipy.linalg" in sys.modules).limit(limits=1, user_api="blas"):
        yield
