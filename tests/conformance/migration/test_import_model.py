"""Saved fits become models that predict, on real rows, what the fit did in the session that made it."""

from pathlib import Path

import numpy as np
import pytest

import pyimpl as rp
from conformance.migration.r_model import import_fit
from conformance.runner import run_against

RISK = {
    "glm": "predict(fit, new, 'response')",
    "lrm": "predict(fit, new, type = 'fitted')",
    "coxph": "1 - c(summary(survfit(fit, new), times = 2000)$surv)",
    "cph": "1 - c(survest(update(fit, x = TRUE, y = TRUE), new, times = 2000)$surv)",
}
Y = "Surv(time, death)"


@pytest.fixture
def saved(r, pbc, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def save(call, then="NULL"):
        packages = "library(survival); library(splines); library(rms); "
        code = f"{packages}trial <- given; new <- head(trial, 8); fit <- {call}; saveRDS(fit, path); {then}"
        return r.run(code, {"given": pbc, "path": str(tmp_path / "fit.rds")}).value

    return save


@pytest.mark.parametrize(
    ("call", "needs_data"),
    [
        ("glm(death ~ rcs(age, 4) + log(bili) * sex + factor(stage) + I(albumin > 3), binomial, trial)", False),
        ("glm(death ~ 0 + sex + age + I(2 * age) + offset(log(bili)), binomial('cloglog'), trial)", False),
        ("lrm(death ~ rcs(age, 3) * sex + log(bili) + pol(albumin, 2) + lsp(protime, 11) + catg(stage), trial)", False),
        (f"coxph({Y} ~ rcs(age, 3) + log(bili) + sex + factor(edema), trial)", False),
        (f"coxph({Y} ~ age + offset(log(bili)), trial, ties = 'breslow', weights = stage)", False),
        (f"coxph({Y} ~ age + strata(sex, trt), trial, x = TRUE)", False),
        (f"coxph({Y} ~ age + chol + strata(trt) + strata(sex), trial)", True),
        (f"cph({Y} ~ rcs(age, 3) + sex, trial, x = TRUE, y = TRUE)", False),
        (f"cph({Y} ~ age + strat(sex) + strat(trt), trial, surv = TRUE)", False),
        (f"cph({Y} ~ log(bili) + strat(sex), trial)", True),
        (
            "glm(death ~ splines::ns(age, 3) * sex + bs(bili, 4) + poly(albumin, 2) + scale(protime), binomial, trial)",
            False,
        ),
        (
            "glm(cbind(stage, trt) ~ poly(age, 2, raw = T) + pol(bili) + relevel(factor(edema), 2), binomial, trial)",
            False,
        ),
        ("glm(death ~ ordered(stage) * age + ifelse(bili > 2, 'high', 'low'), binomial, trial)", False),
        (
            f"coxph({Y} ~ ns(age, knots = quantile(age, 1:2 / 3)) + poly(bili, 2) + cluster(stage), trial, x = TRUE)",
            False,
        ),
        (f"coxph({Y} ~ cut(age, c(-Inf, 45, 60, Inf)) + ordered(edema) + scale(bili) + bs(albumin), trial)", False),
        ("lrm(death ~ rcs(age, 3) + rcs(bili, 3) + rcs(age, 3) %ia% rcs(bili, 3) + scored(stage), trial)", False),
        (f"cph({Y} ~ pol(age, 2) * strat(trt) + lsp(bili, c(1, 3)), trial, x = TRUE, y = TRUE)", False),
    ],
)
def test_an_imported_model_predicts_what_the_fit_did(saved, r, pbc, call, needs_data):
    expected = saved(call, RISK[call.partition("(")[0]]).values
    model, case = import_fit(Path("fit.rds"), pbc if needs_data else None, r)
    judgement = run_against(case, None, r=r).judgement
    assert judgement.verdict == "agrees", judgement.reason
    model.save("model.json")
    risk = rp.load_model("model.json").predict(pbc.head(8), horizon=2000 if Y in call else None)
    np.testing.assert_allclose(risk, expected, rtol=1e-9)


COMPETING = "library(prodlim); library(riskRegression); library(cmprsk); "
HIST, TERMS = "Hist(time, status)", "model.matrix(~ age * sex + log(bili) + factor(edema), {})[, -1]"
BY_RISK_REGRESSION = "c(predictRisk(fit, trial, 2000, cause = 2))[2:8]"
BY_CRR = "p <- predict(fit, {}[2:8, ]); p[findInterval(2000, p[, 1]), -1]"


@pytest.mark.parametrize(
    ("call", "expected", "needs_data"),
    [
        (
            f"CSC(list({HIST} ~ ns(age, 3) + log(bili) + strata(sex), {HIST} ~ age + factor(edema)), trial, cause = 2)",
            BY_RISK_REGRESSION,
            False,
        ),
        (f"CSC({HIST} ~ rcs(age, 3) + sex, trial, cause = 2, fitter = 'cph')", BY_RISK_REGRESSION, False),
        (f"FGR({HIST} ~ age + log(bili), trial, cause = 2)", BY_RISK_REGRESSION, False),
        (f"FGR({HIST} ~ sex + factor(stage) + I(albumin > 3), trial, cause = 2)", BY_RISK_REGRESSION, True),
        (
            "crr(trial$time, trial$status, trial[c('age', 'bili')], failcode = 2)",
            BY_CRR.format("as.matrix(trial[c('age', 'bili')])"),
            False,
        ),
        (
            f"crr(trial$time, trial$status, {TERMS.format('trial')}, failcode = 2)",
            BY_CRR.format(TERMS.format("trial")),
            True,
        ),
    ],
    ids=["CSC", "CSC by cph", "FGR", "FGR with factors", "crr", "crr with factors"],
)
def test_a_model_of_competing_risks_is_imported(saved, r, pbc, call, expected, needs_data):
    expected = saved(f"{{{COMPETING}{call}}}", expected).values
    model, case = import_fit(Path("fit.rds"), pbc if needs_data else None, r)
    judgement = run_against(case, None, r=r).judgement
    assert judgement.verdict == "agrees", judgement.reason
    model.save("model.json")
    loaded = rp.load_model("model.json")
    assert loaded.competing_risks
    np.testing.assert_allclose(loaded.predict(pbc.iloc[1:8], horizon=2000), expected, rtol=1e-8)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("lm(age ~ bili, trial)", "holds a lm"),
        ("glm(age ~ bili, gaussian, trial)", "family gaussian"),
        ("glm(death ~ sin(age), binomial, trial)", r"sin\(\) cannot be used"),
        (f"coxph({Y} ~ I(scale(age)^2), trial)", "did not keep what I.scale"),
        ("lrm(stage ~ age, trial)", "ordinal"),
        (f"coxph({Y} ~ age + strata(sex), trial)", "--data"),
        ("cmprsk::crr(trial$time, trial$status, cbind(trial$age, trial$bili))", "no names"),
        ("cmprsk::crr(trial$time, trial$status, trial['age'], trial['age'], tf = log)", "vary with time"),
        (f"{{{COMPETING}FGR({HIST} ~ sex, trial, cause = 2)}}", "--data"),
        (f"{{{COMPETING}CSC({HIST} ~ sex, trial, surv.type = 'survival')}}", "surv.type"),
    ],
)
def test_a_fit_with_no_equal_is_refused(saved, r, call, message):
    saved(call)
    with pytest.raises(rp.InputError, match=message):
        import_fit(Path("fit.rds"), None, r)


@pytest.mark.parametrize(
    ("call", "needs_data"),
    [
        ("glm(death ~ I(scale(age)^2) + cut(albumin, 3) + ns(scale(chol), 2), binomial, trial)", False),
        ("glm(death ~ age + I(stage > '2'), binomial, transform(trial, stage = ordered(stage)))", False),
        ("glm(death ~ rcs(age, 3) + rcs(age, 3) %ia% rcs(bili, 3) + sex %ia% albumin, binomial, trial)", False),
        (f"coxph({Y} ~ rcs(age, 3) + sex + rcs(age, 3) %ia% sex, trial, x = TRUE)", False),
        (f"coxph({Y} ~ age + bili:strata(trt), trial, x = TRUE)", False),
        (f"coxph({Y} ~ I(age - mean(age)) + cut(bili, 2), trial)", True),
        ("lrm(death ~ ns(age, 3) + sex, trial)", True),
        (f"coxph({Y} ~ age + factor(trt, labels = c('a', 'b')), trial)", True),
        ("glm(death ~ age + factor(trt, labels = c('a', 'b')), binomial, trial)", False),
        (f"cph({Y} ~ poly(age, 2) + scale(bili), trial, x = TRUE, y = TRUE)", True),
    ],
)
def test_terms_that_r_would_learn_again_keep_what_the_fit_learnt(saved, r, pbc, call, needs_data):
    expected = saved(call, "unname(fit$linear.predictors[1:8])").values
    model, case = import_fit(Path("fit.rds"), pbc if needs_data else None, r)
    judgement = run_against(case, None, r=r).judgement
    assert judgement.verdict == "agrees", judgement.reason
    model.save("model.json")
    np.testing.assert_allclose(rp.load_model("model.json").linear_predictor(pbc.head(8)), expected, rtol=1e-9)


def test_other_rows_cannot_teach_a_term(saved, r, pbc):
    saved("glm(death ~ I(scale(age)^2), binomial, trial)")
    judgement = run_against(import_fit(Path("fit.rds"), pbc.head(300), r)[1], None, r=r).judgement
    assert judgement.verdict != "agrees"
    assert "not the rows" in judgement.reason


def test_an_ordered_factor_has_the_coefficients_and_errors_of_treatment_contrasts(saved, r, pbc):
    saved("glm(death ~ ordered(stage) * age, binomial, trial)")
    model, fit = import_fit(Path("fit.rds"), None, r)[0], rp.logistic("death ~ ordered(stage) * age", pbc)
    np.testing.assert_allclose(model.to_frame().loc[fit.coef.index], fit.model.to_frame(), rtol=1e-8)


SEEN = "subset(trial, sex == 'f' | hepato == 1)"


@pytest.mark.parametrize(
    ("call", "needs_data"),
    [
        (f"glm(death ~ age + sex * hepato, binomial, {SEEN})", False),
        (f"glm(death ~ 0 + age + sex * hepato, binomial, {SEEN})", False),
        (f"coxph({Y} ~ age + sex * hepato + strata(trt), {SEEN}, x = TRUE)", False),
        (f"coxph({Y} ~ age + sex * hepato + strata(trt), {SEEN})", True),
    ],
)
def test_an_imported_model_has_no_risk_in_an_empty_cell(saved, r, pbc, call, needs_data):
    saved(call)
    cell = (pbc.sex == "m") & (pbc.hepato == 0)
    model, case = import_fit(Path("fit.rds"), pbc[~cell] if needs_data else None, r)
    assert run_against(case, None, r=r).judgement.verdict == "agrees"
    with pytest.warns(rp.RparityWarning, match="never saw"):
        assert model.predict(pbc, horizon=2000 if Y in call else None).isna().equals(cell)


def test_a_collinear_fit_without_its_rows_is_imported_with_a_warning(saved, r):
    saved(f"coxph({Y} ~ age + sex * hepato, {SEEN})")
    with pytest.warns(rp.RparityWarning, match="--data"):
        import_fit(Path("fit.rds"), None, r)


def test_other_rows_cannot_give_the_baseline(saved, r, pbc):
    saved(f"coxph({Y} ~ age + strata(sex), trial)")
    with pytest.raises(rp.InputError, match="not the rows"):
        import_fit(Path("fit.rds"), pbc[::-1], r)


def test_the_file_is_written_only_if_the_predictions_agree(rparity, saved):
    saved(
        "glm(death ~ stage, binomial, transform(trial, stage = factor(stage)), contrasts = list(stage = 'contr.sum'))"
    )
    assert rparity("import-model", "fit.rds").code == 1
    assert not Path("fit.json").exists()
    saved("glm(death ~ age, binomial, trial)")
    assert rparity("import-model", "fit.rds").code == 0
    assert list(rp.load_model("fit.json").coef.index) == ["(Intercept)", "age"]
    assert rparity("import-model", "fit.rds").code == 2
