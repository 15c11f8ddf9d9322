import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyimpl as rp
from pyimpl.formula.frame import model_frame
from pyimpl.formula.splines import default_knots

variables = st.sampled_from(
    [
        "age",
        "sex",
        "factor(edema)",
        "log(bili)",
        "I(stage>2)",
        "rcs(albumin,3)",
        "trt",
        "splines::ns(bili,2)",
        "poly(age,2)",
        "cut(protime,2)",
        "(pol(age,2) %ia% lsp(bili,2))",
    ]
)
right_sides = st.recursive(
    variables,
    lambda part: (
        st.builds("({} {} {})".format, part, st.sampled_from("++**:/"), part)
        | st.builds("({} + {})^2".format, part, part)
        | st.builds("(age*sex + {} - {})".format, part, variables)
    ),
    max_leaves=5,
)


@settings(max_examples=150)
@given(right_sides, st.sampled_from(["", " - 1"]))
def test_any_formula_gives_rs_matrix(r, pbc, terms, intercept):
    text, data = f"death ~ {terms}{intercept}", pbc.head(40)
    theirs = r.run("library(rms); model.matrix(as.formula(text), data)", {"text": text, "data": data}).value
    frame = model_frame(text, data, weights=None, survival=False)
    assert tuple(frame.design.names) == theirs.names[1]
    np.testing.assert_allclose(frame.x, theirs.values, rtol=1e-11, atol=1e-13)


@pytest.mark.parametrize(
    "term",
    [
        "I(-age^2/100)",
        "I((age+1)^-2*1e5)",
        "I(2^-bili - .5)",
        "I(!age>50|sex=='m'&stage!=4)",
        "I(2*(stage %in% c(1,2)))",
        "I(2*stage %in% c(1,2)-2^2^-age)",
        "I(chol>300|age>50)",
        "log(bili,base=10)",
        "pmax(age-50,0.0001)",
        "factor(trt,labels=c('a','b'))",
        "ifelse(chol>300,1L,0)",
        "as.numeric(chol>300&age>50)",
    ],
)
@pytest.mark.filterwarnings("ignore:Dropped")
def test_expressions_are_read_and_named_as_in_r(r, pbc, term):
    theirs = r.run("model.matrix(as.formula(text), data)", {"text": f"death ~ {term}", "data": pbc}).value
    frame = model_frame(f"death ~ {term}", pbc, weights=None, survival=False)
    assert tuple(frame.design.names) == theirs.names[1]
    np.testing.assert_allclose(frame.x, theirs.values, rtol=1e-14)


@settings(max_examples=200)
@given(
    st.integers(0, 10**6),
    st.integers(6, 300),
    st.integers(3, 7),
    st.sampled_from([0, 1, 3]),
    st.floats(-3, 1),
    st.floats(1, 4),
)
def test_knots_are_rmss(r, seed, n, count, digits, floor, ceiling):
    x = rp.RandomStream(seed).rnorm(n).clip(floor, ceiling).round(digits)
    code = "tryCatch(Hmisc::rcspline.eval(x, nk = count, knots.only = TRUE), error = function(e) NULL)"
    theirs = r.run(code, {"x": x, "count": count}).value
    if theirs is None:
        with pytest.raises(rp.InputError, match="too few distinct"):
            default_knots(x, count, "x")
    else:
        np.testing.assert_allclose(default_knots(x, count, "x"), theirs.values, rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("death ~ agee", "Did you mean 'age'"),
        ("death", "outcome ~ terms"),
        ("death ~ age +", "Cannot read"),
        ("death ~ age bili", "Cannot read"),
        ("death ~ log(age", "Cannot read"),
        ("death ~ age > 50", "inside I"),
        ("death ~ 2 * age", "Cannot read"),
        ("death ~ sin(age)", r"sin\(\) cannot be used"),
        ("death ~ I(open('x'))", r"open\(\) cannot be used"),
        ("death ~ I(1 < age < 2)", "Cannot read"),
        ("death ~ log(rcs(age, 3))", "several columns"),
        ("death ~ log(age, 2, 3)", "one too many"),
        ("death ~ log(sex)", "numbers are needed"),
        ("death ~ log(edema)", "infinite values"),
        ("death ~ as.numeric(sex)", "level numbers"),
        ("death ~ factor(stage, levels = c(1, 2))", "not among the levels"),
        ("death ~ strata(sex)", "for a Cox model"),
        ("death ~ factor(id):factor(time)", "2,000 coefficients"),
        ("death ~ rcs(trt, 3)", "too few distinct"),
        ("status ~ age", "two values"),
        ("sex ~ age", "positive="),
    ],
)
def test_a_bad_formula_is_refused(pbc, formula, message):
    with pytest.raises(rp.InputError, match=message):
        rp.logistic(formula, pbc)


def test_dropped_rows_are_counted_at_the_callers_line(pbc):
    with pytest.warns(rp.RparityWarning, match="Dropped 28 of 312 rows.*28 in chol") as caught:
        fit = rp.logistic("death ~ chol", pbc)
    assert caught[0].filename == __file__
    assert fit.predict(pbc).isna().tolist() == pbc.chol.isna().tolist()


def test_new_data_are_coded_as_the_fitting_data_were(pbc):
    fit = rp.logistic("death ~ sex + factor(stage) + rcs(age, 4)", pbc)
    rows = pbc.iloc[[7, 2]].astype({"sex": str, "stage": float})
    pd.testing.assert_series_equal(fit.predict(rows), fit.predict().iloc[[7, 2]], check_index_type=False)
    with pytest.raises(rp.InputError, match="sex has the unseen level 'F'"):
        fit.predict(rows.assign(sex="F"))
    with pytest.raises(rp.InputError, match="numbers are needed"):
        fit.predict(rows.assign(age="old"))


def test_a_level_that_no_row_had_cannot_be_predicted(pbc):
    data = pbc.assign(stage=pd.Categorical(pbc.stage))
    fit = rp.cox("Surv(time, death) ~ stage", data[data.stage != 3])
    assert fit.coef.isna().tolist() == [False, True, False]
    with pytest.raises(rp.InputError, match="unseen level '3'"):
        fit.predict(data, horizon=2000)


def test_columns_that_are_numbered_as_those_of_an_array(pbc):
    named = pbc[["death", "age", "bili"]]
    numbered = named.set_axis(range(3), axis=1)
    fit = rp.logistic("`0` ~ .", numbered)
    assert fit.coef.index.tolist() == ["(Intercept)", "`1`", "`2`"]
    assert fit.predict(numbered).equals(rp.logistic("death ~ .", named).predict(named))
