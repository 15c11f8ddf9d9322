# Its table of numbers and its table of levels, either of which may be NULL.
characteristics_parts <- function(value) {
  list(numbers = if (inherits(value, "ContTable")) value else if (inherits(value, "TableOne")) value$ContTable,
       levels = if (inherits(value, "CatTable")) value else if (inherits(value, "TableOne")) value$CatTable)
}

characteristics_facts <- function(value) {
  parts <- characteristics_parts(value)
  groups <- unclass(Filter(Negate(is.null), parts)[[1]])
  levels <- names(Find(Negate(is.null), unclass(parts$levels)))
  list(numbers = rownames(Find(Negate(is.null), unclass(parts$numbers))), levels = levels,
       exact = levels[!is.na(attr(parts$levels, "pValues")$pExact)], empty = any(vapply(groups, is.null, NA)),
       spoilt = !is.null(attr(parts$numbers, "pValues")) && length(as.character(y ~ x)) != 3)
}

# Group by group. A level that a group lacks is left out, since only some factors keep their unused levels.
characteristics_found <- function(value) {
  parts <- characteristics_parts(value)
  found <- list()
  if (!is.null(parts$numbers)) {
    each <- do.call(rbind, parts$numbers)
    each[is.infinite(each)] <- NA
    tests <- attr(parts$numbers, "pValues")
    found <- list(n = each[, "n"] - each[, "miss"], n_missing = each[, "miss"], mean = each[, "mean"], sd = each[, "sd"],
                  range = each[, c("min", "p25", "median", "p75", "max")], p_normal = tests$pNormal,
                  p_nonnormal = tests$pNonNormal, smd_of_means = attr(parts$numbers, "smd"))
  }
  if (!is.null(parts$levels)) {
    each <- do.call(rbind, lapply(parts$levels, function(group) do.call(rbind, group)))
    each <- each[which(each$freq > 0), ]
    tests <- attr(parts$levels, "pValues")
    found <- c(found, list(count = as.numeric(each$freq), proportion = as.numeric(each$percent) / 100,
                           p_chi_squared = tests$pApprox, p_exact = tests$pExact[!is.na(tests$pExact)],
                           smd_of_counts = attr(parts$levels, "smd")))
  }
  # The first column of the differences is the mean of the others, where there are several.
  for (name in grep("^smd", names(Filter(length, found)), value = TRUE))
    found[[name]] <- found[[name]][, setdiff(colnames(found[[name]]), "average")]
  lapply(Filter(length, found), unname)
}

characteristics_right <- function(value) {
  levels <- characteristics_parts(value)$levels
  if (is.null(tables <- attr(levels, "xtabs"))) return(NULL)
  tables <- lapply(unname(tables), function(cells) cells[rowSums(cells) > 0, colSums(cells) > 0, drop = FALSE])
  tested <- function(cells) if (min(dim(cells)) > 1) chisq.test(cells)$p.value else NA_real_
  found <- if (!is.null(attr(levels, "pValues"))) list(p_chi_squared = vapply(tables, tested, 0))
  if (is.null(smd <- characteristics_found(value)$smd_of_counts)) return(found)
  apart <- lapply(attr(levels, "xtabs"), function(cells) {
    shared <- crossprod(unclass(cells))
    (shared == 0 & outer(diag(shared), diag(shared)) > 0)[lower.tri(shared)]
  })
  c(found, list(smd_of_counts = replace(smd, c(do.call(rbind, apart)), Inf)))
}
