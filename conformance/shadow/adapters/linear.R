# All that a glm holds and prints.
linear_glm <- function(fit) {
  list(coef = coef(fit), se = sqrt(diag(vcov(fit))), covariance = vcov(fit), deviance = c(fit$null.deviance, fit$deviance),
       df = c(fit$df.null, fit$df.residual), loglik = as.numeric(logLik(fit)), aic = fit$aic, fitted = unname(fit$fitted.values[fit$prior.weights > 0]))
}

# The same where glm rounds its weights, or where they make it run away.
linear_glm_right <- function(fit) {
  if (fit$family$family != "binomial" || all(fit$prior.weights == 1)) return(NULL)
  if (ran_away <- max(abs(coef(fit)), 0, na.rm = TRUE) > 1e10) {
    x <- model.matrix(fit)
    for (again in 1:2) {
      start <- if (again == 1) numeric(ncol(x)) else replace(coef(fit), is.na(coef(fit)), 0)
      found <- glm.fit(x, fit$y, fit$prior.weights, start, offset = fit$offset, family = fit$family,
                       control = list(epsilon = 1e-14, maxit = 100), intercept = attr(terms(fit), "intercept") > 0)
      fit[names(found)] <- found
    }
  }
  right <- if (ran_away) linear_glm(fit) else list()
  if (all(fit$y %in% 0:1) && any(fit$prior.weights %% 1 != 0))
    right[c("loglik", "aic")] <- list(-fit$deviance / 2, fit$deviance + 2 * fit$rank)
  right
}

linear_facts <- function(fit) {
  outcome <- model.response(model.frame(fit))
  c(fitting_facts(fit), list(
    family = c(family(fit)$family, family(fit)$link), levels = levels(outcome),
    iterations = if (!is.null(fit$control) && !identical(fit$control[1:2], glm.control()[1:2])) fit$iter,
    ran_away = max(abs(coef(fit)), 0, na.rm = TRUE) > 1e10
  ))
}
