# The conditional odds ratio of four cells and its limits, with each root sought to the end.
counts_fisher_right <- function(value, arguments) {
  if (is.null(value$estimate)) return(NULL)
  cells <- if (is.null(arguments[["y"]])) as.matrix(arguments$x) else table(factor(arguments$x), factor(arguments$y))
  if (!identical(dim(cells), c(2L, 2L))) return(NULL)
  first <- cells[1, 1]
  possible <- max(0, first - cells[2, 2]):(first + min(cells[1, 2], cells[2, 1]))
  central <- dhyper(possible, sum(cells[, 1]), sum(cells[, 2]), sum(cells[1, ]), log = TRUE)
  root <- function(rough, of, target) {
    if (rough == 0 || is.infinite(rough)) return(rough)
    gap <- function(log_ratio) weighted.mean(of, exp((logs <- central + log_ratio * possible) - max(logs))) - target
    exp(uniroot(gap, c(-40, 40), tol = 1e-13)$root)
  }
  found <- list(estimate = root(unname(value$estimate), possible, first))
  if (is.null(limits <- value$conf.int)) return(found)
  tail <- (1 - attr(limits, "conf.level")) / (1 + (value$alternative == "two.sided"))
  c(found, list(limits = c(root(limits[1], possible >= first, tail), root(limits[2], possible <= first, tail))))
}
