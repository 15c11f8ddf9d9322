"""Data frames that R saved."""

import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadr
import pytest

import pyimpl as rp
from pyimpl.io.r_format import read_r_object
from pyimpl.io.tables import find_column, number_column

SAMPLES = Path(__file__).parent / "files"


def cells(table):
    return table.astype(object).where(table.notna(), None).to_dict("list")


@pytest.fixture
def saved_by_r(r, tmp_path):
    def saved_by_r(code, name="data.rds"):
        r.run(f"{code}\nNULL", {"file": str(tmp_path / name)})
        return tmp_path / name

    return saved_by_r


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
        ("saveRDS(data.frame(y = I(list(1, 2))), file)", "'y', which is a list"),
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


@pytest.mark.parametrize("path", sorted(SAMPLES.iterdir()), ids=lambda path: path.name)
def test_ordinary_files_are_read_without_r(path):
    table = rp.read_table(path)
    ages = [None, None] if path.name == "spss-missing-code.rds" else [61, 47]
    assert cells(table[["age", "time"]]) == {"age": [*ages, 55, 72, 58, 66], "time": [237, 403, 2078, 15, 990, 1201]}


SPSS = "class = c('haven_labelled_spss', 'haven_labelled', 'vctrs_vctr', 'double')"
COLUMNS = {
    f"structure(c(-99, 1, 9), na_values = c(-99, 9), {SPSS})": [None, 1, None],
    f"structure(c(-1, 97, 1e9), na_values = -1, na_range = c(98, Inf), {SPSS})": [None, 97, None],
    "structure(c('a', 'X', NA), na_values = 'X', class = 'haven_labelled_spss')": ["a", None, None],
    "structure(c(1L, 2L, 9L), labels = c(Unknown = 9L), class = c('haven_labelled', 'vctrs_vctr'))": [1, 2, 9],
    "lubridate::days(c(237, NA, 0))": [237, None, 0],
    "lubridate::period(6, 'months') * c(1, 2, NA)": [6, 12, None],
    "lubridate::hm(c('1:30', '26:00', '0:05'))": ["1H 30M", "26H 0M", "0H 5M"],
    "lubridate::dhours(c(1, 25, NA))": [3600, 90000, None],
    "structure(c(60, 9e4, NA), units = 'secs', class = c('hms', 'difftime'))": [60, 90000, None],
    ".Date(c(2932896, Inf, -Inf))": ["9999-12-31", "Inf", "-Inf"],
    "data.table::as.IDate(c('0001-01-01', NA, '1969-12-31'))": ["0001-01-01", None, "1969-12-31"],
    ".POSIXct(c(253402300799, Inf, -0.25))": ["9999-12-31 23:59:59+00:00", "Inf", "1969-12-31 23:59:59.750000+00:00"],
    "strptime(c('9999-12-31 23:00', NA, '1960-02-29 01:02'), '%F %R', 'Asia/Shanghai')": [
        "9999-12-31 23:00:00", None, "1960-02-29 01:02:00",
    ],
    "structure(readBin(as.raw(c(1, rep(0, 6), 64, rep(0, 7), 128, rep(255, 8))), 0, 3), class = 'integer64')": [
        2**62 + 1, None, -1,
    ],
    "scale(c(1, 2, 3))": [-1, 0, 1],
    "Hmisc::impute(c(1, NA, 3), 2)": [1, 2, 3],
    "structure(c('a', 'b', NA), class = c('glue', 'character'))": ["a", "b", None],
}  # fmt: skip


@pytest.mark.parametrize("code", COLUMNS)
def test_a_class_is_read_for_what_it_means(saved_by_r, code):
    assert (
        cells(rp.read_table(saved_by_r(f"d <- data.frame(y = 1:3); d$x <- {code}; saveRDS(d, file)")))["x"]
        == COLUMNS[code]
    )


def test_a_column_of_columns_is_spread_as_write_csv_does(saved_by_r):
    code = """
        d <- data.frame(y = 1:2); d$S <- survival::Surv(c(5, 8), c(1, 0)); d$m <- matrix(1:4, 2)
        d$inner <- data.frame(a = c("u", "v")); saveRDS(d, file)
    """
    expected = {"y": [1, 2], "S.time": [5, 8], "S.status": [1, 0], "m.1": [1, 2], "m.2": [3, 4], "inner.a": ["u", "v"]}
    assert cells(rp.read_table(saved_by_r(code))) == expected


@pytest.mark.parametrize(
    ("code", "kind"),
    [
        ("zoo::as.yearmon(c(2020, 2020.5))", "of the class yearmon"),
        ("structure(c(1, 2), class = c('decibel', 'numeric'))", "of the class decibel"),
        ("structure(c(1, 2), class = c('nanoseconds', 'integer64'))", "of the class nanoseconds"),
        ("lubridate::interval('2020-01-01', c('2020-02-01', '2020-03-01'))", "of the class Interval"),
        ("list(1, 2:3)", "a list"),
        ("c(1i, 2i)", "no vector of numbers or text, or too large"),
    ],
)
def test_a_class_that_is_not_known_is_left_out_and_named(saved_by_r, code, kind):
    with pytest.warns(rp.RparityWarning, match=f"'x', which is {kind}"):
        table = rp.read_table(saved_by_r(f"d <- data.frame(y = 1:2); d$x <- {code}; saveRDS(d, file)"))
    assert list(table) == ["y"] and table.attrs["left_out"] == {"x": kind}
    with pytest.raises(rp.InputError, match=kind):
        find_column(table, "x")


@pytest.mark.parametrize(
    "save",
    [
        "saveRDS(d, file, ascii = TRUE)",
        "saveRDS(d, file, ascii = TRUE, version = 2, compress = 'bzip2')",
        "writeBin(serialize(d, NULL, ascii = NA), file)",
        "save(d, others, file = file, ascii = TRUE)",
        "save(d, others, file = file, compress = 'xz')",
    ],
)
def test_every_form_of_the_file_gives_the_same_table(saved_by_r, save):
    text = ["", " a?\\\"'\n\t", "NA", "北京", None]
    code = r"""
        d <- data.frame(x = c(0.1, NA, NaN, -Inf, 1e-300), n = c(NA, 1:4), ok = NA, grade = factor(5:1),
                        text = c("", " a?\\\"'\n\t", "NA", "\u5317\u4eac", NA))
        others <- list(lm(dist ~ speed, cars), as.raw(0:2), 1i, sum, compiler::cmpfun(function(x) x + 1))
    """
    name = "d.RData" if save.startswith("save(") else "d.rds"
    plain, other = saved_by_r(code + "saveRDS(d, file)"), saved_by_r(code + save, name)
    table = rp.read_table(other)
    pd.testing.assert_frame_equal(table, rp.read_table(plain), check_exact=True)
    assert cells(table)["text"] == text
    if name == "d.rds":
        numbers = (read_r_object(path)["data"][0]["data"] for path in (plain, other))
        # R tells NA from NaN by the low bytes.
        np.testing.assert_array_equal(*(values.view(np.int64).astype(np.int32) for values in numbers))


def test_a_large_matrix_beside_the_data_is_passed_over(saved_by_r):
    code = "genes <- matrix(0, 4000, 3000); ids <- 1:2e7; save(genes, ids, cars, file = file, compression_level = 1)"
    path = saved_by_r(code, "all.RData")
    tracemalloc.start()
    try:
        assert rp.read_table(path).shape == (50, 2)
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()


def test_pyreadr_reads_the_same_values(saved_by_r):
    code = """
        d <- survival::pbc; d$text <- paste0("\\u00e9", d$id); d$text[3] <- NA; d$old <- d$chol > 300
        d$day <- as.Date("2020-03-01") + d$time; d$share <- d$bili / 7
        other <- mtcars; save(d, other, file = file)
    """
    path = saved_by_r(code, "all.RData")
    for name, theirs in pyreadr.read_r(path).items():
        ours = rp.read_table(path, sheet=name)
        assert cells(ours) == cells(theirs.astype({"day": str}) if name == "d" else theirs)
        assert name == "d" or ours.index.equals(theirs.index)


# The table in docs/files.md. If pyreadr is mended, change both.
PARTINGS = {
    ".Date(18322L)": ("2020-03-01", "1970-01-01"),
    f"structure(-99, na_values = -99, {SPSS})": (None, "-99.0"),
    "lubridate::days(237)": (237, "0.0"),
    "structure(5e-324, class = 'integer64')": (1, "5e-324"),
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("code", PARTINGS)
def test_where_pyreadr_reads_another_value(saved_by_r, code):
    path = saved_by_r(f"d <- data.frame(y = 1); d$x <- {code}; saveRDS(d, file)")
    assert (cells(rp.read_table(path))["x"][0], str(pyreadr.read_r(path)[None].x[0])) == PARTINGS[code]


def test_where_pyreadr_loses_an_order_a_class_or_the_file(saved_by_r):
    path = saved_by_r("saveRDS(data.frame(grade = ordered(c('a', 'b'))), file)")
    assert rp.read_table(path).grade.cat.ordered and not pyreadr.read_r(path)[None].grade.cat.ordered
    assert pyreadr.read_r(saved_by_r("saveRDS(data.frame(x = zoo::as.yearmon(2020.5)), file)"))[None].x[0] == 2020.5
    workspace = saved_by_r("fit <- glm(dist ~ speed, data = cars); save(fit, cars, file = file)", "all.RData")
    for path in (workspace, *(SAMPLES / f"{name}.rds" for name in ("surv-column", "ascii", "zstd"))):
        assert len(rp.read_table(path))
        with pytest.raises((pyreadr.LibrdataError, pyreadr.PyreadrError, ValueError)):
            pyreadr.read_r(path)
