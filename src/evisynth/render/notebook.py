"""A result as a notebook's cell, or a chunk of R Markdown, shows it."""

from collections.abc import Sequence
from dataclasses import replace

from evisynth.core.notes import Note
from evisynth.render.blocks import Block, Detail, Figure, Section
from evisynth.render.html import jinja_environment
from evisynth.render.page_parts import pictures


def html_fragment(section: Section) -> str:
    """The short answer with the main figure, and the rest folded."""
    environment = jinja_environment(None, _for_python)
    # A cell has no layouts for phones or for paper.
    environment.filters["pictures"] = lambda one: [x for x in pictures(one) if x.layout == "wide"]
    environment.filters["printed_parts"] = lambda _: []
    short, rest = _parted(section.blocks, section.find(Figure)[:1])
    folded = replace(section, title="", blocks=rest, notes=())
    return environment.get_template("notebook.html").render(
        short=Section(section.title, short), section=section, folded=folded
    )


def _for_python(text: str) -> str:
    return text.for_python() if isinstance(text, Note) else text


def _parted(
    blocks: Sequence[Block], main: list[Figure], is_detail: bool = False
) -> tuple[list[Block], list[Block]]:
    """What the terminal prints, with the main figure; and everything else."""
    short: list[Block] = []
    rest: list[Block] = []
    for block in blocks:
        if isinstance(block, Detail):
            shown, hidden = _parted(block.blocks, main, True)
            short, rest = short + shown, rest + hidden
        elif isinstance(block, Section):
            shown, hidden = _parted(block.blocks, main, is_detail)
            short += [replace(block, blocks=shown, explanation="")] if shown else []
            rest += [replace(block, blocks=hidden, notes=())] if hidden else []
        else:
            is_short = block is main[0] if isinstance(block, Figure) else not is_detail
            (short if is_short else rest).append(block)
    return short, rest
