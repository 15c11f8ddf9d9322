import csv
import io
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xopen import xopen

import pyimpl as rp
from pyimpl.io.fields import split_lines
from pyimpl.io.tables import find_column, label_column, number_column

CLEAN = "y,risk,days,centre\n0,0.12,1234.5,Malmö\n1,0.8,20,Rome\n0,,300,Rome\n"
TABLE = pd.DataFrame(
    {"y": [0, 1, 0], "risk": [0.12, 0.8, np.nan], "days": [1234.5, 20, 300], "centre": ["Malmö", "Rome", "Rome"]}
)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(text, saved_as="utf-8", **options):
        (tmp_path / "data.csv").write_bytes(text.encode(saved_as))
        return rp.read_table(tmp_path / "data.csv", **options)

    return read


SAME = {
    "clean": CLEAN,
    "byte-order mark and Windows line ends": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "decomposed accent": CLEAN.replace("ö", "o\u0308"),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1234", "1.234"),
    "thousands spaces": EUROPEAN.replace("1234", "1\u00a0234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "full-width digits": CLEAN.replace("0.8", "\uff10\uff0e\uff18"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces around cells": CLEAN.replace(",", " , "),
    "separator line": "sep=;\n" + EUROPEAN,
    "titles": "Cohort, final\nExported, by hand\n\n" + EUROPEAN,
    "padded titles": "Cohort,,,\nExported,2024,,\n,,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n") + ",,,\n  \n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator below the header": CLEAN.replace("ö\n", "ö,\n").replace("me\n", "me,\n"),
    "percentages": CLEAN.replace("0.12", "12%").replace("0.8", "80.0 %"),
    "other words for missing": CLEAN.replace(",,", ",#N/A,"),
    "all quoted": "".join(f'"{line}"\n' for line in CLEAN.replace(",,", ",NA,").replace(",", '","').splitlines()),
    "aligned with spaces": "  y  risk    days centre \n  0  0.12  1234.5 Malmö\n  1   0.8  20 Rome\n0 NA 300  Rome\n",
    "spaces around quotes": CLEAN.replace(",Rome", ', "Rome" '),
    "a row of empty quotes": CLEAN + '"","","",""\n\u00a0\n',
    "a note beside no row": CLEAN.replace("\n", ",,\n") + ",,,,,checked\n",
    "write.csv": '"","y","risk","days","centre"\n"1",0,0.12,1234.5,"Malmö"\n"2",1,0.8,20,"Rome"\n"7",0,NA,300,"Rome"\n',
    "write.table": '"y" "risk" "days" "centre"\n"1" 0 0.12 1234.5 "Malmö"\n"2" 1 0.8 20 "Rome"\n"7" 0 NA 300 "Rome"\n',
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_the_same_table_however_it_is_saved(read, text):
    pd.testing.assert_frame_equal(read(text), TABLE, check_exact=True)


@pytest.mark.parametrize(
    ("encoding", "name", "labels"),
    [
        ("cp1252", "centre", ["Malmö", "Rome"]),
        ("cp1252", "Größe", ["50\N{EN DASH}60", "décédé"]),
        ("cp1252", "BMI (kg/m²)", ["Não", "Sim"]),
        ("cp1252", "centre", ["Genève", "España"]),
        ("gbk", "sex", ["男", "女"]),
        ("gb18030", "中心", ["北京", "上海"]),
        ("utf-16", "中心", ["Malmö", "臺北"]),
        ("utf-16-le", "centre", ["Oslo", "Rome"]),
        ("utf-8", "°C", ["décédé", "é"]),
    ],
)
def test_the_encoding_is_found_and_a_guess_is_told(read, encoding, name, labels):
    table = pd.DataFrame({"risk": np.arange(400) / 401, name: labels * 200})
    found = read(table.to_csv(sep="\t", index=False), encoding)
    pd.testing.assert_frame_equal(found, table, check_exact=True)
    assert ("--encoding" in found.attrs.get("note", "")) != encoding.startswith("utf")


def test_a_wrong_guess_changes_no_number_and_merges_no_labels(read):
    table = pd.DataFrame({"risk": [0.5, 1234.25, 3], "płeć": ["Łódź", "Kraków", "Lódź"]})
    guessed = read(text := table.to_csv(index=False), "cp1250")
    assert guessed.risk.equals(table.risk) and guessed.iloc[:, 1].nunique() == 3
    with pytest.raises(rp.InputError, match=r"no column 'płeć'.*--encoding"):
        find_column(guessed, "płeć")
    named = read(text, "cp1250", encoding="cp1250")
    assert named.equals(table) and not named.attrs
    with pytest.raises(rp.InputError, match="not utf-8 text"):
        read(text, "cp1250", encoding="utf-8")


@given(st.lists(st.floats(allow_nan=False), min_size=1, max_size=20), st.sampled_from([",.", ";,", "\t."]))
def test_floats_come_back_to_the_bit(tmp_path_factory, values, marks):
    path = tmp_path_factory.mktemp("floats") / "data.csv"
    pd.DataFrame({"half": 0.5, "x": values}).to_csv(path, sep=marks[0], decimal=marks[1], index=False)
    assert rp.read_table(path)["x"].tolist() == values


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("y,risk\n", "no rows of data"),
        ("0,0.1,a\n1,0.5,b\n", "Line 1 has numbers"),
        ("y,days\n(0/1),(d)\n0,5\n1,6\n", "Line 2 has text"),
        ("id,y,risk\n1,0,0,12\n2,1,0,5\n", "Line 2 has 4 fields"),
        ("risk\n0,12\n1,0\n", "Line 2 has numbers"),
        (CLEAN + "Source: registry\n", "Line 5 has 1 field"),
        (CLEAN + "1,0.92,1554.5,Total\n", "Line 5 holds the totals"),
        (CLEAN.replace("Malmö", '"Malmö'), "Line 2 has a quotation mark"),
        (CLEAN.replace("days", "risk"), "More than one column is named 'risk'"),
        ("y;days\n0;1.234\n1;20\n", "'1.234', which may be a decimal or thousands"),
        ("y\tdays\n0\t1,234\n1\t20\n", "--decimal"),
    ],
)
def test_a_doubtful_file_is_refused_with_the_cause(read, text, message):
    with pytest.raises(rp.InputError, match=message):
        read(text)


@given(st.text('ab1é ,;"\n', max_size=30), st.sampled_from(",;é"))
@settings(max_examples=400)
def test_fields_are_those_of_the_csv_module(text, separator):
    """It alone refuses spaces after a closing quotation mark."""
    lines, misquoted = split_lines(text, separator)
    reader, expected, number = (
        csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True),
        [],
        1,
    )
    try:
        for row in reader:
            expected += [(number, cells)] if any(cells := [cell.strip() for cell in row]) else []
            number = reader.line_num + 1
    except csv.Error:
        assert misquoted == number or '" ' in text
    else:
        assert misquoted is None
        assert list(lines.filled(2)) == expected
        for place in range(3):
            column, cells = lines.column(place), dict(expected)
            found = dict(zip(lines.numbers, column.texts[column.codes], strict=True))
            assert all(found[line] == [*cells[line], "", "", ""][place] for line in cells)


@pytest.mark.parametrize("separator", ["\t", " ", ",", "\N{FULLWIDTH SEMICOLON}"])
@pytest.mark.parametrize("escape", ['\\"', '""'])
def test_quotes_inside_quotes_are_read_in_both_conventions(read, separator, escape):
    notes = ['5" mass', '5"', '"a", "b"', f'a"{separator}b', "C:\\scans", "two\nlines"]
    rows = [f'{row}{separator}"{note.replace(chr(34), escape)}"' for row, note in enumerate(notes)]
    for kept in (slice(None), *(slice(row, row + 1) for row in range(len(notes)))):
        text = "\n".join([f'"y"{separator}"note"', *rows[kept]])
        assert read(text, separator=None if separator.isascii() else separator).note.tolist() == notes[kept]


def test_a_backslash_or_a_quote_that_escapes_nothing_is_kept(read):
    assert read('y,note\n0,"C:\\"\n1,5" mass\n2,"a ""b"""\n').note.tolist() == ["C:\\", '5" mass', 'a "b"']


@pytest.mark.parametrize(
    ("quoted", "expected"),
    [
        (["1.1", "1.10", "1.2"], None),
        (["1.10", "2.3", "4"], None),
        (["1", "1.0", "2"], None),
        (["007", "12", "31"], None),
        (["NA", "EU", "APAC"], None),
        (["NA", "NA", "NA"], None),
        (["0", "1", "NA"], [0, 1, np.nan]),
        (["0.50", "0.25", "1.00"], [0.5, 0.25, 1]),
        (["2.0", "2.25", "3.5"], [2, 2.25, 3.5]),
        (["TRUE", "FALSE", "TRUE"], [True, False, True]),
    ],
)
def test_quoted_labels_stay_labels_and_quoted_numbers_are_numbers(read, quoted, expected):
    table = read("y,x\n" + "".join(f'{row % 2},"{cell}"\n' for row, cell in enumerate(quoted)))
    np.testing.assert_array_equal(table.x.tolist(), expected or quoted)
    assert (table.x.dtype.kind in "fib") == (expected is not None)


def test_quoted_labels_say_nothing_of_the_decimal_mark(read):
    table = read('"risk";"site";"version";"region"\n0,5;"1.1";"2.5";"NA"\n0,25;"1.10";"2.6";NA\n')
    assert table.risk.tolist() == [0.5, 0.25] and table.site.tolist() == ["1.1", "1.10"]
    assert table.region.isna().tolist() == [False, True]
    assert number_column(table, "version").tolist() == [2.5, 2.6]


def test_a_file_that_quotes_its_missing_numbers_quotes_its_missing_labels(read):
    assert read('"risk","region"\n0.5,"NA"\n"NA","EU"\n').isna().sum().tolist() == [1, 1]


@pytest.mark.parametrize("first", [110105199001011234, 2**53, 2**63 - 2, 10**20])
@pytest.mark.parametrize("gap", ["", "0,\n"])
def test_long_identifiers_stay_apart(read, first, gap):
    ids = read(f"y,id\n1,{first}\n0,{first + 1}\n1,{first + 2}\n{gap}").id
    assert list(map(str, ids.dropna())) == [str(first), str(first + 1), str(first + 2)]
    assert ids.isna().sum() == len(gap) // 3


def test_long_identifiers_do_not_run_together_in_a_formula(pbc):
    table = pbc.assign(centre=110105199001011234 + pbc.stage.astype(int))
    with pytest.raises(rp.InputError, match="cannot tell them apart"):
        rp.logistic("death ~ factor(centre)", table)


COHORT = "id,days,status,risk\n1,237,1,0.5\n2,403,0,0.2\n3,2078,2,0.1\n4,15,1,0.7\n5,990,0,0.3\n6,1201,1,0.4\n"


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("Mean,820.666666666667,0.833333333333333,0.366666666666667", "8 holds the means"),
        ("Average:,821,1,0.4", "8 holds the means"),
        ("平均值,,83%,0.37", "8 holds the means"),
        (",820.67,0.83,0.37", "8 holds the means"),
        ("3.5,820.7,0.8,0.4", "8 holds the means"),
        ("7,820.7,0.8,0.4", "8 holds the means"),
        (",821,0.83,0.37\n,762,0.75,0.22", "8 holds the means"),
        ("Min,15,0,0.1\nMax,2078,2,0.7\n\nMittelwert,820.7,0.8,0.4", "11 holds the means"),
        ("Median,696.5,1,0.35", "8 holds the medians"),
        (",4924,5,", "8 holds the totals"),
        ("合计,,5,", "8 holds the totals"),
    ],
)
def test_rows_of_statistics_are_refused(read, rows, message):
    with pytest.raises(rp.InputError, match=f"Line {message}"):
        read(COHORT + rows)


@pytest.mark.parametrize("row", ["7,821,1,0.37", "7,820.67,0,0.37", "7,100.5,1,0.9"])
def test_a_patient_who_is_near_the_means_is_kept(read, row):
    assert len(read(COHORT + row)) == 7


def test_average_may_be_a_label(read):
    assert len(read("group,age\nAverage,50\nHigh,70\nAverage,60\n")) == 3


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst"])
def test_compressed_text_is_read_and_damage_to_it_is_refused(tmp_path, suffix):
    with xopen(path := tmp_path / f"data.csv.{suffix}", "wb", threads=0) as file:
        file.write(EUROPEAN.encode("utf-16"))
    pd.testing.assert_frame_equal(rp.read_table(path), TABLE, check_exact=True)
    whole = path.read_bytes()
    for damaged in (whole[:-9], whole[:12] + bytes(20) + whole[32:], b"y,risk\n0,0.5\n"):
        path.write_bytes(damaged)
        with pytest.raises(rp.InputError, match="It is damaged"):
            rp.read_table(path)


def test_reading_in_threads_leaves_the_warning_filters_as_they_were(tmp_path, pbc):
    pd.concat([pbc] * 5).to_csv(path := tmp_path / "pbc.csv", index=False)
    rp.read_table(path)
    filters = list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        assert {len(table) for table in pool.map(rp.read_table, [path] * 40)} == {5 * len(pbc)}
    assert warnings.filters == filters


def test_options_settle_the_doubt(read):
    assert read("y;days\n0;1.234\n1;20\n", decimal=",").days.tolist() == [1234, 20]
    assert read("y;days\n0;1.234\n1;20\n", decimal=".").days.tolist() == [1.234, 20]
    assert list(read('a,"b\nsite,2019\nRome,4\n', header_line=2)) == ["site", "2019"]
    assert read("a:b\n1:2\n", separator=":").b.tolist() == [2]


@pytest.mark.parametrize("option", [{"encoding": "klingon"}, {"separator": ";;"}, {"decimal": ";"}, {"header_line": 0}])
def test_a_bad_option_is_refused(read, option):
    with pytest.raises(rp.InputError, match=next(iter(option))):
        read(CLEAN, **option)


def test_types_of_columns(read):
    table = read(",a,b,sex,grade,id\nx,TRUE,true,F,None,9007199254740993\nz,FALSE,NA,F,NA,1\n")
    assert table.index.tolist() == ["x", "z"]
    assert table.a.tolist() == [True, False]
    assert table.b.tolist() == [True, pd.NA]
    assert table.sex.tolist() == ["F", "F"]
    assert table.grade.isna().tolist() == [False, True]
    assert table.id.iloc[0] == 2**53 + 1


@pytest.mark.parametrize("cell", ["about 0.3", "#DIV/0!", "30%", "<0.01", "1_0"])
def test_one_stray_cell_is_named(read, cell):
    with pytest.warns(rp.RparityWarning, match="'risk' is read as text, not numbers, since line 4"):
        table = read(CLEAN.replace(",,", f",{cell},"))
    with pytest.raises(rp.InputError, match=f"has '{cell}' in row 3"):
        number_column(table, "risk")


def test_columns_are_found_as_users_type_them():
    assert find_column(TABLE, " Risk").name == "risk"
    with pytest.raises(rp.InputError, match="Did you mean 'risk'"):
        find_column(TABLE, "rsik")
    with pytest.raises(rp.InputError, match="could be the column 'risk' or 'Risk'"):
        find_column(TABLE.assign(Risk=1), "RISK")
    with pytest.raises(rp.InputError, match="both 'Rome' and 'rome'"):
        label_column(TABLE.assign(centre=["Rome", "Oslo", "rome"]), "centre")
