"""Curves by group and with entry times, the tests that compare groups, and the search for a cutoff."""

from itertools import permutations

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyimpl as rp

few = settings(max_examples=25)
seeds = st.integers(0, 2**31)


def cohort(seed, n=60):
    """With many ties, and enough rows from time 0 that the risk set has no gap."""
    rng = np.random.default_rng(seed)
    time = np.append([9, 9, 9], rng.integers(1, 9, n - 3))
    entry = np.append([0, 0, 0], np.floor(time[3:] * rng.uniform(-0.5, 1, n - 3).clip(0)))
    columns = {"time": time, "entry": entry, "status": np.resize([0, 0, 0, 1, 1, 1, 2, 1], n), "arm": np.arange(n) % 3}
    return pd.DataFrame(columns).assign(centre=rng.integers(0, 2, n), w=rng.uniform(0.5, 3, n))


ROWS = cohort(0)
DEATH, CAUSES = rp.Surv(ROWS.time, ROWS.status > 0), rp.Surv(ROWS.time, ROWS.status, cause=1)
LATE = rp.Surv(ROWS.time, ROWS.status > 0, entry=ROWS.entry)


def curve_of(kind, rows, *arguments, entry=None, **options):
    status = rows.status.clip(upper=1) if kind is rp.kaplan_meier else rows.status
    return kind(rp.Surv(rows.time, status, 1, entry), *arguments, **options)


both = pytest.mark.parametrize("kind", [rp.kaplan_meier, rp.aalen_johansen])


@both
@few
@given(seed=seeds)
def test_a_group_s_curve_is_that_of_its_rows_alone(kind, seed):
    rows = cohort(seed)
    curves = curve_of(kind, rows, rows.arm, rows.w, entry=rows.entry)
    for arm, part in rows.groupby("arm"):
        pd.testing.assert_frame_equal(curves[arm].table, curve_of(kind, part, None, part.w, entry=part.entry).table)


@both
@few
@given(seed=seeds, weighted=st.booleans())
def test_entry_at_0_changes_nothing(kind, seed, weighted):
    rows, times = cohort(seed), [0, 0.5, 3, 4.5, 9]
    plain, late = (curve_of(kind, rows, None, rows.w if weighted else None, entry=e) for e in (None, 0 * rows.time))
    for numbers in (lambda c: c.table, lambda c: c.at(times), lambda c: c.at_risk(times)):
        np.testing.assert_allclose(numbers(late), numbers(plain), rtol=1e-7, atol=1e-9)
    np.testing.assert_allclose(late.restricted_mean(7.5).to_frame(), plain.restricted_mean(7.5).to_frame())


@both
def test_errors_under_delayed_entry_are_those_of_moving_each_weight(kind):
    def numbers(weights):
        curve = curve_of(kind, ROWS, None, weights, entry=ROWS.entry)
        points, mean = curve.at([2, 6]), curve.restricted_mean(6.5)
        return np.array([[*points.iloc[:, 0], mean.value], [*points.se, mean.se]])

    moved = np.array([numbers(ROWS.w * (1 + 1e-6 * (ROWS.index == row)))[0] for row in ROWS.index])
    estimates, errors = numbers(ROWS.w)
    np.testing.assert_allclose(errors, np.linalg.norm(moved - estimates, axis=0) / 1e-6, rtol=1e-5)
    np.testing.assert_allclose(numbers(7 * ROWS.w), [estimates, errors])


@few
@given(seed=seeds, cut=st.floats(0.5, 8.5))
def test_splitting_follow_up_changes_neither_the_curve_nor_the_test(seed, cut):
    rows, cut = cohort(seed), round(cut, 1)
    long = (rows.entry < cut) & (rows.time > cut)
    split = pd.concat([rows.assign(entry=rows.entry.mask(long, cut)), rows[long].assign(time=cut, status=0)])
    found = []
    for each in (rows, split.reset_index(drop=True)):
        surv = rp.Surv(each.time, each.status > 0, entry=each.entry)
        test = rp.log_rank_test(surv, each.arm, strata=each.centre)
        found.append([*rp.kaplan_meier(surv).at([2, 5, 8]).to_numpy().ravel(), test.statistic])
    np.testing.assert_allclose(*found)


def test_the_times_alive_and_lost_to_each_cause_add_up_to_the_horizon():
    lost = [rp.aalen_johansen(rp.Surv(ROWS.time, ROWS.status, k, ROWS.entry)).restricted_mean(6.5) for k in (1, 2)]
    assert sum(map(float, lost)) + rp.kaplan_meier(LATE).restricted_mean(6.5).value == pytest.approx(6.5)


def test_a_gap_in_the_risk_set_ends_the_curve_and_a_later_start_mends_it():
    surv = rp.Surv([1, 5, 6, 7], [1, 1, 0, 1], entry=[0, 2, 2, 3])
    with pytest.warns(rp.RparityWarning, match="at risk from 1 to 2.*start="):
        curve = rp.kaplan_meier(surv)
    assert curve.table.survival.isna().tolist() == [False, True, True, True]
    assert np.isnan(curve.restricted_mean(5).value) and curve.at_risk([0, 1.5, 2, 2.5, 8]).tolist() == [1, 0, 0, 2, 0]
    assert rp.kaplan_meier(surv, start=2).at(5).survival.item() == pytest.approx(2 / 3)
    # One enters just as the other leaves.
    assert rp.kaplan_meier(rp.Surv([1, 2], [0, 1], entry=[0, 1])).table.survival.tolist() == [1, 0]


def test_a_group_that_ends_early_is_unknown_later_unless_all_have_died():
    curves = rp.kaplan_meier(rp.Surv([1, 2, 1, 2, 1, 9], [1, 0, 1, 1, 1, 0]), list("aabbcc"))
    np.testing.assert_equal(curves.at(5).survival.tolist(), [np.nan, 0, 0.5])
    assert curves.at(5, extend=True).survival.tolist() == [0.5, 0, 0.5] and curves["b"].restricted_mean(5).value == 1.5
    with pytest.raises(rp.InputError, match="Group 'a': No one is followed to 5"):
        curves.restricted_mean(5)


def test_the_p_value_of_a_difference_agrees_with_its_limits():
    surv, arm = rp.Surv([9] * 10 + [1, 2, 3, 9, 9], [0] * 10 + [1, 1, 1, 0, 0]), [0] * 10 + [1] * 5
    found = rp.kaplan_meier(surv, arm).restricted_mean_difference(8).iloc[0]
    assert found.lower < found.estimate == pytest.approx(-3.6) and (found.upper < 0) == (found.p_value < 0.05)


@pytest.mark.parametrize("columns", [lambda t: t, lambda t: dict(t.items()), lambda t: [t.arm, t.centre]])
def test_several_columns_make_groups_in_r_s_order(columns):
    table = ROWS[["arm", "centre"]].assign(arm=pd.Categorical.from_codes(ROWS.arm, ["z", "a", "m", "unused"]))
    curves = rp.kaplan_meier(DEATH, columns(table))
    assert list(curves) == [(arm, centre) for arm in "zam" for centre in (0, 1)]
    assert curves.at(2).index.names == ["arm", "centre", "time"] and curves["a", 1].n == curves.test().table.n["a", 1]
    assert len(curves.restricted_mean_difference(3, reference=("a", 1))) == 5 and "Log-rank test" in repr(curves)


@pytest.mark.parametrize(("test", "surv"), [(rp.log_rank_test, DEATH), (rp.gray_test, CAUSES)])
@pytest.mark.parametrize("rho", [0, 1])
def test_strata_add_up_and_pairs_stand_alone(test, surv, rho):
    whole = test(surv, ROWS.arm, strata=ROWS.centre, rho=rho)
    parts = [test(surv[kept], ROWS.arm[kept], rho=rho) for kept in (ROWS.centre.to_numpy() == k for k in (0, 1))]
    for name in ("observed", "expected", "covariance"):
        np.testing.assert_allclose(getattr(whole, name), sum(getattr(part, name) for part in parts))
    kept = ROWS.arm.to_numpy() != 1
    alone = test(surv[kept], ROWS.arm[kept], strata=ROWS.centre[kept], rho=rho)
    assert whole.pairwise().statistic[0, 2] == pytest.approx(alone.statistic)
    assert isinstance(whole, rp.HypothesisTest) and whole.observed.sum() == pytest.approx(whole.expected.sum())


def test_groups_that_never_meet_are_not_compared():
    test = rp.log_rank_test(DEATH, 2 * ROWS.centre + ROWS.arm % 2, strata=ROWS.centre)
    pairs = test.pairwise("bonferroni").dropna()
    assert test.df == 2 and pairs.index.tolist() == [(0, 1), (2, 3)]
    assert test.statistic == pytest.approx(pairs.statistic.sum())
    np.testing.assert_allclose(pairs.p_value, (2 * pairs.unadjusted).clip(upper=1))


@pytest.mark.parametrize("marker", [range(6), [0, 0, 1, 1, 2, 2]])
def test_the_p_values_of_a_cutoff_against_all_orders_of_six_rows(marker):
    time, event = np.array([5.0, 6, 3, 4, 1, 2]), np.array([0, 1, 1, 0, 1, 1])

    def search(order, **options):
        return rp.best_cutoff(rp.Surv(time[order], event[order]), marker, **{"method": "lausen_1992"} | options)

    largest = np.array([search(list(order)).statistic for order in permutations(range(6))])
    exact, rows = np.mean(largest >= largest[0] - 1e-9), list(range(6))
    assert search(rows, method="permutation", seed=1).p_value == pytest.approx(exact, abs=0.015)
    assert search(rows, method="hothorn_lausen").p_value >= exact - 1e-9


def test_permutations_do_not_depend_on_the_workers_and_never_give_0():
    with joblib.parallel_config("threading"):
        found = [rp.best_cutoff(DEATH, ROWS.w, n_sim=3000, seed=2, n_jobs=n_jobs).p_value for n_jobs in (None, 2)]
    assert found[0] == found[1] and rp.best_cutoff(DEATH, ROWS.time, n_sim=99).p_value == 0.01


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rp.log_rank_test(CAUSES, ROWS.arm), "gray_test"),
        (lambda: rp.log_rank_test(DEATH, 0 * ROWS.arm), "two or more"),
        (lambda: rp.log_rank_test(DEATH, ROWS.arm, strata=ROWS.arm), "cannot be compared"),
        (lambda: rp.log_rank_test(DEATH, ROWS.arm, rho="1"), "rho must be"),
        (lambda: rp.log_rank_test(LATE, ROWS.arm, rho=1), "entry times"),
        (lambda: rp.log_rank_test(rp.Surv([1, 2], [0, 0]), [1, 2]), "nothing to compare"),
        (lambda: rp.log_rank_test(DEATH, ROWS.arm).pairwise("sidak"), "adjust must be"),
        (lambda: rp.gray_test(LATE, ROWS.arm), "entry times"),
        (lambda: rp.kaplan_meier(DEATH, "arm"), "one value per row"),
        (lambda: rp.kaplan_meier(DEATH, ROWS.arm.mask(ROWS.index == 3)), "1 in by"),
        (lambda: rp.kaplan_meier(DEATH, [ROWS.arm, ROWS.centre[::-1]]), "different pandas indexes"),
        (lambda: rp.kaplan_meier(DEATH, [1, "a"] * 30), "labels of one kind"),
        (lambda: rp.kaplan_meier(DEATH, ROWS[[]]), "no columns"),
        (lambda: rp.kaplan_meier(rp.Surv(range(300), [1] * 300), range(300)), "300 groups"),
        (lambda: rp.kaplan_meier(DEATH, ROWS.time > 3, start=5), "No one in False"),
        (lambda: rp.kaplan_meier(DEATH, start=-1), "start must be"),
        (lambda: rp.kaplan_meier(DEATH).restricted_mean(0), "after 0"),
        (lambda: rp.kaplan_meier(DEATH, ROWS.arm).at(20), "No one is followed to 20"),
        (lambda: rp.kaplan_meier(DEATH, ROWS.arm, ROWS.w).test(), "weights"),
        (lambda: rp.kaplan_meier(DEATH, ROWS.arm).restricted_mean_difference(5, reference=7), "reference must"),
        (lambda: rp.best_cutoff(CAUSES, ROWS.w), "competing risks"),
        (lambda: rp.best_cutoff(DEATH, 0 * ROWS.w), "No cutoff"),
        (lambda: rp.best_cutoff(DEATH, ROWS.w, min_share=0.6, max_share=0.4), "below max_share"),
        (lambda: rp.best_cutoff(rp.Surv([1, 2, 3], [0, 0, 0]), [1, 2, 3]), "no events"),
        (lambda: rp.best_cutoff(rp.Surv(range(400), [1] * 400), range(400), method="hothorn_lausen"), "up to 300"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(rp.InputError, match=message):
        call()
