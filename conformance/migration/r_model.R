# What a saved glm, lrm, coxph or cph holds, and what it predicts. `data` has no rows if the user gave none.

refuse <- function(...) stop(paste0(...), call. = FALSE)
is_cox <- function(fit) inherits(fit, c("coxph", "cph"))
is_rms <- function(fit) inherits(fit, c("lrm", "cph"))
text_of <- function(call) paste(deparse(call, 500L, backtick = TRUE), collapse = " ")
name_of <- function(call) if (is.call(call)) sub(".*::", "", text_of(call[[1]])) else ""

load_fit <- function(path) {
  fit <- readRDS(path)
  if (is_competing(fit)) checked_competing(fit) else checked_fit(fit)
}

checked_fit <- function(fit) {
  kind <- class(fit)[1]
  if (!kind %in% c("glm", "lrm", "coxph", "cph"))
    refuse("the file holds a ", kind, ", not a glm, lrm, coxph, cph, CSC, FGR or crr.")
  if (is_cox(fit)) library(survival)
  library(splines)
  called <- all.names(formula(fit))
  if (is_rms(fit) || any(c("rcs", "pol", "lsp", "%ia%") %in% called)) suppressMessages(library(rms))
  if (kind == "glm" && !fit$family$family %in% c("binomial", "quasibinomial"))
    refuse("the glm has the family ", fit$family$family, ". Only a binary outcome has a risk.")
  if (kind == "glm" && !is.null(fit$call$offset))
    refuse("the glm has an offset= argument. Put offset() in its formula, and fit it again.")
  if (isTRUE(fit$fail) || isFALSE(fit$converged)) refuse("the fit did not converge.")
  if (kind == "lrm" && fit$non.slopes != 1) refuse("the lrm has an ordinal outcome. Only a binary one can be imported.")
  if (is_rms(fit)) fit else with_fixed_sides(fit)
}

# R keeps the knots of a main effect, but would place new ones for the same spline on a side of %ia%.
with_fixed_sides <- function(fit) {
  calls <- as.list(attr(fit$terms, "variables"))
  fixed <- attr(fit$terms, "predvars")
  for (i in which(vapply(calls, name_of, "") == "`%ia%`")) for (side in 2:3) {
    main <- Position(function(call) identical(call, calls[[i]][[side]]), calls)
    if (!is.na(main)) fixed[[i]][[side]] <- fixed[[main]]
  }
  attr(fit$terms, "predvars") <- fixed
  fit
}

# A call on x, with what it learnt written out to the last bit.
fixed_text <- function(call) {
  literal <- function(value) {
    if (is.list(value)) return(paste0("list(", paste(names(value), "=", vapply(value, literal, ""), collapse = ", "), ")"))
    if (!is.numeric(value)) return(text_of(value))
    digits <- sprintf("%.17g", as.numeric(value))
    if (length(digits) == 1) digits else paste0("c(", paste(digits, collapse = ", "), ")")
  }
  options <- as.list(call)[-(1:2)]
  keys <- if (is.null(names(options))) "" else sub("(.)$", "\\1 = ", names(options))
  paste0(name_of(call), "(", paste(c("x", paste0(keys, vapply(options, literal, ""))), collapse = ", "), ")")
}

# One entry per variable that the fit uses: its text, its call's name and arguments, and what the fit fixed about it.
variables_of <- function(fit) {
  terms <- delete.response(terms(fit))
  calls <- as.list(attr(terms, "variables"))[-1]
  fixed <- as.list(attr(terms, "predvars"))[-1]
  is_offset <- seq_along(calls) %in% attr(terms, "offset")
  used <- is_offset | if (length(attr(terms, "factors"))) rowSums(attr(terms, "factors")) > 0 else FALSE
  if (is_rms(fit)) used <- used & !vapply(calls, name_of, "") %in% c("`%ia%`", "cluster")
  in_design <- which(fit$Design$assume != "interaction")[pmax(cumsum(used & !is_offset), 1)]
  lapply(which(used), function(i) {
    call <- calls[[i]]
    key <- if (is.call(call)) text_of(call) else as.character(call)
    found <- list(label = text_of(call), kind = "")
    if (is.call(call)) found$call <- c(name_of(call), vapply(as.list(call)[-1], text_of, ""))
    if (is_offset[i]) return(replace(found, "kind", "offset"))
    if (is_rms(fit)) return(in_rms(found, call, fit, in_design[i]))
    found$levels <- if (attr(terms, "dataClasses")[key] %in% "logical") c("FALSE", "TRUE") else fit$xlevels[[key]]
    if (name_of(call) == "strata") found$kind <- "strata"
    if (name_of(call) != "`%ia%`" && !identical(fixed[[i]], call)) found$fixed <- fixed_text(fixed[[i]])
    if (identical(fit$contrasts[[key]], "contr.poly")) {
      found$contrasts <- unname(contr.poly(length(found$levels)))
      found$columns <- paste0(found$label, colnames(contr.poly(length(found$levels))))
    }
    found
  })
}

in_rms <- function(found, call, fit, position) {
  found$name <- fit$Design$name[position]
  found$kind <- fit$Design$assume[position]
  found$columns <- names(coef(fit))[fit$assign[[found$label]]]
  parms <- fit$Design$parms[[found$name]]
  if (found$kind %in% c("category", "strata", "scored")) found$levels <- as.character(parms)
  if (found$kind %in% c("rcspline", "lspline")) found$fixed <- fixed_text(as.call(list(call[[1]], NULL, parms)))
  if (found$kind == "scored") found$contrasts <- unname(cbind(as.numeric(parms), diag(length(parms))[, -(1:2)]))
  found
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
  list(x = unname(x[, , drop = FALSE]), time = unname(same$y[, ncol(same$y) - 1]),
       entry = if (ncol(same$y) == 3) unname(same$y[, 1]), event = unname(same$y[, "status"] == 1),
       stratum = same$labels[stratum])
}

describe_fit <- function(fit, data) {
  if (is_competing(fit)) return(describe_competing(fit, data))
  coef <- coef(fit)
  centre <- if (is_rms(fit)) fit$center else sum(fit$means * coef, na.rm = TRUE)
  kept <- if (is.data.frame(fit[["data"]])) fit[["data"]][intersect(names(fit[["data"]]), all.vars(formula(fit)))]
  list(kind = class(fit)[1], coef = coef, covariance = unname(as.matrix(vcov(fit))), variables = variables_of(fit),
       link = if (is_rms(fit)) "logit" else fit$family$link, means = fit$means, kept = kept,
       learnt_from = learnt_from(fit, data),
       centre = if (is_cox(fit)) centre, baselines = if (is_cox(fit)) baselines_of(fit, data))
}

# For each row of `data`: the linear predictor, and the stratum.
predictors_of <- function(fit, data) {
  if (!is_cox(fit)) return(list(lp = unname(predict(fit, data))))
  if (is_rms(fit)) return(list(lp = unname(predict(fit, data)), stratum = attr(predict(fit, data, type = "x"), "strata")))
  frame <- model.frame(delete.response(terms(fit)), data, xlev = fit$xlevels, na.action = na.pass)
  lp <- c(sweep(model.matrix(fit, data = frame), 2, fit$means) %*% replace(coef(fit), is.na(coef(fit)), 0))
  list(lp = lp + if (is.null(model.offset(frame))) 0 else model.offset(frame), stratum = stratum_of(frame))
}

# R learns some terms again from whatever it predicts for, so it is right only on the whole table of the fit.
predictors_of_own <- function(fit, data, picked) {
  whole <- predictors_of(fit, data)
  sorted <- sort(whole$lp)
  margin <- 1e-9 * (1 + abs(fit$linear.predictors))
  if (any(findInterval(fit$linear.predictors + margin, sorted) == findInterval(fit$linear.predictors - margin, sorted)))
    refuse("these are not the rows that the model was fitted to. Some of its terms learnt from those.")
  lapply(whole, `[`, picked)
}

# The linear predictor, and the risk at each horizon, by the package's own methods wherever the fit allows.
predictions_of <- function(fit, data, horizons, picked, relearns) {
  if (is_competing(fit)) return(competing_predictions(fit, data, horizons, picked, relearns))
  rows <- data[picked, , drop = FALSE]
  found <- if (relearns) predictors_of_own(fit, data, picked) else predictors_of(fit, rows)
  if (!is_cox(fit)) return(list(lp = found$lp, risk = (if (is_rms(fit)) plogis else fit$family$linkinv)(found$lp)))
  at_horizons <- function(curve) 1 - c(summary(curve, times = horizons, extend = TRUE)$surv)
  has <- function(part) !is.null(fit[[part]])
  if (is_rms(fit) && (has("surv") || (has("x") && has("y"))) && !(relearns && has("y"))) {
    risk_of <- function(i) 1 - c(survest(fit, rows[i, , drop = FALSE], times = horizons, conf.int = FALSE)$surv)
    if (relearns) refuse("the fit did not keep its outcome, which its check needs. Fit it with x = TRUE, y = TRUE.")
  } else if (!is_rms(fit) && !relearns && draws_curves(fit)) {
    risk_of <- function(i) at_horizons(survfit(fit, rows[i, , drop = FALSE], se.fit = FALSE))
  } else {
    same <- cox_on_lp(fit, data)
    stratum <- rep_len(if (is.null(found$stratum)) "all" else as.character(found$stratum), nrow(rows))
    risk_of <- function(i) at_horizons(survfit(same, data.frame(lp = found$lp[i], stratum = stratum[i]), se.fit = FALSE))
  }
  list(lp = found$lp, risk = t(vapply(seq_len(nrow(rows)), risk_of, horizons)))
}

# Whether survfit can give a coxph's curve for one row. It cannot with %ia%, or with strata in an interaction.
draws_curves <- function(fit) {
  kept <- !is.null(fit[["model"]]) || (!is.null(fit[["x"]]) && is.null(attr(terms(fit), "offset")))
  kept && !"%ia%" %in% all.names(formula(fit)) && !any(grepl(":.*strata\\(|strata\\(.*\\):", attr(terms(fit), "term.labels")))
}
