"""lm, the other families of glm, and the analysis of deviance."""

from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import Evidence, case
from conformance.cases.datasets import PBC, first
from conformance.data import Data
from conformance.tolerance import ITERATIVE

SAME = "glm gives the numbers of R's lm and glm"
DEVIANCE = "sequential_tests and drop_terms equal anova and drop1"
FEW = first(PBC, 100)


@case(
    requirement=SAME,
    data=FEW,
    tolerance=ITERATIVE,
    variants={
        "poisson": {"outcome": "stage", "family": "poisson", "in_r": "poisson", "link": "log"},
        "quasipoisson": {"outcome": "bili", "family": "quasipoisson", "in_r": "quasipoisson", "link": "sqrt"},
        "shares": {"outcome": "cbind(stage, 9 - stage)", "family": "binomial", "in_r": "binomial", "link": "log"},
        "gamma": {"outcome": "protime", "family": "gamma", "in_r": "Gamma", "link": "inverse"},
        "inverse-gaussian": {
            "outcome": "protime",
            "family": "inverse_gaussian",
            "in_r": "inverse.gaussian",
            "link": "log",
        },
    },
    r="""
        model <- as.formula(paste(outcome, "~ age + sex + offset(albumin / 100)"))
        fit <- glm(model, get(in_r)(link), data, weights = trt)
        new <- predict(fit, head(data), se.fit = TRUE)
        c(lapply(list(table = coef(summary(fit)), se = new$se.fit, mean = head(fitted(fit)),
                      residuals = sapply(c("deviance", "pearson", "working"), residuals, object = fit)[1:6, ],
                      limits = suppressMessages(confint(fit))), unname),
          list(fit = c(fit$null.deviance, fit$deviance, fit$aic)))
    """,
)
def families(data: pd.DataFrame, outcome: str, family: Any, in_r: str, link: str) -> object:
    """With weights and an offset."""
    fit = rp.glm(f"{outcome} ~ age + sex + offset(albumin / 100)", data, family, link=link, weights="trt")
    return {
        "table": fit.summary().to_numpy()[:, :4],
        "se": fit.linear_predictor_se(data.head(6)).to_numpy(),
        "mean": fit.predict(data.head(6)).to_numpy(),
        "limits": rp.profile_limits(fit, like="confint")[["lower", "upper"]].to_numpy(),
        "residuals": np.column_stack([fit.residuals(kind) for kind in ("deviance", "pearson", "working")])[:6],
        "fit": [fit.null_deviance, fit.deviance, fit.aic],
    }


@case(
    requirement=SAME,
    data=FEW,
    tolerance=ITERATIVE,
    r="""
        fit <- lm(albumin ~ splines::ns(age, 2) + log(bili) * sex + protime, data)
        chosen <- step(fit, ~ . + ascites, trace = 0)
        limits <- unname(confint(fit, level = 0.9))
        list(coef = unname(coef(fit)), limits = limits, profile = limits, r_squared = summary(fit)$r.squared,
             aic = AIC(fit), chosen = unname(coef(chosen)), vif = unname(suppressMessages(car::vif(fit))[, 1]))
    """,
)
def linear(data: pd.DataFrame) -> object:
    """The profile of a linear model gives the limits of t."""
    fit = rp.glm("albumin ~ ns(age, 2) + log(bili) * sex + protime", data)
    return {
        "coef": fit.coef.to_numpy(),
        "limits": fit.summary(level=0.9)[["lower", "upper"]].to_numpy(),
        "profile": rp.profile_limits(fit, level=0.9)[["lower", "upper"]].to_numpy(),
        "r_squared": fit.r_squared,
        "aic": fit.aic,
        "chosen": rp.stepwise(fit, scope=". + ascites", data=data).fit.coef.to_numpy(),
        "vif": rp.vif(fit, by_term=True).to_numpy(),
    }


@case(
    requirement=DEVIANCE,
    data=FEW,
    tolerance=ITERATIVE,
    r="""
        fit <- glm(death ~ age * sex + log(bili), binomial, data)
        line <- lm(albumin ~ age + factor(stage), data)
        lapply(list(added = anova(fit)[["Pr(>Chi)"]], dropped = drop1(fit, test = "LRT")$LRT,
                    aic = drop1(fit)$AIC, se = head(predict(fit, se.fit = TRUE)$se.fit),
                    two = anova(lm(albumin ~ age, data), line, test = "Chisq")[["Pr(>Chi)"]],
                    f = drop1(line, ~age, test = "F")[["Pr(>F)"]]), unname)
    """,
)
def deviances(data: pd.DataFrame) -> object:
    """Of a logistic and of a linear model."""
    fit, line = rp.logistic("death ~ age * sex + log(bili)", data), rp.glm("albumin ~ age + factor(stage)", data)
    return {
        "added": rp.sequential_tests(fit)["p_value"].to_numpy(),
        "dropped": rp.drop_terms(fit)["statistic"].to_numpy(),
        "aic": rp.drop_terms(fit)["aic"].to_numpy(),
        "two": rp.sequential_tests(rp.glm("albumin ~ age", data), [line], test="chi_squared")["p_value"].to_numpy(),
        "f": rp.drop_terms(line, "age", test="f")["p_value"].to_numpy(),
        "se": fit.linear_predictor_se().to_numpy()[:6],
    }


@case(
    requirement="glm is right",
    data=Data.of("two groups of three counts", x=[0, 0, 0, 1, 1, 1], y=[1, 2, 3, 4, 6, 8]),
    evidence=Evidence.CLOSED_FORM,
    tolerance=ITERATIVE,
    r="list(poisson = log(c(2, 3)), linear = c(2, 4), f = 24 / (10 / 4))",
)
def two_groups(data: pd.DataFrame) -> object:
    """Each group is fitted by its mean."""
    line = rp.glm("y ~ x", data)
    f = rp.sequential_tests(line)["statistic"]["x"]
    return {"poisson": rp.glm("y ~ x", data, "poisson").coef.to_numpy(), "linear": line.coef.to_numpy(), "f": f}
