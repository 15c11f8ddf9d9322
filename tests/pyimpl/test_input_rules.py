"""The rules for input, held over every public function. Each exception is listed with its reason."""

import inspect
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest

import pyimpl as rp
from pyimpl.core.columns import MAX_ROWS
from tests.pyimpl.public_calls import (
    CALLS,
    COHORT,
    COLUMNS,
    FITS,
    FORMULAS,
    INCOMPLETE,
    NO_PATIENTS,
    OPTIONS,
    assert_same,
    call,
    logistic,
    numbers,
    plain,
    run,
    table,
    takes,
    taking,
)

pytestmark = pytest.mark.filterwarnings("ignore::pyimpl.core.errors.RparityWarning")

# It only cuts follow-up into rows, and reads no term.
FITTING = taking("terms", but=["landmark_data"])


def spoiled(column, value):
    return np.array([value, *COHORT[column][1:]], dtype=object if isinstance(value, str) else float)


def test_every_public_function_is_accounted_for():
    public = {name for name in rp.__all__ if inspect.isfunction(getattr(rp, name))}
    assert public == {name.split(":")[0] for name in CALLS} | NO_PATIENTS | INCOMPLETE


# The column, its values, the message, and the calls for which that is no error.
BROKEN = {
    # glm takes the outcome for a count.
    "an outcome coded 1 and 2": ("y", COHORT["y"] + 1, "positive=", ["glm"]),
    "a third outcome": ("y", spoiled("y", 2), "two values", ["glm"]),
    # A prior can be updated by a batch with no event.
    "one class": ("y", COHORT["y"] * 0, "one class", ["dynamic_logistic", "glm"]),
    "a third status": ("event", spoiled("event", 2), "codes 0, 1, 2", []),
    "a negative time": ("time", spoiled("time", -1), "negative|0 <= left", []),
    "a risk above 1": ("risk", spoiled("risk", 1.01), r"outside \[0, 1\]|negative", []),
    "a risk below 0": ("other", spoiled("other", -0.01), r"outside \[0, 1\]", []),
    "percentages": ("risk", COHORT["risk"] * 100, r"outside \[0, 1\]|negative", []),
    "text for a risk": ("other", spoiled("other", "<0.01"), "'<0.01'", []),
    "an infinite marker": ("x", spoiled("x", -np.inf), "infinite", ["landmark_data"]),
    # A curve can be read before its first event, and rows can be cut there.
    "a horizon before any event": (
        "horizon", 0.5, "[Ff]ollow-up|no events|first interval", ["kaplan_meier", "aalen_johansen", "landmark_data"]
    ),
    "a horizon past follow-up": ("horizon", 200.0, "[Ff]ollow-up|first interval", []),
    # evaluate takes one threshold.
    "cuts that fall": ("cuts", [0.6, 0.3], "must increase", ["evaluate"]),
    "cuts in percent": ("cuts", [30, 60], "percentage", []),
}  # fmt: skip


@pytest.mark.parametrize(
    ("name", "rule"), [(name, rule) for rule, (column, *_, but) in BROKEN.items() for name in taking(column, but=but)]
)
def test_bad_input_is_refused(name, rule):
    column, values, message, _ = BROKEN[rule]
    with pytest.raises(rp.InputError, match=message):
        run(name, **{column: values})


@pytest.mark.parametrize("name", taking(among=COLUMNS, but=["interval_time_roc", "ordinal_log_loss"]))
def test_too_many_rows_are_refused(name):
    with pytest.raises(rp.InputError, match="more than 10,000,000 rows"):
        run(name, lambda values: np.broadcast_to(values[0], MAX_ROWS + 1))


def can_be_missing(name):
    # Without its patient or its period a row cannot be placed, and a hat matrix has no meaning less one row.
    if name in ("patient_folds", "smoother_optimism", "optimism"):
        return []
    placing = ["centre", "patient", *["time", "event"] * (name in FORMULAS and "landmark" in name)]
    unread = ["z"] * (name in FORMULAS) + ["x"] * (name == "landmark_data")
    return [column for column in takes(name) if column not in (*OPTIONS, *placing, *unread)]


@pytest.mark.parametrize(("name", "column"), [(name, column) for name in CALLS for column in can_be_missing(name)])
def test_a_missing_value_is_counted_and_costs_only_its_row(name, column):
    missing = {column: spoiled(column, np.nan)}
    if name in FORMULAS:
        with pytest.warns(rp.RparityWarning, match=r"Dropped \d of"):
            actual = run(name, **missing)
    else:
        with pytest.raises(rp.InputError, match=r"\b1\b.*nan_policy"):
            run(name, **missing)
        actual = run(name, options={"nan_policy": "omit"}, **missing)
    # A result with a line for each patient keeps the row, as NaN.
    assert_same(actual[1:] if name == "combine_markers" else actual, run(name, lambda values: values[1:]))


@pytest.mark.parametrize(
    ("name", "column"),
    [
        *[("smoother_optimism", "z"), ("optimism", "y"), ("optimism", "x")],
        *[("rolling_update", "centre"), ("landmark_roc", "patient")],
        *[(name, column) for name in taking("patient", among=FORMULAS) for column in ("patient", "time", "event")],
    ],
)
def test_a_missing_value_that_no_row_may_have_is_counted_in_an_error(name, column):
    with pytest.raises(rp.InputError, match=r"\b1 (row|in|missing)"):
        run(name, **{column: spoiled(column, np.nan)})


@pytest.mark.parametrize("name", [*COLUMNS, "pool_patients"])
def test_columns_that_do_not_line_up_are_refused(name):
    last = [column for column in takes(name) if column not in OPTIONS][-1]
    with pytest.raises(rp.InputError, match="different lengths"):
        run(name, **{last: COHORT[last][1:]})
    with pytest.raises(rp.InputError, match="different pandas indexes"):
        run(name, pd.Series, **{last: pd.Series(COHORT[last]).iloc[::-1]})


@pytest.mark.parametrize("function", [rp.likelihood_ratio_test, rp.idi_from_fits, rp.nri_from_fits])
def test_fits_on_different_rows_are_refused(function):
    fits = [logistic(COHORT["y"], COHORT["x"], spoiled("z", np.nan), terms) for terms in ("x", "x + z")]
    with pytest.raises(rp.InputError, match="different rows"):
        function(*fits, **{"cuts": [0.5]} if function is rp.nri_from_fits else {})


CONTAINERS = {
    "list": lambda values: values.tolist(),
    "nullable": lambda values: pd.Series(values).convert_dtypes(),
    "arrow": lambda values: pd.Series(values).convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda values: pd.Series(values, dtype=object),
    "repeated index": lambda values: pd.Series(values, np.arange(len(values)) // 2),
    "polars": pl.Series,
}


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("name", CALLS)
def test_the_container_of_a_column_changes_nothing(name, container):
    assert_same(run(name, CONTAINERS[container]), plain(name))


def test_a_polars_table_is_told_how_to_convert():
    with pytest.raises(rp.InputError, match=r"one from polars. Pass data.to_pandas\(\)"):
        rp.logistic("y ~ x", pl.DataFrame({"y": COHORT["y"], "x": COHORT["x"]}))


@pytest.mark.parametrize("name", [*taking("y"), *taking("event")])
def test_the_coding_of_an_outcome_changes_nothing(name):
    assert_same(run(name, y=COHORT["y"] == 1, event=COHORT["event"] == 1), plain(name))
    assert_same(run(name, y=pd.Categorical(COHORT["y"], [1, 0]), event=COHORT["event"] + 1), plain(name))
    if "y" in takes(name) and (name == "logistic" or name not in FORMULAS):
        assert_same(run(name, options={"positive": "a"}, y=np.where(COHORT["y"], "a", "b")), plain(name))


@pytest.mark.parametrize("name", taking("time", "event"))
def test_times_that_are_equal_but_for_rounding_are_tied(name):
    later = pd.Series(COHORT["time"]).duplicated().to_numpy() & (COHORT["patient"] % 2 == 0)
    assert_same(run(name, time=COHORT["time"] * (1 + 1e-13 * later)), plain(name))


@pytest.mark.parametrize("name", taking("x", among=COLUMNS, but=["compare_time_roc", "best_cutoff"]))
def test_a_higher_marker_means_a_higher_risk(name):
    assert plain(name)[0, 0] > 0.6 and run(name, x=-COHORT["x"])[0, 0] < 0.4


@pytest.mark.parametrize("name", ["roc", "compare_roc"])
def test_a_direction_that_the_data_chose_is_said(name):
    columns = {"x": -COHORT["x"], "z": -COHORT["x"] - COHORT["z"] / 9, "options": {"direction": "auto"}}
    assert run(name, **columns)[0, 0] == plain(name)[0, 0]
    result = rp.roc(COHORT["y"], -COHORT["x"], direction="auto") if name == "roc" else call(name, **columns)
    assert "lower values mean higher risk (chosen from the medians)" in repr(result)


@pytest.mark.parametrize("name", taking("risk"))
def test_a_risk_of_0_or_1_keeps_its_row_and_what_is_undefined_is_explained(name):
    risk = np.array([0, 1, *COHORT["risk"][2:]])
    with warnings.catch_warnings(record=True, action="always") as caught:
        found = numbers(call(name, risk=risk))
    without = run(name, lambda values: values[2:])
    assert found.shape != without.shape or not np.allclose(found, without, equal_nan=True)
    if np.isnan(found).sum() > np.isnan(plain(name)).sum():
        assert any("exactly 0 or 1" in str(each.message) or "no chance" in str(each.message) for each in caught)


@pytest.mark.parametrize("name", taking("risk", "cuts"))
def test_a_risk_on_a_cut_is_in_the_higher_group(name):
    on = np.isin(COHORT["risk"], COHORT["cuts"][0])
    above, below = (run(name, risk=COHORT["risk"] + step * on) for step in (1e-11, -1e-11))
    assert not np.allclose(above, below, equal_nan=True)
    assert_same(plain(name), above)
    assert_same(run(name, cuts=np.arange(0, 1, 0.1)[[3, 6]]), above)


# A lasso keeps every estimate finite, and glm warns of one that is not.
@pytest.mark.parametrize(
    "name",
    [
        *(n for n in FITTING if "elastic_net" not in n and n != "glm"),
        "update",
        "update: surv",
        "update_ladder",
        "pool_models",
    ],
)
def test_an_infinite_estimate_is_refused_by_the_name_of_its_term(name):
    outcome = next(COHORT[column] for column in ("y", "event", "grade") if column in takes(name))
    with pytest.raises(rp.InfiniteEstimateError, match="'x'"):
        run(name, x=1.0 * (outcome == 0))


@pytest.mark.parametrize("name", [*FITTING, "update", "update: surv", "stack_models", "ridge_optimism"])
def test_a_covariate_whose_square_overflows_is_refused(name):
    with pytest.raises(rp.InputError, match="largest value of x"):
        run(name, x=spoiled("x", 8.9e307))


# These give a collinear term a row of its own, or under a penalty a share of the effect.
BY_TERM = ("regression_table", "anova", "vif", "pentrace", "screen", "stepwise", "drop_terms", "sequential_tests")


@pytest.mark.parametrize("name", [n for n in FITTING if n not in BY_TERM])
def test_of_collinear_terms_the_later_has_no_coefficient_and_changes_nothing(name):
    found = run(name, terms="x + I(2 * x)")
    if name in FITS:
        assert np.isnan(call(name, terms="x + I(2 * x)").coef["I(2 * x)"])
    assert_same(found[~np.isnan(found).all(axis=1)], plain(name)[~np.isnan(plain(name)).all(axis=1)])


@pytest.mark.parametrize("name", FITS)
def test_text_has_its_levels_in_code_point_order_and_an_unseen_one_is_refused(name):
    arm = np.array(["active", "Placebo", "none"])[COHORT["centre"]]
    fit, own = call(name, x=arm), call(name, x=pd.Categorical(arm, ["none", "active", "Placebo"]))
    assert [term for term in fit.parts[0].coef.index if term[0] == "x"] == ["xactive", "xnone"]
    assert [term for term in own.parts[0].coef.index if term[0] == "x"] == ["xactive", "xPlacebo"]
    for model in {fit, getattr(fit, "model", fit)}:
        with pytest.raises(rp.InputError, match="unseen level 'placebo'"):
            model.predict(table(x=["placebo"]), **{"horizon": 6} if "time" in takes(name) else {})


@pytest.mark.parametrize(
    "terms",
    [
        ".",
        "(" + "+".join(f"x{k}" for k in range(200)) + ")^3",
        "*".join(f"x{k}" for k in range(30)),
        "factor(x0):factor(x1)",
    ],
)
def test_too_many_terms_are_refused(terms):
    wide = pd.DataFrame(np.random.default_rng(1).normal(size=(60, 5000))).add_prefix("x").assign(y=[0, 1] * 30)
    with pytest.raises(rp.InputError, match=r"100,000 products|2,000 coefficients"):
        rp.logistic(f"y ~ {terms}", wide)


def test_too_many_replicates_and_values_are_refused():
    y, risk, grid = COHORT["y"], COHORT["risk"], np.linspace(0.1, 0.9, 1000)
    with pytest.raises(rp.InputError, match="1,000,000"):
        rp.evaluate(y, risk, n_boot=1_000_001)
    for refused in (
        lambda: rp.calibration_curve(y, risk, at=grid, n_boot=200_000),
        lambda: rp.roc(y, risk).bootstrap_at(grid, n_boot=200_000),
        lambda: rp.calibrate(call("logistic"), 200_000, at=grid),
    ):
        with pytest.raises(rp.InputError, match="limit of 100,000,000"):
            refused()
    with pytest.raises(rp.InputError, match="limit of 500,000,000"):
        rp.logistic("y ~ factor(id)", table(y=np.arange(300_000) % 2, id=np.arange(300_000) % 1999))


def first_rows(n):
    """The first n of an order in which events and others take turns."""
    rows = np.argsort(pd.Series(COHORT["y"]).groupby(COHORT["y"]).cumcount().to_numpy(), kind="stable")[:n]
    return {"change": lambda values: values[rows]}


DEGENERATE = {
    **{f"{n} rows": first_rows(n) for n in (0, 1, 2, 3, 6, 12)},
    "constant": {column: np.full(150, 0.3) for column in ("x", "z", "risk", "other")},
    "two values": dict.fromkeys(("x", "risk"), 0.25 + COHORT["centre"] % 2 / 2),
    "perfect": {"x": -COHORT["time"], "risk": COHORT["y"] * 1.0},
    "tiny": {"x": COHORT["x"] * 1e-130, "risk": COHORT["risk"] * 1e-300},
    "huge": {"x": COHORT["x"] * 1e130},
    "an outlier": {"x": spoiled("x", 1e12)},
    "no censoring": {"event": np.ones(150)},
    "one event": {"event": 1 * (COHORT["patient"] == COHORT["time"].argmin()), "y": 1 * (COHORT["patient"] == 9)},
    "two times": {"time": 7.0 * (1 - COHORT["y"])},
    "all missing": {"x": COHORT["x"] * np.nan, "risk": COHORT["risk"] * np.nan},
}


@pytest.mark.parametrize("kind", DEGENERATE)
@pytest.mark.parametrize("name", CALLS)
def test_degenerate_input_gives_a_result_that_prints_or_an_input_error(name, kind):
    try:
        message = repr(call(name, **DEGENERATE[kind]))
    except rp.InputError as error:
        message = str(error)
    assert message
