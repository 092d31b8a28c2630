"""Commands that write reports and preregistrations."""

import click

COMMANDS: tuple[click.Command, ...] = ()
