hmisc_improved <- function(value) {
  with(unclass(value), list(
    n = c(n, na, nb), nri = c(nri, nri.ev, nri.ne), moves = c(pup.ev, pdown.ev, pdown.ne, pup.ne),
    nri_z = c(z.nri, z.nri.ev, z.nri.ne), idi = c(idi, improveSens, improveSpec), idi_z = z.idi
  ))
}

hmisc_correlations <- function(value) {
  lapply(c(c_index = "C", dxy = "Dxy", sd = "SD", z = "Z", p_value = "P", n = "n"), function(name) unclass(value)[, name])
}

hmisc_paired <- function(value) {
  list(dxy = value[[1]], sd = value[[2]], shares = value[3:4], n = value[5:6], pairs = value[[8]], c_index = value[10:11])
}
