"""Calling a command's function with what was typed, and printing what it returns."""

import glob
import importlib.util
import os
import sys
from pathlib import Path
from typing import Any

import click

import evisynth
from evisynth.cli import prompts
from evisynth.commands.common.declaring import Options, given
from evisynth.commands.records.options import LISTED_ROWS, AddOptions, ListOptions
from evisynth.core.errors import EvisynthError
from evisynth.render import endings


def run(kind: type[Options], values: dict[str, Any]) -> None:
    """Passes on only what was given, so that a frozen analysis can supply the rest."""
    from evisynth.render.terminal import printable

    _defer_numpy_tools()
    own = {name: values.pop(name) for name in list(values) if name not in kind.declared}
    as_json, details, plot, size, table = map(
        own.get, ("as_json", "details", "plot", "size", "table")
    )
    overwrite = bool((own | values).get("overwrite"))
    os.environ.pop("MPLBACKEND", None)  # Jupyter names one that only it has; files need none
    if size:
        _check_size(size, plot)
    _check_saved(plot, table, overwrite, values)
    if kind is AddOptions and prompts.on_terminal():
        evisynth.listing(values["effect"], limit=1, db=values["db"])  # refuse before asking
        prompts.ask_for_missing(values)
    if kind is ListOptions and values["limit"] is None and not (as_json or table):
        values["limit"] = LISTED_ROWS
    result = getattr(evisynth, kind.function)(**given(**values))
    if plot and len(paths := result.save_plot(plot, size=size, overwrite=overwrite)) > 1:
        click.echo(f"Wrote {', '.join(map(str, paths))}.", err=True)
    if table:
        result.save_table(table, overwrite=overwrite)
    if result.warnings and (as_json or result.is_bare):
        click.echo("\n".join(map(printable, result.warnings)), err=True)
    click.echo(result.to_json() if as_json else result.details() if details else result.text())
    if kind.saves and not (as_json or details) and result.has_details:
        click.echo("\nAdd --details for more.")
    for note in result.notes:
        click.echo(f"Note: {printable(note)}", err=True)
    if not getattr(result, "ok", True):
        raise SystemExit(1)


def _defer_numpy_tools() -> None:
    """SciPy's import touches all of NumPy, and these parts would cost it a tenth of a second."""
    import numpy as np

    for name in ("f2py", "testing", "ma", "polynomial"):
        if f"numpy.{name}" not in sys.modules:
            spec: Any = importlib.util.find_spec(f"numpy.{name}")
            spec.loader = importlib.util.LazyLoader(spec.loader)
            sys.modules[spec.name] = vars(np)[name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(sys.modules[spec.name])


def _check_size(size: str, plot: Path | None) -> None:
    from evisynth.render.figure_files import Size

    if plot is None:
        raise EvisynthError("There is no figure to size.", "Give {option} too.", "plot")
    Size.parse(size)


def _check_saved(
    plot: Path | None, table: Path | None, overwrite: bool, values: dict[str, Any]
) -> None:
    from evisynth.commands.common.outputs import check_outputs

    paths = [(plot, endings.FIGURES), (table, endings.TABLES)]
    if plot and values.get("add_to"):
        # The figures' names are known only once the study is stored, so any match counts.
        pattern = glob.escape(plot.name).replace("{}", "*")
        paths += [(match, endings.FIGURES) for match in plot.parent.glob(pattern)]
    check_outputs([(path, allowed) for path, allowed in paths if path], overwrite, values.values())
