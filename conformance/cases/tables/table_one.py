"""Table 1: summaries, tests and standardised differences."""

from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, case
from conformance.cases.datasets import PBC, first, shipped
from conformance.data import Data

TABLE_ONE = "table_one equals tableone::CreateTableOne"
_SUMMARIES = ["n", "n_missing", "mean", "sd", "median", "q25", "q75", "min", "max"]


def _numbers(table: rp.TableOne, numbers: list[str]) -> dict[str, Any]:
    """Group by group, as R lists them."""
    groups = table.table.groupby("group", sort=False)
    is_level = table.table["count"].notna()
    levels = pd.concat(rows for _, rows in table.table[is_level].groupby("group", sort=False))
    summaries = pd.concat(rows.loc[numbers, _SUMMARIES] for _, rows in groups)
    return {"summaries": summaries.to_numpy(), "levels": levels[["count", "percent"]].to_numpy()}


@case(
    requirement=TABLE_ONE,
    data=shipped("pbc"),
    variants={
        "two-groups": {"by": "trt", "with_missing": False},
        "four-groups": {"by": "stage", "with_missing": False},
        "two-columns": {"by": ["trt", "sex"], "with_missing": False},
        "missing-as-level": {"by": "edema", "with_missing": True},
    },
    r="""
        library(tableone)
        numbers <- c("age", "bili", "chol"); factors <- setdiff(c("sex", "edema", "hepato", "spiders", "status"), by)
        table <- suppressWarnings(CreateTableOne(c(numbers, factors), by, data, factors, includeNA = with_missing,
                                                 addOverall = TRUE, argsExact = list(workspace = 2000)))
        each <- do.call(rbind, table$ContTable)
        levels <- do.call(rbind, lapply(table$CatTable, function(group) do.call(rbind, group)))
        p <- attr(table$ContTable, "pValues")
        smd <- ExtractSmd(table)
        list(summaries = unname(cbind(each[, "n"] - each[, "miss"],
                                      each[, c("miss", "mean", "sd", "median", "p25", "p75", "min", "max")])),
             levels = cbind(as.numeric(levels$freq), as.numeric(levels$percent)),
             p = c(p$pNormal[1], p$pNonNormal[2], p$pNormal[3], attr(table$CatTable, "pValues")$pApprox),
             smd = unname(smd[, 1]), last_pair = unname(smd[, ncol(smd)]),
             second_pair = unname(smd[, min(3, ncol(smd))]))
    """,
)
def by_group(data: pd.DataFrame, by: str | list[str], with_missing: bool) -> object:
    """Means, quartiles and counts, with the F, Kruskal-Wallis and chi-squared tests, and the SMDs."""
    numbers, factors = ["age", "bili", "chol"], ["sex", "edema", "hepato", "spiders", "status"]
    factors = [name for name in factors if name not in by]
    table = rp.table_one(
        data, by, columns=numbers + factors, categorical=factors, nonnormal="bili", missing_as_level=with_missing
    )
    pairs = table.smd.to_numpy().T
    return _numbers(table, numbers) | {
        "p": table.tests["p_value"].to_numpy(),
        "smd": table.tests["smd"].to_numpy(),
        "last_pair": pairs[-1],
        "second_pair": pairs[min(1, len(pairs) - 1)],
    }


@case(
    requirement=TABLE_ONE,
    data=PBC,
    variants={"two-groups": {"by": "trt"}, "three-groups": {"by": "edema", "case": {"data": first(PBC, 120)}}},
    r="""
        factors <- c("sex", "ascites", "status", "stage")
        table <- suppressWarnings(tableone::CreateTableOne(factors, by, data, factors))
        list(p = attr(table$CatTable, "pValues")$pExact)
    """,
)
def exact(data: pd.DataFrame, by: str) -> object:
    """Fisher's exact test, of tables from 2 x 2 to 3 x 4."""
    factors = ["sex", "ascites", "status", "stage"]
    table = rp.table_one(data, by, columns=factors, categorical=factors, exact=factors)
    return {"p": table.tests["p_value"].to_numpy()}


@case(
    requirement=TABLE_ONE,
    data=PBC,
    r="""
        table <- tableone::CreateTableOne(c("age", "bili", "edema"), "trt", data, "edema")
        shown <- print(table, nonnormal = "bili", contDigits = 1, smd = TRUE, noSpaces = TRUE, printToggle = FALSE)
        list(cells = as.vector(shown[, c("1", "2", "p", "SMD")]))
    """,
)
def printed(data: pd.DataFrame) -> object:
    """The text of every cell."""
    table = rp.table_one(
        data,
        "trt",
        columns=["age", "bili", "edema"],
        categorical="edema",
        nonnormal="bili",
        labels={"trt": "Arm"},
        digits=1,
    )
    return {"cells": table.formatted()[["Arm = 1", "Arm = 2", "p", "SMD"]].to_numpy().T.ravel().tolist()}


_TEA = Data.of(
    "eight invented rows, as in Fisher's tea tasting",
    group=list("aaaabbbb"),
    x=[1, 2, 3, 6, 4, 6, 8, 10],
    guess=list("mmmtmttt"),
    apart=list("ppqqrrss"),
    spare=pd.Categorical(list("mmmmmttt"), ["m", "t", "unused"]),
)


@case(
    requirement="table_one is right",
    data=_TEA,
    evidence=Evidence.CLOSED_FORM,
    r="""
        list(sd = sqrt(c(14, 20) / 3), quartiles = c(1.75, 5.5), smd = c(4 / sqrt(17 / 3), 0.5 / sqrt(3 / 16)),
             p = c(2 * pt(-4 / sqrt(17 / 6), 6), 34 / 70), yates = pchisq(0.5, 1, lower.tail = FALSE))
    """,
)
def eight_rows(data: pd.DataFrame) -> object:
    """Two groups of four."""
    table = rp.table_one(data, "group", columns=["x", "guess"], exact="guess")
    return {
        "sd": table.table["sd"].to_numpy()[1:3],
        "quartiles": table.table["q25"].to_numpy()[1:3],
        "smd": table.tests["smd"].to_numpy(),
        "p": table.tests["p_value"].to_numpy(),
        "yates": rp.table_one(data, "group", columns="guess").tests["p_value"].item(),
    }


@case(
    requirement=TABLE_ONE,
    data=_TEA,
    deviation=Deviation(
        "For groups with no level in common, tableone's generalised inverse drops the very direction that tells them "
        "apart, and gives a finite SMD. The two groups do not overlap at all.",
        "An infinite SMD, as R gives for a number that is constant in each group",
        "list(overlap = 0)",
    ),
    r="""
        table <- suppressWarnings(tableone::CreateTableOne("apart", "group", data))
        list(overlap = 1 / (1 + tableone::ExtractSmd(table)[[1]]))
    """,
)
def no_level_in_common(data: pd.DataFrame) -> object:
    """One over one plus the SMD."""
    return {"overlap": 1 / (1 + rp.table_one(data, "group", columns="apart").tests["smd"].item())}


@case(
    requirement=TABLE_ONE,
    data=_TEA,
    deviation=Deviation(
        "A level that no row has makes tableone's chi-squared test NaN.",
        "The test of the levels that occur",
        "list(p = suppressWarnings(chisq.test(droplevels(data$spare), data$group))$p.value)",
        convention=True,
    ),
    r="""
        table <- suppressWarnings(tableone::CreateCatTable("spare", "group", data))
        list(p = attr(table, "pValues")$pApprox)
    """,
)
def unused_level(data: pd.DataFrame) -> object:
    """A category with no rows is shown, and left out of the test."""
    return {"p": np.float64(rp.table_one(data, "group", columns="spare").tests["p_value"].item())}
