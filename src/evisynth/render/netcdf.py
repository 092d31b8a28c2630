"""Posterior draws as ArviZ's netCDF."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from evisynth.core.arrays import Floats
from evisynth.inference.nuts import CHAINS
from evisynth.render.files import write_file


def as_tree(draws: Mapping[str, Floats], labels: Mapping[str, tuple[str, Sequence[str]]]) -> Any:
    """Draws as an ArviZ DataTree. `labels` gives a vector variable's dimension and coordinates."""
    import arviz as az

    return az.from_dict(
        {"posterior": {name: x.reshape(CHAINS, -1, *x.shape[1:]) for name, x in draws.items()}},
        dims={name: [dimension] for name, (dimension, _) in labels.items()},
        coords={dimension: list(values) for dimension, values in labels.values()},
    )


def save_netcdf(tree: Any, path: str | Path, overwrite: bool) -> None:
    write_file(Path(path), bytes(tree.to_netcdf()), overwrite=overwrite)
