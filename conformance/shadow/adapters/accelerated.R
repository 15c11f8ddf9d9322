accelerated_fit <- function(fit) {
  own <- seq_along(coef(fit))
  covariance <- cox_estimated(fit, fit$var[own, own])
  Filter(length, list(coef = coef(fit), se = sqrt(diag(covariance)), covariance = covariance, scale = unname(fit$scale),
                      log_scale_se = unname(sqrt(diag(fit$var))[-own]), loglik = fit$loglik, n = length(fit$linear.predictors)))
}

accelerated_facts <- function(fit, arguments) {
  if (inherits(fit, "survreg.penal")) return(list(other = "a penalised term, such as pspline, ridge or frailty"))
  if (!is.null(attr(terms(fit), "specials")$strata)) return(list(other = "a scale for each stratum"))
  c(fitting_facts(fit), list(robust = !is.null(fit$naive.var), iterations = fit$iter,
                             distribution = if (is.character(fit$dist)) fit$dist))
}

accelerated_summary <- function(summary, fit) {
  own <- seq_along(coef(fit))
  table <- unname(summary$table[, c(1, 2, ncol(summary$table) - 1:0), drop = FALSE])
  gap <- unname(0 * coef(fit))
  Filter(length, list(coef = coef(fit), se = table[own, 2] + gap, z = table[own, 3], p_value = table[own, 4],
                      log_scale = table[-own, ], likelihood_ratio = summary$chi))
}
