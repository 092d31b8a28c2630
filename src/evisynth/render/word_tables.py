"""Tables for Word, written as XML, which is many times faster than building them cell by cell."""

import math
from collections.abc import Sequence
from typing import Any
from xml.sax.saxutils import escape

from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Cm

from evisynth.core.notes import Note
from evisynth.render.blocks import Cell, Number, Quantities, Table
from evisynth.render.numbers import typeset
from evisynth.render.page_parts import least_widths
from evisynth.render.terminal import printable

TEXT_WIDTH = 17.0  # cm, on A4 and on US letter alike
_MAX_UNBROKEN = 15  # rows that stay together on a page


def worded(text: object) -> str:
    return typeset(printable(text.for_page() if isinstance(text, Note) else text))


def ruled_table(table: Table) -> Any:
    """With three rules and no grid, as journals print them. Its header repeats on each page."""
    rows = [table.columns, *table.rows, *table.footer]
    widths, last = _widths(table), len(rows) - 1
    numeric = [
        any(isinstance(cell, Number) for cell in column) for column in zip(*rows, strict=True)
    ]

    def row(n: int) -> str:
        rules = {0: ("top", "bottom"), last: ("bottom",)}.get(n, ())
        is_bold, stays = (
            n == 0 or n > len(table.rows),
            n < last and (n == 0 or last < _MAX_UNBROKEN),
        )
        cells = zip(rows[n], widths, numeric, strict=True)
        return _row([_cell(*cell, rules, is_bold, stays) for cell in cells], is_header=n == 0)

    return _table(widths, list(map(row, range(len(rows)))))


def labelled_values(block: Quantities) -> Any:
    """Two columns, with no header and no rules."""
    widths = 5.0, TEXT_WIDTH - 5.0
    rows = [_row(list(map(_cell, row, widths))) for row in block.rows]
    return _table(widths, rows)


def _table(widths: Sequence[float], rows: Sequence[str]) -> Any:
    grid = "".join(f'<w:gridCol w:w="{Cm(width).twips}"/>' for width in widths)
    return parse_xml(
        f'<w:tbl {nsdecls("w")}><w:tblPr><w:tblW w:type="auto" w:w="0"/>'
        f'<w:tblLayout w:type="fixed"/></w:tblPr><w:tblGrid>{grid}</w:tblGrid>'
        f"{''.join(rows)}</w:tbl>"
    )


def _row(cells: Sequence[str], is_header: bool = False) -> str:
    repeated = "<w:tblHeader/>" if is_header else ""
    return f"<w:tr><w:trPr><w:cantSplit/>{repeated}</w:trPr>{''.join(cells)}</w:tr>"


def _cell(
    value: Cell,
    width: float,
    is_number: bool = False,
    rules: Sequence[str] = (),
    is_bold: bool = False,
    stays_with_next: bool = False,
) -> str:
    sides = "".join(f'<w:{side} w:val="single" w:sz="6" w:color="000000"/>' for side in rules)
    borders = f"<w:tcBorders>{sides}</w:tcBorders>" if rules else ""
    layout = "<w:keepNext/>" if stays_with_next else ""
    layout += '<w:jc w:val="right"/>' if is_number else ""
    weight = "<w:rPr><w:b/></w:rPr>" if is_bold else ""
    return (
        f'<w:tc><w:tcPr><w:tcW w:type="dxa" w:w="{Cm(width).twips}"/>{borders}</w:tcPr>'
        f'<w:p><w:pPr><w:pStyle w:val="TableText"/>{layout}</w:pPr>'
        f'<w:r>{weight}<w:t xml:space="preserve">{escape(worded(value))}</w:t></w:r></w:p></w:tc>'
    )


def _widths(table: Table) -> list[float]:
    """In cm: what each column needs, and of the rest a share by what it would like."""
    columns = zip(table.columns, *table.rows, *table.footer, strict=True)
    least = [0.152 * width + 0.3 for width in least_widths(table)]
    wanted = [0.16 * max(len(str(cell)) for cell in column) + 0.5 for column in columns]
    more = [max(b - a, 0) for a, b in zip(least, wanted, strict=True)]
    share = min(max(TEXT_WIDTH - sum(least), 0) / (sum(more) or math.inf), 1)
    widths = [a + share * b for a, b in zip(least, more, strict=True)]
    return [width * min(TEXT_WIDTH / sum(widths), 1) for width in widths]
