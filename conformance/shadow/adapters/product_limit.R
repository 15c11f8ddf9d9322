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

# pec's horizons, but for the end of follow-up, where no one is left to be a control, and those that a model does not reach.
product_limit_times <- function(curves, arguments) {
  last <- max(eval(arguments$formula[[2]], arguments$data, environment(arguments$formula))[, 1])
  curves$time < last & !is.na(Reduce(`+`, curves$AppErr))
}

product_limit_horizons <- function(curves, arguments) {
  c(product_limit_cause(arguments), list(times = curves$time[product_limit_times(curves, arguments)], all_times = curves$time, names = names(curves$AppErr),
                                         defect = unlist(product_limit_corrected(curves, arguments, "defect"), use.names = FALSE)))
}

product_limit_corrected <- function(curves, arguments, part) {
  lapply(product_limit_models(arguments), function(model) absolute_risk_corrected(model, arguments$data, curves$time, arguments$cause)[[part]])
}

# pec once more, on the risks without their defect.
product_limit_brier_right <- function(curves, arguments) {
  risks <- product_limit_corrected(curves, arguments, "risk")
  if (!length(unlist(risks))) return(NULL)
  arguments$object <- unname(Map(function(model, risk) if (is.null(risk)) model else risk, product_limit_models(arguments), risks))
  again <- do.call(pec::pec, arguments)
  list(brier = unlist(lapply(again$AppErr, `[`, product_limit_times(curves, arguments)), use.names = FALSE))
}

product_limit_cause <- function(arguments) {
  outcome <- arguments$formula[[2]]
  states <- attr(eval(outcome, arguments$data, environment(arguments$formula)), "states")
  list(cause = as.character(c(arguments$cause, states, 1)[1]), competing = length(states) > 1)
}

# pec takes a formula or data that it is not given from the call of the first model.
product_limit_defaults <- function(arguments) {
  first <- product_limit_models(arguments)[[1]]
  absent <- setdiff(c("formula", "data"), names(arguments))
  if (length(absent)) lapply(as.list(first$call)[absent], eval, globalenv())
}

product_limit_models <- function(arguments) if (class(arguments$object)[1] == "list") arguments$object else list(arguments$object)

# The C index with survival's rules for tied times, if there are any.
product_limit_concordance <- function(result, arguments) {
  outcome <- eval(arguments$formula[[2]], arguments$data, environment(arguments$formula))
  time <- outcome[, "time"]
  if (!anyDuplicated(time)) return(NULL)
  about <- product_limit_cause(arguments)
  ended <- outcome[, "status"] > 0
  own <- if (about$competing) ended & outcome[, "event"] == match(about$cause, attr(outcome, "states")) else ended
  place <- match(time, sort(unique(time)))
  count <- function(rows) tabulate(place[rows], max(place))
  uncensored <- cumprod(c(1, 1 - count(!ended) / (rev(cumsum(rev(count(TRUE)))) - count(ended))))[place]
  at <- function(risk, horizon) {
    sums <- rowSums(vapply(which(own & time <= horizon), function(i) {
      weight <- ((time > time[i] | time == time[i] & !own) / uncensored[i] + (time < time[i] & ended & !own) / uncensored) / uncensored[i]
      c(sum(weight * (1 + sign(risk[i] - risk)) / 2), sum(weight))
    }, c(0, 0)))
    sums[1] / sums[2]
  }
  list(concordance = unlist(use.names = FALSE, lapply(product_limit_models(arguments), function(model) {
    risks <- if (about$competing) pec::predictEventProb(model, arguments$data, result$time, cause = about$cause) else -pec::predictSurvProb(model, arguments$data, result$time)
    Map(at, asplit(matrix(risks, length(time)), 2), result$time)
  })))
}
