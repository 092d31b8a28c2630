"""How loops over trials become machine code, which numba keeps on disk after the first run."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import cast

import numba
from numba.core import event

from evisynth.core.progress import Progress

_FUNCTIONS = 40  # about so many are compiled for a first fit, numba's own included
# Sums may be reordered, so that they vectorise; infinities and NaN keep their meaning.
_SHARED = {
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "no_cfunc_wrapper": True,
}


def compiled[F: Callable[..., object]](function: F) -> F:
    return cast(F, numba.njit(cache=True, nogil=True, **_SHARED)(function))


def inner[F: Callable[..., object]](function: F) -> F:
    """For compiled code alone to call, which spares compiling a way in from Python."""
    return cast(F, numba.njit(no_cpython_wrapper=True, **_SHARED)(function))


class _Counter(event.Listener):  # type: ignore[misc]
    def __init__(self, progress: Progress) -> None:
        self.progress, self.done = progress, 0

    def on_start(self, _: object) -> None:
        self.progress(self.done, max(_FUNCTIONS, self.done + 1))

    def on_end(self, _: object) -> None:
        self.done += 1


def reporting(progress: Progress) -> AbstractContextManager[object]:
    """Within it, any compiling shows its progress."""
    return cast(
        AbstractContextManager[object], event.install_listener("numba:compile", _Counter(progress))
    )
