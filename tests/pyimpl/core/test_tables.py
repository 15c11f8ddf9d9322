import itertools
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyimpl as rp
from pyimpl.core import delimited
from pyimpl.core.tables import find_column, label_column, number_column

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


def outcome(text):
    try:
        with warnings.catch_warnings(record=True, action="always") as caught:
            table = delimited.parse_delimited(text, None, None, None)
    except rp.InputError as error:
        return str(error)
    return table.dtypes.to_dict(), table.to_csv(), [str(warning.message) for warning in caught]


ODD_CELLS = ["", " ", "NA", "N/A", ".", "7", " 7 ", "1.234", "1,234", '"1,234"', "1e3", "-Inf", "5%", "9" * 19, "0x1F"]
ODD_CELLS += ["true", "None", "Total", '"', '"a;b,c"', '"two\nlines"', "1\n", "\n;;;;\n,,,,\n", "1;2,3"]


@pytest.mark.parametrize(("separator", "mark"), [",.", ";,"])
def test_a_long_file_reads_the_same_through_pandas(monkeypatch, separator, mark):
    monkeypatch.setattr(delimited, "_SAMPLE_LINES", 3)
    rows = [[f'"{i}"', str(i % 2), repr(i / 7).replace(".", mark), '"Rome"', "TRUE"] for i in range(9)]
    texts = []
    for line, place, cell in [(0, 1, "0"), *itertools.product((7, 8), range(5), ODD_CELLS), (7, None, "")]:
        changed = [list(row) for row in rows]
        changed[line][slice(-1, None) if place is None else slice(place, place + 1)] = [cell] * (place is not None)
        texts.append("\n".join(map(separator.join, [["", "y", "risk", "site", "ok"], *changed])) + "\n")
    read_regular, tables = delimited.read_regular, []
    monkeypatch.setattr(delimited, "read_regular", lambda *given: tables.append(read_regular(*given)) or tables[-1])
    quick = list(map(outcome, texts))
    assert tables[0] is not None
    monkeypatch.setattr(delimited, "read_regular", lambda *given: None)
    assert [text for text, found in zip(texts, quick, strict=True) if outcome(text) != found] == []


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
