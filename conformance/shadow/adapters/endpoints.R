# The right version of each result that has met a defect, for the calls that work on that result later.
endpoints_corrected <- new.env()

endpoints_keep <- function(numbers, right) {
  endpoints_corrected$known <- c(endpoints_corrected$known, list(list(numbers = sort(unique(numbers)), right = right)))
  right
}

endpoints_kept <- function(numbers) {
  Find(function(one) identical(one$numbers, sort(unique(numbers))), endpoints_corrected$known, right = TRUE)$right
}
