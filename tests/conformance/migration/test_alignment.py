"""What counts as the same answer in the two languages, and what must not."""

from collections import namedtuple
from dataclasses import make_dataclass

import numpy as np
import pandas as pd
import pytest

import pyimpl as rp
from conformance.migration.terms import canonical, pair_names

TABLE = pd.DataFrame({"a": [1.0, 2.0], "b": [3.0, 4.0]}, index=["x", "y"])
MATRIX = "matrix(1:4, 2, dimnames = list(c('x', 'y'), c('a', 'b')))"


@pytest.mark.parametrize(
    "names",
    [
        ["(Intercept)", "Intercept", "const"],
        ["sexf", "sex[T.f]", "C(sex)[T.f]", "sex=f", "sex_f", "factor(sex)f", "C(sex, Treatment('m'))[T.f]"],
        ['relevel(factor(stage), ref = "4")2', "C(stage)[T.2.0]", "as.factor(stage)2", "stage_2"],
        ["log(bili)", "np.log(bili)"],
        ["I(age^2)", "I(age ** 2)"],
        ["age:sexf", "sex[T.f]:age", "age * sex=f"],
        ["`PIVKA-II`", 'Q("PIVKA-II")'],
        ["I(age > 50)TRUE", "I(age > 50)[T.True]"],
        ["Std. Error", "std_error"],
    ],
    ids=lambda names: names[0],
)
def test_spellings_of_one_term(names):
    assert len(set(map(canonical, names))) == 1


@pytest.mark.parametrize(
    "names", [("sexf", "sex[T.m]"), ("dose1.5", "dose15"), ("log(a)", "log2(a)"), ("a<=1", "a<1"), ("a-b", "ab")]
)
def test_other_terms_stay_apart(names):
    assert pair_names(names[:1], names[1:], {}) == {}


def test_a_doubtful_pair_is_not_made():
    assert pair_names(["a_b", "a.b"], ["ab"], {}) == {}


@pytest.mark.parametrize(
    ("r_value", "python"),
    [
        ("c(a = 1, b = 2)", {"b": 2, "a": 1}),
        ("c(a = 1, b = 2)", pd.Series({"b": 2, "a": 1})),
        ("c(a = 1, b = 2)", np.array([[1], [2]])),
        ("list(a = 1, b = 2)", pd.Series({"b": 2, "a": 1})),
        ("list(a = 1, b = 2)", namedtuple("Pair", "b a")(2, 1)),
        ("list(a = 1, b = list(c = 'x'))", make_dataclass("Pair", ["a", "b"])(1, {"c": "x"})),
        ("list(1, 2)", [1, 2]),
        ("list(1, 'a')", (1, "a")),
        ("list(1:2, 3:4)", [[1, 2], [3, 4]]),
        ("list(1:2, 3:5)", [[1, 2], [3, 4, 5]]),
        ("list(list(a = 1), list(a = 2))", [{"a": 1}, {"a": 2}]),
        (MATRIX, TABLE.iloc[::-1, ::-1]),
        (MATRIX, TABLE.to_numpy()),
        ("matrix(1:4, 2)", TABLE),
        ("array(1:8, c(2, 2, 2))", np.arange(1, 9).reshape((2, 2, 2), order="F")),
        ("factor(c(2, NA, 1))", pd.Categorical([2, None, 1])),
        ("c(TRUE, NA)", [True, None]),
        ("c(`1` = 5, `2` = 6)", pd.Series([6, 5], pd.Index([2, 1], name="stage"))),
        ("list(value = 1, se = 2, lower = 3, upper = 4)", rp.Estimate(1, 2, 3, 4)),
    ],
)
def test_one_answer_in_two_forms(compared, r_value, python):
    judgement = compared(f"list(x = {r_value}, y = 1)", lambda data: {"x": python, "y": 1})
    assert judgement.verdict == "agrees", judgement.reason


@pytest.mark.parametrize(
    ("r_value", "python"),
    [
        ("c(a = 1, b = 2)", {"b": 1, "a": 2}),
        ("c(a = 1, b = 2)", pd.Series({"a": 1, "c": 2})),
        ("c(a = 1, b = 2)", {"a": 1, "b": 2, "c": 3}),
        ("list(a = 1, b = 2)", pd.Series({"a": 1})),
        ("list(a = 1, b = 2)", pd.Series({"a": 1, "b": 2, "c": 3})),
        ("c(1, 1)", 1),
        (MATRIX, TABLE.to_numpy().T),
        (MATRIX, TABLE[["a"]]),
        ("matrix(1:6, 2)", np.arange(1, 7).reshape(3, 2)),
        ("factor(c('a', 'b'))", [1, 2]),
        ("0", None),
        ("NA", 0),
        ("NULL", None),
    ],
)
def test_other_answers_differ(compared, r_value, python):
    assert compared(f"list(x = {r_value}, y = 1)", lambda data: {"x": python, "y": 1}).verdict == "differs"


def test_the_pairing_is_reported(compared):
    answer = {"coef": pd.Series({"sex[T.f]": 2, "const": 1})}
    (comparison,) = compared("list(coef = c(`(Intercept)` = 1, sexf = 2))", lambda data: answer).comparisons
    assert set(comparison.pairs) == {("(Intercept)", "const"), ("sexf", "sex[T.f]")}


def test_rows_match_by_key_on_request(compared, pbc):
    code = "aggregate(age ~ sex + stage, data, mean)"

    def port(data):
        return data.groupby(["sex", "stage"], observed=True).age.mean().reset_index()

    assert compared(code, port).verdict == "differs"
    assert compared(code, port, keys=["sex", "stage"]).verdict == "agrees"
    assert compared(code, lambda data: port(data).iloc[1:], keys=["sex", "stage"]).verdict == "differs"
    in_order = {"age": port(pbc).sort_values(["stage", "sex"]).age.to_numpy()}
    assert "sex: Python has no such quantity" in compared(code, lambda data: in_order, keys=["sex", "stage"]).reason
    assert "repeats" in compared(code, port, keys=["sex"]).reason
    mistyped = compared(code, port, keys=["stgae"])
    assert mistyped.verdict == "not run" and "'stgae'" in mistyped.reason and "'stage'" in mistyped.reason


def test_both_sides_get_the_levels_in_the_settings(compared, pbc):
    code = "list(sex = levels(data$sex), stage = levels(data$stage), first = data$day[1])"

    def port(data):
        return {"sex": data.sex.cat.categories, "stage": data.stage.cat.categories, "first": data.day[0]}

    data = pbc.astype({"sex": str}).assign(day=pd.Timestamp("2020-03-01"))
    judgement = compared(code, port, data, settings='[factors]\nsex = ["m", "f"]\nstage = [4, 3, 2, 1]')
    assert judgement.verdict == "agrees", judgement.reason


def test_a_tolerance_holds_for_its_quantity_only(compared):
    settings = '[tolerances]\nfit = { rtol = 1e-3, reason = "Stops early." }\n[names]\nother = "another"'
    answer = {"fit": {"a": 1.0001}, "another": 1.0001}
    fit, other = compared("list(fit = list(a = 1), other = 1)", lambda data: answer, settings=settings).comparisons
    assert (fit.agrees, fit.tolerance.reason, other.agrees, other.problem) == (True, "Stops early.", False, None)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("[tolerances]\nx = { rtol = 1e-3 }", "needs a reason"),
        ('[tolerances]\nx = { rtol = inf, reason = "Any." }', "finite"),
        ('[tolerances]\nx = { rtol = "1e-3", reason = "Text." }', "as a number"),
        ('[tolerances]\nx = { rtoll = 1, reason = "Typo." }', "Did you mean 'rtol'"),
        ('[tolerances]\nxx = { rtol = 1, reason = "Typo." }', "No quantity takes"),
        ("[tolerances]\nx = 0.1", "takes lines such as"),
        ("[tolerance]", "Did you mean 'tolerances'"),
        ("x =", "settings.toml"),
        ('[factors]\nsex = ["m"]', "has the values 'f'"),
    ],
)
def test_bad_settings_are_refused(compared, settings, message):
    with pytest.raises(rp.InputError, match=message):
        compared("list(x = 1)", lambda data: {"x": 1}, settings=settings)


def test_one_seed_gives_both_sides_the_same_draws(compared):
    def port(data, seed):
        return {"u": rp.RandomStream(seed).runif(3)}

    assert compared("list(u = runif(3))", port, seed=42).verdict == "agrees"
