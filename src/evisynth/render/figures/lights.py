"""The traffic-light figure of the risk of bias. Each light has a sign, for print without colour."""

import math
from collections.abc import Sequence

from evisynth.render.drawing import LINE, Drawing, Label, Shape, text_width, wrapped
from evisynth.render.figures.marks import circle
from evisynth.render.figures.style import GREEN, INK, SKY, VERMILION
from evisynth.render.terminal import printable

_LIGHTS = {
    "low": ("+", GREEN),
    "some concerns": ("−", "#e6c000"),
    "high": ("×", VERMILION),
    "critical": ("!", "#8b1a1a"),
    "no information": ("?", SKY),
}
_MARGIN, _ROW, _RADIUS = 4.0, 20.0, 8.0


def light_sheets(
    domains: Sequence[str], rows: Sequence[Sequence[str]], width: float, height: float
) -> list[Drawing]:
    """Each row has a label and then a rating for each domain, of which the last is the overall."""
    step = min(44, (width - 2 * _MARGIN - 110) / (len(domains) + 0.7))
    longest = max(text_width(printable(row[0])) for row in rows)
    label_width = min(max(longest, 45) + 1, width - 2 * _MARGIN - step * (len(domains) + 0.7) - 8)
    places = [_MARGIN + label_width + 8 + step * (n + 0.5) for n in range(len(domains))]
    places[-1] += 0.3 * step + 4
    headers = [*(f"D{n}" for n in range(1, len(domains))), "Overall" if step > 34 else "All"]
    key = " ".join(
        f"{header}: {printable(name)}." for header, name in zip(headers, domains[:-1], strict=False)
    )
    used = [name for name in _LIGHTS if any(name in row[1:] for row in rows)]
    foot = wrapped(key, width - 2 * _MARGIN)
    room = height - LINE * (len(foot) + 1) - 2 * _ROW - 2 * _MARGIN
    sheets: list[Drawing] = []
    for label, *ratings in rows:
        lines = wrapped(printable(label), label_width)
        tall = max(_ROW, LINE * len(lines) + 4)
        if not sheets or sheets[-1].height + tall > room:
            sheets.append(sheet := Drawing(width, _MARGIN + _ROW + 2))
            sheet.labels.append(Label(_MARGIN, _MARGIN + 8, "Study", INK, bold=True))
            sheet.labels += (
                Label(x, _MARGIN + 8, text, INK, "middle", True)
                for x, text in zip(places, headers, strict=True)
            )
            sheet.shapes.append(
                Shape([(_MARGIN, _ROW + 2), (places[-1] + step / 2, _ROW + 2)], INK)
            )
        middle = sheet.height + tall / 2
        for n, line in enumerate(lines):
            sheet.labels.append(
                Label(_MARGIN, middle + (n - (len(lines) - 1) / 2) * LINE, line, INK)
            )
        for x, rating in zip(places, ratings, strict=True):
            _light(sheet, rating, x, middle)
        sheet.height += tall
    for n, sheet in enumerate(sheets, 1):
        sheet.height += _MARGIN
        for line in [*foot, *([f"Page {n} of {len(sheets)}."] if len(sheets) > 1 else [])]:
            sheet.labels.append(Label(_MARGIN, sheet.height + LINE / 2, line, INK))
            sheet.height += LINE
        x = math.inf
        for name in used:
            length = _ROW + 2 + text_width(name)
            if x + length > width - _MARGIN:
                x, sheet.height = _MARGIN, sheet.height + _ROW
            _light(sheet, name, x + _RADIUS, sheet.height - _ROW / 2)
            sheet.labels.append(Label(x + _ROW + 2, sheet.height - _ROW / 2, name, INK))
            x += length + 12
    return sheets


def _light(sheet: Drawing, rating: str, x: float, y: float) -> None:
    sign, colour = _LIGHTS[rating]
    sheet.shapes.append(Shape(circle(x, y, _RADIUS), fill=colour))
    ink = "#ffffff" if rating in ("low", "high", "critical") else INK
    sheet.labels.append(Label(x, y, sign, ink, "middle", True))
