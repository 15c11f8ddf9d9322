"""Updating asks the family; and the shortcuts of a forward selection change nothing."""

import numpy as np
import pandas as pd
import pytest

import pyimpl as rp
from pyimpl.core.plans import make_plan
from pyimpl.core.resampling import ones
from pyimpl.kernels.binomial import LikeLrm
from pyimpl.kernels.newton import Rule, maximise
from pyimpl.kernels.penalty import Penalised
from pyimpl.regression.family import RowFamily
from pyimpl.regression.fit import Fit
from pyimpl.regression.location_scale import Weibull
from pyimpl.updating import forward

pytestmark = pytest.mark.filterwarnings("ignore::pyimpl.core.errors.RparityWarning")

SURV, TERMS = "Surv(time, death)", "age + bili + albumin + protime"


class LogTime(Weibull):
    """A family with a further parameter, of which updating knows nothing."""

    kind, equation, model = "log time", "log T = LP + scale W", RowFamily.model


@pytest.fixture(scope="module", params=["ordinal", "log time"])
def case(request, pbc):
    if request.param == "ordinal":
        return lambda terms, rows: rp.proportional_odds(f"stage ~ {terms}", rows), "stage", None
    return lambda terms, rows: Fit.of(LogTime, f"{SURV} ~ {terms}", rows), SURV, 2000


def test_each_step_is_a_fit_of_the_family(pbc, case):
    (fit, outcome, horizon), new = case, pbc[150:]
    old = fit(TERMS, pbc[:150])
    ladder = rp.update_ladder(old, outcome, new, horizon, 5, 1, add="hepato")
    new = new.assign(LP=old.linear_predictor(new))
    for step, terms in {
        "intercept": "offset(LP)",
        "recalibrate": "LP",
        "refit": TERMS,
        "extend": "LP + hepato",
    }.items():
        own, update = fit(terms, new), ladder.updates[step]
        np.testing.assert_allclose(update.model.predict(new, horizon=horizon), own.predict(horizon=horizon), rtol=1e-5)
        assert update.deviance == pytest.approx(own.deviance)
    assert ladder.performance.corrected.notna().all() and "of the kind" in repr(ladder)
    top = old.predict(new, horizon=horizon)
    np.testing.assert_allclose(ladder.risks.original, top if horizon else top[[3, 4]].sum(axis=1))


def test_a_model_is_kept_in_its_own_rows(pbc, case):
    fit, outcome, horizon = case
    old = fit(TERMS, pbc)
    kept = rp.update(old, outcome, pbc, "closed_test")
    assert kept.step == "original" and kept.deviance == pytest.approx(old.deviance)
    shrunk = rp.update(old, outcome, pbc, "extend", add="I(id > 100)", shrink=True)
    assert shrunk.deviance <= old.deviance + 1e-6 and shrunk.shrinkage < 1
    for combine in (rp.stack_models, rp.average_models):
        both = combine([old, fit("age", pbc)], outcome, pbc)
        risks = getattr(both, "model", both).predict(pbc, horizon=horizon)
        np.testing.assert_allclose(risks, old.predict(horizon=horizon), atol=1e-4)


def test_what_a_family_cannot_do_is_refused(pbc):
    old = rp.proportional_odds(f"stage ~ {TERMS}", pbc)
    for message, option, call in [
        ("method must be one of", "method", lambda: rp.update(old, "stage", pbc, "correction")),
        ("the model's levels", "outcome", lambda: rp.update(old, "stage", pbc[pbc.stage > 1])),
        ("not a Surv", "outcome", lambda: rp.update(old, SURV, pbc)),
        ("for a Cox model", "ties", lambda: rp.update(old, "stage", pbc, ties="breslow")),
        ("no standard error", "models", lambda: rp.pool_models([old], "stage", pbc)),
        ("logistic model", "model", lambda: rp.dynamic_logistic(old, "death", pbc)),
    ]:
        with pytest.raises(rp.InputError, match=message) as error:
            call()
        assert error.value.option == option


@pytest.mark.parametrize(
    ("fit", "outcome", "horizon"),
    [(rp.cox, SURV, 2000), (rp.logistic, "death", None), (rp.proportional_odds, "stage", None)],
)
def test_a_selection_is_that_of_fitting_every_term(pbc, monkeypatch, fit, outcome, horizon):
    old = fit(f"{outcome} ~ {TERMS} + sex + factor(edema)", pbc[::2])
    options = {"steps": ["revise", "extend"], "alpha": 0.2, "add": "ast + alk.phos + hepato", "select": True}

    def performance():
        return rp.update_ladder(old, outcome, pbc[1::2], horizon, 12, 1, base="intercept", **options).performance

    quick, ceilings = performance(), forward._Selection.ceilings
    monkeypatch.setattr(forward._Selection, "ceilings", lambda *given: np.where(ceilings(*given) < 0, -1, np.inf))
    pd.testing.assert_frame_equal(quick, performance(), rtol=1e-9)


def test_a_fit_that_runs_away_from_0_is_started_from_the_old_model(pbc):
    """In this resample, coxph overshoots for the rare level of edema, and gives it no estimate."""
    rows, terms = pbc.dropna(subset=["copper", "platelet"]), "copper + protime + albumin + factor(edema)"
    old = rp.cox(f"{SURV} ~ bili + alk.phos + age + sex + ast + platelet + {terms}", rows[::2])
    new = rows[1::2].iloc[next(make_plan("boot", len(rows[1::2]), 41, 1).blocks()).rows[40]]
    revised = rp.update(old, SURV, new, "revise", terms=terms)
    new = new.assign(LP=revised.model.linear_predictor(new).to_numpy())
    assert rp.cox(f"{SURV} ~ offset(LP) + {terms}", new).score.statistic < 1e-8


def test_rolling_updates_are_the_same_in_workers():
    model, cohort = rp.LogisticModel({"(Intercept)": -1, "nodes": 0.2}), rp.load_dataset("rotterdam")
    one, two = (rp.rolling_update(model, "death", cohort, entry="year", every=4, n_jobs=jobs) for jobs in (None, 2))
    assert one.table.equals(two.table) and one.risks.equals(two.risks)


def test_at_a_penalised_maximum_the_score_balances_the_penalty(pbc):
    likelihood, x = LikeLrm(pbc.death.to_numpy() == 1), np.column_stack([np.ones(len(pbc)), pbc.bili, pbc.albumin])
    objective = likelihood.objective(likelihood.predictors(x), np.tile(ones(len(x)), (3, 1)), None)
    precision = np.array([0, 10, 1e4])[:, None, None] * np.diag([0, 1, 1])
    found = maximise(Penalised(objective, precision), np.zeros((3, 3)), Rule())
    score, information, *_ = objective.at(found.coef).derivatives()
    np.testing.assert_allclose(score, (precision @ found.coef[..., None])[..., 0], atol=1e-7)
    np.testing.assert_allclose(found.covariance, np.linalg.inv(information + precision), atol=1e-12)
