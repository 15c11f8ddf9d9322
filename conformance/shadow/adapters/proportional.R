# The kind of a fit of coxph that Python does not have, if it is one.
cox_other <- function(fit) {
  if (inherits(fit, "coxphms")) "a multistate model"
  else if (inherits(fit, "coxph.penal")) "a penalised term, such as pspline, ridge or frailty"
  else if (!is.null(attr(terms(fit), "specials")$tt)) "a term in `tt`"
}

cox_control <- function(arguments) {
  dots <- arguments[!names(arguments) %in% names(formals(survival::coxph))]
  do.call(survival::coxph.control, if (is.null(arguments[["control"]])) dots else arguments[["control"]])
}

cox_facts <- function(fit, arguments) {
  if (!is.null(other <- cox_other(fit))) return(list(other = other))
  control <- cox_control(arguments)
  usual <- survival::coxph.control()
  c(fitting_facts(fit), list(
    ties = if (fit$method %in% c("efron", "breslow")) fit$method else "exact",
    robust = !is.null(fit$naive.var), limit = control$iter.max, timefix = control$timefix,
    iterations = fit$iter[1], own_rule = control$eps != usual$eps,
    ran_out = control$iter.max >= usual$iter.max && isTRUE(fit$iter[1] >= control$iter.max),
    centred = !"nocenter" %in% names(arguments) || setequal(arguments[["nocenter"]], -1:1)
  ))
}

# R gives an aliased term a variance of 0.
cox_estimated <- function(fit, covariance = fit$var) {
  gap <- unname(0 * coef(fit))
  unname(as.matrix(covariance)) + outer(gap, gap)
}

cox_fit <- function(fit) {
  if (!is.null(cox_other(fit))) return(list())
  loglik <- list(loglik = fit$loglik[length(fit$loglik)], n = c(fit$n, fit$nevent))
  if (!length(coef(fit))) return(loglik)
  covariance <- cox_estimated(fit)
  c(list(coef = coef(fit), se = sqrt(diag(covariance)), covariance = covariance), loglik,
    list(tests = c(2 * diff(fit$loglik), fit$wald.test, fit$score), concordance = fit$concordance[c("concordance", "std")]))
}

# The fit with a tie wherever its linear predictors are equal but for rounding error, or NULL if they all are tied.
cox_tied <- function(fit) {
  values <- sort(unique(fit$linear.predictors))
  opens <- c(TRUE, diff(values) > 1e-13 * max(abs(values), 0))
  if (all(opens) || !is.null(cox_other(fit))) return(NULL)
  fit$linear.predictors[] <- values[opens][cumsum(opens)][match(fit$linear.predictors, values)]
  fit
}

cox_concordance_right <- function(fit) {
  if (is.null(fit$concordance) || is.null(tied <- cox_tied(fit))) return(NULL)
  patient <- if (!is.null(fit$naive.var) && is.null(fit$call$cluster)) model.frame(fit)[["(id)"]]
  found <- survival::concordance(tied, cluster = patient)
  list(concordance = c(concordance = found$concordance, std = sqrt(found$var)))
}

cox_summary <- function(summary, fit) {
  if (!inherits(summary, "summary.coxph")) return(cox_fit(fit)["loglik"])
  table <- summary$coefficients
  gap <- 0 * table[, "coef"]
  tests <- rbind(summary$logtest, summary$waldtest, summary$sctest, summary$robscore)
  # The summary has rounded the Wald statistic.
  tests[2, "test"] <- fit$wald.test
  Filter(length, list(
    coef = table[, "coef"], se = table[, ncol(table) - 2] + gap, z = table[, "z"], p_value = table[, ncol(table)],
    naive_se = if (summary$used.robust) table[, "se(coef)"] + gap, ratio = table[, "exp(coef)"],
    lower = summary$conf.int[, 3], upper = summary$conf.int[, 4], tests = unname(tests[1:3, ]),
    robust_score = unname(summary$robscore), concordance = summary$concordance, r_squared = summary$rsq["rsq"]
  ))
}

cox_predicted <- function(value) if (is.list(value)) list(predicted = value$fit, se = value$se.fit) else list(predicted = value)

# Where the columns of treatment contrasts stand when those of a fit's other contrasts are at their means, or at 0.
cox_references <- function(fit) {
  if (is.null(fitting_coding(fit, names(coef(fit))))) return(NULL)
  model <- delete.response(terms(fit))
  frame <- fitting_invented(model, fit$xlevels, 50 * length(coef(fit)) + 100)
  coded <- fit$contrasts[intersect(names(fit$contrasts), names(frame))]
  own <- model.matrix(model, frame, coded)
  at <- match(names(coef(fit)), colnames(own))
  change <- qr.coef(qr(own[, c(1, at)]), model.matrix(model, frame, lapply(coded, function(one) "contr.treatment"))[, at])
  list(sample = as.vector(c(1, fit$means) %*% change), zero = as.vector(as.matrix(change)[1, ]))
}

# Predictions with any offset in its place, and with none for a row that the fit's own rows say nothing about.
cox_predicted_right <- function(value, arguments) {
  fit <- arguments[["object"]]
  rows <- arguments[["newdata"]]
  found <- cox_predicted(value)
  offset <- !is.null(attr(terms(fit), "offset"))
  if (is.null(rows) || !is.null(cox_other(fit)) || !offset && !anyNA(coef(fit))) return(NULL)
  frame <- model.frame(delete.response(terms(fit)), rows, xlev = fit$xlevels, na.action = na.pass)
  if (nrow(frame) != NROW(found$predicted)) return(NULL)
  kind <- match.arg(arguments[["type"]], c("lp", "risk", "expected", "terms", "survival"))
  if (offset && kind %in% c("expected", "survival")) {
    eta <- predict(fit, rows, reference = "sample")
    share <- exp(eta) / (exp(eta - model.offset(frame)) + model.offset(frame))
    found$predicted <- if (kind == "expected") found$predicted * share else found$predicted^share
  }
  if (anyNA(coef(fit))) found <- lapply(found, `+`, ifelse(cox_unseen(fit, frame), NA, 0))
  found
}

# The rows whose columns and stratum are no combination of those that were fitted.
cox_unseen <- function(fit, frame) {
  columns <- function(frame) model.matrix(delete.response(terms(fit)), frame, fit$contrasts)
  old <- columns(model.frame(fit))
  size <- pmax(apply(abs(old), 2, max), 1e-300)
  new <- t(columns(frame)) / size
  gaps <- colSums(is.na(new)) > 0
  new[is.na(new)] <- 0
  !gaps & colSums(abs(qr.resid(qr(t(unique(old)) / size), new))) > 1e-6
}
