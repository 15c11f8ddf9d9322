rms_plain <- function(x) if (is.factor(x)) as.character(x) else as.vector(unclass(x))

# The `predictors` of a fit, and the values that its datadist, or the one in force, holds them at.
rms_settings <- function(fit) {
  design <- fit$Design
  limits <- rms:::Getlim(design, allow.null = TRUE, need.all = FALSE)$limits
  names <- design$name[design$assume != "interaction"]
  list(predictors = names, reference = lapply(setNames(nm = names), function(name) rms_plain(limits[[name]][2])),
       resampled = !is.null(fit$boot.Coef), scored = design$name[design$assume == "scored"])
}

# That of a linear model ends in a row for the error.
rms_anova <- function(value) {
  table <- unclass(value)[rownames(value) != "ERROR", , drop = FALSE]
  columns <- c(statistic = "Chi-Square", df = "d.f.", p_value = "P", f = "F", sum_of_squares = "Partial SS")
  lapply(columns[columns %in% colnames(table)], function(column) table[, column])
}

rms_summary <- function(value) {
  rows <- function(type, columns) unname(unclass(value)[value[, "Type"] == type, columns, drop = FALSE])
  Filter(length, list(effect = rows(1, 4), se = rows(1, 5), limits = rows(1, 6:7), ratios = rows(2, c(4, 6, 7))))
}

# The predictors in the order of the table, which has those that are numbers first, with the `ends` of their effects.
rms_summary_facts <- function(value, arguments) {
  fit <- arguments$object
  facts <- rms_settings(fit)
  given <- arguments[setdiff(names(arguments), names(formals(rms:::summary.rms)))]
  named <- facts$predictors[charmatch(ifelse(startsWith(names(given), ".."), as.character(given), names(given)), facts$predictors)]
  for (i in seq_along(given)) {
    middle <- if (!is.name(given[[i]])) switch(length(given[[i]]), given[[i]], NULL, given[[i]][2])
    if (length(middle) && !is.na(middle)) facts$reference[[named[i]]] <- rms_plain(middle)
  }
  shown <- if (isFALSE(arguments$est.all)) named else facts$predictors
  kinds <- fit$Design$assume[match(shown, fit$Design$name)]
  numbers <- shown[!kinds %in% c("category", "strata")]
  ends <- unclass(value)[value[, "Type"] == 1, 1:2, drop = FALSE]
  c(facts, list(given = names(given), shown = c(numbers, shown[kinds == "category"]),
                ends = setNames(lapply(seq_along(numbers), function(i) unname(ends[i, ])), numbers)))
}

rms_contrast <- function(value) {
  found <- list(contrast = value$Contrast, se = value$SE, lower = value$Lower, upper = value$Upper, z = value$Z,
                p_value = value$Pvalue, joint = value$jointstat)
  lapply(Filter(length, found), as.vector)
}

rms_contrast_facts <- function(arguments) {
  sides <- arguments[intersect(c("a", "b", "a2", "b2"), names(arguments))]
  c(rms_settings(arguments$fit), list(sides = lapply(sides, lapply, rms_plain)))
}

# Which of Predict's rows vary a stratum alone, where no time is given.
rms_idle_rows <- function(value, fit) {
  strata <- if (is.null(attr(value, "info")$time)) fit$Design$name[fit$Design$assume == "strata"]
  if (is.null(value[[".predictor."]])) logical(nrow(value)) else value[[".predictor."]] %in% strata
}

rms_curves <- function(value, fit) {
  idle <- rms_idle_rows(value, fit)
  found <- list(estimate = value$yhat[!idle], lower = value$lower[!idle], upper = value$upper[!idle], strata = value$yhat[idle])
  lapply(Filter(length, found), as.vector)
}

# The `values` of each predictor, with the one that varies fastest first; or of each in turn, if they are `apart`.
rms_curves_facts <- function(value, arguments) {
  fit <- arguments$object
  facts <- rms_settings(fit)
  rows <- as.list(value)
  turn <- rows[[".predictor."]]
  shown <- if (is.null(turn)) intersect(names(rows), facts$predictors) else unique(turn[!rms_idle_rows(value, fit)])
  values <- lapply(setNames(nm = shown), function(name) unique(rms_plain(rows[[name]][if (is.null(turn)) TRUE else turn == name])))
  c(facts, list(values = values, apart = !is.null(turn), exact = rms_has_rows(fit),
                given = setdiff(names(arguments), names(formals(rms::Predict))),
                fun = if (is.function(arguments[["fun"]])) rms_meaning(arguments[["fun"]], fit, 1)))
}

# Without its rows, a cph takes the limits of everyone's survival from those of the average patient.
rms_has_rows <- function(fit) !inherits(fit, "cph") || !is.null(fit[["x"]]) && !is.null(fit[["y"]])

rms_survest <- function(value) {
  found <- if (is.list(value)) list(estimate = value$surv, lower = value$lower, upper = value$upper) else list(estimate = value)
  lapply(Filter(length, found), as.vector)
}
