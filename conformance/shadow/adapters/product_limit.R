# prodlim's curves by cause and then by group.
product_limit_quantities <- function(fit) {
  competing <- fit$model == "competing.risks"
  each <- function(x) unname(unlist(x))
  # Once all have had an event, prodlim's errors are NaN or 0.
  errors <- list(se = if (competing) fit$se.cuminc else fit$se.surv, lower = fit$lower, upper = fit$upper)
  c(list(time = fit$time, at_risk = fit$n.risk, estimate = each(if (competing) fit$cuminc else fit$surv)),
    lapply(Filter(length, errors), function(x) each(x)[fit$surv > 0]))
}

product_limit_facts <- function(fit) {
  states <- attr(fit$model.response, "states")
  list(causes = if (is.null(states)) "1" else states, competing = fit$model == "competing.risks", kind = fit$covariate.type,
       groups = if (fit$covariate.type == 2) as.character(fit$X[[1]]))
}

# pec's horizons, but for the end of follow-up, where no one is left to be a control.
product_limit_times <- function(curves, arguments) {
  last <- max(eval(arguments$formula[[2]], arguments$data, environment(arguments$formula))[, 1])
  curves$time < last
}

product_limit_horizons <- function(curves, arguments) {
  c(product_limit_cause(arguments), list(times = curves$time[product_limit_times(curves, arguments)], all_times = curves$time, names = names(curves$AppErr)))
}

product_limit_cause <- function(arguments) {
  outcome <- arguments$formula[[2]]
  states <- attr(eval(outcome, arguments$data, environment(arguments$formula)), "states")
  list(cause = as.character(c(arguments$cause, states, 1)[1]), competing = length(states) > 1)
}
