# All the numbers that a test prints. `estimate` says whether that is among them.
samples_test <- function(test, estimate = TRUE) {
  found <- list(statistic = test$statistic, df = test$parameter, p_value = test$p.value, limits = test$conf.int,
                estimate = if (estimate) test$estimate)
  lapply(Filter(Negate(is.null), found), as.numeric)
}

# Text as a factor, since its order is that of R's locale.
samples_factors <- function(arguments) lapply(Filter(is.character, arguments[intersect(c("x", "y"), names(arguments))]), factor)
