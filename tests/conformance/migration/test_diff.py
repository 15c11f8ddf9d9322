"""`rparity diff`, and the reading of R's files without R."""

import json
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from conformance.migration.rds import read_r_file
from conformance.quantities import to_quantities
from pyimpl import InputError

EVERYTHING = """
    x <- list(sequence = 1:5, reals = as.numeric(2:4), sorted = sort(c(b = 2.5, a = 1)), text = as.character(1:3),
              odd = c(NA, NaN, -Inf, 0.1), flags = c(TRUE, NA),
              words = c("\\u00e9", NA, iconv("\\u00fc", to = "latin1")),
              level = factor(c("b", NA, "a"), c("b", "a")), table = table(mtcars$am, mtcars$cyl), frame = head(mtcars),
              nested = list(1, list(a = matrix(1:6, 2))), nothing = NULL, wrapped = sort(c(3, 1, 2)))
"""


@pytest.fixture
def in_r(r, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda code: r.run(f"setwd(folder)\n{code}", {"folder": str(tmp_path)}).value


@pytest.mark.parametrize(
    "save",
    ["saveRDS(x, 'x')", "saveRDS(x, 'x', compress = 'xz', version = 2)", "saveRDS(x, 'x', compress = FALSE)",
     "save(list = names(x), file = 'x', envir = list2env(x), compress = 'bzip2')"],
)  # fmt: skip
def test_a_file_reads_as_r_itself_returns_it(in_r, save):
    expected, actual = to_quantities(in_r(f"{EVERYTHING}\n{save}\nx")), to_quantities(read_r_file(Path("x")))
    assert list(actual) == list(expected)
    for name, quantity in expected.items():
        np.testing.assert_array_equal(actual[name].values, quantity.values)
        assert actual[name].labels == quantity.labels


def test_a_file_cut_short_is_refused(in_r):
    in_r(f"{EVERYTHING}\nsaveRDS(x, 'x', compress = FALSE)")
    whole = Path("x").read_bytes()
    for length in range(0, len(whole), 97):
        Path("x").write_bytes(whole[:length])
        with pytest.raises(InputError, match="damaged"):
            read_r_file(Path("x"))


def test_each_format_against_each_other(rparity, in_r, no_r):
    in_r("""
        table <- data.frame(estimate = c(-1, 1) / 3, se = c(0.2, NA), row.names = c("(Intercept)", "sexf"))
        saveRDS(table, "r.rds"); save(table, file = "r.RData"); write.csv(table, "r.csv")
        saveRDS(lm(mpg ~ wt, mtcars), "fit.rds")
    """)
    no_r()
    table = pd.DataFrame({"se": [None, 0.2], "estimate": [1 / 3, -1 / 3]}, ["sex[T.f]", "Intercept"])
    table.to_csv("python.csv")
    table.to_json("python.json", double_precision=15)
    rows = [{"estimate": -1 / 3, "se": 0.2, "_row": "(Intercept)"}, {"estimate": 1 / 3, "se": "NA", "_row": "sexf"}]
    Path("r.json").write_text(json.dumps(rows))
    (-table).to_csv("wrong.csv")
    for reference in ("r.rds", "r.RData", "r.csv", "r.json"):
        for other in ("python.csv", "python.json"):
            assert rparity("diff", reference, other).code == rparity("diff", other, reference).code == 0
        wrong = rparity("diff", reference, "wrong.csv")
        assert wrong.code == 1
        assert "sign is flipped" in wrong.output
    assert "import-model" in rparity("diff", "fit.rds", "r.csv").output


@pytest.mark.parametrize(
    ("text", "code"), [("{}", 1), ("[", 2), ("null", 2), ('{"a": 1, "a": 2}', 2), ('{"a": null}', 1)]
)
def test_files_with_nothing_to_compare_never_agree(rparity, write, text, code):
    run = rparity("diff", write("a.json", text), write("b.json", text))
    assert run.code == code
    assert "Traceback" not in run.output


def test_json_beyond_a_double_or_utf_8_is_compared(rparity, write):
    assert rparity("diff", write("a.json", '{"\\ud800": 1}'), write("b.json", f'{{"\\ud800": {"9" * 400}}}')).code == 1


def test_each_file_takes_the_options_of_its_format_and_a_key_must_exist(rparity, write):
    with pd.ExcelWriter(write("a.xlsx", ""), engine="openpyxl") as book:
        for name, values in (("old", [1, 2]), ("new", [3, 4])):
            pd.DataFrame({"term": ["a", "b"], "value": values}).to_excel(book, sheet_name=name, index=False)
    arguments = "diff", "a.xlsx", write("b.csv", "term:value\nb:4\na:3\n"), "--sheet", "new", "--separator", ":"
    assert rparity(*arguments, "--key", "term").code == 0
    mistyped = rparity(*arguments, "--key", "trem")
    assert mistyped.code == 2 and "Did you mean 'term'" in mistyped.output


def problems(run):
    failed = (item for item in run.case["quantities"] if item["status"] == "differs")
    return [(item["quantity"], item["problem"] or item["n_outside"]) for item in failed]


def test_two_data_sets_show_every_difference_at_once(rparity, in_r, no_r):
    in_r("""
        a <- data.frame(id = sprintf("S-%03d", 1:30), visit = rep(1:2, 15), age = 41:70, arm = factor(c("x", "y")),
                        start = as.Date("2020-01-01") + 1:30, end = as.Date("2021-01-01"), site = 7, old = 1)
        attr(a$age, "label") <- "Age in years"
        b <- a[30:3, names(a) != "old"]
        b <- rbind(b, transform(b[1, ], id = "S-031"))
        attr(b$age, "label") <- "Age in months"
        b$age[2:4] <- 0; b$start[5] <- b$start[5] + 1; b$end <- format(b$end); b$site <- "7"; b$new <- 2
        b$arm <- relevel(b$arm, "y")
        saveRDS(a, "a.rds"); saveRDS(b, "b.rds")
    """)
    no_r()
    run = rparity("diff", "a.rds", "b.rds", "--key", "id", "--key", "visit")
    assert (run.code, problems(run)) == (
        1,
        [
            ("(rows)", "only a.rds has 2 rows: <withheld>; the first is at [1]"),
            ("(rows)", "only b.rds has 1 row: <withheld>; the first is at [29]"),
            ("age", 3),
            ("start", 1),
            ("site", "only b.rds has text"),
            ("old", "b.rds has no such quantity"),
            ("new", "a.rds has no such quantity"),
            ("age (label)", 1),
            ("arm (levels)", 2),
            ("end (type)", 1),
            ("site (type)", 1),
        ],
    )
    assert "'S-001, 1', 'S-002, 2'" in run.output and "Age in months" in run.output
    assert "repeats" in rparity("diff", "a.rds", "b.rds", "--key", "visit").output
    assert ("(rows)", "only a.rds has 1 row: from row 30 on") in problems(rparity("diff", "a.rds", "b.rds"))


def test_a_data_set_agrees_with_itself_in_other_formats(rparity, in_r):
    in_r("""
        a <- data.frame(ID = c("a1", "A1"), START = as.Date(c("2020-03-01", NA)), AGE = c(50, 61))
        attr(a$AGE, "label") <- "Age"; saveRDS(a, "a.rds")
    """)
    table = pd.DataFrame({"ID": ["A1", "a1"], "START": [None, date(2020, 3, 1)], "AGE": [61, 50]})
    pyreadstat.write_xport(table, "b.xpt", column_labels={"AGE": "Age"})
    table.to_parquet("b.parquet")
    table.assign(START=[None, "2020-03-01 00:00:00"]).to_csv("b.csv", index=False)
    for other in ("b.xpt", "b.parquet", "b.csv"):
        run = rparity("diff", "a.rds", other, "--key", "ID")
        assert run.code == 0, run.output
    pyreadstat.write_xport(table.assign(ID=["A_1", "a1"]), "b.xpt")
    assert [name for name, _ in problems(rparity("diff", "a.rds", "b.xpt", "--key", "ID"))] == [
        *["(rows)"] * 2,
        "AGE (label)",
    ]
