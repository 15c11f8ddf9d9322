# What the adapters of pROC share.

# Text becomes a factor in the order of R's locale, and the first two of its levels are the classes.
roc_facts <- function(value, arguments) {
  response <- if (is.null(arguments[["response"]])) arguments[["x"]] else arguments[["response"]]
  limits <- if (inherits(value, c("roc", "smooth.roc"))) value[["ci"]] else value
  list(levels = if (is.character(response) && length(response) > 1) levels(as.factor(response)), measures = attr(limits, "ret"))
}

# The places of a curve's points, without the ends that a smoothed curve lists twice.
roc_distinct <- function(curve, n = length(curve$sensitivities), ends = c(TRUE, TRUE)) {
  if (!inherits(curve, "smooth.roc")) return(seq_len(n))
  setdiff(seq_len(n), c(1, n)[ends & c(TRUE, identical(curve$smoothing.args$method, "binormal"))])
}

roc_curve <- function(value) {
  if (is.data.frame(value)) return(as.list(value))
  if (!is.list(value)) return(list(auc = value))
  if (!is.object(value)) {
    return(do.call(c, lapply(seq_along(value), function(i) {
      found <- roc_curve(value[[i]])
      setNames(found, paste0(names(found), "_", i))
    })))
  }
  rough <- if (inherits(value, "smooth.roc")) attr(value, "roc") else value
  points <- roc_distinct(value)
  found <- c(list(
    counts = c(length(rough$controls), length(rough$cases)), thresholds = value[["thresholds"]],
    sensitivities = unname(value$sensitivities[points]), specificities = unname(value$specificities[points]),
    auc = as.vector(value[["auc"]])
  ), roc_limits(value[["ci"]]))
  Filter(length, found[!duplicated(names(found))])
}

roc_parts <- function(value) {
  if (!is.list(value) || is.data.frame(value)) return(NULL)
  if (is.object(value)) return(list(auc = value[["auc"]], rough = attr(value, "roc")))
  places <- seq_along(value)
  setNames(c(value, lapply(value, `[[`, "auc")), c(places, paste0("auc_", places)))
}

# A standardised area below the diagonal is NA, and to say so is then the whole result.
roc_area <- function(value) c(list(auc = as.numeric(value)), if (is.na(value)) list(undefined = TRUE))

roc_limits <- function(ci) {
  bare <- function(limits) matrix(as.numeric(unclass(limits)), ncol = 3)
  switch(class(ci)[1],
    ci.auc = list(auc = as.numeric(attr(ci, "auc")), limits = as.numeric(ci)[-2], auc_median = as.numeric(ci)[2])[
      c(TRUE, TRUE, attr(ci, "method") == "bootstrap")],
    ci.se = list(sensitivity_limits = bare(ci)),
    ci.sp = list(specificity_limits = bare(ci)),
    ci.thresholds = ,
    ci.coords = c(setNames(lapply(ci, bare), paste0(names(ci), "_limits")),
                  if (!is.null(attr(ci, "thresholds"))) list(at_thresholds = as.numeric(attr(ci, "thresholds"))))
  )
}

# The measures that `given` abbreviates.
roc_measures <- function(given, curve) {
  known <- c(if (!inherits(curve, "smooth.roc")) "threshold", pROC:::roc.utils.valid.coords)
  if (is.null(given)) return(intersect(c("threshold", "specificity", "sensitivity"), known))
  if (identical(given, "all")) return(known)
  short <- c(topleft = "closest.topleft", t = "threshold", npe = "1-npv", ppe = "1-ppv")
  given <- ifelse(given %in% names(short), short[given], given)
  known[na.omit(pmatch(given, known, duplicates.ok = TRUE))]
}

roc_is <- function(x, choice) is.character(x) && startsWith(choice, x[1])

# The result of coords, in any of its shapes, as a column for each measure.
roc_points <- function(value, arguments) {
  if (is.null(value)) return(list(points = 0))
  curve <- arguments[[1]]
  measures <- roc_measures(arguments[["ret"]], curve)
  by_point <- !is.data.frame(value) && (is.list(value) || isTRUE(arguments[["transpose"]]))
  found <- matrix(as.numeric(unlist(value)), ncol = length(measures), byrow = by_point)
  if (inherits(curve, "smooth.roc") && (!length(arguments[["x"]]) || roc_is(arguments[["x"]], "all"))) {
    range <- attr(curve$auc, "partial.auc")
    ends <- c(0, if (curve$percent) 100 else 1) %in% range
    if (identical(attr(curve$auc, "partial.auc.focus"), "sensitivity")) ends <- rev(ends)
    found <- found[roc_distinct(curve, nrow(found), ends | !is.numeric(range) | isTRUE(arguments[["ignore.partial.auc"]])), , drop = FALSE]
  }
  setNames(lapply(seq_along(measures), function(j) found[, j]), measures)[!duplicated(measures)]
}

# The thresholds whose merit is the best but for rounding error. `options` are the arguments of the user's call.
roc_tied <- function(curve, options) {
  method <- if (is.null(options[["best.method"]]) || roc_is(options[["best.method"]], "youden")) "youden" else "closest.topleft"
  options <- options[names(options) %in% c("best.weights", "ignore.partial.auc")]
  all <- na.omit(do.call(pROC::coords, c(list(curve, "all", ret = c("threshold", method)), options)))
  all$threshold[abs(all[[2]] - if (method == "youden") max(all[[2]]) else min(all[[2]])) <= 1e-14 * abs(all[[2]])]
}

# Values of a count or of a rate of errors as the sensitivities or specificities that they mean, or else NULL.
roc_as_shares <- function(curve, x, input) {
  input <- if (is.null(input)) "threshold" else roc_measures(input, NULL)
  if (!is.numeric(x) || input %in% c("threshold", "sensitivity", "specificity")) return(NULL)
  rough <- if (inherits(curve, "smooth.roc")) attr(curve, "roc") else curve
  of_cases <- input %in% c("tp", "fn", "tpr", "fnr", "recall", "1-sensitivity")
  unit <- if (curve$percent) 100 else 1
  whole <- if (nchar(input) == 2) length(if (of_cases) rough$cases else rough$controls) else unit
  if (grepl("^(f|1-)", input)) x <- whole - x
  list(x = x / whole * unit, input = if (of_cases) "sensitivity" else "specificity")
}

roc_points_right <- function(value, arguments) {
  curve <- arguments[[1]]
  if (is.null(value) || !inherits(curve, "roc")) return(NULL)
  best <- roc_is(arguments[["x"]], "best")
  again <- if (best) list(x = roc_tied(curve, arguments)) else roc_as_shares(curve, arguments[["x"]], arguments[["input"]])
  if (is.null(again) || best && length(again$x) == length(roc_points(value, arguments)[[1]])) return(NULL)
  ret <- unique(roc_measures(arguments[["ret"]], curve))
  found <- as.list(do.call(pROC::coords, c(list(curve, ret = ret), again, arguments[names(arguments) == "best.weights"])))
  if (best) found else found[names(found) != "threshold"]
}

# These limits once more, from the same resamples, without what pROC does wrong. NULL if it did nothing wrong.
roc_limits_right <- function(ci, arguments) {
  curve <- attr(ci, "roc")
  draws <- attributes(ci)[c("conf.level", "boot.n", "boot.stratified")]
  if (inherits(ci, "ci.thresholds") && identical(attr(attr(ci, "thresholds"), "coords"), "best")) {
    tied <- roc_tied(curve, arguments)
    if (length(tied) != nrow(ci$sensitivity)) roc_limits(do.call(pROC::ci.thresholds, c(list(curve, thresholds = tied), draws)))
  } else if (inherits(ci, "ci.coords") && is.numeric(attr(ci, "x"))) {
    again <- roc_as_shares(curve, attr(ci, "x"), attr(ci, "input"))
    if (!is.null(again)) roc_limits(do.call(pROC::ci.coords, c(list(curve, ret = attr(ci, "ret")), again, draws)))
  } else if (inherits(ci, "ci.coords") && inherits(curve, "roc") && roc_is(arguments[["best.policy"]], "omit")) {
    roc_without_ties(curve, attr(ci, "ret"), draws, arguments[names(arguments) %in% c("best.method", "best.weights")])
  }
}

roc_without_ties <- function(curve, ret, draws, criterion) {
  event <- curve$response == curve$levels[2]
  strata <- if (draws$boot.stratified) list(which(!event), which(event)) else list(seq_along(event))
  found <- lapply(seq_len(draws$boot.n), function(i) {
    rows <- unlist(lapply(strata, function(rows) rows[sample.int(length(rows), replace = TRUE)]))
    drawn <- pROC::roc(event[rows], curve$predictor[rows], direction = curve$direction, quiet = TRUE)
    best <- do.call(pROC::coords, c(list(drawn, "best", ret = ret), criterion))
    if (nrow(best) == 1) best
  })
  tails <- c(1 - draws$conf.level, 1, 1 + draws$conf.level) / 2
  setNames(lapply(do.call(rbind, found), function(x) t(quantile(x, tails, na.rm = TRUE, names = FALSE))), paste0(ret, "_limits"))
}

# Whether pROC takes two curves, or their areas, for those of the same patients, and what else it looked at for that.
roc_pairing <- function(arguments) {
  curves <- lapply(arguments[c("roc1", "roc2")], function(x) {
    while (!is.null(attr(x, "roc"))) x <- attr(x, "roc")
    x
  })
  if (is.null(curves[[2]])) return(NULL)
  same <- function(part) identical(part(curves[[1]]), part(curves[[2]]))
  list(
    paired = isTRUE(pROC::are.paired(curves[[1]], curves[[2]])),
    same_rows = same(function(curve) attr(curve$response, "na.action")),
    same_form = same(function(curve) list(curve$levels, typeof(curve$original.response), attributes(curve$original.response)))
  )
}
