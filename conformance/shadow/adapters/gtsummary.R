gtsummary_levels <- function(column) levels(if (is.factor(column)) column else factor(column))

# One statistic of one variable: a row for each group that has patients, and the `place` of any level, from 0.
gtsummary_cells <- function(table, data, variable, statistic) {
  cards <- table$cards$tbl_summary
  cards <- cards[cards$variable == variable & cards$stat_name == statistic, ]
  labels <- function(cells) vapply(cells, function(cell) as.character(cell)[1], "")
  by <- table$inputs$by
  cells <- data.frame(
    value = vapply(cards$stat, function(cell) as.numeric(cell)[1], 0),
    group = if (length(by)) match(labels(cards$group1_level), levels(factor(data[[by]]))) else rep(1, nrow(cards)),
    place = if (statistic %in% c("n", "p")) match(labels(cards$variable_level), gtsummary_levels(data[[variable]])) - 1 else rep(0, nrow(cards))
  )
  cells <- cells[!is.na(cells$group) & !is.na(cells$place), ]
  cells[order(cells$place, cells$group), ]
}

# The variables that have each statistic.
gtsummary_statistics <- function(table) {
  cards <- table$cards$tbl_summary
  cards <- cards[cards$variable %in% table$inputs$include & cards$context != "attributes", ]
  cards <- cards[!cards$stat_name %in% c("N", "N_nonmiss", "p_miss", "p_nonmiss"), ]
  lapply(split(cards$variable, cards$stat_name), unique)
}

gtsummary_summary <- function(table, data) {
  wanted <- gtsummary_statistics(table)
  Map(function(statistic, variables) {
    unlist(lapply(variables, function(variable) gtsummary_cells(table, data, variable, statistic)$value))
  }, names(wanted), wanted)
}

gtsummary_summary_facts <- function(table, data) {
  wanted <- gtsummary_statistics(table)
  places <- lapply(wanted[["n"]], function(variable) unique(gtsummary_cells(table, data, variable, "n")$place))
  list(by = table$inputs$by, statistics = wanted, places = setNames(places, wanted[["n"]]), percent = table$inputs$percent)
}

gtsummary_tests <- function(table) table$table_body[table$table_body$row_type == "label" & !is.na(table$table_body$test_name), ]

# The rows that show a coefficient, with the `place` of each in the fit, from 0.
gtsummary_terms <- function(table, fit) {
  body <- table$table_body[!is.na(table$table_body$term) & !table$table_body$reference_row %in% TRUE, ]
  body$place <- match(gsub("`", "", body$term), gsub("`", "", names(coef(fit)))) - 1
  body
}

gtsummary_regression <- function(table, fit) {
  body <- gtsummary_terms(table, fit)
  names <- c(estimate = "estimate", p_value = "p.value", lower = "conf.low", upper = "conf.high")
  lapply(names[names %in% names(body)], function(name) unname(body[[name]]))
}
