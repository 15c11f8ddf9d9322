import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyimpl as rp
from pyimpl.core.resampling import ones
from pyimpl.evaluation.catalogue import CENSORED_ROWS
from pyimpl.evaluation.measures import Measures
from pyimpl.evaluation.patients import Patients

HORIZON = 6.0


def cohort(seed, n=120):
    rng = np.random.default_rng(seed)
    risk = rng.integers(1, 50, n) / 50
    times = np.ceil(rng.exponential(1, (3, n)) * [np.full(n, 15), 4 / risk, np.full(n, 15 + 1e9 * (seed % 2))])
    return times.min(axis=0), times.argmin(axis=0), risk


def all_measures(time, status, risk, horizon=HORIZON):
    return Measures(Patients(rp.Surv(time, status, 1), horizon), np.asarray(risk, dtype=float), 0.3)


def estimates(time, status, risk, horizon=HORIZON):
    measures = all_measures(time, status, risk, horizon)
    values = measures(ones(len(risk)), CENSORED_ROWS)[0]
    return dict(zip(CENSORED_ROWS, values, strict=True)), " ".join(measures.why_undefined(CENSORED_ROWS))


@given(st.integers(0, 2**32))
def test_counts_are_repeated_rows_in_any_order_and_unit(seed):
    time, status, risk = cohort(seed)
    drawn = np.random.default_rng(seed).integers(0, len(time), (3, len(time)))
    counts = np.array([np.bincount(rows, minlength=len(time)) for rows in drawn], dtype=float)
    batched = all_measures(time, status, risk)(counts, CENSORED_ROWS)
    for rows, values in zip(drawn, batched, strict=True):
        alone = estimates(30 * time[rows], status[rows], risk[rows], 30 * HORIZON)[0]
        np.testing.assert_allclose(values, list(alone.values()), atol=1e-9)


def test_a_resample_without_cases_or_without_late_rows_has_no_values():
    time, status, risk = cohort(0)
    counts = np.array([status != 1, time < HORIZON, time > 0], dtype=float)
    values = all_measures(time, status, risk)(counts, CENSORED_ROWS)
    assert np.isnan(values).sum(axis=1).tolist() == [12, 12, 0]


@pytest.mark.parametrize(
    ("change", "undefined", "reason"),
    [
        (lambda time, risk: risk, "", ""),
        (lambda time, risk: np.where(risk < 0.9, 0.5, risk), "", ""),
        (lambda time, risk: np.append(risk[1:], 1), "calibration_slope ici e50 e90 emax", "1 risk of exactly 0 or 1"),
        (lambda time, risk: risk > 0.5, "calibration_slope", "exactly 0 or 1"),
        (lambda time, risk: 0 * risk + 0.4, "calibration_slope", "the same risk"),
        (lambda time, risk: 0 * risk, "oe_ratio calibration_slope", "every risk is 0"),
    ],
)
def test_each_undefined_measure_has_its_reason(change, undefined, reason):
    time, status, risk = cohort(1)
    values, reasons = estimates(time, status, change(time, risk))
    assert [name for name, value in values.items() if np.isnan(value)] == undefined.split()
    assert reason in reasons
    assert bool(reasons) == bool(undefined)


def test_risks_in_perfect_order_have_no_slope_and_no_curve():
    values, reasons = estimates(np.arange(1, 9), [1, 1, 0, 1, 1, 0, 1, 0], np.linspace(0.9, 0.2, 8))
    assert values["harrell_c"] == 1
    assert np.isnan(values["calibration_slope"])
    assert np.isnan(values["ici"])
    assert "perfect order" in reasons
    assert "curve has an infinite coefficient" in reasons
    with pytest.raises(rp.InfiniteEstimateError, match="Use groups"):
        rp.calibration_curve(rp.Surv(np.arange(1, 9), [1, 1, 0, 1, 1, 0, 1, 0]), np.linspace(0.9, 0.2, 8), horizon=6)


def test_net_benefit_is_undefined_where_the_positive_rows_are_lost_early():
    values, reasons = estimates(np.arange(1, 9), [1, 0, 1, 1, 1, 0, 1, 0], [0.5, 0.6, 0.1, 0.2, 0.15, 0.25, 0.2, 0.1])
    assert np.isnan(values["net_benefit"])
    assert "no one at or above the threshold" in reasons


@pytest.mark.parametrize("censored", [False, True])
def test_resamples_with_risks_of_their_own_are_each_measured_as_with_fixed_risks(censored):
    time, status, risk = cohort(2)
    patients = Patients(rp.Surv(time, status, 1), HORIZON) if censored else Patients(status == 1, None)
    rows = ["harrell_c", "uno_c", "auc"] if censored else ["auroc", "calibration_intercept"]
    rows += ["brier", "oe_ratio", "calibration_slope", "net_benefit"]
    own = np.array([risk, risk[::-1] ** 2, np.append(risk[1:], 1)])
    counts = np.random.default_rng(1).poisson(1, own.shape) + np.eye(len(risk))[-1]
    alone = [Measures(patients, one, 0.3)(line[None], rows)[0] for one, line in zip(own, counts, strict=True)]
    np.testing.assert_allclose(Measures(patients, own, 0.3)(counts, rows), alone, atol=1e-10)


@pytest.mark.parametrize("censored", [False, True])
def test_fits_that_start_from_the_whole_data_stop_where_the_others_do(monkeypatch, censored):
    time, status, risk = cohort(2, n=3000)
    outcome = {"outcome": rp.Surv(time, status, 1), "horizon": HORIZON} if censored else {"outcome": status == 1}
    cold = rp.evaluate(risk=risk, n_boot=5, seed=1, **outcome).replicates
    monkeypatch.setattr("pyimpl.evaluation.resamples._MANY_EVENTS", 1)
    warm = rp.evaluate(risk=risk, n_boot=5, seed=1, **outcome).replicates
    np.testing.assert_allclose(warm, cold, rtol=0, atol=1e-7)
    assert not warm.equals(cold)


def test_workers_give_the_same_bits():
    time, status, risk = cohort(2, n=3000)
    alone, shared = (
        rp.evaluate(rp.Surv(time, status, 1), risk, HORIZON, 0.3, 60, 1, n_jobs=jobs) for jobs in (None, 2)
    )
    assert shared.table.equals(alone.table) and shared.replicates.equals(alone.replicates)
