absolute_risk_fit <- function(fit) {
  each <- function(read) unname(unlist(lapply(fit$models, read)))
  list(coef = each(coef), se = each(function(model) ifelse(is.na(coef(model)), NA, sqrt(diag(model$var)))), loglik = each(function(model) rep_len(model$loglik, 2)))
}

absolute_risk_facts <- function(fit) {
  first <- fit$models[[1]]
  c(if (inherits(first, "cph")) rms_facts(first) else fitting_facts(first), list(causes = fit$causes, states = attr(fit$response, "states"), ordered = any(unlist(lapply(fit$models, `[[`, "contrasts")) %in% "contr.poly")))
}

# The risks of a CSC fit with no hazards that add up to more than 1, or NULL if there are none such.
absolute_risk_capped <- function(fit, rows, times, cause = NULL, product_limit = NULL) {
  if (!inherits(fit, "CauseSpecificCox") || isFALSE(product_limit) || fit$surv.type != "hazard") return(NULL)
  events <- fit$eventTimes[fit$eventTimes <= max(times)]
  if (!length(events)) return(NULL)
  jumps <- lapply(fit$models, function(model) riskRegression::predictCox(model, times = events, newdata = rows, type = "hazard")$hazard)
  total <- Reduce(`+`, jumps)
  if (!any(total > 1, na.rm = TRUE)) return(NULL)
  own <- jumps[[if (is.null(cause)) 1 else match(cause, fit$causes)]] / pmax(total, 1)
  before <- 1
  risk <- matrix(0, nrow(total), length(events) + 1)
  for (k in seq_along(events)) {
    risk[, k + 1] <- risk[, k] + before * own[, k]
    before <- before * pmax(1 - total[, k], 0)
  }
  risk[, findInterval(times, events) + 1, drop = FALSE]
}

# Whether riskRegression takes all terms for categorical, but for some `others`: no coefficient is named as a column is.
absolute_risk_has_factors <- function(fit, others = 0) {
  renamed <- function(model) sum(all.vars(delete.response(terms(model))) %in% names(coef(model))) <= others
  inherits(fit, "CauseSpecificCox") && all(vapply(fit$models, renamed, NA))
}

# The defect that the risks of a fit meet, with the right ones; or NULL.
absolute_risk_corrected <- function(fit, rows, times, cause = NULL, product_limit = NULL) {
  if (!is.null(risk <- absolute_risk_capped(fit, rows, times, cause, product_limit))) return(list(defect = "hazards_above_one", risk = risk))
  if (!absolute_risk_has_factors(fit)) return(NULL)
  risks <- lapply(list(NULL, c(data = "full")), function(store) {
    riskRegression::predictRisk(fit, rows, times, c(cause, fit$theCause)[1], product.limit = !isFALSE(product_limit), store = store)
  })
  if (!isTRUE(all.equal(risks[[1]], risks[[2]]))) list(defect = "only_factors", risk = risks[[2]])
}

absolute_risk_of <- function(arguments) {
  absolute_risk_corrected(arguments$object, arguments$newdata, arguments$times, arguments$cause, arguments$product.limit)
}
