log_rank_survdiff <- function(test) {
  list(statistic = test$chisq, p_value = test$pvalue, n = as.vector(test$n), observed = rowSums(as.matrix(test$obs)),
       expected = rowSums(as.matrix(test$exp)), covariance = unname(test$var))
}
