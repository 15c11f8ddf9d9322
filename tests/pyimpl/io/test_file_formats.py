"""One cohort gives one table, whichever program saved it."""

import datetime
import gzip
import io
import sys

import numpy as np
import openpyxl
import pandas as pd
import pyarrow.parquet
import pyreadstat
import pytest
import python_calamine

import pyimpl as rp
from pyimpl.io import workbooks
from pyimpl.io.sparse_sheets import closed_up

TABLE = pd.DataFrame(
    {
        "y": [0, 1, 0],
        "risk": [0.125, 0.0, np.nan],
        "days": [1.234, 20, 300],
        "centre": ["Malmö", None, "Rome"],
        "seen": ["2020-03-01", None, "1969-12-31"],
    }
)
DATED = TABLE.assign(seen=[datetime.date(2020, 3, 1), None, datetime.date(1969, 12, 31)])
WRITERS = {
    "csv": lambda table, path: table.to_csv(path, index=False),
    "xlsx": lambda table, path: table.to_excel(path, index=False, engine="openpyxl"),
    "parquet": lambda table, path: table.set_index("y").to_parquet(path),
    "sav": pyreadstat.write_sav,
    "dta": pyreadstat.write_dta,
    "xpt": pyreadstat.write_xport,
}


def cells(table):
    return table.astype(object).where(table.notna(), None).to_dict("list")


@pytest.fixture
def workbook(tmp_path):
    def workbook(**sheets):
        book = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "data.xlsx")
        return tmp_path / "data.xlsx"

    return workbook


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_gives_the_same_table(tmp_path, suffix):
    WRITERS[suffix](DATED, tmp_path / f"data.{suffix}")
    assert cells(rp.read_table((tmp_path / f"data.{suffix}").rename(tmp_path / f"D.{suffix.upper()}"))) == cells(TABLE)


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "sav", "dta", "xpt", "sas7bdat", "rds", "RData"])
@pytest.mark.parametrize("content", [b"", b"y,risk\n0,0.5\n"])
def test_a_file_that_is_not_what_its_name_says_is_refused(tmp_path, suffix, content):
    (tmp_path / f"data.{suffix}").write_bytes(content)
    with pytest.raises(rp.InputError, match=rf"data\.{suffix}\. It is damaged"):
        rp.read_table(tmp_path / f"data.{suffix}")


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "sav", "dta", "xpt"])
def test_a_file_cut_short_is_refused(tmp_path, suffix):
    path = tmp_path / f"data.{suffix}"
    WRITERS[suffix](pd.DataFrame({"y": 1, "a": np.arange(2000) / 7, "b": 0.5}), path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3 | 1])
    with pytest.raises(rp.InputError, match="damaged"):
        rp.read_table(path)


@pytest.mark.parametrize(("suffix", "module"), [("xlsx", "python_calamine"), ("dta", "pyreadstat")])
def test_a_missing_library_names_its_install_command(tmp_path, monkeypatch, suffix, module):
    WRITERS[suffix](DATED, tmp_path / f"data.{suffix}")
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(rp.InputError, match=r'pip install "\.\[files\]"'):
        rp.read_table(tmp_path / f"data.{suffix}")


@pytest.mark.parametrize(("suffix", "option"), [("csv", "sheet"), ("xlsx", "separator"), ("sav", "decimal")])
def test_an_option_of_another_format_is_refused(tmp_path, suffix, option):
    WRITERS[suffix](DATED, tmp_path / f"data.{suffix}")
    with pytest.raises(rp.InputError, match=f"--{option} does not apply"):
        rp.read_table(tmp_path / f"data.{suffix}", **{option: ","})


def test_a_sheet_is_laid_out_like_text(workbook):
    rows = [["Cohort"], [], [None, " y ", "risk\nat 1 year"], [None, True, 1e-5], [], [None, False, "#N/A"]]
    assert cells(rp.read_table(workbook(data=rows))) == {"y": [True, False], "risk at 1 year": [1e-5, None]}
    with pytest.raises(rp.InputError, match="Line 5 holds the totals"):
        rp.read_table(workbook(data=[["id", "n"], ["a", 1], [], ["b", 2], ["Total", 3]]))


def test_one_of_several_sheets_must_be_named(workbook):
    path = workbook(old=[["y"], [0]], new=[["y"], [1]])
    assert rp.read_table(path, sheet="new").y.tolist() == [1]
    with pytest.raises(rp.InputError, match=r"'old', 'new'\. Name one"):
        rp.read_table(path)
    with pytest.raises(rp.InputError, match="no sheet 'New'"):
        rp.read_table(path, sheet="New")


def test_notes_charts_and_hidden_sheets_are_passed_over(workbook):
    path = workbook(notes=[["Read me"], ["Version", 2], ["y", "1 is death"]], data=[["y"], [0], [1]], lists=[[1], [2]])
    book = openpyxl.load_workbook(path)
    book["lists"].sheet_state = "hidden"
    book.create_chartsheet().add_chart(openpyxl.chart.BarChart())
    book.save(path)
    table = rp.read_table(path)
    assert cells(table) == {"y": [0, 1]}
    assert "Only the sheet 'data'" in table.attrs["note"]


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_file_past_the_limit_on_rows_is_refused(tmp_path, monkeypatch, suffix):
    WRITERS[suffix](DATED, path := tmp_path / f"data.{suffix}")
    monkeypatch.setattr("pyimpl.core.columns.MAX_ROWS", 3)
    assert len(rp.read_table(path)) == 3
    monkeypatch.setattr("pyimpl.core.columns.MAX_ROWS", 2)
    with pytest.raises(rp.InputError, match="more than 2 rows"):
        rp.read_table(path)


def test_a_decimal_mark_applies_only_to_numbers_typed_as_text(workbook):
    path = workbook(data=[["typed", "number"], ["1,234", 1.234], [0.5, 2.5]])
    with pytest.raises(rp.InputError, match="'1,234', which may be a decimal or thousands"):
        rp.read_table(path)
    assert cells(rp.read_table(path, decimal=",")) == {"typed": [1.234, 0.5], "number": [1.234, 2.5]}
    assert cells(rp.read_table(path, decimal=".")) == {"typed": [1234, 0.5], "number": [1.234, 2.5]}
    proved = workbook(data=[["typed", "number"], ["1,234", 1.234], ["0,5", 2.5]])
    assert cells(rp.read_table(proved)) == {"typed": [1.234, 0.5], "number": [1.234, 2.5]}


def test_labelled_values_keep_their_codes_and_declared_missing_values_are_missing(tmp_path):
    options = {"variable_value_labels": {"y": {0: "alive", 1: "dead"}}, "missing_ranges": {"y": [99]}}
    pyreadstat.write_sav(pd.DataFrame({"y": [0, 1, 99]}), tmp_path / "data.sav", **options)
    assert cells(rp.read_table(tmp_path / "data.sav")) == {"y": [0, 1, None]}


@pytest.mark.parametrize("suffix", ["sav", "dta", "xpt"])
def test_variable_labels_are_kept(tmp_path, suffix):
    WRITERS[suffix](DATED, path := tmp_path / f"data.{suffix}", column_labels={"y": "Died", "days": "Follow-up"})
    assert rp.read_table(path).attrs == {"labels": {"y": "Died", "days": "Follow-up"}}
    WRITERS[suffix](DATED, path)
    assert rp.read_table(path).attrs == {}


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_may_be_compressed(tmp_path, suffix):
    WRITERS[suffix](DATED, path := tmp_path / f"data.{suffix}")
    (packed := tmp_path / f"data.{suffix}.gz").write_bytes(gzip.compress(path.read_bytes()))
    assert cells(rp.read_table(packed)) == cells(TABLE)


@pytest.mark.parametrize(
    ("suffix", "style", "unit"),
    [("sav", "TIME8", 1), ("sav", "DTIME11", 1), ("xpt", "TIME8.", 1), ("dta", "%tcHH:MM:SS", 1000)],
)
def test_a_duration_keeps_its_whole_days(tmp_path, suffix, style, unit):
    stay = pd.DataFrame({"y": 1, "stay": unit * np.array([3600, 90000.5, np.nan, -60])})
    WRITERS[suffix](stay, path := tmp_path / f"data.{suffix}", variable_format={"stay": style})
    assert cells(rp.read_table(path))["stay"] == [3600, 90000.5, None, -60]


def test_a_stata_date_in_a_style_of_its_own_is_no_number(tmp_path):
    WRITERS["dta"](pd.DataFrame({"day": [2936549.0]}), tmp_path / "data.dta", variable_format={"day": "%tdDD/NN/CCYY"})
    assert cells(rp.read_table(tmp_path / "data.dta")) == {"day": ["9999-12-31"]}


def test_long_identifiers_and_labels_keep_their_digits(tmp_path, workbook):
    ids = [110105199001011234, 110105199001011235, None]
    pyarrow.parquet.write_table(pyarrow.table({"id": ids}), tmp_path / "data.parquet")
    assert cells(rp.read_table(tmp_path / "data.parquet")) == {"id": ids}
    rows = [
        ["y", "id", "site", "note"],
        [0, str(ids[0]), "1.1", '"a'],
        [1, str(ids[1]), "1.10", "a\tb"],
        [0, None, "2", "NA"],
    ]
    expected = {"y": [0, 1, 0], "id": ids, "site": ["1.1", "1.10", "2"], "note": ['"a', "a\tb", None]}
    assert cells(rp.read_table(workbook(data=rows))) == expected


@pytest.fixture
def with_far_cell(workbook):
    def with_far_cell(address, value):
        book = openpyxl.load_workbook(path := workbook(data=[[], ["y", "risk"], [0, 0.25], [], [1, 0.5], [0, 0.75]]))
        book["data"][address] = value
        book.save(path)
        return path

    return with_far_cell


@pytest.mark.parametrize("address", ["Z1000000", "XFD2000", "XFD1048576"])
def test_a_stray_far_cell_is_not_reached_by_way_of_all_the_others(with_far_cell, monkeypatch, address):
    opened, path = [], with_far_cell(address, "x")
    monkeypatch.setattr(workbooks, "closed_up", lambda content: opened.append(closed_up(content)) or opened[0])
    assert cells(rp.read_table(path)) == {"y": [0, 1, 0], "risk": [0.25, 0.5, 0.75]}
    book = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(opened[0][0]))
    assert book.get_sheet_by_name("data", load_merged_cells=False).end == (4, 2)


def test_a_far_cell_under_a_name_keeps_its_row_number(with_far_cell):
    assert cells(rp.read_table(with_far_cell("B1000000", 1), header_line=2))["risk"] == [0.25, 0.5, 0.75, 1]
    with pytest.warns(rp.RparityWarning, match="line 1000000 has 'x'"):
        rp.read_table(with_far_cell("B1000000", "x"))


@pytest.mark.parametrize("version", [114, 118])
def test_a_long_stata_file_is_read_as_a_short_one_is(tmp_path, version):
    """Its plain numbers go through another reader."""
    rows = pd.DataFrame(
        {
            "whole": np.array([1, -5, 100], np.int8),
            "text": ["é", "", "x"],
            "gaps": pd.array([1, None, 3], "Int16"),
            "single": np.array([0.1, np.nan, 3], np.float32),
            "seen": pd.to_datetime(["2020-01-01", None, "2021-03-04"]),
            "labelled": pd.Categorical(["a", None, "b"]),
            "precise": [0.1, 1e300, np.nan],
        }
    )
    for name, table in {"short.dta": rows, "long.dta": pd.concat([rows] * 1000)}.items():
        table.to_stata(tmp_path / name, write_index=False, version=version, convert_dates={"seen": "td"})
    short, long = (rp.read_table(tmp_path / name) for name in ("short.dta", "long.dta"))
    pd.testing.assert_frame_equal(long.head(3), short, check_exact=True)
    (tmp_path / "cut.dta").write_bytes((tmp_path / "long.dta").read_bytes()[:-5000])
    with pytest.raises(rp.InputError, match="damaged"):
        rp.read_table(tmp_path / "cut.dta")
