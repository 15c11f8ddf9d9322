# survminer tests the formula of a fit anew, on the data that it is given.
survminer_same_rows <- function(fit, data) {
  if (is.null(data) || !inherits(fit, "survfit") || is.null(fit$strata) || inherits(fit, "survfitcox")) return(TRUE)
  again <- fit$call
  again[[1]] <- quote(survival::survfit)
  again$data <- data
  again <- tryCatch(eval(again, globalenv()), error = function(e) NULL)
  identical(unclass(again)[c("time", "n.risk", "n.event")], unclass(fit)[c("time", "n.risk", "n.event")])
}

# What a plot shows. Its p-value is text, with two digits and a floor of 0.0001.
survminer_plot <- function(drawn, arguments) {
  if (!inherits(drawn, "ggsurvplot")) return(list())
  labels <- unlist(lapply(drawn$plot$layers, function(layer) as.character(c(layer$aes_params$label, layer$data$label))))
  table <- drawn$data.survtable
  Filter(length, list(
    survival = drawn$data.survplot$surv,
    p_value = if (isTRUE(arguments[["pval"]])) as.numeric(sub("^p [=<] ", "", grep("^p [=<] ", labels, value = TRUE))),
    at_risk = if (identical(arguments$fit$type, "right") && all(arguments$fit$n.risk %% 1 == 0)) table$n.risk
  ))
}
