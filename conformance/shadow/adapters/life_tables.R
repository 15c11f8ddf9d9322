# A curve's columns, as a fit or its summary has them. R's values where an estimate has no error are left out.
survfit_columns <- function(x, se, counts = TRUE) {
  if (!is.null(x$pstate)) return(survfit_of_causes(x, counts))
  error <- function(values, none) if (length(values)) as.vector(replace(values, none, NA))
  if (!counts) {
    none <- x$cumhaz == 0 | x$surv == 0
    return(Filter(length, list(time = rep(x$time, NCOL(x$surv)), survival = c(x$surv), cumulative_hazard = c(x$cumhaz),
                               se = error(se, x$surv == 0), lower = error(x$lower, none), upper = error(x$upper, none))))
  }
  # Some scales give no limits before the first event, and others give 1.
  limit <- function(values) if (length(values)) error(replace(values, x$surv == 1, 1), x$surv == 0)
  Filter(Negate(is.null), list(time = x$time, at_risk = x$n.risk, events = x$n.event, censored = x$n.censor, survival = x$surv,
                               se = error(se, x$surv == 0), lower = limit(x$lower), upper = limit(x$upper)))
}

# A column for each cause that occurs.
survfit_of_causes <- function(x, counts) {
  causes <- survfit_causes(x)
  of <- function(values) if (length(values)) unname(matrix(values, ncol = length(x$states))[, causes, drop = FALSE])
  risk <- of(x$pstate)
  limit <- function(values) if (length(values)) ifelse(risk == 0 | of(x$std.err) < 1e-12, risk, of(values))
  Filter(Negate(is.null), list(time = x$time, at_risk = matrix(x$n.risk, ncol = length(x$states))[, 1], events = of(x$n.event),
                               risk = risk, se = of(x$std.err), lower = limit(x$lower), upper = limit(x$upper)))
}

survfit_causes <- function(x) which(x$states %in% colnames(x$transitions)[colSums(x$transitions) > 0])

# The table that print shows, with a row for each curve.
survfit_table <- function(table, counts = TRUE) {
  if (is.null(table)) return(NULL)
  table <- rbind(table)
  pick <- function(pattern) if (length(at <- grep(pattern, colnames(table)))) unname(table[, at])
  medians <- list(median = pick("^median$"), median_lower = pick("LCL$"), median_upper = pick("UCL$"))
  Filter(length, c(medians, if (counts) list(n = pick("^records$"), mean = pick("^rmean$"), mean_se = pick("^se.rmean"))))
}

survfit_fit <- function(fit) {
  counts <- !inherits(fit, "survfitcox")
  se <- if (isFALSE(fit$logse)) fit$std.err else fit$std.err * fit$surv
  if (!is.null(fit$pstate)) return(if (length(dim(fit$pstate)) == 2) survfit_of_causes(fit) else list())
  if (!length(fit$time)) return(list())
  c(survfit_columns(fit, se, counts), if (counts) list(cumulative_hazard = fit$cumhaz),
    if (length(c(fit$influence.surv, fit$influence.chaz))) list(by_row = TRUE),
    survfit_table(summary(fit, rmean = "none")$table, counts))
}

survfit_facts <- function(fit, arguments) {
  own <- get0("Surv", c(environment(arguments[["formula"]]), globalenv())[[1]], "function", ifnotfound = survival::Surv)
  list(masked = !isNamespace(environment(own)),
       causes = if (!is.null(fit$states)) fit$states[survfit_causes(fit)],
       multistate = !is.null(fit$states) && any(fit$transitions[-1, ] > 0))
}

survfit_summary <- function(summary, arguments) {
  fit <- arguments[["object"]]
  times <- arguments[["times"]]
  counts <- !inherits(fit, "survfitcox")
  if (!is.null(fit$states)) {
    if (length(dim(fit$pstate)) != 2 || is.data.frame(summary)) return(list())
    summary[c("states", "transitions")] <- unclass(fit)[c("states", "transitions")]
  }
  found <- survfit_columns(summary, summary$std.err, counts)
  # Between its own times R takes the number at risk from the next of them, and its counts need times that rise.
  if (!is.null(times) && grepl("counting", paste(fit$type, ""))) found$at_risk <- NULL
  if (is.unsorted(times, strictly = TRUE) || isFALSE(arguments[["dosum"]])) found$events <- found$censored <- NULL
  if (is.null(fit$states)) c(found, survfit_table(summary$table, counts))
  else c(found, if ("rmean" %in% colnames(summary$table)) list(mean = matrix(summary$table[, "rmean"], ncol = length(fit$states))[, survfit_causes(fit)]))
}

survfit_summary_right <- function(summary, arguments) {
  fit <- survfit_rescaled(arguments$object)
  if (is.null(fit)) return(survfit_right(summary, arguments$object))
  survfit_summary(do.call(base::summary, replace(arguments, "object", list(fit))), arguments)
}

# survfit raises the baseline survival to a power, and that baseline may have rounded to 1.
survfit_right <- function(x, fit = x) {
  if (!inherits(fit, "survfitcox") || is.null(x$surv) || max(abs(fit$surv - exp(-fit$cumhaz)), 0) < 1e-11) return(NULL)
  mended <- function(x) {
    x$surv <- exp(-x$cumhaz)
    if (length(x$lower)) x[c("lower", "upper")] <- survival:::survfit_confint(x$surv, x$std.chaz, TRUE, fit$conf.type, fit$conf.int)
    x
  }
  c(survfit_columns(mended(x), exp(-x$cumhaz) * x$std.chaz, FALSE), survfit_table(summary(mended(fit), rmean = "none")$table, FALSE))
}

# The curves with their errors on the scale that these are on, or NULL if survfit has that right.
survfit_rescaled <- function(fit) {
  if (class(fit)[1] != "survfit" || is.null(fit$std.chaz) || is.null(fit$std.err)) return(NULL)
  of_hazard <- all(fit$std.err == fit$std.chaz, na.rm = TRUE) && isTRUE(all.equal(fit$surv, exp(-fit$cumhaz), tolerance = 1e-12))
  # Greenwood's error of the logarithm is at least that of the hazard.
  of_curve <- !of_hazard && any(fit$std.err < fit$std.chaz * (1 - 1e-9), na.rm = TRUE)
  if (!(if (fit$logse) of_curve else of_hazard)) return(NULL)
  fit$logse <- of_hazard
  if (length(fit$lower)) fit[c("lower", "upper")] <- survival:::survfit_confint(fit$surv, fit$std.err, fit$logse, fit$conf.type, fit$conf.int)
  fit
}

survfit_fit_right <- function(fit) if (!is.null(fit <- survfit_rescaled(fit))) survfit_fit(fit)

survfit_quantiles <- function(value) {
  lapply(if (is.list(value)) value else list(quantile = value), function(x) as.vector(aperm(as.array(x))))
}

survfit_quantiles_right <- function(arguments) {
  fit <- survfit_rescaled(arguments[["x"]])
  if (!is.null(fit)) survfit_quantiles(do.call(quantile, replace(arguments, "x", list(fit))))
}
