"""Writes commands.md from `--help`: `uv run python docs/write_commands.py`."""

from collections.abc import Iterator
from pathlib import Path

import click

from evisynth.cli import main

_OPENING = """\
# Commands

This page is each command's `--help`; [write_commands.py](write_commands.py) makes it. Results go to
standard output, and notes, progress and errors to standard error. A refusal exits with a code other
than 0.

For completion of commands, options and stored effects, add a line to your shell's start-up file:

| Shell | Line |
|---|---|
| bash | `eval "$(_EVISYNTH_COMPLETE=bash_source evisynth)"` |
| zsh | `eval "$(_EVISYNTH_COMPLETE=zsh_source evisynth)"` |
| fish | `_EVISYNTH_COMPLETE=fish_source evisynth \\| source` |
"""


def _sections(command: click.Command, name: str, parent: click.Context | None) -> Iterator[str]:
    context = click.Context(command, parent, name, terminal_width=100, **command.context_settings)
    yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    for child_name, child in sorted(getattr(command, "commands", {}).items()):
        yield from _sections(child, child_name, context)


def page() -> str:
    return "\n".join([_OPENING, *_sections(main, "evisynth", None)])


if __name__ == "__main__":
    Path(__file__).with_name("commands.md").write_text(page(), encoding="utf-8")
