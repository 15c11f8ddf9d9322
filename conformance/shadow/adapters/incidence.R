# The curves of cuminc by cause and then by group, at each of their own events.
incidence_quantities <- function(result) {
  curves <- unclass(result)[names(result) != "Tests"]
  each <- function(name) unlist(lapply(curves, function(curve) curve[[name]][seq_len(length(curve$time) / 2 - 1) * 2 + 1]), use.names = FALSE)
  found <- list(time = each("time"), risk = each("est"), variance = each("var"))
  if (is.null(result$Tests)) return(found)
  c(found, lapply(c(statistic = "stat", p_value = "pv", df = "df"), function(name) unname(result$Tests[, name])))
}

# R's order of the causes and of the groups, which for text is not Python's.
incidence_facts <- function(arguments) {
  labels <- function(x) if (!is.null(x)) as.vector(sort(unique(x)))
  list(causes = labels(arguments$fstatus), groups = labels(arguments$group))
}

incidence_fit <- function(fit) {
  found <- list(coef = unname(fit$coef), loglik = c(fit$loglik.null, fit$loglik), n = fit$n, baseline = cumsum(fit$bfitj))
  c(found, if (!is.null(fit$res)) list(covariance = unname(fit$var), se = sqrt(unname(diag(fit$var))), schoenfeld = fit$res))
}

incidence_fit_facts <- function(fit) list(converged = fit$converged, stalled = all(fit$coef == 0))

incidence_summary <- function(table) {
  columns <- function(x, names) if (!is.null(x)) setNames(lapply(seq_along(names), function(j) unname(x[, j])), names)
  c(columns(table$coef, c("coef", "ratio", "se", "z", "p_value")), columns(table$conf.int[, 3:4, drop = FALSE], c("lower", "upper")),
    list(likelihood_ratio = unname(table$logtest)))
}

# crr on the same terms in units of their standard deviations, if it stopped where it began.
incidence_rescaled <- function(fit, arguments) {
  if (any(fit$coef != 0)) return(NULL)
  terms <- as.matrix(arguments$cov1)
  colnames(terms) <- names(fit$coef)
  units <- apply(terms, 2, sd, na.rm = TRUE)
  arguments[c("cov1", "gtol")] <- list(scale(terms, FALSE, units), 1e-9)
  utils::capture.output(again <- do.call(cmprsk::crr, arguments))
  list(coef = unname(again$coef / units))
}
