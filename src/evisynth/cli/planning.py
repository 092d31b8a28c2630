"""Commands that plan a study."""

from typing import Any

import click

import evisynth
from evisynth.cli import completion, options, output

# The planned study: `StudyOptions` in the API.
_study = options.bundle(
    click.option("--effect", help='Instead of the pooled effect: 0.12 or "normal(0.12,0.05)".'),
    options.of,
    click.option(
        "--sd",
        help="subject=.3,subject_slope=.2,item=.04,item_slope=.08,residual=.36, or some of "
        "these; one number for a t-test.  [default: pooled over the stored studies]",
    ),
    click.option(
        "--like",
        metavar="NAME",
        help="Take the SDs of this study, or of a stored or bundled effect.",
    ),
    click.option(
        "--design",
        type=click.Choice(["mixed", "paired", "two-group"]),
        help="Subjects × items, or a t-test.  [default: mixed; a t-test for smd and smd-change]",
    ),
    click.option("--conditions", metavar="N", help="2 to 8, or 2x2.  [default: 2]"),
    click.option(
        "--contrast",
        metavar="WEIGHTS",
        help="Weights on the conditions, or a, b or interaction.  [default: 1,-1,0,...; a]",
    ),
    click.option(
        "--between",
        type=click.Choice(["subjects", "items"]),
        help="The (first) factor varies between these.",
    ),
    click.option("--missing", type=float, metavar="SHARE", help="Trials lost at random, like 0.1."),
    click.option("--lists", metavar="SHARES", help="Unequal shares of the subjects, like 3,2."),
    options.seed,
)

# Its analysis and the computation: `PlanningOptions` in the API.
_planning = options.bundle(
    _study,
    click.option("--vary-sd", is_flag=True, help="Draw the SDs from the stored studies'."),
    click.option("--sd-from", type=options.FILE, help="Draw the SDs from `fit --bayes --json`."),
    click.option("--correlated", is_flag=True, help="Analyse with the maximal model."),
    click.option(
        "--test",
        type=click.Choice(["t", "satterthwaite", "t2"]),
        help="The t test (Satterthwaite's), or |t| > 2.  [default: t]",
    ),
    click.option("--alpha", type=float, help="Two-sided significance level.  [default: 0.05]"),
    click.option(
        "--bf", type=float, help="Add the chances of a Bayes factor beyond this, like 10."
    ),
    click.option("--prior", multiple=True, metavar="PRIOR", help="For Bayes factors; repeatable."),
    click.option("--null", metavar="PRIOR", help="The null for Bayes factors.  [default: 0]"),
    click.option(
        "--engine",
        type=click.Choice(["simulation", "formula"]),
        help="The formula takes variances as known, and is optimistic.  [default: simulation]",
    ),
    click.option("--simulations", type=int, help="For each design.  [default: 200 to 5,000]"),
    click.option("--jobs", type=int, help="Processes.  [default: all cores, for long work]"),
    click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
    options.prediction,
    options.model,
    options.outputs,
)


@click.command()
@completion.optional_source
@click.option("--subjects", metavar="N,N", help="Numbers of subjects.  [default: from the store]")
@click.option("--items", metavar="N,N", help="Numbers of items.  [default: from the store]")
@_planning
def power(**given: Any) -> None:
    """Power, Type M and S error and precision of given designs.

    The effect and the variance components come from SOURCE (a stored effect or a table file), or
    from --effect and --sd. Both are full differences on the scale of the analysis.
    """
    output.run(evisynth.power, **given)


@click.command()
@completion.optional_source
@click.option(
    "--target",
    help="power=0.8, assurance=0.8, verdict=0.8, bf=10, width=27, or width for the predicted "
    "range's. On log-ms, a width of 1 or more is in ms unless --unit is given.  "
    "[default: power=0.8]",
)
@click.option("--chance", type=float, help="Of reaching a width or bf.  [default: 0.5; 0.8]")
@click.option("--items", type=int, help="Find the subjects for these.  [default: from the store]")
@click.option("--subjects", type=int, help="Find the items for these.")
@click.option("--subject-cost", type=float, help="With --item-cost, find the cheapest design.")
@click.option("--item-cost", type=float, help="The cost of making one item.")
@click.option("--trial-cost", type=float, help="The cost of one subject reading one item.")
@_planning
def plan(**given: Any) -> None:
    """The smallest or cheapest design that meets a target.

    Where no number of subjects is enough, it gives the ceiling and what would lift it.
    """
    output.run(evisynth.plan, **given)


@click.command()
@completion.optional_source
@click.option("--subjects", type=int, help="[default: from the store]")
@click.option("--items", type=int, help="[default: from the store]")
@click.option("--output", type=options.FILE, help="A new .csv file.  [default: standard output]")
@click.option("--overwrite", is_flag=True, help="Replace --output if it exists.")
@_study
@options.model
@options.as_json
def simulate(**given: Any) -> None:
    """Write fake trial data, to try out an analysis.

    The true effect is the central one. `evisynth fit` reads the file as it is.
    """
    output.run(evisynth.simulate, **given)


COMMANDS: tuple[click.Command, ...] = (power, plan, simulate)
