"""Pooled fits of every family: what they give, and what they refuse."""

from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.formula import api as smf

import pyimpl as rp
from conformance.cases.after_imputation.datasets import IMPUTED, completed

SETS = completed(IMPUTED.load())[:3]
NEW, TERMS = SETS[0].head(6), "rcs(bili, 3) + age + grade"
FOLLOWED, COMPETING = f"Surv(time, death) ~ {TERMS}", f"Surv(time, status, cause=2) ~ {TERMS}"
FAMILIES = {
    "logistic": (rp.logistic, f"death ~ {TERMS}"),
    "firth": (partial(rp.logistic, firth=True), f"death ~ {TERMS}"),
    "ridge": (partial(rp.logistic, penalty=3), f"death ~ {TERMS}"),
    "ordinal": (rp.proportional_odds, f"stage ~ {TERMS}"),
    "cox": (rp.cox, FOLLOWED),
    "strata": (rp.cox, "Surv(time, death) ~ rcs(bili, 3) + strata(grade) + offset(age / 30)"),
    "weibull": (rp.weibull, FOLLOWED),
    "lognormal": (partial(rp.parametric_survival, distribution="lognormal"), FOLLOWED),
    "fine_gray": (rp.fine_gray, COMPETING),
    "cause_specific": (rp.cause_specific_cox, [COMPETING, "Surv(time, status, cause=1) ~ age + scale(bili)"]),
}


@cache
def pooled(name):
    return rp.fit_imputed(*FAMILIES[name], SETS)


def asked(fit):
    return {"horizon": 1500} if fit.family.survival else {}


def limits(fit):
    return fit.predict_interval(NEW, **asked(fit), positive=fit.family.usual_positive)


@pytest.mark.parametrize("name", FAMILIES)
def test_copies_of_one_data_set_give_its_own_fit(name):
    fit = FAMILIES[name][0](FAMILIES[name][1], SETS[0])
    same = rp.pool_fits([fit] * 3)
    pd.testing.assert_series_equal(same.coef, fit.coef)
    pd.testing.assert_frame_equal(same.full_covariance, fit.full_covariance)
    pd.testing.assert_frame_equal(same.ranges, fit.ranges)
    pd.testing.assert_frame_equal(limits(same), limits(fit), rtol=1e-8)
    for explain in (rp.anova, rp.effects, lambda own: rp.partial_effect(own, "bili")):
        pd.testing.assert_frame_equal(explain(same).to_frame(), explain(fit).to_frame(), rtol=1e-8)
    assert (same.riv == 0).all() and same.equation(digits=7) == fit.equation(digits=7)


@pytest.mark.parametrize("name", FAMILIES)
def test_a_pooled_fit_is_a_model(name, tmp_path):
    fit = pooled(name)
    np.testing.assert_allclose(fit.coef, np.mean([own.coef for own in fit.fits], axis=0))
    apart = rp.pool_fits(FAMILIES[name][0](FAMILIES[name][1], data) for data in SETS)
    pd.testing.assert_frame_equal(apart.missing_information, fit.missing_information)
    assert all(own.parts[-1].frame.design == fit.parts[-1].frame.design for own in fit.fits)
    fit.save(tmp_path / "model.json")
    risks = np.asarray(fit.predict(NEW, **asked(fit)))
    np.testing.assert_allclose(rp.load_model(tmp_path / "model.json").predict(NEW, **asked(fit)), risks)
    np.testing.assert_allclose(risks, np.mean([own.predict(NEW, **asked(fit)) for own in fit.fits], axis=0), atol=0.02)
    found = limits(fit)
    assert ((found.lower < found.estimate) & (found.estimate < found.upper)).all()
    assert "pooled over 3 imputations" in repr(fit) and "fmi" in repr(fit)
    if name != "cause_specific":
        assert len(rp.nomogram(fit, **{f"{key}s": at for key, at in asked(fit).items()}).points(NEW)) == len(NEW)


@pytest.mark.parametrize("name", ["cox", "strata", "fine_gray"])
def test_a_log_cumulative_hazard_is_the_mean_of_the_imputations(name):
    each = [np.log(own.model.cumulative_hazard(NEW, horizon=[900, 2500])) for own in pooled(name).fits]
    found = np.log(pooled(name).model.cumulative_hazard(NEW, horizon=[900, 2500]))
    np.testing.assert_allclose(found, np.mean(each, axis=0))


def test_a_risk_is_not_0_where_only_some_imputations_have_an_event_by_then():
    sets = [SETS[0].assign(death=SETS[0].death * (SETS[0].time > start)) for start in (0, 200)]
    fit = rp.fit_imputed(rp.cox, "Surv(time, death) ~ age", sets)
    risks = fit.predict(NEW, horizon=np.arange(60, 400, 10)).to_numpy()
    assert (risks > 0).all() and (np.diff(risks) >= 0).all() and " to " in repr(fit).splitlines()[2]


@pytest.mark.parametrize(
    "term", ["ns(bili, 3)", "poly(bili, 2)", "scale(bili)", "cut(log(bili), 2)", "I(bili > median(bili))"]
)
def test_what_a_term_learns_is_the_first_data_sets(term):
    sets = [SETS[0], SETS[1].assign(bili=SETS[1].bili.clip(0.4, 25))]
    fit = rp.fit_imputed(rp.logistic, formula := f"death ~ {term} * age + sex", sets)
    pd.testing.assert_series_equal(rp.pool_fits(rp.logistic(formula, data) for data in sets).coef, fit.coef)
    np.testing.assert_allclose(fit.fits[1].frame.x, fit.fits[0].predictor.columns(sets[1])[0])
    score = fit.fits[1].frame.x.T @ (sets[1].death - fit.fits[1].predict(sets[1]))
    np.testing.assert_allclose(score, 0, atol=1e-4)


def test_a_term_counts_as_0_where_it_was_not_selected():
    sets = [SETS[0], SETS[0].assign(albumin=SETS[0].albumin.to_numpy()[::-1])]
    fit = rp.fit_imputed(
        lambda *given: rp.stepwise(rp.cox(*given)).fit, "Surv(time, death) ~ albumin + sex + age", sets
    )
    assert ["albumin" in own.coef for own in fit.fits] == [True, False]
    assert fit.coef["albumin"] == fit.fits[0].coef["albumin"] / 2
    each = [np.log(own.model.cumulative_hazard(NEW, horizon=900)) for own in fit.fits]
    np.testing.assert_allclose(np.log(fit.model.cumulative_hazard(NEW, horizon=900)), np.mean(each, axis=0))
    assert "In each imputation" in repr(fit) and len(rp.effects(fit).to_frame()) == len(fit.coef)
    with pytest.raises(rp.InputError, match="chose its own terms"):
        rp.pooled_test(fit)


@pytest.mark.parametrize("outcome", ["death", "Surv(time, death)", "albumin"])
def test_lassos_pool_into_a_model_with_no_standard_errors(outcome, tmp_path):
    fit = rp.fit_imputed(rp.elastic_net, f"{outcome} ~ {TERMS} + sex", SETS[:2], lambdas=[0.1], n_folds=0)
    mean, at = pd.concat([own.coef for own in fit.fits], axis=1).mean(axis=1), asked(fit)
    pd.testing.assert_series_equal(fit.to_frame().estimate, mean[mean != 0], check_names=False)
    fit.save(tmp_path / "model.json")
    risks = rp.load_model(tmp_path / "model.json").predict(NEW.drop(columns="sex"), **at)
    np.testing.assert_allclose(risks, np.mean([own.predict(NEW, **at) for own in fit.fits], axis=0), atol=0.01)
    assert "no standard errors" in repr(fit) and "sex" not in fit.ranges.index
    for call in (rp.anova, limits, lambda own: own.se, lambda own: own.fmi, lambda own: own.summary()):
        with pytest.raises(rp.InputError, match="no standard errors"):
            call(fit)


def test_a_term_that_is_always_collinear_has_no_estimate():
    fit, plain = (rp.fit_imputed(rp.logistic, f"death ~ bili{more}", SETS) for more in (" + I(2 * bili)", ""))
    assert fit.coef.isna().tolist() == [False, False, True]
    pd.testing.assert_frame_equal(limits(fit), limits(plain))
    assert rp.pooled_test(fit, method="D3").statistic == pytest.approx(rp.pooled_test(plain, method="D3").statistic)


REFUSED = {
    **{name: lambda fit, name=name: getattr(fit, name) for name in ("loglik", "aic", "null_deviance", "score")},
    **{name: lambda fit, name=name: getattr(fit, name)() for name in ("residuals", "predict", "linear_predictor")},
    **{name: lambda fit, name=name: getattr(fit, name)() for name in ("predict_interval", "by_cluster")},
    **{name: getattr(rp, name) for name in ("stepwise", "shrink", "profile_limits", "concordance", "validate")},
    "likelihood_ratio": lambda fit: fit.likelihood_ratio,
    "refit": lambda fit: fit.repeat(np.ones((1, fit.n))),
    "on_rows": lambda fit: fit.on_rows(np.ones(fit.n, dtype=bool)),
    "anova": partial(rp.anova, test="lr"),
    "fastbw": lambda fit: rp.fastbw(fit).fit,
    "hazards": rp.proportional_hazards_test,
    "calibrate": partial(rp.calibrate, horizon=1500),
    "likelihood_ratio_test": lambda fit: rp.likelihood_ratio_test(fit.fits[0], fit),
    "nri": lambda fit: rp.nri_from_fits(fit, fit, horizon=1500, cuts=[0.3]),
}


@pytest.mark.parametrize("name", REFUSED)
def test_nothing_is_answered_from_the_first_imputation(name):
    with pytest.raises(rp.InputError, match="pooled"):
        REFUSED[name](pooled("cox"))


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda: rp.logistic("death ~ age", SETS[1]), "terms"),
        (lambda: rp.logistic("status == 1 ~ grade", SETS[1]), "outcome"),
        (lambda: rp.logistic("death ~ grade", SETS[1], link="probit"), "kind"),
        (lambda: rp.logistic("death ~ grade", SETS[1].head(150)), "number of rows"),
        (
            lambda: rp.logistic("death ~ grade", SETS[1].assign(grade=SETS[1].grade.replace("high", "low"))),
            "some imputations",
        ),
        (lambda: smf.ols("age ~ grade", SETS[1]).fit(), "All must be"),
        (lambda: pooled("logistic"), "PooledFit"),
    ],
)
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_fits_of_different_models_are_refused(other, message):
    with pytest.raises(rp.InputError, match=message):
        rp.pool_fits([rp.logistic("death ~ grade", SETS[0]), other()])


def test_bad_input_is_refused():
    for call, message in [
        (partial(rp.pool_fits, pooled("cox").fits[:1]), "two or more"),
        (partial(rp.pool_fits, pooled("cox")), "a list"),
        (partial(rp.fit_imputed, rp.cox, FOLLOWED, SETS[0]), "list of completed tables"),
        (partial(rp.fit_imputed, rp.cox, FOLLOWED, [SETS[0], SETS[1].assign(death=0)]), "In imputation 2"),
        (partial(rp.pool_scalar, [0.5, 1], [0.1, 0.1], scale="logit"), "inside"),
        (partial(rp.pool_scalar, [0.5, 1], [0.1, np.nan]), "standard error"),
        (partial(rp.pooled_test, pooled("cox"), pooled("cox")), "not nested"),
        (partial(rp.pooled_test, pooled("fine_gray"), method="D3"), "robust"),
        (
            partial(rp.pooled_test, pooled("cox"), rp.fit_imputed(rp.cox, "Surv(time, death) ~ grade", SETS[::-1])),
            "not nested",
        ),
    ]:
        with pytest.raises(rp.InputError, match=message):
            call()


@pytest.mark.parametrize("term", ["bs(bili, df=4)", "center(bili)"])
def test_statsmodels_fits_that_learnt_other_columns_are_refused(term):
    fits = [smf.ols(f"albumin ~ {term}", data).fit() for data in SETS]
    with pytest.raises(rp.InputError, match="other knots or centres"):
        rp.pool_fits(fits)
    np.testing.assert_allclose(rp.pool_fits(fits, like="mice").coef, np.mean([fit.params for fit in fits], axis=0))


def test_statsmodels_and_our_fits_pool_alike():
    for ours, theirs in [
        (
            partial(rp.logistic, "death ~ age + bili", like="lrm"),
            lambda data: smf.logit("death ~ age + bili", data).fit(disp=0),
        ),
        (
            partial(rp.logistic, "death ~ age + bili", like="lrm"),
            lambda data: smf.mnlogit("death ~ age + bili", data).fit(disp=0),
        ),
        (
            partial(rp.cox, "Surv(time, death) ~ age + bili", ties="breslow"),
            lambda data: smf.phreg("time ~ age + bili", data, status="death").fit(method="bfgs", gtol=1e-9),
        ),
    ]:
        a, b = (rp.pool_fits(map(fitter, SETS)) for fitter in (ours, theirs))
        np.testing.assert_allclose(a.missing_information, b.missing_information, rtol=1e-4)
        for method in ("D1", "D3"):
            assert rp.pooled_test(a, method=method).statistic == pytest.approx(
                rp.pooled_test(b, method=method).statistic, rel=1e-4
            )


@pytest.mark.parametrize("name", ["logistic", "ordinal", "cox", "weibull", "cause_specific"])
def test_with_nothing_missing_the_pooled_tests_are_the_usual_ones(name):
    fit = FAMILIES[name][0](FAMILIES[name][1], SETS[0])
    for method, test in {"D1": "wald", "D2": "wald", "D3": "lr"}.items():
        found = rp.pooled_test(rp.pool_fits([fit] * 3), method=method).to_frame()
        np.testing.assert_allclose(found.statistic * found.df1, rp.anova(fit, test=test).table.statistic, rtol=1e-5)


def test_a_row_of_the_table_is_the_test_against_the_model_without_it():
    smaller = rp.fit_imputed(rp.cox, "Surv(time, death) ~ bili + age + grade", SETS)
    row = rp.pooled_test(pooled("cox"), method="D3").table.loc["bili: nonlinear"]
    np.testing.assert_allclose(rp.pooled_test(smaller, pooled("cox"), method="D3").table.iloc[0], row, rtol=1e-6)


@settings(max_examples=25)
@given(st.integers(0, 2**32 - 1), st.integers(2, 30), st.integers(1, 500))
def test_pooling_costs_precision_and_does_not_depend_on_order_or_units(seed, m, dfcom):
    random = np.random.default_rng(seed)
    estimates, se = random.normal(size=m), random.uniform(0.1, 2, m)
    found, other = (
        rp.pool_scalar(estimates, se, dfcom=dfcom),
        rp.pool_scalar(5 - 3 * estimates[::-1], 3 * se[::-1], dfcom=dfcom),
    )
    assert found.se**2 > np.mean(se**2) and 0 < found.df < dfcom and found.riv / (1 + found.riv) < found.fmi < 1
    assert [other.value, other.lower, other.df] == pytest.approx([5 - 3 * found.value, 5 - 3 * found.upper, found.df])


def test_the_fits_of_glm_share_their_knots_and_must_be_nested():
    lung = rp.load_dataset("lung")
    sets = [lung.fillna({"wt.loss": guess}) for guess in (0, 7, 30)]

    def pooled(terms, family="gaussian", **options):
        return rp.pool_fits((rp.glm(f"age ~ {terms}", one, family) for one in sets), **options)

    spline = pooled("rcs(wt.loss, 3)")
    assert all(fit.frame.design == spline.fits[0].frame.design for fit in spline.fits)
    assert not np.allclose(spline.coef, pooled("rcs(wt.loss, 3)", like="mice").coef)
    assert rp.pooled_test(spline).table["df1"].tolist() == [2, 1, 2]
    with pytest.raises(rp.InputError, match="not nested"):
        rp.pooled_test(pooled("sex + wt.loss"), pooled("sex", "poisson"))
    with pytest.raises(rp.InputError, match="no likelihood"):
        rp.pooled_test(pooled("sex + wt.loss", "quasipoisson"), pooled("sex", "quasipoisson"), method="D3")
    with pytest.raises(rp.InputError, match="Fit 2 differs"):
        rp.pool_fits([rp.glm("age ~ sex", lung), rp.glm("age ~ time", lung)])
