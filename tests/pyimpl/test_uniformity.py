"""The families use the same options in the same way, and their results behave alike."""

import inspect
from collections import defaultdict

import matplotlib.pyplot as plt
import pandas as pd
import pytest
from matplotlib.axes import Axes

import pyimpl as rp
from tests.pyimpl.public_calls import CALLS, COHORT, call, table

pytestmark = pytest.mark.filterwarnings("ignore::pyimpl.core.errors.RparityWarning")

FUNCTIONS = {name: item for name in rp.__all__ if inspect.isfunction(item := getattr(rp, name))}
RESULTS = {name: item for name in rp.__all__ if inspect.isclass(item := getattr(rp, name))}
LABEL = r"_cost in $\nosuch$"


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_shared_options_have_one_default():
    defaults = defaultdict(set)
    for function in FUNCTIONS.values():
        for option in inspect.signature(function).parameters.values():
            if option.default is not option.empty and not isinstance(option.default, list | dict):
                defaults[option.name].add(option.default)
    shared = {"level": 0.95, "nan_policy": "raise", "positive": None, "horizon": None, "ties": "efron", "n_jobs": None}
    assert {name: defaults[name] for name in shared} == {name: {value} for name, value in shared.items()}


def test_what_resamples_takes_a_seed():
    options = {name: inspect.signature(function).parameters for name, function in FUNCTIONS.items()}
    assert [name for name, known in options.items() if "n_boot" in known and "seed" not in known] == []


@pytest.mark.parametrize("name", [name for name, kind in RESULTS.items() if hasattr(kind, "plot")])
def test_a_plot_takes_axes_first_and_its_other_options_by_name(name):
    _, ax, *others = inspect.signature(RESULTS[name].plot).parameters.values()
    assert (ax.name, ax.default) == ("ax", None) and all(option.kind is option.KEYWORD_ONLY for option in others)


@pytest.mark.parametrize("name", CALLS)
def test_a_result_is_frozen_and_gives_a_table_of_its_own_and_draws_on_the_axes_given(name):
    result = call(name)
    if isinstance(result, pd.DataFrame | pd.Series):
        assert len(result)
        return
    assert type(result) in RESULTS.values() and " object at 0x" not in repr(result)
    with pytest.raises(AttributeError):
        result.note = ""
    before = repr(result), result.to_frame()
    result.to_frame().drop(before[1].index, inplace=True)
    assert repr(result) == before[0] and result.to_frame().equals(before[1])
    if hasattr(result, "plot"):
        ax = plt.subplots()[1]
        assert isinstance(result.plot(), Axes) and result.plot(ax) is ax and ax.has_data()


def labelled_plots():
    y, x, risk = COHORT["y"], COHORT["x"], COHORT["risk"]
    surv, rows = rp.Surv(COHORT["time"], COHORT["event"]), table(y=y, **{LABEL: x})
    yield from (rp.roc(y, x).plot(label=LABEL), rp.time_roc(surv, x, 6).plot(label=LABEL))
    yield from (curve(surv).plot(label=LABEL) for curve in (rp.kaplan_meier, rp.aalen_johansen))
    for curve in (rp.calibration_curve, rp.classification_curve, rp.cost_curve, rp.decision_curve):
        yield curve(y, risk).plot(label=LABEL)
    yield rp.evaluate(y, {LABEL: risk, "other": COHORT["other"]}, n_boot=0).figure()
    pooled = rp.pool([0.7, 0.8, 0.6], [0.02] * 3, labels=[LABEL, "b", "c"])
    yield from (pooled.plot(label=LABEL), pooled.regress({LABEL: [1, 3, 2]}).plot())
    yield rp.dynamic_logistic(rp.logistic("y ~ .", rows), "y", rows).plot(term=f"`{LABEL}`")
    yield rp.optimism(len, {LABEL: lambda model, part: part["y"].mean()}, rows, 3, seed=1).plot()


def test_a_label_stays_text_in_a_plot():
    for drawn in labelled_plots():
        # Read as mathematics, the label would fail to draw.
        drawn.figure.draw_without_rendering()
        assert any(r"cost in \$\nosuch\$" in text.get_text() for text in drawn.figure.findobj(plt.Text))
