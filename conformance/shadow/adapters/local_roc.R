local_roc_rows <- function(arguments) na.omit(data.frame(time = arguments$Stime, status = arguments$status, x = c(arguments$marker)))

local_roc_curve <- function(fit) {
  list(auc = fit$AUC, sensitivity = fit$TP, specificity = 1 - fit$FP, thresholds = unname(fit$cut.values), survival = fit$Survival)
}

# Whether rounding error keeps a row out of a window on whose lower edge it lies.
local_roc_on_edge <- function(arguments) {
  if (is.null(arguments$span) || identical(arguments$method, "KM")) return(FALSE)
  x <- sort(local_roc_rows(arguments)$x)
  centres <- unique(x)
  reach <- x[pmin(match(centres, x) + round(length(x) * arguments$span + 1e-9), length(x))] - centres
  nearest <- x[findInterval(centres - reach * (1 + 1e-9), x, left.open = TRUE) + 1]
  any(centres - nearest > reach)
}

local_roc_right <- function(arguments, compiled = FALSE) {
  if (compiled && is.null(arguments$span)) arguments$span <- 0.05
  rows <- local_roc_rows(arguments)
  if (!compiled && is.null(arguments$span) && !identical(arguments$method, "KM")) return(local_roc_by_kernel(rows, arguments))
  if (!local_roc_on_edge(arguments) && !compiled) return(NULL)
  # A slight bend makes each distance upwards the longer, so that every such row is inside.
  bent <- rows$x + 1e-7 * (rows$x - min(rows$x))^2 / diff(range(rows$x))
  fit <- survivalROC::survivalROC(rows$time, rows$status, bent, predict.time = arguments$predict.time, span = arguments$span)
  local_roc_curve(fit)[if (compiled) "auc" else c("auc", "sensitivity", "specificity")]
}

local_roc_by_kernel <- function(rows, arguments) {
  values <- sort(unique(rows$x))
  free <- vapply(values, function(centre) {
    weights <- exp(-((rows$x - centre) / arguments$lambda)^2)
    curve <- survival::survfit(survival::Surv(rows$time, rows$status == 1) ~ 1, weights = weights, se.fit = FALSE)
    min(1, curve$surv[curve$time <= arguments$predict.time])
  }, 0)
  sizes <- tabulate(match(rows$x, values))
  cases <- proportions(sizes * (1 - free))
  controls <- proportions(sizes * free)
  list(auc = sum(cases * (cumsum(controls) - controls / 2)), sensitivity = 1 - cumsum(c(0, cases)), specificity = cumsum(c(0, controls)))
}
