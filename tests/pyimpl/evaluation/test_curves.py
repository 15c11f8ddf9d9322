import io
from typing import get_args

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.figure import Figure

import pyimpl as rp
from pyimpl.evaluation.pictures import Picture

CURVES = [rp.calibration_curve, rp.decision_curve, rp.cost_curve, rp.classification_curve, rp.risk_distribution]


def blank():
    return Figure().add_subplot()


def series(ax):
    return [line for line in ax.lines if line.get_gid() == "series"]


@pytest.mark.parametrize("function", [*CURVES, rp.val_prob, rp.hosmer_lemeshow, rp.spiegelhalter])
def test_every_function_checks_its_input_and_states_its_rows(patients, function):
    y, p = patients.y, patients.p
    assert "300 rows" in repr(function(y, p)) and len(function(y, p).to_frame())
    bad = {"outside": (y, 2 * p), "missing": (y, p.mask(p > 0.9)), "one class": (0 * y, p), "indexes": (y[::-1], p)}
    for message, arguments in bad.items():
        with pytest.raises(rp.InputError, match=message):
            function(*arguments)


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (rp.calibration_curve, {"method": "isotonic"}, "method must be one of"),
        (rp.calibration_curve, {"n_groups": 5}, "n_groups= does not apply"),
        (rp.calibration_curve, {"method": "groups", "n_boot": 10}, "n_boot= does not apply"),
        (rp.calibration_curve, {"method": "groups", "n_groups": 1}, "n_groups must be"),
        (rp.calibration_curve, {"method": "spline", "n_knots": 2}, "n_knots must be"),
        (rp.calibration_curve, {"span": 75}, "span must be"),
        (rp.calibration_curve, {"at": [0.5, 0.2]}, "must increase"),
        (rp.decision_curve, {"thresholds": [10, 20]}, "not percentages"),
        (rp.decision_curve, {"thresholds": np.linspace(0, 1, 20_000)}, "limit"),
        (rp.decision_curve, {"harm": -1}, "harm must be"),
        (rp.decision_curve, {"harm": {"other": 0.1}}, "not a model"),
        (rp.decision_curve, {"prevalence": 1}, "prevalence"),
        (rp.cost_curve, {"costs": [9]}, "from 0 to 1"),
        (rp.hosmer_lemeshow, {"n_groups": 2}, "no degrees of freedom"),
    ],
)
def test_bad_options_are_refused(patients, function, options, message):
    with pytest.raises(rp.InputError, match=message):
        function(patients.y, patients.p, **options)


def test_what_only_a_binary_outcome_has_is_refused_for_a_surv(patients):
    surv = rp.Surv(patients.time, patients.died)
    with pytest.raises(rp.InputError, match="survival outcome, method"):
        rp.calibration_curve(surv, patients.p, horizon=5, method="lowess")
    with pytest.raises(rp.InputError, match="prevalence="):
        rp.decision_curve(surv, patients.p, horizon=5, prevalence=0.1)
    with pytest.raises(rp.InputError, match="binary outcome"):
        rp.evaluate(surv, patients.p, horizon=5, n_boot=0).plot(kind="expected_cost")


def test_without_censoring_a_surv_has_the_decision_curve_of_its_status(patients):
    binary = rp.decision_curve(patients.time <= 5, patients.p).to_frame()
    censored = rp.decision_curve(rp.Surv(patients.time, np.ones(300)), patients.p, horizon=5).to_frame()
    np.testing.assert_allclose(censored, binary, atol=1e-12)


def test_a_spline_that_cannot_be_fitted(patients):
    with pytest.warns(rp.RparityWarning, match="exactly 0 or 1"):
        curve = rp.calibration_curve(patients.y, patients.p.round(1), method="spline")
    assert "groups" in curve.method and curve.to_frame()["n"].sum() == len(patients)
    with pytest.raises(rp.InfiniteEstimateError, match="spline of risk"):
        rp.calibration_curve(patients.p > 0.5, patients.p, method="spline")


@pytest.mark.parametrize("method", ["loess", "lowess", "spline"])
def test_four_risks_are_not_smoothed(method):
    with pytest.warns(rp.RparityWarning, match="no smoother"):
        curve = rp.calibration_curve([0, 0, 1, 1, 1, 0], [0.1, 0.1, 0.1, 0.7, 0.7, 0.4], method=method)
    assert curve.to_frame()["observed"].tolist() == pytest.approx([1 / 3, 0, 1])


@pytest.mark.parametrize("n", [7, 30, 120_000])
@pytest.mark.parametrize("method", ["loess", "lowess", "groups"])
def test_bands_exist_at_any_size(method, n):
    risk = np.linspace(0.05, 0.95, n)
    options = {"n_boot": 5, "seed": 1} if method == "lowess" else {}
    table = rp.calibration_curve(np.arange(n) * 0.618 % 1 < risk, risk, method=method, **options).to_frame()
    middle = table.iloc[len(table) // 2]
    assert 0 < middle["upper"] - middle["lower"] < 12 / np.sqrt(n)


def test_tests_without_a_value_say_why():
    with pytest.warns(rp.RparityWarning, match="no variance"):
        assert np.isnan(rp.spiegelhalter([0, 1], [0.5, 0.5]).statistic)
    with pytest.warns(rp.RparityWarning, match="exactly 0"):
        assert np.isnan(rp.hosmer_lemeshow([0, 1] * 3, [0, 0, 0.2, 0.4, 0.6, 0.8], n_groups=3).statistic)
    with pytest.warns(rp.RparityWarning, match="separate"):
        assert np.isnan(rp.val_prob([0, 0, 1, 1], [0.1, 0.2, 0.3, 0.4])["Slope"])


@pytest.mark.parametrize("kind", [kind for kind in get_args(Picture) if kind != "risks"])
def test_overlaid_models_differ_without_colour_and_keep_their_names(patients, kind):
    result = rp.evaluate(patients.y, {r"$\old$": patients.old, "new": patients.p}, measures="auroc", n_boot=0)
    ax = result.plot(blank(), kind=kind)
    ax.figure.savefig(io.BytesIO(), format="svg")
    lines = series(ax)
    assert len({(line.get_linestyle(), line.get_marker()) for line in lines}) == len(lines) >= 2
    assert ax.get_xlabel() and ax.get_ylabel()
    legend = " ".join(text.get_text() for text in ax.get_legend().get_texts())
    assert "old" in legend and "new" in legend


def test_plots_draw_the_tables(patients):
    y, p = patients.y, patients.p
    curve = rp.decision_curve(y, p)
    for kind in ("net_benefit", "standardized_net_benefit", "interventions_avoided"):
        np.testing.assert_array_equal(series(curve.plot(blank(), kind=kind))[0].get_ydata(), curve.table[kind])
    smooth = rp.calibration_curve(y, p, method="spline")
    np.testing.assert_array_equal(series(smooth.plot(blank()))[0].get_xydata(), smooth.table[["predicted", "observed"]])
    recall, precision = series(rp.classification_curve(y, p).plot(blank(), kind="precision_recall"))[0].get_data()
    assert -np.diff(recall) @ precision[:-1] == pytest.approx(rp.evaluate(y, p, n_boot=0)["average_precision"].value)


def test_a_rare_event_fills_its_axes(patients):
    result = rp.evaluate(patients.index % 40 == 0, patients.p / 20, measures="auroc", n_boot=0)
    assert result.plot(blank()).get_xlim()[1] < 0.2 and result.plot(blank(), kind="net_benefit").get_xlim()[1] < 0.06


def test_a_large_class_is_thinned_and_its_violin_is_a_density():
    risk = np.random.default_rng(1).beta(1, 4, 6000)
    result = rp.risk_distribution(np.arange(6000) < 50, risk)
    assert {status: len(points) for status, points in result.points.items()} == {"nonevent": 1000, "event": 50}
    density = result.densities["nonevent"]
    assert density.sum() * np.diff(density.index)[0] == pytest.approx(1)


@pytest.mark.parametrize("censored", [False, True])
def test_the_core_figure_has_a_panel_of_risks_for_each_model(patients, censored):
    outcome, horizon = (rp.Surv(patients.time, patients.died), 5) if censored else (patients.y, None)
    risks = {"old": patients.old, "new": patients.p.round(1)}
    figure = rp.evaluate(outcome, risks, horizon=horizon, measures="brier", n_boot=0).figure()
    assert [len(series(ax)) for ax in figure.axes] == [2, 2, 2, 0, 0]
    plt.close(figure)


def test_hazard_regression_ignores_the_unit_of_time_and_refuses_what_it_cannot_model():
    trial = rp.load_dataset("pbc")
    risk, death = trial.bili / (trial.bili + 4), trial.status == 2

    def curve(surv, horizon=2000, **options):
        return rp.calibration_curve(surv, risk, horizon=horizon, method="hare", **options)

    days, seconds = curve(rp.Surv(trial.time, death)), curve(rp.Surv(86400 * trial.time, death), 86400 * 2000)
    np.testing.assert_allclose(seconds.table.observed, days.table.observed, atol=1e-7)
    assert days.band is None and series(days.plot(blank()))
    with pytest.raises(rp.InputError, match="competing"):
        curve(rp.Surv(trial.time, trial.status, cause=2))
    with pytest.raises(rp.InputError, match="no weights"):
        curve(rp.Surv(trial.time, death), weights=trial.age)
