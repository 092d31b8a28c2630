"""The options of the commands that analyse trial data."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from evisynth.commands.common.declaring import Options, argument, option
from evisynth.commands.common.options import (
    WITH_FIGURES,
    Assignments,
    Density,
    ScriptOptions,
    SeedOptions,
    Several,
    StoreOptions,
)
from evisynth.commands.fit.raw_options import RawOptions, TrialSource
from evisynth.render.endings import PAGES


class ModelPriorOptions(Options):
    """Priors on everything but the effect."""

    intercept_prior: str | None = option(
        "On the intercept.", default=None, otherwise="for log-ms, normal(6,0.6)", metavar="PRIOR"
    )
    slope_prior: str | None = option(
        "On other slopes.", default=None, otherwise="for log-ms, normal(0,0.1)", metavar="PRIOR"
    )
    sd_prior: str | None = option(
        "On random effects.", default=None, otherwise="for log-ms, halfnormal(0.5)", metavar="PRIOR"
    )
    residual_prior: str | None = option(
        "On residuals.", default=None, otherwise="for log-ms, halfnormal(0.5)", metavar="PRIOR"
    )
    correlation_prior: str | None = option(
        "On correlations.", default=None, otherwise="lkj(2)", metavar="PRIOR"
    )


class BayesOptions(ModelPriorOptions):
    """The Bayesian analysis, which any of these asks for."""

    bayes: bool = option("Add the posterior and Bayes factors.", default=False)
    prior: Several[Density | Path] = option(
        'On the effect: "normal(0,0.1)", "interval(0,0.1)", or a file from `prior` or `freeze`.',
        default=(),
        metavar="PRIOR",
        repeatable=True,
    )
    prior_from: str | None = option(
        "Use a stored effect's meta-analytic prior, without these data.",
        default=None,
        metavar="EFFECT",
    )
    null: Several[str | float] = option(
        'A number, "normal(0,0.01)" or "interval(-0.01,0.01)".',
        default=(),
        otherwise="0",
        metavar="NULL",
        repeatable=True,
    )
    engine: Literal["importance", "pymc"] = option("How to sample.", default="importance")
    draws: int | None = option(
        "Importance draws, at least.", default=None, otherwise="8000; 2500 if large"
    )
    save_posterior: str | Path | None = option(
        "Write draws as ArviZ netCDF (.nc).", default=None, recorded=False, writes=(".nc",)
    )


class StoringOptions(StoreOptions):
    """Where the estimate is stored, and what is stored with it."""

    add_to: str | None = option(
        "Store the estimate under this effect.", default=None, metavar="EFFECT", recorded=False
    )
    study: str | None = option(
        "These data's label, for --add-to and --prior-from.", default=None, metavar="LABEL"
    )
    paper: str | None = option("The publication.", default=None)
    sample: str | None = option(
        "The group of participants, if studies share it.", default=None, metavar="ID"
    )
    citation: str | None = option("The full reference.", default=None, recorded=False)
    moderator: Assignments = option(
        "Stored with the estimate.",
        default=(),
        metavar="NAME=VALUE",
        repeatable=True,
        recorded=False,
    )


class EffectOptions(Options):
    """Which effect is meant, on which kind of response."""

    coefficient: str | None = option(
        "The predictor or interaction of interest.",
        default=None,
        otherwise="the first",
        metavar="NAME",
    )
    within: Assignments = option(
        "Take the effect at one level of another factor.",
        default=(),
        metavar="FACTOR=LEVEL",
        repeatable=True,
    )
    weights: str | Mapping[str, float] | None = option(
        "The effect as weights on conditions, like a=1,b=-1,c=-1,d=1.", default=None
    )
    outcome: Literal["continuous", "binary", "ordinal"] | None = option(
        "The kind of response, for a linear, logistic or cumulative-logit model.",
        default=None,
        otherwise="binary for two values, ordinal for up to 11 whole numbers",
    )
    success: str | float | None = option(
        "The value of a binary response whose probability is modelled.",
        default=None,
        otherwise="1, TRUE, yes or correct",
        metavar="VALUE",
    )
    order: Several[str] = option(
        "An ordinal response's words from lowest to highest, like never,sometimes,always.",
        default=(),
        metavar="A,B,C",
    )


class FitOptions(
    EffectOptions,
    RawOptions,
    BayesOptions,
    SeedOptions,
    StoringOptions,
    ScriptOptions,
    command="fit",
    saves=WITH_FIGURES,
):
    """Fit a mixed model to trial data.

    With the columns subject, item, condition and rt, it needs no options.
    """

    trials: TrialSource = argument(
        "Tables of trials, a platform's raw results, or a result of `trials` or `simulate`.",
        kw_only=False,
        repeatable=True,
    )
    formula: str | None = option(
        "As in lme4.", default=None, otherwise="the maximal model of log(rt)", kw_only=False
    )
    contrast: tuple[str, str] | Sequence[str] | Sequence[Sequence[str]] = option(
        "Code A as +0.5 and B as -0.5. Repeat for each factor.",
        default=(),
        metavar="A B",
        repeatable=True,
    )
    by: Several[str] = option(
        "One fit for each value of this column, or none.",
        default=(),
        otherwise="a region or measure column that repeats the trials",
        metavar="COLUMN",
        repeatable=True,
    )
    measure: Several[str] | None = option(
        "One fit for each of these response columns.", default=None, metavar="A,B"
    )
    compare: str | None = option(
        "Another model, for a likelihood-ratio test.", default=None, metavar="FORMULA"
    )
    scale: str | None = option(
        "The response's unit; ms fits rt, not log(rt).",
        default=None,
        otherwise="the effect's or prior's",
    )
    method: Literal["reml", "ml"] = option(
        "How to fit. A binary or ordinal model is always fitted by ML; naming it keeps the "
        "penalty at ceiling for estimates that would be infinite.",
        default="reml",
    )
    output: str | Path | None = option(
        "Write everything as an HTML report.", default=None, recorded=False, writes=PAGES
    )
