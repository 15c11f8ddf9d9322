"""Chained equations: what holds of any imputation, the types of columns, and bad input."""

import datetime

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyimpl as rp
from conformance.cases.imputation.datasets import NUMBERS, PATIENTS
from pyimpl.imputation.linear_draws import _neighbours

DATA, MIXED = NUMBERS.load(), PATIENTS.load()
GAPS = np.arange(len(DATA)) % 5 == 1


def quick(data, **options):
    return rp.impute(data, **{"m": 1, "seed": 1, "maxit": 1} | options)


@settings(max_examples=15, deadline=None)
@given(st.integers(0, 2**31 - 1), st.integers(25, 100), st.sampled_from([None, "pmm", "sample"]))
@pytest.mark.filterwarnings("ignore::pyimpl.core.errors.RparityWarning")
def test_observed_values_stay_and_imputed_ones_were_observed(seed, n, method):
    data = MIXED.sample(n, random_state=seed)
    before = data.copy()
    result = quick(data, seed=seed, method=method, like="mice")
    dataset = result.datasets[0]
    pd.testing.assert_frame_equal(data, before)
    pd.testing.assert_frame_equal(dataset.mask(data.isna()), data)
    for name in result.methods.index[result.methods != ""]:
        assert dataset[name].isin(data[name].dropna()).all()


@settings(max_examples=10, deadline=None)
@given(st.floats(0.5, 100), st.floats(-100, 100))
def test_normal_draws_follow_a_change_of_unit(factor, shift):
    data = DATA[["age", "time", "chol"]]
    plain, changed = (
        quick(each, method="norm").datasets[0].chol for each in (data, data.assign(chol=factor * data.chol + shift))
    )
    np.testing.assert_allclose(changed, factor * plain + shift, rtol=1e-8, atol=1e-6)


@given(st.lists(st.integers(-9, 9), min_size=1, max_size=12), st.floats(-12, 12), st.data())
def test_a_donor_is_as_near_as_its_rank_says(means, target, data):
    means, rank = np.sort(means).astype(float), data.draw(st.integers(0, len(means) - 1))
    found = _neighbours(means, np.array([target]), np.array([rank]))[0]
    assert abs(means[found] - target) == np.sort(np.abs(means - target))[rank]


def test_a_seed_repeats_and_a_stream_goes_on():
    first, stream = rp.impute(DATA, m=1), rp.RandomStream(1)
    assert rp.impute(DATA, 1, first.seed).datasets[0].equals(first.datasets[0])
    assert quick(DATA, seed=stream).datasets[0].equals(quick(DATA).datasets[0])
    assert not quick(DATA, seed=stream).datasets[0].equals(quick(DATA).datasets[0])


DAYS = pd.Series(pd.Timestamp("2020-01-01 08:30") + pd.to_timedelta(DATA.time * 7 % 900, "D"))
OLD = DATA.time % 3 == 0
COLUMNS = {
    "Int64": (DATA.time % 17).astype("Int64"),
    "float32": (DATA.time % 17 / 3).astype("float32"),
    "boolean": OLD.astype("boolean"),
    "True and None": OLD.astype(object),
    "object": OLD.map({True: "b", False: "a"}).astype(object),
    "string": (DATA.time % 3).astype("string"),
    "numbered levels": (DATA.time % 3 * 10).astype("category"),
    "an unused level": pd.Series(pd.Categorical(DATA.time % 3, [0, 1, 7, 2], ordered=True)),
    "intervals": pd.cut(DATA.time % 17, 3),
    "datetime": DAYS,
    "zoned": DAYS.dt.tz_localize("Asia/Shanghai"),
    "date": DAYS.map(datetime.datetime.date),
    "duration": DAYS - DAYS.min(),
}


@pytest.mark.parametrize("kind", COLUMNS)
@pytest.mark.filterwarnings("ignore:Some models")
def test_a_column_keeps_its_type_and_the_rows_their_labels(kind):
    data = DATA[["age", "chol"]].assign(x=COLUMNS[kind].mask(GAPS)).set_axis(["a", "b"] * 70)
    result = quick(data)
    for dataset in (result.datasets[0], result.apply(data, outcome=[])[0]):
        assert dataset.dtypes.equals(data.dtypes) and dataset.index.equals(data.index)
        assert dataset.x.notna().all() and dataset.x.isin(data.x.dropna()).all()


def test_integers_become_floats_where_they_must_and_names_may_be_numbers():
    data = pd.DataFrame({0: DATA.age, 1: DATA.chol.astype("Int64")})
    imputed = quick(data, method="norm").datasets[0][1]
    assert imputed.dtype == "Float64" and (imputed % 1 > 0).sum() == DATA.chol.isna().sum()


def test_complete_data_come_back_as_they_are():
    result = rp.impute(DATA.dropna())
    assert all(dataset.equals(DATA.dropna()) for dataset in result.datasets) and result.trace.empty
    assert "No value is missing" in repr(result)


def test_constant_and_collinear_predictors_are_named_and_change_nothing():
    with pytest.warns(rp.RparityWarning, match="'months' as collinear; 'one' as constant"):
        result = quick(DATA.assign(one=1, months=12 * DATA.age))
    assert result.datasets[0][DATA.columns].equals(quick(DATA).datasets[0])
    assert result.log.dropped.tolist() == ["one", "months"] and not result.predictors[["one", "months"]].any(axis=None)
    assert "months" in repr(result)


def test_several_dependencies_leave_none_in_the_model():
    data = DATA[["age", "time", "chol"]].assign(z=DATA.time % 37)
    sums = data.assign(a=data.age + data.z, b=data.age - data.time / 100, c=data.z + data.time / 50)
    with pytest.warns(rp.RparityWarning, match="lost predictors"):
        result = quick(sums, method="norm")
    assert result.log.dropped[0].count(",") >= 2 and result.datasets[0].chol.abs().max() < 3000


def test_what_stays_missing_is_told():
    with pytest.warns(rp.RparityWarning, match="Values of 'albumin', 'copper' are still missing"):
        dataset = quick(DATA, method={"chol": ""}).datasets[0]
    assert dataset.albumin.isna().equals(DATA.albumin.isna() & DATA.chol.isna())
    assert quick(DATA, exclude="chol").datasets[0].isna().sum().sum() == DATA.chol.isna().sum()


def test_a_derived_column_holds_in_every_data_set_and_feedback_is_told():
    data = DATA.assign(high=DATA.chol.gt(300).astype("boolean").mask(DATA.chol.isna()))
    with pytest.warns(rp.RparityWarning, match="feed back"):
        result = quick(data, m=2, method={"high": "~ I(chol > 300)"})
    for dataset in (*result.datasets, *result.apply(data, outcome="death")):
        assert (dataset.high == (dataset.chol > 300)).all() and dataset.high.notna().all()


def test_ignored_rows_are_no_donors():
    data = DATA.assign(chol=DATA.chol.mask(GAPS, 5000.0))
    assert (quick(data, m=3, ignore=GAPS).long().chol == 5000).sum() == 3 * GAPS.sum()


@pytest.mark.parametrize(
    "column",
    [
        {"row": np.arange(140)[::-1]},
        {"patient_id": 7919 * np.arange(140) ** 2},
        {"ID": np.arange(140) // 2},
        {"name": [f"P{k}" for k in range(140)]},
    ],
)
def test_an_identifier_is_refused_until_it_is_excluded(column):
    with pytest.raises(rp.InputError, match=f"{next(iter(column))} looks like an identifier"):
        quick(DATA.assign(**column))
    assert quick(DATA.assign(**column), exclude=column).datasets[0].chol.equals(quick(DATA).datasets[0].chol)


def test_measurements_are_not_taken_for_identifiers():
    assert quick(DATA.assign(lipid=7919 * np.arange(140) ** 2 % 10007, valid=OLD)).log.empty


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (DATA.assign(x=None), {}, "no observed value of 'x'"),
        (DATA.assign(x=np.inf), {}, "x has 140 infinite"),
        (DATA.assign(x=1e200 * DATA.age), {}, "Values of 'x' are beyond"),
        (DATA.assign(x=[1, "a"] * 70), {}, "x must be numbers"),
        (DATA.assign(x=(DATA.index % 60).astype(str).where(~DATA.index.isin([1]))), {}, "x has 60 levels"),
        (DATA[["age"]], {}, "two columns"),
        (DATA.head(0), {}, "no rows"),
        (DATA[["age", "age", "chol"]], {}, "Several columns"),
        (DATA.to_numpy(), {}, "DataFrame"),
        (DATA, {"method": "rf"}, "'rf' is not available"),
        (DATA, {"method": {"chol": "2l.pan"}}, "not available"),
        (DATA, {"method": "nrom"}, "Did you mean 'norm'"),
        (DATA, {"method": ["pmm"]}, "all 6 columns"),
        (DATA, {"method": {"chl": "pmm"}}, "Did you mean 'chol'"),
        (DATA, {"method": "logreg"}, "two levels, which albumin"),
        (MIXED, {"method": "norm"}, "numbers, which sex"),
        (DATA, {"method": {"chol": "~ log(chol)"}}, "from other columns"),
        (DATA, {"method": {"chol": "~ rcs(age, 3)"}}, "several columns"),
        (DATA, {"predictors": np.full((6, 6), 2)}, "matrix of 0 and 1"),
        (DATA, {"ignore": DATA.chol.notna()}, "has a value of chol"),
        (DATA, {"m": 0}, "m must be"),
    ],
)
def test_bad_input_is_refused(data, options, message):
    with pytest.raises(rp.InputError, match=message):
        quick(data, **options)


def test_an_imputation_in_place_of_a_table_is_told_where_to_go():
    with pytest.raises(rp.InputError, match="fit_imputed"):
        rp.logistic("death ~ chol", quick(DATA))


def test_the_plots_show_the_chains_and_the_values():
    label = r"_cost in $\nosuch$"
    result = quick(MIXED[["age", "chol", "stage"]].rename(columns={"chol": label}), m=3, maxit=2)
    traces, values = result.figure(), result.figure("density")
    chain = result.trace["sd"][label].xs(3, level="imputation")
    assert len(traces.axes) == 4 and traces.axes[1].lines[2].get_ydata().tolist() == chain.tolist()
    assert [np.trapezoid(*line.get_data()[::-1]) for line in values.axes[0].lines] == pytest.approx([1] * 4, abs=0.01)
    shares = MIXED.stage.value_counts(normalize=True, sort=False).tolist()
    assert [bar.get_height() for bar in values.axes[1].patches] == pytest.approx(shares)
    pattern = rp.missing_pattern(result.data)
    ax = pattern.plot(n_patterns=2)
    assert ax.collections[0].get_array().tolist() == [[1, 1, 1], [1, 1, 0]]
    for figure in (values, ax.figure):
        figure.draw_without_rendering()
    with pytest.raises(rp.InputError, match="Only an imputed column"):
        result.plot(column="age")
    plt.close("all")
