"""The options for reading a platform's raw results and for leaving trials out."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from evisynth.commands.common.declaring import argument, option
from evisynth.commands.common.options import (
    OverwriteOptions,
    ReadingOptions,
    Several,
    WhereOptions,
)

if TYPE_CHECKING:
    import pandas as pd

    from evisynth.commands.common.result import Result

type TrialSource = Several[str | os.PathLike[str]] | pd.DataFrame | Result


class RawOptions(WhereOptions, ReadingOptions):
    """How raw results become trials, and which of those are left out."""

    min_accuracy: float | None = option(
        "Leave out participants with a smaller share of correct answers.",
        default=None,
        metavar="SHARE",
    )
    correct_only: bool = option("Leave out trials that were answered wrongly.", default=False)
    rt_limits: tuple[float, float] | Sequence[float] | None = option(
        "Leave out times below LOW or above HIGH, in ms.", default=None, metavar="LOW HIGH"
    )
    split: Several[str] = option(
        "Columns for the parts of conditions such as long_island.", default=(), metavar="A,B"
    )
    words: Literal["each", "mean", "sum"] | None = option(
        "A row for each word, or one time for each region.",
        default=None,
        otherwise="each, but the mean to fit a platform's regions",
    )
    labels: Literal["shared", "separate"] | None = option(
        "Whether a subject's label in several files is one person.", default=None
    )
    platform: Literal["auto", "none"] = option(
        "Whether to convert a platform's results that have a header.", default="auto"
    )


class TrialsOptions(RawOptions, OverwriteOptions, command="trials", saves=("table",)):
    """Turn raw results into one tidy table of trials.

    Reads Ibex, PCIbex, Linger, jsPsych and PsychoPy files, and tables with a header.
    """

    files: TrialSource = argument(
        "Files of results, or folders of them.", kw_only=False, repeatable=True
    )
    output: str | Path | None = option(
        "Write the table as CSV.", default=None, recorded=False, writes=(".csv",)
    )
    keep: Several[str] = option(
        "Include these form answers or details of participants, or all.",
        default=(),
        metavar="A,B",
    )
