# Installs `name` at `version`, or at any if that is NULL, from `mirror` into `library`. Ends in an outcome and its reason.
if (is.null(mirror)) mirror <- getCRANmirrors(local.only = TRUE)$URL[1]
mirror <- sub("/+$", "", mirror)
index <- tryCatch(available.packages(repos = mirror, type = "source"), error = function(e) NULL)

install_current <- function(packages) {
  if (length(packages)) install.packages(packages, library, repos = mirror, available = index, type = "source")
}

# A mirror moves a version to its archive when the next one comes out.
install_archived <- function() {
  archive <- file.path(tempdir(), sprintf("%s_%s.tar.gz", name, version))
  address <- paste(contrib.url(mirror, "source"), "Archive", name, basename(archive), sep = "/")
  if (inherits(try(download.file(address, archive, quiet = TRUE), silent = TRUE), "try-error")) return(FALSE)
  # The index describes the current version, if it has one at all.
  untar(archive, file.path(name, "DESCRIPTION"), exdir = tempdir())
  fields <- read.dcf(file.path(tempdir(), name, "DESCRIPTION"), c("Package", "Depends", "Imports", "LinkingTo"))
  needs <- unlist(tools::package_dependencies(name, fields))
  install_current(setdiff(needs, rownames(installed.packages(noCache = TRUE))))
  install.packages(archive, library, repos = NULL, type = "source")
  TRUE
}

if (NROW(index) == 0) {
  c("unreachable", "the mirror is out of reach, or has no package index")
} else {
  offered <- if (name %in% rownames(index)) unname(index[name, "Version"])
  if (is.null(version) || identical(offered, version) || !install_archived()) install_current(name[!is.null(offered)])
  found <- if (nzchar(system.file(package = name))) packageDescription(name)$Version
  if (!is.null(found) && (is.null(version) || found == version)) {
    c("installed", "")
  } else if (!is.null(found)) {
    c("failed", sprintf("version %s is in use, since %s could not be had", found, version))
  } else {
    c("failed", if (is.null(offered)) "the mirror does not have it" else "it did not build")
  }
}
