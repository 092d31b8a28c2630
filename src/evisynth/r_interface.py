"""Makes the package behave as R expects, where R imports it through reticulate.

The work is done in r_interface.R, because reticulate's own conversion loses what Python would need:
it turns a logical NA into FALSE, drops a vector's names, and passes a formula as an opaque pointer.
"""

import sys
from importlib.resources import files
from types import ModuleType


class Package(ModuleType):
    """A class of its own, for R's `$` to dispatch on."""


def register(package: ModuleType) -> None:
    session = getattr(sys.modules["__main__"], "r", None)  # reticulate's handle on R
    if session is not None and type(session).__name__ == "R":
        package.__class__ = Package
        session[files("evisynth").joinpath("r_interface.R").read_text(encoding="utf-8")]
