"""Commands that run the whole chain: reports, sensitivity and preregistrations."""

from pathlib import Path
from typing import Any

import click

import evisynth
from evisynth.cli import analyses, completion, options, planning
from evisynth.cli.output import run

_OWN = ("source", "as_json", "plot", "table", "format", "check")


def _options_of(*commands: click.Command) -> list[click.Parameter]:
    """The very options of other commands, so that they cannot come to mean anything else."""
    found = {param.name: param for command in commands for param in command.params}
    return [param for name, param in found.items() if name not in _OWN]


_open = click.option("--open", is_flag=True, help="Show the result in a browser.")
_frozen_file = click.argument("file", type=options.FILE)


@click.command()
@click.argument(
    "directory", required=False, type=click.Path(file_okay=False, path_type=Path), metavar="[DIR]"
)
@_open
@options.as_json
def demo(**given: Any) -> None:
    """Run the whole chain on the bundled studies.

    Writes DIR/evidence.db and DIR/reports; DIR is evisynth-demo by default.
    """
    run(evisynth.demo, **given)


@click.command()
@completion.source
@click.option("--no-sampling", is_flag=True, help="Leave out the Student-t row, which needs PyMC.")
@options.outputs
def sensitivity(**given: Any) -> None:
    """Effect, verdict and sample size under other assumptions.

    SOURCE is a stored effect or a table file. Takes the options of `plan`.
    """
    run(evisynth.sensitivity, **given)


@click.command()
@completion.optional_source
@click.option(
    "--output",
    type=click.Path(path_type=Path),
    help="The page, or a site's folder.  [default: EFFECT.html; reports]",
)
@_open
@click.option(
    "--templates",
    type=click.Path(path_type=Path),
    help="A folder of templates that replace the bundled ones.",
)
@click.option("--sampling", is_flag=True, help="Add the sensitivity row that needs PyMC.")
@options.as_json
def report(**given: Any) -> None:
    """Write an effect's HTML report, or a site for the whole store.

    SOURCE is a stored effect or a table file. Takes the options of `plan` and `prior`.
    """
    run(evisynth.report, **given)


@click.command()
@completion.source
@click.option("--output", type=options.FILE, required=True, help="The JSON file to write.")
@click.option("--overwrite", is_flag=True, help="Replace --output if it exists.")
@options.as_json
def freeze(**given: Any) -> None:
    """Write evidence, plan and prior to a file to preregister.

    SOURCE is a stored effect or a table file. Takes the options of `plan` and `prior`.
    """
    run(evisynth.freeze, **given)


@click.command()
@_frozen_file
@options.as_json
def verify(**given: Any) -> None:
    """Recompute a frozen analysis from its file alone.

    Exits with 1 if an input was altered or a number differs.
    """
    if not run(evisynth.verify, **given).ok:
        raise SystemExit(1)


@click.command()
@_frozen_file
@completion.optional_source
@options.db
@options.scale
@options.reading
@options.as_json
def diff(**given: Any) -> None:
    """Compare a frozen analysis with today's evidence.

    SOURCE is by default the stored effect of the frozen name.
    """
    run(evisynth.diff, **given)


sensitivity.params += _options_of(planning.plan)
report.params += _options_of(planning.plan, analyses.prior)
freeze.params += _options_of(planning.plan, analyses.prior)

COMMANDS: tuple[click.Command, ...] = (demo, sensitivity, report, freeze, verify, diff)
