"""Coordinates at any input, smoothed curves, several classes, Venkatraman's test and power."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special

import pyimpl as rp
from pyimpl.discrimination.obuchowski import BinormalArea
from pyimpl.discrimination.partial import Region

RANDOM = np.random.default_rng(1)
Y = np.arange(120) % 3 == 0
A, B = Y + RANDOM.normal(size=(2, 120))
CURVE, WEIGHTED = rp.roc(Y, A), rp.roc(Y, A, weights=1 + np.arange(120) % 2)


@settings(max_examples=30)
@given(st.sampled_from(list(CURVE.to_frame())[1:]), st.integers(10, 100))
def test_a_value_on_the_curve_is_found_where_it_is(measure, place):
    for curve in (CURVE, WEIGHTED):
        point = curve.to_frame().iloc[place]
        found = curve.where(measure, point[measure])
        assert len(found) and found[measure].to_numpy() == pytest.approx(point[measure])


def test_a_value_that_is_never_reached_has_no_row():
    assert CURVE.where("accuracy", 0.999).empty


def test_local_maxima_are_the_points_that_none_beats():
    points = rp.roc(Y, A.round(1)).to_frame()
    shares = points[["sensitivity", "specificity"]].to_numpy()
    unbeaten = (shares[:, None] <= shares).all(axis=2).sum(axis=1) == 1
    assert rp.roc(Y, A.round(1)).local_maxima().threshold.tolist() == points.threshold[unbeaten].tolist()


@pytest.mark.parametrize("method", ["binormal", "density", "normal"])
def test_smoothing_finds_a_binormal_curve(method):
    controls = special.ndtri((np.arange(4000) + 0.5) / 4000)
    smooth = rp.smooth_roc(rp.roc(np.repeat([0, 1], 4000), np.r_[controls, 1 + 1.2 * controls]), method)
    assert smooth.auc == pytest.approx(special.ndtr(1 / np.sqrt(2.44)), abs=0.004) and smooth.plot().has_data()


def test_whole_weights_smooth_as_repeated_rows():
    times = 1 + np.arange(120) % 2
    assert rp.smooth_roc(WEIGHTED).auc == pytest.approx(rp.smooth_roc(rp.roc(Y.repeat(times), A.repeat(times))).auc)


def test_a_grid_that_an_outlier_stretches_is_warned_of():
    with pytest.warns(rp.RparityWarning, match="so coarse"):
        rp.smooth_roc(rp.roc(Y, np.r_[2000, A[1:]]), "density")


def test_the_gradient_is_that_of_the_partial_area():
    def area(a, b):
        return integrate.quad(lambda specificity: special.ndtr(a - b * special.ndtri(specificity)), 0.6, 0.9)[0]

    slopes = [(area(1.0001, 0.7) - area(0.9999, 0.7)) / 2e-4, (area(1, 0.7001) - area(1, 0.6999)) / 2e-4]
    assert BinormalArea(1, 0.7, Region("specificity", 0.6, 0.9)).gradient == pytest.approx(slopes)


def test_two_classes_have_the_plain_auc():
    chances = pd.DataFrame({True: special.expit(A), False: special.expit(-A)})
    assert [rp.multiclass_auc(Y, scores).auc for scores in (A, chances)] == pytest.approx([CURVE.auc.value] * 2)


def test_venkatraman_tells_apart_crossing_curves_with_one_area():
    y, noise = np.arange(300) % 2 == 0, np.random.default_rng(2).normal(size=(2, 300))
    for y_b in (None, y):
        test = rp.venkatraman_test(y, noise[0], noise[1] * (1 + 4 * y), y_b=y_b, n_permutations=50, seed=1)
        assert test.p_value == 0 and "p < 0.02" in repr(test)


def test_venkatraman_reads_nothing_into_ties_sorted_by_outcome():
    y, useless = np.sort(Y), {"a": np.zeros(120), "b": A - Y}
    found = [rp.venkatraman_test(y, **useless, n_permutations=50, seed=1, like=like).p_value for like in (None, "pROC")]
    assert found[0] > 0.05 and found[1] == 0


@settings(max_examples=20)
@given(st.floats(0.55, 0.95), st.floats(0.5, 0.99), st.floats(0.2, 5))
def test_each_unknown_gives_back_the_others(auc, power, ratio):
    study = {"n_events": rp.roc_power(auc, power=power, ratio=ratio).n_events, "ratio": ratio}
    assert rp.roc_power(auc, **study).power == pytest.approx(power)
    assert rp.roc_power(power=power, **study).auc == pytest.approx(auc)
    assert rp.roc_power(auc, power=power, alpha=None, **study).alpha == pytest.approx(0.05)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: CURVE.where("fp", 81), "from 0 to 80"),
        (lambda: CURVE.where("fpr", 0.1), "measure must be"),
        (lambda: rp.smooth_roc(A), "result of roc"),
        (lambda: rp.smooth_roc(rp.roc(Y, A > 0)), "two points inside"),
        (lambda: rp.smooth_roc(rp.roc(Y, 0 * A), "density"), "constant"),
        (lambda: rp.smooth_roc(CURVE, "lognormal"), "cannot be lognormal"),
        (lambda: rp.smooth_roc(CURVE, bandwidth=1), "only"),
        (lambda: rp.smooth_roc(WEIGHTED, "density"), "weights"),
        (lambda: rp.compare_smooth_roc(CURVE, CURVE, paired=True), "for compare_roc"),
        (lambda: rp.compare_smooth_roc(rp.smooth_roc(CURVE), rp.roc(~Y, B), paired=True), "same outcomes"),
        (lambda: rp.obuchowski_variance(WEIGHTED), "weights"),
        (lambda: rp.multiclass_auc(Y, pd.DataFrame({"a": A, "b": B})), "one column for each class"),
        (lambda: rp.multiclass_auc(Y, np.c_[A, B]), "DataFrame"),
        (lambda: rp.multiclass_auc(A, B), "from 2 to 100 classes"),
        (lambda: rp.roc_power(0.7), "exactly one"),
        (lambda: rp.roc_power(n_events=2, power=0.99), "No AUC"),
        (lambda: rp.roc_power(0.55, n_events=5, power=0.99, alpha=None), "no significance level"),
        (lambda: rp.compare_roc_power(rp.compare_roc(Y, A, B, y_b=Y)), "same patients"),
        (lambda: rp.compare_roc_power(rp.compare_roc(Y, A, A)), "difference is 0"),
        (lambda: rp.binormal_power(0.1, (1, -1), (1, 1), (0, 0), power=0.8), "B positive"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(rp.InputError, match=message):
        call()


@settings(max_examples=20)
@given(st.lists(st.integers(1, 3), min_size=120, max_size=120))
def test_whole_weights_give_the_precision_recall_area_of_repeated_rows(counts):
    weighted, repeated = rp.roc(Y, A.round(), weights=counts), rp.roc(Y.repeat(counts), A.round().repeat(counts))
    assert rp.precision_recall_auc(weighted) == pytest.approx(rp.precision_recall_auc(repeated))


def test_trapezoids_one_event_wide_take_no_weights():
    with pytest.raises(rp.InputError, match="With weights"):
        rp.precision_recall_auc(WEIGHTED, "davis-goadrich")
