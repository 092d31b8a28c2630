"""The options of the commands that run the whole chain."""

from collections.abc import Mapping
from pathlib import Path

from evisynth.commands.common.declaring import Options, argument, listed, option
from evisynth.commands.common.options import (
    WITH_FIGURES,
    Assignments,
    EvidenceArgument,
    LoadingOptions,
    OptionalEvidenceArgument,
    OverwriteOptions,
    Source,
    SourceArgument,
    SourceOptions,
)
from evisynth.commands.plan.options import TargetOptions
from evisynth.commands.records.options import EffectArgument
from evisynth.commands.synthesis.options import NextPriorOptions
from evisynth.core.errors import EvisynthError


class ChainOptions(TargetOptions, NextPriorOptions):
    """Those of `plan` and `prior`."""


class OpenOptions(Options):
    open: bool = option("Show the result in a browser.", default=False, recorded=False)


class NotesOptions(Options):
    notes: bool = option(
        "Include the private notes on single estimates.", default=False, recorded=False
    )


class DemoOptions(OpenOptions, OverwriteOptions, command="demo"):
    """Run the whole chain on the bundled studies.

    Writes evidence.db and reports into the directory, by default evisynth-demo. A store that is
    already there is never changed.
    """

    directory: str | Path = argument("A folder.", default="evisynth-demo", kw_only=False)


class SensitivityOptions(
    EvidenceArgument, TargetOptions, command="sensitivity", saves=WITH_FIGURES
):
    """Effect, verdict and sample size under other assumptions."""

    no_sampling: bool = option("Leave out the Student-t row if it is slow.", default=False)


class ReportOptions(
    OptionalEvidenceArgument,
    OpenOptions,
    NotesOptions,
    OverwriteOptions,
    ChainOptions,
    command="report",
):
    """Write an effect's report for a browser or Word, or a site for the whole store."""

    output: str | Path | None = option(
        "The page (.html), a Word file (.docx), or a site's folder.",
        default=None,
        otherwise="EFFECT.html; reports",
        recorded=False,
    )
    templates: str | Path | None = option(
        "A folder of templates that replace the bundled ones.", default=None, recorded=False
    )
    sampling: bool = option("Give the sensitivity rows that are slow too.", default=False)


class FreezeOptions(
    EvidenceArgument, NotesOptions, OverwriteOptions, ChainOptions, command="freeze"
):
    """Write evidence, plan and prior to a file to preregister."""

    output: str | Path = option("The JSON file to write.", recorded=False, writes=(".json",))


class VerifyOptions(Options, command="verify"):
    """Recompute a frozen analysis from its file alone.

    Exits with 1 if an input was altered or a number differs.
    """

    file: str | Path = argument("A file from `freeze`.", kw_only=False)


class DiffOptions(VerifyOptions, LoadingOptions, command="diff"):
    """Compare a frozen analysis with today's evidence.

    The source is by default the stored effect of the frozen name.
    """

    source: Source | None = argument("Today's evidence.", default=None, kw_only=False)


def assignments(given: Assignments, option: str) -> dict[str, str]:
    """NAME=VALUE, where the name may be any text."""
    if isinstance(given, Mapping):
        return {name: str(value) for name, value in given.items()}
    pairs = [text.rpartition("=") for text in listed(given)]
    if faulty := ["".join(pair) for pair in pairs if not pair[0].strip()]:
        raise EvisynthError(f"'{faulty[0]}' lacks a name.", "Write {option} as NAME=VALUE.", option)
    return {name.strip(): value.strip() for name, _, value in pairs}


class ReferencesOptions(EffectArgument, OverwriteOptions, command="references"):
    """Link an effect's papers to a bibliography, or write theirs as BibTeX.

    A paper is found by a DOI in its citation, by its key, or by its first author and year.
    """

    file: str | Path | None = argument("A BibTeX or RIS file.", default=None, kw_only=False)
    link: Assignments = option(
        "Link a paper to this entry.", default=(), metavar="PAPER=KEY", repeatable=True
    )
    encoding: str | None = option("The file's encoding, if it is not found.", default=None)
    output: str | Path | None = option("A .bib file to write.", default=None, writes=(".bib",))


class FlowOptions(Options):
    """The counts of a review's search."""

    databases: int | None = option("Records identified from databases.", default=None)
    registers: int | None = option("Records identified from registers.", default=None)
    duplicates: int | None = option("Duplicate records removed.", default=None)
    removed: int | None = option("Records removed before screening otherwise.", default=None)
    screened: int | None = option("Records screened, as a check.", default=None)
    screened_out: int | None = option("Records excluded by screening.", default=None)
    other: int | None = option("Reports found by other methods, such as citations.", default=None)
    sought: int | None = option("Reports sought for retrieval, as a check.", default=None)
    not_retrieved: int | None = option("Reports not retrieved.", default=None)
    assessed: int | None = option("Reports assessed for eligibility, as a check.", default=None)


class PrismaOptions(EffectArgument, FlowOptions, command="prisma", saves=WITH_FIGURES):
    """Store the counts of a review's search, and draw its PRISMA 2020 flow diagram.

    Papers that are excluded in the store are counted from there. A count of 0 removes one. Exits
    with 1 if the counts do not add up.
    """

    excluded: Assignments = option(
        "Reports that were excluded and never stored.",
        default=(),
        metavar="REASON=N",
        repeatable=True,
    )


class RiskOfBiasOptions(
    SourceArgument,
    SourceOptions,
    command="risk-of-bias",
    function="risk_of_bias",
    saves=WITH_FIGURES,
):
    """Each study's risk of bias by domain, with the traffic-light figure.

    A domain is a column or moderator such as rob_blinding, rated low, some concerns or high.
    """
