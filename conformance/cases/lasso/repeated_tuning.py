"""Validation that repeats the choice of lambda, against a loop around glmnet, and the spread of refitted risks."""

from typing import Any

import pandas as pd

import pyimpl as rp
from conformance.case import Evidence, case
from conformance.cases.lasso.datasets import CONVERGED, R_SETUP, TERMS, TRIAL
from conformance.cases.validation.families import OPTIMISM_IN_R
from conformance.tolerance import ITERATIVE

_REPEATED: dict[str, Any] = {
    "requirement": "validate and calibrate repeat the choice of lambda, with a patient's copies in one fold",
    "data": TRIAL,
    "evidence": Evidence.TRANSCRIPTION,
    "tolerance": CONVERGED,
}
_SHOWN = ["apparent", "training", "test", "corrected"]
_TUNED = f"""{R_SETUP}{OPTIMISM_IN_R}
        columns <- function(rows) sweep(model.matrix(~ {TERMS}, rows)[, -1], 2, colMeans(x))
        # The linear predictor of the model that some rows choose. Each copy of a row has that row's fold.
        tuned <- function(rows, y, s, ...) {{
          fit <- cv.glmnet(columns(rows), y, foldid = rows$fold, nlambda = 12, lambda.min.ratio = 0.01,
                           control = converged, ...)
          function(new) predict(fit, columns(new), s = s)[, 1]
        }}
"""


def _tuned(outcome: str, data: pd.DataFrame, **options: Any) -> rp.ElasticNetFit:
    return rp.elastic_net(f"{outcome} ~ {TERMS}", data, folds="fold", n_lambdas=12, lambda_min_ratio=0.01, **options)


@case(
    **_REPEATED,
    r=f"""{_TUNED}
        binary <- function(rows) {{
          eta <- tuned(rows, rows$death, "lambda.min", family = "binomial")
          function(new) c(2 * concordance(new$death ~ eta(new))$concordance - 1, mean((new$death - plogis(eta(new)))^2))
        }}
        follow_up <- function(rows) {{
          eta <- tuned(rows, Surv(rows$time, rows$death), "lambda.1se", family = "cox", cox.ties = "breslow")
          function(new) {{
            line <- coxph(Surv(time, death) ~ eta(new), new, ties = "breslow")
            c(2 * concordance(line)$concordance - 1, coef(line))
          }}
        }}
        numeric <- function(rows) {{
          eta <- tuned(rows, rows$stage, "lambda.min", alpha = 0.5)
          function(new) {{
            error <- mean((new$stage - eta(new))^2)
            c(1 - error / mean((new$stage - mean(new$stage))^2), error, coef(lm(new$stage ~ eta(new))))
          }}
        }}
        lapply(list(logistic = binary, cox = follow_up, linear = numeric), function(own) unname(corrected(own, 4)))
    """,
)
def indexes(data: pd.DataFrame) -> object:
    """A shrunken model's slope is above 1 in its own rows too."""

    def found(fit: rp.Fit, *names: str) -> object:
        return rp.validate(fit, n_boot=4, seed=1).to_frame().loc[list(names), _SHOWN].to_numpy()

    return {
        "logistic": found(_tuned("death", data), "Dxy", "B"),
        "cox": found(_tuned("Surv(time, death)", data, ties="breslow").at("1se"), "Dxy", "Slope"),
        "linear": found(_tuned("stage", data, alpha=0.5, family="linear"), "R2", "MSE", "Intercept", "Slope"),
    }


@case(
    **_REPEATED,
    r=f"""{_TUNED}
        at <- c(0.2, 0.4, 0.6)
        gaps <- function(rows) {{
          eta <- tuned(rows, rows$death, "lambda.min", family = "binomial")
          function(new) approx(lowess(plogis(eta(new)), new$death, iter = 0), xout = at, ties = mean)$y - at
        }}
        list(gaps = unname(corrected(gaps, 4)[, 2:3]))
    """,
)
def calibration(data: pd.DataFrame) -> object:
    """The distance of the smoothed curve from the diagonal, in the training and the test rows."""
    curve = rp.calibrate(_tuned("death", data), 4, 1, at=[0.2, 0.4, 0.6])
    return {"gaps": curve.to_frame()[["training_gap", "test_gap"]].to_numpy()}


_INSTABILITY: dict[str, Any] = _REPEATED | {
    "requirement": "instability gives each patient's risks under refitted models"
}
_SPREAD = """
        spread <- function(risks, share = 0.95, draw = function() sample(nrow(data), replace = TRUE)) {
          set.seed(1)
          own <- risks(data)
          refits <- replicate(5, risks(data[draw(), ]))
          table <- cbind(own, t(apply(refits, 1, quantile, (1 + c(-1, 1) * share) / 2)), rowMeans(abs(refits - own)),
                         rowMeans((refits >= 0.3) != (own >= 0.3)))
          list(table = unname(table[1:6, ]), index = mean(abs(refits - own)))
        }
"""


def _spread(found: rp.Instability) -> object:
    return {"table": found.to_frame().head(6).to_numpy(), "index": found.index}


@case(
    **_INSTABILITY,
    r=f"""{_TUNED}{_SPREAD}
        spread(function(rows) plogis(tuned(rows, rows$death, "lambda.min", family = "binomial")(data)), 0.8)
    """,
)
def instability_of_a_lasso(data: pd.DataFrame) -> object:
    """Each refit chooses its own lambda."""
    return _spread(rp.instability(_tuned("death", data), 5, 1, threshold=0.3, share=0.8))


@case(
    requirement="instability gives each patient's risks under refitted models",
    data=TRIAL,
    evidence=Evidence.TRANSCRIPTION,
    tolerance=ITERATIVE,
    r=f"""
        library(rms); library(survival)
        {_SPREAD}
        cox <- function(rows) {{
          fit <- coxph(Surv(time, death) ~ age + log(bili), rows, model = TRUE)
          1 - c(summary(survfit(fit, data, se.fit = FALSE), times = 2000)$surv)
        }}
        selected <- function(rows) {{
          kept <- fastbw(lrm(death ~ age + bili + w + albumin + fold, rows))$names.kept
          predict(glm(reformulate(kept, "death"), binomial, rows), data, type = "response")
        }}
        ordinal <- function(rows) predict(lrm(stage ~ age + albumin, rows, eps = 1e-12), data, type = "fitted")[, 2]
        filled <- function(rows) transform(rows, albumin = ifelse(fold == 1, 3.5, albumin))
        pooled <- function(rows) {{
          b <- rowMeans(sapply(list(rows, filled(rows)), function(own) coef(glm(death ~ age + albumin, binomial, own))))
          rowMeans(sapply(list(data, filled(data)), function(own) plogis(b[1] + b[2] * own$age + b[3] * own$albumin)))
        }}
        members <- split(seq_len(nrow(data)), (seq_len(nrow(data)) - 1) %/% 3)
        whole <- function() unlist(members[sample(length(members), replace = TRUE)])
        list(cox = spread(cox, draw = whole), selected = spread(selected), ordinal = spread(ordinal),
             pooled = spread(pooled))
    """,
)
def instability_of_other_fits(data: pd.DataFrame) -> object:
    """With whole clusters drawn, a selection of terms, a level of an ordinal outcome, and two completed data sets."""
    cox, clusters = rp.cox("Surv(time, death) ~ age + log(bili)", data), pd.RangeIndex(len(data)) // 3
    full = rp.logistic("death ~ age + bili + w + albumin + fold", data)
    ordinal = rp.proportional_odds("stage ~ age + albumin", data)
    versions = data, data.assign(albumin=data.albumin.where(data.fold != 1, 3.5))
    pooled = rp.pool_fits(rp.logistic("death ~ age + albumin", own) for own in versions)
    return {
        "cox": _spread(rp.instability(cox, 5, 1, threshold=0.3, horizon=2000, cluster=clusters)),
        "selected": _spread(rp.instability(full, 5, 1, threshold=0.3, bw=True)),
        "ordinal": _spread(rp.instability(ordinal, 5, 1, threshold=0.3, positive=3)),
        "pooled": _spread(rp.instability(pooled, 5, 1, threshold=0.3, imputation="fixed")),
    }
