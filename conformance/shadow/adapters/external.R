# rmda's curves of the model and of treating all, with any limits. It has none at a threshold of 1.
external_benefits <- function(table) {
  table <- table[table$thresholds < 1, ]
  own <- table[!table$model %in% c("All", "None"), ]
  at <- function(end) {
    found <- list(net_benefit = own[[paste0("NB", end)]], standardized_net_benefit = own[[paste0("sNB", end)]],
                  true_positives = own[[paste0("DP", end)]], treat_all = table[table$model == "All", paste0("NB", end)])
    setNames(found, paste0(names(found), end))
  }
  c(at(""), if (!all(is.na(own$NB_lower))) c(at("_lower"), at("_upper")))
}

external_facts <- function(curve) {
  thresholds <- curve$derived.data$thresholds[curve$derived.data$model == "All"]
  list(thresholds = thresholds[thresholds < 1], level = Filter(is.numeric, curve$confidence.intervals))
}
