# A table of Score's, without the horizons that have no AUC, by reference, by model, and then by time.
scoring_rows <- function(table) {
  if (is.null(table)) return(NULL)
  table <- as.data.frame(table)
  if (!is.null(table$AUC)) table <- table[!is.na(table$AUC), ]
  if (!is.null(table$delta.AUC)) table <- table[!is.na(table$delta.AUC), ]
  table[do.call(order, unname(table[intersect(c("reference", "model", "times"), names(table))])), ]
}

# Without the null model, and the horizons before the first event.
scoring_ipa <- function(score) {
  if (!is.null(table <- score$IPA$score)) as.data.frame(table)[table$model != "Null model" & is.finite(table$IPA), ]
}

scoring_key <- function(score) c(score$AUC$score$AUC, score$AUC$score$se, score$Brier$score$Brier, score$Brier$score$se)

scoring_tables <- function(score) {
  Filter(NROW, lapply(list(auc = score$AUC$score, auc_difference = score$AUC$contrasts, brier = score$Brier$score,
                           brier_difference = score$Brier$contrasts, ipa = scoring_ipa(score)), scoring_rows))
}

scoring_quantities <- function(score) {
  found <- list()
  tables <- scoring_tables(score)
  estimates <- c(auc = "AUC", auc_difference = "delta.AUC", brier = "Brier", brier_difference = "delta.Brier", ipa = "IPA")
  for (name in names(tables)) {
    found[[name]] <- tables[[name]][[estimates[[name]]]]
    for (column in c("se", "lower", "upper", "p")) found[[paste0(name, "_", column)]] <- tables[[name]][[column]]
  }
  if (length(score$times) > 1) found$integrated <- tables$brier$IBS[tables$brier$times == max(score$times)]
  if (!is.null(curves <- score$ROC$plotframe)) {
    curves <- as.data.frame(curves)
    if (!is.null(curves$times)) curves <- curves[curves$times %in% tables$auc$times, ]
    curves <- curves[do.call(order, unname(curves[intersect(c("model", "times", "risk"), names(curves))])), ]
    found[c("sensitivity", "specificity")] <- list(curves$TPR, 1 - curves$FPR)
  }
  found$pseudo_values <- do.call(cbind, scoring_pseudo(score)$values)
  found
}

# The pseudo-values at each time from the first event on. They are sorted, as Score puts the rows in an order of its own.
scoring_pseudo <- function(score) {
  if (is.null((rows <- score$Calibration$plotframe)[["pseudovalue"]])) return(list(values = list()))
  once <- rows$model == rows$model[1]
  values <- unname(lapply(split(rows$pseudovalue[once], rows$times[once]), sort))
  reached <- vapply(values, function(x) any(x > 0.5), NA)
  list(values = values[reached], times = sort(unique(rows$times))[reached])
}

scoring_facts <- function(score, arguments) {
  tables <- scoring_tables(score)
  pairs <- function(table) if (!is.null(table)) unname(unlist(unique(Map(c, score$models[as.character(table$reference)], score$models[as.character(table$model)]))))
  list(names = names(score$models)[score$models > 0], times = score$times, auc_times = unique(tables$auc$times), tables = names(tables),
       pseudo_times = scoring_pseudo(score)$times,
       cause = as.character(score$cause), event = if (score$response.type == "binary") scoring_event(arguments),
       null = any(score$models == 0), level = if (!is.na(score$alpha)) round(1 - score$alpha, 12),
       auc_pairs = pairs(tables$auc_difference), brier_pairs = pairs(tables$brier_difference), second_cause = scoring_second_cause(score),
       reversed = scoring_reversed(score, arguments), of_risks = unname(unlist(scoring_corrected(score, arguments, "defect"))))
}

# The value of a binary outcome that Score takes for the event.
scoring_event <- function(arguments) {
  formula <- update(arguments$formula, ~1)
  given <- model.response(model.frame(formula, arguments$data))
  read <- riskRegression:::getResponse(formula, arguments$cause, arguments$data, all.vars(formula))
  as.vector(given[read[[1]] == 1][1])
}

scoring_reversed <- function(score, arguments) {
  score$response.type == "binary" && is.null(arguments$cause) && isFALSE(scoring_event(arguments))
}

scoring_second_cause <- function(score) score$response.type == "competing.risks" && score$cause != score$states[[1]]

scoring_corrected <- function(score, arguments, part) {
  lapply(arguments$object, function(model) absolute_risk_corrected(model, arguments$data, score$times, score$cause)[[part]])
}

# Score once more, on the risks without their defect, and with the code 1 or TRUE for the event of interest.
scoring_right <- function(score, arguments) {
  if (scoring_reversed(score, arguments)) {
    arguments$cause <- 1
    return(scoring_again(score, arguments))
  }
  if (score$response.type != "competing.risks" || score$split.method$internal.name != "noplan") return(NULL)
  rows <- as.data.frame(arguments$data)
  risks <- scoring_corrected(score, arguments, "risk")
  if (!length(unlist(risks)) && !(scoring_second_cause(score) && !is.na(score$alpha))) return(NULL)
  arguments$object <- Map(function(model, risk) {
    if (!is.null(risk)) risk else if (is.numeric(model)) model else riskRegression::predictRisk(model, newdata = rows, times = score$times, cause = score$cause)
  }, arguments$object, risks)
  outcome <- arguments$formula[[2]]
  outcome[[1]] <- quote(prodlim::Hist)
  history <- eval(outcome, rows, environment(arguments$formula))
  rows$scoring_time <- history[, "time"]
  rows$scoring_status <- history[, "status"] * (1 + (history[, "event"] != match(score$cause, score$states)))
  formula <- update(arguments$formula, Hist(scoring_time, scoring_status) ~ .)
  arguments[c("formula", "data", "cause", "verbose")] <- list(formula, rows, 1, -1)
  scoring_again(score, arguments)
}

scoring_again <- function(score, arguments) scoring_quantities(endpoints_keep(scoring_key(score), do.call(riskRegression::Score, arguments)))

scoring_summary_right <- function(arguments) {
  if (is.null(arguments$object <- endpoints_kept(scoring_key(arguments$object)))) return(NULL)
  scoring_summary(do.call(summary, arguments), arguments$object)
}

# The numbers in the text of summary's tables, or the places of their rows in Score's own.
scoring_summary <- function(shown, score, places = FALSE) {
  found <- list()
  tables <- scoring_tables(score)
  titles <- c(auc = "AUC (%)", brier = "Brier (%)", ipa = "IPA (%)", auc_difference = "delta AUC (%)", brier_difference = "delta Brier (%)")
  for (name in names(tables)) {
    table <- shown[[if (grepl("difference", name)) "contrasts" else "score"]]
    own <- tables[[name]]
    at <- match(paste(table[["times"]], table[["Model"]], table[["Reference"]]), paste(own[["times"]], own[["model"]], own[["reference"]]))
    text <- table[[titles[[name]]]]
    if (is.null(text) || !any(kept <- !is.na(at) & grepl("[0-9]", text))) next
    numbers <- regmatches(text[kept], gregexpr("-?[0-9.]+", text[kept]))
    if (places) found[[name]] <- at[kept] - 1
    else for (k in seq_len(min(lengths(numbers)))) found[[paste0(name, c("", "_lower", "_upper")[k])]] <- as.numeric(sapply(numbers, `[`, k))
  }
  found
}

scoring_dropped <- function(table) {
  table <- as.data.frame(table)
  table <- table[do.call(order, unname(table[intersect(c("Variable", "times"), names(table))])), ]
  list(brier = table$Brier, ipa = table$IPA, drop = table$IPA.drop)
}

scoring_dropped_right <- function(arguments) {
  if (!absolute_risk_has_factors(arguments$object, others = 1)) return(NULL)
  if (is.null(arguments$newdata)) arguments$newdata <- eval(arguments$object$call$data, globalenv())
  # Score flattens these arguments, which leaves only an environment whole.
  arguments$predictRisk.args <- list(CauseSpecificCox = list(store = list2env(list(data = "full"))))
  scoring_dropped(do.call(riskRegression::IPA, arguments))
}
