"""One cohort gives one table, whichever program saved it."""

import datetime
import sys

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

import pyimpl as rp
from pyimpl.core.tables import number_column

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


@pytest.fixture
def saved_by_r(r, tmp_path):
    def saved_by_r(code, name="data.rds"):
        r.run(f"{code}\nNULL", {"file": str(tmp_path / name)})
        return tmp_path / name

    return saved_by_r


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


@pytest.mark.parametrize(("save", "name"), [("saveRDS(x, file)", "x.rds"), ("save(x, n, file = file)", "x.RData")])
def test_r_keeps_its_missing_integers_dates_and_levels(saved_by_r, save, name):
    code = """
        x <- data.frame(id = 1:2, count = c(NA, 7L), dose = c(0.1, NA), ok = c(NA, TRUE), text = c("NA", NA),
                        grade = ordered(c("low", NA), c("low", "high")), day = .Date(c(18322L, NA)),
                        at = as.POSIXct(c("2020-03-01 23:00", NA), "America/New_York"),
                        followed = as.difftime(c(3, 4.5), units = "days"), row.names = c("a", "b"))
        attr(x, "problems") <- methods::new("externalptr")
        n <- 2
    """
    table = rp.read_table(saved_by_r(code + save, name))
    assert cells(table) == {
        "id": [1, 2], "count": [None, 7], "dose": [0.1, None], "ok": [None, True], "text": ["NA", None],
        "grade": ["low", None], "day": ["2020-03-01", None], "at": ["2020-03-02 04:00:00+00:00", None],
        "followed": [3, 4.5],
    }  # fmt: skip
    assert table.grade.dtype == pd.CategoricalDtype(["low", "high"], ordered=True)
    assert table.index.tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("a <- b <- cars; save(a, b, file = file)", "frames 'a', 'b'. Name one with sheet="),
        ("saveRDS(1:3, file)", "no data frame"),
        ("saveRDS(lm(dist ~ speed, cars), file)", "no data frame"),
        ("cars$a <- structure(c(0L, rep(1L, 49)), levels = 'a', class = 'factor'); saveRDS(cars, file)", "damaged"),
        ("saveRDS(data.frame(a = 1:10000001), file)", "more than 10,000,000 rows"),
        ("cars$y <- survival::Surv(cars$dist, cars$speed > 9); saveRDS(cars, file)", "Column 'y' is a 'Surv'"),
        ("names(cars) <- c('a', 'a '); saveRDS(cars, file)", "More than one column is named 'a'"),
    ],
)
def test_what_is_not_one_plain_data_frame_is_refused(saved_by_r, code, message):
    with pytest.raises(rp.InputError, match=message):
        rp.read_table(saved_by_r(code))


def test_a_workspace_is_read_past_its_fits_and_functions(saved_by_r):
    code = """
        fit <- glm(am ~ wt, binomial, mtcars); cox <- survival::coxph(survival::Surv(dist) ~ speed, cars)
        others <- list(compiler::cmpfun(function(x) if (x) c(x, x) else sum), sum, as.raw(1:3), 1i, expression(a),
                       methods::getClass("numeric"), quote(a), pairlist(1), environment(stats::glm))
        first <- data.frame(y = 5:1, text = as.character(c(1e5, NA, 0.1 + 0.2, -Inf, 12)), end = as.Date("9999-12-31"))
        save(fit, cox, others, cars, first, file = file)
    """
    table = rp.read_table(saved_by_r(code, "all.RData"), sheet="first")
    text = ["1e+05", None, "0.3", "-Inf", "12"]
    assert cells(table) == {"y": [5, 4, 3, 2, 1], "text": text, "end": ["9999-12-31"] * 5}


def test_text_is_in_the_encoding_of_the_session_that_saved_it(saved_by_r):
    path = saved_by_r("saveRDS(data.frame(sex = rawToChar(as.raw(c(0xc5, 0xae)))), file, compress = FALSE)")
    assert rp.read_table(path, encoding="gbk").sex[0] == "女"
    path.write_bytes(path.read_bytes().replace(b"UTF-8", b"CP936"))
    assert rp.read_table(path).sex[0] == "女"


def test_a_factor_of_digits_is_not_taken_for_its_codes(saved_by_r):
    table = rp.read_table(saved_by_r("saveRDS(data.frame(days = factor(c(30, 200))), file)"))
    with pytest.raises(rp.InputError, match="numbers as text"):
        number_column(table, "days")


@pytest.mark.parametrize("suffix", ["sav", "dta", "xpt"])
def test_variable_labels_are_kept(tmp_path, suffix):
    WRITERS[suffix](DATED, path := tmp_path / f"data.{suffix}", column_labels={"y": "Died", "days": "Follow-up"})
    assert rp.read_table(path).attrs == {"labels": {"y": "Died", "days": "Follow-up"}}
    WRITERS[suffix](DATED, path)
    assert rp.read_table(path).attrs == {}


@pytest.mark.parametrize(
    "code",
    [
        "attr(cars$dist, 'label') <- 'Feet'",
        "Hmisc::label(cars$dist) <- 'Feet'",
        "attr(cars, 'var.labels') <- c('', 'Feet')",
        "attr(cars, 'variable.labels') <- c(dropped = 'Gone', dist = 'Feet')",
    ],
)
def test_variable_labels_of_r_are_kept(saved_by_r, code):
    assert rp.read_table(saved_by_r(f"{code}; saveRDS(cars, file)")).attrs == {"labels": {"dist": "Feet"}}
