"""validate, calibrate, shrink and NRI for the fits beyond plain logistic and Cox ones."""

from typing import Any

import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, case
from conformance.cases.datasets import PBC, PBC_AND_TIED, PBC_BINARY
from conformance.cases.r_code import in_r
from conformance.cases.tolerances import GLM_STOPS_SOONER
from conformance.tolerance import ITERATIVE

FAMILIES = "validate, calibrate and shrink take a fit of any family"
WEIGHTS = "validate and calibrate honour case weights and offsets"

TERMS = "age + log(bili) + albumin"
_SHOWN = ["apparent", "training", "test", "corrected"]

OPTIMISM_IN_R = """
    # `measure` takes the fit to some rows, and gives its values in any.
    corrected <- function(measure, n_boot) {
      set.seed(1)
      apparent <- measure(data)(data)
      both <- replicate(n_boot, {
        rows <- data[sample(nrow(data), replace = TRUE), ]
        on <- measure(rows)
        cbind(on(rows), on(data))
      })
      means <- apply(both, 1:2, mean, na.rm = TRUE)
      cbind(apparent, training = means[, 1], test = means[, 2], corrected = apparent - means[, 1] + means[, 2])
    }
"""


def _unreliability(result: rp.Validation, *left_out: str) -> dict[str, Any]:
    table = result.to_frame()[_SHOWN]
    return {"table": table.drop(["U", "Q", *left_out]).to_numpy(), "u": table.loc["U", "test"]}


@case(
    requirement=FAMILIES,
    data=PBC,
    tolerance=ITERATIVE,
    variants=PBC_AND_TIED,
    deviation=Deviation(
        "For a parametric fit rms gives the test rows' U the wrong sign, so that a worse calibration looks better.",
        "The likelihood that recalibration gains, as rms has it for a Cox fit",
        f"""
        library(survival)
        set.seed(1)
        list(u = mean(replicate(20, {{
          rows <- data[sample(nrow(data), replace = TRUE), ]
          fit <- survreg(Surv(time, death) ~ {TERMS}, rows)
          line <- survreg(Surv(time, death) ~ predict(fit, data, "lp"), data)
          own <- with(data, ifelse(death == 1, dweibull(time, 1 / fit$scale, predict(fit, data), log = TRUE),
                                   pweibull(time, 1 / fit$scale, predict(fit, data), FALSE, log.p = TRUE)))
          (line$loglik[2] - sum(own)) / -line$loglik[1]
        }})))
        """,
    ),
    r=f"""
        library(rms)
        fit <- psm(Surv(time, death) ~ {TERMS}, data, x = TRUE, y = TRUE)
        set.seed(1)
        v <- unclass(validate(fit, B = 20, rel.tolerance = 1e-9, maxiter = 30))
        list(table = unname(v[!rownames(v) %in% c("U", "Q"), c(1:3, 5)]), u = v[["U", "test"]])
    """,
)
def weibull(data: pd.DataFrame) -> object:
    """The indexes of rms's psm."""
    return _unreliability(rp.validate(rp.weibull(f"Surv(time, death) ~ {TERMS}", data), n_boot=20, seed=1))


_LOG_NORMAL_IN_R = f"""
    library(rms)
    fit <- psm(Surv(time, death) ~ {TERMS} + sex * pol(protime, 2), data, dist = "lognormal", x = TRUE, y = TRUE)
    slope <- function(...) {{ set.seed(1); list(slope = validate(fit, B = 10, ...)[["Slope", "test"]]) }}
"""


@case(
    requirement=FAMILIES,
    data=PBC,
    tolerance=ITERATIVE,
    deviation=Deviation(
        "rms stops each refit of a psm once its likelihood is steady to 1e-5, which can move the fourth decimal.",
        "rms itself, with a smaller rel.tolerance",
        in_r(_LOG_NORMAL_IN_R, "slope(rel.tolerance = 1e-12, maxiter = 50)"),
    ),
    r=in_r(_LOG_NORMAL_IN_R, "slope()"),
)
def refits_stop_early(data: pd.DataFrame) -> object:
    """The calibration slope of a log-normal fit."""
    fit = rp.parametric_survival(f"Surv(time, death) ~ {TERMS} + sex * pol(protime, 2)", data, "lognormal")
    return {"slope": rp.validate(fit, n_boot=10, seed=1).to_frame().loc["Slope", "test"]}


@case(
    requirement=FAMILIES,
    data=PBC,
    tolerance=ITERATIVE,
    variants={"middle": {"positive": None}, "highest": {"positive": 4}},
    deviation=Deviation(
        "For an ordinal fit rms takes U from the likelihoods of a binary and of an ordinal outcome, so it is near -1.",
        "The likelihood that recalibration gains, for the ordinal outcome",
        f"""
        library(rms)
        set.seed(1)
        list(u = mean(replicate(20, {{
          rows <- data[sample(nrow(data), replace = TRUE), ]
          fit <- lrm(stage ~ {TERMS}, rows, eps = 1e-10)
          chance <- predict(fit, data, type = "fitted.ind")[cbind(1:nrow(data), data$stage)]
          line <- lrm(stage ~ lp, transform(data, lp = predict(fit, data)), eps = 1e-10)
          (-2 * sum(log(chance)) - line$deviance[2] - 2) / nrow(data)
        }})))
        """,
    ),
    r=f"""
        library(rms)
        fit <- lrm(stage ~ {TERMS}, data, x = TRUE, y = TRUE)
        set.seed(1)
        v <- unclass(validate(fit, B = 20, kint = if (is.null(positive)) 2 else positive - 1))
        # In the training rows rms takes gp at the middle level, whatever kint is.
        shown <- setdiff(rownames(v), c("U", "Q", if (!is.null(positive)) "gp"))
        list(table = unname(v[shown, c(1:3, 5)]), u = v[["U", "test"]])
    """,
)
def ordinal(data: pd.DataFrame, positive: int | None) -> object:
    """The indexes of rms's ordinal lrm, for the chance of one level or a higher one."""
    fit = rp.proportional_odds(f"stage ~ {TERMS}", data)
    return _unreliability(rp.validate(fit, n_boot=20, seed=1, positive=positive), *(["gp"] if positive else []))


@case(
    requirement=WEIGHTS,
    data=PBC_BINARY,
    evidence=Evidence.TRANSCRIPTION,
    tolerance=GLM_STOPS_SOONER,
    variants={
        "probit": {"terms": TERMS, "link": "probit", "power": 0},
        "weights": {"terms": TERMS, "link": "logit", "power": 1},
        "offset": {"terms": "age + offset(log(bili))", "link": "logit", "power": 0},
        "no-intercept": {"terms": "0 + age + albumin", "link": "logit", "power": 0},
    },
    r=in_r(
        OPTIMISM_IN_R,
        """
        data$w <- (data$stage / 2.5)^power
        family <- quasibinomial(link)
        measure <- function(training) {
          fit <- glm(as.formula(paste("y ~", terms)), family, training, weights = w)
          function(rows) with(rows, {
            lp <- predict(fit, rows)
            line <- glm(y ~ lp, family, weights = w)
            n <- sum(w)
            ratio <- line$null.deviance - line$deviance
            gini <- function(x) sum(w %o% w * abs(outer(x, x, "-"))) / (n^2 - sum(w^2))
            p <- 1:1999 / 2000
            c(Dxy = 2 * survival::concordance(y ~ lp, weights = w)$concordance - 1,
              R2 = expm1(-ratio / n) / expm1(-line$null.deviance / n),
              Intercept = coef(line)[[1]], Slope = coef(line)[[2]],
              Emax = max(abs(predict(line, data.frame(lp = family$linkfun(p)), "response") - p)), D = (ratio - 1) / n,
              U = (sum(family$dev.resids(y, family$linkinv(lp), w)) - line$deviance - 2) / n,
              B = weighted.mean((y - family$linkinv(lp))^2, w), g = gini(predict(line)), gp = gini(fitted(line)))
          })
        }
        # With another link glm stops early, which shows in the training rows' intercept of 0.
        list(table = corrected(measure, 10)[, if (link == "logit") 1:4 else 3, drop = FALSE])
        """,
    ),
)
def binary(data: pd.DataFrame, terms: str, link: Any, power: int) -> object:
    """rms ignores the weights and the offset, and has no other link. Each row is drawn with its weight."""
    fit = rp.logistic(f"y ~ {terms}", data, link=link, weights=(data.stage / 2.5) ** power)
    return {"table": rp.validate(fit, n_boot=10, seed=1).to_frame()[_SHOWN if link == "logit" else ["test"]].drop("Q")}


@case(
    requirement=WEIGHTS,
    data=PBC,
    evidence=Evidence.TRANSCRIPTION,
    tolerance=ITERATIVE,
    variants=PBC_AND_TIED,
    r=in_r(
        OPTIMISM_IN_R,
        f"""
        library(survival)
        data$w <- data$stage / 2.5
        fitted_to <- function(rows) coxph(Surv(time, death) ~ {TERMS}, rows, weights = w, model = TRUE)
        hazard_of <- function(fit, rows) c(summary(survfit(fit, rows, se.fit = FALSE), times = 2000)$cumhaz)
        risk_of <- function(fit, rows) -expm1(-hazard_of(fit, rows))
        indexes <- function(training) {{
          fit <- fitted_to(training)
          function(rows) {{
            rows$lp <- predict(fit, rows)
            line <- coxph(Surv(time, death) ~ lp, rows, weights = w)
            n <- sum(rows$w)
            c(Dxy = 1 - 2 * concordance(Surv(time, death) ~ round(lp, 10), rows, weights = w)$concordance,
              R2 = expm1(-2 * diff(line$loglik) / n) / expm1(2 * line$loglik[1] / n), Slope = coef(line)[[1]])
          }}
        }}
        groups <- function(training) {{
          fit <- fitted_to(training)
          function(rows) {{
            rows$risk <- risk_of(fit, rows)
            sapply(split(rows, findInterval(rows$risk, c(0.2, 0.5))), function(group)
              1 - summary(survfit(Surv(time, death) ~ 1, group, weights = w), times = 2000)$surv -
                weighted.mean(group$risk, group$w))
          }}
        }}
        spline <- function(training) {{
          fit <- fitted_to(training)
          function(rows) {{
            rows$x <- log(hazard_of(fit, rows))
            knots <- Hmisc::rcspline.eval(rows$x, nk = 3, knots.only = TRUE)
            bent <- function(x) data.frame(x, cube = c(Hmisc::rcspline.eval(x, knots)))
            curve <- coxph(Surv(pmin(rows$time, 2000), rows$death & rows$time <= 2000) ~ x + cube, bent(rows$x),
                           weights = rows$w, model = TRUE)
            risk_of(curve, bent(log(-log(1 - 1:3 / 4)))) - 1:3 / 4
          }}
        }}
        list(indexes = corrected(indexes, 6), groups = unname(corrected(groups, 6)[, 2:3]),
             spline = unname(corrected(spline, 6)[, 2:3]))
        """,
    ),
)
def weighted_cox(data: pd.DataFrame) -> object:
    """Three indexes, and observed less predicted risk in groups and along the spline."""
    fit = rp.cox(f"Surv(time, death) ~ {TERMS}", data, weights=data.stage / 2.5)
    curves = {
        "groups": rp.calibrate(fit, 6, 1, horizon=2000, smoother="km", cuts=[0.2, 0.5]),
        "spline": rp.calibrate(fit, 6, 1, horizon=2000, at=[0.25, 0.5, 0.75]),
    }
    gaps = {name: curve.to_frame()[["training_gap", "test_gap"]].to_numpy() for name, curve in curves.items()}
    return {"indexes": rp.validate(fit, n_boot=6, seed=1).to_frame().loc[["Dxy", "R2", "Slope"], _SHOWN], **gaps}


@case(
    requirement=WEIGHTS,
    data=PBC_BINARY,
    evidence=Evidence.TRANSCRIPTION,
    tolerance=ITERATIVE,
    r=in_r(
        OPTIMISM_IN_R,
        f"""
        data$w <- data$stage / 2.5
        # As lowess does, a line is fitted at points about 1% of the range apart, to the nearest two thirds of the rows.
        smooth <- function(x, y, w, at) {{
          points <- min(x)
          while ((last <- tail(points, 1)) < max(x)) {{
            near <- max(x[x <= last + 0.01 * diff(range(x))])
            points <- c(points, if (near > last) near else min(x[x > last]))
          }}
          approx(points, sapply(points, function(point) {{
            u <- abs(x - point) / sort(abs(x - point))[floor(2 / 3 * length(x) + 1e-7)]
            lm.wfit(cbind(1, x - point), y, w * ifelse(u <= 0.001, 1, (1 - u^3)^3) * (u <= 0.999))$coefficients[[1]]
          }}), at)$y
        }}
        measure <- function(training) {{
          fit <- glm(y ~ {TERMS}, quasibinomial, training, weights = w)
          function(rows) smooth(predict(fit, rows, "response"), rows$y, rows$w, 1:3 / 4) - 1:3 / 4
        }}
        list(gaps = unname(corrected(measure, 6)[, 2:3]))
        """,
    ),
)
def weighted_lowess(data: pd.DataFrame) -> object:
    """R's lowess takes no weights. Here they multiply those of its windows."""
    fit = rp.logistic(f"y ~ {TERMS}", data, weights=data.stage / 2.5)
    return {"gaps": rp.calibrate(fit, 6, 1, at=[0.25, 0.5, 0.75]).to_frame()[["training_gap", "test_gap"]].to_numpy()}


@case(
    requirement=FAMILIES,
    data=PBC,
    tolerance=ITERATIVE,
    r=f"""
        library(rms)
        set.seed(1)
        fit <- psm(Surv(time, death) ~ {TERMS}, data, x = TRUE, y = TRUE)
        weibull <- calibrate(fit, "KM", u = 2000, m = 100, B = 10, rel.tolerance = 1e-9, maxiter = 30)
        set.seed(1)
        ordinal <- calibrate(lrm(stage ~ {TERMS}, data, x = TRUE, y = TRUE), B = 10, kint = 3, predy = 2:6 / 10)
        list(weibull = unname(unclass(weibull)[, c("mean.predicted", "KM", "KM.corrected")]),
             ordinal = unname(unclass(ordinal)[, c("predy", "calibrated.orig", "calibrated.corrected")]))
    """,
)
def curves(data: pd.DataFrame) -> object:
    """A Weibull fit by Kaplan-Meier groups, and the chance of stage 4 by lowess."""
    weibull = rp.calibrate(
        rp.weibull(f"Surv(time, death) ~ {TERMS}", data), 10, 1, horizon=2000, smoother="km", group_size=100
    )
    ordinal = rp.calibrate(
        rp.proportional_odds(f"stage ~ {TERMS}", data), 10, 1, positive=4, at=[0.2, 0.3, 0.4, 0.5, 0.6]
    )
    columns = ["predicted", "apparent", "corrected"]
    return {
        "weibull": weibull.to_frame(scale="survival")[columns].to_numpy(),
        "ordinal": ordinal.to_frame()[columns].to_numpy(),
    }


@case(
    requirement=FAMILIES,
    data=PBC,
    evidence=Evidence.TRANSCRIPTION,
    tolerance=ITERATIVE,
    r=f"""
        library(survival)
        x <- model.matrix(~ {TERMS}, data)[, -1]
        data$lp <- 0.8 * c(x %*% coef(survreg(Surv(time, death) ~ {TERMS}, data, weights = stage))[-1])
        weibull <- survreg(Surv(time, death) ~ offset(lp), data, weights = stage, rel.tolerance = 1e-13)
        risk <- pweibull(2000, 1 / weibull$scale, exp(coef(weibull) + head(data$lp)))
        clm <- function(formula) ordinal::clm(formula, data = data, gradTol = 1e-11)
        slopes <- 0.8 * clm(factor(stage) ~ {TERMS})$beta
        data$lp <- c(x %*% slopes)
        list(weibull = risk, ordinal = c(coef(clm(factor(stage) ~ offset(lp))), slopes))
    """,
)
def shrunken(data: pd.DataFrame) -> object:
    """The intercept and the scale, or the thresholds, are fitted again beside the shrunken terms."""
    weibull = rp.shrink(rp.weibull(f"Surv(time, death) ~ {TERMS}", data, weights="stage"), 0.8)
    ordinal = rp.shrink(rp.proportional_odds(f"stage ~ {TERMS}", data), 0.8)
    return {"weibull": weibull.model.predict(data.head(6), horizon=2000).to_numpy(), "ordinal": ordinal.coef}


@case(
    requirement="nri_from_fits and idi_from_fits take a fit of any family",
    data=PBC,
    evidence=Evidence.TRANSCRIPTION,
    tolerance=ITERATIVE,
    r=f"""
        library(rms)
        risk <- function(formula) predict(lrm(formula, data, eps = 1e-10), type = "fitted")[, "y>=3"]
        change <- risk(stage ~ {TERMS}) - risk(stage ~ age)
        gap <- function(x) mean(x[data$stage >= 3]) - mean(x[data$stage < 3])
        list(nri = gap(sign(change)), idi = gap(change))
    """,
)
def reclassified(data: pd.DataFrame) -> object:
    """Two ordinal fits, on the chance of stage 3 or 4."""
    old, new = (rp.proportional_odds(f"stage ~ {terms}", data) for terms in ("age", TERMS))
    return {
        "nri": rp.nri_from_fits(old, new, min_change=0, n_boot=0, positive=3)["nri"].value,
        "idi": rp.idi_from_fits(old, new, n_boot=0, positive=3)["idi"].value,
    }
