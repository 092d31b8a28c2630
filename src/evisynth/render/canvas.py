"""Drawings as PDF, PNG or TIFF, through matplotlib's renderers.

A drawing is laid out already, so it goes straight to the renderer, with no artist for each part.
"""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.colors import to_rgba
from matplotlib.font_manager import FontProperties, findfont, fontManager
from matplotlib.path import Path
from matplotlib.transforms import Affine2D
from PIL import Image, ImageDraw, ImageFont

from evisynth.render.drawing import BASELINE, FONT, PIXELS_PER_INCH, RADIUS, Drawing, Label, Shape

_POINTS = 72 / PIXELS_PER_INCH  # to the pixel
_STYLE = {"pdf.fonttype": 42, "path.snap": False}
# For scripts that matplotlib's own font lacks, on Linux, macOS and Windows.
_FALLBACK_FONTS = ("Noto Sans CJK JP", "Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic")
_DOTS_PER_INCH = {"png": 300, "tif": 600, "tiff": 600}
_ANCHORS = {"middle": 0.5, "end": 1.0}
_PILLOW_ANCHORS = {"start": "ls", "middle": "ms", "end": "rs"}
_OTHER_SCRIPT = re.compile(r"[^\x20-\u024f\u2010-\u2033\u2212]")  # than Latin, with punctuation


@contextmanager
def _styled() -> Iterator[None]:
    """Starts from matplotlib's own defaults, so that no user's matplotlibrc reaches a figure."""
    defaults = matplotlib.rcParamsDefault
    settings: Any = {name: defaults[name] for name in defaults if name != "backend"} | _STYLE
    with matplotlib.rc_context(settings):
        yield


def pdf(sheets: Sequence[Drawing]) -> bytes:
    from matplotlib.artist import Artist
    from matplotlib.backends.backend_pdf import PdfPages
    from matplotlib.figure import Figure

    class Painting(Artist):
        sheet: Drawing

        def draw(self, renderer: RendererBase) -> None:
            _paint(self.sheet, self.sheet.labels, renderer)

    output = io.BytesIO()
    with _styled(), PdfPages(output, metadata={"Creator": "evisynth"}) as document:
        for sheet in sheets:
            page = Figure((sheet.width / PIXELS_PER_INCH, sheet.height / PIXELS_PER_INCH))
            painting = Painting()
            painting.sheet = sheet
            page.add_artist(painting)
            document.savefig(page)
    return output.getvalue()


def raster(sheet: Drawing, kind: str) -> bytes:
    """As journals ask for it: compressed without loss, and with no alpha channel."""
    dots = _DOTS_PER_INCH[kind]
    zoom = dots / PIXELS_PER_INCH
    width, height = round(sheet.width * zoom), round(sheet.height * zoom)
    renderer: Any = RendererAgg(width, height, dots)  # type: ignore[no-untyped-call]
    # Pillow writes several times as fast, but only matplotlib finds a font for any script.
    foreign = [label for label in sheet.labels if _OTHER_SCRIPT.search(label.text)]
    with _styled():
        _paint(sheet, foreign, renderer)
        faces = [ImageFont.truetype(findfont(font), FONT * zoom) for font in _fonts()]
    image = Image.frombytes("RGB", (width, height), renderer.buffer_rgba(), "raw", "RGBX")
    pen = ImageDraw.Draw(image)
    for label in (label for label in sheet.labels if not _OTHER_SCRIPT.search(label.text)):
        place = label.x * zoom, (label.y + BASELINE) * zoom
        pen.text(place, label.text, label.colour, faces[label.bold], _PILLOW_ANCHORS[label.anchor])
    output = io.BytesIO()
    if kind == "png":
        image.save(output, "PNG", dpi=(dots, dots), compress_level=1)
    else:
        image.save(output, "TIFF", dpi=(dots, dots), compression="tiff_lzw")
    return output.getvalue()


def _fonts() -> list[FontProperties]:
    """Plain and bold."""
    installed = {font.name for font in fontManager.ttflist}
    families = ["DejaVu Sans", *(name for name in _FALLBACK_FONTS if name in installed)]
    size = FONT * _POINTS
    return [FontProperties(family=families, weight=one, size=size) for one in ("normal", "bold")]


def _paint(sheet: Drawing, labels: Sequence[Label], renderer: Any) -> None:
    zoom = renderer.points_to_pixels(_POINTS)
    upwards = Affine2D().translate(0, -sheet.height).scale(zoom, -zoom)
    right, bottom = sheet.width + 1, sheet.height + 1
    ground = Shape([(-1, -1), (right, -1), (right, bottom), (-1, bottom)], fill="#ffffff")
    for shape in (ground, *sheet.shapes):
        pen = renderer.new_gc()
        pen.set_foreground(shape.stroke or "none")
        pen.set_linewidth(shape.width * _POINTS if shape.stroke else 0)
        if shape.dashed:
            pen.set_dashes(0, (3 * _POINTS, 2 * _POINTS))
        fill = to_rgba(shape.fill, shape.opacity) if shape.fill else None
        renderer.draw_path(pen, _path(shape), upwards, fill)
    fonts = _fonts()
    for label in (label for label in labels if label.text):
        font, x, y = fonts[label.bold], label.x * zoom, label.y + BASELINE
        if label.anchor in _ANCHORS:
            length = renderer.get_text_width_height_descent(label.text, font, ismath=False)[0]
            x -= _ANCHORS[label.anchor] * length
        pen = renderer.new_gc()
        pen.set_foreground(label.colour)
        y = y if renderer.flipy() else sheet.height - y
        renderer.draw_text(pen, x, y * zoom, label.text, font, 0)


def _path(shape: Shape) -> Path:
    if len(shape.points) == 1:
        return Path.circle(shape.points[0], RADIUS)
    if shape.fill:
        return Path([*shape.points, shape.points[0]], closed=True)
    return Path(shape.points)
