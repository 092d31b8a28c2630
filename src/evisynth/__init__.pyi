from .core.distribution import Distribution as Distribution
from .core.errors import EvisynthError as EvisynthError
from .core.estimate import Collection as Collection
from .core.version import VERSION as VERSION
