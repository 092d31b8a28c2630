"""The options of the commands that enter, change and list evidence."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from evisynth.commands.common.declaring import argument, option
from evisynth.commands.common.options import (
    Assignments,
    LoadingOptions,
    OverwriteOptions,
    ReadingOptions,
    Several,
    Source,
    SourceArgument,
    SourceOptions,
    StoreOptions,
    TableOptions,
    WhereOptions,
)
from evisynth.commands.records.figure_options import ConventionOptions, FigureOptions, Printed
from evisynth.core.scale import SCALES

LISTED_ROWS = 200  # on a terminal

_SCALES = f"{', '.join(SCALES)}, or another unit."


class EffectArgument(StoreOptions):
    effect: str = argument("A stored effect's name.", kw_only=False)


class OptionalEffectArgument(StoreOptions):
    effect: str | None = argument("Only this effect.", default=None, kw_only=False)


class ContrastOptions(StoreOptions):
    contrast: str | None = option('The sign convention: "plural minus singular".', default=None)


class DescriptionOptions(ContrastOptions):
    question: str | None = option("The research question, for reports.", default=None)


class AddEffectOptions(DescriptionOptions, command="effect add"):
    """Start an effect, and the store if there is none."""

    name: str = argument("What later commands call it.", kw_only=False)
    scale: str = option(_SCALES)


class EditEffectOptions(EffectArgument, DescriptionOptions, command="effect edit"):
    """Rename or redescribe an effect. An empty --contrast or --question clears it."""

    name: str | None = option("A new name.", default=None)
    scale: str | None = option("Correct the unit's name. Nothing is converted.", default=None)


class RemoveEffectOptions(EffectArgument, command="effect remove"):
    """Remove an effect with all its evidence. `undo` brings it back."""


class RemovePredictionOptions(EffectArgument, command="prediction remove"):
    """Remove a stored prediction."""

    model: str = option("The model's name.", metavar="NAME")
    where: Assignments = option(
        "The subset of studies that the prediction is for.",
        default=(),
        otherwise="all",
        metavar="COLUMN=VALUE",
        repeatable=True,
    )


class AddPredictionOptions(RemovePredictionOptions, ReadingOptions, command="prediction add"):
    """Store a model's predicted range, samples of it, or a prediction for each study."""

    range: tuple[Printed, Printed] | None = option(
        "The full differences it predicts.", default=None, metavar="LOW HIGH"
    )
    samples: Path | Source | Iterable[float] | None = option(
        "A file of its predictions, instead.", default=None
    )
    by_study: Path | Source | None = option(
        "Or a table with study, and prediction or lower and upper.", default=None
    )
    unit: str | None = option("Their unit.", default=None, otherwise="the effect's scale")
    tuned_on: Several[str] | None = option(
        "A study it was fitted to.", default=None, metavar="STUDY", repeatable=True
    )
    citation: str | None = option("Where the prediction comes from.", default=None)


class EditPredictionOptions(AddPredictionOptions, command="prediction edit"):
    """Change a stored prediction. An empty --tuned-on or --citation clears it."""

    name: str | None = option("A new name for the model.", default=None)


class AddOptions(EffectArgument, FigureOptions, command="add"):
    """Store one estimate, from the figures that its paper prints.

    On a terminal, it asks for what is missing.
    """

    study: str = option("The estimate's label.", default="", metavar="LABEL")


class ImportOptions(
    EffectArgument,
    ContrastOptions,
    ConventionOptions,
    TableOptions,
    WhereOptions,
    command="import",
    function="import_table",
):
    """Store every row of a table or shared collection, or none.

    The file is CSV, TSV, an R table, xlsx, ods, rds, rda, sav, or .toml from `export`. Importing
    the same rows again changes nothing.
    """

    file: Path | Source = argument("A table or a collection.", kw_only=False)
    scale: str | None = option(f"Create the effect, in this unit: {_SCALES}", default=None)
    update: bool = option("Merge what has changed in the file with your changes.", default=False)
    take: Several[str] = option(
        "Settle conflicts, and update: ours, theirs, or one by its number, like 2=theirs.",
        default=(),
        metavar="SIDE",
        repeatable=True,
    )
    restore: bool = option("Update, and bring back the rows that you removed.", default=False)
    append: bool = option("Add every row, even if its label is stored.", default=False)
    moderators: bool = option(
        "The table only describes stored studies: add its columns to them, by label or paper.",
        default=False,
    )
    dry_run: bool = option("Only show what would be done.", default=False)


class ListOptions(
    OptionalEffectArgument, WhereOptions, command="list", function="listing", saves=["table"]
):
    """List the effects, or one effect's estimates."""

    limit: int | None = option(
        "List so many.", default=None, otherwise=f"all; {LISTED_ROWS} as text on the command line"
    )


class RowOptions(EffectArgument, WhereOptions):
    """Which rows a command is about: by label, by id, or by conditions."""

    study: Several[str] = option(
        "The row with this label.", default=(), metavar="LABEL", repeatable=True
    )
    id: int | Several[int] = option("The row with this id in `list`.", default=(), repeatable=True)


class ShowOptions(RowOptions, command="show"):
    """Show all about an effect, or about some of its estimates."""


class EditOptions(RowOptions, FigureOptions, command="edit"):
    """Change stored estimates. Give figures as printed, as for `add`."""

    label: str | None = option("A new label.", default=None)
    unset: Several[str] = option(
        "Clear a field, such as sample.", default=(), metavar="FIELD", repeatable=True
    )


class ExcludeOptions(RowOptions, command="exclude"):
    """Leave estimates out of every analysis, with a reason."""

    reason: str = option("Why; lists and reports show it.")


class IncludeOptions(RowOptions, command="include"):
    """Take excluded estimates back in."""


class RemoveOptions(RowOptions, command="remove"):
    """Remove estimates that were entered by mistake."""


class HistoryOptions(OptionalEffectArgument, command="history"):
    """List every change that was made to the store."""

    change: int | None = option(
        "Show the rows that this change touched.", default=None, metavar="N"
    )


class UndoOptions(StoreOptions, command="undo"):
    """Take back the latest change; repeat to go further back."""

    redo: bool = option("Take back the latest undo.", default=False)


class CheckOptions(SourceArgument, SourceOptions, command="check"):
    """Look for slips of entry in a stored effect or a file."""


class CompareOptions(LoadingOptions, command="compare", saves=["table"]):
    """Compare two coders' tables of the same papers, field by field."""

    first: Source = argument("One coder's table, collection or stored effect.", kw_only=False)
    second: Source = argument("The other's.", kw_only=False)
    second_sheet: str | None = option(
        "The other coder's sheet, if it has another name.", default=None, otherwise="as --sheet"
    )
    tolerance: float = option(
        "Numbers agree within this share of their size.", default=0.0, otherwise="none"
    )


class ExportOptions(SourceArgument, OverwriteOptions, SourceOptions, command="export"):
    """Write estimates for a spreadsheet, metafor or a colleague."""

    output: str | Path | None = option(
        "A .csv, .xlsx or .toml file.", default=None, otherwise="print", recorded=False
    )
    format: Literal["csv", "xlsx", "metafor", "toml"] | None = option(
        "toml holds the whole collection, for sharing.",
        default=None,
        otherwise="by the file's ending",
    )
