"""Labelled intervals, one under another, against a reference."""

from collections.abc import Sequence

from evisynth.core.summary import Summary
from evisynth.render.blocks import Figure
from evisynth.render.figures.forest import Units, axis_of, estimate_header, padded
from evisynth.render.figures.marks import Interval
from evisynth.render.figures.rows import Band, Row, RowPlot, row_sheets
from evisynth.render.figures.style import BLUE, SKY


def figure(
    name: str, caption: str, rows: Sequence[tuple[str, Summary]], reference: Summary, units: Units
) -> Figure:
    def plot() -> RowPlot:
        ends = [end for _, s in (*rows, ("", reference)) for end in (s.lower, s.upper)]
        return RowPlot(
            Row("", after=[estimate_header(units)]),
            [Row(label, [Interval(s)], after=[units.cell(s, reference).text]) for label, s in rows],
            axis_of(units),
            padded(ends, axis_of(units)),
            [
                Band(reference.lower, reference.upper, SKY),
                Band(reference.estimate, reference.estimate, BLUE),
            ],
        )

    alt = f"{caption} The table beside this figure has its numbers."
    caption += " The band is the main analysis's 95% interval."
    return Figure(name, caption, alt, row_sheets(plot))
