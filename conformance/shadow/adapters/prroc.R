# The areas of a result of PRROC's, and of its bounds. Of its curve, the points at the scores, and not those that it
# draws between them.
prroc_result <- function(value) {
  areas <- function(result, prefix = "") {
    found <- Filter(Negate(is.na), unclass(result)[startsWith(as.character(names(result)), "auc")])
    setNames(as.list(found), sprintf("%s%s", prefix, chartr(".", "_", names(found))))
  }
  curve <- value[["curve"]]
  points <- if (is.null(curve)) {
    NULL
  } else if (value$type == "ROC") {
    list(false_positive_rates = as.numeric(curve[, 1]), sensitivities = as.numeric(curve[, 2]))
  } else {
    curve <- curve[-c(1, nrow(curve)), , drop = FALSE]
    curve <- curve[order(curve[, 3], -curve[, 1]), , drop = FALSE]
    at_scores <- !duplicated(curve[, 3])
    list(recall = curve[at_scores, 1], precision = curve[at_scores, 2])
  }
  c(areas(value), areas(value[["max"]], "max_"), areas(value[["min"]], "min_"), areas(value[["rand"]], "rand_"), points)
}
