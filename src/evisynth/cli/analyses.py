"""Commands that pool and judge estimates."""

from typing import Any

import click

import evisynth
from evisynth.cli import completion, options
from evisynth.cli.output import run


@click.command()
@completion.source
@options.model
@click.option("--subgroup", metavar="COLUMN", help="Also pool each category on its own.")
@click.option(
    "--engine", type=click.Choice(["exact", "pymc"]), help="Quadrature, or NUTS.  [default: exact]"
)
@click.option("--save-posterior", type=options.FILE, help="Write draws as ArviZ netCDF (.nc).")
@click.option("--axis", type=float, nargs=2, metavar="LOW HIGH", help="Limits of the forest plot.")
@options.seed
@options.outputs
def meta(**given: Any) -> None:
    """Pool estimates by random-effects meta-analysis.

    SOURCE is a stored effect or a table file.
    """
    run(evisynth.meta, **given)


@click.command()
@completion.source
@options.prediction
@click.option(
    "--ratio", type=float, help="Wider than the range by this is uninformative.  [default: 2]"
)
@options.model
@options.outputs
def rope(**given: Any) -> None:
    """Judge the evidence against a predicted range.

    SOURCE is a stored effect or a table file.
    """
    run(evisynth.rope, **given)


@click.command()
@completion.source
@click.option(
    "--format",
    type=click.Choice(["json", "brms", "stan", "pymc", "bambi"], case_sensitive=False),
    help="Print only this code.  [default: a readable summary]",
)
@click.option("--coding", type=float, help="Your predictor is coded ± this.  [default: 0.5]")
@click.option("--coefficient", metavar="NAME", help="Your predictor's name.  [default: condition]")
@click.option("--robust", type=float, help="Weight of the vague component.  [default: 0.2]")
@click.option(
    "--components", type=int, help="Informative components.  [default: the fewest that match]"
)
@click.option(
    "--check", type=float, nargs=2, metavar="ESTIMATE SE", help="Test a new estimate for conflict."
)
@options.of
@options.model
@options.outputs
def prior(**given: Any) -> None:
    """Export the prior for the next study.

    SOURCE is a stored effect or a table file.
    """
    run(evisynth.prior, **given)


_DIRECTION = click.Choice(["negative", "positive"])


@click.command()
@completion.source
@click.option("--prior", multiple=True, help='An alternative, such as "normal(0,0.1)". Repeatable.')
@click.option(
    "--null",
    multiple=True,
    help='A number, "normal(0,0.01)" or "interval(-0.01,0.01)".  [default: 0]',
)
@click.option("--direction", type=_DIRECTION, help="Keep only this side of each prior.")
@options.prediction
@options.model
@options.outputs
def bf(**given: Any) -> None:
    """Bayes factors for the mean and for models' predictions.

    SOURCE is a stored effect or a table file.
    """
    run(evisynth.bf, **given)


@click.command()
@completion.source
@click.option(
    "--direction", type=_DIRECTION, help="The favoured side.  [default: that of the mean]"
)
@options.source
@options.dependence
@options.baseline
@options.outputs
def bias(**given: Any) -> None:
    """Look for selective reporting.

    SOURCE is a stored effect or a table file.
    """
    run(evisynth.bias, **given)


@click.command()
@completion.source
@click.option("--order", metavar="COLUMN", help="Accumulate by this number.  [default: year]")
@options.model
@options.outputs
def influence(**given: Any) -> None:
    """Leave out each study, and accumulate them by year.

    SOURCE is a stored effect or a table file.
    """
    run(evisynth.influence, **given)


COMMANDS: tuple[click.Command, ...] = (meta, rope, bf, bias, influence, prior)
