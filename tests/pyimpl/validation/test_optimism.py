import itertools
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder
from sklearn.svm import SVC

import pyimpl as rp
from benchmarks.noise_study import study

COLUMNS = {"outcome": "death", "predictors": ["age", "albumin"]}


def fit(rows):
    return rp.logistic("death ~ age + albumin", rows)


def test_a_sample_is_that_of_r_in_order_with_its_labels(pbc):
    seen = []
    rp.optimism(lambda rows: seen.append(rows.index.tolist()), lambda model, rows: 0, pbc.head(10), 1, seed=1)
    assert seen == [list(range(10)), [8, 3, 6, 0, 1, 6, 1, 2, 0, 4]]


def test_an_estimator_a_function_and_a_measure_of_ones_own_agree(pbc):
    def brier(model, rows):
        return np.mean((model.predict_proba(rows[COLUMNS["predictors"]])[:, 1] - rows.death) ** 2)

    estimator = LogisticRegression(C=1e12, solver="newton-cholesky", tol=1e-12)
    table = rp.optimism(estimator, ["brier", {"own": brier}], pbc, 5, 1, **COLUMNS).to_frame()
    expected = rp.optimism(lambda rows: fit(rows).predict, "brier", pbc, 5, 1, outcome="death").to_frame()
    np.testing.assert_allclose(table, [expected.iloc[0]] * 2, rtol=1e-6)
    assert not hasattr(estimator, "coef_")


def test_the_event_is_the_one_that_was_fitted(pbc):
    def survivors(rows):
        return rp.logistic("death ~ age + albumin", rows, positive=0)

    named = pbc.assign(death=pbc.death.map({0: "alive", 1: "died"}))
    results = [
        rp.optimism(survivors, "auroc", pbc, 3, 1),
        rp.optimism(LogisticRegression(), "auroc", named, 3, 1, positive="alive", **COLUMNS),
    ]
    expected = rp.optimism(fit, "auroc", pbc, 3, 1)["auroc"].value
    assert [result["auroc"].value for result in results] == pytest.approx([expected] * 2, abs=0.002)


def test_it_knows_which_way_is_better(pbc):
    own = {"loss": lambda model, rows: -model.predict(rows).corr(rows.death), "size": lambda model, rows: len(rows)}
    result = rp.optimism(
        lambda rows: rp.logistic("death ~ rcs(age, 5) + rcs(protime, 5)", rows),
        ["auroc", "brier", "calibration_slope", own],
        pbc.head(120),
        n_boot=10,
        seed=1,
        better={"loss": "lower"},
    )
    assert np.sign(result.to_frame().optimism).tolist() == [1, -1, 1, -1, 0]
    np.testing.assert_allclose(result.overstated, result.to_frame().optimism.abs().where(result.better.notna()))
    assert "brier (lower is better)" in [label.get_text() for label in result.plot().get_yticklabels()]


def test_the_apparent_decision_curve_is_that_of_decision_curve(pbc):
    thresholds, surv = np.arange(0, 60, 5) / 100, rp.Surv(pbc.time, pbc.death)
    for train, outcome, horizon in [
        (fit, pbc.death, None),
        (lambda d: rp.cox("Surv(time, death) ~ bili", d), surv, 2000),
    ]:
        result = rp.optimism(train, "net_benefit", pbc, 3, 1, thresholds=thresholds, horizon=horizon)
        risk = result.model.predict(horizon=horizon)
        expected = rp.decision_curve(outcome, risk, thresholds=thresholds, horizon=horizon).to_frame()
        found = result.decision_curve[["apparent", "treat_all"]]
        np.testing.assert_allclose(found, expected[["net_benefit", "treat_all"]], atol=1e-12)
        assert "10 of 12 thresholds" in repr(result)
        assert result.plot().get_ylabel() == "Net benefit"


def test_a_pipeline_that_sometimes_raises_is_reported_with_its_message(pbc):
    calls = itertools.count()

    def train(rows):
        if next(calls) % 4 == 1:
            raise ZeroDivisionError("nothing left to select")

    with pytest.warns(rp.RparityWarning, match=r"3 of 12 .* ZeroDivisionError: nothing left to select \(3\)"):
        result = rp.optimism(train, lambda model, rows: 1, pbc, 12)
    assert (result.n_failed, result.to_frame().n.item()) == (3, 9)
    assert "3  ZeroDivisionError: nothing left to select" in repr(result)


def test_a_pipeline_that_mostly_raises_is_an_error_as_soon_as_that_is_known(pbc):
    calls = itertools.count()
    with pytest.raises(rp.InputError, match=r"Most replicates fail \(51 of the 51 tried\).*KeyError"):
        rp.optimism(lambda rows: {0: 0}[next(calls)], lambda model, rows: 1, pbc, 100)
    assert next(calls) < 60


def test_the_users_code_cannot_change_the_data(pbc):
    def spoil(*arguments):
        total = arguments[-1].age.sum()
        arguments[-1].loc[:, "age"] = 0.0
        return total

    data = pbc.copy()
    assert rp.optimism(spoil, spoil, data, 3).to_frame().test.item() == pytest.approx(pbc.age.sum())
    assert data.equals(pbc)


@settings(max_examples=10)
@given(
    labels=st.lists(st.integers(0, 12), min_size=8, max_size=40).filter(lambda a: len(set(a)) > 2), named=st.booleans()
)
def test_no_fold_is_tested_on_a_patient_that_it_was_trained_on(labels, named):
    data = pd.DataFrame({"patient": labels}, None if named else labels)
    cluster = "patient" if named else None
    table = rp.optimism(
        lambda rows: set(rows.patient),
        lambda seen, rows: {"seen": rows.patient.isin(seen).mean(), "rows": len(rows)},
        data,
        n_boot=3,
        method="crossvalidation",
        cluster=cluster,
    ).to_frame()
    assert table.test.tolist() == pytest.approx([0, len(data) / 3])
    for training, test in rp.patient_folds(data, 3, cluster=cluster):
        assert not set(data.patient.iloc[training]) & set(data.patient.iloc[test])


def test_tuning_is_not_fooled_by_the_copies_in_a_sample(pbc):
    def memorises(model, rows):
        return model[-1].best_params_["n_neighbors"] == 1

    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 30]}, cv=KFold(3, shuffle=True))
    pipeline = make_pipeline(StandardScaler(), search)
    shares = [
        rp.optimism(pipeline, memorises, pbc, 4, 1, tune_by_patient=together, **COLUMNS).to_frame().training.item()
        for together in (True, False)
    ]
    assert shares == [0, 1]


def test_a_step_with_folds_of_its_own_runs(pbc):
    pipeline = make_pipeline(TargetEncoder(), LogisticRegression())
    assert rp.optimism(pipeline, "auroc", pbc, 2, 1, outcome="death", predictors="stage").n_failed == 0


def test_random_steps_follow_the_seed(pbc):
    forest = RandomForestClassifier(3)
    for train, score in [(forest, "auroc"), (lambda rows, seed: seed, lambda seed, rows: seed)]:
        first, second = (rp.optimism(train, score, pbc, 2, 1, **COLUMNS).to_frame() for _ in range(2))
        assert first.equals(second)
        assert first.apparent.item() != first.training.item()


def test_a_sample_that_lacks_a_level_has_no_ordinal_log_loss(pbc):
    data = pbc.assign(stage=pbc.stage.where(pbc.id > 2, pbc.id + 4))
    estimator = LogisticRegression(solver="newton-cg")
    options = {"outcome": "stage", "predictors": "albumin", "n_boot": 6, "seed": 1}
    with pytest.warns(rp.RparityWarning, match="no finite value for 'ordinal_log_loss'"):
        assert rp.optimism(estimator, "ordinal_log_loss", data, **options).to_frame().n.item() < 6
    assert rp.optimism(estimator, "ordinal_log_loss", data, group="stage", **options).table.n.item() == 6


def test_only_repeating_the_screening_removes_most_of_the_optimism_of_noise():
    result = study(n_cohorts=4, n_boot=25)
    assert result.auc["none (apparent)"] > 0.7
    assert result.removed["bootstrap, screened once"] < 0.25 < 0.5 < result.removed["bootstrap, screening repeated"]


@pytest.mark.parametrize(
    ("train", "score", "options", "message"),
    [
        ("death ~ age", "auroc", {}, "train must be a function"),
        (fit, "aurc", {}, "Did you mean 'auroc'"),
        (fit, [], {}, "score must be"),
        (fit, "net_benefit", {}, "needs threshold="),
        (fit, "auroc", {"thresholds": [0.1]}, '"net_benefit" in score'),
        (fit, "auroc", {"horizon": 5}, "is binary"),
        (fit, "auroc", {"better": {"auroc": "lower"}}, "not a measure of your own"),
        (fit, "auroc", {"outcome": "chol"}, "missing in 28 rows"),
        (fit, "auroc", {"cluster": "patient"}, "not a column"),
        (fit, ["auroc", "ordinal_log_loss"], {}, "ordinal outcome"),
        (fit, lambda model, rows: "good", {}, "must return a number"),
        (fit, [lambda model, rows: 1, lambda model, rows: 2], {}, "a name of its own"),
        (fit, lambda model, rows: 1, {"threshold": 0.1}, "threshold= is for named measures"),
        (lambda rows: fit(rows).predict, "auroc", {}, "needs outcome="),
        (lambda rows: fit(rows).linear_predictor, "auroc", {"outcome": "death"}, "not a linear predictor"),
        (lambda rows: lambda data: data.chol / 2000, "auroc", {"outcome": "death"}, "no prediction for 28 rows"),
        (lambda rows: lambda data: data.age[::-1] / 100, "auroc", {"outcome": "death"}, "different pandas indexes"),
        (LogisticRegression(), "auroc", {}, "needs outcome="),
        (LogisticRegression(), "auroc", {"outcome": "death", "predictors": ["death"]}, "part of the outcome"),
        (SVC(), "auroc", COLUMNS, "needs risks"),
        (LinearRegression(), "auroc", {"outcome": "Surv(time, death)"}, "cannot be fitted to a Surv"),
    ],
)
def test_bad_input_is_refused(pbc, train, score, options, message):
    with pytest.raises(rp.InputError, match=message):
        rp.optimism(train, score, pbc, 2, **options)


def test_a_risk_that_rounds_to_1_does_not_cost_its_replicate(pbc):
    data = pbc.head(120).assign(bili=lambda rows: rows.bili.mask(rows.id == 1, 400))
    results = [
        rp.optimism(partial(rp.logistic, "death ~ bili + age", like=like), "calibration_slope", data, 20, seed=1)
        for like in ("lrm", "glm")
    ]
    assert results[0].model.predict().max() == 1
    lrm, glm = (result.to_frame().iloc[0] for result in results)
    assert lrm.n == 20 and lrm.corrected == pytest.approx(glm.corrected, abs=1e-3)


def test_net_benefit_has_treat_all_beside_it(pbc):
    rows = ["auroc", "net_benefit", "standardized_net_benefit"]
    result = rp.optimism(lambda data: rp.logistic("death ~ age", data), rows, pbc, 5, 1, threshold=0.2)
    rate = pbc.death.mean()
    benefit = rate - (1 - rate) / 4
    np.testing.assert_allclose(result.to_frame().treat_all, [np.nan, benefit, benefit / rate])
    assert "treat_all" in repr(result) and f"{benefit:.4g}" in repr(result)
    assert sum("Treat all" in text.get_text() for text in result.plot().texts) == 2


def test_an_infinite_calibration_slope_is_left_out_of_its_row(pbc):
    data = pbc.head(12)
    with pytest.warns(rp.RparityWarning, match="separated"):
        result = rp.optimism(
            lambda rows: lambda new: new.age / 100, ["brier", "calibration_slope"], data, 40, 1, outcome="death"
        )
    n = result.to_frame().n
    assert 0 < result.n_diverging == n["brier"] - n["calibration_slope"]


def test_weights_are_never_ignored(pbc):
    def train(rows):
        return rp.logistic("death ~ age", rows, weights="stage")

    assert "case weights" in repr(rp.optimism(train, "brier", pbc, 2, 1))
    for pipeline, score, options in [
        (lambda rows: train(rows[10:]), "brier", {}),
        (train, lambda model, rows: 0, {"weights": "stage"}),
        (train, "brier", {"weights": pbc.stage - 1}),
    ]:
        with pytest.raises(rp.InputError) as error:
            rp.optimism(pipeline, score, pbc, 2, 1, **options)
        assert error.value.option == "weights"
