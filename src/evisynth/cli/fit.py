"""The command that analyses trial data."""

from typing import Any

import click

import evisynth
from evisynth.cli import options
from evisynth.cli.output import run

_model = options.bundle(
    click.option("--formula", help="As in lme4.  [default: the maximal model of log(rt)]"),
    click.option(
        "--contrast",
        nargs=2,
        multiple=True,
        metavar="A B",
        help="Code A as +0.5 and B as -0.5. Repeat for each factor.",
    ),
    click.option(
        "--coefficient",
        metavar="NAME",
        help="The predictor or interaction of interest.  [default: the first]",
    ),
    options.where,
    click.option(
        "--scale",
        help="The response's unit; ms fits rt, not log(rt).  [default: the effect's or prior's]",
    ),
    click.option(
        "--method",
        type=click.Choice(["reml", "ml"], case_sensitive=False),
        help="How to fit.  [default: reml]",
    ),
)
_bayes = options.bundle(
    click.option("--bayes", is_flag=True, help="Add the posterior and Bayes factors."),
    click.option(
        "--prior",
        multiple=True,
        metavar="PRIOR",
        help='On the effect: "normal(0,0.1)", or a JSON file from `prior`. Repeatable.',
    ),
    click.option(
        "--prior-from", metavar="EFFECT", help="Use a stored effect's meta-analytic prior."
    ),
    click.option(
        "--null", multiple=True, metavar="NULL", help='A number or "normal(0,0.01)".  [default: 0]'
    ),
    click.option("--intercept-prior", metavar="PRIOR", help="[default for log-ms: normal(6,0.6)]"),
    click.option(
        "--slope-prior", metavar="PRIOR", help="Other slopes.  [default for log-ms: normal(0,0.1)]"
    ),
    click.option(
        "--sd-prior", metavar="PRIOR", help="Random effects.  [default for log-ms: halfnormal(0.5)]"
    ),
    click.option("--residual-prior", metavar="PRIOR", help="[default for log-ms: halfnormal(0.5)]"),
    click.option("--correlation-prior", metavar="PRIOR", help="[default: lkj(2)]"),
    click.option(
        "--engine", type=click.Choice(["importance", "pymc"]), help="[default: importance]"
    ),
    click.option(
        "--draws", type=int, help="Importance draws, at least.  [default: 8000; 2500 if large]"
    ),
    options.seed,
    click.option("--save-posterior", type=options.FILE, help="Write draws as ArviZ netCDF (.nc)."),
)
_storing = options.bundle(
    click.option("--add-to", metavar="EFFECT", help="Store the REML estimate under this effect."),
    click.option(
        "--study", metavar="LABEL", help="These data's label, for --add-to and --prior-from."
    ),
    click.option("--paper", help="The publication."),
    click.option("--sample", metavar="ID", help="The group of participants, if studies share it."),
    click.option("--citation", help="The full reference."),
    click.option(
        "--moderator", multiple=True, metavar="NAME=VALUE", help="Stored with the estimate."
    ),
    options.db,
)


@click.command()
@click.argument("trials")
@_model
@options.reading
@_bayes
@_storing
@click.option("--output", type=options.FILE, help="Write everything as an HTML report.")
@options.outputs
def fit(**given: Any) -> None:
    """Fit a mixed model to trial data.

    TRIALS is a table with one row for each trial. With the columns subject, item, condition and
    rt, it needs no options.
    """
    run(evisynth.fit, **given)


COMMANDS: tuple[click.Command, ...] = (fit,)
