"""Blocks as HTML, through the Jinja2 templates."""

import re
import webbrowser
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape

from evisynth.core.errors import EvisynthError
from evisynth.core.notes import Note
from evisynth.core.version import VERSION
from evisynth.render.blocks import Section
from evisynth.render.numbers import typeset
from evisynth.render.page_parts import pictures, printed_parts

_NUMBER = r"−?\d+(?:[.,]\d+)*(?:e[-+]\d+)?%?"
_WHOLE = re.compile(rf"((?:{_NUMBER} (?:ms )?)?\[{_NUMBER}, {_NUMBER}\]|−[\d.]+(?: ms\b)?)")


def _prose(text: object) -> Markup:
    """Escaped, with each interval and its estimate kept on one line."""
    whole = Markup('<span class="whole">{}</span>')
    parts = _WHOLE.split(typeset(text))
    return Markup().join(whole.format(part) if n % 2 else part for n, part in enumerate(parts))


def _linked(text: str) -> Markup:
    """A paragraph whose DOIs are links."""
    link = Markup('<a href="{0}">{0}</a>')
    parts = re.split(r"(https://doi\.org/10\.\S*[^\s.,;])", text)
    return Markup().join(link.format(p) if n % 2 else _prose(p) for n, p in enumerate(parts))


def _breakable(label: str) -> Markup:
    """A label such as `Wagers_2009_E4_mismatch` has no space to wrap at."""
    return Markup("<wbr>").join(re.split("(?<=_)", label)) if len(label) > 24 else escape(label)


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
        "breakable": _breakable,
        "kind": lambda x: type(x).__name__,
    }
    environment.globals |= {"version": VERSION, "worded": worded}
    return environment


def render_template(name: str, templates: Path | None = None, **context: Any) -> str:
    """A template from the user's folder if it is there, else the bundled one."""
    if templates and not templates.is_dir():
        raise EvisynthError(f"--templates '{templates}' is not a folder.")
    try:
        return jinja_environment(templates, _for_page).get_template(name).render(context)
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
