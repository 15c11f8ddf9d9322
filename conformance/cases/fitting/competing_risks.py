"""Cause-specific Cox and Fine-Gray regression against riskRegression, cmprsk and survival."""

import tempfile
from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, Published, Refusal, case
from conformance.cases.datasets import PBC, PBC_AND_TIED, VAN_GELOVEN, with_columns
from conformance.cases.fitting.competing_data import BOTH, FORMULA, KINDS, TERMS, THREE_CAUSES, TIED, UNTIED
from conformance.cases.r_code import in_r
from conformance.data import Data
from conformance.tolerance import ITERATIVE

CSC = "cause_specific_cox gives the coefficients and absolute risks of riskRegression::CSC"
CRR = "fine_gray equals cmprsk::crr, standard errors and predictions included"
FINEGRAY = 'fine_gray(like="finegray") equals survival::finegray with coxph'
HARD = "Competing-risk fits are right, or refuse, on hard input"

_PACKAGES = "library(survival); library(prodlim); library(riskRegression)"
_CRR = f"x <- model.matrix(~ {TERMS}, data)[, -1]"
_HORIZONS = [0.5, 2, 5]

_PAPER = "van Geloven et al., BMJ 2022"
FIVE = Data.of("five invented rows, with two causes", time=[1, 2, 3, 4, 5], status=[2, 0, 1, 1, 0], x=[1, 0, 0, 1, 0])


@case(
    requirement=CSC,
    data=TIED,
    variants={
        "untied": {"ties": "efron", "product_limit": True, "case": {"data": UNTIED}},
        "efron": {"ties": "efron", "product_limit": True},
        "breslow": {"ties": "breslow", "product_limit": True},
        "exponential": {"ties": "efron", "product_limit": False},
        "three-causes": {"ties": "efron", "product_limit": True, "case": {"data": THREE_CAUSES}},
    },
    r=f"""
        {_PACKAGES}
        fit <- CSC(Hist(time, status) ~ {TERMS}, data, ties = ties)
        risks <- function(cause) predictRisk(fit, data[1:60 * 9, ], c(0.5, 2, 5), cause, product.limit = product_limit)
        each <- function(f) unname(unlist(lapply(fit$models, f)))
        list(coef = each(coef), se = each(function(m) sqrt(diag(vcov(m)))), first = risks(1), second = risks(2),
             loglik = sum(each(function(m) m$loglik[2])), score = sum(each(function(m) m$score)),
             wald = sum(each(function(m) m$wald.test)), ratio = sum(each(function(m) 2 * diff(m$loglik))))
    """,
)
def cause_specific(data: pd.DataFrame, ties: Any, product_limit: bool) -> object:
    """The risks of either cause at three horizons, from the fit and from its model file."""
    fit, new = rp.cause_specific_cox(FORMULA, data, ties, product_limit=product_limit), data.iloc[8:540:9]
    with tempfile.TemporaryDirectory() as folder:
        fit.save(f"{folder}/model.json")
        model: Any = rp.load_model(f"{folder}/model.json")
    return {
        "coef": fit.coef.to_numpy(),
        "se": fit.se.to_numpy(),
        "first": fit.predict(new, horizon=_HORIZONS).to_numpy(),
        "second": model.predict(new, horizon=_HORIZONS, cause=2).to_numpy(),
        "loglik": fit.loglik,
        "score": fit.score.statistic,
        "wald": fit.wald.statistic,
        "ratio": fit.likelihood_ratio.statistic,
    }


@case(
    requirement=CSC,
    data=TIED,
    r=f"""
        {_PACKAGES}; library(rms)
        fit <- CSC(Hist(time, status) ~ rcs(age, 3) + nodes, data, fitter = "cph")
        list(coef = unname(unlist(lapply(fit$models, coef))),
             risk = predictRisk(fit, data[1:60 * 9, ], c(0.5, 2, 5), 1))
    """,
)
def fitted_by_cph(data: pd.DataFrame) -> object:
    """With rms as the fitter, and a spline."""
    fit = rp.cause_specific_cox("Surv(time, status, cause=1) ~ rcs(age, 3) + nodes", data, like="cph")
    return {"coef": fit.coef.to_numpy(), "risk": fit.predict(data.iloc[8:540:9], horizon=_HORIZONS).to_numpy()}


@case(
    requirement=CSC,
    data=TIED,
    variants=BOTH,
    r=f"""
        {_PACKAGES}
        fit <- CSC(list(Hist(time, status) ~ {TERMS} + strata(meno), Hist(time, status) ~ age + strata(grade)), data)
        list(first = predictRisk(fit, data[1:60 * 9, ], c(0.5, 2, 5), 1),
             second = predictRisk(fit, data[1:60 * 9, ], c(0.5, 2, 5), 2))
    """,
)
def own_terms_and_strata(data: pd.DataFrame) -> object:
    """Each cause has other terms, and other strata."""
    formulas = [f"{FORMULA} + strata(meno)", "Surv(time, status, cause=2) ~ age + strata(grade)"]
    fit, new = rp.cause_specific_cox(formulas, data), data.iloc[8:540:9]
    return {name: fit.predict(new, horizon=_HORIZONS, cause=k).to_numpy() for k, name in [(1, "first"), (2, "second")]}


@case(
    requirement="cause_specific_cox has the weighted risks and the sandwich of survival's multi-state coxph",
    data=TIED,
    tolerance=ITERATIVE,
    r=f"""
        library(survival)
        data$id <- seq_len(nrow(data))
        fit <- coxph(Surv(time, factor(status)) ~ {TERMS}, data, id = id, weights = w, ties = "breslow", cluster = site)
        curves <- summary(survfit(fit, data[1:20, ], stype = 1), times = 5)
        list(risk = curves$pstate[1, , 2], clustered = unname(vcov(fit)), plain = unname(sqrt(diag(fit$naive.var))))
    """,
)
def weights_and_clusters(data: pd.DataFrame) -> object:
    """riskRegression predicts from no weighted fit. survival fits all causes at once, and so stops elsewhere."""
    fit = rp.cause_specific_cox(FORMULA, data, "breslow", weights="w", cluster="site")
    plain = rp.cause_specific_cox(FORMULA, data, "breslow", weights="w", robust=False)
    risk = fit.predict(data.head(20), horizon=5).to_numpy()
    return {"risk": risk, "clustered": fit.covariance.to_numpy(), "plain": plain.se.to_numpy()}


@case(
    requirement="The limits of a cause-specific risk are riskRegression's",
    data=UNTIED,
    variants={"plain": {"terms": TERMS, "cause": 1}, "strata": {"terms": f"{TERMS} + strata(chemo)", "cause": 2}},
    r=f"""
        {_PACKAGES}
        fit <- CSC(as.formula(paste("Hist(time, status) ~", terms)), data)
        risk <- predict(fit, data[1:20, ], times = 8, cause = cause, se = TRUE)
        risk <- confint(risk, level = 0.9, absRisk.transform = "cloglog")
        list(estimate = c(risk$absRisk), lower = c(risk$absRisk.lower), upper = c(risk$absRisk.upper))
    """,
)
def limits(data: pd.DataFrame, terms: str, cause: int) -> object:
    """From the influence of each row on every coefficient and every jump of the baselines."""
    fit = rp.cause_specific_cox(f"Surv(time, status, cause=1) ~ {terms}", data)
    return dict(fit.predict_interval(data.head(20), 8, level=0.9, cause=cause).items())


@case(
    requirement=CRR,
    data=TIED,
    variants={
        "untied": {"group": None, "case": {"data": UNTIED}},
        "tied": {"group": None},
        "three-causes": {"group": None, "case": {"data": THREE_CAUSES}},
        "groups": {"group": "chemo", "case": {"data": UNTIED}},
        "tied-groups": {"group": "site"},
    },
    r=f"""
        {_CRR}
        fit <- cmprsk::crr(data$time, data$status, x, cengroup = if (is.null(group)) 0 * data$time else data[[group]])
        curves <- predict(fit, x[1:60 * 9, ])
        list(coef = fit$coef, covariance = fit$var, loglik = c(fit$loglik.null, fit$loglik),
             baseline = cumsum(fit$bfitj), schoenfeld = fit$res,
             risk = t(curves[findInterval(c(0.5, 2, 5), curves[, 1]), -1]))
    """,
)
def fine_gray(data: pd.DataFrame, group: str | None) -> object:
    """The fit, its baseline and residuals, and the risks from its model file."""
    fit = rp.fine_gray(FORMULA, data, censoring_group=group)
    with tempfile.TemporaryDirectory() as folder:
        fit.save(f"{folder}/model.json")
        model = rp.load_model(f"{folder}/model.json")
    return {
        "coef": fit.coef,
        "covariance": fit.covariance.to_numpy(),
        "loglik": [fit.null_loglik, fit.loglik],
        "baseline": np.setdiff1d(fit.baseline_hazard(centered=False).cumulative_hazard, 0),
        "schoenfeld": fit.residuals("schoenfeld").groupby(data.time).sum().to_numpy(),
        "risk": model.predict(data.iloc[8:540:9], horizon=_HORIZONS).to_numpy(),
    }


@case(
    requirement=CRR,
    data=PBC,
    variants=PBC_AND_TIED,
    r=f"""
        {_PACKAGES}
        fit <- FGR(Hist(time, status) ~ age + bili + sex, data, cause = 2)
        list(coef = unname(fit$crrFit$coef), se = sqrt(diag(fit$crrFit$var)), risk = c(predictRisk(fit, data, 2000)))
    """,
)
def transplant_competes(data: pd.DataFrame) -> object:
    """riskRegression's FGR, for the second cause."""
    fit = rp.fine_gray("Surv(time, status, cause=2) ~ age + bili + sex", data)
    return {"coef": fit.coef.to_numpy(), "se": fit.se.to_numpy(), "risk": fit.predict(horizon=2000).to_numpy()}


@case(
    requirement=FINEGRAY,
    data=TIED,
    variants={
        "untied": {"strata": "", "weights": None, "cluster": "id", "case": {"data": UNTIED}},
        "strata": {"strata": "+ strata(meno)", "weights": None, "cluster": "id"},
        "weights-and-clusters": {"strata": "", "weights": "w", "cluster": "site"},
    },
    r=f"""
        library(survival)
        data$id <- seq_len(nrow(data))
        data$given <- if (is.null(weights)) 1 else data[[weights]]
        long <- finegray(as.formula(paste("Surv(time, factor(status)) ~ id", strata)), data, weights = given)
        long <- cbind(long[-1], data[long$id, ])
        long$group <- long[[cluster]]
        formula <- as.formula(paste("Surv(fgstart, fgstop, fgstatus) ~ {TERMS}", strata))
        fit <- coxph(formula, long, weights = fgwt, cluster = group)
        list(coef = coef(fit), se = sqrt(diag(vcov(fit))), loglik = fit$loglik[2],
             risk = 1 - c(summary(survfit(fit, data[1:20, ]), times = 5)$surv))
    """,
)
def like_finegray(data: pd.DataFrame, strata: str, weights: str | None, cluster: str) -> object:
    """Efron's ties, and a sandwich that takes the censoring weights as known."""
    rows = data.assign(id=range(len(data)))
    fit = rp.fine_gray(f"{FORMULA} {strata}", rows, like="finegray", weights=weights, cluster=cluster)
    risk = fit.predict(data.head(20), horizon=5).to_numpy()
    return {"coef": fit.coef, "se": fit.se, "loglik": fit.loglik, "risk": risk}


@case(
    requirement="proportional_hazards_test of a Fine-Gray fit equals cox.zph on the rows of finegray",
    data=TIED,
    variants={
        "untied": {"transform": "km", "strata": "", "case": {"data": UNTIED}},
        "tied": {"transform": "km", "strata": ""},
        "strata": {"transform": "log", "strata": "+ strata(meno)"},
    },
    r=f"""
        library(survival)
        data$id <- seq_len(nrow(data))
        long <- finegray(as.formula(paste("Surv(time, factor(status)) ~ id", strata)), data)
        long <- cbind(long[-1], data[long$id, ])
        formula <- as.formula(paste("Surv(fgstart, fgstop, fgstatus) ~ {TERMS}", strata))
        test <- cox.zph(coxph(formula, long, weights = fgwt), transform)
        list(statistic = unname(test$table[, 1]), squares = unname(colSums(test$y^2)))
    """,
)
def proportional_subdistribution_hazards(data: pd.DataFrame, transform: Any, strata: str) -> object:
    """The tests, and the size of the scaled residuals."""
    test = rp.proportional_hazards_test(rp.fine_gray(f"{FORMULA} {strata}", data, like="finegray"), transform)
    return {"statistic": test.table.statistic.to_numpy(), "squares": (test.residuals**2).sum().to_numpy()}


@case(
    requirement="Competing-risk fits are right",
    data=FIVE,
    evidence=Evidence.CLOSED_FORM,
    tolerance=ITERATIVE,
    r="""
        # Row 1 stays at risk with the weight 3/4. With r = exp(b), the likelihood is
        # 1 / (2 + 7 r / 4) * r / (1 + 7 r / 4), which is highest where 7 r / 4 = sqrt(2).
        r <- 4 * sqrt(2) / 7
        baseline <- 1 / (2 + sqrt(2)) + 1 / (1 + sqrt(2))
        list(coef = log(r), risk = 1 - exp(-baseline * c(r, 1)), first = c(4 / 15, 8 / 15), second = 1 / 5)
    """,
)
def five_rows(data: pd.DataFrame) -> object:
    """A Fine-Gray fit by hand; and without terms, the cause-specific risk is Aalen and Johansen's."""
    fit = rp.fine_gray("Surv(time, status, cause=1) ~ x", data, like="finegray")
    plain = rp.cause_specific_cox("Surv(time, status, cause=1) ~ 1", data)
    return {
        "coef": fit.coef["x"],
        "risk": fit.predict(data.head(2), horizon=4).to_numpy(),
        "first": plain.predict(horizon=[3, 4]).to_numpy()[0],
        "second": plain.predict(horizon=4, cause=2)[0],
    }


@case(
    requirement=HARD,
    data=TIED,
    deviation=Deviation(
        "Where a patient's hazards at one time add up to more than 1, riskRegression's product limit turns negative, "
        "and the risks of the causes add up to more than 1.",
        "The same sum, with those hazards scaled down to 1",
        f"""
        library(survival)
        new <- transform(data[1:3, ], age = c(110, 125, 140))
        jumps <- lapply(1:2, function(k) {{
          curves <- survfit(coxph(Surv(time, status == k) ~ {TERMS}, data), new)
          apply(rbind(0, curves$cumhaz[curves$time <= 12, ]), 2, diff)
        }})
        total <- jumps[[1]] + jumps[[2]]
        before <- head(apply(rbind(1, pmax(1 - total, 0)), 2, cumprod), -1)
        list(risk = unname(colSums(before * jumps[[2]] / pmax(total, 1))))
        """,
    ),
    r=f"""
        {_PACKAGES}
        new <- transform(data[1:3, ], age = c(110, 125, 140))
        list(risk = c(suppressWarnings(predictRisk(CSC(Hist(time, status) ~ {TERMS}, data), new, 12, 2))))
    """,
)
def hazards_above_one(data: pd.DataFrame) -> object:
    """Patients who are far older than any in the data."""
    new = data.head(3).assign(age=[110, 125, 140])
    return {"risk": rp.cause_specific_cox(FORMULA, data).predict(new, horizon=12, cause=2).to_numpy()}


_BY_GROUP = f"""
    {_PACKAGES}
    data$group <- factor(data$site %% 3)
    list(risk = c(predictRisk(CSC(Hist(time, status) ~ group, data), data, 5, 1, store = store))[1:20])
"""


@case(
    requirement=HARD,
    data=TIED,
    deviation=Deviation(
        "If all terms of a CSC fit are categorical, riskRegression predicts once for rows that it takes to be alike, "
        "and tells them apart by too few columns. So a level of a factor can get the risk of another.",
        'The same call with store = c(data = "full"), which predicts for each row',
        in_r('store <- c(data = "full")', _BY_GROUP),
    ),
    r=in_r("store <- NULL", _BY_GROUP),
)
def only_factors(data: pd.DataFrame) -> object:
    """One factor with three levels."""
    fit = rp.cause_specific_cox("Surv(time, status, cause=1) ~ factor(group)", data.assign(group=data.site % 3))
    return {"risk": fit.predict(horizon=5).to_numpy()[:20]}


@case(
    requirement=HARD,
    data=TIED,
    tolerance=ITERATIVE,
    deviation=Deviation(
        "crr stops when the score is small, whatever the unit of the term. For one of small values it returns 0.",
        "crr, on the same term in a larger unit",
        "list(coef = unname(cmprsk::crr(data$time, data$status, data$nodes / 100)$coef) * 1e5)",
    ),
    r="list(coef = unname(cmprsk::crr(data$time, data$status, data$nodes / 1e7)$coef))",
)
def small_unit(data: pd.DataFrame) -> object:
    """A term in millions."""
    return {"coef": rp.fine_gray("Surv(time, status, cause=1) ~ I(nodes / 1e7)", data).coef.iloc[0]}


_NO_DEATHS = with_columns(TIED, g=lambda rows: 1 * ((rows.site < 5) & (rows.status != 2)))


@case(
    requirement=HARD,
    data=_NO_DEATHS,
    variants=KINDS,
    refusal=Refusal("estimate for 'g' is infinite", "No one in the group has the event, so there is no maximum."),
    r="list(coef = cmprsk::crr(data$time, data$status, data$g, failcode = 2)$coef)",
)
def group_without_events(data: pd.DataFrame, kind: str) -> object:
    """crr returns the number at which it stopped."""
    formula = "Surv(time, status, cause=2) ~ g"
    if kind == "FGR":
        return {"coef": rp.fine_gray(formula, data, separation="raise").coef}
    return {"coef": rp.cause_specific_cox(formula, data, separation="raise").coef}


@case(
    requirement="The competing-risk models of van Geloven et al. are reproduced",
    data=VAN_GELOVEN,
    published=[Published(_PAPER, {"mean_risk": ["0.128"]})],
    r=f"""
        {_PACKAGES}
        new <- data[!data$development, ]
        data <- data[data$development, ]
        fit <- CSC(Hist(time, status_num) ~ age + size + ncat + hr_status, data)
        risk <- c(predictRisk(fit, new, 5, cause = 1))
        other <- cmprsk::crr(data$time, data$status_num, model.matrix(~ age + size + ncat + hr_status, data)[, -1])
        each <- function(f) unname(unlist(lapply(fit$models, f)))
        list(coef = each(coef), se = each(function(m) sqrt(diag(vcov(m)))), aic = each(AIC), mean_risk = mean(risk),
             spread = sd(risk), fine_gray = other$coef, fine_gray_se = sqrt(diag(other$var)))
    """,
)
def van_geloven(data: pd.DataFrame) -> object:
    """The development model, its five-year risks in the validation data, and a Fine-Gray model on its terms."""
    formula = "Surv(time, status_num, cause=1) ~ age + size + ncat + hr_status"
    fit, other = rp.cause_specific_cox(formula, data[data.development]), rp.fine_gray(formula, data[data.development])
    risk = fit.predict(data[~data.development], horizon=5)
    return {
        "coef": fit.coef.to_numpy(),
        "se": fit.se.to_numpy(),
        "aic": [part.aic for part in fit.parts],
        "mean_risk": risk.mean(),
        "spread": risk.std(),
        "fine_gray": other.coef,
        "fine_gray_se": other.se.to_numpy(),
    }
