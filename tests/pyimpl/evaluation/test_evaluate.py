import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import pyimpl as rp
from pyimpl.core.resampling import ones
from pyimpl.evaluation.catalogue import BINARY_ROWS, MEASURES
from pyimpl.evaluation.measures import Measures
from pyimpl.evaluation.patients import Patients

NUMBERS = ["estimate", "se", "lower", "upper"]


@st.composite
def cohorts(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    steps = draw(st.sampled_from([12, 100, 10**9]))
    risk = (rng.integers(0, steps, draw(st.integers(60, 150))) + 0.5) / steps
    return rng.random(len(risk)) < 0.2 + 0.6 * risk, risk, rng


def values(y, risk, threshold=0.3):
    return pd.Series(Measures(Patients(y, None), risk, threshold)(ones(len(y)), BINARY_ROWS)[0], BINARY_ROWS)


@given(cohorts())
def test_counts_stand_for_repeated_rows_in_any_order(cohort):
    y, risk, rng = cohort
    counts = rng.poisson(1.5, (3, len(y)))
    for line, batched in zip(counts, Measures(Patients(y, None), risk, 0.3)(1.0 * counts, BINARY_ROWS), strict=True):
        rows = rng.permutation(np.arange(len(y)).repeat(line))
        np.testing.assert_allclose(batched, values(y[rows], risk[rows]), rtol=1e-8, atol=1e-11)


@given(cohorts())
def test_measures_equal_scikit_learn_s(cohort):
    y, risk, _ = cohort
    called = risk >= 0.3
    expected = {
        "auroc": metrics.roc_auc_score(y, risk),
        "average_precision": metrics.average_precision_score(y, risk),
        "logloss": metrics.log_loss(y, risk, normalize=False),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, called),
        "kappa": metrics.cohen_kappa_score(y, called),
        "f1": metrics.f1_score(y, called),
        "mcc": metrics.matthews_corrcoef(y, called),
    }
    assert values(y, risk)[list(expected)].to_dict() == pytest.approx(expected)


@given(cohorts())
def test_rank_measures_ignore_a_monotone_change_of_risk(cohort):
    y, risk, _ = cohort
    ranks = ["auroc", "auprc", "average_precision", "pauroc", "expected_cost"]
    np.testing.assert_allclose(values(y, risk)[ranks], values(y, risk**3)[ranks])


@given(cohorts())
def test_the_table_agrees_with_the_curves(cohort):
    y, risk, _ = cohort
    table, cost = values(y, risk), rp.cost_curve(y, risk, costs=0.7).to_frame().iloc[0]
    assert table["net_benefit"] == pytest.approx(rp.decision_curve(y, risk).to_frame().loc[0.3, "net_benefit"])
    assert table["expected_cost"] == pytest.approx(cost["expected_cost"] / 0.3)
    assert table["expected_cost_threshold"] == cost["threshold"]


def test_the_core_is_printed_and_the_frame_has_everything(patients):
    result = rp.evaluate(patients.y, patients.p, threshold=0.3, n_boot=20, seed=4)
    table, text = result.to_frame(), repr(result)
    assert len(table) == 34 and table[NUMBERS].notna().all(axis=None)
    assert table.loc["f1", ["domain", "proper", "advice"]].tolist() == ["classification", "improper", "inadvisable"]
    assert all(word in text for word in ("auroc", "net_benefit", "300 rows", "seed 4")) and "brier" not in text
    assert result.summary().loc["net_benefit", ["lower", "upper"]].isna().all()
    assert len(result.summary(full=True)) == 34
    assert "brier" in repr(rp.evaluate(patients.y, patients.p, measures="all", n_boot=0))
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(result)).to_frame(), table)


def test_a_drawn_seed_is_kept_and_chosen_rows_have_the_same_limits(patients):
    whole = rp.evaluate(patients.y, patients.p, n_boot=20)
    chosen = rp.evaluate(patients.y, patients.p, n_boot=20, seed=whole.seed, measures=["ici", "auroc"])
    pd.testing.assert_frame_equal(chosen.table, whole.table.loc[["ici", "auroc"]])


@pytest.mark.parametrize("censored", [False, True])
def test_models_and_groups_are_what_evaluate_gives_alone(patients, censored):
    def run(rows, risk, **options):
        outcome = rp.Surv(rows.time, rows.died) if censored else rows.y
        return rp.evaluate(outcome, risk, horizon=5 if censored else None, n_boot=5, seed=2, **options)

    result = run(patients, patients[["old", "p"]], by=patients.centre)
    east = patients[patients.centre == "east"]
    pd.testing.assert_frame_equal(result["east"]["p"].table, run(east, east.p).table)
    pd.testing.assert_frame_equal(result.overall["old"].table, run(patients, patients.old).table)
    assert result.to_frame().index.names == ["group", "model", "measure"]
    assert list(result.groups) == ["east", "north", "west"] and "Random-effects" in repr(result)
    assert result.pool("brier", model="p").studies["se"]["east"] == pytest.approx(result["east"]["p"]["brier"].se)
    with pytest.raises(rp.InputError, match="model="):
        result.pool()


def test_a_model_does_not_differ_from_itself(patients):
    result = rp.evaluate(patients.y, {"a": patients.p, "b": patients.p}, n_boot=10)
    assert (result.to_frame().loc["b - a", NUMBERS] == 0).all(axis=None)
    assert "b - a" in repr(result)


def test_a_group_without_events_is_left_out_and_named(patients):
    centre = patients.centre.mask((patients.y == 0) & (patients.index < 20), "tiny")
    with pytest.warns(rp.RparityWarning, match="'tiny'.*one class"):
        result = rp.evaluate(patients.y, patients.p, by=centre, n_boot=0)
    assert result.overall.n == 300 and len(result.pool().studies) == 3 and "'tiny' is left out" in repr(result)
    with pytest.raises(rp.InputError, match="n_boot"):
        result.pool("brier")


def test_a_perfect_group_is_left_out_of_the_summary_of_its_auc(patients):
    risk = patients.p.mask(patients.centre == "east", (patients.y + patients.p) / 2)
    result = rp.evaluate(patients.y, risk, by=patients.centre, measures="auroc", n_boot=0)
    with pytest.warns(rp.RparityWarning, match="leaves out 'east'"):
        assert list(result.pool().studies.index) == ["north", "west"]


def test_groups_keep_a_categorical_s_order_and_omit_missing_rows(patients):
    centre = pd.Series(pd.Categorical(patients.centre, ["west", "unused", "north", "east"])).mask(patients.index < 9)
    result = rp.evaluate(patients.y, patients.p, by=centre, n_boot=0, nan_policy="omit")
    assert list(result.groups) == ["west", "north", "east"] and result.overall.cohort.n_omitted == 9


@pytest.mark.parametrize(
    ("risk", "reason", "undefined"),
    [
        ([0, 0.2, 0.3, 0.4, 0.6, 0.7, 0.8, 1], "2 risks of exactly 0 or 1", "calibration_intercept calibration_slope"),
        ([0.1, 0.6, 0.2, 0.7, 0.3, 0.8, 0.65, 0.4], None, ""),
        ([0.1, 0.5, 0.2, 0.7, 0.3, 0.8, 0.5, 0.9], "separate", "calibration_slope"),
        ([0.3] * 8, "all risks are the same|no smoother", "calibration_slope"),
        ([0.0] * 8, "logit|no chance|every risk is 0|no smoother", "oe_ratio calibration_intercept calibration_slope "
         "loglik logloss r2_mcfadden r2_cox_snell r2_nagelkerke"),
    ],
)  # fmt: skip
def test_an_undefined_measure_is_nan_with_its_reason(recwarn, risk, reason, undefined):
    result = rp.evaluate([0, 1] * 4, risk, n_boot=30, seed=1)
    lost = result.table[result.table["estimate"].isna()]
    assert list(lost.index) == undefined.split() and lost.isna().all(axis=None)
    assert pd.Series([str(item.message) for item in recwarn], dtype=str).str.contains(reason or "$^").all()
    assert bool(recwarn) == bool(reason) and result.n == 8


def test_an_empty_cell_gives_an_infinite_odds_ratio(patients):
    with pytest.warns(rp.RparityWarning, match="dor: .* 0 false negatives"):
        result = rp.evaluate(patients.y, patients.p, threshold=patients.p[patients.y == 1].min(), n_boot=0)
    assert result["dor"].value == np.inf


def test_loess_without_a_window_is_nan():
    with pytest.warns(rp.RparityWarning, match="eci, ici: one risk fills"):
        assert np.isnan(rp.evaluate([0, 1] * 20, [0.1] * 35 + [0.2, 0.3, 0.4, 0.5, 0.6], n_boot=5)["ici"].value)


def test_small_samples_and_failed_resamples_are_noted():
    result = rp.evaluate([0, 0, 0, 1, 0, 0, 1, 0], np.arange(1, 9) / 10, n_boot=200, seed=1)
    failed = result.replicates["auroc"].isna().sum()
    assert failed > 0 and f"{failed} resamples had no value of" in repr(result)
    assert "Only 2 events" in repr(result) and "infinite calibration slope" in repr(result)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: {"risk": 100 * d.p}, "divide by 100"),
        (lambda d: {"risk": {"a": d.p, "b": d.p - 1}}, "risk 'b' has 300 values outside"),
        (lambda d: {"risk": d.p[::-1]}, "different pandas indexes"),
        (lambda d: {"risk": d.p[1:]}, "different lengths"),
        (lambda d: {"risk": d.p.mask(d.index < 3)}, "3 in risk"),
        (lambda d: {"risk": np.column_stack([1 - d.p, d.p])}, "one column"),
        (lambda d: {"risk": {}}, "one or more models"),
        (lambda d: {"risk": d[["p", "p"]]}, "name of its own"),
        (lambda d: {"outcome": d.y + 1}, "positive="),
        (lambda d: {"outcome": rp.Surv(d.time, d.died)}, "needs horizon="),
        (lambda d: {"outcome": rp.Surv(d.time, d.died), "horizon": 1e6}, "Follow-up runs"),
        (lambda d: {"horizon": 5}, "binary"),
        (lambda d: {"threshold": 10}, "not a percentage"),
        (lambda d: {"threshold": [0.1, 0.2]}, "threshold must be a number"),
        (lambda d: {"n_boot": -1}, "n_boot"),
        (lambda d: {"level": 95}, "level"),
        (lambda d: {"measures": ["aucroc"]}, "Did you mean 'auroc'"),
        (lambda d: {"measures": "f1"}, "needs threshold="),
        (lambda d: {"measures": []}, "names no measure"),
        (lambda d: {"by": d.centre[::-1]}, "different pandas indexes"),
        (lambda d: {"by": d.centre.mask(d.index < 2)}, "2 in by"),
        (lambda d: {"by": "centre"}, "single value"),
        (lambda d: {"by": d.y}, "No group"),
        (lambda d: {"by": np.arange(2000)}, "limit is 1,000"),
    ],
)
def test_bad_input_is_refused(patients, change, message):
    with pytest.raises(rp.InputError, match=message):
        rp.evaluate(**{"outcome": patients.y, "risk": patients.p, "n_boot": 0} | change(patients))


def test_memory_does_not_grow_with_the_replicates():
    rng = np.random.default_rng(1)
    risk = rng.random(20_000)
    y, peaks = rng.random(len(risk)) < risk, []
    for n_boot in (8, 40):
        tracemalloc.start()
        rp.evaluate(y, risk, threshold=0.2, n_boot=n_boot, seed=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_the_direction_of_each_measure_prefers_the_true_risks(patients):
    true, noisy = (values(patients.y.to_numpy() == 1, risk.to_numpy()) for risk in (patients.p, patients.p[::-1] ** 2))
    for name in BINARY_ROWS[:-1]:
        better = MEASURES[name].better
        loss = {"higher": lambda v: -v, "lower": lambda v: v, "nearer 0": abs, "nearer 1": lambda v: abs(v - 1)}[better]
        assert loss(true[name]) < loss(noisy[name]) or name == "specificity", name


def test_evaluating_loads_no_heavy_library():
    code = "import sys, pyimpl; pyimpl.evaluate([0, 1] * 5, [k / 11 for k in range(1, 11)]); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"matplotlib", "statsmodels", "skmisc", "joblib"} & set(loaded)
