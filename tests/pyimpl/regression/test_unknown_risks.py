"""A risk that the data cannot give is NaN or refused: from a fit, from its file, and from all that builds on it."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyimpl as rp

SURV = "Surv(rfstime, status)"
TERMS = "age + factor(grade) * factor(hormon)"
FAMILIES = {
    "logistic": (lambda data: rp.logistic(f"status ~ {TERMS}", data), {}),
    "lrm": (lambda data: rp.logistic(f"status ~ {TERMS}", data, like="lrm"), {}),
    "no intercept": (lambda data: rp.logistic(f"status ~ 0 + {TERMS}", data), {}),
    "cox": (lambda data: rp.cox(f"{SURV} ~ {TERMS} + strata(meno)", data), {"horizon": 1000}),
    "weibull": (lambda data: rp.weibull(f"{SURV} ~ {TERMS} + offset(size / 100)", data), {"horizon": 1000}),
}


@pytest.fixture(scope="module")
def gbsg():
    return rp.load_dataset("gbsg")


@pytest.fixture(scope="module")
def cell(gbsg):
    return (gbsg.grade == 3) & (gbsg.hormon == 1)


def unknown(model, data, **options):
    with pytest.warns(rp.RparityWarning, match="never saw|Follow-up ends before"):
        return np.isnan(model.predict(data, **options).to_numpy()).reshape(len(data), -1).all(axis=1).tolist()


def reloaded(model, folder):
    model.save(folder / "model.json")
    return rp.load_model(folder / "model.json")


@pytest.mark.parametrize(("fitter", "options"), FAMILIES.values(), ids=FAMILIES)
@pytest.mark.parametrize(("grade", "hormon"), [(3, 1), (1, 0), (2, 0), (1, 1)])
def test_only_the_cell_that_the_fit_never_saw_has_no_risk(gbsg, tmp_path, fitter, options, grade, hormon):
    empty = (gbsg.grade == grade) & (gbsg.hormon == hormon)
    fit = fitter(gbsg[~empty])
    for model in (fit, fit.model, reloaded(fit, tmp_path)):
        assert unknown(model, gbsg, **options) == empty.tolist()
        np.testing.assert_allclose(model.predict(gbsg[~empty], **options), fit.predict(**options), rtol=1e-10)
    assert reloaded(fit, tmp_path).to_json() == fit.model.to_json()


def test_an_ordinal_fit_has_no_probabilities_in_an_empty_cell(gbsg, cell):
    data = gbsg.assign(burden=np.digitize(gbsg.nodes, [2, 5]))
    assert unknown(rp.proportional_odds(f"burden ~ {TERMS}", data[~cell]), data) == cell.tolist()


@settings(max_examples=20)
@given(scale=st.sampled_from([1e-8, 1, 1e8]), shift=st.sampled_from([0, 1e4]), weight=st.floats(0.1, 5))
def test_a_sum_of_terms_predicts_wherever_it_holds(gbsg, scale, shift, weight):
    data = gbsg.assign(a=scale * (gbsg.age + shift), total=scale * (gbsg.age + shift + weight * gbsg.nodes))
    fit = rp.cox(f"{SURV} ~ a + nodes + total", data[data.age < 50])
    assert fit.predict(data, horizon=1000).notna().all()
    assert all(unknown(fit, data.assign(nodes=data.nodes + 1), horizon=1000))


def test_rows_that_leave_before_the_first_event_do_not_fill_a_cell(gbsg, cell):
    data = gbsg.assign(rfstime=gbsg.rfstime.mask(cell, 1), status=gbsg.status.mask(cell, 0))
    fit = rp.cox(f"{SURV} ~ {TERMS}", data)
    assert unknown(fit, data, horizon=1000) == cell.tolist()
    assert fit.residuals().notna().all()


def test_a_term_that_is_constant_in_each_stratum_must_be_so_in_new_rows(gbsg):
    fit = rp.cox(f"{SURV} ~ age + hormon + strata(arm)", gbsg.assign(arm=gbsg.hormon))
    assert unknown(fit, gbsg.assign(arm=0), horizon=1000) == (gbsg.hormon == 1).tolist()


@pytest.mark.parametrize("outcome", ["status", SURV])
def test_what_is_built_on_a_fit_keeps_its_empty_cell(gbsg, cell, tmp_path, outcome):
    fitter, options = (rp.logistic, {}) if outcome == "status" else (rp.cox, {"horizon": 1000})
    seen = gbsg[~cell]
    fit, other = fitter(f"{outcome} ~ {TERMS}", seen), fitter(f"{outcome} ~ nodes", seen)
    methods = ["correction"] if outcome == "status" else ["means", "weibull", "risk_groups"]
    models = [rp.update(fit, outcome, seen, method, **options).model for method in [*methods, "recalibrate", "revise"]]
    models += [rp.shrink(fit, 0.9).model, rp.stack_models([other, fit], outcome, seen).model]
    models += [rp.update(fit, outcome, seen, "extend", add="nodes").model]
    with pytest.warns(rp.RparityWarning, match="cannot estimate"):
        models.append(rp.update(fitter(f"{outcome} ~ {TERMS}", gbsg), outcome, seen, "refit").model)
    for model in [*(reloaded(model, tmp_path) for model in models), rp.average_models([other, fit], outcome, seen)]:
        assert unknown(model, gbsg, **options) == cell.tolist()


def test_an_update_needs_the_old_risks_unless_it_is_a_refit(gbsg, cell):
    fit = rp.logistic(f"status ~ {TERMS}", gbsg[~cell])
    with pytest.raises(rp.InputError, match=f"{cell.sum()} in the model's risk"):
        rp.update(fit, "status", gbsg)
    assert rp.update(fit, "status", gbsg, nan_policy="omit").n_omitted == cell.sum()
    refitted = rp.update(fit, "status", gbsg, "refit").model
    np.testing.assert_allclose(refitted.predict(gbsg), rp.logistic(f"status ~ {TERMS}", gbsg).predict())


def test_a_file_with_collinear_terms_and_no_relations_gives_its_risks_with_a_warning(gbsg, cell, tmp_path):
    fit = rp.logistic(f"status ~ {TERMS}", gbsg[~cell])
    record = json.loads(fit.model.to_json())
    del record["relations"]
    (tmp_path / "model.json").write_text(json.dumps(record))
    with pytest.warns(rp.RparityWarning, match="does not say why"):
        model = rp.load_model(tmp_path / "model.json")
    np.testing.assert_allclose(model.predict(gbsg[~cell]), fit.predict(), rtol=1e-12)


def test_a_level_that_is_refused_anyway_needs_no_relation(gbsg, tmp_path):
    data = gbsg.assign(grade=pd.Categorical(gbsg.grade, [1, 2, 3, 4]))
    record = json.loads(rp.cox(f"{SURV} ~ grade", data).model.to_json())
    del record["relations"]
    (tmp_path / "model.json").write_text(json.dumps(record))
    assert rp.load_model(tmp_path / "model.json").predict(data, horizon=1000).notna().all()


@pytest.mark.parametrize(
    "change", [{"term": "other"}, {"weights": {"age": "1"}}, {"constants": {}}, {"tolerance": -1}, {"slack": 1}]
)
def test_a_damaged_relation_is_refused(gbsg, cell, tmp_path, change):
    record = json.loads(rp.logistic(f"status ~ {TERMS}", gbsg[~cell]).model.to_json())
    record["relations"][0] |= change
    (tmp_path / "model.json").write_text(json.dumps(record))
    with pytest.raises(rp.InputError, match=r"relation|no field"):
        rp.load_model(tmp_path / "model.json")


@pytest.fixture(scope="module")
def short():
    """Follow-up ends at 1 in the stratum g = 1, and at 10 in the other."""
    rng = np.random.default_rng(1)
    x, group = rng.normal(size=600), np.arange(600) % 2
    time, end = rng.exponential(5 * np.exp(-0.5 * x)), np.where(group, 1, 10)
    return pd.DataFrame({"x": x, "g": group, "t": np.minimum(time, end), "e": time <= end})


@pytest.mark.parametrize("like", ["coxph", "cph"])
def test_there_is_no_risk_past_the_follow_up_of_a_stratum(short, tmp_path, like):
    fit = rp.cox("Surv(t, e) ~ x + strata(g)", short, like=like)
    updated = [rp.update(fit, "Surv(t, e)", short, method).model for method in ("baseline", "weibull", "refit")]
    for model in (fit, reloaded(fit, tmp_path), rp.shrink(fit, 0.9).model, *updated):
        assert unknown(model, short, horizon=5) == (short.g == 1).tolist()
        assert model.predict(short, horizon=1 + 1e-12).notna().all()
        assert model.predict(short[short.g == 0], horizon=5).notna().all()
    assert fit.model.baseline_survival([1, 5]).isna().to_numpy().tolist() == [[False, False], [False, True]]
    with pytest.warns(rp.RparityWarning, match="stratum '1'"):
        assert rp.calibrate(fit, 5, 1, horizon=5).risk.isna().equals(short.g == 1)


def test_nothing_is_scored_past_the_follow_up_of_a_stratum(short):
    fit, long = rp.cox("Surv(t, e) ~ x + strata(g)", short), short[short.g == 0]
    with pytest.raises(rp.InputError, match="Follow-up ends before 5 in the stratum '1'"):
        rp.update_ladder(fit, "Surv(t, e)", short, horizon=5)
    with pytest.raises(rp.InputError, match="baseline ends before 5 in the stratum '1'"):
        rp.update_ladder(fit, "Surv(t, e)", long.assign(g=np.arange(300) % 2), horizon=5)
    with pytest.raises(rp.InputError, match="no baseline for the stratum '1'"):
        rp.update(fit, "Surv(t, e)", long, "risk_groups", horizon=5).model.predict(short)


def test_before_the_first_event_the_baseline_is_1(pbc):
    fit = rp.cox("Surv(time, death) ~ age", pbc)
    assert fit.model.baseline_survival([0, 30, 365]).tolist()[:2] == [1, 1]
    for model in (fit, fit.model):
        with pytest.warns(rp.RparityWarning, match="unit of time"):
            assert (model.predict(pbc, horizon=5) == 0).all()
    with pytest.raises(rp.InputError, match="unit of time"):
        rp.update_ladder(fit, "Surv(time, death)", pbc.assign(time=pbc.time / 365), horizon=5)


def test_no_one_is_reclassified_past_the_follow_up_of_a_stratum(short):
    fits = [rp.cox(f"Surv(t, e) ~ {terms} + strata(g)", short) for terms in ("x", "x + I(x^2)")]
    with pytest.raises(rp.InputError, match="stratum '1'"):
        rp.idi_from_fits(*fits, horizon=5, n_boot=0)
