"""The tables of gtsummary."""

import pandas as pd

import pyimpl as rp
from conformance.case import case
from conformance.cases.datasets import PBC
from conformance.tolerance import ITERATIVE

SAME = "With these options, the tables have gtsummary's numbers"


@case(
    requirement=SAME,
    data=PBC,
    r="""
        table <- gtsummary::tbl_summary(data, by = trt, include = c(age, chol, stage))
        cards <- table$cards$tbl_summary
        stat <- function(name, variables) unlist(cards$stat[cards$stat_name == name & cards$variable %in% variables])
        list(median = stat("median", c("age", "chol")), count = stat("n", "stage"), percent = 100 * stat("p", "stage"))
    """,
)
def tbl_summary(data: pd.DataFrame) -> object:
    """Medians, counts and percentages. gtsummary's quartiles are by R's rule 2, and ours by R's default."""
    table = rp.table_one(data, "trt", columns=["age", "chol", "stage"], categorical="stage", nonnormal=["age", "chol"])
    rows = pd.concat(table.to_frame().xs(group, level="group") for group in ("trt = 1", "trt = 2"))
    return {name: rows[name].dropna().to_numpy() for name in ("median", "count", "percent")}


@case(
    requirement=SAME,
    data=PBC,
    tolerance=ITERATIVE,
    r="""
        library(survival); library(gtsummary)
        data <- transform(data, stage = factor(stage))[c("time", "death", "age", "sex", "stage")]
        numbers <- function(table) {
          body <- table$table_body[!is.na(table$table_body$std.error), ]
          unname(as.matrix(body[c("estimate", "conf.low", "conf.high", "p.value", "n_event")]))
        }
        fit <- coxph(Surv(time, death) ~ age + sex + stage, data)
        list(adjusted = numbers(tbl_regression(fit, exponentiate = TRUE)),
             crude = numbers(tbl_uvregression(data, y = Surv(time, death), method = coxph, exponentiate = TRUE)))
    """,
)
def tbl_regression(data: pd.DataFrame) -> object:
    """Crude and adjusted hazard ratios, with the events at each level."""
    table = rp.regression_table(rp.cox("Surv(time, death) ~ age + sex + factor(stage)", data))
    rows = table.to_frame().dropna()[["ratio", "ratio_lower", "ratio_upper", "p_value"]]
    return {model: rows.xs(model).join(table.counts.events).to_numpy() for model in ("adjusted", "crude")}
