"""An elastic net as a model, its validation and plots, and the input that it refuses."""

import sys
from functools import cache

import numpy as np
import pandas as pd
import pytest

import pyimpl as rp
from pyimpl.lasso.paths import Net

TRIAL = rp.load_dataset("pbc").head(160).assign(dead=lambda rows: 1 * (rows.status == 2))
TERMS, SHORT = "age + log(bili) + albumin + factor(edema) + trt", {"n_folds": 4, "seed": 1, "n_lambdas": 12}
OUTCOMES = {"logistic": "dead", "cox": "Surv(time, dead)", "linear": "protime"}


def net(formula=f"dead ~ {TERMS}", data=TRIAL, **options):
    return rp.elastic_net(formula, data, **SHORT | options)


@cache
def fitted(kind):
    return net(f"{OUTCOMES[kind]} ~ {TERMS}")


def horizon(kind):
    return {"horizon": 2000} if kind == "cox" else {}


@pytest.mark.parametrize("kind", OUTCOMES)
def test_a_saved_model_predicts_the_same_from_the_kept_terms_alone(kind, tmp_path):
    fit = fitted(kind).at(fitted(kind).lambdas[1])
    assert "trt" not in fit.selected
    fit.save(tmp_path / "net.json")
    found = rp.load_model(tmp_path / "net.json").predict(TRIAL.drop(columns="trt"), **horizon(kind))
    np.testing.assert_allclose(found, fit.predict(**horizon(kind)), rtol=1e-12)


def test_the_baseline_is_that_of_the_shrunken_predictor():
    fit = net(f"Surv(time, dead) ~ {TERMS}", ties="breslow").at("1se")
    hazard, times = np.exp(fit.linear_predictor()), TRIAL.time[(TRIAL.dead == 1) & (TRIAL.time <= 2000)]
    baseline = sum(1 / hazard[TRIAL.time >= time].sum() for time in times)
    np.testing.assert_allclose(fit.predict(horizon=2000), 1 - np.exp(-baseline * hazard), rtol=1e-10)


@pytest.mark.parametrize("kind", ["logistic", "cox"])
def test_a_nomogram_has_the_kept_terms_and_the_fits_predictor(kind):
    fit = fitted(kind).at("1se")
    points = rp.nomogram(fit, *horizon(kind).values()).points(TRIAL)
    assert "trt" not in points
    assert np.corrcoef(points["total"], fit.linear_predictor())[0, 1] == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize(
    "ask",
    [
        lambda fit: fit.se,
        lambda fit: fit.likelihood_ratio,
        lambda fit: fit.predict_interval(TRIAL),
        lambda fit: fit.residuals("dfbeta"),
        rp.anova,
    ],
)
def test_inference_that_ignores_the_selection_is_refused(ask):
    with pytest.raises(rp.InputError, match="no standard errors"):
        ask(fitted("cox"))


def test_validation_keeps_every_copy_of_a_patient_in_one_fold(monkeypatch):
    fit, lines, paths = fitted("logistic"), [], Net.paths
    monkeypatch.setattr(Net, "paths", lambda self, counts: lines.extend(counts) or paths(self, counts))
    rp.validate(fit, n_boot=3, seed=1, n_jobs=1)
    samples = [own for own in np.reshape(lines, (-1, 5, len(TRIAL))) if own[0].max() > 1]
    assert len(samples) == 3
    for sample, *training in samples:
        held_out = sample - np.array(training)
        assert ((held_out == 0) | (held_out == sample)).all()
        assert (held_out.sum(axis=0) == sample).all()


def test_a_chosen_lambda_is_chosen_again_even_if_it_is_given_as_a_number():
    fit = fitted("logistic")
    by_rule, by_number, fixed = (
        rp.instability(fit.at(choice), 3, 1).replicates for choice in ("1se", fit.lambda_1se, fit.lambda_1se * 1.000001)
    )
    assert by_rule.equals(by_number)
    assert (by_rule - fixed).abs().to_numpy().max() > 0.01


def test_the_plots_show_the_fits_numbers():
    fit = fitted("cox")
    curve = fit.plot()
    np.testing.assert_allclose(curve.lines[0].get_xydata().astype(float).T, [np.log(fit.lambdas), fit.path["cv_mean"]])
    marks = [line.get_xdata()[0] for line in curve.lines if line.get_label().startswith("lambda")]
    np.testing.assert_allclose(np.exp(marks), [fit.lambda_min, fit.lambda_1se])
    path = fit.plot_path(n_labels=1)
    assert [text.get_text() for text in path.texts] == ["log(bili)"]
    np.testing.assert_allclose(path.lines[1].get_ydata(), fit.coef_at().loc["log(bili)"])
    spread = rp.instability(fit, 2, 1, horizon=2000)
    np.testing.assert_allclose(spread.plot().collections[0].get_offsets()[:, 1], spread.replicates.to_numpy().ravel())


@pytest.mark.parametrize(
    ("column", "why"), [(3.0, "constant"), (2 - 12 * TRIAL.age, "a copy of age")], ids=["constant", "copy"]
)
def test_a_column_that_adds_nothing_is_dropped_by_name(column, why):
    with pytest.warns(rp.RparityWarning, match="Dropped 'extra"):
        fit = net(f"dead ~ {TERMS} + extra", TRIAL.assign(extra=column))
    assert fit.dropped == {"extra": why}
    np.testing.assert_allclose(fit.predict(), fitted("logistic").predict(), rtol=1e-6)


def test_a_collinear_column_is_named():
    with pytest.warns(rp.RparityWarning, match="'extra' can be computed from"):
        net(f"dead ~ {TERMS} + extra", TRIAL.assign(extra=TRIAL.age + TRIAL.albumin))


def test_a_fold_without_events_is_named():
    folds = np.where(TRIAL.dead == 1, np.arange(160) % 3, np.arange(160) % 4)
    with pytest.warns(rp.RparityWarning, match="Fold 3 has no events"):
        net(folds=folds)
    with pytest.raises(rp.InputError, match=r"Fold 3 has no events.*no AUC"):
        net(folds=folds, measure="auc")
    with pytest.raises(rp.InputError, match="Without fold 0, the rows have no events"):
        net(f"Surv(time, dead) ~ {TERMS}", folds=np.where(TRIAL.dead == 1, 0, folds))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"formula": "dead ~ age + id"}, "'id' looks like an identifier"),
        ({"formula": "dead ~ age + code", "data": TRIAL.assign(code=TRIAL.id.map("P{}".format))}, "'code' looks like"),
        ({"data": TRIAL.assign(albumin=np.nan)}, "albumin"),
        ({"formula": TRIAL[["age", "bili"]].assign(empty=np.nan), "data": TRIAL.dead}, "empty"),
        ({"formula": f"status ~ {TERMS}"}, "must have two values"),
        ({"formula": "Surv(time / 2, time, dead) ~ age + bili"}, "stay in one fold"),
        ({"alpha": 2}, "alpha must be"),
        ({"n_folds": 2}, "3 or more"),
        ({"n_folds": 200}, "more than the 160 rows"),
        ({"measure": "C"}, "measure"),
        ({"penalty_factor": {"ag": 0}}, "no term"),
        ({"penalty_factor": [1, 2]}, "2 values, for 6 columns"),
        ({"penalty_factor": [0] * 6}, "No column has a penalty"),
        ({"control": {"thresh": 1e-9}}, "needs like="),
        ({"folds": np.arange(160) % 4, "cluster": np.arange(160) // 2}, "in different folds"),
    ],
)
def test_bad_input_is_refused_with_its_cause(options, message):
    with pytest.raises(rp.InputError, match=message):
        net(**options)


def test_an_empty_column_is_named_among_many():
    x = pd.DataFrame(np.random.default_rng(1).normal(size=(160, 30))).add_prefix("g").assign(g20=np.nan)
    with pytest.raises(rp.InputError, match="g20"):
        net(x, TRIAL.dead)


def test_like_glmnet_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "glmnet", None)
    with pytest.raises(rp.InputError, match=r"\[glmnet\]"):
        net(like="glmnet")
