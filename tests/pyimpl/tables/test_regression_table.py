"""The regression table against separate fits, on designs that have no ratio per column."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyimpl as rp

TRIAL = rp.load_dataset("pbc").head(312).assign(death=lambda rows: rows["status"] == 2)
LIMITS = ["estimate", "se", "lower", "upper"]
FITTERS = {
    "probit": lambda terms: rp.logistic(f"death ~ {terms}", TRIAL, link="probit"),
    "firth": lambda terms: rp.logistic(f"death ~ {terms}", TRIAL, firth=True),
    "ridge": lambda terms: rp.logistic(f"death ~ {terms}", TRIAL, penalty=3),
    "weights": lambda terms: rp.logistic(f"death ~ {terms} + offset(edema)", TRIAL, weights="stage", robust=True),
    "lognormal": lambda terms: rp.parametric_survival(f"Surv(time, death) ~ {terms}", TRIAL, "lognormal"),
    "entry": lambda terms: rp.cox(f"Surv(time / 9, time, death) ~ {terms} + strata(trt)", TRIAL, "breslow"),
    "pooled": lambda terms: rp.pool_fits(
        rp.cox(f"Surv(time, death) ~ {terms}", TRIAL.assign(sex=TRIAL["sex"].mask(TRIAL["id"] % k == 0, "m")))
        for k in (20, 30, 40)
    ),
    "causes": lambda terms: rp.cause_specific_cox(f"Surv(time, status, cause=2) ~ {terms}", TRIAL),
}


def numbers(table, *key):
    return table.to_frame().loc[key]


@pytest.mark.parametrize("kind", FITTERS)
def test_each_ratio_is_that_of_its_own_fit(kind):
    fitter = FITTERS[kind]
    table = rp.regression_table(fitter("age + sex"))
    for model, terms in {"crude": "sex", "adjusted": "age + sex"}.items():
        expected = fitter(terms).summary().loc["sexf", [*LIMITS, "p_value"]]
        np.testing.assert_allclose(numbers(table, model, "sex", "f")[expected.index], expected, rtol=1e-9)


@settings(max_examples=settings().max_examples // 8)
@given(stage=st.integers(1, 4), unit=st.floats(0.1, 20), sex=st.sampled_from("mf"))
def test_other_references_and_units_give_the_contrasts(stage, unit, sex):
    fit = rp.cox("Surv(time, trt == 1) ~ age * sex + factor(stage) * rcs(bili, 3)", TRIAL)
    at = {"stage": stage, "sex": sex}
    table = rp.regression_table(fit, crude=False, per={"age": unit}, compare={"bili": (1, 3)}, at=at)
    pairs = {
        "age": ({"age": 50 + unit}, {"age": 50}),
        "bili": ({"bili": 3}, {"bili": 1}),
        "stage": ({"stage": [other for other in range(1, 5) if other != stage]}, {}),
    }
    for name, (a, b) in pairs.items():
        expected = rp.contrast(fit, at | a, at | b).to_frame()[LIMITS]
        np.testing.assert_allclose(numbers(table, "adjusted", name)[LIMITS].dropna(), expected, rtol=1e-7)
    assert f"sex = {sex}, stage = {stage}, bili = 1.35" in repr(table)


def test_no_column_of_a_curve_or_a_product_has_a_ratio():
    fit = rp.logistic("death ~ rcs(age, 5) * sex + bili + I(bili^2) + ns(ast / albumin, 3) + I(edema > 0)", TRIAL)
    table = rp.regression_table(fit, labels={"edema": "Oedema"})
    assert numbers(table, "adjusted").index.tolist() == [
        *[("age", "56.71 vs 42.24"), ("sex", "m"), ("sex", "f"), ("bili", "3.425 vs 0.8")],
        *[("I(edema > 0)", "No"), ("I(edema > 0)", "Yes")],
    ]
    whole = rp.anova(fit).to_frame().loc[["age", "sex", "bili", "ns(ast/albumin, 3)", "edema", "age * sex"]]
    np.testing.assert_allclose(table.tests.xs("adjusted"), whole)
    assert "I(Oedema > 0)" in repr(table)


@pytest.mark.filterwarnings("ignore::pyimpl.core.errors.RparityWarning")
def test_a_crude_ratio_is_from_the_rows_of_the_whole_fit():
    table = rp.regression_table(rp.logistic("death ~ sex + chol", TRIAL))
    complete = TRIAL.dropna(subset="chol")
    assert numbers(table, "crude", "sex", "f")["estimate"] == rp.logistic("death ~ sex", complete).coef["sexf"]
    counted = complete.groupby("sex", observed=True)["death"].agg(["size", "sum"])
    assert table.counts.loc["sex"].to_numpy().tolist() == counted.to_numpy().tolist() and table.n_omitted == 28


def test_a_term_that_was_not_selected_has_its_crude_ratio_alone():
    fit = rp.stepwise(rp.logistic("death ~ trt + log(bili) + age", TRIAL)).fit
    table = rp.regression_table(fit)
    assert table.formatted().loc["trt"].astype(bool).tolist() == [True] * 4 + [False] * 2
    np.testing.assert_allclose(numbers(table, "adjusted")["estimate"], fit.coef[["log(bili)", "age"]])
    assert "no account of that choice" in table.to_html()
    assert rp.regression_table(fit, crude=False).formatted().index.tolist() == ["log(bili)", "age"]


@pytest.mark.filterwarnings("ignore::pyimpl.core.errors.RparityWarning")
def test_an_infinite_or_collinear_ratio_is_no_number():
    data = TRIAL.assign(spared=~TRIAL["death"] & (TRIAL["id"] % 9 == 0), months=12 * TRIAL["age"])
    table = rp.regression_table(rp.logistic("death ~ spared + age + months + bili", data, separation="keep"))
    cells = table.formatted()[["Crude OR (95% CI)", "Adjusted OR (95% CI)"]].tail(4) == "Not estimable"
    assert cells.to_numpy().tolist() == [[True, True], [False, True], [False, True], [False, False]]


def test_profile_limits_follow_a_unit_and_a_reference():
    fit = FITTERS["firth"]("age + sex")
    table, own = rp.regression_table(fit, per={"age": -5}, at={"sex": "f"}), fit.summary()[["upper", "lower"]]
    found = numbers(table, "adjusted")[["lower", "upper"]].dropna()
    np.testing.assert_allclose(found, [-5 * own.loc["age"], -own.loc["sexf"]])
    assert "profile likelihood" in repr(table)


def test_a_ratio_near_one_gets_the_digits_that_tell_its_limits_apart():
    table = rp.regression_table(rp.logistic("death ~ alk.phos", TRIAL), crude=False)
    assert table.formatted().loc["alk.phos", "OR (95% CI)"] == "1.0002 (1.0001, 1.0004)"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"per": {"bili": 2}}, "compare="),
        ({"per": {"sex": 2}}, "at="),
        ({"per": {"age": 0}}, "other than 0"),
        ({"per": {"ages": 10}}, "Did you mean 'age'"),
        ({"compare": {"sex": ("m", "f")}}, "Every level"),
        ({"compare": {"age": (50, 50)}}, "two different"),
        ({"at": {"sex": "x"}}, "has the levels"),
    ],
)
def test_an_option_that_would_be_ignored_is_refused(options, message):
    with pytest.raises(rp.InputError, match=message):
        rp.regression_table(rp.logistic("death ~ age + sex + rcs(bili, 3)", TRIAL), **options)


@pytest.mark.parametrize(("terms", "message"), [("1", "no predictor"), ("0 + sex", "intercept")])
def test_a_fit_with_no_crude_ratios_is_refused(terms, message):
    with pytest.raises(rp.InputError, match=message):
        rp.regression_table(rp.logistic(f"death ~ {terms}", TRIAL))
