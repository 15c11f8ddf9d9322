reclassification_quantities <- function(result, of_fits) {
  columns <- c(estimate = "Estimate", se = "Std.Error", lower = "Lower", upper = "Upper")
  found <- lapply(columns[columns %in% names(result$nri)], function(name) result$nri[[name]])
  found$moves <- c(sum(result$up), sum(result$down))
  if (!is.null(result$rtab)) found$tables <- c(result$rtab, result$rtab.case, result$rtab.ctrl)
  if (of_fits) found$risks <- unname(c(result$p.std, result$p.new))
  found
}

# The follow-up that nricens works on.
reclassification_outcome <- function(arguments) {
  own <- arguments$mdl.std$y
  list(time = if (is.null(arguments$time)) own[, 1] else arguments$time, event = if (is.null(arguments$event)) own[, 2] else arguments$event)
}

# The defect that Python does not follow, if the call meets one.
reclassification_defect <- function(arguments) {
  time <- reclassification_outcome(arguments)$time
  if (inherits(arguments$mdl.std, "survreg")) "survreg"
  else if (any(time == arguments$t0) && any(time != arguments$t0 & abs(time - arguments$t0) < 1e-9 * arguments$t0)) "rounding"
}

reclassification_facts <- function(arguments) {
  list(defect = reclassification_defect(arguments), cut_off = max(reclassification_outcome(arguments)$time) <= arguments$t0)
}

reclassification_right <- function(result, arguments) {
  if (is.null(defect <- reclassification_defect(arguments))) return(NULL)
  outcome <- reclassification_outcome(arguments)
  outcome$time[abs(outcome$time - arguments$t0) < 1e-9 * arguments$t0] <- arguments$t0
  risks <- if (defect == "survreg") lapply(arguments[c("mdl.std", "mdl.new")], nricens::get.risk.survreg, arguments$t0) else result[c("p.std", "p.new")]
  options <- arguments[intersect(names(arguments), c("t0", "updown", "cut", "point.method"))]
  given <- c(outcome, setNames(risks, c("p.std", "p.new")), options, niter = 0, msg = FALSE)
  utils::capture.output(again <- do.call(nricens::nricens, given))
  reclassification_quantities(again, defect == "survreg")
}

# Each row's risk from the steps of its own stratum's baseline.
reclassification_cox_risk <- function(fit, horizon) {
  baseline <- survival::basehaz(fit)
  reached <- baseline$hazard * (baseline$time <= horizon)
  hazard <- max(reached)
  if (!is.null(baseline$strata)) {
    own <- survival::strata(model.frame(fit)[survival::untangle.specials(terms(fit), "strata")$vars], shortlabel = TRUE)
    hazard <- tapply(reached, baseline$strata, max)[as.integer(own)]
  }
  as.vector(1 - exp(-hazard * exp(fit$linear.predictors)))
}
