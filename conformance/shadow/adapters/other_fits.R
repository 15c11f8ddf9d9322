# polr's estimates in our order, with the thresholds first.
other_polr <- function(fit, estimates = c(fit$zeta, fit$coefficients), covariance = other_polr_covariance(fit)) {
  c(list(coef = estimates), if (!is.null(covariance)) list(se = sqrt(diag(covariance))))
}

other_polr_covariance <- function(fit) {
  names <- names(c(fit$zeta, fit$coefficients))
  if (!is.null(fit$Hessian)) vcov(fit)[names, names]
}

# The same at the maximum, by Newton's method with exact derivatives from where polr stopped.
other_polr_right <- function(fit, has_errors = !is.null(fit$Hessian)) {
  if (is.null(frame <- fit$model) || fit$method != "logistic") return(NULL)
  x <- model.matrix(fit$terms, frame, fit$contrasts)[, names(fit$coefficients), drop = FALSE]
  level <- as.integer(model.response(frame))
  weights <- if (is.null(model.weights(frame))) 1 else model.weights(frame)
  offset <- if (is.null(model.offset(frame))) 0 else model.offset(frame)
  estimates <- c(fit$zeta, fit$coefficients)
  side <- function(at) {
    design <- cbind(outer(at, seq_along(fit$zeta), "=="), -x)
    eta <- ifelse(at < 1, -Inf, ifelse(at > length(fit$zeta), Inf, design %*% estimates - offset))
    list(chance = plogis(eta), slope = design * dlogis(eta), bend = design * (1 - 2 * plogis(eta)))
  }
  for (again in 1:8) {
    upper <- side(level)
    lower <- side(level - 1)
    chance <- upper$chance - lower$chance
    score <- (upper$slope - lower$slope) / chance
    information <- crossprod(score, weights * score) - crossprod(upper$slope, weights / chance * upper$bend) +
      crossprod(lower$slope, weights / chance * lower$bend)
    covariance <- tryCatch(solve(information, tol = 0), error = function(e) NULL)
    if (is.null(covariance)) return(NULL)
    estimates <- estimates + c(covariance %*% colSums(weights * score))
  }
  other_polr(fit, estimates, if (has_errors) unname(covariance))
}

other_logistf <- function(fit) {
  list(coef = coef(fit), se = sqrt(diag(fit$var)), p_value = fit$prob, lower = fit$ci.lower, upper = fit$ci.upper,
       statistic = unname(2 * (fit$loglik["full"] - fit$loglik["null"])))
}

other_rma <- function(fit) {
  c(list(estimate = c(fit$beta), se = fit$se, p_value = fit$pval, lower = fit$ci.lb, upper = fit$ci.ub,
         tau_squared = fit$tau2, i_squared = fit$I2 / 100, heterogeneity_test = c(fit$QE, fit$QEp)),
    if (!fit$int.only) list(moderator_test = c(fit$QM, fit$QMp)))
}

other_logistf_stopped <- function(fit, arguments) {
  most <- if (is.null(arguments$plcontrol)) logistf::logistpl.control()$maxit else arguments$plcontrol$maxit
  any(fit$iter >= fit$control$maxit, fit$pl.iter[, 1:2] >= most, fit$pl.iter[, 3] >= fit$control$maxit)
}
