"""Tests, effects and curves: what must hold whatever R says, and what is refused."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import pyimpl as rp
from conformance.cases.datasets import NO_EVENTS_IN_G, SEPARATED
from pyimpl.explanation import profile
from pyimpl.plots.forest import plot_estimates

pytestmark = pytest.mark.filterwarnings("ignore::pyimpl.core.errors.RparityWarning")

TRIAL = rp.load_dataset("pbc").head(312).eval("death = status == 2")
SURV, CAUSE = "Surv(time, death)", "Surv(time, status, cause=2)"
COX = rp.cox(f"{SURV} ~ rcs(age, 3) * sex + log(bili) + strata(trt)", TRIAL)
FAMILIES = {
    "logistic": lambda terms: rp.logistic(f"death ~ {terms}", TRIAL),
    "probit": lambda terms: rp.logistic(f"death ~ {terms}", TRIAL, link="probit"),
    "ordinal": lambda terms: rp.proportional_odds(f"stage ~ {terms}", TRIAL),
    "cox": lambda terms: rp.cox(f"{SURV} ~ {terms}", TRIAL),
    "late entry": lambda terms: rp.cox(f"Surv(time / 3, time, death) ~ {terms}", TRIAL),
    "weibull": lambda terms: rp.weibull(f"{SURV} ~ {terms}", TRIAL),
    "lognormal": lambda terms: rp.parametric_survival(f"{SURV} ~ {terms}", TRIAL, "lognormal"),
    "cause-specific": lambda terms: rp.cause_specific_cox(f"{CAUSE} ~ {terms}", TRIAL),
    "fine-gray": lambda terms: rp.fine_gray(f"{CAUSE} ~ {terms}", TRIAL),
}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_is_explained_by_its_own_coefficients_and_risks(family):
    fit = FAMILIES[family]("age + log(bili)")
    assert rp.anova(fit)["age"].statistic == pytest.approx((fit.coef["age"] / fit.se["age"]) ** 2)
    effect = rp.effects(fit, {"age": (50, 60)})["age"]
    assert_allclose([effect.value, effect.se], [10 * fit.coef["age"], 10 * fit.se["age"]])
    assert ("ratio" in rp.effects(fit).to_frame()) == (family != "probit")

    event = {"horizon": 2000} if fit.family.survival else {"positive": 3} if family == "ordinal" else {}
    curve = rp.partial_effect(fit, {"age": [40, 60]}, scale="risk", **event).to_frame()
    patients = pd.DataFrame({"age": [40, 60], "bili": TRIAL["bili"].median()})
    assert_allclose(curve[["estimate", "lower", "upper"]], fit.predict_interval(patients, **event))
    assert 0.55 < fit.c_index < 0.9 and f"C = {fit.c_index:.3f}" in repr(fit)

    if not fit.robust:
        smaller = FAMILIES[family]("log(bili)").parts[0]
        gain = 2 * (fit.parts[0].loglik - smaller.loglik)
        assert rp.anova(fit, test="lr")["age"].statistic == pytest.approx(gain, rel=1e-6)


@pytest.mark.parametrize("family", [name for name in FAMILIES if name != "fine-gray"])
def test_the_two_ways_to_a_profile_limit_agree(family, monkeypatch):
    fit = FAMILIES[family]("age + log(bili)")
    by_newton = rp.profile_limits(fit, "age")
    monkeypatch.setattr(profile, "_MAX_STEPS", 0)
    assert_allclose(rp.profile_limits(fit, "age"), by_newton, rtol=1e-7)


@settings(max_examples=8, deadline=None)
@given(unit=st.sampled_from([1e-4, 0.1, 365.25, 1e4]), origin=st.floats(-50, 50), order=st.permutations([1, 2, 3, 4]))
def test_units_and_the_coding_of_a_factor_change_no_test_or_effect(unit, origin, order):
    recoded = TRIAL.assign(age=unit * (TRIAL["age"] + origin), stage=pd.Categorical(TRIAL["stage"], order))
    plain = rp.cox(f"{SURV} ~ rcs(age, 4) * sex + factor(stage)", TRIAL)
    other = rp.cox(f"{SURV} ~ rcs(age, 4) * sex + stage", recoded)
    assert_allclose(rp.anova(other).to_frame(), rp.anova(plain).to_frame(), rtol=1e-6)
    own, expected = (rp.effects(fit).to_frame()[["estimate", "se"]].sort_index() for fit in (other, plain))
    assert_allclose(own, expected, rtol=1e-6)


def test_all_that_reads_one_column_is_one_predictor():
    by_hand, powers = (FAMILIES["cox"](f"{terms} + sex") for terms in ("age + I(age^2)", "pol(age, 2)"))
    pd.testing.assert_frame_equal(rp.anova(by_hand).to_frame(), rp.anova(powers).to_frame())
    assert list(rp.anova(by_hand).to_frame().index) == ["age", "age: nonlinear", "sex", "TOTAL"]
    assert list(rp.anova(FAMILIES["cox"]("age + age:bili")).terms) == ["age", "bili", "age * bili"]


def test_the_groups_of_a_number_are_compared_as_levels():
    fit = FAMILIES["cox"]("cut(bili, c(0, 1, 3, 30)) + factor(stage)")
    found = rp.effects(fit, at={"bili": 0.5, "stage": 1}).to_frame()
    assert_allclose(found["estimate"], fit.coef)
    assert found["high"].tolist() == ["(1,3]", "(3,30]", "2", "3", "4"]
    even = rp.logistic("y ~ factor(g)", pd.DataFrame({"g": [1, 2, 3, 4] * 4, "y": [0] * 4 + [1] * 4 + [0, 1] * 4}))
    assert set(rp.effects(even).to_frame()["low"]) == {"2"}


def test_an_offset_is_part_of_a_difference_and_has_no_row():
    fit = FAMILIES["logistic"]("age + offset(age / 10) + offset(log(bili))")
    found = rp.effects(fit, {"age": (50, 51)}).to_frame()
    assert found["estimate"].to_dict() == pytest.approx({"age": fit.coef["age"] + 0.1})


def test_collinear_terms_have_only_the_effects_that_the_data_show():
    fit = rp.cox(f"{SURV} ~ age + bili + total + albumin", TRIAL.eval("total = age + bili"))
    assert rp.effects(fit).to_frame()["estimate"].isna().tolist() == [True, True, True, False]
    together = rp.contrast(fit, {"age": 51, "total": 53}, {"age": 50, "total": 52})
    assert together.to_frame()["estimate"].item() == pytest.approx(fit.coef["age"])
    assert rp.anova(fit)["TOTAL"].df == 3 and np.isinf(rp.vif(fit)["total"])


def test_strata_have_no_ratio():
    with pytest.raises(rp.InputError, match="different strata"):
        rp.contrast(COX, {"trt": 1}, {"trt": 2})
    with pytest.raises(rp.InputError, match='scale="risk"'):
        rp.partial_effect(COX, "trt")
    fit = FAMILIES["cox"]("age * strata(sex)")
    curves = rp.partial_effect(fit, {"age": [50, 60]}, by="sex", at={"age": 50}, scale="ratio").to_frame()
    each = [rp.cox(f"{SURV} ~ age", TRIAL[TRIAL["sex"] == sex]).coef["age"] for sex in "mf"]
    assert_allclose(np.log(curves["estimate"]), [0, 10 * each[0], 0, 10 * each[1]], atol=1e-7)
    twice = rp.contrast(fit, *({"sex": sex, "age": age} for age in (60, 50) for sex in "mf"))
    assert twice.to_frame()["estimate"].item() == pytest.approx(10 * (each[0] - each[1]))


def test_a_joint_test_counts_only_the_differences_that_are_free():
    men, women = ({"sex": sex, "age": np.linspace(30, 70, 50)} for sex in "mf")
    joint, whole = rp.contrast(COX, men, women).joint, rp.anova(COX)["sex"]
    assert (joint.statistic, joint.df) == (pytest.approx(whole.statistic), 3)


def test_too_few_clusters_give_no_test():
    tests = rp.anova(rp.logistic("death ~ rcs(age, 5) + bili", TRIAL, cluster="stage")).to_frame()
    assert tests["statistic"].isna().tolist() == [True, False, False, True]


def test_an_infinite_estimate_has_one_profile_limit_and_no_wald_test():
    rows = SEPARATED.load()

    def fall(slope):
        best = optimize.minimize_scalar(lambda a: -special.log_expit((2 * rows.y - 1) * (a + slope * rows.x)).sum())
        return 2 * best.fun - stats.chi2.ppf(0.95, 1)

    limits = rp.profile_limits(rp.logistic("y ~ x", rows, separation="keep"), "x")
    assert_allclose(limits[["lower", "upper"]], [[optimize.brentq(fall, 1, 50), np.inf]], rtol=1e-7)
    for fitter, finite in {rp.cox: [False, True], rp.weibull: [True, False]}.items():
        fit = fitter("Surv(time, status) ~ x + g", NO_EVENTS_IN_G.load(), separation="keep")
        limits = rp.profile_limits(fit).loc["g", ["lower", "upper"]]
        assert np.isfinite(limits).tolist() == finite and limits.notna().all()
        assert np.isnan(rp.anova(fit)["g"].statistic) and rp.anova(fit, test="lr")["g"].p_value < 0.05
        assert rp.effects(fit).to_frame()["lower"].isna().tolist() == [False, True]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rp.effects(COX, {"agee": (1, 2)}), "Did you mean 'age'"),
        (lambda: rp.effects(COX, {"age": 50}), "two values"),
        (lambda: rp.effects(COX, {"trt": (1, 2)}), "only a stratum"),
        (lambda: rp.effects(COX, at={"sex": "x"}), "has the levels"),
        (lambda: rp.effects(COX, at={"age": np.nan}), "finite numbers"),
        (lambda: rp.effects(COX, {"bili": (-1, 2)}), "log"),
        (lambda: rp.effects(COX.model), "needs a fit"),
        (lambda: rp.anova(FAMILIES["logistic"]("1")), "no predictor"),
        (lambda: rp.anova(FAMILIES["fine-gray"]("age"), test="lr"), "robust"),
        (lambda: rp.profile_limits(rp.cox(f"{SURV} ~ bili", TRIAL, max_iterations=1)), "maximum likelihood"),
        (lambda: rp.anova(rp.logistic("death ~ age", TRIAL, firth=True), test="lr"), "Penalised"),
        (lambda: rp.profile_limits(COX, like="confint"), "logistic fit"),
        (lambda: rp.contrast(COX, {"age": [1, 2, 3]}, {"age": [1, 2]}), "needs 3 or one"),
        (lambda: rp.partial_effect(COX, "age", by="age"), "cannot both"),
        (lambda: rp.partial_effect(COX, "age", scale="risk"), "horizon"),
        (lambda: rp.partial_effect(COX, "age", scale="ratio", horizon=100), "horizon"),
        (lambda: rp.partial_effect(FAMILIES["probit"]("age"), scale="ratio"), "no ratios"),
    ],
)
def test_what_has_no_answer_is_refused(call, message):
    with pytest.raises(rp.InputError, match=message):
        call()


def test_a_printed_fit_has_a_test_for_each_predictor_and_no_ratio_for_a_spline():
    fit = FAMILIES["logistic"]("rcs(age, 3) + bili + I(bili^2) + sex")
    coefficients, tests = (part for part in fit._parts() if isinstance(part, pd.DataFrame))
    assert list(coefficients.index[coefficients["ratio"] != ""]) == ["sexf"] and fit.summary()["ratio"].notna().all()
    pd.testing.assert_frame_equal(tests, rp.anova(fit).to_frame().loc[["age", "bili", "sex"]])
    assert f"R-squared = {fit.r_squared:.3f}" in repr(fit) and "NaN" not in repr(fit)
    assert not any("ratio_lower" in repr(FAMILIES["logistic"](terms)) for terms in ("0 + sex", "rcs(age, 3) * sex"))


def test_counts_have_the_indexes_of_their_patients():
    counts = TRIAL.groupby("stage", as_index=False)["death"].agg(yes="sum", n="size")
    grouped, single = rp.logistic("cbind(yes, n - yes) ~ stage", counts), FAMILIES["logistic"]("stage")
    assert_allclose([grouped.c_index, grouped.r_squared], [single.c_index, single.r_squared])


def test_plots_draw_the_numbers_of_their_tables():
    found, tests = rp.effects(COX), rp.anova(COX)
    assert_allclose(found.plot().lines[0].get_xdata(), found.to_frame()["ratio"])
    assert "sex = f" in found.plot().get_xlabel()
    assert_allclose(tests.plot().lines[0].get_xdata(), tests.importance)
    curves = rp.partial_effect(COX, by="sex", horizon=2000, n_points=5)
    panels = curves.figure().axes
    assert [ax.get_xlabel() for ax in panels] == ["age", "bili", "trt"]
    assert_allclose([y for ax in panels for line in ax.lines for y in line.get_ydata()], curves.table["estimate"])


def test_a_forest_plot_takes_headings_references_and_infinite_limits():
    rows = {"Stage": [np.nan] * 3, "I": [1, np.nan, np.nan], "II": [2, 1.5, np.inf], "III": [0.5, 0, 0.9]}
    ax = plot_estimates(pd.DataFrame(rows, ["estimate", "lower", "upper"]).T, None, "Odds ratio", 0.95, log=True)
    assert ax.lines[0].get_xdata().tolist() == [1, 2, 0.5]
    ends = [segment[:, 0] for segment in ax.collections[0].get_segments()]
    assert_allclose(ends, [[1.5, ax.get_xlim()[1]], [ax.get_xlim()[0], 0.9]])


def test_a_name_stays_text_and_hides_no_column():
    name = r"_cost in $\nosuch$"
    fit = rp.logistic("death ~ .", TRIAL[["death"]].assign(**{name: TRIAL["age"], "estimate": TRIAL["bili"]}))
    for result in (rp.anova(fit), rp.effects(fit), rp.partial_effect(fit, name, by="estimate", n_points=3)):
        figure = result.plot().figure
        figure.draw_without_rendering()
        assert any(r"cost in \$\nosuch\$" in text.get_text() for text in figure.findobj(plt.Text))
        assert result.to_frame().columns.is_unique


def test_a_linear_model_is_tested_as_by_leaving_terms_out():
    fit = rp.glm("albumin ~ rcs(bili, 4) + age + sex", TRIAL)
    tests, dropped = rp.anova(fit), rp.drop_terms(fit).iloc[1:]
    own = tests.table.loc[["bili", "age", "sex"], ["sum_of_squares", "f", "p_value"]]
    assert_allclose(own, dropped[["change", "statistic", "p_value"]], rtol=1e-7)
    assert tests["age"].p_value == pytest.approx(fit.summary().loc["age", "p_value"])
    per_year = rp.effects(fit, {"age": (50, 51)}).table.loc["age", ["lower", "upper"]]
    assert_allclose(per_year.astype(float), fit.summary().loc["age", ["lower", "upper"]])
    assert rp.partial_effect(fit, "bili").plot().get_ylabel() == "Mean albumin"
    plt.close()


@pytest.mark.parametrize(
    ("family", "explain", "words"),
    [
        ("poisson", rp.effects, "only a linear model"),
        ("gaussian", lambda fit: rp.anova(fit, test="lr"), "exact F tests"),
        ("gaussian", lambda fit: rp.partial_effect(fit, scale="ratio"), "no risks or ratios"),
    ],
)
def test_what_a_glm_cannot_give(family, explain, words):
    with pytest.raises(rp.InputError, match=words):
        explain(rp.glm("stage ~ age", TRIAL, family))


def test_the_sum_of_squares_test_allows_for_the_fit():
    fit = rp.logistic("death ~ bili + age", TRIAL)
    z = rp.sum_of_squares_test(fit).statistic
    assert z / rp.spiegelhalter(TRIAL.death, fit.predict()).statistic > 1
    assert rp.sum_of_squares_test(rp.logistic("death ~ I(1e6 * bili) + age", TRIAL)).statistic == pytest.approx(z)
    with pytest.raises(rp.InputError, match="nothing is left"):
        rp.sum_of_squares_test(rp.logistic("death ~ sex", TRIAL))
    with pytest.raises(rp.InputError, match="logit link"):
        rp.sum_of_squares_test(rp.cox(f"{SURV} ~ age", TRIAL))
