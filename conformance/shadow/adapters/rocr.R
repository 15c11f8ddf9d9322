# Some slots of one of ROCR's objects, under the names of `slots` and the number of each run.
rocr_runs <- function(value, slots) {
  do.call(c, lapply(names(slots), function(name) {
    runs <- lapply(attr(value, slots[[name]]), as.numeric)
    setNames(runs, sprintf("%s_%d", name, seq_along(runs)))
  }))
}
