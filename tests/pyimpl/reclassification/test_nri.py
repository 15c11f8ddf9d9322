from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyimpl as rp

risk = st.sampled_from([0, 0.1, 0.2, 0.25, 0.4, 0.9, 1])
patients = st.lists(st.tuples(st.booleans(), risk, risk), max_size=30).map(
    lambda rows: pd.DataFrame([(True, 0.5, 0.5), (False, 0.5, 0.5), *rows], columns=["y", "old", "new"])
)
moves = st.sampled_from([{"cuts": [0.2, 0.4]}, {"min_change": 0}, {"min_change": 0.15}])


@given(patients, moves)
def test_swapping_the_models_turns_the_sign(data, move):
    forth, back = (rp.nri(data.y, a, b, **move, n_boot=0) for a, b in ((data.old, data.new), (data.new, data.old)))
    assert -2 <= forth["nri"].value <= 2
    assert (forth["nri"].value, forth.absolute.value) == pytest.approx((-back["nri"].value, -back.absolute.value))


@given(patients, moves, st.sampled_from(["km", "ipw"]))
def test_without_censoring_the_survival_estimators_are_the_binary_one(data, move, estimator):
    surv = rp.Surv(np.where(data.y, 1 + data.index % 3, 9), data.y)
    censored = rp.nri(surv, data.old, data.new, **move, horizon=3, estimator=estimator, n_boot=0)
    binary = rp.nri(data.y, data.old, data.new, **move, n_boot=0)
    np.testing.assert_allclose(censored.table, binary.table, atol=1e-14)
    improvements = rp.idi(surv, data.old, data.new, horizon=3, n_boot=0), rp.idi(data.y, data.old, data.new, n_boot=0)
    np.testing.assert_allclose(*(result.table for result in improvements), atol=1e-14)


@given(patients)
def test_the_tables_hold_the_moves(data):
    result = rp.nri(data.y, data.old, data.new, cuts=[0.2, 0.4], n_boot=0)
    for name, table in result.tables.items():
        assert [np.triu(table, 1).sum(), np.tril(table, -1).sum()] == result.moves.loc[name].tolist()


def test_a_drawn_seed_repeats_the_limits_whatever_the_block_size(pbc, monkeypatch):
    fits = rp.cox("Surv(time, death) ~ age", pbc), rp.cox("Surv(time, death) ~ age + albumin", pbc)
    first = rp.nri_from_fits(*fits, cuts=[0.3], horizon=2000, n_boot=30)
    monkeypatch.setattr("pyimpl.core.plans._BLOCK_CELLS", 1)
    pd.testing.assert_frame_equal(
        rp.nri_from_fits(*fits, cuts=[0.3], horizon=2000, n_boot=30, seed=first.seed).table, first.table
    )


def test_resamples_without_events_are_counted_and_left_out():
    with pytest.warns(rp.RparityWarning, match="lack events or non-events"):
        result = rp.nri([1, 0, 0, 0], [0.1] * 4, [0.9, 0.1, 0.1, 0.1], cuts=[0.5], n_boot=100, seed=1, like="nricens")
    assert 10 < result.n_failed < 50
    assert (result["nri"].lower, result["nri"].upper) == (1, 1)


def test_resamples_that_lose_the_new_term_move_no_one(pbc):
    data = pbc.assign(rare=pbc.id.isin([1, 2]).astype(int))
    fits = rp.logistic("death ~ age", data), rp.logistic("death ~ age + rare", data)
    with pytest.warns(rp.RparityWarning, match="infinite coefficient"):
        result = rp.nri_from_fits(*fits, min_change=0, n_boot=200, seed=1)
    drawn = (312 * rp.RandomStream(1).runif(200 * 312)).astype(int).reshape(200, -1)
    present = np.array([(drawn == row).any(axis=1) for row in (0, 1)]).sum(axis=0)
    assert result.n_diverging == (present == 1).sum()
    assert (result.replicates[present == 0] == 0).all(axis=None)


@pytest.mark.parametrize("regression", [rp.logistic, rp.cox, rp.weibull])
def test_separated_refits_fail_unless_like_nricens(pbc, regression):
    """Of the two rare patients, the first dies and the second is censored."""
    data, binary = pbc.assign(rare=pbc.id.isin([1, 2]).astype(int)), regression is rp.logistic
    outcome, options = "death" if binary else "Surv(time, death)", {"horizon": None if binary else 2000, "seed": 1}
    fits = [regression(f"{outcome} ~ {terms}", data) for terms in ("age", "age + rare")]
    drawn = (312 * rp.RandomStream(1).runif(60 * 312)).astype(int).reshape(60, -1)
    dies, survives = ((drawn == row).any(axis=1) for row in (0, 1))
    separated = dies != survives if binary else survives & ~dies
    for function in (rp.idi_from_fits, partial(rp.nri_from_fits, min_change=0)):
        with pytest.warns(rp.RparityWarning, match="infinite coefficient. They are left out"):
            result = function(*fits, n_boot=60, **options)
        assert result.replicates.isna().all(axis=1).tolist() == separated.tolist()
        assert result.n_failed == result.n_diverging == separated.sum()
    with pytest.warns(rp.RparityWarning, match="As in nricens, they are kept"):
        assert rp.nri_from_fits(*fits, min_change=0, n_boot=60, like="nricens", **options).n_failed == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cuts": None}, "one of cuts="),
        ({"min_change": 0}, "one of cuts="),
        ({"cuts": [20, 40]}, "not percentages"),
        ({"cuts": [0.2, 0.2]}, "must increase"),
        ({"cuts": None, "min_change": -0.1}, "min_change must be"),
        ({"old": [10, 20, 30]}, "divide by 100"),
        ({"new": [0.1, None, 0.3]}, "1 in new"),
        ({"new": [0.1, 0.2]}, "different lengths"),
        ({"horizon": 2}, "is binary"),
        ({"n_boot": 10**9}, "n_boot must be"),
        ({"estimator": "aj"}, "estimator must be"),
        ({"outcome": rp.Surv([1, 2, 3], [1, 0, 1])}, "needs horizon="),
        ({"outcome": rp.Surv([1, 2, 3], [1, 0, 1]), "horizon": 3}, "No one is followed past"),
        ({"outcome": rp.Surv([1, 2, 3], [0, 1, 1]), "horizon": 1.5}, "No event occurs by"),
        ({"outcome": rp.Surv([1, 2, 3], [1, 2, 0], cause=1), "horizon": 2, "like": "nricens"}, "competing risks"),
    ],
)
def test_bad_input_is_refused(change, message):
    with pytest.raises(rp.InputError, match=message):
        rp.nri(**{"outcome": [0, 1, 1], "old": [0.1, 0.2, 0.3], "new": [0.1, 0.3, 0.5], "cuts": [0.2]} | change)


def test_weighted_fits_are_refused(pbc):
    with pytest.raises(rp.InputError, match="case weights"):
        rp.nri_from_fits(*(rp.logistic(f"death ~ {x}", pbc, weights="stage") for x in ("age", "bili")), cuts=[0.3])


def test_the_plot_shows_every_patient_by_status(pbc):
    result = rp.nri(rp.Surv(pbc.time, pbc.death), pbc.age / 100, pbc.bili / 30, cuts=[0.2], horizon=2000, n_boot=0)
    shown = {line.get_label(): len(line.get_xdata()) for line in result.plot().lines if line.get_label()[0] != "_"}
    assert shown == {"Event (88)": 88, "No event (144)": 144, "Censored (80)": 80}


@pytest.mark.parametrize(
    ("measure", "options", "variance"),
    [(rp.nri_from_fits, {"min_change": 0}, "null"), (rp.idi_from_fits, {}, "estimated")],
)
def test_useless_predictors_do_not_pass_the_default_test(measure, options, variance):
    g, p_values = np.random.default_rng(0), []
    for _ in range(60):
        data = pd.DataFrame(g.normal(size=(200, 4)), columns=list("xabc"))
        data["y"] = g.logistic(size=200) < data.x - 1
        fits = (rp.logistic(f"y ~ {terms}", data) for terms in ("x", "x + a + b + c"))
        result = measure(*fits, **options, n_boot=0)
        default, plain = result.z_test(), result.z_test(variance=variance)
        assert default.p_value == max(plain.p_value, result.likelihood_ratio.p_value)
        assert abs(default.statistic) <= abs(plain.statistic)
        p_values.append([default.p_value, plain.p_value])
    default, plain = (np.array(p_values) < 0.05).mean(axis=0)
    assert default < 0.08 < 0.15 < plain


def test_workers_refit_to_the_same_bits(pbc):
    fits = [rp.cox(f"Surv(time, death) ~ {terms}", pbc) for terms in ("age", "age + log(bili)")]
    for measure, options in ((rp.nri_from_fits, {"cuts": [0.3]}), (rp.idi_from_fits, {})):
        one, two = (measure(*fits, horizon=2000, n_boot=300, seed=1, n_jobs=jobs, **options) for jobs in (None, 2))
        assert one.replicates.equals(two.replicates)
