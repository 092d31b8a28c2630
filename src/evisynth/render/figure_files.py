"""A figure as one file or several, at a size in cm."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from evisynth.core.errors import EvisynthError
from evisynth.core.text import as_number
from evisynth.render import drawing
from evisynth.render.blocks import Figure, Sheets

_PIXELS = drawing.PIXELS_PER_INCH / 2.54  # to the cm
_WIDTH, _PAGE_HEIGHT = 18.0, 23.0  # of a journal's full page
_MIN_WIDTH, _MIN_HEIGHT, _MAX_SIDE = 8.0, 4.0, 60.0
_MAX_SHRINKAGE = 1.2


@dataclass(frozen=True)
class Size:
    """In cm. What is not given, the figure chooses."""

    width: float | None = None
    height: float | None = None

    @staticmethod
    def parse(size: str | float | Sequence[float] | None) -> "Size":
        if size is None:
            return Size()
        typed = size if isinstance(size, list | tuple) else re.split("[x×]", str(size).lower())
        sides = [as_number(str(side).strip().removesuffix("cm")) or 0.0 for side in typed]
        within = zip(sides, (_MIN_WIDTH, _MIN_HEIGHT), strict=False)
        if len(sides) not in (1, 2) or not all(low <= side <= _MAX_SIDE for side, low in within):
            raise EvisynthError(
                f"'{size}' is no size for a figure.",
                f"Give {{option}} in cm, as 17 or 17x12: {_MIN_WIDTH:g} to {_MAX_SIDE:g} wide, "
                f"and {_MIN_HEIGHT:g} to {_MAX_SIDE:g} high.",
                "size",
            )
        return Size(*sides)


def figure_files(figure: Figure, path: Path, size: Size) -> dict[Path, bytes]:
    """Further sheets are pages in a PDF, and otherwise the files NAME-2, NAME-3 and so on."""
    kind = path.suffix.lower()[1:]
    sheets = _sheets(figure.draw, kind, size)
    if kind == "svg":
        declaration = '<?xml version="1.0" encoding="utf-8"?>\n'
        contents = [(declaration + drawing.svg(sheet)).encode() for sheet in sheets]
    else:
        from evisynth.render import canvas

        contents = (
            [canvas.pdf(sheets)] if kind == "pdf" else [canvas.raster(s, kind) for s in sheets]
        )
    return {
        path.with_stem(f"{path.stem}-{n}") if n > 1 else path: content
        for n, content in enumerate(contents, 1)
    }


def png_sheets(figure: Figure, width: float, tallest: float) -> list[tuple[bytes, float]]:
    """For a document whose text is `width` cm wide: each picture, and its width there.

    A figure that is a little too tall shrinks, rather than leave a few rows to a second page.
    """
    from evisynth.render import canvas

    room = tallest * _PIXELS
    sheets = figure.draw.laid_out(width * _PIXELS, math.inf)
    if figure.draw.is_paged and sheets[0].height > _MAX_SHRINKAGE * room:
        sheets = figure.draw.laid_out(width * _PIXELS, room)
    return [(canvas.raster(one, "png"), width * min(room / one.height, 1)) for one in sheets]


def _sheets(figure: Sheets, kind: str, size: Size) -> list[drawing.Drawing]:
    width = (size.width or _WIDTH) * _PIXELS
    if size.height:
        height = size.height * _PIXELS
        return [replace(s, height=max(s.height, height)) for s in figure.laid_out(width, height)]
    whole = figure.laid_out(width, math.inf)
    fits = kind == "svg" or (kind == "png" and whole[0].height <= _MAX_SIDE * _PIXELS)
    return whole if fits or not figure.is_paged else figure.laid_out(width, _PAGE_HEIGHT * _PIXELS)
