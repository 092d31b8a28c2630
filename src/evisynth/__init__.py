"""Cumulative science: store estimates, pool them, judge a prediction, plan the next study."""

import sys

import lazy_loader

from evisynth.core.version import VERSION as __version__  # noqa: F401

# The public names are listed in __init__.pyi and load on first use, to keep start-up short.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

if "rpycall" in sys.builtin_module_names:  # Python runs inside R
    from evisynth.r_interface import register

    register(sys.modules[__name__])
