# The names that survSplit gives to the start, the stop and the status of its pieces.
episodes_names <- function(arguments) {
  outcome <- if (inherits(arguments[["formula"]], "formula")) arguments[["formula"]][[2]]
  if (!identical(as.list(outcome)[1], list(quote(Surv)))) return(NULL)
  parts <- as.list(match.call(survival::Surv, outcome))
  parts <- parts[intersect(c("time", "time2", "event"), names(parts))]
  names <- c(start = "tstart", end = "tstop", event = "event")
  own <- utils::tail(names(names), length(parts))
  for (i in which(vapply(parts, is.name, NA))) names[own[i]] <- as.character(parts[[i]])
  given <- unlist(arguments[names(names)])
  replace(names, names(given), given)
}

# A row that lacks a time stays whole, and what R then gives it means nothing.
episodes_pieces <- function(rows, arguments) {
  names <- c(episodes_names(arguments), episode = if (length(arguments[["episode"]])) make.names(arguments[["episode"]]))
  stats::setNames(lapply(rows[complete.cases(rows[names[1:2]]), names], as.numeric), names(names))
}

# The weighted rows of finegray matter only through their risk sets, which give the baseline without predictors.
episodes_risk_sets <- function(rows, arguments) {
  own <- paste0(c(arguments[["prefix"]], "fg")[1], c("start", "stop", "status", "wt"))
  rows <- stats::setNames(rows[own], c("start", "stop", "status", "weight"))
  fit <- survival::coxph(survival::Surv(start, stop, status) ~ 1, rows, weights = weight, robust = FALSE, model = TRUE)
  curve <- survival::survfit(fit, se.fit = FALSE, censor = FALSE)
  list(loglik = fit$loglik, time = curve$time, cumulative_hazard = curve$cumhaz)
}
