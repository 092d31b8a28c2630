"""The options of `interim`."""

from collections.abc import Sequence
from pathlib import Path

from evisynth.commands.common.declaring import argument, option
from evisynth.commands.common.options import WITH_FIGURES
from evisynth.commands.fit.options import EffectOptions, StoringOptions
from evisynth.commands.fit.raw_options import RawOptions, TrialSource


class InterimOptions(
    EffectOptions, RawOptions, StoringOptions, command="interim", saves=WITH_FIGURES
):
    """Say whether a sequential study stops or goes on.

    Fits the registered model to all the data so far, and keeps a record of the looks. After a stop
    it gives a bias-adjusted estimate, and that is what --add-to stores.
    """

    file: str | Path = argument("A file from `freeze --looks`.", kw_only=False)
    trials: TrialSource = argument(
        "Every trial so far, as for `fit`.", kw_only=False, repeatable=True
    )
    contrast: tuple[str, str] | Sequence[str] | Sequence[Sequence[str]] = option(
        "The effect is A minus B.",
        default=(),
        otherwise="the registered contrast",
        metavar="A B",
        repeatable=True,
    )
    final: bool = option("End the study here, and spend what is left of alpha.", default=False)
    redo: bool = option("Replace the last look, after a mistake in its data.", default=False)
    record: str | Path | None = option(
        "The record of looks.", default=None, otherwise="FILE with the ending .looks.json"
    )
