"""Follow-up that is cut off at five years works with a horizon of five, in every function that takes one."""

import inspect

import numpy as np
import pandas as pd
import pytest

import pyimpl as rp
from pyimpl.core.plans import Plan
from pyimpl.core.random_stream import RandomStream
from pyimpl.evaluation.catalogue import CENSORED_ROWS
from pyimpl.evaluation.measures import Measures
from pyimpl.evaluation.patients import Patients
from tests.pyimpl.public_calls import ESTIMATORS, numbers

pytestmark = pytest.mark.filterwarnings("ignore::pyimpl.RparityWarning")

BOOT = {"n_boot": 8, "seed": 1}
OUTCOME = "Surv(time, status == 1)"
MODEL = rp.CoxModel({"x": 0.6}, {4.999999: 0.6, 5: 0.6}, 0)


def cohort(*, events_at_five=0, end=5.0, n=240):
    """Those who reach five years with no event are censored at `end`."""
    random = np.random.default_rng(3)
    x, z = random.normal(size=(2, n))
    times = [random.uniform(0, 20, n), random.exponential(9 * np.exp(-0.8 * x)), random.exponential(25, n)]
    time, status = np.min(times, axis=0), np.argmin(times, axis=0)
    reaches = np.flatnonzero(time > 5)
    time[reaches], status[reaches] = end, 0
    time[reaches[:events_at_five]], status[reaches[:events_at_five]] = 5, 1
    risk, other = (1 - np.exp(-0.5 * np.exp(score)) for score in (0.7 * x, 0.5 * x + 0.3 * z))
    columns = {"time": time, "status": status, "x": x, "z": z, "risk": risk, "other": other}
    return pd.DataFrame(columns).assign(centre=np.arange(n) % 2, patient=np.arange(n), visit=0.0)


def surv(d):
    return rp.Surv(d.time, d.status == 1)


def causes(d):
    return rp.Surv(d.time, d.status, cause=1)


def fit(d, terms="x + z", **options):
    return rp.cox(f"{OUTCOME} ~ {terms}", d, **options)


def auc(estimator, outcome=surv, **options):
    def call(d, t):
        result = rp.time_roc(outcome(d), d.x, [3, t], estimator, **options)
        return pd.concat([result.table, result.accuracy])

    return call


def of_either_kind(outcome):
    return {
        "brier_curve": lambda d, t: rp.brier_curve(outcome(d), {3: d.other, t: d.risk}),
        "brier_curve: cox": lambda d, t: rp.brier_curve(outcome(d), d.risk, t, covariates=d[["x"]]),
        "calibration_curve: loess": lambda d, t: rp.calibration_curve(outcome(d), d.risk, horizon=t, method="loess"),
        "calibration_curve": lambda d, t: rp.calibration_curve(outcome(d), d.risk, horizon=t),
        "calibration_curve: groups": lambda d, t: rp.calibration_curve(outcome(d), d.risk, horizon=t, method="groups"),
        "combine_markers": lambda d, t: rp.combine_markers(
            outcome(d), d[["x", "z"]], model="logistic", horizon=t, seed=1
        ),
        "compare_concordance": lambda d, t: rp.compare_concordance(outcome(d), d.x, d.z, "uno", horizon=t),
        "concordance": lambda d, t: rp.concordance(outcome(d), d.x, horizon=t, strata=d.centre),
        "decision_curve": lambda d, t: rp.decision_curve(outcome(d), d.risk, [0.2, 0.5], t),
        "evaluate": lambda d, t: rp.evaluate(outcome(d), d.risk, t, 0.3, **BOOT),
        "evaluate: models": lambda d, t: rp.evaluate(outcome(d), d[["risk", "other"]], t, **BOOT),
        "evaluate: pooled": lambda d, t: rp.evaluate(outcome(d), d.risk, t, by=d.centre, **BOOT).summary(),
        "landmark_roc": lambda d, t: rp.landmark_roc(outcome(d), d.x, 1.3, t - 1.3, patient=d.patient, visit=d.visit),
        "oe_ratio": lambda d, t: rp.oe_ratio(outcome(d), d.risk, t),
        "pseudo_calibration": lambda d, t: rp.pseudo_calibration(outcome(d), d.risk, t),
        "pseudo_values": lambda d, t: rp.pseudo_values(outcome(d), t),
        "risk_distribution": lambda d, t: rp.risk_distribution(outcome(d), d.risk, horizon=t),
        "time_roc": auc("ipcw", outcome, cutoff=0.0),
        "time_roc: event-free": auc("ipcw", outcome, controls="event-free"),
        "time_roc: aalen": auc("ipcw", outcome, weighting="aalen", **BOOT),
        "time_roc: cox": auc("ipcw", outcome, weighting="cox", **BOOT),
        "time_roc: local": auc("conditional_probability", outcome, controls="event-free", **BOOT),
    }


CALLS = {
    **of_either_kind(surv),
    **{f"{name}: competing": call for name, call in of_either_kind(causes).items()},
    **{f"time_roc: {name}": auc(name, **BOOT) for name in ESTIMATORS},
    "time_roc: like": auc("ipcw", like="timeROC"),
    "time_roc: like, cox": auc("ipcw", like="timeROC", weighting="cox", n_boot=0),
    "time_roc: lddp": auc("lddp", seed=1, sampler=rp.Sampler(chains=1, warmup=0, draws=40)),
    "time_roc: static": lambda d, t: rp.time_roc(surv(d), d.x, 2, definition="incident/static", static_horizon=t),
    "time_roc: sampled": lambda d, t: rp.time_roc(surv(d), d.x, t, sampling=rp.CaseCohort(d.centre), **BOOT),
    "calibrate": lambda d, t: rp.calibrate(fit(d), horizon=t, **BOOT),
    "calibrate: km": lambda d, t: rp.calibrate(fit(d), horizon=t, smoother="km", group_size=80, **BOOT),
    "idi": lambda d, t: rp.idi(surv(d), d.other, d.risk, horizon=t, **BOOT),
    "idi_from_fits": lambda d, t: rp.idi_from_fits(fit(d, "z"), fit(d), horizon=t, **BOOT),
    "instability": lambda d, t: rp.instability(fit(d), horizon=t, **BOOT),
    "interval_time_roc": lambda d, t: rp.interval_time_roc(
        d.time.clip(upper=5), d.time.where(d.status == 1, np.inf), d.x, t, **BOOT
    ),
    "nomogram": lambda d, t: rp.nomogram(fit(d), [t]).risk([20, 60]).reset_index(drop=True),
    "partial_effect": lambda d, t: rp.partial_effect(fit(d), "x", scale="risk", horizon=t),
    "nri": lambda d, t: rp.nri(surv(d), d.other, d.risk, [0.3], horizon=t, **BOOT),
    "nri: ipw": lambda d, t: rp.nri(surv(d), d.other, d.risk, [0.3], horizon=t, estimator="ipw", **BOOT),
    "nri_from_fits": lambda d, t: rp.nri_from_fits(fit(d, "z"), fit(d), [0.3], horizon=t, **BOOT),
    "nri_from_fits: like": lambda d, t: rp.nri_from_fits(fit(d, "z"), fit(d), [0.3], horizon=t, like="nricens", **BOOT),
    "optimism": lambda d, t: rp.optimism(fit, ["auc", "brier", "uno_c"], d, outcome=OUTCOME, horizon=t, **BOOT),
    "rolling_update": lambda d, t: rp.rolling_update(
        MODEL, OUTCOME, d.assign(year=d.patient // 60 * 6), "baseline", entry="year", every=6, horizon=t
    ),
    "update": lambda d, t: rp.update(MODEL, OUTCOME, d, "recalibrate", horizon=t),
    "update_ladder": lambda d, t: rp.update_ladder(MODEL, OUTCOME, d, horizon=t, steps=["baseline", "refit"], **BOOT),
    "validate": lambda d, t: rp.validate(fit(d, "x + strata(centre)"), horizon=t, **BOOT),
}


def assert_same(actual, expected):
    assert np.isfinite(numbers(expected)).any()
    np.testing.assert_allclose(numbers(actual), numbers(expected), rtol=1e-4, atol=1e-7)


def test_every_function_with_a_horizon_is_here():
    functions = {name: getattr(rp, name) for name in rp.__all__ if inspect.isfunction(getattr(rp, name))}
    takes = {name for name, f in functions.items() if {"horizon", "horizons"} & set(inspect.signature(f).parameters)}
    assert takes - {name.split(":")[0] for name in CALLS} == {"development_sample_size", "replace_baseline"}


@pytest.mark.parametrize("name", CALLS)
def test_the_end_of_follow_up_gives_what_a_horizon_just_before_it_gives(name):
    assert_same(CALLS[name](cohort(), 5), CALLS[name](cohort(), 4.999999))


@pytest.mark.parametrize("name", CALLS)
def test_events_at_the_end_of_follow_up_stay_cases(name):
    assert_same(CALLS[name](cohort(events_at_five=4), 5), CALLS[name](cohort(events_at_five=4, end=5.000001), 5))


@pytest.mark.parametrize("name", ["evaluate", "time_roc", "nri", "concordance", "calibrate"])
def test_follow_up_may_end_a_rounding_error_short(name):
    assert_same(CALLS[name](cohort(end=np.nextafter(5, 0)), 5), CALLS[name](cohort(), 5))


def test_those_censored_at_the_end_are_counted_as_event_free():
    d = cohort(events_at_five=4)
    n_free = int(((d.time == 5) & (d.status == 0)).sum())
    assert rp.evaluate(surv(d), d.risk, 5, n_boot=0).cohort.status().value_counts()["nonevent"] == n_free
    assert rp.idi(surv(d), d.other, d.risk, horizon=5, n_boot=0).n_nonevents == n_free
    assert rp.time_roc(surv(d), d.x, 5).diagnostics.event_free[5] == n_free


def test_a_horizon_at_which_the_last_rows_all_have_events_is_refused():
    with pytest.raises(rp.InputError, match="No one is followed past horizon 3"):
        rp.time_roc(rp.Surv([1, 2, 3, 3], [1, 0, 1, 2], cause=1), [4, 3, 2, 1], 3)


def test_a_subgroup_may_stop_at_the_horizon_while_another_goes_on():
    d = cohort()
    d.loc[(d.time == 5) & (d.centre == 1), "time"] = 8
    groups = rp.evaluate(surv(d), d.risk, 5, by=d.centre, **BOOT)
    assert not groups.left_out
    assert_same(groups[0], rp.evaluate(surv(d[d.centre == 0]), d.risk[d.centre == 0], 4.999999, **BOOT))


@pytest.mark.parametrize(
    ("sample_kind", "call"),
    [
        ("rejection", lambda d, **o: rp.time_roc(causes(d), d.x, 5, **o)),
        ("rejection", lambda d, **o: rp.time_roc(surv(d), d.x, 5, weighting="aalen", **o)),
        ("rounding", lambda d, **o: rp.nri(surv(d), d.other, d.risk, [0.3], horizon=5, estimator="ipw", **o)),
        ("rounding", lambda d, **o: rp.idi(surv(d), d.other, d.risk, horizon=5, **o)),
    ],
)
def test_a_resample_may_stop_at_the_horizon_while_the_data_go_on(sample_kind, call):
    d = cohort(events_at_five=4)
    d.loc[last := d.index[(d.time == 5) & (d.status == 0)][0], "time"] = 8
    counts = next(Plan(len(d), 8, RandomStream(1, sample_kind=sample_kind)).blocks()).training
    assert 0 < np.count_nonzero(counts[:, last]) < len(counts)
    samples = [d.loc[d.index.repeat(line.astype(int))].reset_index() for line in counts]
    expected = [call(sample, n_boot=0).table.estimate.iloc[0] for sample in samples]
    np.testing.assert_allclose(call(d, **BOOT).replicates.iloc[:, 0], expected, rtol=1e-6)


def test_the_measures_of_a_resample_that_stops_at_the_horizon_are_those_of_its_rows():
    d = cohort(events_at_five=4)
    d.loc[last := d.index[(d.time == 5) & (d.status == 0)][0], "time"] = 8
    kept, measures = d.drop(last), Measures(Patients(causes(d), 5), d.risk.to_numpy(), 0.3)
    expected = Measures(Patients(causes(kept), 5), kept.risk.to_numpy(), 0.3)(np.ones((1, len(kept))), CENSORED_ROWS)
    np.testing.assert_allclose(
        measures(np.array([np.ones(len(d)), d.index != last]), CENSORED_ROWS)[1], expected[0], rtol=1e-7
    )
