# Those of a fit's `stats` that fit_indexes has, in the order of INDEXES in rms_fits.py.
rms_indexes <- function(fit) {
  stats <- fit$stats
  sized <- stats[startsWith(names(stats), "R2(")]
  if (!length(sized)) return(NULL)
  # rms leaves out what would only repeat the first two.
  sized <- setNames(ifelse(is.na(sized), sized[1:2], sized), c("R2(n)", "R2(p,n)", "R2(m)", "R2(p,m)"))
  c(stats["R2"], sized, stats[c("g", if (inherits(fit, "lrm")) c("C", "Gamma", "Tau-a", "Brier", "gp"))])
}

rms_vcov <- function(fit) as.matrix(vcov(fit, regcoef.only = TRUE, intercepts = "all"))

# All that a fit prints.
rms_fit <- function(fit) {
  if (isTRUE(fit$fail)) stop("the fit failed")
  se <- sqrt(diag(rms_vcov(fit)))
  stats <- as.list(fit$stats)
  loglik <- if (inherits(fit, c("lrm", "orm"))) -utils::tail(fit$deviance, 1) / 2 else utils::tail(fit$loglik, 1)
  Filter(length, list(
    coef = coef(fit), se = se, z = coef(fit) / se, p_value = 2 * pnorm(-abs(coef(fit) / se)), covariance = rms_vcov(fit),
    n = stats$Obs, events = stats$Events, loglik = if (is.null(fit$penalty.matrix)) loglik, indexes = rms_indexes(fit),
    dxy = stats[["Dxy"]], likelihood_ratio = unlist(stats[c("Model L.R.", "d.f.")]), likelihood_ratio_p = stats[["P"]],
    score = stats[["Score"]], score_p = stats[["Score P"]], center = fit[["center"]], scale = fit[["scale"]]
  ))
}

# The arguments of lrm.fit, as lrm would take them.
rms_bare_formula <- function(arguments) {
  x <- if (length(arguments[["x"]])) as.matrix(arguments[["x"]])
  names <- if (!is.null(colnames(x))) colnames(x) else if (NCOL(x) <= 1) "x" else paste0("x", seq_len(ncol(x)))
  names <- if (length(x)) make.names(c("y", "offset", names), unique = TRUE)[-(1:2)]
  data <- data.frame(y = if (is.factor(arguments[["y"]])) arguments[["y"]] else as.vector(arguments[["y"]]))
  for (j in seq_along(names)) data[[names[j]]] <- as.vector(x[, j])
  if (any(arguments[["offset"]] != 0)) data$offset <- as.vector(arguments[["offset"]])
  list(formula = reformulate(c(names, if (!is.null(data[["offset"]])) "offset(offset)", if (!length(x)) "1"), "y"), data = data)
}

# As in lrm, the indexes of a fit with an offset do not describe its predictions.
rms_bare_fit <- function(fit, has_offset) {
  if (isTRUE(fit$fail)) stop("the fit failed")
  covariance <- as.matrix(rms::infoMxop(fit$info.matrix, invert = TRUE))
  found <- list(coef = fit$coefficients, se = sqrt(diag(covariance)), covariance = covariance, loglik = -utils::tail(fit$deviance, 1) / 2)
  if (is.null(fit$stats) || length(fit$coefficients) == 1) return(found)
  c(found, list(likelihood_ratio = fit$stats[c("Model L.R.", "d.f.")], likelihood_ratio_p = fit$stats[["P"]]),
    if (!has_offset) list(dxy = fit$stats[["Dxy"]], c_index = fit$stats[["C"]], fit = fit$stats[c("R2", "Brier")]))
}

rms_ols <- function(fit) {
  stats <- fit$stats
  z <- coef(fit) / sqrt(diag(fit$var))
  list(coef = coef(fit), se = sqrt(diag(fit$var)), z = z, p_value = 2 * pt(-abs(z), fit$df.residual), covariance = fit$var,
       n = stats[["n"]], df = fit$df.residual, sigma = stats[["Sigma"]], r_squared = stats[["R2"]], g = stats[["g"]],
       likelihood_ratio = stats[c("Model L.R.", "d.f.")], fitted = as.vector(fit$fitted.values))
}

rms_psm_right <- function(fit) {
  if (!is.null(fit[["y"]])) list(dxy = 2 * survival::concordancefit(fit[["y"]], fit$linear.predictors)$concordance - 1)
}

# Whether some linear predictors are equal but for rounding error, here or wherever a coefficient of 0 is not exact.
rms_lost_ties <- function(fit) {
  values <- sort(unique(as.numeric(fit$linear.predictors)))
  any(diff(values) <= 1e-13 * max(abs(values), 0)) || any(abs(utils::tail(coef(fit), length(coef(fit)) - max(fit$non.slopes, 0))) < 1e-14, na.rm = TRUE)
}

rms_cph_right <- function(fit) {
  if (!is.null(fit[["y"]]) && !is.null(tied <- cox_tied(fit)))
    list(dxy = rms::dxy.cens(tied$linear.predictors, fit[["y"]], type = "hazard")[["Dxy"]])
}

rms_facts <- function(fit) {
  list(lost_ties = any(vapply(c(list(fit), fit[["fits"]]), rms_lost_ties, NA)), padded = inherits(fit$na.action, c("exclude", "delete")), coding = rms_coding(fit), levels = fit$yunique,
       scored = any(fit$Design$assume == "scored"), offset = "offset" %in% all.names(fit$sformula),
       penalty = if (!is.null(fit$penalty.matrix)) unname(unlist(fit$penalty)), iterations = fit$iter)
}

# As fitting_coding. An ordinal fit's intercepts are minus our thresholds, and a scored factor has a linear column.
rms_coding <- function(fit) {
  design <- fit$Design
  scored <- which(design$assume == "scored")
  intercepts <- seq_len(max(fit$non.slopes, 0))
  if (!length(scored) && length(intercepts) < 2) return(NULL)
  if (any(scored %in% design$interactions)) return(NA_real_)
  ours <- diag(length(coef(fit)))
  for (name in design$name[scored]) {
    values <- design$parms[[name]]
    at <- unlist(fit$assign[c(name, sprintf("scored(%s)", name))])
    if (!length(at)) return(NA_real_)
    ours[at, at] <- cbind(values[-1] - values[1], diag(length(at))[, -1])
    ours[intercepts, at[1]] <- values[1]
  }
  if (length(intercepts) > 1) ours[intercepts, ] <- -ours[intercepts, ]
  asplit(solve(ours), 1) |> lapply(as.vector)
}
