# predict's result, whether it is a list or not.
rms_predicted <- function(value) {
  if (!is.list(value)) return(list(predicted = unname(if (is.matrix(value)) value[, ] else as.vector(value))))
  lapply(Filter(length, list(predicted = value$linear.predictors, se = value$se.fit, lower = value$lower, upper = value$upper)), as.vector)
}
