# The columns of a table of tests, under the names of ours.
terms_table <- function(table, rows = TRUE) {
  names <- c(Df = "df", Deviance = "change", "Sum of Sq" = "change", "Resid. Df" = "residual_df", Res.Df = "residual_df",
             "Resid. Dev" = "deviance", RSS = "deviance", AIC = "aic", F = "statistic", "F value" = "statistic", LRT = "statistic",
             "scaled dev." = "statistic", "LR Chisq" = "statistic", "Pr(>Chi)" = "p_value", "Pr(>Chisq)" = "p_value",
             "Pr(>F)" = "p_value", "Sum Sq" = "change", "Mean Sq" = "mean_square")
  if ("<none>" %in% rownames(table)) names["Deviance"] <- "deviance"
  setNames(lapply(table, function(column) setNames(column, trimws(rownames(table)))[rows]), names[base::names(table)])
}

# The same for a table whose last row is that of the residuals.
terms_with_residuals <- function(table) {
  if (!trimws(rownames(table)[nrow(table)]) %in% "Residuals") return(terms_table(table))
  c(terms_table(table, -nrow(table)), list(residuals = c(table$Df[nrow(table)], table[["Sum Sq"]][nrow(table)])))
}

terms_labels <- function(fit) grep("^(survival::)?(strata|cluster)\\([^:]*$", attr(terms(fit), "term.labels"), value = TRUE, invert = TRUE)

# The places of some terms among others, from 0. The order within an interaction does not matter.
terms_places <- function(some, all) {
  spelt <- function(labels) vapply(strsplit(labels, ":", fixed = TRUE), function(parts) paste(sort(parts), collapse = ":"), "")
  match(spelt(some), spelt(all)) - 1
}

# One side of a scope as a formula, or NULL.
terms_scope <- function(arguments, side) {
  scope <- arguments$scope
  given <- if (is.list(scope)) scope[[side]] else if (side == "upper") scope
  if (!is.null(given)) update.formula(formula(arguments$object), given)
}

# The largest model of a selection, and its data.
terms_largest <- function(arguments) {
  upper <- terms_scope(arguments, "upper")
  if (is.null(upper) || !anyNA(terms_places(terms_labels(upper), terms_labels(arguments$object)))) return(NULL)
  list(upper = upper, data = linear_data(arguments$object))
}

# The model with each term that add1 tries.
terms_added <- function(arguments) {
  fit <- arguments$object
  tried <- if (is.character(arguments$scope)) arguments$scope else add.scope(fit, update.formula(fit, arguments$scope))
  list(upper = update.formula(formula(fit), reformulate(c(".", tried), ".")), data = linear_data(fit))
}

terms_selection <- function(value, arguments) {
  lower <- terms_scope(arguments, "lower")
  c(fitting_facts(value), list(
    lower = if (!is.null(lower)) terms_places(terms_labels(lower), terms_labels(arguments$object)),
    n_terms = length(terms_labels(arguments$object)), adds = !is.null(terms_scope(arguments, "upper"))
  ))
}
