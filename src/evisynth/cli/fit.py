"""The command that analyses trial data."""

import click

COMMANDS: tuple[click.Command, ...] = ()
