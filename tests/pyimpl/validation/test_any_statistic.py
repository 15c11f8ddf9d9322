import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyimpl as rp
from pyimpl.core.errors import warn

X = np.random.default_rng(1).exponential(size=30)
ROWS = pd.DataFrame({"x": X, "group": ["a", "b", "b"] * 10}, index=np.arange(30)[::-1])
KINDS = ["percentile", "basic", "normal", "bca"]


def means(x, counts):
    return counts @ x / counts.sum(axis=1)


@settings(max_examples=10)
@given(st.floats(-10, 10), st.floats(0.1, 10), st.sampled_from(KINDS))
def test_limits_follow_a_change_of_unit(shift, scale, interval):
    options = {"interval": interval, "vectorized": True, "n_boot": 200, "seed": 1, "level": 0.8}
    plain, moved = (rp.boot(x, means, **options)["statistic"] for x in (X, shift + scale * X))
    assert [moved.lower, moved.upper] == pytest.approx([shift + scale * plain.lower, shift + scale * plain.upper])


@pytest.mark.parametrize("n_boot", [25, 60])
def test_counts_and_rows_give_the_same_limits(n_boot):
    options = {"interval": "bca", "n_boot": n_boot, "seed": 2, "level": 0.5}
    by_counts = rp.boot(X, lambda x, counts: {"mean": means(x, counts)}, vectorized=True, **options)
    by_rows = rp.boot(list(X), lambda x: {"mean": x.mean()}, n_jobs=2, **options)
    pd.testing.assert_frame_equal(by_counts.to_frame(), by_rows.to_frame())
    assert by_rows.plot().get_xlabel() == "mean"


def test_strata_keep_their_sizes_and_quantities_are_matched_by_name():
    def sizes(rows):
        return rows.group.value_counts().sample(frac=1, random_state=int(rows.x[0] * 1000))

    with pytest.warns(rp.RparityWarning, match="same in every resample"):
        found = rp.boot(ROWS, sizes, strata="group", n_boot=20, seed=1)
    assert (found.replicates[["a", "b"]] == [10, 20]).all(axis=None) and np.isnan(found["a"].lower)


def test_failures_keep_their_place_and_are_counted():
    def fragile(x):
        warn("A note.")
        if x[0] > 2 * X.mean() and x[0] != X[0]:
            raise ValueError("too large")
        return x.mean()

    with pytest.warns(rp.RparityWarning) as caught:
        found = rp.boot(X, fragile, n_boot=100, seed=1).replicates["statistic"]
    failed, messages = found.isna(), " ".join(str(each.message) for each in caught)
    assert f"{failed.sum()} of 100 resamples failed" in messages and f"A note. ({100 - failed.sum()})" in messages
    assert found[~failed].equals(rp.boot(X, np.mean, n_boot=100, seed=1).replicates["statistic"][~failed])


@pytest.mark.parametrize(
    ("statistic", "options", "message"),
    [
        (np.min, {"interval": "bca"}, "no BCa limits"),
        (np.mean, {"level": 0.999}, "most extreme"),
        (lambda x: x.mean() if X.max() in x else np.inf, {"level": 0.5}, "not finite in"),
    ],
)
def test_doubtful_limits_are_warned_of(statistic, options, message):
    with pytest.warns(rp.RparityWarning, match=message):
        rp.boot(X, statistic, n_boot=100, seed=1, **options)


@pytest.mark.parametrize(
    ("data", "statistic", "options", "option"),
    [
        ([1], np.mean, {}, "data"),
        ({"x": X}, np.mean, {}, "data"),
        (X, "mean", {}, "statistic"),
        (X, lambda x: None, {}, "statistic"),
        (X, lambda x: "text", {}, "statistic"),
        (X, lambda x: np.eye(2), {}, "statistic"),
        (X, lambda x: pd.Series([1, 2], ["a", "a"]), {}, "statistic"),
        (ROWS, len, {"strata": "grup"}, "strata"),
        (ROWS, len, {"strata": [1, 2]}, "strata"),
        (ROWS, len, {"strata": ROWS.group.sort_index()}, "strata"),
        (np.zeros(1000), len, {"n_boot": 1_000_000}, "n_boot"),
    ],
)
def test_bad_input_is_refused(data, statistic, options, option):
    with pytest.raises(rp.InputError) as refused:
        rp.boot(data, statistic, **options)
    assert refused.value.option == option


def test_a_vectorized_statistic_must_keep_the_resamples_apart():
    with pytest.raises(rp.InputError, match="for each of the"):
        rp.boot(X, lambda x, counts: (counts @ x).mean(), vectorized=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "need counts"),
        ({"counts": np.ones((5, 9))}, "as many finite replicates as rows"),
        ({"counts": np.ones((5, 3)), "strata": [1, 2]}, "a value for each column"),
    ],
)
def test_bca_limits_of_replicates_need_the_counts_behind_them(options, message):
    with pytest.raises(rp.InputError, match=message):
        rp.replicate_limits(3, [1, 2, 3, 4, 6], "bca", **options)
