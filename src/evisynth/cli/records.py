"""Commands that enter, change and list evidence."""

import click

COMMANDS: tuple[click.Command, ...] = ()
