"""The table of `evaluate` for a binary outcome."""

import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, Refusal, case
from conformance.cases.datasets import TWENTY, with_columns
from conformance.cases.evaluation.datasets import (
    CENTRES,
    EXTREME,
    FOUR_RISKS,
    LABELLED,
    ROUNDED,
    SCORED,
    TOO_LOW,
    UNTIED_AND_TIED,
)
from conformance.cases.r_code import MEASURES_IN_R, in_r
from conformance.data import Data
from conformance.tolerance import ITERATIVE

TABLE = "evaluate gives the 34 measures of a binary outcome, with R's bootstrap limits for the same seed"
SEVERAL = "evaluate compares models by paired resamples"
GROUPS = "evaluate(by=) gives each centre, and pools them as metafor does"
HARD = "evaluate is right, or refuses, on hard input"


@case(
    requirement=TABLE,
    data=SCORED,
    variants=UNTIED_AND_TIED,
    r="""
        y <- data$y; p <- data$p
        curve <- pROC::roc(y, p, levels = 0:1, direction = "<", quiet = TRUE)
        point <- pROC::coords(curve, 0.2, ret = c("accuracy", "sensitivity", "specificity", "ppv", "npv"))
        validation <- rms::val.prob(p, y, pl = FALSE)
        c(list(auroc = c(curve$auc), auprc = PRROC::pr.curve(p[y == 1], p[y == 0])$auc.davis.goadrich,
               pauroc = c(pROC::auc(curve, partial.auc = c(1, 0.8), partial.auc.focus = "sensitivity")),
               calibration_intercept = coef(glm(y ~ 1, binomial, offset = qlogis(p)))[[1]],
               calibration_slope = coef(glm(y ~ qlogis(p), binomial))[[2]],
               ici = mean(abs(fitted(loess(y ~ p)) - p)),
               loglik = c(logLik(glm(y ~ 0, binomial, offset = qlogis(p)))),
               brier = validation[["Brier"]], r2_nagelkerke = validation[["R2"]]),
          point)
    """,
)
def packages(data: pd.DataFrame) -> object:
    """The measures that pROC, PRROC, rms, glm and loess compute themselves."""
    names = ["auroc", "auprc", "pauroc", "calibration_intercept", "calibration_slope", "ici", "loglik", "brier"]
    names += ["r2_nagelkerke", "accuracy", "sensitivity", "specificity", "ppv", "npv"]
    result = rp.evaluate(data.y, data.p, threshold=0.2, measures=names, n_boot=0)
    return result.to_frame()["estimate"].to_dict()


@case(
    requirement=TABLE,
    data=SCORED,
    evidence=Evidence.TRANSCRIPTION,
    variants={
        "pbc": {"threshold": 0.2, "level": 0.95},
        "tied": {"threshold": 0.275, "level": 0.9, "case": {"data": ROUNDED}},
        "high-threshold": {"threshold": 0.7, "level": 0.95},
    },
    r=in_r(
        MEASURES_IN_R, "with_limits(function(i) measures(data$y[i], data$p[i], threshold), nrow(data), 50, 11, level)"
    ),
)
def bootstrap(data: pd.DataFrame, threshold: float, level: float) -> object:
    """All 34 rows with their limits. In the tied data some risks equal the threshold."""
    result = rp.evaluate(data.y, data.p, threshold=threshold, n_boot=50, seed=11, level=level, like="guidance")
    return result.to_frame()[["estimate", "lower", "upper"]]


@case(
    requirement=TABLE,
    data=LABELLED,
    evidence=Evidence.TRANSCRIPTION,
    r=in_r(
        MEASURES_IN_R,
        """
        complete <- na.omit(data)
        head(measures(as.numeric(complete$y == "dead"), complete$p, 0.5), 19)
        """,
    ),
)
def no_threshold(data: pd.DataFrame) -> object:
    """Without a threshold there are 19 rows. The outcome is text, and some risks are missing."""
    return rp.evaluate(data.y, data.p, n_boot=0, positive="dead", nan_policy="omit").to_frame()["estimate"]


@case(
    requirement=TABLE,
    data=Data.of("six invented rows on three risks", y=[0, 0, 0, 1, 1, 1], p=[0.2, 0.2, 0.5, 0.5, 0.8, 0.2]),
    evidence=Evidence.CLOSED_FORM,
    r="""
        # From the highest risk down, events and non-events are (1, 0), (1, 1) and (1, 2).
        c(auroc = 6.5 / 9, auprc = (1 + (1 + 2 / 3) / 2 + (2 / 3 + 1 / 2) / 2) / 3,
          average_precision = (1 + 2 / 3 + 1 / 2) / 3, pauroc = 0.2 * 0.4 / 2, oe_ratio = 3 / 2.4,
          ici = (3 * (1 / 3 - 0.2) + 0.2) / 6, brier = (3 * 0.04 + 0.5 + 0.64) / 6, dor = 4, kappa = 1 / 3,
          mcc = 1 / 3, net_benefit = 1 / 6, expected_cost = 2 / 6, expected_cost_threshold = 0.5)
    """,
)
def six_rows(data: pd.DataFrame) -> object:
    """Tied risks, one of them on the threshold, and two thresholds with the same least cost."""
    names = ["auroc", "auprc", "average_precision", "pauroc", "oe_ratio", "ici", "brier", "dor", "kappa", "mcc"]
    names += ["net_benefit", "expected_cost", "expected_cost_threshold"]
    return rp.evaluate(data.y, data.p, threshold=0.5, measures=names, n_boot=0).to_frame()["estimate"]


@case(
    requirement=SEVERAL,
    data=SCORED,
    evidence=Evidence.TRANSCRIPTION,
    r=in_r(
        MEASURES_IN_R,
        """
        gain <- function(i) measures(data$y[i], data$p[i], 0.2) - measures(data$y[i], data$old[i], 0.2)
        with_limits(gain, nrow(data), 30, 5)
        """,
    ),
)
def paired_differences(data: pd.DataFrame) -> object:
    """A new model less an old one, both scored on each resample."""
    result = rp.evaluate(data.y, {"old": data.old, "new": data.p}, threshold=0.2, n_boot=30, seed=5, like="guidance")
    return result.difference("new", "old")[["estimate", "lower", "upper"]]


@case(
    requirement=GROUPS,
    data=CENTRES,
    tolerance=ITERATIVE,
    r="""
        each <- sapply(split(data, data$centre), function(d) {
          curve <- pROC::roc(d$y, d$p, levels = 0:1, direction = "<", quiet = TRUE)
          line <- coef(summary(glm(y ~ qlogis(p), binomial, d)))
          level <- coef(summary(glm(y ~ 1, binomial, d, offset = qlogis(p))))
          c(qlogis(curve$auc), sqrt(pROC::var(curve)) / (curve$auc * (1 - curve$auc)),
            log(sum(d$y) / sum(d$p)), sqrt((1 - mean(d$y)) / sum(d$y)), level[1, 1:2], line[2, 1:2])
        })
        pooled <- function(row, back) {
          fit <- metafor::rma(each[row, ], sei = each[row + 1, ], test = "knha")
          new <- predict(fit, transf = back)
          trend <- metafor::rma(each[row, ], sei = each[row + 1, ], mods = c(1, 2, 3, 1, 2, 4), test = "knha")
          list(centres = back(each[row, ]), summary = c(new$pred, new$ci.lb, new$ci.ub, new$pi.lb, new$pi.ub),
               i_squared = fit$I2 / 100, trend = unname(coef(trend)))
        }
        list(auroc = pooled(1, plogis), oe_ratio = pooled(3, exp), calibration_intercept = pooled(5, identity),
             calibration_slope = pooled(7, identity))
    """,
)
def centres(data: pd.DataFrame) -> object:
    """Four measures by centre, each with its summary, prediction interval and meta-regression."""
    result = rp.evaluate(data.y, data.p, by=data.centre, n_boot=0)
    answer = {}
    for measure in ("auroc", "oe_ratio", "calibration_intercept", "calibration_slope"):
        pooled = result.pool(measure, test="knha", like="metafor")
        answer[measure] = {
            "centres": result.estimates(measure)["estimate"],
            "summary": [pooled.summary.value, pooled.summary.lower, pooled.summary.upper, *pooled.prediction_interval],
            "i_squared": pooled.i_squared,
            "trend": pooled.regress({"size": [1, 2, 3, 1, 2, 4]}).to_frame()["estimate"].to_numpy(),
        }
    return answer


@case(
    requirement=HARD,
    data=TOO_LOW,
    r="""
        list(in_the_large = coef(glm(y ~ 1, binomial, data, offset = qlogis(p)))[[1]],
             with_the_slope = rms::val.prob(data$p, data$y, pl = FALSE)[["Intercept"]])
    """,
)
def two_intercepts(data: pd.DataFrame) -> object:
    """Calibration in the large fixes the slope at 1, and val.prob's intercept does not."""
    return {
        "in_the_large": rp.evaluate(data.y, data.p, n_boot=0)["calibration_intercept"].value,
        "with_the_slope": rp.val_prob(data.y, data.p)["Intercept"],
    }


@case(
    requirement=HARD,
    data=FOUR_RISKS,
    evidence=Evidence.TRANSCRIPTION,
    r="""
        error <- ave(data$y, data$p) - data$p
        c(eci = mean(error^2) / mean((mean(data$y) - data$p)^2), ici = mean(abs(error)))
    """,
)
def four_risks(data: pd.DataFrame) -> object:
    """With too few distinct risks to smooth, each has its observed proportion."""
    return rp.evaluate(data.y, data.p, measures=["eci", "ici"], n_boot=0).to_frame()["estimate"]


@case(
    requirement=HARD,
    data=EXTREME,
    r="""
        list(auroc = c(pROC::auc(data$y, data$p, levels = 0:1, direction = "<")),
             ici = mean(abs(fitted(loess(y ~ p, data)) - data$p)),
             calibration_slope = tryCatch(coef(glm(y ~ qlogis(p), binomial, data))[[2]], error = function(e) NA))
    """,
    missing={"calibration_slope": "Risks of 0 and 1 have no logit."},
)
def risks_of_0_and_1(data: pd.DataFrame) -> object:
    """Such rows are kept, and what needs their logit has no value."""
    result = rp.evaluate(data.y, data.p, measures=["auroc", "ici", "calibration_slope"], n_boot=0)
    return result.to_frame()["estimate"].to_dict()


@case(
    requirement=HARD,
    data=with_columns(TWENTY, p=[0.001] * 15 + [0.999] * 5),
    tolerance=ITERATIVE,
    deviation=Deviation(
        reason="Where risks are extreme, glm's steps run away from the maximum, and it reports convergence at 2e15.",
        right_source="The root of the score equation, at which the mean risk equals the event rate.",
        right="""
            score <- function(a) sum(data$y - plogis(a + qlogis(data$p)))
            list(intercept = uniroot(score, c(0, 50), tol = 1e-13)$root)
        """,
    ),
    r="list(intercept = coef(glm(y ~ 1, binomial, data, offset = qlogis(p)))[[1]])",
)
def runaway_intercept(data: pd.DataFrame) -> object:
    """The calibration intercept of a grossly overconfident model."""
    return {"intercept": rp.evaluate(data.y, data.p, n_boot=0)["calibration_intercept"].value}


SCORE_IN_R = """
    rows <- transform(data[order(data$y), ], y = as_given(y))
    score <- suppressWarnings(riskRegression::Score(list(rows$p), y ~ 1, rows))
    list(auroc = score$AUC$score$AUC, brier = score$Brier$score$Brier[2])
"""


@case(
    requirement=HARD,
    data=SCORED,
    deviation=Deviation(
        reason="Of a logical outcome, Score takes the first row's value for the event. If that is FALSE, it scores the "
        "risks of TRUE against FALSE, and a good model looks worse than chance.",
        right_source="Score on the same outcome as 0 and 1.",
        right=in_r("as_given <- as.numeric", SCORE_IN_R),
    ),
    r=in_r("as_given <- as.logical", SCORE_IN_R),
)
def logical_outcome_in_score(data: pd.DataFrame) -> object:
    """An outcome of booleans, with a non-event in the first row."""
    rows = data.sort_values("y")
    return rp.evaluate(rows.y == 1, rows.p, measures=["auroc", "brier"], n_boot=0).to_frame()["estimate"].to_dict()


@case(
    requirement=HARD,
    data=with_columns(TOO_LOW, y=0),
    refusal=Refusal("one class only", "Without events there is nothing to discriminate."),
    r="list(auroc = c(pROC::auc(data$y, data$p)))",
)
def one_class(data: pd.DataFrame) -> object:
    """No one has the event."""
    return rp.evaluate(data.y, data.p).to_frame()
