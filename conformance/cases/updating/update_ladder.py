"""The table of all steps against the same bootstrap loop in R."""

from typing import Any

import pandas as pd

import pyimpl as rp
from conformance.case import Evidence, case
from conformance.cases.r_code import BASELINE_TEST_IN_R, BREAST_IN_R, FORWARD_IN_R, in_r
from conformance.cases.strategies import resamples
from conformance.cases.updating.datasets import ASAP, BREAST, WORDED_LIVER, breast_model
from conformance.tolerance import ITERATIVE

LADDER = "update_ladder equals a loop of R's fits over R's resamples"

LOOP_IN_R = """
    # `ladder(rows)` gives each step's risks for all rows, and `score(risk, rows)` their measures in those rows.
    # `original` has the risks of the model as it was.
    n <- nrow(new)
    scores <- function(risks, rows) c(sapply(risks, function(risk) score(risk[rows], new[rows, ])))
    apparent <- scores(ladder(1:n), 1:n)
    set.seed(1)
    optimism <- replicate(n_boot, {
        rows <- sample(n, replace = TRUE)
        risks <- ladder(rows)
        scores(risks, rows) - scores(risks, 1:n)
    })
    set.seed(1)
    resampled <- replicate(n_boot, scores(list(original), sample(n, replace = TRUE)))
    list(apparent = apparent, corrected = apparent - rowMeans(optimism),
         original_limits = unname(t(apply(resampled, 1, quantile, c(0.025, 0.975)))))
"""

LIVER_IN_R = """
    new <- na.omit(transform(data, y = hcc == "yes", pivka = data[["PIVKA-II"]]))
    own <- c("age", "sex", "log(AFP)", "log(pivka)")
    b <- c(-7.57711770, 0.04666357, -0.57611693, 0.42243533, 1.10518910)
    new$LP <- drop(model.matrix(reformulate(own), new) %*% b)
"""

LOGISTIC_IN_R = in_r(
    FORWARD_IN_R,
    LIVER_IN_R,
    """
    original <- plogis(new$LP)
    drawn <- new
    ladder <- function(rows) {
        drawn <<- new[rows, ]
        fit <- function(terms) glm(reformulate(terms, "y", env = environment(ladder)), binomial, drawn)
        fits <- list(intercept = fit("offset(LP)"), recalibrate = fit("LP"), refit = fit(own))
        deviances <- c(deviance(fit("0 + offset(LP)")), deviance(fits$intercept), deviance(fits$recalibrate))
        kept <- min(which(pchisq(deviances - deviance(fits$refit), 5:3, lower.tail = FALSE) >= alpha), 4)
        risks <- lapply(list(
            fits$intercept, fits$recalibrate, forward(fits$recalibrate, c(own, "I(age * sex)"), alpha)$fit, fits$refit,
            forward(fits$refit, c("cause", "albumin"), alpha)$fit
        ), predict, new, type = "response")
        factor <- qlogis(mean(drawn$y)) - qlogis(mean(plogis(drawn$LP)))
        c(list(plogis(new$LP + factor)), risks, c(list(original), risks[c(1, 2, 4)])[kept])
    }
    score <- function(risk, rows) with(rows, unname(c(
        (mean(rank(risk)[y]) - (sum(y) + 1) / 2) / sum(!y), mean((y - risk)^2), mean(y) / mean(risk),
        coef(glm(y ~ offset(qlogis(risk)), binomial)), coef(glm(y ~ qlogis(risk), binomial))[2]
    )))
    """,
    LOOP_IN_R,
)

# `old` is the fit of the model, and `new` has the patients with their `LP`.
COX_IN_R = in_r(
    FORWARD_IN_R,
    BASELINE_TEST_IN_R,
    """
    own <- labels(terms(old))
    H0 <- with(basehaz(old), stepfun(time, c(0, hazard)))
    first <- subset(basehaz(old), hazard > 0)[1, ]
    new$exposure <- ifelse(new$time < first$time, first$hazard * new$time / first$time, H0(new$time))
    hazard <- H0(1826) * exp(new$LP)
    original <- 1 - exp(-hazard)
    km <- function(formula, rows) summary(survfit(formula, rows), times = 1826, extend = TRUE)$surv
    drawn <- new
    ladder <- function(rows) {
        drawn <<- new[rows, ]
        fit <- function(terms) coxph(reformulate(terms, "Surv(time, status)", env = environment(ladder)), drawn)
        fits <- list(baseline = fit("offset(LP)"), recalibrate = fit("LP"), refit = fit(own))
        loglik <- sapply(fits, function(fit) tail(fit$loglik, 1))
        statistics <- 2 * (loglik[3] - loglik[c(1, 1, 2)]) + c(baseline_test(drawn), 0, 0)
        kept <- min(which(pchisq(statistics, c(10, 7, 6), lower.tail = FALSE) >= 0.05), 4)
        fits$revise <- forward(fits$recalibrate, own, 0.05)$fit
        risks <- lapply(fits, function(fit) {
            lp <- if (length(coef(fit))) predict(fit, new) else new$LP
            1 - summary(survfit(fit, new[1, ], se.fit = FALSE), times = 1826)$surv^exp(lp - lp[1])
        })
        drawn$group <- findInterval(drawn$LP, quantile(drawn$LP, 1:3 / 4))
        x <- log(-log(tapply(exp(-hazard[rows]), drawn$group, mean)))
        line <- coef(lm(log(-log(km(Surv(time, status) ~ group, drawn))) ~ x))
        weibull <- survreg(Surv(exposure, status) ~ LP, drawn)
        list(1 - km(Surv(time, status) ~ 1, drawn)^exp(new$LP - mean(drawn$LP)), risks$baseline,
             1 - exp(-exp(line[1]) * hazard^line[2]), risks$recalibrate,
             pweibull(H0(1826), 1 / weibull$scale, predict(weibull, new)), risks$revise, risks$refit,
             c(list(original), risks)[[kept]])
    }
    score <- function(risk, rows) with(rows, {
        case <- status == 1 & time <= 1826
        cut <- Surv(pmin(time, 1826), case)
        # Events leave before censorings of the same day, and a case is weighted by G just before its time.
        G <- with(survfit(Surv(time - status / 2, 1 - status) ~ 1), stepfun(time, c(1, surv)))
        weight <- (case | time > 1826) / G(ifelse(case, time - 0.5, 1826))
        unname(c(concordancefit(cut, risk, reverse = TRUE, std.err = FALSE)$concordance, mean(weight * (case - risk)^2),
                 (1 - km(Surv(time, status) ~ 1, rows)) / mean(risk), coef(coxph(cut ~ log(-log(1 - risk))))))
    })
    """,
    LOOP_IN_R,
)


def _updated(ladder: rp.Ladder) -> dict[str, Any]:
    table = ladder.performance
    updated = {kind: table[kind].drop("original", level=0).tolist() for kind in ("apparent", "corrected")}
    return updated | {"original_limits": table[["lower", "upper"]].loc["original"].to_numpy()}


@case(
    requirement=LADDER,
    data=WORDED_LIVER,
    strategy=resamples(WORDED_LIVER, fewest=150),
    evidence=Evidence.TRANSCRIPTION,
    tolerance=ITERATIVE,
    r=in_r("n_boot <- 8; alpha <- 0.2", LOGISTIC_IN_R),
)
def logistic(data: pd.DataFrame) -> object:
    """Seven steps and five measures, with every selection repeated in every resample."""
    ladder = rp.update_ladder(
        rp.LogisticModel(ASAP),
        "hcc",
        data,
        n_boot=8,
        seed=1,
        interactions="age:sex",
        add="cause + albumin",
        base="refit",
        select=True,
        alpha=0.2,
        positive="yes",
        nan_policy="omit",
    )
    return _updated(ladder)


@case(
    requirement=LADDER,
    data=BREAST,
    evidence=Evidence.TRANSCRIPTION,
    tolerance=ITERATIVE,
    r=in_r("n_boot <- 5", BREAST_IN_R, COX_IN_R),
)
def cox(data: pd.DataFrame) -> object:
    """Eight steps and four measures at five years."""
    old, new = breast_model(data)
    return _updated(rp.update_ladder(old, "Surv(time, status)", new, horizon=1826, n_boot=5, seed=1))


@case(
    requirement=LADDER,
    data=BREAST,
    strategy=resamples(BREAST),
    evidence=Evidence.TRANSCRIPTION,
    r=in_r(
        BREAST_IN_R,
        """
        recalibrated <- coxph(Surv(time, status) ~ LP, new, ties = "breslow")
        revised <- update(recalibrated, ~ . + log1p(nodes))
        factor <- max(0, 1 - 1 / anova(recalibrated, revised)$Chisq[2])
        slope <- coef(recalibrated) + factor * (coef(revised)[1] - coef(recalibrated))
        group <- findInterval(new$LP, quantile(new$LP, 1:2 / 3))
        predicted <- summary(survfit(old, few[1, ]), times = 1000)$surv^exp(new$LP - few$LP[1])
        observed <- summary(survfit(Surv(time, status) ~ group, new), times = 1000)$surv
        list(revised = slope * coef(old) + factor * coef(revised)[[2]] * (names(coef(old)) == "log1p(nodes)"),
             lower = unname(confint(revised, level = 0.8)[, 1]),
             shift = mean(log(-log(observed)) - log(-log(tapply(predicted, group, mean)))))
        """,
    ),
)
def options(data: pd.DataFrame) -> object:
    """The ladder passes its options to the steps."""
    old, new = breast_model(data)
    ladder = rp.update_ladder(
        old,
        "Surv(time, status)",
        new,
        horizon=1000,
        n_boot=0,
        steps=["risk_groups", "revise"],
        terms="log1p(nodes)",
        shrink=True,
        n_groups=3,
        fix_slope=True,
        ties="breslow",
        level=0.8,
    )
    return {
        "revised": ladder.coefficients["revise"],
        "lower": ladder.updates["revise"].to_frame().lower.tolist(),
        "shift": ladder.updates["risk_groups"]["intercept"].value,
    }
