# The order of tied events is arbitrary, so the residuals of each time are sorted.
hazard_checks_zph <- function(test) {
  table <- unname(test$table)
  list(statistic = table[, 1], df = table[, 2], p_value = table[, 3], time = test$time, transformed = test$x,
       residuals = unname(apply(test$y, 2, function(column) column[order(test$time, column)])))
}

# Fits with equally many coefficients have no test, whatever R prints.
hazard_checks_anova <- function(table) {
  Filter(length, list(loglik = table$loglik, change = table$Chisq, df = table$Df,
                      p_value = if (ncol(table) > 3) replace(table[[4]], table$Df %in% 0, NA)))
}
