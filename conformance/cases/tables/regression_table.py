"""The regression table: crude and adjusted ratios."""

from collections.abc import Callable
from typing import Any

import pandas as pd

import pyimpl as rp
from conformance.case import Evidence, case
from conformance.cases.datasets import PBC
from conformance.data import Data
from conformance.tolerance import ITERATIVE

RATIOS = "regression_table gives the ratios of each predictor alone, and of all together"
_COLUMNS = ["ratio", "ratio_lower", "ratio_upper", "p_value"]


def _compared(table: rp.RegressionTable, model: str) -> Any:
    """Without the reference levels."""
    return table.to_frame().loc[model, _COLUMNS].dropna().to_numpy()


@case(
    requirement=RATIOS,
    data=PBC,
    tolerance=ITERATIVE,
    variants={
        "logistic": {"outcome": "death"},
        "weibull": {"outcome": "Surv(time, death)"},
        "fine-gray": {"outcome": "Surv(time, status, cause = 2)"},
        "ordinal": {"outcome": "ordered(stage)"},
        "cox-strata-clusters": {"outcome": "Surv(time, death == 1)"},
    },
    r="""
        library(survival)
        data$decades <- data$age / 10; data$sex <- relevel(data$sex, "f")
        ratios <- function(terms) {
          model <- as.formula(paste(outcome, "~", terms))
          x <- model.matrix(model[-2], data)[, -1, drop = FALSE]
          fit <- switch(outcome, death = glm(model, binomial, data), "Surv(time, death)" = survreg(model, data),
                        "ordered(stage)" = ordinal::clm(model, data = data, gradTol = 1e-12),
                        "Surv(time, death == 1)" = coxph(update(model, . ~ . + strata(trt)), data, cluster = id %% 100),
                        cmprsk::crr(data$time, data$status, x, failcode = 2))
          crr <- inherits(fit, "crr")
          coef <- (if (crr) fit$coef else coef(fit))[colnames(x)]
          se <- sqrt(if (crr) diag(fit$var) else diag(vcov(fit))[colnames(x)])
          unname(cbind(exp(coef + outer(se, qnorm(c(0.5, 0.05, 0.95)))), 2 * pnorm(-abs(coef / se))))
        }
        terms <- c("decades", "sex", "log(bili)", "factor(edema)")
        list(crude = do.call(rbind, lapply(terms, ratios)), adjusted = ratios(paste(terms, collapse = " + ")))
    """,
    evidence=Evidence.TRANSCRIPTION,
)
def families(data: pd.DataFrame, outcome: str) -> object:
    """A unit of ten years, another reference level, a logarithm and a factor, from R's fit of each family."""
    model = f"{outcome} ~ age + sex + log(bili) + factor(edema)"
    fits: dict[str, Callable[[], rp.Fit]] = {
        "death": lambda: rp.logistic(model, data),
        "Surv(time, death)": lambda: rp.weibull(model, data),
        "ordered(stage)": lambda: rp.proportional_odds(model, data),
        "Surv(time, death == 1)": lambda: rp.cox(f"{model} + strata(trt)", data, cluster=data["id"] % 100),
    }
    fit = fits.get(outcome, lambda: rp.fine_gray(model, data))()
    table = rp.regression_table(fit, per={"age": 10}, at={"sex": "f"}, level=0.9)
    return {"crude": _compared(table, "crude"), "adjusted": _compared(table, "adjusted")}


@case(
    requirement=RATIOS,
    data=PBC,
    tolerance=ITERATIVE,
    r="""
        library(rms); options(datadist = datadist(data))
        ratios <- function(found) unname(exp(found[found[, "Type"] == 1, c("Effect", "Lower 0.95", "Upper 0.95")]))
        age <- cph(Surv(time, death) ~ rcs(age, 4), data); bili <- cph(Surv(time, death) ~ pol(bili, 2), data)
        all <- cph(Surv(time, death) ~ rcs(age, 4) * sex + pol(bili, 2), data)
        sex <- cph(Surv(time, death) ~ sex, data)
        list(crude = rbind(ratios(summary(age, age = c(40, 60))), ratios(summary(sex, sex = "m")),
                           ratios(summary(bili))),
             adjusted = rbind(ratios(summary(all, age = c(40, 60), sex = "m"))[1, ],
                              ratios(summary(all, sex = "m"))[3:2, ]),
             crude_tests = c(anova(age)[1, "Chi-Square"], anova(bili)[1, "Chi-Square"]),
             tests = unname(anova(all)[c(1, 4, 6, 8), "Chi-Square"]))
    """,
)
def curves_and_interactions(data: pd.DataFrame) -> object:
    """A curve is described by two of its points, and an interaction by its test."""
    fit = rp.cox("Surv(time, death) ~ rcs(age, 4) * sex + pol(bili, 2)", data, like="cph")
    table = rp.regression_table(fit, compare={"age": (40, 60)})
    return {
        "crude": _compared(table, "crude")[:, :3],
        "adjusted": _compared(table, "adjusted")[:, :3],
        "crude_tests": table.tests.xs("crude").loc[["age", "bili"], "statistic"].to_numpy(),
        "tests": table.tests.xs("adjusted")["statistic"].to_numpy(),
    }


@case(
    requirement="regression_table is right",
    data=Data.of(
        "two invented strata, in each of which the odds ratio is 4",
        exposed=["no", "yes", "no", "yes"],
        stratum=list("aabb"),
        cases=[10, 10, 10, 40],
        others=[40, 10, 10, 10],
    ),
    evidence=Evidence.CLOSED_FORM,
    tolerance=ITERATIVE,
    r="""
        list(ratios = c(50 * 50 / (20 * 20), 4), n = c(70, 70), events = c(20, 50),
             text = c("Reference", "4.0 (1.8, 8.8)"))
    """,
)
def confounded(data: pd.DataFrame) -> object:
    """The crude odds ratio is that of the summed table."""
    fit = rp.logistic("cbind(cases, others) ~ exposed + stratum", data)
    table, adjusted = rp.regression_table(fit), rp.regression_table(fit, crude=False, labels={"exposed": "X"}, digits=1)
    return {
        "ratios": table.to_frame().xs("yes", level="comparison")["ratio"].to_numpy(),
        "n": table.counts["n"].to_numpy()[:2],
        "events": table.counts["events"].to_numpy()[:2],
        "text": adjusted.formatted()["OR (95% CI)"].tolist()[1:3],
    }
