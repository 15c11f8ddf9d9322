"""The identities of the ladders, and what they refuse."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

import pyimpl as rp
from benchmarks.closed_test_level import CURVE, FIVE_YEARS, STRATIFIED, YEARLY, cohort, share_kept
from conformance.cases.strategies import trials

SLOPES = {"age": 0.02, "log(bili)": 1.2, "protime": 0.1}
LOGISTIC = rp.LogisticModel({"(Intercept)": -3, **SLOPES})
COX = rp.CoxModel(SLOPES, {2000: 0.7}, 2.5)
SURV = "Surv(time, death)"
both_kinds = pytest.mark.parametrize(("model", "outcome"), [(LOGISTIC, "y"), (COX, SURV)], ids=["logistic", "cox"])


@pytest.fixture(scope="module")
def trial(pbc):
    return pbc.assign(y=pbc.death)


def attempt(model, outcome, data, method, **options):
    """Generated cohorts can have separation, or one class only."""
    try:
        return rp.update(model, outcome, data, method, **options)
    except rp.InputError as error:
        if not any(cause in str(error) for cause in ("infinite", "one class", "no events")):
            raise
        reject()


@given(data=trials(), steepness=st.sampled_from([1, 20]))
def test_after_an_intercept_update_the_mean_risk_is_the_event_rate(data, steepness):
    updated = attempt(rp.LogisticModel(steepness * LOGISTIC.coef), "y", data, "intercept").model
    assert updated.predict(data).mean() == pytest.approx(data.y.mean(), abs=1e-7)


@given(data=trials())
def test_intercept_and_recalibration_leave_the_auc_as_it_was(data):
    results = [attempt(LOGISTIC, "y", data, method) for method in ("correction", "intercept", "recalibrate")]
    if results[-1]["slope"].value <= 0:
        reject()
    models = [LOGISTIC, *(result.model for result in results)]
    ranks = [model.linear_predictor(data).round(11).rank() for model in models]
    assert len({rp.roc(data.y, rank).auc.value for rank in ranks}) == 1


@both_kinds
@settings(max_examples=12)
@given(data=trials())
def test_revision_runs_from_recalibration_to_refit_and_deviance_never_rises(model, outcome, data):
    steps = [("intercept", {}), ("recalibrate", {}), *(("revise", {"alpha": alpha}) for alpha in (0, 0.3, 1))]
    steps += [("refit", {}), ("extend", {"add": "albumin", "base": "refit"})]
    results = [attempt(model, outcome, data, method, **options) for method, options in steps]
    assert (np.diff([result.deviance for result in results]) < 1e-6).all()
    assert results[2].model.coef.equals(results[1].model.coef)
    np.testing.assert_allclose(results[4].model.coef, results[5].model.coef, rtol=1e-6, atol=1e-8)


@both_kinds
def test_the_last_of_a_linear_predictors_own_terms_is_aliased(trial, model, outcome):
    result = rp.update(model, outcome, trial, "revise", terms=list(SLOPES))
    assert result.to_frame().estimate.isna().tolist()[-3:] == [False, False, True]
    np.testing.assert_allclose(result.model.coef, rp.update(model, outcome, trial, "refit").model.coef, rtol=1e-9)


@both_kinds
def test_shrinkage_lies_between_recalibration_and_refit(trial, model, outcome):
    low, high = (
        rp.update(model, outcome, trial, method).model.coef[list(SLOPES)] for method in ("recalibrate", "refit")
    )
    result = rp.update(model, outcome, trial, "refit", shrink=True)
    assert result.shrinkage == pytest.approx(1 - result.test.df / result.test.statistic)
    np.testing.assert_allclose(result.model.coef[list(SLOPES)], low + result.shrinkage * (high - low))


def test_a_model_needs_no_update_in_its_own_data(trial):
    fit = rp.logistic("y ~ rcs(age, 3) + sex * log(bili)", trial)
    result = rp.update(fit, trial.y, trial, "closed_test")
    assert result.step == "original"
    np.testing.assert_allclose(rp.update(fit, "y", trial).to_frame().estimate, [0, 1], atol=1e-7)
    weibull = rp.update(rp.weibull(f"{SURV} ~ age + log(bili)", trial), SURV, trial, "weibull")
    np.testing.assert_allclose(weibull.to_frame().estimate, [0, -1, 1], atol=1e-7)
    assert weibull.test.statistic == pytest.approx(0, abs=1e-7)


@pytest.mark.parametrize("method", ["means", "baseline", "recalibrate", "revise", "refit"])
def test_shifting_a_covariate_or_the_centre_changes_no_updated_risk(trial, method):
    far, shifted = rp.CoxModel(SLOPES, {2000: 0.7}, 0), trial.assign(age=trial.age + 1e5)
    risks = [rp.update(m, SURV, d, method).model.predict(d, horizon=2000) for m, d in ((COX, trial), (far, shifted))]
    np.testing.assert_allclose(*risks, rtol=1e-8)


def test_a_predictor_that_is_not_selected_is_not_needed_later(trial):
    model = rp.update(LOGISTIC, "y", trial, "extend", add=["trt", "log(ast)"], select=True, alpha=1e-9).model
    assert model.predict(trial[["age", "bili", "protime"]]).notna().all()


def test_a_new_predictor_that_adds_nothing_is_collinear(trial):
    with pytest.warns(rp.RparityWarning, match="cannot estimate 'site'"):
        model = rp.update(COX, SURV, trial.assign(site=1), "extend", add="site + albumin").model
    assert model.coef.isna().tolist() == [False, False, False, True, False]


def test_a_level_that_the_new_data_lack_survives_recalibration_but_not_a_refit(trial):
    fit, women = rp.logistic("y ~ sex + age", trial), trial[trial.sex == "f"]
    assert rp.update(fit, "y", women).model.predict(trial).notna().all()
    with pytest.warns(rp.RparityWarning, match="cannot estimate 'sexf'"):
        refitted = rp.update(fit, "y", women, "refit").model
    np.testing.assert_allclose(refitted.predict(women), rp.logistic("y ~ age", women).predict())
    with pytest.raises(rp.InputError, match="unseen level 'm'"):
        refitted.predict(trial)


@pytest.mark.parametrize(
    ("model", "outcome", "options", "message"),
    [
        (SLOPES, "y", {}, "A LogisticModel, a CoxModel or a fit"),
        (LOGISTIC, "y", {"method": "weibull"}, "For a logistic model, method must be"),
        (LOGISTIC, "yy", {}, "Did you mean 'y'"),
        (LOGISTIC, "status", {}, "two values"),
        (LOGISTIC, "sex", {}, "positive="),
        (LOGISTIC, SURV, {}, "binary outcome"),
        (LOGISTIC, [0, 1], {}, "different lengths"),
        (LOGISTIC, pd.Series(np.arange(312) % 2, range(1, 313)), {}, "different pandas indexes"),
        (LOGISTIC, "y", {"add": "sex"}, "add= has no effect"),
        (LOGISTIC, "y", {"shrink": True}, "shrink= has no effect"),
        (LOGISTIC, "y", {"method": "extend"}, "needs the new predictors"),
        (LOGISTIC, "y", {"method": "extend", "add": "age"}, "already"),
        (LOGISTIC, "y", {"method": "extend", "add": "chol"}, "28 in chol"),
        (LOGISTIC, "y", {"method": "extend", "add": "death"}, "'death' is infinite"),
        (LOGISTIC, "y", {"method": "revise", "terms": "sex"}, "does not use 'sex'"),
        (LOGISTIC, "y", {"method": "revise", "alpha": 5}, "from 0 to 1"),
        (rp.LogisticModel({"(Intercept)": 0}), "y", {}, "no slope"),
        (COX, "y", {}, "needs a Surv"),
        (COX, "Surv(time, 0 * death)", {}, "no events"),
        (COX, SURV, {"method": "weibull"}, "whole baseline curve"),
        (COX, SURV, {"method": "risk_groups", "horizon": 1000}, "cannot predict at 1000"),
        (COX, SURV, {"method": "risk_groups", "n_groups": 60}, "has no event by 2000"),
        (rp.CoxModel({"hepato": 1}, {2000: 0.7}, 0), SURV, {"method": "risk_groups"}, "too tied"),
    ],
)
def test_update_refuses(trial, model, outcome, options, message):
    with pytest.raises(rp.InputError, match=message):
        rp.update(model, outcome, trial, **options)


def test_competing_risks_are_refused(trial):
    with pytest.raises(rp.InputError, match="competing risks"):
        rp.update(COX, rp.Surv(trial.time, trial.status, cause=2), trial)


@both_kinds
def test_the_table_has_the_measures_of_evaluate(trial, model, outcome):
    ladder = rp.update_ladder(model, outcome, trial, n_boot=0, add="albumin")
    assert ladder.performance.apparent.notna().all()
    for step in ("original", "recalibrate"):
        ours = ladder.performance.apparent[step]
        theirs = rp.evaluate(ladder.outcome, ladder.risks[step], horizon=ladder.horizon, n_boot=0).to_frame().estimate
        np.testing.assert_allclose(ours, theirs[ours.index], atol=1e-8)
    assert ladder.to_frame().loc["extend", "coef albumin"] == ladder.updates["extend"].model.coef["albumin"]
    assert ladder.model is ladder.updates["closed_test"].model
    assert len(ladder.figure().axes) == len(ladder.steps)
    lines, names = (overlaid := ladder.plot()).get_legend_handles_labels()
    assert {"Original model", "Full refit", "Closed test"} <= set(names)
    assert len({(line.get_color(), line.get_linestyle()) for line in lines}) == len(names)
    assert not any(band.get_paths() for band in overlaid.collections)
    assert ladder.chosen in repr(ladder)


def test_a_refit_on_noise_looks_calibrated_until_it_is_corrected():
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.normal(size=(150, 8))).add_prefix("x")
    model = rp.LogisticModel({"(Intercept)": 0, **dict.fromkeys(data, 0.2)})
    ladder = rp.update_ladder(model, rng.random(150) < 0.5, data, n_boot=60, seed=1, steps=["refit"])
    slope = ladder.performance.loc["refit", "calibration_slope"]
    assert slope.apparent == pytest.approx(1) and slope.corrected < 0.65


def test_the_seed_is_recorded_and_blocks_change_nothing(trial, monkeypatch):
    first = rp.update_ladder(COX, SURV, trial, n_boot=6, shrink=True, n_groups=2)
    monkeypatch.setattr("pyimpl.core.plans._BLOCK_CELLS", len(trial))
    with np.errstate(invalid="ignore"):
        again = rp.update_ladder(COX, SURV, trial, n_boot=6, shrink=True, n_groups=2, seed=first.seed)
    np.testing.assert_allclose(again.performance.corrected, first.performance.corrected, rtol=1e-9)


def test_a_step_that_the_data_cannot_support_is_left_out_unless_it_is_named(trial):
    data = trial.assign(protime=1.0 * (trial.y == 1) * (trial.age > 60))
    with pytest.warns(rp.RparityWarning, match="is left out"):
        ladder = rp.update_ladder(LOGISTIC, "y", data, n_boot=3, seed=1)
    assert {"refit", "closed_test"} <= set(ladder.skipped) and "recalibrate" in ladder.updates
    with pytest.raises(rp.InputError, match="'protime' is infinite"):
        _ = ladder.model
    with pytest.raises(rp.InfiniteEstimateError, match="In the step 'refit'"):
        rp.update_ladder(LOGISTIC, "y", data, steps=["refit"])


def test_resamples_without_an_event_are_counted(trial):
    data = pd.concat([trial[trial.y == 0].head(20), trial[trial.y == 1].head(1)])
    with pytest.warns(rp.RparityWarning, match="replicates failed"):
        ladder = rp.update_ladder(LOGISTIC, "y", data, n_boot=30, seed=1, steps=["intercept"])
    assert ladder.performance.n["intercept", "brier"] == 30 - ladder.n_failed < 30


@pytest.mark.parametrize("model", [CURVE, FIVE_YEARS, YEARLY, STRATIFIED], ids=["curve", "horizon", "steps", "strata"])
def test_the_closed_test_keeps_a_cox_model_only_if_its_baseline_is_right(model):
    assert share_kept(model, partial(cohort, n=400), 40) >= 0.85
    assert share_kept(model, partial(cohort, n=400, ratio=2), 10) == 0


@pytest.mark.parametrize("center", [-2000, -10, 10, 2000])
def test_a_baseline_that_is_far_off_is_rejected(trial, center):
    assert rp.update(rp.CoxModel(SLOPES, {2000: 0.7}, center), SURV, trial, "baseline").test.p_value < 1e-20


def test_a_cox_model_is_kept_in_its_own_data_unless_its_baseline_cannot_be_tested(trial):
    fit = rp.cox(f"{SURV} ~ age + log(bili) + strata(sex)", trial)
    ladder = rp.update_ladder(fit, SURV, trial, horizon=2000, n_boot=0, steps=["closed_test"])
    assert ladder.chosen == "original" and ladder.model is ladder.original
    assert ladder.updates["closed_test"].test.statistic == pytest.approx(0, abs=1e-8)
    later = rp.CoxModel(rp.cox(f"{SURV} ~ age", trial).coef, {9000: 0.2}, 2)
    assert rp.update(later, SURV, trial, "closed_test").details.index.tolist() == ["refit against baseline"]


@both_kinds
def test_resamples_with_no_finite_estimate_are_left_out_of_their_step(trial, model, outcome):
    # One of the two rows has the event, and the other outlives it.
    data, stream = trial.assign(rare=1 * trial.id.isin([2, 4])), rp.RandomStream(1)
    drawn = [np.isin([1, 3], stream.indices(312, replace=True)).tolist() for _ in range(30)]
    with pytest.warns(rp.RparityWarning, match="for 'New predictors'"):
        ladder = rp.update_ladder(model, outcome, data, n_boot=30, seed=1, steps=["refit", "extend"], add="rare")
    separated = drawn.count([True, False]) + drawn.count([False, True]) * (model is LOGISTIC)
    assert ladder.n_diverging == {"extend": separated}
    assert ladder.performance.n["extend", "brier"] == 30 - separated - drawn.count([False, False])
    assert ladder.performance.n["refit", "brier"] == 30


@both_kinds
def test_the_original_model_has_limits_and_no_optimism(trial, model, outcome):
    ladder = rp.update_ladder(model, outcome, trial, n_boot=40, seed=1, steps=["recalibrate"])
    assert ladder.performance.loc["original"].eval("lower < apparent == corrected < upper").all()
    assert "The original model, with 95% limits" in repr(ladder)
