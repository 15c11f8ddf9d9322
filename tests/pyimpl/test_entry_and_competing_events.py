"""No function ignores entry times, and no fit passes one minus a cause-specific survival off as a risk."""

import inspect

import numpy as np
import pandas as pd
import pytest

import pyimpl as rp
from pyimpl.formula.functions import FUNCTIONS
from pyimpl.formula.outcome import named_outcome
from tests.pyimpl.public_calls import CALLS, COHORT, COX, OPTIONS, call, numbers, taking

pytestmark = pytest.mark.filterwarnings("ignore::pyimpl.core.errors.RparityWarning")

DATA = pd.DataFrame({name: column for name, column in COHORT.items() if name not in OPTIONS})
DATA["entry"] = np.floor(DATA["time"] * np.resize([0, 0.4, 0.8], len(DATA)))
DATA["status"] = np.where((DATA["event"] == 0) & (DATA["patient"] % 2 == 0), 2, DATA["event"])
OUTCOME, SECOND = "Surv(time, event)", rp.CoxModel({"x": 0.5, "z": 0.3}, {5: 0.5}, 0)


def fit(terms="x + z", outcome=OUTCOME):
    return rp.cox(f"{outcome} ~ {terms}", DATA)


def surv():
    return rp.Surv(DATA["time"], DATA["event"])


# The ways in for follow-up that the shared calls do not take.
FURTHER = {
    "average_models": lambda: rp.average_models([COX, SECOND], OUTCOME, DATA),
    "compare_concordance": lambda: rp.compare_concordance(fit("x"), fit()),
    "concordance": lambda: rp.concordance(fit()),
    "idi_from_fits": lambda: rp.idi_from_fits(fit("x"), fit(), horizon=6, n_boot=0),
    "likelihood_ratio_test": lambda: rp.likelihood_ratio_test(fit("x"), fit()),
    "nri_from_fits": lambda: rp.nri_from_fits(fit("x"), fit(), [0.4], horizon=6, n_boot=0),
    "optimism": lambda: rp.optimism(lambda rows: COX, "brier", DATA, 2, seed=1, outcome=OUTCOME, horizon=5),
    "optimism: fit": lambda: rp.optimism(lambda rows: rp.cox(f"{OUTCOME} ~ x", rows), "brier", DATA, 2, horizon=5),
    "pool_models": lambda: rp.pool_models([fit("x"), fit("x")], OUTCOME, DATA),
    "pool_patients": lambda: rp.pool_patients(f"{OUTCOME} ~ x", DATA, DATA["centre"]),
    "risk_distribution": lambda: rp.risk_distribution(surv(), DATA["risk"], horizon=6),
    "rolling_update": lambda: rp.rolling_update(COX, OUTCOME, DATA, entry="patient", every=50, horizon=5),
    "shrink": lambda: rp.shrink(fit(), 0.9),
    "split_follow_up": lambda: rp.split_follow_up(OUTCOME, DATA, [4]),
    "stack_models": lambda: rp.stack_models([COX, SECOND], OUTCOME, DATA),
    "time_roc: sampling": lambda: rp.time_roc(surv(), DATA["x"], 6, sampling=rp.CaseCohort(DATA["centre"] == 0)),
    "validate": lambda: rp.validate(fit(), n_boot=2, seed=1, cluster=DATA["patient"]),
    "update_ladder": lambda: rp.update_ladder(COX, OUTCOME, DATA, horizon=5, n_boot=0),
}
WAYS = {name: lambda name=name: call(name) for name in taking("time", "event")}
WAYS |= {f"{name} (further)": way for name, way in FURTHER.items()}


def test_every_function_that_names_a_surv_is_tried():
    functions = {name: getattr(rp, name) for name in CALLS if inspect.isfunction(getattr(rp, name, None))}
    takers = {name for name, function in functions.items() if "Surv" in str(inspect.signature(function))}
    # It is for a binary outcome, and refuses any Surv.
    assert takers - {name.split()[0].strip(":") for name in WAYS} <= {"dynamic_logistic"}


@pytest.mark.parametrize("name", WAYS)
def test_entry_times_are_refused_or_change_the_result(name, monkeypatch):
    plain, make = rp.Surv, FUNCTIONS["Surv"]

    def late(given):
        changed = given[:]
        changed.raw_entry = np.floor(given.time * np.resize([0, 0.4, 0.8], len(given)))
        return changed

    with monkeypatch.context() as patch:
        patch.setattr(rp, "Surv", lambda *columns, **options: late(plain(*columns, **options)))
        patch.setitem(FUNCTIONS, "Surv", lambda *columns, **options: late(make(*columns, **options)))
        try:
            with_entry = numbers(WAYS[name]())
        except rp.InputError as error:
            with_entry = str(error)
    if isinstance(with_entry, str):
        assert "entry times" in with_entry or "binary" in with_entry
    else:
        without = numbers(WAYS[name]())
        assert with_entry.shape != without.shape or not np.allclose(with_entry, without, equal_nan=True)


@pytest.mark.parametrize("fitter", [rp.cox, rp.weibull])
def test_a_fit_of_one_cause_has_coefficients_and_no_risks(fitter, tmp_path):
    small, large = (fitter(f"Surv(time, status, cause = 1) ~ {terms}", DATA) for terms in ("x", "x + z"))
    censoring = fitter("Surv(time, status == 1) ~ x + z", DATA)
    pd.testing.assert_frame_equal(large.summary(), censoring.summary())
    assert "cause-specific" in repr(large)
    asked = [
        lambda: large.predict(DATA, horizon=6),
        lambda: large.predict_interval(DATA, 6),
        lambda: large.model,
        lambda: large.equation(),
        lambda: large.save(tmp_path / "model.json"),
        lambda: rp.validate(large, n_boot=2),
        lambda: rp.calibrate(large, 2, horizon=6),
        lambda: rp.shrink(large, 0.9),
        lambda: rp.nri_from_fits(small, large, [0.4], horizon=6, n_boot=0),
        lambda: rp.idi_from_fits(small, large, horizon=6, n_boot=0),
        lambda: rp.update(large, OUTCOME, DATA, "refit", horizon=6),
        lambda: rp.optimism(lambda rows: fitter(large.frame.formula, rows), "brier", DATA, 2, horizon=6),
    ]
    for ask in asked:
        with pytest.raises(rp.InputError, match="cause_specific_cox or fine_gray"):
            ask()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("text", "entry", "status"),
    [
        ("Surv(a, b, e)", [0, 1, 2], [1, 0, 1]),
        ("Surv(event = e, time2 = b, time = a, type = 'counting')", [0, 1, 2], [1, 0, 1]),
        ("Surv(time = b, event = e)", None, [1, 0, 1]),
        ("Surv(b, time2 = e)", None, [1, 0, 1]),
        ("Surv(b)", None, [1, 1, 1]),
        ("Surv(b, s, cause = 2)", None, [1, 0, 2]),
        ("Surv(a, b, s, cause = 1, censored = 2)", [0, 1, 2], [0, 2, 1]),
        ("Surv(b, factor(s), cause = 2)", None, [1, 0, 2]),
        ("Surv(b, w, cause = 'death', censored = 'alive')", None, [1, 0, 2]),
    ],
)
def test_a_formula_reads_surv_as_r_does(text, entry, status):
    columns = {"a": [0, 1, 2], "b": [3, 4, 5], "e": [1, 0, 1], "s": [2, 0, 1], "w": ["death", "alive", "graft"]}
    found = named_outcome(text, pd.DataFrame(columns)).to_frame().to_dict("list")
    assert found == {"time": [3, 4, 5], "status": status} | ({"entry": entry} if entry else {})


def test_entry_and_exit_times_are_merged_together():
    merged = rp.Surv([0.3, 0.9, np.nan], [1, 1, 0], entry=[0, 0.1 + 0.2, 0])
    assert merged.entry[1] == merged.time[0] == 0.3
    assert merged[1:].entry.tolist() == [0.1 + 0.2, 0]
    assert rp.Surv([1, 2], [1, 1], entry=[0, np.nan]).missing.tolist() == [False, True]


@pytest.mark.parametrize(
    ("entry", "message"),
    [([0, 2], "row 2 enters at 2 and leaves at 2"), ([0, 2 - 1e-12], "not before exit"), ([-1, 0], "negative")],
)
def test_entry_comes_before_exit(entry, message):
    with pytest.raises(rp.InputError, match=message):
        rp.Surv([1, 2], [1, 0], entry=entry)
