# A quantity for each column. U and Q stand apart, since rms has them wrong for some fits.
rms_validated <- function(value) {
  columns <- c(apparent = "index.orig", training = "training", test = "test", optimism = "optimism",
               corrected = "index.corrected", lower = "Lower", upper = "Upper", n = "n")
  columns <- columns[columns %in% colnames(value)]
  apart <- rownames(value) %in% c("U", "Q")
  table <- unclass(value)
  c(lapply(columns, function(column) table[!apart, column]),
    setNames(lapply(columns, function(column) table[apart, column]), paste0("unreliability_", names(columns))),
    rms_kept(value))
}

rms_kept <- function(value) if (!is.null(attr(value, "kept"))) list(times_kept = colSums(attr(value, "kept")))

# The same resamples of a parametric or an ordinal fit, with U as the likelihood that recalibration gains.
rms_validated_right <- function(arguments) {
  fit <- arguments$fit
  converged <- if (inherits(fit, "psm")) rms_validated(rms_converged(rms::validate, arguments))
  if (inherits(fit, "psm")) {
    fitter <- function(x, y, ...) rms:::survreg.fit2(x, y, dist = fit$dist, maxiter = 30, rel.tolerance = 1e-9)
    kind <- survival::survreg.distributions[[fit$dist]]
    gains <- function(x, y, fit) {
      line <- fitter(x, y)
      scale <- if (is.null(kind$scale)) fit$scale else kind$scale
      chances <- survival::survreg.distributions[[kind$dist]]$density((log(y[, 1]) - x) / scale)
      own <- sum(log(ifelse(y[, 2] == 1, chances[, 3] / scale / y[, 1], chances[, 2])))
      c(2 * diff(line$loglik) - 1, 2 * (line$loglik[2] - own), -2 * line$loglik[1])
    }
  } else if (inherits(fit, "lrm") && fit$non.slopes > 1) {
    fitter <- function(x, y, ...) rms::lrm.fit(x, y, compstats = FALSE)
    gains <- function(x, y, fit) {
      line <- fitter(x, y)
      above <- c(Inf, coef(fit)[seq_len(fit$non.slopes)] - coef(fit)[[1]], -Inf)
      own <- -2 * sum(log(plogis(x + above[y]) - plogis(x + above[y + 1])))
      c(-diff(line$deviance) - 1, own - line$deviance[2] - 2, length(y))
    }
    fit$y <- as.integer(factor(fit$y))
  } else return(NULL)
  charge <- 2 * inherits(fit, "psm")
  measure <- function(x, y, fit, evalfit = FALSE, ...) {
    found <- gains(as.vector(x), y, fit)
    u <- (found[2] - evalfit * charge) / found[3]
    c(U = u, Q = found[1] / found[3] - u)
  }
  options <- utils::modifyList(list(B = 40), arguments[intersect(names(arguments), c("method", "B", "cluster", "group", "conf.int"))])
  utils::capture.output(again <- do.call(rms::predab.resample, c(list(fit, fitter, measure, non.slopes.in.x = FALSE), options)))
  c(converged[!startsWith(as.character(names(converged)), "unreliability")], Filter(length, rms_validated(again)))
}

# The same resamples of a psm, each fitted to its maximum. It leaves the generator where it was.
rms_converged <- function(resample, arguments) {
  state <- globalenv()$.Random.seed
  on.exit(assign(".Random.seed", state, globalenv()))
  arguments[c("rel.tolerance", "maxiter")] <- list(1e-10, 50)
  utils::capture.output(again <- do.call(resample, arguments))
  again
}

# On R's scale, which for follow-up is survival. The limits are those of observed less predicted.
rms_calibrated <- function(value) {
  table <- as.data.frame(unclass(value)[, , drop = FALSE])
  column <- function(...) unname(unlist(table[intersect(c(...), names(table))]))
  found <- list(
    predicted = column("predy", "pred", "mean.predicted"), apparent = column("calibrated.orig", "calibrated", "KM"),
    corrected = column("calibrated.corrected", "KM.corrected"), optimism = column("optimism", "mean.optimism"),
    lower = column("Lower"), upper = column("Upper"), n = column("n"), se = column("std.err") * column("KM")
  )
  known <- !is.na(found$corrected)
  if (is.null(table$KM) && sum(known) > 1) {
    join <- if (is.null(table$predy)) Hmisc::approxExtrap else approx
    risk <- attr(value, "predicted")
    error <- abs(risk - join(found$predicted[known], found$corrected[known], xout = risk, ties = mean)$y)
    found$errors <- c(mean = mean(error, na.rm = TRUE), square = mean(error^2, na.rm = TRUE))
  }
  c(Filter(length, found), rms_kept(value))
}

# The same resamples of a psm with its refits converged; or of a cph whose time.inc is not u, as they would be if it were.
rms_calibrated_right <- function(arguments) {
  fit <- arguments$fit
  if (inherits(fit, "psm")) return(rms_calibrated(rms_converged(rms::calibrate, arguments)))
  if (!inherits(fit, "cph") || isTRUE(all.equal(fit$time.inc, arguments$u))) return(NULL)
  strata <- seq_len(dim(fit$surv.summary)[2])
  arguments$fit$surv.summary[2, , 1] <- vapply(strata, function(stratum) rms::Survival(fit)(arguments$u, 0, stratum), 0)
  utils::capture.output(again <- do.call(rms::calibrate, arguments))
  rms_calibrated(again)
}

# For a psm, rms computes each prediction in two ways: once to place the cuts, and once to form the groups.
rms_regrouped <- function(value, arguments) {
  if (!inherits(arguments$fit, "psm") || !"KM" %in% colnames(value) || length(arguments$cuts) || isTRUE(arguments$bw)) return(FALSE)
  survival <- as.vector(stats::na.omit(attr(value, "predicted")))
  cuts <- quantile(c(0, 1, survival), seq(0, 1, length.out = max(length(survival) %/% attr(value, "m"), 1) + 1))
  means <- tapply(survival, findInterval(survival, cuts, rightmost.closed = TRUE), mean)
  any(survival %in% cuts) && !isTRUE(all.equal(as.vector(means), as.vector(value[, "mean.predicted"]), tolerance = 1e-6))
}

rms_fastbw <- function(value) {
  table <- value$result
  kept <- if (length(value$names.kept)) list(coef = value$coefficients, se = sqrt(diag(as.matrix(value$var))))
  c(if (length(table)) list(dropped = value$factors.deleted, statistics = table[, c(1:2, 4:5, 7)], p_values = table[, c(3, 6)]), kept)
}

rms_pentrace <- function(value) {
  list(criteria = as.matrix(value$results.all[c("df", "aic", "bic", "aic.c")]), penalty = unlist(value$penalty), df = unname(value$df))
}

# Where the risks are all the same, or some are 0 or 1.
rms_val_prob_right <- function(value, arguments) {
  if (length(value) == 19) return(list("S:z" = value[[18]], "S:p" = value[[19]]))
  if (!any(arguments[["p"]] %in% 0:1)) return(NULL)
  found <- Hmisc::somers2(arguments[["p"]], arguments[["y"]])
  list(Dxy = found[["Dxy"]], "C (ROC)" = found[["C"]])
}

# The group of each row, as groupkm cuts them.
rms_groups <- function(arguments) {
  known <- !is.na(arguments[["x"]]) & !is.na(arguments$Srv)
  x <- as.vector(arguments[["x"]])[known]
  x[abs(x) < 1e-10] <- 0
  group <- if (!is.null(arguments$cuts)) Hmisc::cut2(x, arguments$cuts)
           else if (!is.null(arguments[["g"]])) Hmisc::cut2(x, g = arguments[["g"]])
           else Hmisc::cutGn(x, m = if (is.null(arguments[["m"]])) 50 else arguments[["m"]], what = "factor")
  list(group = replace(rep(NA_real_, length(known)), known, as.integer(group)), few = any(table(group) < 2))
}

rms_grouped <- function(value) {
  lapply(list(survival = value[, "KM"], se = value[, "KM"] * value[, "std.err"], mean = value[, "x"]), unname)
}

# As risks, in increasing order.
rms_val_surv <- function(value) {
  error <- abs(value[["p"]] - value[["actual"]])
  list(observed = rev(1 - value$actualseq), errors = c(mean = mean(error), quantile(error, 0.9)), n = value[["n"]])
}
