# Notes what a script reads and loads, by adding a first step to the functions that do so.
seen <- new.env()
seen$files <- list()
seen$versions <- character()
seen$outside <- character()

# Compiled readers open a file without R's connections. They are known by their names and those of their arguments.
READERS <- "(?i)read|load|import|vroom|^open_|^excel_|^sourceCpp$|^unzip$|^untar$|^lookup\\.xport$|^fst$"
NO_READERS <- "(?i)write|save|download|thread"
PATHS <- "(?i)^(.*file|.*path|file_?name|input|dsn|sources)$"
# What these packages fetch is no file, and cannot be hashed.
REMOTE <- c("bigrquery", "duckdb", "googlesheets4", "odbc", "pins", "redcapAPI", "REDCapR", "RJDBC", "RMariaDB",
            "RMySQL", "RODBC", "ROracle", "RPostgres", "RPostgreSQL", "sparklyr")

is_url <- function(path) grepl("^(https?|ftps?|s3|gs)://", path)

# `how` is "code" for what is run, "data" for what is read, and "opened" for what may be about to be written.
note_files <- function(paths, how) {
  if (!is.character(paths) || isTRUE(seen$busy)) return()
  seen$busy <- TRUE
  on.exit(seen$busy <- FALSE)
  paths <- as.vector(paths)
  paths <- paths[!is.na(paths) & nchar(paths, "bytes") < 1000 & validUTF8(paths)]
  if (any(is_url(paths))) note_outside("a URL")
  paths <- sub("^file://", "", paths)
  for (given in paths[file.exists(paths) & !dir.exists(paths)]) {
    path <- normalizePath(given, "/")
    known <- seen$files[[path]]
    if (!is.null(known) && !is_output(known)) {
      if (how == "code" || known$how == "opened") seen$files[[path]]$how <- how
    } else if (is_input(path)) {
      seen$files[[path]] <- list(path = path, how = how, relative = !grepl("^([/\\\\~]|[A-Za-z]:)", given),
                                 time = as.numeric(file.mtime(path)), md5 = unname(tools::md5sum(path)))
    }
  }
}

is_output <- function(file) file$how == "opened" && !identical(as.numeric(file.mtime(file$path)), file$time)

note_outside <- function(source) seen$outside <- union(seen$outside, source)

# Not what belongs to R, a package, renv or the system, and not what this run has itself written.
is_input <- function(path) {
  inside <- function(folders) any(startsWith(path, paste0(folders, "/")))
  if (inside(seen$foreign)) return(FALSE)
  folders <- Reduce(function(folder, step) dirname(folder), 1:8, path, accumulate = TRUE)
  if (any(file.exists(file.path(folders, "Meta", "package.rds")))) return(FALSE)
  if (isNamespaceLoaded("renv") && "renv" %in% callers()) return(FALSE)
  times <- unlist(file.info(path, extra_cols = FALSE)[c("mtime", "ctime")])
  !any(times >= seen$start & times <= as.numeric(Sys.time()))
}

callers <- function() vapply(seq_len(sys.nframe()), function(n) environmentName(topenv(environment(sys.function(n)))), "")

# Gives an environment's function a new definition, also where the name is locked.
redefine <- function(name, place, definition) {
  locked <- bindingIsLocked(name, place)
  unlockBinding(name, place)
  assign(name, definition, place)
  if (locked) lockBinding(name, place)
}

# Has `action(package)` called whenever a namespace has been loaded, before anything can use it.
on_each_load <- function(action) {
  original <- getHook
  force(action)
  hook <- function(package, ...) action(package)
  redefine("getHook", baseenv(), function(hookName) {
    hooks <- original(hookName)
    if (grepl("^UserHook::.*::onLoad$", hookName)) c(list(hook), Filter(function(other) !identical(other, hook), hooks)) else hooks
  })
}

# `step` is evaluated in the function's own frame, so that its arguments keep their meaning.
begin_with <- function(step, name, place) {
  changed <- get(name, place)
  body(changed) <- call("{", step, body(changed))
  replace_function(name, place, changed)
}

# In a package's namespace, and where the package is attached.
replace_function <- function(name, place, changed) {
  redefine(name, place, changed)
  attached <- paste0("package:", environmentName(place))
  if (attached %in% setdiff(search(), "package:base") && exists(name, attached, inherits = FALSE))
    redefine(name, as.environment(attached), changed)
}

noting <- function(argument, how) {
  bquote(if (!missing(.(as.name(argument)))) .(note_files)(.(as.name(argument)), .(how)))
}

watch_package <- function(package) {
  place <- asNamespace(package)
  seen$versions[package] <- getNamespaceVersion(place)
  if (package %in% c("base", "tools", "methods", "compiler", "renv", "knitr", "xfun")) return()
  if (package %in% REMOTE) note_outside(paste("the package", package))
  for (name in grep(READERS, intersect(getNamespaceExports(place), names(place)), value = TRUE, perl = TRUE)) {
    reader <- place[[name]]
    if (typeof(reader) != "closure" || is.object(reader) || grepl(NO_READERS, name, perl = TRUE)) next
    for (argument in grep(PATHS, names(formals(reader)), value = TRUE, perl = TRUE))
      begin_with(noting(argument, if (name == "sourceCpp") "code" else "data"), name, place)
  }
  if (package == "data.table") begin_with(bquote(.(note_command)(cmd)), "fread", place)
  if (package == "curl")
    for (name in grep("^curl(_fetch_.*|_download)?$", names(place), value = TRUE))
      begin_with(bquote(.(note_outside)("a URL")), name, place)
}

# A program that R starts reads the files that its command names.
note_command <- function(command) {
  if (!is.character(command)) return()
  words <- unlist(regmatches(command, gregexpr("\"[^\"]*\"|'[^']*'|[^[:space:]|<>;]+", command)))
  note_files(gsub("^[\"']|[\"']$", "", words[-1]), "opened")
}

# Most other readers have R complete a path before their compiled code opens it.
note_completion <- function(paths, caller) {
  package <- environmentName(topenv(caller))
  # R itself completes thousands of paths while it loads packages, and listing the libraries is slow.
  compiled <- !package %in% c(seen$with_r, "fs", "xfun", "cli", "rlang") && package %in% names(getLoadedDLLs())
  if (compiled) note_files(paths, "opened")
}

watch <- function() {
  marker <- file.path(SCRATCH, "start")
  file.create(marker)
  seen$start <- as.numeric(file.mtime(marker))
  home <- normalizePath(R.home(), "/")
  foreign <- c(normalizePath(c(SCRATCH, tempdir(), Sys.getenv("RPARITY_BRIDGE")), "/"), home, dirname(dirname(home)),
               "/dev", "/etc", "/proc", "/sys", "/usr/share", "/usr/lib", "/private/etc")
  seen$foreign <- foreign[!startsWith(paste0(normalizePath(getwd(), "/"), "/"), paste0(foreign, "/"))]
  seen$with_r <- c("base", "grDevices", "graphics", "grid", "methods", "parallel", "stats", "tools", "utils")
  loadNamespace("tools")

  for (name in c("file", "gzfile", "bzfile", "xzfile", if (exists("zstdfile", baseenv())) "zstdfile", "unz"))
    begin_with(bquote(if (!grepl("^[wa]", open)) .(note_files)(description, if (nzchar(open)) "data" else "opened")),
               name, baseenv())
  for (name in c("source", "sys.source")) begin_with(noting("file", "code"), name, baseenv())
  begin_with(noting("file", "data"), "load", baseenv())
  begin_with(noting("from", "data"), "file.copy", baseenv())
  begin_with(noting("description", "data"), "url", baseenv())
  begin_with(noting("url", "data"), "download.file", asNamespace("utils"))
  begin_with(bquote(.(note_command)(description)), "pipe", baseenv())
  begin_with(bquote(.(note_command)(command)), "system", baseenv())
  begin_with(bquote(.(note_command)(paste(c(command, args), collapse = " "))), "system2", baseenv())
  for (name in c("normalizePath", "path.expand"))
    begin_with(bquote(.(note_completion)(path, parent.frame())), name, baseenv())
  for (package in loadedNamespaces()) watch_package(package)
  on_each_load(watch_package)
}

# A package that no public repository gave may hold a study's own data.
private_data <- function() {
  private <- function(package) {
    folder <- getNamespaceInfo(package, "path")
    fields <- readRDS(file.path(folder, "Meta", "package.rds"))$DESCRIPTION
    dir.exists(file.path(folder, "data")) && !any(c("Repository", "Priority", "biocViews") %in% names(fields))
  }
  Filter(function(package) isTRUE(try(private(package), silent = TRUE)), setdiff(loadedNamespaces(), "base"))
}

observations <- function() {
  seen$busy <- TRUE
  files <- lapply(Filter(Negate(is_output), seen$files), function(file) {
    c(file, unchanged = identical(unname(tools::md5sum(file$path)), file$md5))
  })
  list(files = unname(files), versions = seen$versions, outside = seen$outside, private_data = private_data())
}
