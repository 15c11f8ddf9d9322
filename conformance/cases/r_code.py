"""R code that several families of cases share."""

from textwrap import dedent


def in_r(*parts: str) -> str:
    """Pieces of R code that are indented differently, as one."""
    return "\n".join(dedent(part).strip() for part in parts)


MEASURES_IN_R = """
    measures <- function(y, p, t) {
      n <- length(y); rate <- mean(y); odds <- t / (1 - t)
      curve <- pROC::roc(y, p, levels = 0:1, direction = "<", quiet = TRUE)
      cuts <- sort(unique(p))
      true <- rev(cumsum(rev(rowsum(y, p)))); false <- rev(cumsum(rev(rowsum(1 - y, p))))
      cost <- ((sum(y) - true) / odds + false) / n
      smooth <- fitted(loess(y ~ p, statistics = "none"))
      decile <- cut(p, unique(quantile(p, seq(0, 1, 0.1))), include.lowest = TRUE, labels = FALSE)
      loglik <- sum(dbinom(y, 1, p, log = TRUE)); null <- sum(dbinom(y, 1, rate, log = TRUE))
      cox_snell <- 1 - exp(2 * (null - loglik) / n)
      tp <- mean(p >= t & y == 1); fp <- mean(p >= t & y == 0)
      tn <- mean(p < t & y == 0); fn <- mean(p < t & y == 1)
      sens <- tp / rate; spec <- tn / (1 - rate); chance <- rate * (tp + fp) + (1 - rate) * (tn + fn)
      c(auroc = c(curve$auc),
        auprc = PRROC::pr.curve(p[y == 1], p[y == 0])$auc.davis.goadrich,
        average_precision = sum(true / (true + false) * -diff(c(true, 0))) / sum(y),
        pauroc = c(pROC::auc(curve, partial.auc = c(1, 0.8), partial.auc.focus = "sensitivity")),
        oe_ratio = rate / mean(p),
        calibration_intercept = coef(glm(y ~ 1, binomial, offset = qlogis(p)))[[1]],
        calibration_slope = coef(glm(y ~ qlogis(p), binomial))[[2]],
        eci = mean((smooth - p)^2) / mean((rate - p)^2), ici = mean(abs(smooth - p)),
        ece = sum(abs(rowsum(p - y, decile))) / n,
        loglik = loglik, logloss = -loglik, brier = mean((y - p)^2),
        scaled_brier = 1 - mean((y - p)^2) / mean((y - rate)^2), r2_mcfadden = 1 - loglik / null,
        r2_cox_snell = cox_snell, r2_nagelkerke = cox_snell / (1 - exp(2 * null / n)),
        discrimination_slope = mean(p[y == 1]) - mean(p[y == 0]), mape = mean(abs(y - p)),
        accuracy = tp + tn, balanced_accuracy = (sens + spec) / 2, youden = sens + spec - 1,
        dor = tp * tn / (fp * fn), kappa = (tp + tn - chance) / (1 - chance), f1 = 2 * tp / (2 * tp + fp + fn),
        mcc = (tp * tn - fp * fn) / sqrt((tp + fp) * (tn + fn) * rate * (1 - rate)),
        sensitivity = sens, specificity = spec, ppv = tp / (tp + fp), npv = tn / (tn + fn),
        net_benefit = tp - fp * odds, standardized_net_benefit = (tp - fp * odds) / rate,
        expected_cost = min(cost), expected_cost_threshold = cuts[cost < min(cost) + 1e-12][1])
    }
    with_limits <- function(statistic, n, n_boot, seed, level = 0.95) {
      set.seed(seed)
      replicates <- replicate(n_boot, statistic(sample(n, replace = TRUE)))
      limits <- apply(replicates, 1, quantile, c(1 - level, 1 + level) / 2, na.rm = TRUE)
      cbind(estimate = statistic(1:n), lower = limits[1, ], upper = limits[2, ])
    }
"""

# R for the cases that state an estimator from its definition, one pair of rows at a time.
PAIRS_IN_R = """
    area <- function(x, a, b) c(a %*% (outer(x, x, ">") + outer(x, x, "==") / 2) %*% b) / sum(a) / sum(b)
    uncensored <- function(data, times, before = FALSE, w = rep(1, nrow(data))) {
        v <- sort(unique(data$time[data$status == 0]))
        lost <- sapply(v, function(u) sum(w[data$time == u & data$status == 0]))
        later <- sapply(v, function(u) sum(w[data$time > u]))
        c(1, cumprod(later / (later + lost)))[findInterval(times, v, left.open = before) + 1]
    }
"""

RMS_FIT_IN_R = """
    library(rms); library(survival)
    model <- as.formula(formula)
    fit <- if (grepl("Surv", formula)) cph(model, data, x = TRUE, y = TRUE, surv = TRUE, time.inc = 2000) else
      lrm(model, data, x = TRUE, y = TRUE)
    set.seed(1)
"""

ASAP_IN_R = """
    b <- c(-7.57711770, 0.04666357, -0.57611693, 0.42243533, 1.10518910)
    x <- model.matrix(~ age + sex + log(AFP) + log(`PIVKA-II`), data)
    names(b) <- colnames(x)
    data$LP <- drop(x %*% b)
    # The coefficients of a fit on LP and other terms, as coefficients of the terms alone.
    fold <- function(fit, slope = coef(fit)[["LP"]]) {
        new <- na.omit(coef(fit)[names(coef(fit)) != "LP"])
        folded <- slope * b
        folded[setdiff(names(new), names(b))] <- 0
        folded[names(new)] <- folded[names(new)] + new
        folded
    }
"""

BREAST_IN_R = """
    library(survival)
    terms <- "age + meno + size + grade3 + log1p(nodes) + hormon"
    old <- coxph(as.formula(paste("Surv(time, status) ~", terms)), subset(data, cohort == "rotterdam"), model = TRUE)
    new <- subset(data, cohort == "gbsg")
    new$LP <- predict(old, new, reference = "sample")
    few <- head(new, 12)
    risk <- function(fit, horizon, rows = few) 1 - c(summary(survfit(fit, rows), times = horizon)$surv)
"""

FORWARD_IN_R = """
    # Add the term with the smallest Wald p-value while its likelihood-ratio test is significant.
    forward <- function(fit, candidates, alpha) {
        tests <- NULL
        while (length(candidates)) {
            trials <- lapply(candidates, function(term) update(fit, paste(". ~ . +", term)))
            log_p <- sapply(trials, function(trial) {
                new <- setdiff(names(na.omit(coef(trial))), names(coef(fit)))
                if (sum(!is.na(coef(trial))) == sum(!is.na(coef(fit)))) return(Inf)
                wald <- coef(trial)[new] %*% solve(vcov(trial)[new, new], coef(trial)[new])
                pchisq(wald, length(new), lower.tail = FALSE, log.p = TRUE)
            })
            if (min(log_p) == Inf) break
            best <- which(log_p < min(log_p) + 1e-7)[1]
            gain <- 2 * (logLik(trials[[best]]) - logLik(fit))[1]
            df <- attr(logLik(trials[[best]]), "df") - attr(logLik(fit), "df")
            tests <- c(tests, setNames(gain, candidates[best]))
            if (pchisq(gain, df, lower.tail = FALSE) >= alpha) break
            fit <- trials[[best]]
            candidates <- candidates[-best]
        }
        list(fit = fit, tests = tests)
    }
"""

# Newcombe's limits for a share of pairs, with the variance scaled up to that of the data if `se` is larger.
SCORE_LIMITS_IN_R = """
    score_limits <- function(area, se, cases, controls) {
        variance <- function(a) a * (1 - a) / (cases * controls) *
            (1 + ((cases + controls) / 2 - 1) * ((1 - a) / (2 - a) + a / (1 + a)))
        size <- min(cases, controls); scale <- if (se > 0) max(1, se^2 * size / (size - 1) / variance(area)) else 1
        gap <- function(a) (a - area)^2 - qnorm(0.975)^2 * scale * variance(a)
        root <- function(from, to) uniroot(gap, c(from, to), tol = 1e-14)$root
        c(root(0, area - 1e-9), if (area < 1) root(area, 1) else 1)
    }
"""

# The baseline's part in the closed test, for rows with 75 events or more and their LP from the fit `old`.
BASELINE_TEST_IN_R = """
    baseline_test <- function(rows) {
        known <- subset(basehaz(old), diff(c(0, hazard)) > 0 & time <= quantile(new$time, 0.8))
        ends <- known[sapply(1:3 / 3 * max(known$hazard), function(h) which.min(abs(known$hazard - h))), ]
        fit <- coxph(Surv(time, status) ~ LP, rows, init = 1, iter.max = 0, model = TRUE)
        curve <- survfit(fit, data.frame(LP = 0), se.fit = FALSE)
        jump <- diff(c(0, curve$cumhaz))
        period <- cut(curve$time, c(0, ends$time))
        rise <- tapply(jump, period, sum)
        at_risk <- rise / tapply(jump^2 / pmax(curve$n.event, 1), period, sum)
        observed <- at_risk * rise
        expected <- at_risk * diff(c(0, ends$hazard))
        sum(poisson()$dev.resids(observed, expected, 1) / (1 + 1 / pmax(observed, expected)))
    }
"""

# The beta product limits of the risk of status 1 by time t, from the raw moments of the risk f and of survival s.
BETA_PRODUCT_IN_R = """
    beta_product <- function(time, status, t) {
        advance <- function(m, n, events, ended) {
            p <- events / (n + 1); q <- 1 - ended / (n + 1)
            pp <- p * (events + 1) / (n + 2); qq <- q * (n + 2 - ended) / (n + 2); pq <- q * events / (n + 2)
            with(m, list(f = f + s * p, s = s * q, ff = ff + 2 * fs * p + ss * pp, fs = fs * q + ss * pq, ss = ss * qq))
        }
        limit <- function(m, p) with(m, qbeta(p, f * (f - ff) / (ff - f^2), (1 - f) * (f - ff) / (ff - f^2)))
        m <- list(f = 0, s = 1, ff = 0, fs = 0, ss = 1)
        for (u in sort(unique(time[time <= t])))
            m <- advance(m, sum(time >= u), sum(time == u & status == 1), sum(time == u & status > 0))
        c(if (m$f > 0) limit(m, 0.025) else 0, limit(advance(m, sum(time > t | time == t & status == 0), 1, 1), 0.975))
    }
"""
