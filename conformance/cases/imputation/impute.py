"""Chained equations against mice, value for value."""

from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, Refusal, case
from conformance.cases.datasets import with_columns
from conformance.cases.imputation.datasets import BINARY, NUMBERS, PATIENTS, R_VALUES, filled, values
from conformance.cases.strategies import resamples
from conformance.data import Data
from conformance.tolerance import EXACT

SAME_VALUES = "impute gives mice's imputed values for the same seed"


@case(
    requirement=SAME_VALUES,
    data=BINARY,
    strategy=resamples(BINARY, fewest=40),
    tolerance=EXACT,
    r=R_VALUES
    + """
        imp <- mice::mice(data, m = 3, seed = 1, printFlag = FALSE)
        list(values = values(imp), methods = unname(imp$method), next_uniform = runif(1))
    """,
)
def defaults(data: pd.DataFrame) -> object:
    """Matching for numbers, and logistic draws for a factor and a logical; and the stream ends where R's does."""
    stream = rp.RandomStream(1)
    imputation = rp.impute(data, m=3, seed=stream)
    return {"values": values(imputation), "methods": imputation.methods.tolist(), "next_uniform": stream.runif(1)}


@case(
    requirement=SAME_VALUES,
    data=PATIENTS,
    strategy=resamples(PATIENTS, fewest=80),
    variants={"default": {"method": None}, "pmm": {"method": "pmm"}},
    tolerance=EXACT,
    r=R_VALUES
    + """
        contrasts(data$stage) <- NULL  # R's own, which are polynomials
        list(values = values(mice::mice(data, m = 2, maxit = 2, method = method, seed = 2, printFlag = FALSE)))
    """,
)
def factors(data: pd.DataFrame, method: Any) -> object:
    """Unordered and ordered factors: by multinomial and proportional odds models, or by matching."""
    return {"values": values(rp.impute(data, m=2, maxit=2, method=method, seed=2))}


@case(
    requirement=SAME_VALUES,
    data=PATIENTS,
    tolerance=EXACT,
    r=R_VALUES
    + """
        levels(data$sex) <- c("Male", "female")
        levels(data$edema) <- c("65-70", ">70", "<65")
        data$stage <- factor(data$stage, labels = c("a b", "B", "a_b", "b"), ordered = FALSE)
        icuSetCollate(locale = "en_US")
        list(values = values(mice::mice(data, m = 2, maxit = 1, seed = 9, printFlag = FALSE)))
    """,
)
def labels(data: pd.DataFrame) -> object:
    """mice sorts a factor's labels anew, and their order changes the draws. It is that of an English locale."""
    data = data.assign(
        sex=data.sex.cat.rename_categories(["Male", "female"]),
        edema=data.edema.cat.rename_categories(["65-70", ">70", "<65"]),
        stage=data.stage.cat.rename_categories(["a b", "B", "a_b", "b"]).cat.as_unordered(),
    )
    return {"values": values(rp.impute(data, m=2, maxit=1, seed=9))}


@case(
    requirement=SAME_VALUES,
    data=BINARY,
    # Where a bootstrap sample lacks a rare level, mice's imputed values are NA.
    strategy=resamples(with_columns(BINARY, sex=lambda data: data.sex.mask(data.index % 3 == 0, "m")), fewest=60),
    variants={
        "normal": {"method": ["", "", "", "norm", "norm.nob", "norm.boot", "logreg", "logreg"]},
        "simple": {"method": ["", "", "", "mean", "norm.predict", "sample", "sample", "logreg.boot"]},
    },
    r=R_VALUES
    + """
        imp <- mice::mice(data, m = 2, maxit = 3, method = method, seed = 3, printFlag = FALSE)
        list(values = values(imp), mean = as.vector(t(imp$chainMean["chol", , ])),
             sd = sqrt(as.vector(t(imp$chainVar["sex", , ]))))
    """,
)
def methods(data: pd.DataFrame, method: list[str]) -> object:
    """A method for each column, and the traces of the chains."""
    imputation = rp.impute(data, m=2, maxit=3, method=method, seed=3)
    trace = imputation.trace
    return {"values": values(imputation), "mean": trace["mean"]["chol"].tolist(), "sd": trace["sd"]["sex"].tolist()}


@case(
    requirement=SAME_VALUES,
    data=NUMBERS,
    strategy=resamples(NUMBERS, fewest=40),
    variants={
        "monotone": {"visit": "monotone", "maxit": 1},
        "revmonotone": {"visit": "revmonotone", "maxit": 2},
        "listed": {"visit": ["copper", "albumin", "chol", "copper"], "maxit": 2},
    },
    tolerance=EXACT,
    r=R_VALUES
    + """
        predictors <- mice::make.predictorMatrix(data)
        predictors[, "time"] <- 0
        predictors["chol", c("death", "albumin")] <- 0
        imp <- mice::mice(data, m = 2, maxit = maxit, visitSequence = visit, predictorMatrix = predictors, donors = 3,
                          ignore = data$age > 60, seed = 4, printFlag = FALSE)
        list(values = values(imp))
    """,
)
def options(data: pd.DataFrame, visit: Any, maxit: int) -> object:
    """The order of the columns, their predictors, the donors, and rows that are not learnt from."""
    imputation = rp.impute(
        data,
        m=2,
        maxit=maxit,
        visit=visit,
        predictors={"chol": ["age", "copper"]},
        exclude="time",
        donors=3,
        ignore=data.age > 60,
        outcome="death",
        seed=4,
    )
    return {"values": values(imputation)}


@case(
    requirement=SAME_VALUES,
    data=NUMBERS,
    strategy=resamples(NUMBERS, fewest=40),
    r=R_VALUES
    + """
        data <- cbind(ratio = data$chol / data$albumin, data, later = NA_real_)
        method <- mice::make.method(data)
        method[c("ratio", "later")] <- c("~ I(chol / albumin)", "~ log(copper)")
        predictors <- mice::make.predictorMatrix(data)
        predictors[c("chol", "albumin"), "ratio"] <- predictors[, "later"] <- 0
        list(values = values(mice::mice(data, 2, method, predictors, maxit = 2, seed = 5, printFlag = FALSE)))
    """,
)
def derived(data: pd.DataFrame) -> object:
    """Passive imputation, of a column that has some values and of one that has none."""
    data = pd.concat([(data.chol / data.albumin).rename("ratio"), data], axis=1).assign(later=np.nan)
    method = {"ratio": "~ I(chol / albumin)", "later": "~ log(copper)"}
    predictors = pd.DataFrame(1, data.columns, data.columns).assign(later=0)
    predictors.loc[["chol", "albumin"], "ratio"] = 0
    return {"values": values(rp.impute(data, 2, 5, method=method, predictors=predictors, maxit=2))}


@case(
    requirement="impute drops the predictors that mice drops, and logs them",
    data=NUMBERS,
    strategy=resamples(NUMBERS, fewest=40),
    tolerance=EXACT,
    r=R_VALUES
    + """
        data <- transform(data, id = seq_along(age), one = 1, empty = NA_real_, text = ifelse(age > 50, "old", "young"),
                          doubled = 2 * chol, sum = age + time / 100, tiny = (time %% 7) / 1000)
        imp <- mice::mice(data, m = 1, maxit = 2, seed = 6, printFlag = FALSE)
        log <- imp$loggedEvents
        list(values = values(imp), iteration = log$it, column = log$dep, method = log$meth, dropped = log$out)
    """,
)
def dropped(data: pd.DataFrame) -> object:
    """Constant, empty, text, duplicated, summed and tiny columns, and an identifier, as mice treats them."""
    data = data.assign(id=range(1, len(data) + 1), one=1, empty=np.nan, text=np.where(data.age > 50, "old", "young"))
    data = data.assign(doubled=2 * data.chol, sum=data.age + data.time / 100, tiny=data.time % 7 / 1000)
    imputation = rp.impute(data, m=1, maxit=2, seed=6, like="mice")
    return {"values": values(imputation), **imputation.log.drop(columns="imputation").to_dict("list")}


_TIED = """
        before <- options(matprod = "internal")
        tied <- data.frame(old = as.numeric(data$age > 50), death = data$death, chol = data$chol)
        if (rounded) tied$old <- tied$old + 2^-42 * (seq_along(tied$old) %% 3)
        imp <- mice::mice(tied, m = 2, seed = 8, printFlag = FALSE)
        options(before)
        list(values = values(imp))
"""


@case(
    requirement=SAME_VALUES,
    data=NUMBERS,
    tolerance=EXACT,
    deviation=Deviation(
        reason="Donors with the same predictors should stand in a random order. R's matrix library can give them means "
        "that differ in the last bits, which then decide their order. So mice's values depend on the machine. Here "
        'donors stay tied, as in R after options(matprod = "internal").',
        right_source='mice after options(matprod = "internal").',
        right=f"{R_VALUES}        rounded <- FALSE{_TIED}",
        convention=True,
    ),
    r=f"{R_VALUES}        rounded <- TRUE{_TIED}",
)
def tied_donors(data: pd.DataFrame) -> object:
    """The donors' last bits are changed on purpose, so that R's answer is the same on every machine."""
    tied = pd.DataFrame({"old": 1.0 * (data.age > 50), "death": data.death, "chol": data.chol})
    return {"values": values(rp.impute(tied, m=2, seed=8))}


@case(
    requirement="impute is right",
    data=Data.of("seven invented rows, two of them incomplete", x=[0, 1, 2, 3, 4, 2, 7], y=[1, 2, 6, 7, 9, None, None]),
    evidence=Evidence.CLOSED_FORM,
    r="list(line = 5 + 2.1 * (c(2, 7) - 2), mean = c(5, 5))",
)
def by_hand(data: pd.DataFrame) -> object:
    """The least squares line passes through the means (2, 5) with slope 21 / 10."""
    return {
        "line": values(rp.impute(data, m=1, method="norm.predict")),
        "mean": values(rp.impute(data, m=1, method="mean")),
    }


@case(
    requirement=SAME_VALUES,
    data=NUMBERS,
    tolerance=EXACT,
    r=R_VALUES
    + """
        data$group <- factor(ifelse(is.na(data$albumin), NA, ifelse(data$age > 50, "old", "young")))
        data$entry <- as.Date("1980-01-01") + (7 * data$time) %% 900
        data$far <- 1e5 + data$time %% 37
        list(values = values(suppressWarnings(mice::mice(data, m = 2, maxit = 2, seed = 7, printFlag = FALSE))))
    """,
)
def text_and_dates(data: pd.DataFrame) -> object:
    """Text is a factor and a date is its days. Beside a predictor far from 0, mice adds a ridge."""
    data = data.assign(
        group=pd.Series(np.where(data.age > 50, "old", "young")).mask(data.albumin.isna()),
        entry=pd.Timestamp("1980-01-01") + pd.to_timedelta(7 * data.time % 900, "D"),
        far=1e5 + data.time % 37,
    )
    datasets = rp.impute(data, m=2, maxit=2, seed=7).datasets
    return {"values": filled([dataset.astype({"group": "category"}) for dataset in datasets], data)}


@case(
    requirement="impute refuses what it cannot impute from",
    data=NUMBERS,
    variants={
        "identifier": {
            "case": {
                "data": with_columns(NUMBERS, id=lambda data: data.index + 1),
                "refusal": Refusal("identifier", "mice imputes from the patients' numbers, which carry their order."),
            }
        },
        "empty": {
            "case": {
                "data": with_columns(NUMBERS, empty=np.nan),
                "refusal": Refusal("no observed value", "mice logs the column as constant, and leaves it missing."),
            }
        },
    },
    r=R_VALUES
    + """
        list(values = values(suppressWarnings(mice::mice(data, m = 1, maxit = 1, seed = 1, printFlag = FALSE))))
    """,
)
def refused(data: pd.DataFrame) -> object:
    """An identifier among the predictors, and a column with no value."""
    return {"values": values(rp.impute(data, m=1, maxit=1, seed=1))}


@case(
    requirement="Imputation.apply imputes new patients from the development data, without their outcome",
    data=NUMBERS,
    strategy=resamples(NUMBERS, fewest=60),
    evidence=Evidence.TRANSCRIPTION,
    r="""
        data <- data[c("time", "death", "age", "chol")]
        new <- data.frame(time = c(100, 4000), death = c(1, 0), age = c(40, NA), chol = c(NA, 300))
        completed <- mice::complete(mice::mice(data, m = 1, method = "norm.predict", seed = 1, printFlag = FALSE))
        list(values = unname(c(predict(lm(age ~ chol, completed), new[2, ]), predict(lm(chol ~ age, data), new[1, ]))))
    """,
)
def new_patients(data: pd.DataFrame) -> object:
    """A regression on the other predictors, also for a column that was complete."""
    new = pd.DataFrame({"time": [100, 4000], "death": [1, 0], "age": [40, None], "chol": [None, 300]})
    imputation = rp.impute(data[new.columns], m=1, method="norm.predict", outcome=["time", "death"])
    return {"values": filled(imputation.apply(new), new)}
