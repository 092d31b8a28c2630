"""Blocks as a Word document, with real headings, tables and captions."""

import io
import itertools
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from docx import Document
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Cm, Pt, RGBColor

from evisynth.core.notes import Note
from evisynth.render.blocks import Figure, Quantities, Section, Table, Text
from evisynth.render.page_parts import DOI_LINK, printed_parts
from evisynth.render.terminal import printable
from evisynth.render.word_tables import TEXT_WIDTH, labelled_values, ruled_table, worded

_FIGURE_HEIGHT = 22.0  # cm, on A4 and on US letter alike
_CHARACTERS = 98  # across the text, in a table
_FONT = "Times New Roman"


def document_bytes(title: str, sections: Iterable[Section]) -> bytes:
    writer = _Writer(title)
    footer = writer.document.sections[0].footer.paragraphs[0]
    footer.alignment = WD_ALIGN_PARAGRAPH.CENTER
    _field(footer, "PAGE", "1")
    for section in sections:
        writer.section(section, 1)
    return writer.content()


def table_bytes(table: Table) -> bytes:
    writer = _Writer("")
    writer.table(table)
    return writer.content()


def _field(paragraph: Any, instruction: str, shown: str) -> Any:
    """Word computes it anew, so that numbers close up when an author deletes a table."""
    paragraph.add_run()._r.append(OxmlElement("w:fldChar", {qn("w:fldCharType"): "begin"}))
    code = OxmlElement("w:instrText")
    code.text = instruction
    paragraph.add_run()._r.append(code)
    paragraph.add_run()._r.append(OxmlElement("w:fldChar", {qn("w:fldCharType"): "separate"}))
    run = paragraph.add_run(shown)
    paragraph.add_run()._r.append(OxmlElement("w:fldChar", {qn("w:fldCharType"): "end"}))
    return run


class _Writer:
    def __init__(self, title: str) -> None:
        self.document = document = Document()
        self.numbers = {"Table": itertools.count(1), "Figure": itertools.count(1)}
        page, styles = document.sections[0], document.styles
        page.page_width, page.page_height = Cm(21), Cm(29.7)
        page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Cm(2)
        cells, works = (
            styles.add_style(name, styles["Normal"].type) for name in ("Table Text", "Reference")
        )
        cells.base_style = works.base_style = styles["Normal"]
        cells.font.size, cells.paragraph_format.line_spacing = Pt(9), 1
        cells.paragraph_format.space_before = cells.paragraph_format.space_after = Pt(1.5)
        works.paragraph_format.left_indent = Cm(1.27)
        works.paragraph_format.first_line_indent = Cm(-1.27)
        for name in ("Normal", "Title", "Heading 1", "Heading 2", "Heading 3", "Caption"):
            style = styles[name]
            style.element.get_or_add_rPr()._remove_rFonts()  # or the theme's font would win
            style.font.name, style.font.color.rgb = _FONT, RGBColor(0, 0, 0)
        styles["Title"].font.size = Pt(18)
        styles["Caption"].font.bold = False
        styles["Caption"].paragraph_format.space_before = Pt(8)
        document.core_properties.title = printable(title)[:255]
        document.core_properties.author = document.core_properties.comments = ""
        if title:
            document.add_heading(printable(title), 0)

    def content(self) -> bytes:
        output = io.BytesIO()
        self.document.save(output)
        return output.getvalue()

    def section(self, section: Section, level: int) -> None:
        if section.title:
            self.document.add_heading(worded(section.title), min(level, 3))
        for block in section.in_full:
            match block:
                case Text():
                    self._paragraph(block, "Reference" if section.title == "References" else None)
                case Quantities():
                    self._insert(labelled_values(block))
                case Table():
                    self.table(replace(block, caption=block.caption or section.title))
                case Figure():
                    self._figure(block)
                case Section():
                    self.section(block, level + 1)
        for note in section.notes:
            paragraph = self.document.add_paragraph()
            paragraph.add_run("Note. ").italic = True
            paragraph.add_run(worded(Note.of(note)))

    def table(self, whole: Table) -> None:
        for table in printed_parts(whole, _CHARACTERS) or [whole]:
            self._caption("Table", table.caption).paragraph_format.keep_with_next = True
            self._insert(ruled_table(table))

    def _paragraph(self, block: Text, style: str | None) -> None:
        paragraph = self.document.add_paragraph(style=style)
        for n, part in enumerate(re.split(DOI_LINK, worded(block.text))):
            run = paragraph.add_run(part)
            run.bold = block.is_warning or None
            if n % 2:
                target = self.document.part.relate_to(part, RELATIONSHIP_TYPE.HYPERLINK, True)
                paragraph._p.append(link := OxmlElement("w:hyperlink", {qn("r:id"): target}))
                link.append(run._r)

    def _insert(self, table: Any) -> None:
        """With an empty line after it, or Word would join it to the next table."""
        self.document.add_paragraph(style="Table Text")._p.addprevious(table)

    def _caption(self, kind: str, text: str) -> Any:
        paragraph = self.document.add_paragraph(style="Caption")
        paragraph.add_run(f"{kind} ").italic = True
        _field(paragraph, f"SEQ {kind}", str(next(self.numbers[kind]))).italic = True
        paragraph.add_run(f". {worded(text)}")
        return paragraph

    def _figure(self, figure: Figure) -> None:
        from evisynth.render.figure_files import png_sheets

        for png, width in png_sheets(figure, TEXT_WIDTH, _FIGURE_HEIGHT):
            paragraph = self.document.add_paragraph()
            picture = paragraph.add_run().add_picture(io.BytesIO(png), width=Cm(width))
            picture._inline.docPr.set("descr", printable(figure.alt))
        paragraph.paragraph_format.keep_with_next = True
        self._caption("Figure", figure.caption)
