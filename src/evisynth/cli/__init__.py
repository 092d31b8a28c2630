"""The command line: parse, call the API once, print."""

from typing import Any

import click

from evisynth.cli import analyses, fit, planning, records, reports
from evisynth.core.errors import EvisynthError
from evisynth.core.version import VERSION


class _Refusing(click.Group):
    """Turns a refusal into a message on standard error, with no traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except EvisynthError as refusal:
            raise click.ClickException(str(refusal)) from None
        except BrokenPipeError:
            raise  # click ends quietly when the reader of a pipe has left
        except OSError as failure:
            where = f"'{failure.filename}': " if failure.filename else ""
            raise click.ClickException(
                f"{where}{failure.strerror or failure}. Check the path and its permissions."
            ) from None


@click.group(cls=_Refusing, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION, prog_name="evisynth")
def main() -> None:
    """Store estimates, pool them, judge a prediction, and plan the next study.

    Start with `evisynth demo`.
    """


for _module in (records, fit, analyses, planning, reports):
    for _command in _module.COMMANDS:
        main.add_command(_command)
