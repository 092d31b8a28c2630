"""The options of the commands that pool estimates, and those that later steps share."""

from pathlib import Path
from typing import Literal

from evisynth.commands.common.declaring import Options, option
from evisynth.commands.common.options import (
    WITH_FIGURES,
    Assignments,
    EvidenceArgument,
    ScriptOptions,
    SeedOptions,
    Several,
    SourceOptions,
)


class DependenceOptions(SourceOptions):
    """How the estimates depend on each other."""

    cluster: Several[str] = option(
        'A level, like lab or paper/experiment; "auto" is papers with several samples; or "none".',
        default="auto",
        metavar="COLUMN",
        repeatable=True,
    )
    rho: float = option("Error correlation within a sample.", default=0.5)
    shared_controls: Literal["correlate", "ignore"] = option(
        "What to do with a trial's arms that have the same control figures.", default="correlate"
    )
    independent: bool = option("Ignore shared samples, control groups and papers.", default=False)
    likelihood: Literal["own", "normal"] = option(
        "Allow for SEs that follow their estimate or are bounds, or take them as stated.",
        default="own",
    )
    baseline: float | None = option(
        "Reading time at which log-ms is shown as ms.", default=None, metavar="MS"
    )


class ModelOptions(DependenceOptions):
    """How they are pooled."""

    method: Literal["bayes", "reml", "ml", "dl", "pm", "common", "mh", "peto"] = option(
        "How to pool.", default="bayes"
    )
    mean_prior: str | None = option(
        '"normal(0,1)" or "flat".', default=None, otherwise="flat", metavar="PRIOR"
    )
    tau_prior: str = option(
        '"halfnormal(0.5)", "halfcauchy(0.5)", "none", or a rule: "plausible" or "scaled".',
        default="plausible",
        metavar="PRIOR",
    )
    family: Literal["normal", "student-t", "selection"] = option(
        "Allow for outliers or for one step of selection.", default="normal"
    )
    bias: Literal["auto", "none", "average"] = option(
        "Average over selective reporting. By default, plans and priors do where its Bayes factor "
        "passes 3.",
        default="auto",
    )
    moderator: Several[str] = option(
        'Regress on a column, or on a formula like "task*type" or "ns(age,3)".',
        default=(),
        metavar="TERMS",
        repeatable=True,
    )
    cluster_df: Literal["share", "contain"] = option(
        "A classical t has the clusters' degrees of freedom as far as its moderator varies between "
        "them, or only if it never varies within one.",
        default="share",
    )
    outcomes: str | None = option(
        "Its values are correlated outcomes of one study, each with its own mean and tau.",
        default=None,
        metavar="COLUMN",
    )
    moderator_prior: str | None = option(
        "Prior on each slope.", default=None, otherwise="flat", metavar="PRIOR"
    )
    at: Assignments = option(
        "Predict for a study like this.", default=(), metavar="COLUMN=VALUE", repeatable=True
    )


class PredictionOptions(Options):
    """Which predicted range the pooled effect is held against."""

    model: str | None = option(
        "A stored prediction.", default=None, otherwise="the first", metavar="NAME"
    )
    range: tuple[float, float] | None = option(
        "A predicted range.", default=None, metavar="LOW HIGH"
    )
    unit: str | None = option("The unit of --range.", default=None, otherwise="the effect's scale")


class OfOptions(Options):
    of: Literal["new-study", "mean"] = option(
        "The effect in a new study, or the pooled mean.", default="new-study"
    )


class NextPriorOptions(OfOptions):
    """The form of the next study's prior."""

    coding: float = option("Your predictor is coded ± this.", default=0.5)
    coefficient: str = option("Your predictor's name.", default="condition", metavar="NAME")
    robust: float | None = option(
        "Weight of the vague component.", default=None, otherwise="0.2 to 0.5, by what it costs"
    )
    components: int | None = option(
        "Informative components.", default=None, otherwise="the fewest that match"
    )


class MetaOptions(
    EvidenceArgument,
    ModelOptions,
    SeedOptions,
    ScriptOptions,
    command="meta",
    saves=WITH_FIGURES,
):
    """Pool estimates by random-effects meta-analysis."""

    subgroup: str | None = option(
        "Also pool each category on its own.", default=None, metavar="COLUMN"
    )
    engine: Literal["exact", "pymc"] = option("Quadrature, or NUTS.", default="exact", frozen=False)
    save_posterior: str | Path | None = option(
        "Write draws as ArviZ netCDF (.nc).", default=None, recorded=False, writes=(".nc",)
    )
    axis: tuple[float, float] | None = option(
        "Limits of the forest plot.", default=None, metavar="LOW HIGH"
    )


class InfluenceOptions(EvidenceArgument, ModelOptions, command="influence", saves=WITH_FIGURES):
    """Leave out each study, and accumulate them by year."""

    order: str | None = option(
        "Accumulate by this number.", default=None, otherwise="year", metavar="COLUMN"
    )
