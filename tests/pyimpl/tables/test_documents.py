"""A table in Word, HTML and LaTeX has the printed cells, and users' text stays text."""

import os
import re
from xml.etree import ElementTree

import docx
import pandas as pd
import pytest

import pyimpl as rp

TEXTS = ["<b>a & b</b>", r"50% of x_1 {$#^~\}", "年龄 Возраст", "[1,2) β ≥ 3 -- *", "{{ 1 + 1 }}"]
DATA = pd.DataFrame({"group": TEXTS[:2] * 20, "level": TEXTS * 8, "x": range(40), "y": [0, 1, 1, 0] * 10})
CAPTION = " ".join(TEXTS)


@pytest.fixture(params=["table_one", "regression_table"])
def table(request):
    if request.param == "table_one":
        return rp.table_one(DATA, "group", labels={"x": TEXTS[1], "group": TEXTS[0]})
    return rp.regression_table(rp.logistic("y ~ level + x", DATA), labels={"x": TEXTS[1]})


def cells(table):
    shown = table.formatted()
    return [list(shown), *([label.strip(), *row] for label, row in zip(shown.index, shown.to_numpy(), strict=True))]


def test_word_has_the_cells(table, tmp_path):
    table.save(tmp_path / "table.docx", caption=CAPTION)
    document = docx.Document(tmp_path / "table.docx")
    headings, *rows = ([cell.text for cell in row.cells] for row in document.tables[0].rows)
    assert [headings[1:], *rows] == cells(table)
    assert [each.text for each in document.paragraphs] == [CAPTION, repr(table).split("\n\n")[1]]


def test_html_has_the_cells(table, tmp_path):
    markup = table.to_html(caption=CAPTION)
    element = ElementTree.fromstring(markup)
    headings, *rows, _ = ([cell.text or "" for cell in row] for row in element.iter("tr"))
    assert [headings[1:], *rows] == cells(table) and element.find("caption").text == CAPTION
    table.save(tmp_path / "table.HTML", caption=CAPTION)
    page = (tmp_path / "table.HTML").read_text("utf-8")
    assert markup in page and "<b>" not in page + table._repr_html_()


def test_latex_has_no_sign_that_it_would_obey(table):
    source = table.to_latex(caption=CAPTION)
    assert r"\textless{}b\textgreater{}a \& b" in source and "年龄 Возраст" in source
    assert r"50\% of x\_1 \{\$\#\textasciicircum{}\textasciitilde{}\textbackslash{}\}" in source
    assert r"{[}1,2) $\beta$ $\geq$ 3 -{}- {*}" in source and not re.search(
        r"[<>^~]|(?<!\\)[%_#]", source.replace(r"\width>", "")
    )
    separators = [len(re.findall(r"(?<!\\)&", line)) for line in source.splitlines() if line.endswith(r"\\")]
    assert separators == [table.formatted().shape[1]] * len(cells(table))


def test_a_long_table_can_break_across_pages():
    assert r"\begin{longtable}" in rp.table_one(DATA, categorical="x").to_latex()


def test_a_control_character_spoils_no_document(tmp_path):
    rp.table_one(DATA, columns="x", labels={"x": "a\x00\x0b"}).save(tmp_path / "table.docx", caption="\x01")
    assert docx.Document(tmp_path / "table.docx").tables[0].cell(2, 0).text == "a\ufffd\ufffd, mean (SD)"


def test_a_column_goes_with_its_note():
    table = rp.table_one(DATA, "group")
    assert "chi-squared" in table.to_latex() and "chi-squared" not in table.without("p").to_latex()
    with pytest.raises(rp.InputError, match="Did you mean 'SMD'"):
        table.without("smd")


def test_a_failed_write_leaves_the_earlier_file(table, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError("No space left on device")

    (path := tmp_path / "table.tex").write_text("earlier")
    with pytest.raises(rp.InputError, match=r"\.docx"):
        table.save(tmp_path / "table.pdf")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        table.save(path)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "earlier"
