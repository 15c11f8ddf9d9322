"""Meta-models and dynamic models: their identities, that none sees the future, and what they refuse."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyimpl as rp

SURV = "Surv(time, death)"
WHEN = {"patient": "id", "visit": "day", "landmarks": [0, 730], "window": 1825}
FORMULA = "Surv(futime, status == 2) ~ log(bili) + sex"


@pytest.fixture(scope="module")
def visits():
    return rp.load_dataset("pbcseq")


@pytest.fixture(scope="module")
def fit(pbc):
    return rp.logistic("death ~ age + log(bili)", pbc.head(150))


@settings(max_examples=12)
@given(seed=st.integers(0, 10**6))
def test_stacking_finds_the_best_of_all_nonnegative_weights(pbc, seed):
    terms, rng = ["I(age / 10)", "log(bili)", "albumin", "protime"], np.random.default_rng(seed)
    models = [
        rp.LogisticModel({"(Intercept)": 0, **dict(zip(terms, row, strict=True))}) for row in rng.normal(size=(3, 4))
    ]
    stack = rp.stack_models(models, "death", pbc)
    data = pbc.assign(**{name: model.linear_predictor(pbc) for name, model in zip("abc", models, strict=True)})
    subsets = [subset for size in range(4) for subset in itertools.combinations("abc", size)]
    fits = [rp.logistic(f"death ~ {' + '.join(['1', *subset])}", data) for subset in subsets]
    best = min((fit for fit in fits if (fit.coef.iloc[1:] > 0).all()), key=lambda fit: fit.deviance)
    np.testing.assert_allclose(stack.model.predict(pbc), best.predict(), rtol=1e-9)


def test_stacking_keeps_apart_splines_with_other_knots_and_other_references(pbc, tmp_path):
    reordered = pbc.assign(sex=pbc.sex.astype(str))
    fits = [rp.cox(f"{SURV} ~ rcs(age, 3) + sex + bili", part) for part in (pbc.head(150), reordered.tail(150))]
    stack = rp.stack_models(fits, SURV, pbc, nonnegative=False)
    stack.model.save(tmp_path / "model.json")
    direct = rp.cox(f"{SURV} ~ a + b", pbc.assign(a=fits[0].linear_predictor(pbc), b=fits[1].linear_predictor(pbc)))
    risk = rp.load_model(tmp_path / "model.json").predict(pbc, horizon=2000)
    np.testing.assert_allclose(risk, direct.predict(horizon=2000), rtol=1e-9)
    with pytest.raises(rp.InputError, match="same terms, reference levels and knots"):
        rp.pool_models(fits, SURV, pbc)


def test_cox_models_that_all_point_the_wrong_way_leave_the_baseline_alone(pbc):
    stack = rp.stack_models([rp.CoxModel({term: -1}, {5: 0.9}, 0) for term in ("bili", "age")], SURV, pbc)
    assert stack.weights.tolist() == [0, 0] and stack.model.predict(pbc, horizon=2000).nunique() == 1


def test_pooling_a_model_with_its_own_data_halves_its_variance(pbc, fit):
    backwards = rp.LogisticModel(fit.coef[::-1], covariance=fit.covariance)
    for joint in (False, True):
        pooled = rp.pool_models([backwards], "death", pbc.head(150), joint=joint).model
        np.testing.assert_allclose(pooled.to_frame().loc[fit.coef.index], np.c_[fit.coef, fit.se / 2**0.5], rtol=1e-6)


def test_a_missing_source_drops_its_row(pbc):
    data = pbc.assign(centre=(pbc.id % 3).mask(pbc.id == 5))
    with pytest.warns(rp.RparityWarning, match="1 in the source"):
        pooled = rp.pool_patients("death ~ age", data, "centre")
    assert pooled.to_frame().equals(rp.pool_patients("death ~ age", data[data.id != 5], "centre").to_frame())


@pytest.mark.parametrize("joint", [False, True])
def test_pooled_coefficients_have_the_limits_of_pool(pbc, joint):
    fits = [rp.logistic("death ~ age", part) for _, part in pbc.groupby(pbc.id % 3)]
    new = pbc[pbc.id % 3 == 2]
    ours, normal = (rp.pool_models(fits[:2], "death", new, joint=joint, like=like)["age"] for like in (None, "metafor"))
    alone = rp.pool([fit.coef["age"] for fit in fits], [fit.se["age"] for fit in fits]).summary
    assert ours.upper - ours.lower == pytest.approx(alone.upper - alone.lower, rel=1e-6)
    assert ours.upper - ours.lower > 1.2 * (normal.upper - normal.lower)


def test_only_terms_that_compare_whole_sources_get_wider_limits(pbc):
    formula = "death ~ I(age - 50) + I(stage > 2)"
    ours, normal = (rp.pool_patients(formula, pbc, "stage", "random", like=like).to_frame() for like in (None, "glmer"))
    assert (ours.upper > normal.upper).tolist() == [True, False, True]
    assert ours[["estimate", "se"]].equals(normal[["estimate", "se"]])
    at_its_p = rp.pool_patients(formula, pbc, "stage", "random", level=1 - ours.p_value.iloc[-1]).to_frame()
    assert at_its_p.lower.iloc[-1] == pytest.approx(0, abs=1e-7)


def test_sources_that_do_not_differ_have_no_spread(pbc):
    copies = pd.concat([pbc.assign(centre=name) for name in "abc"])
    pooled = rp.pool_patients("death ~ age + I(2 * age)", copies, "centre", "random")
    assert pooled.sd == 0
    np.testing.assert_allclose(pooled.model.coef, rp.logistic("death ~ age + I(2 * age)", pbc).coef, rtol=1e-7)


def test_a_small_spread_is_not_mistaken_for_none():
    data = rp.load_dataset("rotterdam").iloc[::3].sample(90, random_state=3)
    pooled = rp.pool_patients("death ~ meno + log1p(nodes)", data, "year", "random")
    assert pooled.loglik > rp.logistic("death ~ meno + log1p(nodes)", data).loglik + 1e-3


def test_meta_models_refuse(pbc, fit):
    bare, cox = rp.LogisticModel(fit.coef), rp.CoxModel({"age": 1}, {5: 0.9}, 0)
    calls = {
        "at least 2": lambda: rp.stack_models([fit], "death", pbc),
        "all Cox models": lambda: rp.average_models([fit, cox], "death", pbc),
        "se= or covariance=": lambda: rp.pool_models([bare], "death", pbc),
        "term by term": lambda: rp.pool_models([rp.LogisticModel(fit.coef, se=fit.se)], "death", pbc, joint=True),
        "2 to 156 sources": lambda: rp.pool_patients("death ~ age", pbc, "id"),
        "same unit": lambda: rp.pool_models([rp.logistic("death ~ age", pbc)], "death", pbc.assign(age=pbc.age / 1e9)),
        "like= is for": lambda: rp.pool_patients("death ~ age", pbc, "stage", like="glmer"),
        "'source 1' is infinite": lambda: rp.pool_patients("death ~ age", pbc, 1 * (pbc.status == 1)),
        "correct_intercept": lambda: rp.replace_baseline(fit, {5: 0.9}, 0),
        "not a percentage": lambda: rp.correct_intercept(fit, 12, 0.1),
    }
    for message, call in calls.items():
        with pytest.raises(rp.InputError, match=message):
            call()


@pytest.mark.parametrize("fitter", [rp.landmark_models, rp.landmark_supermodel])
def test_a_landmark_model_sees_no_later_visit_and_no_row_order(visits, fitter):
    options = WHEN | ({"degree": 1} if fitter is rp.landmark_supermodel else {})
    model = fitter(FORMULA, visits, **options)
    changed = visits.assign(bili=visits.bili.where(visits.day <= 730, 99)).sample(frac=1, random_state=1)
    again = fitter(FORMULA, changed, **options)
    np.testing.assert_allclose(again.to_frame(), model.to_frame(), rtol=1e-8)
    np.testing.assert_allclose(again.predict(changed, 730).sort_index(), model.predict(visits, 730), rtol=1e-8)
    assert model.plot().lines and "at_risk" in repr(model)


def test_a_saturated_supermodel_is_the_separate_models(visits):
    separate, joint = (
        rp.landmark_models(FORMULA, visits, **WHEN),
        rp.landmark_supermodel(FORMULA, visits, **WHEN, degree=1),
    )
    np.testing.assert_allclose(joint.to_frame().estimate, separate.to_frame().estimate, rtol=1e-6)
    with pytest.raises(rp.InputError, match="no baseline at 365"):
        joint.predict(visits, 365)
    shared = rp.landmark_supermodel(FORMULA, visits, **WHEN, degree=1, baseline="shared")
    assert shared.predict(visits, 365).between(0, 1).all()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda data: pd.concat([data, data.head(1)]), {}, "two rows at the same day"),
        (lambda data: data.assign(futime=data.day + 1), {}, "follow-up differs"),
        (lambda data: data.assign(landmark=1), {}, "already have"),
        (lambda data: data, {"landmarks": [730, 0]}, "increasing"),
        (lambda data: data, {"landmarks": [4000]}, "whole window"),
        (lambda data: data, {"landmarks": [9000]}, "No one has a visit"),
        (lambda data: data, {"window": 5}, "At the landmark 0: .* no events"),
        (lambda data: data, {"patient": "pid"}, "Did you mean 'id'"),
    ],
)
def test_landmarking_refuses(visits, change, options, message):
    with pytest.raises(rp.InputError, match=message):
        rp.landmark_models(FORMULA, change(visits), **WHEN | options)


def test_dynamic_updating_can_be_continued_from_a_file_and_sees_no_later_outcome(pbc, fit, tmp_path):
    later = pbc.iloc[150:].assign(month=lambda data: data.id // 30)
    whole = rp.dynamic_logistic(fit, "death", later, "month", forgetting=0.8)
    rp.dynamic_logistic(fit, "death", later[later.month < 8], "month", forgetting=0.8).model.save(tmp_path / "m.json")
    rest = rp.dynamic_logistic(
        rp.load_model(tmp_path / "m.json"), "death", later[later.month >= 8], "month", forgetting=0.8
    )
    assert rest.model.coef.equals(whole.model.coef)
    flipped = rp.dynamic_logistic(fit, later.death ^ (later.month >= 8), later, "month", forgetting=0.8)
    assert flipped.risk[later.month <= 8].equals(whole.risk[later.month <= 8])
    assert whole.plot().lines and "6 updates" in repr(whole)


def test_dynamic_risks_do_not_depend_on_a_covariates_origin_or_unit(pbc):
    risks = [
        rp.dynamic_logistic(rp.logistic(f"death ~ {term}", pbc.head(150)), "death", pbc.tail(60), tune=True).risk
        for term in ("age", "I(1e6 * (age + 1000))")
    ]
    np.testing.assert_allclose(*risks, rtol=1e-7)


def test_a_vague_prior_and_one_batch_give_the_ordinary_fit(pbc, fit):
    vague = rp.LogisticModel(0 * fit.coef, se=0 * fit.se + 1e5)
    result = rp.dynamic_logistic(vague, "death", pbc.head(150), np.ones(150))
    np.testing.assert_allclose(result.model.to_frame(), fit.model.to_frame(), rtol=1e-4)


@pytest.mark.parametrize("kind", ["logistic", "cox"])
def test_a_rolling_update_sees_nothing_after_its_day(pbc, fit, kind):
    data = pbc.assign(day=pbc.id * 20, date=pd.Timestamp("2001-01-01") + pd.to_timedelta(pbc.id * 20, "D"))
    if kind == "logistic":
        model, outcome, unknown, options = fit, "death", data.day >= 4020 - 100, {"delay": 100, "window": 1900}
    else:
        model, outcome, unknown = rp.CoxModel({"log(bili)": 1}, {1000: 0.8}, 0), SURV, data.day + data.time > 4020
        options = {"window": 2000}
    result = rp.rolling_update(model, outcome, data, entry="day", every=2000, **options)
    changed = rp.rolling_update(
        model, outcome, data.assign(death=data.death ^ unknown), entry="day", every=2000, **options
    )
    assert changed.models[4020].to_json() == result.models[4020].to_json() != result.model.to_json()
    dated = rp.rolling_update(model, outcome, data, entry="date", every=2000, **options)
    assert dated.risks.updated.equals(result.risks.updated)
    assert len(dated.plot(measure="calibration_slope").lines) == 3 and "3 periods" in repr(dated)


def test_a_rolling_update_that_fails_leaves_the_earlier_model(pbc, fit):
    data = pbc.assign(death=pbc.death.mask(pbc.id.between(101, 200), 0))
    with pytest.warns(rp.RparityWarning, match="1 of 4 updates cannot be made"):
        result = rp.rolling_update(fit, "death", data, "intercept", entry="id", every=100, window=100)
    assert result.models[201] is result.models[101] and "one class" in result.failures[201]


def test_dynamic_models_refuse(pbc, fit):
    cox = rp.CoxModel({"age": 0.1}, {1000: 0.9}, 5)
    calls = {
        "covariance= or se=": lambda: rp.dynamic_logistic(rp.LogisticModel(fit.coef), "death", pbc),
        "above 0": lambda: rp.dynamic_logistic(fit, "death", pbc, forgetting=0),
        "too much is forgotten": lambda: rp.dynamic_logistic(fit, "death", pbc, forgetting=1e-6),
        "no order in time": lambda: rp.dynamic_logistic(fit, "death", pbc, pbc.sex.astype(str)),
        "28 in batch": lambda: rp.dynamic_logistic(fit, "death", pbc, "chol"),
        "longer than the horizon": lambda: rp.rolling_update(cox, SURV, pbc, entry="id", every=5, window=100),
        "no one could be scored": lambda: rp.rolling_update(fit, "death", pbc, entry="id", every=400),
        "10,000 periods": lambda: rp.rolling_update(fit, "death", pbc, entry="id", every=1e-6),
    }
    for message, call in calls.items():
        with pytest.raises(rp.InputError, match=message):
            call()
