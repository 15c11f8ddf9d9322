ranking_concordance <- function(found) {
  pairs <- rbind(found$count)[, 1:3, drop = FALSE]
  if (length(found$concordance) == 1) pairs <- colSums(pairs)
  else if (nrow(pairs) > length(found$concordance)) pairs <- rowsum(pairs, rep_len(seq_along(found$concordance), nrow(pairs)))
  Filter(length, c(list(concordance = unname(found$concordance), pairs = unname(pairs), n = found$n,
                        by_row = if (length(c(found$dfbeta, found$influence, found$ranks))) TRUE),
                   if (length(found$var)) ranking_errors(as.matrix(found$var))))
}

ranking_errors <- function(covariance) {
  list(se = unname(sqrt(diag(covariance))), covariance = covariance[lower.tri(covariance)])
}

# The errors of several weighted fits, from the influences that each has alone.
ranking_right <- function(arguments) {
  is_fit <- vapply(arguments, inherits, NA, c("coxph", "survreg", "lm"))
  if (sum(is_fit) < 2 || is.null(arguments$object$call$weights)) return(NULL)
  options <- arguments[!is_fit & names(arguments) != "influence"]
  ranking_errors(crossprod(sapply(arguments[is_fit], function(fit) {
    do.call(survival::concordance, c(list(quote(fit), influence = 1), options))$dfbeta
  })))
}
