"""Table 1 on awkward data, its exact test and its SMD against their definitions, and the Python package beside it."""

import itertools

import numpy as np
import pandas as pd
import pytest
import tableone
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import stats

import pyimpl as rp
from pyimpl.kernels import exact_test
from pyimpl.tables.differences import p_value_of_counts, smd_of_counts

TRIAL = rp.load_dataset("pbc").head(312)
CHOSEN = {"columns": ["age", "sex", "chol", "stage"], "categorical": "stage", "nonnormal": "chol"}


def every_table(rows, columns):
    if len(rows) == 1:
        yield [columns]
        return
    for first in itertools.product(*(range(min(size, rows[0]) + 1) for size in columns)):
        if sum(first) == rows[0]:
            yield from ([first, *rest] for rest in every_table(rows[1:], np.subtract(columns, first)))


@given(arrays(int, st.sampled_from([(2, 2), (2, 3), (3, 3), (4, 2), (2, 5)]), elements=st.integers(0, 3)))
def test_the_exact_test_is_the_sum_over_all_tables(counts):
    assume(counts.any(axis=0).all() and counts.any(axis=1).all())
    margins = counts.sum(axis=1), counts.sum(axis=0)
    chances = stats.random_table(*margins).pmf(np.array([counts, *every_table(*margins)]))
    assert exact_test.fisher_p_value(counts) == pytest.approx(chances[1:] @ (chances[1:] <= chances[0] * (1 + 1e-7)))


@pytest.mark.parametrize("counts", [[[900, 100], [120, 880]], [[40_000, 9], [60_000, 3]]])
def test_a_large_table_keeps_the_digits_of_a_small_p_value(counts):
    assert exact_test.fisher_p_value(np.array(counts)) == pytest.approx(stats.fisher_exact(counts).pvalue, 1e-8, 0)


def test_an_exact_test_that_is_out_of_reach_is_refused_by_name(monkeypatch):
    monkeypatch.setattr(exact_test, "_MAX_WORK", 10_000)
    with pytest.raises(rp.InputError, match=r"For stage: .*too many tables"):
        rp.table_one(TRIAL, "status", columns="stage", categorical="stage", exact="stage")


@given(arrays(int, array_shapes(min_dims=2, max_dims=2, min_side=2, max_side=5), elements=st.integers(0, 20)))
def test_the_smd_of_levels_is_mahalanobis_distance(counts):
    assume((counts[0] * counts[1]).any())
    p, q = counts[:2] / counts[:2].sum(axis=1, keepdims=True)
    covariance = (np.diag(p) - np.outer(p, p) + np.diag(q) - np.outer(q, q)) / 2
    assert smd_of_counts(counts)[0] ** 2 == pytest.approx((p - q) @ np.linalg.pinv(covariance, 1e-10) @ (p - q))


def test_the_order_of_rows_their_index_and_the_units_change_no_test():
    changed = TRIAL.sample(frac=1, random_state=1).assign(age=lambda rows: 12 * rows.age + 3).set_axis([0] * 312)
    pd.testing.assert_frame_equal(*(rp.table_one(rows, "edema", **CHOSEN).tests for rows in (TRIAL, changed)))


@pytest.mark.parametrize("backend", ["numpy_nullable", "pyarrow"])
def test_the_types_of_columns_change_nothing(backend):
    converted = TRIAL.convert_dtypes(dtype_backend=backend)
    assert repr(rp.table_one(converted, "trt", **CHOSEN)) == repr(rp.table_one(TRIAL, "trt", **CHOSEN))


def test_what_a_group_cannot_tell_is_missing_and_not_zero():
    data = pd.DataFrame({"group": list("aaabbc"), "x": [1, 2, 4, np.nan, np.nan, 5], "same": 0.1, "none": np.nan})
    table = rp.table_one(data.assign(level=["u", "v", "u", None, None, "u"]), "group", digits=1)
    dash = "\N{EN DASH}"
    assert table.formatted().loc["x, mean (SD)"].tolist()[:4] == ["3.0 (1.8)", "2.3 (1.5)", dash, f"5.0 ({dash})"]
    assert table.tests["p_value"].isna().tolist() == [True, True, True, False]
    assert table.smd.loc["same", "a vs b"] == 0 and table.tests["smd"].isna().all()
    assert table.formatted()["Missing"].tolist() == ["", "2", "", "6", "2", "", ""]


def test_names_that_the_table_uses_itself_are_no_trouble():
    data = pd.DataFrame({"n": [1, 2, 3, 5], "group": [2, 4, 6, 9], 7: [True, False] * 2, "by": ["Overall", "p"] * 2})
    table = rp.table_one(data, "by")
    assert list(table.formatted())[:3] == ["Overall", "by = Overall", "by = p"]
    assert table.table["mean"].dropna().tolist() == [2.75, 2, 3.5, 5.25, 4, 6.5]
    assert table.table.xs(("7", "Yes"), level=[0, 1])["count"].tolist() == [2, 2, 0]


def test_a_categorical_keeps_its_order_and_a_sparse_table_is_pointed_out():
    data = TRIAL.assign(grade=pd.Categorical.from_codes(TRIAL["stage"].astype(int) - 1, ["low", "mid", "high", "end"]))
    table = rp.table_one(data, "sex", columns="grade")
    assert table.formatted().index.str.strip().tolist()[2:] == ["low", "mid", "high", "end"]
    assert table.sparse == ("grade",) and "exact=" in repr(table) and "exact=" not in table.to_html()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "tr"}, "Did you mean 'trt'"),
        ({"by": TRIAL["trt"]}, "names of columns"),
        ({"by": "albumin"}, "from 2 to 50"),
        ({"categorical": "id"}, "identifier"),
        ({"nonnormal": "sex"}, "no median"),
        ({"exact": "stage"}, "in categorical too"),
        ({"columns": []}, "no variable"),
        ({"labels": {"agee": "Age"}}, "Did you mean 'age'"),
        ({"digits": {"age": -1}}, "whole number"),
    ],
)
def test_a_mistake_is_named(options, message):
    with pytest.raises(rp.InputError, match=message):
        rp.table_one(TRIAL, **options)


@pytest.mark.filterwarnings("ignore")
def test_what_the_manual_says_of_the_python_package():
    rows = TRIAL.head(60).assign(ascites=lambda rows: (rows.trt == 1) & (rows.id < 12))
    options = {
        "columns": ["age", "bili", "stage", "ascites"],
        "categorical": ["stage", "ascites"],
        "nonnormal": ["bili"],
    }
    ours = rp.table_one(rows, "trt", **options).tests
    usual, told = (
        tableone.TableOne(rows, groupby="trt", pval=True, smd=True, ttest_equal_var=equal, **options)
        for equal in (False, True)
    )
    for theirs, same in ((usual, [False, True, True, False]), (told, [True, True, True, False])):
        assert np.isclose(theirs.htest_table["P-Value"].astype(float), ours["p_value"]).tolist() == same
    assert told.htest_table.loc["ascites", "P-Value"] == pytest.approx(
        p_value_of_counts(pd.crosstab(rows.trt, rows.ascites).to_numpy(), "Fisher's exact test")
    )
    np.testing.assert_allclose(told.smd_table.iloc[:, 0].astype(float).abs(), ours["smd"])
