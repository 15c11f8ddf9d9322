# What a saved glm, lrm, coxph or cph holds, and what it predicts. `data` has no rows if the user gave none.

refuse <- function(...) stop(paste0(...), call. = FALSE)
is_cox <- function(fit) inherits(fit, c("coxph", "cph"))
is_rms <- function(fit) inherits(fit, c("lrm", "cph"))
text_of <- function(call) paste(deparse(call, 500L, backtick = TRUE), collapse = " ")
inputs_of <- function(fit) all.vars(attr(delete.response(terms(fit)), "variables"))

load_fit <- function(path) {
  fit <- readRDS(path)
  kind <- class(fit)[1]
  if (!kind %in% c("glm", "lrm", "coxph", "cph")) refuse("the file holds a ", kind, ", not a glm, lrm, coxph or cph.")
  if (is_cox(fit)) library(survival)
  if (is_rms(fit) || any(grepl("rcs(", names(coef(fit)), fixed = TRUE))) suppressMessages(library(rms))
  if (kind == "glm" && !fit$family$family %in% c("binomial", "quasibinomial"))
    refuse("the glm has the family ", fit$family$family, ". Only a binary outcome has a risk.")
  if (kind == "glm" && !is.null(fit$call$offset))
    refuse("the glm has an offset= argument. Put offset() in its formula, and fit it again.")
  if (isTRUE(fit$fail) || isFALSE(fit$converged)) refuse("the fit did not converge.")
  if (kind == "lrm" && fit$non.slopes != 1) refuse("the lrm has an ordinal outcome. Only a binary one can be imported.")
  fit
}

# One entry per variable on the right-hand side: its text, its call's name and arguments, its levels or knots.
variables_of <- function(fit) {
  terms <- delete.response(terms(fit))
  calls <- as.list(attr(terms, "variables"))[-1]
  fixed <- as.list(attr(terms, "predvars"))[-1]
  design <- fit$Design
  in_design <- cumsum(!seq_along(calls) %in% attr(terms, "offset"))
  lapply(seq_along(calls), function(i) {
    call <- calls[[i]]
    key <- if (is.call(call)) text_of(call) else as.character(call)
    found <- list(label = text_of(call), inputs = all.vars(call), kind = "")
    if (is.call(call)) found$call <- c(sub(".*::", "", text_of(call[[1]])), vapply(as.list(call)[-1], text_of, ""))
    if (i %in% attr(terms, "offset")) return(replace(found, "kind", "offset"))
    if (is_rms(fit)) {
      found$name <- design$name[in_design[i]]
      found$kind <- design$assume[in_design[i]]
      parms <- design$parms[[found$name]]
      if (found$kind %in% c("category", "strata")) found$levels <- as.character(parms) else found$parms <- parms
      return(found)
    }
    found$levels <- if (attr(terms, "dataClasses")[key] %in% "logical") c("FALSE", "TRUE") else fit$xlevels[[key]]
    if (identical(found$call[[1]], "strata")) found$kind <- "strata"
    if (identical(found$call[[1]], "rcs")) found[c("kind", "parms")] <- list("rcspline", eval(fixed[[i]]$parms))
    found
  })
}

stratum_of <- function(frame) {
  columns <- grep("^(survival::)?strata\\(", names(frame))
  if (length(columns)) do.call(paste, c(frame[columns], sep = ", "))
}

# The fit's linear predictor as the only term of a Cox model, whose baseline is then the fit's. It is built from what
# the fit kept, so that other data cannot take the place of those that it was fitted to.
cox_on_lp <- function(fit, data) {
  rows <- list(y = fit[["y"]], lp = fit$linear.predictors, stratum = fit$strata, weight = fit$weights)
  stratified <- Filter(function(variable) variable$kind == "strata", variables_of(fit))
  if (is.null(rows$y) || (length(stratified) && is.null(rows$stratum))) {
    if (is.null(fit[["model"]]) && !nrow(data))
      refuse("the fit did not keep what its baseline needs. Give the rows that it was fitted to with --data, ",
             "or fit it with x = TRUE, y = TRUE.")
    frame <- if (is.null(fit[["model"]])) model.frame(formula(fit), data, na.action = na.omit) else fit[["model"]]
    rows$y <- if (is_rms(fit)) model.response(frame) else aeqSurv(model.response(frame))
    if (length(stratified) && is.null(rows$stratum)) rows$stratum <- stratum_of(frame)
  }
  other_rows <- "these are not the rows that the model was fitted to, in their order. Its baseline needs those."
  if (NROW(rows$y) != length(rows$lp)) refuse(other_rows)
  rows$stratum <- factor(if (length(stratified)) rows$stratum else rep("all", length(rows$lp)))
  if (is.null(rows$weight)) rows$weight <- rep(1, length(rows$lp))
  formula <- if (nlevels(rows$stratum) > 1) y ~ lp + strata(stratum) else y ~ lp
  same <- coxph(formula, rows, weights = weight, ties = fit$method, init = 1, robust = FALSE,
                control = coxph.control(iter.max = 0, timefix = FALSE), model = TRUE)
  if (!isTRUE(all.equal(same$loglik[2], fit$loglik[[2]]))) refuse(other_rows)
  same$labels <- levels(rows$stratum)
  same
}

# By R's label of the stratum: the cumulative hazard where the linear predictor is 0.
baselines_of <- function(fit, data) {
  if (is_rms(fit) && is.null(fit[["y"]]) && !is.null(fit[["surv"]])) {
    listed <- function(x) if (is.list(x)) x else list(all = x)
    return(Map(function(time, surv) list(time = time, hazard = -log(surv)), listed(fit$time), listed(fit$surv)))
  }
  same <- cox_on_lp(fit, data)
  curves <- survfit(same, data.frame(lp = 0), se.fit = FALSE)
  stratum <- rep(seq_along(same$labels), if (is.null(curves$strata)) length(curves$time) else curves$strata)
  setNames(split(data.frame(time = curves$time, hazard = c(curves$cumhaz)), stratum), same$labels)
}

# The columns of the rows that a fit with collinear terms learnt from, or NULL if they are not to be had.
learnt_from <- function(fit, data) {
  if (!anyNA(coef(fit)) || is_rms(fit)) return(NULL)
  kept <- !is.null(fit[["x"]]) || !is.null(fit[["model"]])
  if (!kept && !nrow(data)) return(NULL)
  x <- if (kept) model.matrix(fit) else model.matrix(fit, data = model.frame(formula(fit), data, xlev = fit$xlevels))
  if (nrow(x) != length(fit$linear.predictors)) return(NULL)
  if (!is_cox(fit)) return(list(x = unname(x[fit$prior.weights > 0, , drop = FALSE])))
  same <- cox_on_lp(fit, data)
  stratum <- if (length(same$labels) > 1) as.integer(same$model[["strata(stratum)"]]) else rep(1L, same$n)
  list(x = unname(x[, , drop = FALSE]), time = unname(same$y[, "time"]), event = unname(same$y[, "status"] == 1),
       stratum = same$labels[stratum])
}

describe_fit <- function(fit, data) {
  coef <- coef(fit)
  centre <- if (is_rms(fit)) fit$center else sum(fit$means * coef, na.rm = TRUE)
  kept <- if (is.data.frame(fit[["data"]]) && all(inputs_of(fit) %in% names(fit[["data"]]))) fit[["data"]][inputs_of(fit)]
  list(kind = class(fit)[1], coef = coef, covariance = unname(as.matrix(vcov(fit))), variables = variables_of(fit),
       link = if (is_rms(fit)) "logit" else fit$family$link, means = fit$means, kept = kept,
       learnt_from = learnt_from(fit, data),
       centre = if (is_cox(fit)) centre, baselines = if (is_cox(fit)) baselines_of(fit, data))
}

# The linear predictor, and the risk at each horizon, by the package's own methods wherever the fit allows.
predictions_of <- function(fit, data, horizons, most) {
  rows <- head(data[complete.cases(data[inputs_of(fit)]), , drop = FALSE], most)
  if (!is_cox(fit)) {
    risk <- predict(fit, rows, type = if (is_rms(fit)) "fitted" else "response")
    return(list(lp = unname(predict(fit, rows)), risk = unname(risk)))
  }
  row_by_row <- function(risk_of) t(vapply(seq_len(nrow(rows)), risk_of, horizons))
  at_horizons <- function(curve) 1 - c(summary(curve, times = horizons, extend = TRUE)$surv)
  if (is_rms(fit)) {
    lp <- unname(predict(fit, rows))
    if (!is.null(fit[["surv"]]) || (!is.null(fit[["x"]]) && !is.null(fit[["y"]])))
      return(list(lp = lp, risk = row_by_row(function(i) {
        1 - c(survest(fit, rows[i, , drop = FALSE], times = horizons, conf.int = FALSE)$surv)
      })))
    stratum <- attr(predict(fit, rows, type = "x"), "strata")
  } else {
    frame <- model.frame(delete.response(terms(fit)), rows, xlev = fit$xlevels)
    x <- model.matrix(fit, data = rows)
    lp <- c(sweep(x, 2, fit$means) %*% replace(coef(fit), is.na(coef(fit)), 0))
    if (!is.null(model.offset(frame))) lp <- lp + model.offset(frame)
    if (!is.null(fit[["model"]]) || (!is.null(fit[["x"]]) && is.null(model.offset(frame))))
      return(list(lp = lp, risk = row_by_row(function(i) {
        at_horizons(survfit(fit, rows[i, , drop = FALSE], se.fit = FALSE))
      })))
    stratum <- stratum_of(frame)
  }
  same <- cox_on_lp(fit, data)
  list(lp = lp, risk = row_by_row(function(i) {
    row <- data.frame(lp = lp[i], stratum = if (is.null(stratum)) "all" else as.character(stratum[i]))
    at_horizons(survfit(same, row, se.fit = FALSE))
  }))
}
