"""A nomogram's points add up to the model's risk, exactly or as whole numbers."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyimpl as rp
from pyimpl.nomograms.steps import pretty, widened
from tests.pyimpl.nomograms.models import FITS, HORIZONS, QUIET, SURV, TRIAL, fitted, predicted

pytestmark = pytest.mark.filterwarnings(QUIET)
SMOKING = rp.LogisticModel({"(Intercept)": -5, "age": 0.05, "smoker": 1})
RANGES = {"age": (30, 80), "smoker": [0, 1]}


@pytest.mark.parametrize("name", FITS)
def test_the_total_gives_the_risk_of_predict(name):
    fit, chart = fitted(name)
    points = chart.points(TRIAL)
    np.testing.assert_allclose(points.drop(columns="total").sum(axis=1), points.total)
    risks = chart._chart.risks_of(points.total.to_numpy(), TRIAL)
    np.testing.assert_allclose(risks, predicted(fit, TRIAL), rtol=1e-9, atol=1e-14)
    ends = chart.table.groupby("predictor").points.agg(["min", "max"])
    assert ends["min"].abs().max() < 1e-9 and ends["max"].max() == pytest.approx(100)


@pytest.mark.parametrize("name", FITS)
def test_a_model_file_with_its_ranges_gives_the_same_nomogram(name, tmp_path):
    fit, chart = fitted(name)
    fit.save(tmp_path / "model.json")
    model, horizons = rp.load_model(tmp_path / "model.json"), HORIZONS if fit.family.survival else None
    for ranges in (fit.ranges, TRIAL):
        assert repr(rp.nomogram(model, horizons, ranges=ranges)) == repr(chart)


def test_a_published_model_needs_only_the_ranges_of_its_numbers():
    coef = {"rcs(age, 3)age": 0.03, "rcs(age, 3)age'": 0.01, "log(bili)": 1, "sexf": -0.4}
    model = rp.CoxModel(coef, {3: 0.9, 5: 0.8}, 2.0, knots={"age": [35, 50, 65]}, levels={"sex": ["m", "f"]})
    chart = rp.nomogram(model, ranges={"age": (25, 80), "bili": (0.3, 28)})
    np.testing.assert_allclose(chart.risk(chart.points(TRIAL).total), model.predict(TRIAL, horizon=[3, 5]))
    with pytest.raises(rp.InputError, match="needs that of 'bili'"):
        rp.nomogram(model, ranges={"age": (25, 80)})


def test_the_ranges_settle_a_name_that_could_be_a_level():
    chart = rp.nomogram(rp.LogisticModel({"(Intercept)": 0, "sexf": -1}), ranges={"sex": ["m", "f"]})
    assert chart.points(pd.DataFrame({"sex": ["f", "m"]})).sex.tolist() == [0, 100]
    staged = rp.LogisticModel({"(Intercept)": 0, "factor(stage)2": 1, "factor(stage)3": 4, "factor(stage)4": 2})
    assert rp.nomogram(staged, ranges={"stage": (1, 4)}).table.points.tolist() == [0, 25, 100, 50]


def test_it_can_be_sent_to_a_worker():
    chart = fitted("cox")[1]
    assert pickle.loads(pickle.dumps(chart)).risk(90).equals(chart.risk(90))


def test_a_predictor_that_a_penalty_removed_has_no_points():
    fit = rp.logistic("death ~ age + log(bili) + sex", TRIAL)
    points = rp.nomogram(fit.model_with(fit.coef * [1, 0, 1, 0]), ranges=fit.ranges).points(TRIAL)
    assert points.total.equals(points.bili.rename("total")) and points.bili.max() == pytest.approx(100)


def test_a_predictor_that_only_chooses_a_line_has_no_points_of_its_own():
    points = fitted("rms")[1].points(TRIAL)
    assert list(points) == ["age", "sex", "albumin", "protime", "grade", "total"] and not points.sex.any()


def test_what_the_model_does_not_know_has_no_points():
    chart = fitted("empty cell")[1]
    assert len(chart.table.query("predictor == 'cell'")) == 5
    rows = pd.DataFrame({"cell": ["c", "c", "c"], "enlarged": [False, True, True], "age": [50, 50, None]})
    with pytest.warns(rp.RparityWarning, match="never saw"):
        assert chart.points(rows).total.isna().tolist() == [True, False, True]


def test_an_axis_stops_where_its_term_would_be_infinite():
    assert fitted("cox")[1].table.query("predictor == 'bili'").value.tolist()[:2] == [0.3, 2]


def test_a_stratum_whose_follow_up_is_too_short_has_no_risk():
    short = TRIAL[(TRIAL.sex == "f") | (TRIAL.time < 1500)]
    with pytest.warns(rp.RparityWarning, match="stratum 'm'"):
        chart = rp.nomogram(rp.cox(SURV + "age + strata(sex)", short), 1826)
    assert chart.risk(50).isna().iloc[0].to_dict() == {"Risk by 1826 (sex = m)": True, "Risk by 1826 (sex = f)": False}
    assert np.isfinite(chart.whole_points(short).accuracy).all(axis=None)


def test_follow_up_has_points_without_a_horizon_but_no_risks():
    fit, chart = fitted("cox")
    plain = rp.nomogram(fit)
    assert plain.points(TRIAL).equals(chart.points(TRIAL))
    with pytest.raises(rp.InputError, match="horizons="):
        plain.risk(100)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ranges": None}, "holds no ranges"),
        ({"ranges": 3}, "dict by column or a table"),
        ({"ranges": RANGES | {"age": (80, 30)}}, "the lower first"),
        ({"ranges": RANGES | {"age": 50}}, "two ends"),
        ({"ranges": RANGES | {"aeg": (1, 2)}}, "Did you mean 'age'"),
        ({"at": {"age": ["old"]}}, "number"),
        ({"at": {"age": [40]}}, "two ticks"),
        ({"at": [40]}, "dict by column"),
        ({"interact": {"age": [40]}}, "use at="),
        ({"labels": {"sex": "Sex"}}, "the model lacks"),
        ({"max_points": 0}, "above 0"),
        ({"horizons": 5}, "horizon"),
    ],
)
def test_a_mistake_names_its_option(options, message):
    with pytest.raises(rp.InputError, match=message) as caught:
        rp.nomogram(SMOKING, **{"ranges": RANGES} | options)
    assert caught.value.option in options


def test_a_model_that_has_no_nomogram_is_refused():
    logarithm = rp.LogisticModel({"(Intercept)": 0, "log(x)": 1})
    for make, message in [
        (lambda: rp.nomogram(TRIAL), "a fit or a model"),
        (lambda: rp.nomogram(rp.logistic("death ~ 1", TRIAL)), "no points"),
        (lambda: rp.nomogram(rp.logistic("death ~ I(status > 1)", TRIAL, separation="keep")), "infinite"),
        (lambda: rp.nomogram(rp.cox("Surv(time, status, cause = 2) ~ age", TRIAL)), "overstate"),
        (lambda: rp.nomogram(fitted("cox")[0], 5), "No event occurs"),
        (lambda: rp.nomogram(logarithm, ranges={"x": (0, 9)}), "'x'.*finite"),
        (lambda: rp.nomogram(logarithm, ranges={"x": (-1, 9)}), "'x'.*finite"),
    ]:
        with pytest.raises(rp.InputError, match=message):
            make()


@pytest.mark.parametrize("name", FITS)
def test_whole_points_cost_what_is_said(name):
    fit, chart = fitted(name)
    score = chart.whole_points(TRIAL)
    gaps = np.abs(score.predict(TRIAL).to_numpy() - predicted(fit, TRIAL))
    np.testing.assert_allclose(score.accuracy[["mean_error", "max_error"]].T, [gaps.mean(0), gaps.max(0)], atol=1e-12)
    assert score.points(TRIAL).total.isin(score.risks.index).all()
    if name == "numbers interact":
        assert score.accuracy.bound.isna().all()
    else:
        assert (score.accuracy.max_error <= score.accuracy.bound).all()
        assert (score.points(TRIAL) - chart.points(TRIAL)).drop(columns="total").abs().max(axis=None) < 0.75


def holds(text, x):
    """As a reader takes an interval of the table."""
    above, low, below, high = re.fullmatch(r"(>?)(\S+)(?: to (<?)(\S+))?", text).groups()
    return (x > float(low) if above else x >= float(low)) and (x < float(high) if below else x <= float(high or low))


def test_the_printed_intervals_give_each_patient_the_points_of_the_score():
    terms = "rcs(age, 4) + log(bili) + cut(albumin, c(1, 3, 3.5, 5)) + protime + I(protime > 11) + I(ast >= 93)"
    score = rp.nomogram(rp.logistic(f"death ~ {terms}", TRIAL), max_points=20).whole_points()
    points = score.points(TRIAL)
    for name, rows in score.table.groupby("predictor"):
        by_hand = [
            [own for text, own in zip(rows.value, rows.points, strict=True) if holds(text, x)] for x in TRIAL[name]
        ]
        assert by_hand == [[own] for own in points[name]]
    with pytest.warns(rp.RparityWarning, match="no points for age in 1 row"):
        assert score.points(TRIAL.head(1).assign(age=95)).total.isna().all()


@settings(max_examples=10, deadline=None)
@given(st.floats(0.01, 3), st.floats(-50, 50), st.floats(0.1, 500))
def test_the_longest_axis_has_all_points_whatever_the_units(slope, low, width):
    model = rp.LogisticModel({"(Intercept)": 1, "x": -slope})
    table = rp.nomogram(model, ranges={"x": (low, low + width)}).table
    np.testing.assert_allclose(table.points, np.linspace(100, 0, len(table)), atol=1e-7)
    ends = widened(low, low + width)
    assert low - width / 999 <= ends[0] <= low and low + width <= ends[1] <= low + width * 1.002


@pytest.mark.live
def test_ticks_are_those_of_r(r):
    random = np.random.default_rng(1)
    low = np.round(random.normal(size=300) * 10.0 ** random.integers(-1, 4, 300), 1)
    high = low + np.round(random.lognormal(2, 2, 300), 1) + 0.1
    found = r.run(
        "list(ticks = unlist(Map(function(a, b) pretty(c(a, b), 10), data$low, data$high)))",
        {"data": pd.DataFrame({"low": low, "high": high})},
    )
    np.testing.assert_allclose(np.concatenate([*map(pretty, low, high)]), found.value["ticks"].values, atol=1e-9)
