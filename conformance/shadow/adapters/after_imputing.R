after_imputing_table <- function(table) {
  known <- c(estimate = "estimate", within = "ubar", between = "b", total = "t", dfcom = "dfcom", df = "df", riv = "riv",
             lambda = "lambda", fmi = "fmi", se = "std.error", statistic = "statistic", p_value = "p.value",
             lower = "conf.low", upper = "conf.high")
  # tidy calls the total variance "statistic" too, and has the limits twice. The first of a name is the one that is read.
  lapply(known[known %in% names(table)], function(name) as.numeric(table[[name]]))
}

after_imputing_facts <- function(pooled) {
  list(dfcom = pooled$pooled$dfcom[1], n_terms = nrow(pooled$pooled), same_terms = all(pooled$pooled$m == pooled$m))
}

after_imputing_tests <- function(tests) {
  results <- vapply(unname(tests), function(test) as.numeric(test$result), numeric(5))
  setNames(lapply(1:5, function(row) results[row, ]), c("statistic", "df1", "df2", "p_value", "riv"))
}

# The completed tables that fit.mult.impute fits, one below the other, and the arguments of its fitter.
after_imputing_unpack <- function(arguments) {
  imputation <- arguments$xtrans
  by_mice <- inherits(imputation, "mids")
  m <- Find(Negate(is.null), list(arguments$n.impute, if (by_mice) imputation$m else imputation$n.impute))
  tables <- lapply(seq_len(m), function(k) {
    table <- if (by_mice) mice::complete(imputation, k) else as.data.frame(arguments$data)
    if (by_mice) {
      table[] <- lapply(table, `attr<-`, "contrasts", NULL)
    } else {
      filled <- Hmisc::impute.transcan(imputation, imputation = k, data = table, list.out = TRUE, pr = FALSE, check = FALSE)
      table[names(filled)] <- lapply(filled, function(column) {
        structure(column, imputed = NULL, class = setdiff(oldClass(column), "impute"))
      })
    }
    if (!is.null(arguments$dtrans)) table <- as.data.frame(arguments$dtrans(table))
    if (is.null(arguments[["subset"]])) table else table[arguments[["subset"]], ]
  })
  unpacked <- list(data = after_imputing_stacked(tables, arguments$formula), imputation = rep(seq_len(m), vapply(tables, nrow, 0L)), subset = NULL,
                   pooling = arguments[["method"]], method = NULL, changed = !is.null(arguments$dtrans) || !is.null(arguments[["subset"]]))
  unpacked[names(arguments$fitargs)] <- arguments$fitargs
  unpacked
}

# A variable of the formula that is not in the tables, such as a Surv object, is the same beside each.
after_imputing_stacked <- function(tables, formula) {
  stacked <- do.call(rbind, tables)
  rows <- rep(seq_len(nrow(tables[[1]])), length(tables))
  for (name in setdiff(all.vars(formula), names(stacked))) {
    x <- get0(name, environment(formula))
    if (NROW(x) == nrow(tables[[1]])) stacked[[name]] <- if (is.null(dim(x))) x[rows] else x[rows, , drop = FALSE]
  }
  stacked
}

after_imputing_fitter <- function(fitter) {
  if (is.character(fitter)) fitter <- get(fitter, globalenv(), mode = "function")
  home <- environment(fitter)
  name <- if (isNamespace(home)) Find(function(name) identical(body(get0(name, home)), body(fitter)), c("lrm", "cph", "psm", "glm"))
  if (length(name)) paste0(getNamespaceName(home), "::", name) else ""
}

# The statistics that a fit of rms prints are means over the imputations. Its log-likelihood is only the last one's.
after_imputing_fit <- function(fit) {
  means <- if (inherits(fit, "rms")) rms_fit(fit)
  c(list(coef = unname(fit$coefficients), se = unname(sqrt(diag(fit$var))), covariance = unname(as.matrix(fit$var)),
         missing_information = unname(fit$missingInfo), variance_inflation = unname(fit$variance.inflation.impute)),
    means[setdiff(names(means), c("coef", "se", "covariance", "loglik"))])
}

after_imputing_fit_facts <- function(fit, arguments) {
  fitter <- after_imputing_fitter(arguments$fitter)
  class(fit) <- setdiff(class(fit), "fit.mult.impute")
  c(list(fitter = fitter), if (fitter == "stats::glm") linear_facts(fit) else if (nzchar(fitter)) rms_facts(fit))
}
