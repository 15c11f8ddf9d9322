# The rows of a table of dcurves by model, and then by rising threshold.
decision_rows <- function(table) {
  table <- as.data.frame(table)[!duplicated(table[c("variable", "threshold")]), ]
  table[order(match(table$variable, unique(table$variable)), table$threshold), ]
}

decision_quantities <- function(table) {
  table <- decision_rows(table)
  own <- table[!table$variable %in% c("all", "none"), ]
  default <- function(name) unname(table$net_benefit[table$variable == name])
  scales <- intersect(c("tp_rate", "fp_rate", "net_benefit", "standardized_net_benefit", "net_intervention_avoided"), names(own))
  c(lapply(own[scales], unname), list(treat_all = default("all"), treat_none = default("none"), prevalence = own$pos_rate[[1]], n = own$n[[1]]))
}

decision_facts <- function(table, arguments) {
  frame <- model.frame(arguments$formula, arguments$data)
  grid <- sort(unique(table$threshold))
  list(thresholds = grid, off_grid = any(unlist(frame[-1]) %in% round(grid, 12)[grid > round(grid, 12)]),
       event = if (!inherits(frame[[1]], "Surv")) as.vector(sort(unique(frame[[1]]))[2]))
}

# The risk of the first cause by the horizon, which is unknown only if the last row is censored before it.
decision_risk <- function(outcome, horizon) {
  if (!length(outcome)) return(0)
  events <- sort(unique(outcome[outcome[, 2] > 0 & outcome[, 1] <= horizon, 1]))
  hazard <- function(ended) tabulate(match(outcome[ended, 1], events), length(events)) / (length(outcome) - findInterval(events, sort(outcome[, 1]), left.open = TRUE))
  free <- cumprod(c(1, 1 - hazard(outcome[, 2] > 0)))
  if (max(outcome[, 1]) < horizon && min(free) > 0) NA else sum(free[seq_along(events)] * hazard(outcome[, 2] == 1))
}

decision_right <- function(curve, arguments) {
  table <- as.data.frame(curve$dca)
  frame <- model.frame(arguments$formula, arguments$data)
  outcome <- frame[[1]]
  censored <- inherits(outcome, "Surv")
  for (name in setdiff(unique(table$variable), c("all", "none"))) {
    risk <- frame[[name]]
    converted <- name %in% arguments$as_probability
    if (converted && !censored) next
    if (converted) {
      baseline <- survival::basehaz(fit <- survival::coxph(outcome ~ risk))
      risk <- 1 - exp(-max(0, baseline$hazard[baseline$time <= curve$time]) * exp(fit$linear.predictors))
    }
    written <- pmin(round(table$threshold, 12), table$threshold)
    for (row in which(table$variable == name & (converted | is.na(table$tp_rate) | written < table$threshold & written %in% risk))) {
      treated <- risk >= written[row] & risk > 0
      table[row, c("tp_rate", "fp_rate")] <- as.list(if (censored) {
        mean(treated) * (0:1 + c(1, -1) * decision_risk(outcome[treated], curve$time))
      } else {
        rev(tapply(treated, outcome == sort(unique(outcome))[2], mean)) * c(curve$prevalence, 1 - curve$prevalence)
      })
      table$net_benefit[row] <- with(table[row, ], tp_rate - fp_rate * threshold / (1 - threshold) - harm)
    }
  }
  if (identical(table, as.data.frame(curve$dca))) return(NULL)
  decision_quantities(endpoints_keep(curve$dca$net_benefit, table))
}

decision_rescaled_right <- function(curve) {
  if (is.null(known <- endpoints_kept(curve$dca$net_benefit))) return(NULL)
  right <- list(dca = known)
  class(right) <- "dca"
  if (!is.null(curve$dca$standardized_net_benefit)) right <- dcurves::standardized_net_benefit(right)
  if (!is.null(curve$net_interventions_nper)) right <- dcurves::net_intervention_avoided(right, curve$net_interventions_nper)
  decision_quantities(right$dca)
}
