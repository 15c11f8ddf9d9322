"""The families use the same options in the same way, and their results behave alike."""

import ast
import inspect
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, is_dataclass
from functools import cache, cached_property, partial
from html import escape
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import pytest
from matplotlib.axes import Axes

import pyimpl as rp
from pyimpl.core.plans import Plan
from pyimpl.core.results import Result
from tests.pyimpl.public_calls import CALLS, COHORT, COX, FITTED, LOGISTIC, call, table

pytestmark = pytest.mark.filterwarnings("ignore::pyimpl.core.errors.RparityWarning")

FUNCTIONS = {name: item for name in rp.__all__ if inspect.isfunction(item := getattr(rp, name))}
RESULTS = {name: item for name in rp.__all__ if inspect.isclass(item := getattr(rp, name))}
LABEL = r"_cost in $\nosuch$"
ROOT = Path(__file__).parents[2]
TO_RESAMPLE = {"compare_roc": {"method": "bootstrap"}, "shrink": {"factor": None}}
SHARED_ORDER = ("n_boot", "seed", "level", "like", "nan_policy", "n_jobs")


def members(kind):
    """The public methods and properties that pyimpl gives a class, under the name of the class that defines each."""
    for name in (name for name in dir(kind) if not name.startswith("_")):
        member = inspect.getattr_static(kind, name)
        if isinstance(member, property | cached_property | classmethod | staticmethod):
            member = getattr(member, "fget", None) or getattr(member, "func", None) or member.__func__
        if inspect.isfunction(member) and member.__module__.startswith("pyimpl"):
            yield member.__qualname__, member


METHODS = dict(member for kind in RESULTS.values() for member in members(kind))
CALLABLES = FUNCTIONS | METHODS


def options_of(function):
    return {name: each for name, each in inspect.signature(function).parameters.items() if name not in ("self", "cls")}


def entries(text, heading):
    """The names under a heading of a docstring in Google's style."""
    found = re.search(rf"^{heading}:\n((?:    .*\n?)+)", inspect.cleandoc(text or ""), re.M)
    return re.findall(r"^    \**(\w+): +\S", found[1], re.M) if found else []


@cache
def examples():
    """Each function's arguments in its calls on the small cohort, by name, with the result of each."""
    found = defaultdict(list)

    def record(name, /, *arguments, **keywords):
        bound = inspect.signature(FUNCTIONS[name]).bind(*arguments, **keywords).arguments
        result = FUNCTIONS[name](*arguments, **keywords)
        found[name].append((bound.pop("options", {}) | bound, result))
        return result

    with pytest.MonkeyPatch.context() as patch:
        for name in FUNCTIONS:
            patch.setattr(rp, name, partial(record, name))
        for name in CALLS:
            call(name)
        rp.boot(COHORT["z"], sum, n_boot=50)
        rp.replicate_limits(50, range(100))
        rp.pool([0.7, 0.8, 0.6], [0.02] * 3)
        rp.pool_jointly([[1, 2], [2, 1], [4, 4]], [[[1, 0], [0, 1]]] * 3)
        rp.validation_sample_size(0.3, 0.8, lp_normal=(-1, 1), like="pmvalsampsize", n_simulated=100_000)
        rp.development_sample_size(10, prevalence=0.3, auc=0.8)
        curve = rp.roc(COHORT["y"], COHORT["z"])
        rp.compare_smooth_roc(rp.smooth_roc(curve, "density"), curve, paired=True, n_boot=5, seed=1)
        rp.obuchowski_variance(curve)
        rp.precision_recall_auc(curve)
        rp.obuchowski_covariance(rp.compare_roc(COHORT["y"], COHORT["x"], COHORT["z"]))
        rp.roc_power(0.7, power=0.9)
        rp.compare_roc_power(rp.compare_roc(COHORT["y"], COHORT["x"], COHORT["z"]))
        rp.binormal_power(0.05, (2, 1), (1.5, 1), (0.5, 0.5), power=0.8)
        rp.read_table(ROOT / "fixtures" / "pbc.csv")
        rp.split_follow_up("Surv(time, event)", table(time=[3, 8], event=[1, 0]), 5)
        datasets = [table(y=COHORT["y"], x=COHORT["x"] + shift * COHORT["z"]) for shift in (0, 0.2)]
        rp.pooled_test(rp.pool_fits(rp.fit_imputed(FUNCTIONS["logistic"], "y ~ x", datasets).fits))
        rp.pool_scalar([1, 2], [1, 1])
        rp.table_one(table(y=COHORT["y"], x=COHORT["x"]), "y")
        for function in (rp.impute, rp.missing_pattern, rp.quickpred):
            function(table(x=COHORT["x"], z=[None, *COHORT["z"][1:]]))
        rp.correct_intercept(LOGISTIC, 0.3, 0.4)
        rp.replace_baseline(COX, 0.7, {"x": 0.1}, horizon=5)
    return dict(found)


@cache
def results():
    """One result of each kind that those calls give, and of the kinds that only a further option or method gives."""
    y, risk, curve = (
        COHORT["y"],
        COHORT["risk"],
        rp.time_roc(rp.Surv(COHORT["time"], COHORT["event"]), COHORT["x"], [3, 6]),
    )
    further = [
        rp.evaluate(y, {"a": risk, "b": COHORT["other"]}, n_boot=0),
        rp.evaluate(y, risk, by=COHORT["centre"], n_boot=0),
        examples()["pool"][0][1].regress([1, 3, 2]),
        *(curve, curve.band(n_sim=100), curve[6], FITTED.model, COX),
    ]
    found = [result for calls in examples().values() for _, result in calls] + further
    return {type(result): result for result in found if isinstance(result, Result)}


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


@pytest.mark.parametrize("name", CALLABLES)
def test_shared_options_stand_in_one_order(name):
    """Among the keywords, that is: released calls fix the places of the others."""
    options = options_of(CALLABLES[name])
    shared = [name for name in options if name in SHARED_ORDER and options[name].kind is options[name].KEYWORD_ONLY]
    assert shared == sorted(shared, key=SHARED_ORDER.index)
    assert "n_jobs" not in options or [name for name in options if name != "options"][-1] == "n_jobs"


def test_shared_options_have_one_name():
    others = {"B", "n_bootstrap", "n_resamples", "random_state", "rng", "conf_level", "confidence", "workers", "weight"}
    assert {name: found for name, each in CALLABLES.items() if (found := others & set(options_of(each)))} == {}


def test_no_two_classes_share_a_name():
    trees = (ast.parse(path.read_text("utf-8")) for path in (ROOT / "pyimpl").rglob("*.py"))
    names = Counter(node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_each_subject_has_its_page_in_the_reference():
    pages = {path.stem: path.read_text("utf-8") for path in (ROOT / "docs" / "api").glob("*.md")}
    assert set(pages) == set(rp.SUBJECTS) and all(f"::: pyimpl.{name}\n" in page for name, page in pages.items())


@pytest.mark.parametrize("name", CALLABLES)
def test_a_function_documents_its_parameters_and_its_result(name):
    function = CALLABLES[name]
    # A method may leave its words to the one that it overrides.
    text, options = inspect.getdoc(function), list(options_of(function))
    assert text and entries(text, "Parameters") == options
    if (options or name in FUNCTIONS) and function.__annotations__["return"] not in (None, "None"):
        assert re.search(r"^Returns:\n    \S", text, re.M)
    assert ">>>" not in text.partition("Examples:")[0]


@pytest.mark.parametrize("name", RESULTS)
def test_a_class_documents_its_parameters_or_its_fields(name):
    kind = RESULTS[name]
    ours = [base for base in kind.__mro__ if base.__module__.startswith("pyimpl")]
    told = {name for base in ours for part in ("Parameters", "Attributes") for name in entries(base.__doc__, part)}
    names = list(inspect.signature(kind).parameters) if any("__init__" in vars(base) for base in ours) else []
    names += list(kind.__dataclass_fields__) if is_dataclass(kind) else []
    assert kind.__doc__ and [name for name in names if name not in told and not name.startswith("_")] == []
    assert ">>>" not in kind.__doc__.partition("Examples:")[0]


@pytest.mark.parametrize("name", [name for name, kind in RESULTS.items() if hasattr(kind, "to_frame")])
def test_a_result_is_shown_by_the_base(name):
    kind = RESULTS[name]
    assert kind is rp.Surv or (kind.__repr__, kind._repr_html_) == (Result.__repr__, Result._repr_html_)


def test_a_result_shows_every_column_in_a_narrow_terminal():
    for kind, result in results().items():
        with pd.option_context("display.width", 80, "display.max_columns", 4, "display.max_colwidth", 10):
            text, page = repr(result), result._repr_html_()
        assert "..." not in text + page, kind
        for part in (part for part in result._parts() if isinstance(part, pd.DataFrame)):
            for name in part.dropna(axis=1, how="all").columns.get_level_values(-1).map(str):
                assert name in text and escape(name, quote=False) in page, kind


def test_a_label_stays_text_in_a_notebook():
    label, y, risk = "<b>&amp;", COHORT["y"], COHORT["risk"]
    fit, pooled = rp.logistic("y ~ .", table(y=y, **{label: risk})), rp.pool([0.7, 0.8, 0.6], [0.02] * 3)
    for result in (
        *(fit, fit.model, rp.shrink(fit, 0.9), pooled.regress({label: [1, 3, 2]})),
        rp.evaluate(y, {label: risk, "other": COHORT["other"]}, n_boot=0),
        rp.evaluate(y, risk, by=[label, "other"] * 75, n_boot=0),
        rp.decision_curve(y, {label: risk, "other": COHORT["other"]}),
        rp.combine_markers(rp.Surv(COHORT["time"], COHORT["event"]), {label: risk}, n_folds=2),
    ):
        assert "<b>" not in result._repr_html_() and "&lt;b&gt;&amp;amp;" in result._repr_html_(), type(result)


def test_a_cell_with_no_value_is_blank_in_a_notebook():
    @dataclass(frozen=True, eq=False, repr=False)
    class Shown(Result):
        table: pd.DataFrame

    cells = table(share=[1 / 3, None], text=["<i>", None], count=pd.array([12345, None], "Int64"))
    assert re.findall("<td>(.*)</td>", Shown(cells)._repr_html_()) == ["0.3333", "&lt;i&gt;", "12345", "", "", ""]


@pytest.mark.parametrize("name", [name for name, each in CALLABLES.items() if "n_boot" in options_of(each)])
def test_what_resamples_takes_a_seed_and_workers(name):
    assert {"seed", "n_jobs"} <= set(options_of(CALLABLES[name]))


def resampling_calls(name):
    """The calls on the small cohort, made to ask for a few resamples."""
    if name in METHODS:
        kind, method = name.split(".")
        result = results()[RESULTS.get(kind, rp.TimeROC)]
        needs = {"bootstrap_at": {"specificity": 0.8}}.get(method, {})
        return [partial(getattr(result, method), **needs, **({"n_boot": 6} if "boot" in method else {}))]
    needs = dict(TO_RESAMPLE.get(name, {}))
    calls = examples()[name][:2] if name == "calibration_curve" else examples()[name]
    needs |= {"n_boot": 6} if "n_boot" in options_of(FUNCTIONS[name]) or name == "landmark_roc" else {}
    return [partial(FUNCTIONS[name], **arguments | needs) for arguments, _ in calls]


@pytest.mark.parametrize("name", [name for name, each in CALLABLES.items() if "n_jobs" in options_of(each)])
def test_two_workers_give_the_same_bits(name, monkeypatch):
    """joblib keeps its workers from one call to the next. Blocks of two give each of them some."""
    blocks = Plan.blocks
    monkeypatch.setattr(Plan, "blocks", lambda plan, size=None: blocks(plan, min(size or 2, 2)))
    seed = {"seed": 1} if "seed" in options_of(CALLABLES[name]) else {}
    for resample in resampling_calls(name):
        one, two = (resample(**seed, n_jobs=n_jobs) for n_jobs in (None, 2))
        assert repr(one) == repr(two)
        frames = (each if isinstance(each, pd.DataFrame) else each.to_frame() for each in (one, two))
        pd.testing.assert_frame_equal(*frames, check_exact=True)


# The options of the converters need another library's fit, and have their own tests.
@pytest.mark.parametrize(
    ("name", "option"),
    [
        (name, option)
        for name, function in FUNCTIONS.items()
        for option, each in options_of(function).items()
        if each.default is not each.empty and not name.startswith("from_")
    ],
)
def test_a_bad_value_is_refused_under_the_name_of_its_option(name, option):
    for arguments, _ in examples()[name][:2]:
        with pytest.raises(rp.InputError) as refused:
            FUNCTIONS[name](**arguments | TO_RESAMPLE.get(name, {}) | {option: 1j})
        assert refused.value.option == option, str(refused.value)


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
