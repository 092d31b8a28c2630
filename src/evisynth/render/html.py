"""Blocks as HTML, through the Jinja2 templates."""

import itertools
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from evisynth.core.version import VERSION
from evisynth.render.blocks import Figure, Section
from evisynth.render.numbers import typeset


def _environment(templates: Path | None) -> jinja2.Environment:
    loaders: list[jinja2.BaseLoader] = [jinja2.FileSystemLoader(templates)] if templates else []
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([*loaders, jinja2.PackageLoader("evisynth.templates", ".")]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    ids = itertools.count(1)

    def svg(figure: Figure) -> Markup:
        from evisynth.render.canvas import inline_svg

        return Markup(inline_svg(figure, f"f{next(ids)}"))

    environment.filters |= {"svg": svg, "typeset": typeset, "kind": lambda x: type(x).__name__}
    environment.globals["version"] = VERSION
    return environment


def render_template(name: str, templates: Path | None = None, **context: Any) -> str:
    """A template from the user's folder if it is there, else the bundled one."""
    return _environment(templates).get_template(name).render(context)


def html_page(section: Section, templates: Path | None = None) -> str:
    """One result as a self-contained page."""
    return render_template("result.html", templates, section=section)


def html_fragment(section: Section) -> str:
    """One result for a notebook."""
    return render_template("notebook.html", section=section)
