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
  if (inherits(fit, "mlm")) stop("it has several outcomes")
  c(fitting_facts(fit), list(
    family = c(family(fit)$family, family(fit)$link), levels = levels(outcome),
    shares = is.numeric(outcome) && NCOL(outcome) == 1 && !all(outcome %in% 0:1),
    iterations = if (!is.null(fit$control) && !identical(fit$control[1:2], glm.control()[1:2])) fit$iter,
    ran_away = max(abs(coef(fit)), 0, na.rm = TRUE) > 1e10
  ))
}

linear_lm <- function(fit) {
  used <- if (is.null(fit$weights)) TRUE else fit$weights > 0
  found <- list(coef = coef(fit), se = sqrt(diag(vcov(fit))), covariance = vcov(fit), deviance = deviance(fit), df = fit$df.residual,
                loglik = as.numeric(logLik(fit)), aic = AIC(fit), fitted = unname(fit$fitted.values[used]))
  # A fit through every row has only rounding error left.
  if (fit$df.residual) found else found[c("coef", "df", "fitted")]
}

# What glm's rounding of weights takes from its AIC.
linear_aic_gap <- function(fit) {
  right <- if (inherits(fit, "glm")) linear_glm_right(fit)$aic
  if (is.null(right)) 0 else right - fit$aic
}

# A summary's table, with a place for each collinear term.
linear_coefficients <- function(summary) {
  table <- summary$coefficients[match(seq_along(summary$aliased), which(!summary$aliased)), , drop = FALSE]
  lapply(c(estimate = 1, se = 2, statistic = 3, p_value = 4), function(column) setNames(table[, column], names(summary$aliased)))
}

linear_summary <- function(value) {
  c(linear_coefficients(value),
    list(sigma = value$sigma, r_squared = value$r.squared, adjusted_r_squared = value$adj.r.squared, df = value$df[2]),
    if (!is.null(f <- unname(value$fstatistic))) list(f = f[1], f_df = f[2], f_p_value = pf(f[1], f[2], f[3], lower.tail = FALSE)))
}

linear_as_table <- function(rows) if (is.list(rows) && !is.data.frame(rows)) list(newdata = data.frame(rows, check.names = FALSE))

linear_predicted <- function(value) {
  found <- if (is.list(value)) value$fit else value
  c(if (is.matrix(found)) list(predicted = unname(found[, 1]), lower = unname(found[, 2]), upper = unname(found[, 3])) else list(predicted = unname(found)),
    if (is.list(value)) list(se = unname(value$se.fit)))
}

# The data that a fit's call names, or else the place of its variables.
linear_data <- function(fit) {
  place <- environment(terms(fit))
  if (!is.null(fit[["data"]])) fit[["data"]] else if (is.null(fit$call$data)) place else eval(fit$call$data, place)
}

# A variable of a formula, with all that it learnt from the fit's data written out.
linear_learnt <- function(code, data, place) {
  if (!is.call(code)) return(code)
  name <- sub(".*::", "", deparse(code[[1]])[1])
  if (name %in% c("mean", "median", "sd", "min", "max", "range", "quantile")) return(eval(code, data, place))
  for (i in seq_along(code)[-1]) if (is.call(code[[i]])) code[[i]] <- linear_learnt(code[[i]], data, place)
  if (name == "cut") {
    code <- match.call(cut.default, code)
    if (length(n <- eval(code$breaks, data, place)) == 1) {
      ends <- range(eval(code$x, data, place), na.rm = TRUE)
      code$breaks <- seq(ends[1], ends[2], length.out = n + 1) + c(-1, numeric(n - 1), 1) * diff(ends) / 1000
    }
  }
  if (name %in% c("scale", "ns", "bs", "poly")) makepredictcall(eval(code, data, place), code) else code
}

linear_learns <- function(fit) {
  any(c("mean", "median", "sd", "min", "max", "range", "quantile", "cut", "scale", "ns", "bs", "poly") %in% all.names(terms(fit)[[3]]))
}

# The prediction if no term learns from the new rows, and none is made for a cell that the fit never saw.
linear_predicted_right <- function(value, arguments) {
  fit <- arguments$object
  if (is.null(arguments$newdata)) return(NULL)
  if (learns <- linear_learns(fit)) try(silent = TRUE, {
    attr(fit$terms, "predvars") <- linear_learnt(attr(fit$terms, "predvars"), linear_data(fit), environment(fit$terms))
    value <- do.call(predict, replace(arguments, "object", list(fit)))
  })
  if (!anyNA(coef(fit))) return(if (learns) linear_predicted(value))
  lapply(linear_predicted(value), replace, is.na(predict.lm(fit, arguments$newdata, rankdeficient = "NA")), NA)
}

linear_limits <- function(value) list(lower = rbind(value)[, 1], upper = rbind(value)[, 2])

# The places among the coefficients of those that `parm` chose.
linear_chosen <- function(arguments) {
  names <- names(coef(arguments$object))
  list(chosen = if (!is.null(arguments$parm)) unname(setNames(seq_along(names), names)[arguments$parm]) - 1)
}
