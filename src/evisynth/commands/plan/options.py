"""The options of the commands that plan a study."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from evisynth.commands.common.declaring import option
from evisynth.commands.common.options import (
    WITH_FIGURES,
    Density,
    OptionalEvidenceArgument,
    OverwriteOptions,
    SeedOptions,
    Several,
)
from evisynth.commands.synthesis.options import ModelOptions, OfOptions, PredictionOptions

if TYPE_CHECKING:
    from evisynth.commands.common.result import Result
    from evisynth.core.components import ComponentsLike
    from evisynth.core.estimate import Collection

type Sds = ComponentsLike | float
type Lender = str | Collection
type FitResult = Result
type Sizes = int | str | Sequence[int]

_STORED = "from the store"


class StudyOptions(OfOptions, SeedOptions, ModelOptions):
    """The study that is planned or simulated."""

    effect: Density | Sequence[float] | None = option(
        'Instead of the pooled effect: 0.12 or "normal(0.12,0.05)" on its scale; 30ms, OR=1.5, '
        "RR=0.7 or r=0.3; or two probabilities, like 0.3,0.2.",
        default=None,
    )
    sd: Sds | None = option(
        "subject=.3,subject_slope=.2,item=.04,item_slope=.08,residual=.36, or some of these; one "
        "number for a t-test. A binary or ordinal response has no residual.",
        default=None,
        otherwise="pooled over the stored studies",
    )
    like: Lender | None = option(
        "Take the SDs of this study, or of a stored or bundled effect.",
        default=None,
        metavar="NAME",
    )
    design: Literal["mixed", "paired", "two-group", "proportions", "correlation"] | None = option(
        "Subjects × items, a t-test, two groups with a binary outcome, or a correlation.",
        default=None,
        otherwise="that of the stored studies",
    )
    outcome: Literal["continuous", "binary", "ordinal"] | None = option(
        "The kind of response. For a binary one, --baseline is the probability of a success for a "
        "typical subject and item, midway between the conditions.",
        default=None,
        otherwise="that of the stored studies",
    )
    categories: str | Sequence[float] | None = option(
        "The probability of each rating at that point, like .05,.1,.2,.3,.35.",
        default=None,
        otherwise=_STORED,
        metavar="P,P,P",
    )
    control_risk: float | None = option(
        "For two proportions, that of the second group.", default=None, otherwise=_STORED
    )
    conditions: int | str | None = option(
        "2 to 8, or 2x2.", default=None, otherwise="as in the stored studies, or 2", metavar="N"
    )
    contrast: str | Sequence[float] | None = option(
        "Weights on the conditions, or a, b or interaction.",
        default=None,
        otherwise="1,-1,0,...; a",
        metavar="WEIGHTS",
    )
    between: Literal["subjects", "items", "none"] | None = option(
        "The (first) factor varies between these.",
        default=None,
        otherwise="as in the stored studies",
    )
    missing: float = option("Trials lost at random, like 0.1.", default=0.0, metavar="SHARE")
    lists: str | Sequence[float] | None = option(
        "Unequal shares of the subjects, like 3,2.", default=None, metavar="SHARES"
    )
    looks: Sizes | None = option(
        "Analyse this many times, like 3; or at these numbers of subjects, like 48,96,144.",
        default=None,
        metavar="N,N",
    )


class PlanningOptions(StudyOptions, PredictionOptions):
    """How that study will be analysed, and how its results are computed."""

    vary_sd: bool = option("Draw the SDs from the stored studies'.", default=False)
    sd_from: str | Path | FitResult | None = option(
        "Draw the SDs from `evisynth fit TRIALS --bayes --json`.", default=None
    )
    correlated: bool = option("Analyse with the maximal model.", default=False)
    test: Literal["t", "satterthwaite", "t2"] = option(
        "The t test (Satterthwaite's), or |t| > 2.", default="t"
    )
    alpha: float = option("The significance level, for all tails and looks together.", default=0.05)
    tails: int = option("1 tests only the expected direction.", default=2)
    equivalence: float | str | None = option(
        "Add the chance of showing that the effect is smaller than this, like 0.02 or 10ms.",
        default=None,
        metavar="BOUND",
    )
    spending: Literal["obrien-fleming", "pocock"] | None = option(
        "How the looks share alpha.", default=None, otherwise="obrien-fleming"
    )
    futility: float | None = option(
        "Stop at a look where the chance of success is below this, like 0.1.",
        default=None,
        metavar="CHANCE",
    )
    stop: str | Mapping[str, float] | None = option(
        "At a look, stop for bf=10 either way, width=27 or verdict.",
        default=None,
        otherwise="for significance",
        metavar="RULE",
    )
    bf: float | None = option(
        "Add the chances of a Bayes factor beyond this, like 10.", default=None
    )
    prior: Several[Density] = option(
        "For Bayes factors; repeatable.", default=(), metavar="PRIOR", repeatable=True
    )
    null: Density = option("The null for Bayes factors.", default=0, otherwise="0", metavar="PRIOR")
    engine: Literal["simulation", "refit", "formula"] = option(
        "Refitting takes no short cut, and is slower. The formula takes variances as known, and is "
        "optimistic.",
        default="simulation",
    )
    simulations: int | None = option("For each design.", default=None, otherwise="200 to 5,000")
    jobs: int | None = option(
        "Processes.", default=None, otherwise="all cores, for long work", recorded=False
    )
    scheduler: str | None = option(
        "Run on this Dask cluster.", default=None, metavar="ADDRESS", recorded=False
    )


class TargetOptions(PlanningOptions):
    """What its size is to achieve, and at what cost."""

    target: str | Mapping[str, float] | None = option(
        "assurance=0.8, power=0.8, verdict=0.8, equivalence=0.8, bf=10, width=27, or width for "
        "the predicted range's. On log-ms, a width of 1 or more is in ms unless --unit is given.",
        default=None,
        otherwise="assurance=0.8; power=0.8 for an effect that is one number",
    )
    chance: float | None = option("Of reaching a width or bf.", default=None, otherwise="0.5; 0.8")
    items: int | None = option("Find the subjects for these.", default=None, otherwise=_STORED)
    subjects: int | None = option(
        "Find the items for these. With --items too, justify that size.", default=None
    )
    subject_cost: float | None = option("With --item-cost, find the cheapest design.", default=None)
    item_cost: float | None = option("The cost of making one item.", default=None)
    trial_cost: float | None = option("The cost of one subject reading one item.", default=None)


class PowerOptions(OptionalEvidenceArgument, PlanningOptions, command="power", saves=WITH_FIGURES):
    """Power, Type M and S error and precision of given designs.

    The effect and the variance components come from the source, or from --effect and --sd. Both
    are full differences on the scale of the analysis.
    """

    subjects: Sizes | None = option(
        "Numbers of subjects.", default=None, otherwise=_STORED, metavar="N,N"
    )
    items: Sizes | None = option(
        "Numbers of items.", default=None, otherwise=_STORED, metavar="N,N"
    )


class PlanOptions(OptionalEvidenceArgument, TargetOptions, command="plan", saves=WITH_FIGURES):
    """The smallest or cheapest design that meets a target.

    Where no number of subjects is enough, it gives the ceiling and what would lift it; for
    assurance, also a design to fall back on.
    """


class SimulateOptions(OptionalEvidenceArgument, OverwriteOptions, StudyOptions, command="simulate"):
    """Write fake trial data, to try out an analysis.

    The true effect is the central one. `evisynth fit` reads the file as it is. With neither a
    source nor --scale, the effect and the SDs are taken to be in log-ms.
    """

    subjects: int | None = option("The number of subjects.", default=None, otherwise=_STORED)
    items: int | None = option("The number of items.", default=None, otherwise=_STORED)
    output: str | Path | None = option(
        "A new .csv file.",
        default=None,
        otherwise="standard output",
        recorded=False,
        writes=(".csv",),
    )
