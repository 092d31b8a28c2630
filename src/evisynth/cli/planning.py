"""Commands that plan a study."""

import click

COMMANDS: tuple[click.Command, ...] = ()
