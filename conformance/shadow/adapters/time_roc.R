# The horizons at which timeROC has an AUC. It adds the time 0 to a single one.
time_roc_known <- function(fit) !is.na(if (is.null(fit[["AUC"]])) fit$AUC_1 else fit[["AUC"]]) & !duplicated(fit$times)

# The horizon at which follow-up was cut off, if it is one of the call's and has cases.
time_roc_cut_off <- function(fit, arguments) {
  last <- max(arguments$T[complete.cases(arguments$T, arguments$delta, arguments$marker)])
  which(fit$times == last & fit$Stats[, "Cases"] > 0 & any(arguments$T == last & arguments$delta == 0, na.rm = TRUE))[1]
}

time_roc_facts <- function(fit, arguments) {
  known <- time_roc_known(fit)
  end <- time_roc_cut_off(fit, arguments)
  list(times = unname(fit$times[known]), end = if (!is.na(end)) unname(fit$times[end]), competing = !is.null(fit$AUC_2),
       only_competing = any(!is.na(fit$AUC_2) & is.na(fit$AUC_1)))
}

# timeROC's names end in 1 for event-free controls and in 2 for all non-cases, but only where events compete.
time_roc_both <- function(object, name, read) {
  found <- if (is.null(object[[name]])) object[grep(paste0("^", name, "[_.]?[12]$"), names(object))] else object[name]
  unname(unlist(lapply(found[sort(names(found))], read)))
}

time_roc_quantities <- function(fit, arguments) {
  known <- time_roc_known(fit)
  found <- list(auc = time_roc_both(fit, "AUC", function(x) x[known]), counts = unname(fit$Stats[known, , drop = FALSE]))
  if (fit$iid) found$se <- unname(c(fit$inference$vect_sd_1[known], if (!is.null(fit$AUC_2)) fit$inference$vect_sd_2[known]))
  if (is.matrix(fit$TP)) {
    rising <- function(x) c(x[nrow(x):1, known])
    found <- c(found, list(sensitivity = rising(fit$TP), specificity = 1 - time_roc_both(fit, "FP", rising)))
  }
  if (!is.na(time_roc_cut_off(fit, arguments))) found$auc_at_end <- NA_real_
  Filter(length, found)
}

time_roc_right <- function(fit, arguments) {
  if (is.na(end <- time_roc_cut_off(fit, arguments))) return(NULL)
  last <- fit$times[[end]]
  arguments$T <- arguments$T + (arguments$T == last & arguments$delta == 0)
  arguments[c("times", "iid")] <- list(last, FALSE)
  again <- do.call(timeROC::timeROC, arguments)
  list(auc_at_end = (if (is.null(again$AUC_1)) again$AUC else again$AUC_1)[[2]])
}

time_roc_accuracy <- function(fit) {
  asked <- fit$times > 0 & !duplicated(fit$times)
  read <- function(x) unname(x[asked])
  found <- list(sensitivity = read(fit$TP), specificity = 1 - time_roc_both(fit, "FP", read), ppv = read(fit$PPV),
                npv = time_roc_both(fit, "NPV", read))
  if (!fit$iid) return(found)
  kinds <- if (is.null(fit$FP_2)) 1 else 1:2
  errors <- list(sensitivity_se = "Se", specificity_se = paste0("Sp", kinds), ppv_se = "PPV", npv_se = paste0("NPV", kinds))
  c(found, lapply(errors, function(names) unlist(lapply(fit$inference[paste0("vect_se_", names)], read), use.names = FALSE)))
}

time_roc_tests <- function(tests, known) {
  row <- function(number) function(x) rbind(x)[number, known]
  found <- list(p_value = time_roc_both(tests, "p_values_AUC", row(1)))
  if (is.null(tests$Cor)) return(found)
  c(found, list(p_adjusted = time_roc_both(tests, "p_values_AUC", row(2)), correlation = c(unname(unlist(tests$Cor)))))
}
