"""optimism against rms where rms can do the same, and otherwise against the loop written out in R."""

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import Evidence, case
from conformance.cases.datasets import PBC, PBC_BINARY, shipped
from conformance.cases.r_code import in_r
from conformance.cases.strategies import resamples
from conformance.cases.tolerances import DIFFERENCES
from conformance.tolerance import ITERATIVE

ANY = "optimism repeats any pipeline in R's own samples, for any measure"
TOGETHER = "Cross-validation keeps the rows of a patient together"


@case(
    requirement=ANY,
    data=PBC_BINARY,
    tolerance=ITERATIVE,
    r="""
        library(rms)
        fit <- lrm(y ~ age + bili + albumin + protime, data, x = TRUE, y = TRUE)
        corrected <- function(...) {
          set.seed(1)
          v <- validate(fit, ...)[c("Dxy", "Slope", "B"), "index.corrected"]
          unname(c(0.5 + v[1] / 2, v[-1]))
        }
        set.seed(1)
        limits <- validate(fit, B = 12, conf.int = 0.9)["B", c("Lower", "Upper")]
        list(boot = corrected(B = 12), left_out = corrected(B = 20, method = ".632"), limits = unname(limits),
             clustered = corrected(B = 5, cluster = data$stage * 100 + data$id %% 9),
             grouped = corrected(B = 5, group = data$y))
    """,
)
def same_as_validate(data: pd.DataFrame) -> object:
    """For a plain logistic fit, the AUC, slope and Brier score are those of rms."""

    def train(rows: pd.DataFrame) -> object:
        return rp.logistic("y ~ age + bili + albumin + protime", rows, like="lrm")

    names = ["auroc", "calibration_slope", "brier"]
    results = {
        "boot": rp.optimism(train, names, data, n_boot=12, seed=1, level=0.9),
        "left_out": rp.optimism(train, names, data, n_boot=20, seed=1, method=".632"),
        "clustered": rp.optimism(train, names, data, n_boot=5, seed=1, cluster=data.stage * 100 + data.id % 9),
        "grouped": rp.optimism(train, names, data, n_boot=5, seed=1, group="y"),
    }
    limits = [results["boot"]["brier"].lower, results["boot"]["brier"].upper]
    return {name: result.to_frame().corrected.to_numpy() for name, result in results.items()} | {"limits": limits}


LOOP_IN_R = """
    set.seed(1)
    each <- replicate(10, {
      rows <- data[sample(nrow(data), replace = TRUE), ]
      model <- train(rows)
      score(model, rows) - score(model, data)
    })
    each <- matrix(each, ncol = 10)
    list(corrected = unname(score(train(data), data)) - rowMeans(each), mc_error = apply(each, 1, sd) / sqrt(10))
"""


@case(
    requirement=ANY,
    data=shipped("aSAH"),
    strategy=resamples(shipped("aSAH"), fewest=60),
    evidence=Evidence.TRANSCRIPTION,
    tolerance=DIFFERENCES,
    r=in_r(
        """
        data$y <- data$outcome == "Poor"
        train <- function(rows) {
          candidates <- c("age", "s100b", "ndka")
          best <- candidates[which.max(abs(cor(rows[candidates], rows$y)))]
          glm(reformulate(c(best, "gender"), "y"), binomial, rows)
        }
        score <- function(model, rows) {
          p <- predict(model, rows, type = "response")
          benefit <- sapply(c(0.1, 0.3, 0.5), function(t) mean((p >= t) * ifelse(rows$y, 1, -t / (1 - t))))
          c(pROC::auc(rows$y, p, direction = "<", quiet = TRUE), benefit, max(abs(p - rows$y)))
        }
        """,
        LOOP_IN_R,
    ),
)
def screening(data: pd.DataFrame) -> object:
    """The best marker is picked again in each sample. Measures: the AUC, a decision curve, and one of the user's."""

    def train(rows: pd.DataFrame) -> object:
        best = rows[["age", "s100b", "ndka"]].corrwith(rows.outcome == "Poor").abs().idxmax()
        return rp.logistic(f"outcome ~ {best} + gender", rows, positive="Poor")

    def worst_error(model: rp.LogisticFit, rows: pd.DataFrame) -> float:
        return float((model.predict(rows) - (rows.outcome == "Poor")).abs().max())

    score, thresholds = ["auroc", "net_benefit", worst_error], [0.1, 0.3, 0.5]
    result = rp.optimism(
        train, score, data, n_boot=10, seed=1, outcome="outcome", positive="Poor", thresholds=thresholds, better="lower"
    )
    return result.to_frame()[["corrected", "mc_error"]].reset_index(drop=True)


@case(
    requirement=ANY,
    data=PBC,
    evidence=Evidence.TRANSCRIPTION,
    tolerance=DIFFERENCES,
    r=in_r(
        """
        library(survival)
        train <- function(rows) coxph(Surv(time, death) ~ age + log(bili), rows, model = TRUE)
        score <- function(model, rows) {
          p <- 1 - c(summary(survfit(model, rows, se.fit = FALSE), times = 2000)$surv)
          risk <- 1 - summary(survfit(Surv(time, death) ~ 1, rows[p >= 0.3, ]), times = 2000)$surv
          c(concordance(Surv(time, death) ~ p, rows, reverse = TRUE, ymax = 2000)$concordance,
            mean(p >= 0.3) * (risk - (1 - risk) * 0.3 / 0.7))
        }
        """,
        LOOP_IN_R,
    ),
)
def survival(data: pd.DataFrame) -> object:
    """Harrell's C and net benefit at a horizon."""

    def train(rows: pd.DataFrame) -> object:
        return rp.cox("Surv(time, death) ~ age + log(bili)", rows)

    result = rp.optimism(train, ["harrell_c", "net_benefit"], data, n_boot=10, seed=1, horizon=2000, threshold=0.3)
    return result.to_frame()[["corrected", "mc_error"]].reset_index(drop=True)


@case(
    requirement=ANY,
    data=PBC,
    strategy=resamples(PBC),
    evidence=Evidence.TRANSCRIPTION,
    tolerance=ITERATIVE,
    r=in_r(
        """
        data$stage <- factor(data$stage)
        train <- function(rows) ordinal::clm(stage ~ albumin + log(bili), data = rows, gradTol = 1e-11)
        score <- function(model, rows) -mean(log(predict(model, rows)$fit))
        """,
        LOOP_IN_R,
    ),
)
def ordinal(data: pd.DataFrame) -> object:
    """The log loss of a proportional-odds model."""

    def train(rows: pd.DataFrame) -> object:
        return rp.proportional_odds("stage ~ albumin + log(bili)", rows)

    result = rp.optimism(train, "ordinal_log_loss", data, n_boot=10, seed=1)
    return result.to_frame()[["corrected", "mc_error"]].reset_index(drop=True)


@case(
    requirement=TOGETHER,
    data=PBC_BINARY,
    evidence=Evidence.TRANSCRIPTION,
    tolerance=DIFFERENCES,
    r="""
        patient <- data$id %% 40 + 1
        set.seed(1)
        folds <- replicate(2, sample(rep(1:4, length.out = 40))[patient])
        log_loss <- function(out) {
          p <- predict(glm(y ~ age + albumin, binomial, data[!out, ]), data[out, ], type = "response")
          -mean(dbinom(data$y[out], 1, p, log = TRUE)) * nrow(data)
        }
        list(test = mean(apply(folds, 2, function(fold) sapply(1:4, function(k) log_loss(fold == k)))),
             first_fold = which(folds[, 1] == 1))
    """,
)
def folds(data: pd.DataFrame) -> object:
    """Patients are dealt into folds, twice. The log loss of a fold is scaled to all rows."""
    data = data.assign(patient=data.id % 40)
    result = rp.optimism(
        lambda rows: rp.logistic("y ~ age + albumin", rows),
        "logloss",
        data,
        n_boot=4,
        seed=1,
        outcome="y",
        predictors=["age", "albumin"],
        method="crossvalidation",
        repeats=2,
        cluster="patient",
        tune_by_patient=True,
    )
    first_fold = rp.patient_folds(data, n_folds=4, seed=1, cluster="patient")[0][1]
    return {"test": result.to_frame().test.item(), "first_fold": first_fold + 1}


@case(
    requirement=ANY,
    data=PBC,
    evidence=Evidence.CLOSED_FORM,
    tolerance=DIFFERENCES,
    r="""
        # Left out in turn, a row is n / (n - 1) times as far from the mean of the others as from the mean of all.
        x <- head(data$albumin, 20)
        list(test = mean((x - mean(x))^2) * (20 / 19)^2)
    """,
)
def leave_one_out(data: pd.DataFrame) -> object:
    """The squared error of a mean."""
    result = rp.optimism(
        lambda rows: rows.albumin.mean(),
        lambda mean, rows: np.mean((rows.albumin - mean) ** 2),
        data.head(20),
        n_boot=20,
        method="crossvalidation",
    )
    return {"test": result.to_frame().test.item()}


@case(
    requirement=ANY,
    data=PBC_BINARY,
    evidence=Evidence.TRANSCRIPTION,
    tolerance=ITERATIVE,
    r=in_r(
        """
        data$w <- 1 + data$id %% 4
        train <- function(rows) glm(y ~ age + log(bili), binomial, rows, weights = w)
        score <- function(model, rows) with(rows, {
          p <- predict(model, rows, type = "response")
          case <- y == 1
          pairs <- outer(w[case], w[!case])
          c(sum(pairs * (sign(outer(p[case], p[!case], "-")) + 1) / 2) / sum(pairs), weighted.mean((y - p)^2, w),
            weighted.mean(y, w) / weighted.mean(p, w))
        })
        loop <- function() {
        """,
        LOOP_IN_R,
        """
        }
        own <- loop()
        train <- function(rows) glm(y ~ age + log(bili), binomial, rows)
        list(own = own$corrected, given = loop()$corrected)
        """,
    ),
)
def weights(data: pd.DataFrame) -> object:
    """A weighted fit is scored with its own weights, and any model with those that are given."""
    data, names = data.assign(w=1 + data.id % 4), ["auroc", "brier", "oe_ratio"]
    own = rp.optimism(lambda rows: rp.logistic("y ~ age + log(bili)", rows, weights="w"), names, data, 10, 1)
    given = rp.optimism(lambda rows: rp.logistic("y ~ age + log(bili)", rows), names, data, 10, 1, weights="w")
    return {"own": own.table.corrected.to_numpy(), "given": given.table.corrected.to_numpy()}
