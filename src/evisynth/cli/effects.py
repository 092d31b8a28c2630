"""Commands for effects and for models' predictions."""

from typing import Any

import click

import evisynth
from evisynth.cli import completion, options
from evisynth.cli.output import run

common = options.bundle(options.db, options.as_json)
contrast = click.option("--contrast", help='The sign convention: "plural minus singular".')

_SCALES = "ms, log-ms, smd, smd-change, log-odds, log-ratio, fisher-z, or another unit."
_question = click.option("--question", help="The research question, for reports.")
_model = options.bundle(
    completion.effect,
    click.option("--model", required=True, metavar="NAME", help="The model's name."),
)
_predicted = options.bundle(
    click.option("--range", nargs=2, metavar="LOW HIGH", help="The full differences it predicts."),
    click.option("--samples", type=options.FILE, help="A file of its predictions, instead."),
    click.option("--unit", help="Their unit.  [default: the effect's scale]"),
    click.option("--tuned-on", multiple=True, metavar="STUDY", help="A study it was fitted to."),
    click.option("--citation", help="Where the prediction comes from."),
    options.reading,
)


@click.group()
def effect() -> None:
    """Add, edit or remove an effect: one question, on one scale."""


@effect.command("add")
@click.argument("name")
@click.option("--scale", required=True, help=_SCALES)
@options.bundle(contrast, _question, common)
def add_effect(**given: Any) -> None:
    """Start an effect, and the store if there is none."""
    run(evisynth.add_effect, **given)


@effect.command("edit")
@completion.effect
@click.option("--name", help="A new name.")
@click.option("--scale", help="Correct the unit's name. Nothing is converted.")
@options.bundle(contrast, _question, common)
def edit_effect(**given: Any) -> None:
    """Rename or redescribe an effect."""
    run(evisynth.edit_effect, **given)


@effect.command("remove")
@completion.effect
@common
def remove_effect(**given: Any) -> None:
    """Remove an effect with all its evidence. `undo` brings it back."""
    run(evisynth.remove_effect, **given)


@click.group()
def prediction() -> None:
    """Add, edit or remove what a model predicts."""


@prediction.command("add")
@options.bundle(_model, _predicted, common)
def add_prediction(**given: Any) -> None:
    """Store a model's predicted range, or samples of its predicted effect."""
    run(evisynth.add_prediction, **given)


@prediction.command("edit")
@_model
@click.option("--name", help="A new name for the model.")
@options.bundle(_predicted, common)
def edit_prediction(**given: Any) -> None:
    """Change a stored prediction. An empty --tuned-on or --citation clears it."""
    run(evisynth.edit_prediction, **given)


@prediction.command("remove")
@options.bundle(_model, common)
def remove_prediction(**given: Any) -> None:
    """Remove a stored prediction."""
    run(evisynth.remove_prediction, **given)
