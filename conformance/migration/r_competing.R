# What a saved CSC, FGR or crr holds, and what it predicts. It builds on r_model.R.

is_cause_specific <- function(fit) inherits(fit, "CauseSpecificCox")
is_competing <- function(fit) inherits(fit, c("CauseSpecificCox", "FGR", "crr"))
crr_of <- function(fit) if (inherits(fit, "FGR")) fit$crrFit else fit

checked_competing <- function(fit) {
  if (!inherits(fit, "crr")) suppressMessages({library(survival); library(prodlim); library(riskRegression)})
  if (is_cause_specific(fit)) {
    if (fit$surv.type != "hazard") refuse('the CSC has surv.type = "survival". Fit it with a hazard for each cause.')
    fit$models <- lapply(fit$models, checked_fit)
    return(fit)
  }
  loadNamespace("cmprsk")
  inner <- crr_of(fit)
  if (!isTRUE(inner$converged)) refuse("the fit did not converge.")
  if (any(inner$tfs != 0)) refuse("the fit has effects that vary with time (cov2), which a model file cannot hold.")
  if (inherits(fit, "crr") && any(names(inner$coef) == paste0(deparse(inner$call$cov1)[1], seq_along(inner$coef))))
    refuse("the columns of cov1 have no names. Name them as the data do, or build cov1 with model.matrix().")
  fit
}

# The columns that a fit reads. A crr knows only the names of its coefficients.
columns_of <- function(fit) {
  if (is_cause_specific(fit)) return(unique(unlist(lapply(fit$models, function(model) all.vars(formula(model)[-2])))))
  if (inherits(fit, "crr")) names(fit$coef) else all.vars(if (inherits(fit, "FGR")) fit$terms else formula(fit))
}

describe_competing <- function(fit, data) {
  if (is_cause_specific(fit)) {
    own <- as.data.frame(fit$models[[1]]$call$data)
    kept <- own[intersect(names(own), columns_of(fit))]
    return(list(kind = "CSC", causes = setNames(lapply(fit$models, describe_fit, own), fit$causes),
                kept = if (length(kept)) kept))
  }
  inner <- crr_of(fit)
  if (inherits(fit, "FGR") && !nrow(data) && !identical(names(inner$coef), attr(fit$terms, "term.labels")))
    refuse("an FGR does not keep the levels of its factors. Give the rows that it was fitted to with --data.")
  list(kind = class(fit)[1], coef = inner$coef, covariance = unname(inner$var), kept = NULL, time = inner$uftime,
       hazard = cumsum(inner$bfitj), end = max(inner$uftime, if (inherits(fit, "FGR")) fit$response[, "time"]))
}

# The column that model.matrix would have given this name: a product of columns, calls, and levels of either.
column_named <- function(name, data) {
  value_of <- function(text) if (text %in% names(data)) data[[text]] else
    tryCatch(eval(str2lang(text), data, baseenv()), error = function(error) NULL)
  part_of <- function(text) {
    if (is.numeric(whole <- value_of(text)) || is.logical(whole)) return(as.numeric(whole))
    for (end in rev(seq_len(nchar(text) - 1))) {
      labels <- value_of(substring(text, 1, end))
      if (is.factor(labels) || is.character(labels) || is.logical(labels))
        return(as.numeric(as.character(labels) == substring(text, end + 1)))
    }
    refuse("the data have nothing that gives the term ", text, ".")
  }
  Reduce(`*`, lapply(if (name %in% names(data)) name else strsplit(name, ":", fixed = TRUE)[[1]], part_of))
}

competing_predictions <- function(fit, data, horizons, picked, relearns) {
  rows <- data[picked, , drop = FALSE]
  if (is_cause_specific(fit)) {
    if (relearns) refuse("some of its terms learn from the rows that they are given. Compute them as columns.")
    risks <- lapply(fit$causes, function(cause) predictRisk(fit, rows, horizons, cause = cause))
    return(list(lp = predictors_of(fit$models[[1]], rows)$lp, risk = do.call(cbind, risks)))
  }
  inner <- crr_of(fit)
  x <- matrix(sapply(names(inner$coef), column_named, data), nrow(data))[picked, , drop = FALSE]
  if (inherits(fit, "FGR")) {
    # It finds a factor's levels in the rows that it is given.
    complete <- which(complete.cases(data[all.vars(delete.response(fit$terms))]))
    risk <- predictRisk(fit, data[complete, , drop = FALSE], horizons)[match(picked, complete), , drop = FALSE]
  } else {
    curves <- predict(inner, x)
    risk <- t(curves[findInterval(horizons, curves[, 1]), -1, drop = FALSE])
  }
  list(lp = c(x %*% inner$coef), risk = risk)
}
