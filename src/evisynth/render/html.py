"""Blocks as HTML, through the Jinja2 templates."""

import functools
import html
import re
import webbrowser
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from evisynth.core.errors import EvisynthError
from evisynth.core.notes import Note
from evisynth.core.version import VERSION
from evisynth.render.blocks import Cell, Number, Section
from evisynth.render.numbers import typeset
from evisynth.render.page_parts import DOI_LINK, pictures, printed_parts

_NUMBER = r"−?\d+(?:[.,]\d+)*(?:e[-+]\d+)?%?"
_PAIR = rf"{_NUMBER}, {_NUMBER}"
_INTERVAL = re.compile(rf"\[{_PAIR}\]")
_WHOLE = re.compile(
    rf"(?:{_NUMBER} (?:ms )?)?\[{_PAIR}\]|\bnormal\({_PAIR}\)|−[\d.]+(?: ms\b)?|\b[\d.]+ ms\b"
    r"|\b\d{4}-\d\d-\d\d\b|\blog-ms\b"
)
_SHORT_LABEL = 14  # characters, which stay on one line
_UNBROKEN = r'<span class="whole">\g<0></span>'


def _escaped(text: object) -> str:
    return html.escape(typeset(text), quote=False)


def _prose(text: object) -> Markup:
    """Escaped, with each interval and its estimate kept on one line."""
    return Markup(_WHOLE.sub(_UNBROKEN, _escaped(text)))


def _linked(text: str) -> Markup:
    """A paragraph whose DOIs are links."""
    link = Markup('<a href="{0}">{0}</a>')
    parts = re.split(DOI_LINK, text)
    return Markup().join(link.format(p) if n % 2 else _prose(p) for n, p in enumerate(parts))


def _cells(row: Sequence[Cell]) -> Markup:
    """The first heads the row. A template would take several times as long over a long table."""
    cells = []
    for n, cell in enumerate(row):
        start, end = ("<td", "</td>") if n else ('<th scope="row"', "</th>")
        if isinstance(cell, Number):
            start += f' class="n" data-value="{cell.values[0]:.8g}"'
            content = _INTERVAL.sub(_UNBROKEN, _escaped(cell))
        elif n:
            content = _prose(cell)
        else:
            start += ' class="wraps"' if len(cell) > _SHORT_LABEL else ""
            content = html.escape(cell, quote=False)
            if len(cell) > 24:  # a label such as Wagers_2009_E4_mismatch has no space to wrap at
                content = re.sub("[_/]", r"\g<0><wbr>", content)
        cells.append(f"{start}>{content}{end}")
    return Markup("".join(cells))


def _for_page(text: str) -> str:
    """Only a `Note` is reworded. Any other text may be the user's own."""
    return text.for_page() if isinstance(text, Note) else text


def jinja_environment(templates: Path | None, worded: Callable[[str], str]) -> jinja2.Environment:
    loaders: list[jinja2.BaseLoader] = [jinja2.FileSystemLoader(templates)] if templates else []
    bundled = jinja2.PackageLoader("evisynth.templates", ".")
    environment = jinja2.Environment(
        # The prefix lets a user's template extend the one that it replaces.
        loader=jinja2.ChoiceLoader([*loaders, bundled, jinja2.PrefixLoader({"evisynth": bundled})]),
        autoescape=True,
        optimized=False,  # each template is run once, so folding its constants only costs time
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "pictures": pictures,
        "printed_parts": printed_parts,
        "typeset": typeset,
        "prose": _prose,
        "linked": _linked,
        "cells": _cells,
        "kind": lambda x: type(x).__name__,
    }
    environment.globals |= {"version": VERSION, "worded": worded}
    return environment


@functools.cache
def _bundled() -> jinja2.Environment:
    """So that the pages of a site share their compiled templates."""
    return jinja_environment(None, _for_page)


def render_template(name: str, templates: Path | None = None, **context: Any) -> str:
    """A template from the user's folder if it is there, else the bundled one."""
    if templates and not templates.is_dir():
        raise EvisynthError(f"--templates '{templates}' is not a folder.")
    try:
        environment = jinja_environment(templates, _for_page) if templates else _bundled()
        return environment.get_template(name).render(context)
    except jinja2.TemplateError as failure:
        if templates is None:
            raise
        line = f", line {failure.lineno}" if isinstance(failure, jinja2.TemplateSyntaxError) else ""
        raise EvisynthError(
            f"--templates '{templates}'{line}: {failure}. Correct the template."
        ) from None


def html_page(section: Section, templates: Path | None = None) -> str:
    """One result as a self-contained page."""
    return render_template("result.html", templates, section=section)


def open_page(path: str) -> None:
    webbrowser.open(Path(path).resolve().as_uri())
