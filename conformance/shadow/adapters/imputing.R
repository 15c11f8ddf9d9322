# The places of the columns that mice has filled in. It leaves text alone.
imputing_columns <- function(imp) unname(which(colSums(is.na(imp$data)) > 0 & !vapply(imp$data, is.character, NA)))

imputing_numbers <- function(table) unname(data.matrix(as.data.frame(table)))

# By data set, row and column.
imputing_values <- function(imp) {
  columns <- imputing_columns(imp)
  lacking <- t(is.na(imp$data[columns]))
  if (length(columns)) unlist(lapply(seq_len(imp$m), function(k) t(imputing_numbers(mice::complete(imp, k)[columns]))[lacking]))
}

imputing_mids <- function(imp) {
  visited <- unique(imp$visitSequence[imp$method[imp$visitSequence] != ""])
  modelled <- names(imp$data) %in% visited & !startsWith(imp$method, "~")
  traced <- function(chains) if (imp$iteration > 0) as.vector(aperm(chains[visited, , , drop = FALSE]))
  Filter(length, list(
    imputed = imputing_values(imp), n_missing = unname(imp$nmis), methods = trimws(unname(ifelse(names(imp$data) %in% visited, imp$method, ""))),
    predictors = unname(1 * (imp$predictorMatrix[names(imp$data), names(imp$data)] != 0) * modelled),
    chain_mean = traced(imp$chainMean), chain_sd = if (imp$iteration > 0) sqrt(traced(imp$chainVar))
  ))
}

# The same from R's own matrix product, where the BLAS may have put donors with equal predictors in another order.
imputing_with_ties <- function(imp, arguments) {
  matched <- names(which(imp$method == "pmm"))
  if (!length(matched) || imp$iteration == 0 || identical(getOption("matprod"), "internal")) return(NULL)
  if (!all(imp$method %in% c("", "pmm", "logreg", "polyreg", "polr", "norm") | startsWith(imp$method, "~"))) return(NULL)
  tables <- mice::complete(imp, "all")
  has_ties <- function(name) {
    predictors <- colnames(imp$predictorMatrix)[imp$predictorMatrix[name, ] != 0]
    any(vapply(tables, function(table) anyDuplicated(table[!is.na(imp$data[[name]]), predictors, drop = FALSE]) > 0, NA))
  }
  if (is.null(Find(has_ties, matched))) return(NULL)
  before <- options(matprod = "internal")
  on.exit(options(before))
  arguments$printFlag <- FALSE
  imputing_mids(do.call(mice::mice, arguments))
}

# The predictors that single models lost, in turn.
imputing_dropped <- function(imp) {
  log <- imp$loggedEvents
  if (!is.null(log)) with(log, paste(it, im, dep, out)[it > 0 & !grepl("^(df set|\\* |All pred|mice det)", out)])
}

imputing_facts <- function(imp, arguments) {
  data <- imp$data
  kind <- ifelse(vapply(data, is.ordered, NA), 2, ifelse(vapply(data, is.factor, NA), 1, 0))
  list(columns = imputing_columns(imp) - 1L, generator = RNGkind(),
       methods = if (is.null(arguments[["method"]]) && !is.null(arguments$defaultMethod)) unname(mice::make.method(data, defaultMethod = arguments$defaultMethod)),
       usual_contrasts = all(kind == 0 | getOption("contrasts")[pmax(kind, 1)] == c("contr.treatment", "contr.poly")[pmax(kind, 1)]),
       only_missing = all(imp$where == is.na(data)), dropped = imputing_dropped(imp),
       sorted = lapply(unname(data), function(column) if (is.factor(column) && !is.ordered(column)) order(levels(column)) - 1L else -1L))
}

# What complete gave, as one table; and the places in it of the columns that were filled in, and of `.imp`.
imputing_completed <- function(value, imp, action) {
  table <- if (is.data.frame(value)) value else do.call(rbind, unname(value))
  columns <- imputing_columns(imp)
  shape <- if (is.character(action)) match.arg(action, c("all", "long", "broad", "repeated", "stacked")) else ""
  if (is.data.frame(value) && shape %in% c("broad", "repeated")) {
    origin <- rep(seq_along(imp$data), length.out = ncol(table))
    columns <- which((if (shape == "broad") origin else sort(origin)) %in% columns)
  } else {
    columns <- which(names(table) %in% c(names(imp$data)[columns], ".imp"))
  }
  list(table = table, columns = columns)
}

imputing_complete <- function(value, arguments) {
  found <- imputing_completed(value, arguments$data, arguments$action)
  Filter(length, list(shape = dim(found$table), values = imputing_numbers(found$table[found$columns])))
}
