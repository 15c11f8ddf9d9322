"""Risks at the edges of what the data can tell: before the first event, past follow-up, and in an empty cell."""

from typing import Any

import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, case
from conformance.cases.datasets import PBC, PBC_BINARY
from conformance.cases.r_code import in_r

KNOWN = "A fit gives every risk that its data can estimate, and no other"


@case(
    requirement=KNOWN,
    data=PBC,
    r="""
        library(survival)
        fit <- coxph(Surv(time, death) ~ age + log(bili), data)
        list(baseline = summary(survfit(fit), times = c(0, 30, 365))$surv,
             risk = 1 - c(summary(survfit(fit, head(data, 3)), times = 30)$surv))
    """,
)
def before_the_first_event(data: pd.DataFrame) -> object:
    """The first death is on day 41."""
    fit = rp.cox("Surv(time, death) ~ age + log(bili)", data)
    return {
        "baseline": fit.model.baseline_survival([0, 30, 365]).to_numpy(),
        "risk": fit.predict(data.head(3), horizon=30),
    }


_SHORT_IN_R = """
    library(survival)
    fit <- coxph(Surv(time, death) ~ age + strata(sex), data)
    risk <- 1 - c(summary(survfit(fit, head(data, 4)), times = 4500, extend = TRUE)$surv)
"""


@case(
    requirement=KNOWN,
    data=PBC,
    deviation=Deviation(
        reason="With extend = TRUE, survfit gives a stratum whose follow-up has ended the risk at that end.",
        right_source="No risk in that stratum, as from rms::survest, and survfit's in the other.",
        right=in_r(_SHORT_IN_R, 'list(risk = replace(risk, head(data$sex, 4) == "m", NA))'),
        convention=True,
    ),
    r=in_r(_SHORT_IN_R, "list(risk = risk)"),
)
def past_a_stratum(data: pd.DataFrame) -> object:
    """No man is followed to day 4500."""
    return {"risk": rp.cox("Surv(time, death) ~ age + strata(sex)", data).predict(data.head(4), horizon=4500)}


_CELL_IN_R = """
    library(survival)
    cells <- expand.grid(hepato = 0:1, stage = 2:4, age = 50)
    rows <- subset(data, stage > 1 & !(stage == empty[1] & hepato == empty[2]))
    model <- function(outcome) as.formula(paste(outcome, "~ age + factor(stage) * hepato"))
    fits <- list(logistic = glm(model("y"), binomial, rows), cox = coxph(model("Surv(time, death)"), rows, x = TRUE))
    risks <- list(logistic = unname(suppressWarnings(predict(fits$logistic, cells, "response"))),
                  cox = 1 - c(summary(survfit(fits$cox, cells), times = 2000)$surv))
"""


@case(
    requirement=KNOWN,
    data=PBC_BINARY,
    variants={"last": {"empty": [4, 1]}, "reference": {"empty": [2, 0]}},
    deviation=Deviation(
        reason="For a cell of an interaction that the fit never saw, predict and survfit give a risk that depends on "
        "which level is the reference.",
        right_source="No risk in that cell, and R's in the others.",
        right=in_r(_CELL_IN_R, "lapply(risks, replace, with(cells, stage == empty[1] & hepato == empty[2]), NA)"),
    ),
    r=in_r(_CELL_IN_R, "risks"),
)
def empty_cell(data: pd.DataFrame, empty: Any) -> object:
    """One combination of stage and hepatomegaly is left out of the fit."""
    cells = pd.DataFrame({"hepato": [0, 1] * 3, "stage": [2, 2, 3, 3, 4, 4], "age": 50})
    rows = data[(data.stage > 1) & ~((data.stage == empty[0]) & (data.hepato == empty[1]))]
    return {
        "logistic": rp.logistic("y ~ age + factor(stage) * hepato", rows).predict(cells),
        "cox": rp.cox("Surv(time, death) ~ age + factor(stage) * hepato", rows).predict(cells, horizon=2000),
    }
