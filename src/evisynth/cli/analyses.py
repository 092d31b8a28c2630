"""Commands that pool and judge estimates."""

import click

COMMANDS: tuple[click.Command, ...] = ()
