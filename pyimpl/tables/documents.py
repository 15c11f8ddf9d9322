"""A printout as HTML, LaTeX or Word, with rules above and below its headings and at its foot."""

from __future__ import annotations

import io
import re
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pyimpl.reports.pages import printable, render_page

if TYPE_CHECKING:
    from docx.table import _Cell

    from pyimpl.tables.printout import Printout

_ROWS_ON_A_PAGE, _TEXT_WIDTH = 40, 468
_SHRUNK_TO_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}"
# pandas leaves <, > and | as they are, for which TeX's default fonts print other signs. After the end of a row, a
# bracket or a star would be read as its option.
_TEX = {mark: f"\\{mark}" for mark in "&%$#_{}"} | {mark: f"{{{mark}}}" for mark in "[]*"} | {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "`": r"\textasciigrave{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}",
    "≤": r"$\leq$", "≥": r"$\geq$", "≠": r"$\neq$", "≈": r"$\approx$", "\N{MINUS SIGN}": "$-$",
}  # fmt: skip
_GREEK = dict(
    zip("αβγδκλμχΔ", ["alpha", "beta", "gamma", "delta", "kappa", "lambda", "mu", "chi", "Delta"], strict=True)
)
_LONE_GREEK = re.compile(rf"(?<![\u0370-\u03ff])[{''.join(_GREEK)}](?![\u0370-\u03ff])")


def html(printout: Printout, caption: str, *, whole_page: bool) -> str:
    return render_page(
        "pyimpl.tables", "document.html" if whole_page else "table.html", printout=printout, caption=caption
    )


def latex(printout: Printout, caption: str) -> str:
    rows = [[(r"\quad " if line.nested else "") + _tex(line.label), *map(_tex, line.cells)] for line in printout.lines]
    headings = [_tex(heading) for heading in (printout.corner, *printout.headings)]
    cells = pd.DataFrame(rows, columns=headings).style.hide(axis="index")
    write = partial(cells.to_latex, column_format="l" + "c" * len(printout.headings), hrules=True, sparse_columns=False)
    notes = rf"\par\smallskip\noindent\parbox{{\linewidth}}{{\footnotesize {_tex(printout.notes)}}}"
    small = r"\footnotesize\setlength{\tabcolsep}{4pt}"
    if len(rows) > _ROWS_ON_A_PAGE:
        table = write(environment="longtable", caption=_tex(caption) or None)
        return f"\\begingroup{small}\n{table}{notes}\n\\endgroup\n"
    title = f"\\caption{{{_tex(caption)}}}\n\\smallskip\n" if caption else ""
    fitted = f"{_SHRUNK_TO_FIT}{{\n{str(write()).rstrip()}}}\n"
    return f"\\begin{{table}}[htbp]\n\\centering{small}\n{title}{fitted}{notes}\n\\end{{table}}\n"


def word(printout: Printout, caption: str) -> bytes:
    from docx import Document
    from docx.enum.text import WD_ALIGN_PARAGRAPH
    from docx.oxml import OxmlElement
    from docx.shared import Inches, Pt

    document = Document()
    document.core_properties.author = document.core_properties.comments = ""
    section, style = document.sections[0], document.styles["Normal"]
    section.left_margin = section.right_margin = Inches(1)
    style.font.name, style.font.size = "Times New Roman", Pt(9)
    style.paragraph_format.space_before = style.paragraph_format.space_after = Pt(1.5)
    style.paragraph_format.line_spacing = 1
    if caption:
        document.add_paragraph().add_run(printable(caption)).bold = True

    texts = [[printout.corner, *printout.headings], *([line.label, *line.cells] for line in printout.lines)]
    table, widths = document.add_table(len(texts), len(texts[0])), _widths(texts)
    for column, width in zip(table.columns, widths, strict=True):
        column.width = Pt(width)
    for place, (row, line) in enumerate(zip(table.rows, texts, strict=True)):
        for k, (cell, text) in enumerate(zip(row.cells, line, strict=True)):
            cell.width, paragraph = Pt(widths[k]), cell.paragraphs[0]
            paragraph.add_run(printable(text)).bold = place == 0 or None
            if k:
                paragraph.alignment = WD_ALIGN_PARAGRAPH.CENTER
            elif place and printout.lines[place - 1].nested:
                paragraph.paragraph_format.left_indent = Pt(9)
            if place in (0, len(texts) - 1):
                _rule(cell, ["bottom"] if place else ["top", "bottom"])
    # The headings are repeated on each page.
    table.rows[0]._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))
    document.add_paragraph().add_run(printable(printout.notes)).font.size = Pt(8)
    document.save(content := io.BytesIO())
    return content.getvalue()


def _widths(texts: list[list[str]]) -> list[float]:
    """In points. Each column has room for its longest word, and shares the rest by how much more its cells need."""
    columns = list(zip(*texts, strict=True))
    words = np.array([max(len(word) for text in column for word in [*text.split(), ""]) for column in columns])
    lines = np.array([max(map(len, column[1:])) for column in columns])
    least, more = 14 + 5.2 * words.clip(4, 20), 1 + (lines.clip(max=40) - words).clip(0)
    widths = least + max(_TEXT_WIDTH - least.sum(), 0) * more / more.sum()
    return list(widths * _TEXT_WIDTH / widths.sum())


def _rule(cell: _Cell, sides: list[str]) -> None:
    """python-docx has no call for a border."""
    from docx.oxml import parse_xml
    from docx.oxml.ns import nsdecls

    rules = "".join(f'<w:{side} w:val="single" w:sz="6"/>' for side in sides)
    cell._tc.get_or_add_tcPr().append(parse_xml(f"<w:tcBorders {nsdecls('w')}>{rules}</w:tcBorders>"))


def _tex(text: str) -> str:
    escaped = " ".join(printable(text).split()).translate(str.maketrans(_TEX))
    # Two hyphens would be joined into a dash, and two commas or apostrophes into a quotation mark.
    escaped = re.sub(r"([-,'])(?=\1)", r"\1{}", escaped)
    return _LONE_GREEK.sub(lambda letter: f"$\\{_GREEK[letter[0]]}$", escaped)


FORMATS: dict[str, Callable[[Printout, str], str | bytes]] = {
    ".docx": word,
    ".html": partial(html, whole_page=True),
    ".tex": latex,
}
