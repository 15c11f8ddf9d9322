"""No two labels of a nomogram overlap, and its marks stand where its scales say."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import pyimpl as rp
from tests.pyimpl.nomograms.models import QUIET, TRIAL, fitted

pytestmark = pytest.mark.filterwarnings(QUIET)
WARDS = [f"Department of medicine and surgery number {number}" for number in range(30)]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def crowded():
    """Long names, many levels with nearly the same points, an axis with hardly any, and a curve with many turns."""
    coef = {"(Intercept)": -2, "tiny": 1e-9, "x": 0.5} | {f"ward{name}": k % 7 / 100 for k, name in enumerate(WARDS)}
    del coef[f"ward{WARDS[0]}"]
    coef |= {"I(abs(abs(abs(z) - 4) - 2))": 1}
    model = rp.LogisticModel(coef, levels={"ward": WARDS})
    labels = {"x": "A concentration in serum, measured on admission, in $ per W" * 2, "tiny": r"_cost in $\nosuch$"}
    return rp.nomogram(model, ranges={"tiny": (1e5, 9e6), "x": (0, 10), "z": (-8, 8)}, labels=labels)


def assert_readable(ax):
    ax.figure.draw_without_rendering()
    boxes = np.array([text.get_window_extent().extents for text in ax.texts])
    apart = (boxes[:, None, :2] >= boxes[None, :, 2:]).any(axis=2)
    touching = np.argwhere(np.triu(~(apart | apart.T), 1))
    assert [(ax.texts[i].get_text(), ax.texts[j].get_text()) for i, j in touching] == []
    assert (boxes[:, :2] >= ax.bbox.min).all() and (boxes[:, 2:] <= ax.bbox.max).all()


def texts(ax):
    return [" ".join(text.get_text().split()) for text in ax.texts]


@pytest.mark.parametrize(("lowest", "has_fractions"), [(1, False), (1.1, True)])
def test_the_axis_of_a_count_gains_no_fractions(lowest, has_fractions):
    model = rp.LogisticModel({"(Intercept)": -2, "log(nodes)": 0.5})
    shown = texts(rp.nomogram(model, ranges={"nodes": (lowest, 35)}, at={"nodes": [1, 2, 10, 35]}).plot())
    assert "4" in shown
    assert ("1.4" in shown) == has_fractions


@pytest.mark.parametrize("name", ["rms", "splines", "recodings", "functions", "empty cell", "cox", "weibull"])
def test_no_labels_overlap(name):
    assert_readable(fitted(name)[1].plot(patient=TRIAL.iloc[[7]], linear_predictor=True))


def test_a_crowded_model_keeps_every_level():
    ax = crowded().plot(patient={"tiny": 2e5, "x": 14, "z": 1, "ward": WARDS[3]})
    assert_readable(ax)
    assert set(WARDS) <= set(texts(ax))


@pytest.mark.parametrize("size", [(4, 3), (12, 5), (5, 10)])
def test_it_fits_the_axes_given(size):
    assert_readable(fitted("cox")[1].plot(plt.subplots(figsize=size)[1], patient=TRIAL.iloc[7]))


def test_ticks_and_marks_stand_at_their_points():
    model = rp.LogisticModel({"(Intercept)": -5, "age": 0.05, "smokeryes": 1}, levels={"smoker": ["no", "yes"]})
    ax = rp.nomogram(model, ranges={"age": (31, 80)}).plot(patient={"age": 60, "smoker": "yes"}, risks=[0.1, 0.5])
    x = {}
    for text in ax.texts:
        x.setdefault(text.get_text(), []).append(text.get_position()[0])
    (zero, no_total), (hundred, hundred_total) = x["0"], x["100"]
    assert (np.array([x["55"][0], x["yes"][0]]) - zero) / (hundred - zero) == pytest.approx([0.5, 0.4])
    assert (x["0.5"][0] - no_total) / (hundred_total - no_total) == pytest.approx(1.4)
    marks = ax.lines[0].get_xdata()
    assert marks == pytest.approx([x["60"][0], x["yes"][0], hundred_total, hundred_total])
    assert {"60: 60.0 points", "yes: 40.0 points", "100.0 points", "0.269"} <= x.keys()


def test_a_patient_between_two_lines_gets_their_own():
    row = {"age": 50, "albumin": 3.33, "bili": 2}
    assert "age (albumin = 3.33)" in texts(fitted("numbers interact")[1].plot(patient=row))


def test_survival_is_one_less_the_risk_in_the_patients_stratum():
    (fit, chart), row = fitted("cox"), TRIAL.iloc[[7]]
    ax = chart.plot(patient=row, survival=True)
    notes = [text.get_text() for text in ax.texts if text.get_ha() == "right"]
    assert notes[-3].endswith("points") and notes[-1] == f"{1 - fit.predict(row, horizon=1826).iloc[0]:.3g}"


def test_mistakes_are_refused():
    for name in ("rms", "fine_gray"):
        with pytest.raises(rp.InputError, match="no survival"):
            fitted(name)[1].plot(survival=True)
    chart = fitted("rms")[1]
    for options, message in [
        ({"patient": TRIAL}, "one row"),
        ({"patient": pd.Series({"age": 50})}, "no column"),
        ({"patient": TRIAL.head(1).assign(age=np.nan)}, "no value for 'age'"),
        ({"risks": [10, 50]}, "percentage"),
    ]:
        with pytest.raises(rp.InputError, match=message):
            chart.plot(**options)
    with pytest.warns(rp.RparityWarning, match="age is outside the development range"):
        chart.plot(patient=TRIAL.head(1).assign(age=95))
