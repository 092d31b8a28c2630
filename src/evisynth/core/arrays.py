"""Array type names, and the memory for temporary arrays."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]


def keep_freed_memory() -> None:
    """Once it has freed so much, glibc stops returning every temporary array to the system."""
    np.empty(3_000_000)
