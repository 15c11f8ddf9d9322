import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import pyimpl as rp
from conformance.cases.strategies import trials
from pyimpl.time_dependent.catalogue import ESTIMATORS

HORIZONS = [1000, 2000, 3000]
STATIC = {"definition": "incident/static", "static_horizon": 3000}
VARIANTS = [{}, {"weighting": "cox"}, {"weighting": "aalen"}, STATIC]


@pytest.fixture(scope="module")
def death(pbc):
    return rp.Surv(pbc.time, pbc.death)


@pytest.fixture(scope="module")
def bili(pbc, death):
    return rp.time_roc(death, pbc.bili, HORIZONS, seed=1)


def binormal(n, rng):
    marker, noise, log_censoring = rng.normal([0, 0, 1], 1, (n, 3)).T
    time, censoring = np.exp(np.sqrt(0.51) * noise - 0.7 * marker), np.exp(log_censoring)
    return rp.Surv(np.minimum(time, censoring), time <= censoring), marker


def usable(data):
    surv = rp.Surv(data.time, data.death)
    assume(surv.time[surv.event].min(initial=np.inf) <= 2000 < surv.time.max())
    return surv


@given(trials(), st.integers(0, 100))
def test_row_order_changes_nothing(data, seed):
    shuffled = data.sample(frac=1, random_state=seed)
    first, second = (rp.time_roc(usable(rows), rows.bili, 2000) for rows in (data, shuffled))
    assert_allclose(first.to_frame(), second.to_frame(), atol=1e-12)
    assert_allclose(first.influence, second.influence.loc[data.index], atol=1e-11)


@given(trials())
def test_reversing_the_marker_mirrors_the_area_under_the_curve(data):
    result, reverse = (rp.time_roc(usable(data), x, 2000) for x in (data.bili, -np.log(data.bili)))
    curve = result.curve(2000)
    assert np.trapezoid(curve.sensitivity, curve.specificity) == pytest.approx(result[2000].value)
    assert (reverse[2000].value, reverse[2000].se) == pytest.approx((1 - result[2000].value, result[2000].se))


@given(trials())
def test_without_censoring_it_is_the_mann_whitney_area(data):
    data = data.assign(death=1)
    surv = usable(data)
    cases, controls = data.bili[surv.time <= 2000], data.bili[surv.time > 2000]
    expected = stats.mannwhitneyu(cases, controls, method="asymptotic").statistic / len(cases) / len(controls)
    for weighting in ("marginal", "cox", "aalen"):
        assert rp.time_roc(surv, data.bili, 2000, weighting=weighting, n_boot=0)[2000].value == pytest.approx(expected)


@pytest.mark.parametrize("options", VARIANTS)
def test_units_and_row_order_change_nothing_on_tied_times(pbc, options):
    time, back = np.ceil(pbc.time / 200) * 200, slice(None, None, -1)
    days = rp.time_roc(rp.Surv(time, pbc.death), pbc.bili, HORIZONS, n_boot=0, **options)
    options = options | ({"static_horizon": 3000 / 365.25} if options is STATIC else {})
    surv, marker = rp.Surv(time[back] / 365.25, pbc.death[back]), 1e6 + 1e4 * pbc.bili[back]
    years = rp.time_roc(surv, marker, np.divide(HORIZONS, 365.25), n_boot=0, **options)
    assert_allclose(years.to_frame(), days.to_frame(), rtol=1e-9)


@pytest.mark.parametrize("weighting", ["marginal", "cox", "aalen"])
def test_a_resample_equals_its_rows(pbc, weighting):
    def auc(rows, **options):
        surv = rp.Surv(rows.time, rows.status, cause=2)
        return rp.time_roc(surv, rows.age, HORIZONS, weighting=weighting, weights=rows.albumin, **options)

    stream = rp.RandomStream(3)
    drawn = [auc(pbc.iloc[stream.indices(312, replace=True)], n_boot=0).to_frame().estimate for _ in range(3)]
    assert_allclose(auc(pbc, n_boot=3, seed=3).replicates, drawn, rtol=1e-9)


@pytest.mark.parametrize(
    ("options", "truth"),
    [
        ({}, [0.8565689549, 0.8296453903, 0.8565689549]),
        (STATIC | {"static_horizon": np.e}, [0.9537514696, 0.8440172408, 0.6343541448]),
    ],
)
def test_a_large_sample_finds_the_true_value(options, truth):
    table = rp.time_roc(*binormal(200_000, np.random.default_rng(1)), np.exp([-1, 0, 1]), **options).to_frame()
    assert (table.se < 0.005).all()
    assert (abs(table.estimate - truth) < 3.5 * table.se).all()


def test_incident_errors_are_the_bootstraps():
    surv, marker = binormal(1500, np.random.default_rng(2))
    formula, resampled = (
        rp.time_roc(surv, marker, [0.5, 2], definition="incident/static", static_horizon=2, cutoff=0, **options)
        for options in ({}, {"n_boot": 1500, "seed": 1})
    )
    assert_allclose(formula.to_frame().se, resampled.to_frame().se, rtol=0.07)
    assert_allclose(formula.accuracy.se, resampled.accuracy.se, rtol=0.07)


def test_horizons_keep_their_order(pbc, death, bili):
    result = rp.time_roc(death, pbc.bili, [3000, 1000], cutoff=2)
    assert_allclose(result.to_frame(), bili.to_frame().loc[[3000, 1000]])
    assert_allclose(result.accuracy.loc[1000], rp.time_roc(death, pbc.bili, 1000, cutoff=2).accuracy)
    pd.testing.assert_frame_equal(result.curve(1000), bili.curve(1000))


def test_the_band_has_the_joint_coverage_of_its_level(pbc, death, bili):
    limit = np.full(3, bili.band(n_sim=200_000).critical_value)
    covered = stats.multivariate_normal(cov=bili.correlation()).cdf(limit, lower_limit=-limit)
    assert covered == pytest.approx(0.95, abs=0.002)
    assert rp.time_roc(death, pbc.bili, HORIZONS, n_boot=500, seed=1).band().critical_value == pytest.approx(
        limit[0], abs=0.05
    )
    single = rp.time_roc(death, pbc.bili, 2000)
    assert_allclose(single.band().to_frame(), single.to_frame())


def test_adjusting_for_a_horizon_that_adds_nothing_changes_nothing(pbc, death):
    first, second = (rp.time_roc(death, x, [2000.1, 2000.2]) for x in (pbc.bili, -pbc.albumin))
    table = rp.compare_time_roc(first, second, adjusted=True).to_frame()
    assert_allclose(table.p_adjusted, table.p_value, rtol=1e-6)


def test_equal_markers_have_no_test(bili):
    with pytest.warns(rp.RparityWarning, match="standard error of 0"):
        result = rp.compare_time_roc(bili, bili, adjusted=True)
    assert result.to_frame()[["p_value", "p_adjusted"]].isna().all(axis=None)
    assert (result.band().to_frame().upper == 0).all()


def test_a_cutoff_outside_the_marker_has_no_predictive_value(pbc, death):
    with pytest.warns(rp.RparityWarning, match="one side of cutoff=99"):
        accuracy = rp.time_roc(death, pbc.bili, 2000, cutoff=99).accuracy.loc[2000].estimate
    assert accuracy.isna().tolist() == [False, False, True, False]


def test_failed_and_diverging_resamples_are_counted():
    surv = rp.Surv([1, 2, 3, 4, 5, 6, 7, 8], [1, 0, 1, 0, 1, 1, 0, 1])
    with pytest.warns(rp.RparityWarning) as caught:
        result = rp.time_roc(surv, [5, 3, 8, 1, 2, 7, 4, 0], 3.5, weighting="cox", n_boot=200, seed=1)
    assert result.n_failed == result.replicates.isna().sum().item() > 0
    assert result.n_diverging > 0
    assert len(caught) == 2
    assert f"no estimate: {result.n_failed}" in repr(result)


def test_a_result_says_what_made_it_and_can_be_stored(pbc):
    surv = rp.Surv(pbc.time, pbc.status, cause=2)
    result = rp.time_roc(surv, pbc.chol, 2000, like="timeROC", n_boot=20, nan_policy="omit")
    for part in ("ipcw", "cumulative/dynamic", "non-cases", "like timeROC", "284 rows (28 with", f"seed {result.seed}"):
        assert part in repr(pickle.loads(pickle.dumps(result)))


def test_plots_draw_the_results_numbers(pbc, death, bili):
    assert_allclose(bili.plot(band=True).lines[0].get_ydata(), bili.to_frame().estimate)
    assert_allclose(bili.plot(band=True).lines[-1].get_ydata(), bili.band().to_frame().upper)
    ax = bili.plot_curve(2000, label="$x$")
    assert_allclose(ax.lines[1].get_ydata(), bili.curve(2000).sensitivity)
    assert ax.get_legend().get_texts()[0].get_text() == r"\$x\$, t = 2000: AUC 0.877"
    assert rp.time_roc(death, pbc.bili, 2000).plot().get_ylabel() == "Sensitivity"
    difference = rp.compare_time_roc(bili, rp.time_roc(death, pbc.age, HORIZONS))
    assert_allclose(difference.plot().lines[0].get_ydata(), difference.to_frame().estimate)
    plt.close("all")


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_pair_that_does_not_exist_is_refused_with_those_that_do(pbc, death, name):
    for definition in {"cumulative/dynamic", "incident/dynamic", "incident/static"} - {*ESTIMATORS[name].definitions}:
        other = next(key for key, estimator in ESTIMATORS.items() if definition in estimator.definitions)
        with pytest.raises(rp.InputError, match=f"only {ESTIMATORS[name].definitions[0]}.*'{other}'"):
            rp.time_roc(death, pbc.bili, 2000, name, definition=definition)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimator": "uno"}, "estimator must be one of 'ipcw'"),
        ({"definition": "C/D"}, "definition must be one of"),
        ({"controls": 2}, "controls must be one of"),
        ({"like": "Score"}, "like must be one of"),
        ({"weighting": "km"}, "weighting must be one of"),
        ({"level": 95}, "not a percentage"),
        ({"n_boot": -1}, "n_boot must be"),
        ({"horizons": []}, "one or more numbers"),
        ({"horizons": [2000, 2000]}, "2000 more than once"),
        ({"horizons": np.linspace(1000, 2000, 400_000)}, "at most 320,512 horizons"),
        ({"horizons": 41, "like": "timeROC"}, "event at the horizon is no case"),
        ({"marker": np.arange(5)}, "different lengths"),
        ({"marker": pd.Series(range(312), range(1, 313))}, "different pandas indexes"),
        ({"marker": np.r_[np.nan, 1:312]}, "1 in marker"),
        ({"marker": np.r_[np.inf, 1:312]}, "infinite"),
        ({"surv": np.ones(312)}, "needs a Surv"),
        ({"cutoff": [1, 2]}, "cutoff must be one number"),
        ({"covariates": np.arange(312)}, 'Add weighting="cox"'),
        ({"weighting": "cox", "covariates": {"sex": ["f"] * 312}}, r"covariates\[sex\] must be numbers"),
        ({"weights": np.arange(312)}, "weights has 1 value of 0 or less"),
        ({"powers": [1]}, "does not use powers="),
        ({"span": 0.1}, "span= only with"),
        ({"estimator": "km", "weighting": "cox"}, "does not use weighting=.*'ipcw'"),
        ({"estimator": "km", "like": "timeROC"}, "does not use like="),
        ({"definition": "incident/static"}, "needs static_horizon="),
        (STATIC | {"static_horizon": 1999}, r"from the last horizon \(2000\)"),
        (STATIC | {"static_horizon": 4557}, "to the end of follow-up"),
        (STATIC | {"span": 0.2, "bandwidth": 100}, "Give one of them"),
        (STATIC | {"bandwidth": 0}, "a number above 0"),
        (STATIC | {"bandwidth": 1}, "No event is within"),
        (STATIC | {"like": "timeROC"}, "no incident/static form"),
    ],
)
def test_refusals(pbc, death, options, message):
    with pytest.raises(rp.InputError, match=message):
        rp.time_roc(**{"surv": death, "marker": pbc.bili, "horizons": 2000} | options)


def test_what_an_estimator_cannot_take_is_refused(pbc):
    with pytest.raises(rp.InputError, match=r"Unlike 'ipcw'.*competing risks"):
        rp.time_roc(rp.Surv(pbc.time, pbc.status, cause=2), pbc.bili, 2000, "km")
    n = ESTIMATORS["lddp"].max_rows + 1
    with pytest.raises(rp.InputError, match=f"at most {n - 1:,} rows"):
        rp.time_roc(rp.Surv(np.arange(n), np.ones(n)), np.arange(n), 10, "lddp")


def test_an_infinite_model_of_censoring_is_refused(pbc, death):
    with pytest.raises(rp.InputError, match=r"model of censoring.*covariates\[death\]"):
        rp.time_roc(death, pbc.bili, 2000, weighting="cox", covariates=pbc.death)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizons": 2000}, "different horizons"),
        ({"like": "timeROC"}, "differ in like"),
        (STATIC, "differ in definition"),
        ({"n_boot": 10}, "same seed= and n_boot="),
        ({"marker": np.r_[np.nan, 1:312], "nan_policy": "omit"}, r"same rows and outcome \(312 and 311"),
    ],
)
def test_results_that_are_not_paired_are_not_compared(pbc, death, bili, options, message):
    other = rp.time_roc(**{"surv": death, "marker": pbc.age, "horizons": HORIZONS} | options)
    with pytest.raises(rp.InputError, match=message):
        rp.compare_time_roc(bili, other)


def test_what_a_result_lacks_is_refused(pbc, death, bili):
    with pytest.raises(KeyError, match="horizons are 1000, 2000, 3000"):
        bili[5]
    with pytest.raises(rp.InputError, match="1000, 2000, 3000"):
        bili.curve(5)
    with pytest.raises(rp.InputError, match="without n_boot=0"):
        rp.time_roc(death, pbc.bili, HORIZONS, weighting="cox", n_boot=0).band()
    with pytest.raises(rp.InputError, match="Lower n_sim"):
        rp.time_roc(death, pbc.bili, HORIZONS, like="timeROC").band(n_sim=1_000_000)


def test_a_million_rows_have_the_right_error(pbc, bili):
    time, death, marker = (np.tile(column, 3206) for column in (pbc.time, pbc.death, pbc.bili))
    auc = rp.time_roc(rp.Surv(time, death), marker, 2000)[2000]
    assert auc.value == pytest.approx(bili[2000].value, rel=1e-10)
    assert auc.se == pytest.approx(bili[2000].se * np.sqrt(311 / (len(time) - 1)), rel=1e-10)
