ranking_concordance <- function(found) {
  pairs <- rbind(found$count)[, 1:3, drop = FALSE]
  if (length(found$concordance) == 1) pairs <- colSums(pairs)
  else if (nrow(pairs) > length(found$concordance)) pairs <- rowsum(pairs, rep_len(seq_along(found$concordance), nrow(pairs)))
  Filter(length, c(list(concordance = unname(found$concordance), pairs = unname(pairs), n = found$n,
                        by_row = if (length(c(found$dfbeta, found$influence, found$ranks))) TRUE),
                   if (length(found$var)) ranking_errors(as.matrix(found$var))))
}

ranking_errors <- function(covariance) {
  Filter(length, list(se = unname(sqrt(diag(covariance))), covariance = covariance[lower.tri(covariance)]))
}

# With the ties that rounding broke, and for several weighted fits with the influences that each has alone.
ranking_right <- function(arguments) {
  is_fit <- vapply(arguments, inherits, NA, c("coxph", "survreg", "lm"))
  tied <- if (is.null(arguments[["newdata"]])) lapply(arguments[is_fit], cox_tied)
  if (!any(lengths(tied)) && (sum(is_fit) < 2 || is.null(arguments$object$call$weights))) return(NULL)
  arguments[which(is_fit)[lengths(tied) > 0]] <- Filter(length, tied)
  options <- arguments[!is_fit & names(arguments) != "influence"]
  each <- lapply(unname(arguments[is_fit]), function(fit) do.call(survival::concordance, c(list(quote(fit), influence = 1), options)))
  c(list(concordance = sapply(each, function(one) unname(one$concordance)),
         pairs = drop(t(sapply(each, function(one) ranking_concordance(one)$pairs)))),
    ranking_errors(crossprod(sapply(each, `[[`, "dfbeta"))))
}
