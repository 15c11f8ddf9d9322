"""What must not change a ROC curve, what it refuses, and what it prints and draws."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from scipy.special import expit

import pyimpl as rp
from conformance.cases.discrimination.datasets import ASAH, markers

pytestmark = pytest.mark.filterwarnings("ignore:The marker is constant or separates")

D = ASAH.load()
CURVE = rp.roc(D.y, D.a)


@given(markers())
def test_only_the_order_of_the_marker_matters(data):
    shuffled = data.sample(frac=1, random_state=0)
    assert rp.roc(shuffled.y, shuffled.a.rank()).auc == rp.roc(data.y, data.a).auc
    assert rp.roc(data.y, -data.a, direction="lower").auc == rp.roc(data.y, data.a).auc


@given(markers())
def test_each_threshold_gives_its_point(data):
    for direction, positive in {"higher": np.greater_equal, "lower": np.less_equal}.items():
        curve = rp.roc(data.y, data.a, direction=direction)
        called = positive(data.a.to_numpy()[:, None], curve.thresholds)
        points = curve.to_frame()
        np.testing.assert_equal(points[["tp", "fp"]].to_numpy().T, [data.y @ called, (1 - data.y) @ called])
        pd.testing.assert_frame_equal(curve.at(curve.thresholds), points)


@given(markers())
def test_a_comparison_agrees_with_each_curve_alone(data):
    test, swapped = rp.compare_roc(data.y, data.a, data.b), rp.compare_roc(data.y, data.b, data.a)
    assert test.statistic == pytest.approx(-swapped.statistic)
    pd.testing.assert_frame_equal(test["a"].to_frame(), rp.roc(data.y, data.a).auc.to_frame())


def test_markers_near_the_largest_float_have_finite_thresholds():
    assert rp.roc([0, 1, 0], [1e308, 1.5e308, -1.5e308]).thresholds[1:-1].tolist() == [-0.25e308, 1.25e308]


def test_ordered_levels_keep_their_own_order():
    for levels in (["low", "mid", "high"], [30, 20, 10]):
        grade = pd.Categorical.from_codes([0, 1, 1, 2, -1], levels, ordered=True)
        curve = rp.roc([0, 0, 1, 1, 1], grade, nan_policy="omit")
        assert (curve.auc.value, curve.thresholds[1:-1].tolist()) == (0.875, [1.5, 2.5])


def test_a_drawn_seed_repeats_the_result():
    first = CURVE.bootstrap_auc(n_boot=20)
    np.testing.assert_equal(CURVE.bootstrap_auc(n_boot=20, seed=first.seed).replicates, first.replicates)
    assert f"20 stratified resamples, seed {first.seed}" in repr(first)


def test_tied_best_points_each_get_a_row():
    curve = rp.roc([0, 0, 1, 0, 1, 1], [1, 2, 3, 4, 5, 6])
    assert curve.bootstrap_best(n_boot=20, seed=1)["threshold"].estimate.tolist() == [2.5, 4.5]


def test_results_say_what_made_them():
    assert "lower values mean higher risk (chosen from the medians)" in repr(rp.roc(D.y, -D.a, direction="auto"))
    assert "(1 with missing values left out)" in repr(rp.roc(D.y, D.a.mask(D.index == 0), nan_policy="omit"))
    assert "Unpaired DeLong test of the AUC" in repr(rp.compare_roc(D.y, D.a, D.b, y_b=D.y))
    assert "at specificity" in repr(CURVE.bootstrap_at(specificity=0.9, n_boot=20))


def test_a_perfect_auc_has_limits_that_narrow_with_the_sample():
    small, large, backwards = (
        rp.roc(np.arange(n) >= n / 2, sign * np.arange(n)) for n, sign in ((10, 1), (100, 1), (10, -1))
    )
    assert 0.5 < small.auc.lower < large.auc.lower < large.auc.upper == 1 and "score limits" in repr(small)
    assert (backwards.auc.lower, backwards.auc.upper) == pytest.approx((0, 1 - small.auc.lower))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rp.roc([0, 0, 1, 1], [1, 2, 3, 4], like="pROC").auc, "no width"),
        (lambda: rp.roc([0, 0, 1, 1], [1, 1, 1, 1]).auc, "no width"),
        (lambda: rp.roc([0, 0, 1], [1, 3, 2]).auc, "one row only"),
        (lambda: rp.roc(D.y, -D.a).partial_auc(specificity=(0.8, 1), standardize=True), "below the diagonal"),
        (lambda: rp.compare_roc([0, 0, 1, 1], [1, 2, 3, 4], [1, 1, 1, 1]), "standard error of 0"),
        (lambda: rp.roc([0, 1, 0, 1], [1, 2, 3, 4]).bootstrap_at(2, n_boot=50, seed=1, stratified=False), "of 50"),
    ],
)
def test_warnings(call, message):
    with pytest.warns(rp.RparityWarning, match=message):
        call()


def test_a_difference_with_no_error_has_no_test():
    with pytest.warns(rp.RparityWarning):
        default, proc = (rp.compare_roc([0, 0, 1, 1], [1, 2, 3, 4], [1] * 4, like=like) for like in (None, "pROC"))
    assert np.isnan([default.p_value, default["difference"].lower]).all()
    assert (proc.p_value, proc["difference"].lower) == (0, 0.5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rp.roc(D.y + 1, D.a), "positive="),
        (lambda: rp.roc(D.y, D.a[1:]), "different lengths"),
        (lambda: rp.roc(D.y, D.a[::-1]), "different pandas indexes"),
        (lambda: rp.roc(D.y, pd.cut(D.a, 3)[::-1]), "different pandas indexes"),
        (lambda: rp.roc(D.y, D.a.mask(D.a > 1)), "1 in marker"),
        (lambda: rp.roc([0, 1], pd.Categorical(["x", "y"])), "must be numbers"),
        (lambda: rp.roc(rp.Surv([1, 2], [0, 1]), [1, 2]), "binary outcome"),
        (lambda: rp.roc(D.y, D.a, direction="<"), "'higher', 'lower', 'auto'"),
        (lambda: rp.roc(D.y, D.a, level=95), "not a percentage"),
        (lambda: CURVE.partial_auc(), "exactly one"),
        (lambda: CURVE.partial_auc(sensitivity=(80, 100)), "not percentages"),
        (lambda: CURVE.partial_auc(sensitivity=0.8), "two different ends"),
        (lambda: CURVE.at(0.1, sensitivity=0.8), "exactly one"),
        (lambda: CURVE.at([0.1, np.nan]), "none missing"),
        (lambda: CURVE.at("best"), "must be numbers"),
        (lambda: CURVE.best(cost=0), "positive number"),
        (lambda: CURVE.bootstrap_auc(standardize=True), "for a partial area"),
        (lambda: CURVE.bootstrap_auc(n_boot=1), "n_boot"),
        (lambda: CURVE.bootstrap_at(np.arange(100), n_boot=10**6), "fewer points"),
        (lambda: rp.roc([0, 0, 1], [1, 3, 2]).bootstrap_best(), "two rows"),
        (lambda: rp.compare_roc([0, 0, 1], [1, 3, 2], [1, 2, 3]), "two rows"),
        (lambda: rp.compare_roc(D.y, D.a, D.b, method="delong", sensitivity=(0.8, 1)), "whole AUC"),
        (lambda: rp.compare_roc(D.y, D.a, D.b, alternative="two.sided"), "two-sided"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(rp.InputError, match=message):
        call()


@pytest.mark.parametrize("part", [{"sensitivity": (0.8, 1)}, {"specificity": (0.5, 0.75)}, {"specificity": (0.9, 1)}])
def test_the_shaded_region_has_the_partial_area(part):
    ax = CURVE.plot(label="$a$", **part)
    x, y = ax.patches[0].get_xy().T
    assert abs(x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2 == pytest.approx(CURVE.partial_auc(**part))
    assert ax.get_legend().texts[0].get_text() == r"\$a\$ (AUC 0.731)"
    plt.close(ax.figure)


def test_a_long_curve_is_drawn_with_few_points_and_the_same_area():
    rng = np.random.default_rng(1)
    y = rng.integers(0, 2, 100_000)
    curve = rp.roc(y, rng.normal(y))
    ax = curve.plot()
    x, height = ax.lines[-1].get_data()
    assert len(x) < 10_000
    assert -np.trapezoid(height, x) == pytest.approx(curve.auc.value, abs=1e-5)
    plt.close(ax.figure)


def test_curves_and_limits_share_axes():
    ax = rp.compare_roc(D.y, D.a, D.b).plot(labels=("S100B", "NDKA"))
    CURVE.bootstrap_at([0.1, 0.3], n_boot=20, seed=1).plot(ax)
    assert [text.get_text() for text in ax.get_legend().texts] == ["S100B (AUC 0.731)", "NDKA (AUC 0.612)"]
    assert ax.lines[-1].get_ydata().tolist() == CURVE.at([0.1, 0.3]).sensitivity.tolist()
    plt.close(ax.figure)


@pytest.mark.parametrize("where", [{"sensitivity": (0.8, 1)}, {"sensitivity": 0.9}])
def test_ten_cases_that_all_lie_high_leave_room_for_a_low_one(where):
    y, marker, draws = np.arange(60) >= 50, np.arange(60.0), {"n_boot": 200, "seed": 1}
    ours, as_proc = (rp.compare_roc(y, marker, marker % 7, **where, **draws, like=like) for like in (None, "pROC"))
    assert as_proc["a"].lower == pytest.approx(as_proc["a"].value) and np.isfinite(as_proc.difference.lower)
    assert ours["a"].lower < ours["a"].value / 2 and np.isnan(ours.difference.lower)
    assert ours.p_value == as_proc.p_value


def test_a_partial_area_of_many_rows_keeps_its_percentiles():
    rng = np.random.default_rng(1)
    y = np.arange(600) < 300
    marker, options = y + rng.normal(size=600), {"sensitivity": (0.8, 1), "n_boot": 50, "seed": 1}
    ours, as_proc = (rp.roc(y, marker, like=like).bootstrap_auc(**options) for like in (None, "pROC"))
    assert (ours.lower, ours.upper) == (as_proc.lower, as_proc.upper)


def test_any_number_of_workers_gives_the_same_bits():
    # So many rows make several blocks, and a sensitivity near 1 adds unseen markers to each resample.
    rng = np.random.default_rng(1)
    y = rng.random(4000) < 0.02
    a, b = (y + rng.normal(size=(2, 4000))).round(1)

    def tables(n_jobs):
        curve, options = rp.roc(y, a), {"n_boot": 50, "seed": 1, "n_jobs": n_jobs}
        results = [
            curve.bootstrap_best(ties="omit", **options),
            curve.bootstrap_auc(sensitivity=(0.9, 1), **options),
            curve.bootstrap_at(sensitivity=0.95, **options),
            rp.compare_roc(y, a, b, sensitivity=0.95, **options),
            rp.nri(y, expit(a), expit(b), [0.5], **options),
            rp.idi(y, expit(a), expit(b), **options),
        ]
        return [result.to_frame().to_csv() for result in results]

    assert tables(2) == tables(None)
