"""The test of proportional hazards, the curves of new patients, and the models of parametric fits."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyimpl as rp
from conformance.cases.fitting.episode_data import TIED_EPISODES

EPISODES = TIED_EPISODES.load()
FORMULA = "Surv(start, stop, death) ~ log(bili) + factor(edema) + strata(trt)"
NEW = pd.DataFrame({"bili": [1.0, 4], "edema": [0, 0.5], "trt": [0, 1]}, ["mild", "severe"])


@settings(max_examples=6)
@given(st.floats(0.01, 100), st.floats(0.01, 100), st.booleans())
def test_no_unit_of_weight_or_time_changes_a_robust_test(weight, unit, single_df):
    found = [
        rp.proportional_hazards_test(
            rp.cox(FORMULA, EPISODES, weights=scale * EPISODES.share, cluster="id"), transform, single_df=single_df
        )
        for scale, transform in ((1, "identity"), (weight, lambda time: 5 + unit * time))
    ]
    np.testing.assert_allclose(found[0].table, found[1].table, rtol=1e-7)
    np.testing.assert_allclose(found[0].smooth(), found[1].smooth(), rtol=1e-7)


def test_copies_of_a_patient_add_nothing_once_they_are_a_cluster():
    copies = rp.cox(FORMULA, pd.concat([EPISODES] * 3), "breslow", cluster="id")
    once = rp.cox(FORMULA, EPISODES, "breslow", weights=np.full(len(EPISODES), 3), cluster="id")
    found, expected = (rp.proportional_hazards_test(fit, "log") for fit in (copies, once))
    assert found.robust
    np.testing.assert_allclose(found.table, expected.table, rtol=1e-8)


def test_a_term_whose_events_are_at_one_time_has_no_test(pbc):
    rows = rp.split_follow_up("Surv(time, death)", pbc.eval("time = time // 400 * 400 + 400"), 400, episode="k")
    fit = rp.cox("Surv(tstart, time, death) ~ age + I(bili * (k == 1))", rows)
    with pytest.warns(rp.RparityWarning, match="too few times"):
        assert rp.proportional_hazards_test(fit).table.p_value.isna().tolist() == [False, True, True]


def test_the_plot_draws_the_residuals_and_their_smooth_against_time():
    found = rp.proportional_hazards_test(rp.cox(FORMULA, EPISODES))
    first, second = found.figure().axes
    points, smooth, constant = first.lines
    np.testing.assert_array_equal(points.get_ydata(), found.residuals["log(bili)"])
    np.testing.assert_array_equal(smooth.get_ydata(), found.smooth().estimate)
    assert (constant.get_ydata()[0], second.lines[2].get_ydata()[0]) == (found.fit.coef.iloc[0], 1)
    times = found.times.sort_values("time")
    marks = [float(label.get_text()) for label in first.get_xticklabels()]
    np.testing.assert_allclose(first.get_xticks(), np.interp(marks, times.time, times.transformed))


@pytest.mark.parametrize("options", [{}, {"weights": "share", "cluster": "id"}, {"ties": "breslow", "robust": True}])
def test_a_curve_runs_through_the_predicted_risks_and_their_limits(options):
    fit, times = rp.cox(FORMULA, EPISODES, **options), [600, 1000, 3300]
    curves = rp.survival_curves(fit, NEW, level=0.9)
    risks = fit.predict_interval(NEW, times, level=0.9).swaplevel().sort_index()
    np.testing.assert_allclose(1 - curves.at(times)[["survival", "upper", "lower"]], risks, rtol=1e-9)
    assert curves.at([0, 1e5]).survival.fillna(-1).tolist() == [1, -1] * 2
    # Predictors that could change, and do not.
    pieces = rp.split_follow_up(
        "Surv(stop, death)", NEW.assign(stop=4000, death=0), [600, 700], start="start", patient="id"
    )
    along = rp.survival_curves(fit, pieces, patient="id", level=0.9)
    np.testing.assert_allclose(along.at(times), curves.at(times), rtol=1e-9)


def test_the_sandwich_of_a_changing_patient_is_the_sum_of_squared_derivatives():
    data = EPISODES.query("id <= 40").assign(group=lambda rows: rows.id % 4)
    path = NEW.iloc[[0, 1, 0]].assign(start=[300, 900, 1800], stop=[900, 1800, 3000], death=0, id=1)

    def curve(nudged, by):
        weights = data.share * (1 + by * (data.group == nudged))
        return rp.survival_curves(rp.cox(FORMULA, data, weights=weights, cluster="group"), path, patient="id").table

    slopes = [(curve(group, 1e-5).survival - curve(group, -1e-5).survival) / 2e-5 for group in range(4)]
    np.testing.assert_allclose(curve(0, 0).se, np.linalg.norm(slopes, axis=0), rtol=1e-5)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda fit: rp.proportional_hazards_test(fit.model), "a fit from cox"),
        (lambda fit: rp.proportional_hazards_test(fit, "sqrt"), "must be one of"),
        (lambda fit: rp.proportional_hazards_test(fit, lambda time: 1), "one number per row"),
        (lambda fit: rp.proportional_hazards_test(fit, lambda time: time > 0), "the same at every event"),
        (lambda fit: rp.proportional_hazards_test(fit, np.argsort), "equal values for equal times"),
        (lambda fit: rp.proportional_hazards_test(fit, lambda time: time > 900).smooth(), "too few distinct times"),
        (lambda fit: rp.proportional_hazards_test(rp.cox("Surv(stop, death) ~ 1", EPISODES)), "no predictors"),
        (lambda fit: rp.survival_curves(fit, NEW.assign(bili=[1, np.nan])), "rows 'severe'"),
        (lambda fit: rp.survival_curves(fit, NEW.iloc[[0, 0]]), "Reset the index"),
        (lambda fit: rp.survival_curves(fit, NEW, start=1e5), "ends before"),
        (lambda fit: rp.survival_curves(fit, EPISODES.drop(index=2).head(5), patient="id"), "patient 2 overlap"),
        (lambda fit: rp.survival_curves(fit, EPISODES.head(13)).plot(), "cannot be told apart"),
    ],
)
def test_bad_input_is_refused(ask, message):
    with pytest.raises(rp.InputError, match=message):
        ask(rp.cox(FORMULA, EPISODES))


@pytest.mark.parametrize("name", ["exponential", "lognormal", "loglogistic"])
def test_a_group_with_no_events_has_no_finite_effect_on_time(pbc, name):
    with pytest.raises(rp.InfiniteEstimateError, match="'spared'"):
        rp.parametric_survival("Surv(time, death) ~ age + spared", pbc.eval("spared = (1 - death) * (id % 2)"), name)


def test_parametric_fits_are_validated_and_their_files_open_in_a_fresh_process(pbc, tmp_path):
    risks = []
    for name in ("exponential", "lognormal", "loglogistic"):
        fit = rp.parametric_survival("Surv(time, death) ~ age + log(bili) + offset(albumin / 2)", pbc, name)
        fit.save(tmp_path / f"{name}.json")
        risks.append(fit.predict(pbc.head(1), horizon=2000).item())
        assert fit.predict(pbc.head(1), horizon=fit.predict_time(pbc.head(1)).estimate.item()).item() == pytest.approx(
            0.5
        )
        fit = rp.parametric_survival("Surv(time, death) ~ age + log(bili)", pbc, name)
        assert 0.9 < rp.validate(fit, n_boot=20, seed=1)["Slope"].value < 1.1
        curve = rp.calibrate(fit, 5, seed=1, horizon=2000).to_frame()
        assert (curve.corrected - curve.predicted).abs().median() < 0.1
    script = """
import pandas, pyimpl.models
for name in ("exponential", "lognormal", "loglogistic"):
    patient = pandas.read_csv("patient.csv")
    print(pyimpl.models.load_model(f"{name}.json").predict(patient, horizon=2000).item())
"""
    pbc.head(1).to_csv(tmp_path / "patient.csv")
    printed = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    np.testing.assert_allclose(np.array(printed.stdout.split(), float), risks, rtol=1e-12)
