import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import pyimpl as rp

HORIZONS = np.exp([-1, 0, 1])
TRUTH = [0.8565689549, 0.8296453903, 0.8565689549]


@pytest.fixture(scope="module")
def death(pbc):
    return rp.Surv(pbc.time, pbc.death)


@pytest.fixture(scope="module")
def cohort():
    rng = np.random.default_rng(1)
    marker, noise, log_censoring, error = rng.normal([0, 0, 1, 0], 1, (60_000, 4)).T
    true, censoring = np.exp(np.sqrt(0.51) * noise - 0.7 * marker), np.exp(log_censoring)
    columns = {"marker": marker, "proxy": marker + error, "true": true, "chance": rng.random(60_000)}
    return pd.DataFrame(columns).assign(time=np.minimum(true, censoring), event=true <= censoring)


def auc(*arguments, **options):
    return rp.time_roc(*arguments, n_boot=0, **options).to_frame().estimate


def test_sampling_weights_undo_the_bias_of_the_measured_rows(cohort):
    surv, member = rp.Surv(cohort.time, cohort.event), cohort.chance < 0.2
    seen = cohort.chance < 1 / (1 + np.exp(-cohort.proxy))
    designs = [(member | cohort.event, rp.CaseCohort(member)), (seen, rp.MissingAtRandom(cohort.proxy))]
    for measured, sampling in designs:
        marker = cohort.marker.where(measured)
        assert_allclose(auc(surv, marker, HORIZONS, sampling=sampling), TRUTH, atol=0.01)
        assert abs(auc(surv, marker, HORIZONS, nan_policy="omit") - TRUTH).max() > 0.012


def test_measuring_everyone_is_the_plain_estimate(pbc, death):
    everyone = np.ones(312, dtype=bool)
    for options in (
        {"sampling": rp.CaseCohort(everyone)},
        {"sampling": rp.NestedCaseControl(everyone, per_case=312)},
        {"sampling": rp.MissingAtRandom()},
        {"weights": np.full(312, 2.5)},
    ):
        assert_allclose(auc(death, pbc.bili, 2000, **options), auc(death, pbc.bili, 2000))


def test_markers_outside_the_sample_are_ignored(pbc, death):
    sampling = rp.CaseCohort(pbc.id % 3 == 0)
    whole, part = (
        rp.time_roc(death, marker, 2000, sampling=sampling, n_boot=0)
        for marker in (pbc.age, pbc.age.where((pbc.id % 3 == 0) | (pbc.death == 1)))
    )
    pd.testing.assert_frame_equal(whole.curve(2000), part.curve(2000))


def test_refusals_of_sampling(pbc, death):
    third = pbc.id % 3 == 0
    for marker, options, message in [
        (pbc.chol, {"sampling": rp.CaseCohort(third)}, "Values are missing"),
        (pbc.bili, {"sampling": rp.CaseCohort(pbc.stage)}, "true or false"),
        (pbc.bili, {"sampling": rp.CaseCohort(third[:9])}, "different lengths"),
        (pbc.bili, {"sampling": "case-cohort"}, "sampling must be a CaseCohort"),
        (pbc.bili, {"sampling": rp.CaseCohort(third), "weights": pbc.stage}, "not both"),
        (pbc.bili, {"sampling": rp.CaseCohort(third), "weighting": "cox"}, "marker in every row"),
        (pbc.bili * np.nan, {"sampling": rp.MissingAtRandom()}, "No row"),
        (pbc.bili.where(pbc.stage < 4), {"sampling": rp.MissingAtRandom(pbc.stage == 4)}, "no measured row can stand"),
        (pbc.bili, {"sampling": rp.CaseCohort(pbc.id < 0)}, "marks no row"),
    ]:
        with pytest.raises(rp.InputError, match=message):
            rp.time_roc(death, marker, 2000, **options)
    with pytest.raises(rp.InputError, match="cannot have been drawn"):
        rp.time_roc(rp.Surv([1, 2, 3], [0, 1, 0]), [1, 2, 3], 2, sampling=rp.NestedCaseControl([1, 0, 1], per_case=1))
    with pytest.raises(rp.InputError, match="per_case"):
        rp.NestedCaseControl(third, per_case=0)


def test_current_status_data_find_the_true_value(cohort):
    visit = np.exp(4 * cohort.chance - 2)
    left, right = visit.where(cohort.true > visit, 0), visit.where(cohort.true <= visit, np.inf)
    result = rp.interval_time_roc(left, right, cohort.marker, HORIZONS, distribution="lognormal", n_boot=0)
    assert_allclose(result.to_frame().estimate, TRUTH, atol=0.006)


@given(st.floats(1e-6, 1e6), st.floats(1e-6, 1e6), st.sampled_from(["weibull", "lognormal", "loglogistic"]))
def test_interval_weights_do_not_depend_on_units(pbc, time_unit, marker_unit, distribution):
    left, right = (pbc.time // 700 * 700.0), (pbc.time // 700 * 700 + 700.0).where(pbc.death == 1, np.inf)
    plain, scaled = (
        rp.interval_time_roc(left * t, right * t, pbc.bili * x, 2000 * t, distribution=distribution, n_boot=0)
        for t, x in ((1, 1), (time_unit, marker_unit))
    )
    assert_allclose(plain.to_frame(), scaled.to_frame(), rtol=1e-9)


def test_exact_times_need_no_model(pbc):
    result = rp.interval_time_roc(pbc.time, pbc.time, pbc.bili, 2055, n_boot=0)
    assert_allclose(result.to_frame().estimate, auc(rp.Surv(pbc.time, np.ones(312)), pbc.bili, 2055))


@pytest.mark.parametrize(
    ("left", "right", "horizon", "message"),
    [
        ([0, 3, 2, 4], [1, 2, 5, np.inf], 2, "left <= right"),
        ([-1, 1, 2, 4], [1, 2, 5, np.inf], 2, "0 <= left"),
        ([0, 1, 2, 4], [1, 2, 5, np.nan], 2, "inf for an open right end"),
        ([0, 1, 2, 4], [1, 2, 5], 2, "different lengths"),
        ([0, 1, 2, 4], [1, 2, 5, np.inf], 0.5, "known to be a case"),
        ([0, 1, 2, 4], [1, 2, 5, np.inf], 4.5, "known to be a control"),
        ([0, 0, 3, 4], [1, 2, np.inf, np.inf], 2.5, "no finite estimate"),
    ],
)
def test_refusals_of_intervals(left, right, horizon, message):
    with pytest.raises(rp.InputError, match=message):
        rp.interval_time_roc(left, right, [4, 3, 2, 1], horizon)


def landmark(visits, landmarks=730, horizons=2000, **options):
    surv = rp.Surv(visits.futime, visits.status == 2)
    return rp.landmark_roc(surv, visits.bili, landmarks, horizons, patient=visits.id, visit=visits.day, **options)


@pytest.fixture(scope="module")
def visits():
    return rp.load_dataset("pbcseq")


def test_a_landmark_sees_neither_the_future_nor_the_order_of_visits(visits):
    changed = visits.assign(bili=visits.bili.where(visits.day <= 730, 0), id="p" + visits.id.astype(str))
    assert_allclose(landmark(changed.sample(frac=1, random_state=1)).to_frame(), landmark(visits).to_frame())


def test_an_event_at_the_horizon_survives_the_subtraction():
    visits = pd.DataFrame({"id": [1, 2, 3], "futime": [0.5, 0.8, 0.9], "status": 2, "bili": [3, 1, 2], "day": 0})
    assert landmark(visits, 0.1, 0.7)[0.1][0.7].value == 0.5


def test_subjects_with_no_marker_yet_are_counted(visits):
    with pytest.warns(rp.RparityWarning, match="1 patient at risk with no marker"):
        result = landmark(visits[(visits.id != 2) | (visits.day > 730)])[730]
    assert (result.n, result.n_omitted) == (277, 1)


def test_landmarks_take_any_estimator_and_can_be_compared_and_drawn(visits):
    first = landmark(visits, [365, 730], estimator="chambless_diao", n_boot=20, seed=1)
    second = landmark(visits.assign(bili=-visits.albumin), [365, 730], estimator="chambless_diao", n_boot=20, seed=1)
    assert rp.compare_time_roc(first[730], second[730])[2000].se > 0
    assert "chambless_diao" in repr(first)
    assert_allclose(first.plot().lines[0].get_xydata(), first.to_frame().estimate.droplevel(1).reset_index())
    plt.close("all")


def test_refusals_of_landmarks(visits):
    for rows, options, message in [
        (visits.assign(futime=visits.futime + visits.day), {}, "Follow-up differs between the visits of patient 1, 2"),
        (visits.assign(day=visits.day.clip(upper=730)), {}, "different values at one visit"),
        (visits.assign(id=visits.id.where(visits.id != 1)), {}, "2 in patient"),
        (visits, {"landmarks": -1}, "first visit is at 0"),
        (visits, {"landmarks": 4000}, "From landmark 4000: No one is followed past horizon 2000"),
        (visits, {"sampling": rp.MissingAtRandom()}, "does not take sampling="),
    ]:
        with pytest.raises(rp.InputError, match=message):
            landmark(rows, **options)


@pytest.mark.parametrize("options", [{}, {"model": "logistic", "horizon": 2000}])
def test_one_marker_combined_is_that_marker(pbc, death, options):
    combined = rp.combine_markers(death, pbc.bili, seed=1, **options)
    assert_allclose(auc(death, combined.score, 2000), auc(death, pbc.bili, 2000))


def test_noise_scores_well_only_on_its_own_rows(death):
    combined = rp.combine_markers(death, np.random.default_rng(1).normal(size=(312, 50)), seed=1)
    assert auc(death, combined.apparent, 2000).item() > 0.68
    assert auc(death, combined.score, 2000).item() < 0.58


@pytest.mark.parametrize("options", [{}, {"model": "logistic", "horizon": 2000}])
def test_a_folds_outcomes_do_not_reach_its_scores(pbc, death, options):
    markers = pbc[["age", "bili"]]
    before = rp.combine_markers(death, markers, seed=1, **options)
    fold = before.fold == 3
    after = rp.combine_markers(rp.Surv(pbc.time, pbc.death.mask(fold, 1 - pbc.death)), markers, seed=1, **options)
    assert before.score[fold].equals(after.score[fold])
    assert not before.score[~fold].equals(after.score[~fold])


def test_combining_keeps_the_rows_and_marks_a_collinear_marker(pbc, death):
    combined = rp.combine_markers(death, pbc[["age", "chol"]].assign(twice=2 * pbc.age), seed=1, nan_policy="omit")
    assert combined.coef.isna().tolist() == [False, False, True]
    assert combined.to_frame().score.isna().equals(pbc.chol.isna())
    assert "284 rows" in repr(combined)


def test_refusals_of_combining(pbc, death):
    for markers, options, message in [
        (pbc[[]], {}, "one column or more"),
        (pbc[["age", "age"]], {}, "its own name"),
        (pbc[["age", "sex"]], {}, r"markers\[sex\] must be numbers"),
        (pbc[["age", "death"]], {}, "'death' is infinite"),
        (pbc[["age"]], {"n_folds": 1}, "n_folds must be"),
        (pbc[["age"]], {"horizon": 2000}, "same at every horizon"),
        (pbc[["age"]], {"model": "logistic"}, "needs horizon="),
    ]:
        with pytest.raises(rp.InputError, match=message):
            rp.combine_markers(death, markers, **options)
    with pytest.raises(rp.InputError, match="events are too few"):
        rp.combine_markers(rp.Surv(pbc.time, pbc.id == 1), pbc.age)


@pytest.mark.parametrize("options", [{}, {"model": "logistic", "horizon": 2000}])
def test_a_fold_whose_model_is_separated_has_no_scores(pbc, options):
    """Of the two rare patients, only the first dies."""
    markers = {"age": pbc.age, "rare": pbc.id.isin([1, 2]).astype(int)}
    with pytest.warns(rp.RparityWarning, match="their rows have no score"):
        combined = rp.combine_markers(rp.Surv(pbc.time, pbc.death), markers, seed=1, **options)
    failed = combined.fold.iloc[: 2 if options else 1]
    assert combined.n_diverging == len(failed)
    assert combined.score.isna().equals(combined.fold.isin(failed))
