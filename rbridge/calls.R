# Notes a user's calls of the functions that `plan` names, with their arguments and results, and changes neither.
# No argument is evaluated before the function itself is done, so the order of their random numbers stays the same.
calls <- new.env()
calls$open <- list()
calls$records <- list()
calls$tallies <- new.env()
calls$watched <- new.env()
calls$words <- character()
calls$seeds <- integer()
calls$busy <- FALSE

FAILED <- new.env()
# Under these names, lapply and its like call the function that they were given.
PASSED <- c("FUN", "fun", "f", ".f", ".fun", "fn", ".fn", "func", "dots[[1L]]")
# These evaluate a call on the user's behalf.
FORWARDERS <- c("update", "update.default", "update.formula", "with", "with.mids")

counts_as_statistical <- function(package) !package %in% calls$plan$plain_packages

# Whether the user's code made the call in frame `n`, by itself or through do.call, update, lapply and their like.
made_by_user <- function(n) {
  if (isNamespace(top <- topenv(caller_of(n)))) {
    head <- sys.call(n)[[1]]
    if (!is.function(head) && !deparse(head)[1] %in% PASSED) return(FALSE)
    # sapply calls lapply, and tapply or aggregate does too. Any other package on the way made the call for itself.
    through <- c("base", "stats", environmentName(top))
    while (sys.parents()[n] < n && isNamespace(top <- topenv(caller_of(n <- sys.parents()[n])))) {
      if (!environmentName(top) %in% through) return(FALSE)
    }
    return(TRUE)
  }
  if (length(written_at(sys.call(n)))) return(TRUE)
  # The call was put together. It is the user's unless a statistical package had it evaluated.
  if (typeof(sys.function(n - 1)) != "closure") n <- n - 2 else if (identical(sys.function(n - 1), do.call)) n <- n - 1 else return(TRUE)
  while (sys.parents()[n] > 0 && sys.parents()[n] < n && identical(topenv(caller_of(n)), .BaseNamespaceEnv)) n <- sys.parents()[n]
  top <- topenv(caller_of(n))
  !isNamespace(top) || !counts_as_statistical(environmentName(top)) || called_name(sys.call(sys.parents()[n])) %in% FORWARDERS
}

# The very promises of a frame, still unevaluated: the function may assign to its arguments.
held_arguments <- function(frame, names, caller) {
  held <- new.env(parent = caller)
  .Internal(importIntoEnv(held, names, frame, names))
  held
}

# Says whether the end of the call is to be noted.
enter <- function(key) {
  if (calls$busy) return(FALSE)
  frame <- parent.frame()
  caller <- parent.frame(2)
  top <- topenv(caller)
  if (isNamespace(top) && counts_as_statistical(name <- environmentName(top)) && name != "stats") return(FALSE)
  own <- n <- sys.nframe() - 1
  before <- pause()
  on.exit(resume(before))
  while (length(calls$open) && calls$open[[length(calls$open)]]$n >= own) calls$open[[length(calls$open)]] <- NULL
  # A method was called where its generic was.
  while (exists(".Generic", sys.frame(n), inherits = FALSE) && n > 1) {
    n <- n - if (identical(sys.function(n - 1), NextMethod)) 2 else 1
    if (length(calls$open) && calls$open[[length(calls$open)]]$n == n) return(FALSE)
  }
  if (!made_by_user(n)) return(FALSE)

  site <- site_of_frame(n, calls$progress)
  name <- paste(site$place, key)
  if (Sys.getpid() != calls$process) {
    cat(paste(key, site$file, site$line, sep = "\t"), "\n", sep = "", file = file.path(SCRATCH, "forked"), append = TRUE)
    return(FALSE)
  }
  tally <- calls$tallies[[name]]
  if (is.null(tally)) {
    tally <- calls$tallies[[name]] <- list2env(list(name = key, site = site, first = length(calls$tallies), made = 0,
                                                    failed = 0, recorded = 0, unsampled = 0, cells = 0))
  }
  tally$made <- tally$made + 1
  open <- list2env(list(n = own, frame = frame, tally = tally, warnings = character()))
  if (!is.null(calls$plan$functions[[key]]) && tally$recorded < calls$plan$sample && tally$cells < calls$plan$most_values) {
    formal <- names(formals(sys.function(own)))
    open$given <- Filter(function(name) !eval(call("missing", as.name(name)), frame), formal)
    open$held <- held_arguments(frame, open$given, caller)
    open$state <- globalenv()$.Random.seed
    open$seeds <- calls$seeds
  }
  calls$open[[length(calls$open) + 1]] <- open
  TRUE
}

leave <- function(value) {
  force(value)
  frame <- parent.frame()
  before <- pause()
  on.exit(resume(before))
  at <- Position(function(open) identical(open$frame, frame), calls$open, right = TRUE)
  if (is.na(at)) return()
  open <- calls$open[[at]]
  calls$open <- calls$open[seq_len(at - 1)]
  tally <- open$tally
  sites$cursor <- tally$site$place
  if (identical(value, FAILED)) return(tally$failed <- tally$failed + 1)
  if (is.null(calls$plan$functions[[tally$name]])) return()
  record <- if (!is.null(open$held)) unnoticed(recorded(open, value))
  if (is.null(record) || isTRUE(record$unsampled)) {
    tally$unsampled <- tally$unsampled + 1
    tally$last <- value
  } else {
    tally$recorded <- tally$recorded + 1
    calls$records[[length(calls$records) + 1]] <- record
    fresh <- Filter(function(part) is.object(part) && is.null(remembered(part)), open$parts)
    for (part in names(fresh)) remember(fresh[[part]], length(calls$records), part)
    remember(value, length(calls$records))
  }
}

# While the watcher works, it watches nothing, and R does not take the time to compile it.
pause <- function() {
  before <- list(busy = calls$busy, jit = compiler::enableJIT(0))
  calls$busy <- TRUE
  before
}

resume <- function(before) {
  calls$busy <- before$busy
  compiler::enableJIT(before$jit)
}

# Evaluates `code` so that the script sees nothing of it.
unnoticed <- function(code) {
  state <- globalenv()$.Random.seed
  before <- pause()
  on.exit({
    resume(before)
    if (!is.null(state)) assign(".Random.seed", state, globalenv())
  })
  suppressWarnings(suppressMessages(code))
}

recorded <- function(open, value) {
  tally <- open$tally
  code <- calls$plan$functions[[tally$name]]
  record <- list(site = tally$first, warnings = unique(open$warnings), seeds = open$seeds, state = pooled(open$state, "state"))
  before <- pool$cells
  found <- tryCatch({
    arguments <- arguments_of(open, code)
    place <- list2env(list(value = value, arguments = arguments$values), parent = calls$helpers)
    record$arguments <- arguments$described
    answers <- lapply(code[c("quantities", "right", "facts")], function(code) {
      plain(eval(parse(text = code, keep.source = FALSE), new.env(parent = place)), "the result")
    })
    open$parts <- eval(parse(text = code$parts, keep.source = FALSE), place)
    open$columns <- arguments$columns
    answers
  }, rparity_unsampled = function(e) list(unsampled = TRUE), error = function(e) list(problem = readable(conditionMessage(e))))
  tally$cells <- tally$cells + pool$cells - before
  results$computed <- open$columns
  c(record, found)
}

note_warning <- function(text) {
  if (!length(calls$open)) return()
  open <- calls$open[[length(calls$open)]]
  open$warnings <- c(open$warnings, text)
}

# A fit evaluates its data once more in model.frame, where a random sample of rows comes out differently.
enter_model_frame <- function(key) {
  if (calls$busy || !length(calls$open)) return(FALSE)
  open <- calls$open[[length(calls$open)]]
  n <- sys.nframe() - 1
  if (is.null(open$held) || !is.null(open$model) || n < 5 || sys.parents()[n - 3] != open$n) return(FALSE)
  frame <- parent.frame()
  if (!eval(quote(missing(data)), frame)) open$model_data <- held_arguments(frame, "data", emptyenv())
  open$model <- frame
  FALSE
}

# A script may save a function, so the function holds no more of the watcher than a name.
hook <- function(name, ...) bquote(base::get0(.(paste0(".rparity_", name)), ifnotfound = function(...) FALSE)(..(list(...))), splice = TRUE)

watch_function <- function(name, package, first = "enter") {
  key <- paste0(package, "::", name)
  place <- asNamespace(package)
  original <- get0(name, place, inherits = FALSE)
  if (!is.null(calls$watched[[key]]) || typeof(original) != "closure") return()
  calls$watched[[key]] <- TRUE
  last <- bquote(on.exit(.(hook("leave", bquote(returnValue(.(hook("failed")))))), add = TRUE))
  # The function's own on.exit() would replace ours.
  keeping <- function(code) {
    if (!is.call(code) || identical(code[[1]], quote(`function`)) || !"on.exit" %in% all.names(code)) return(code)
    if (identical(code[[1]], quote(on.exit))) return(call("{", code, last))
    for (i in which(vapply(as.list(code), is.call, NA))) code[[i]] <- keeping(code[[i]])
    code
  }
  changed <- original
  attributes(changed) <- NULL
  # R does not compile a function that may call browser(), and compiling a long one takes a second.
  body(changed) <- bquote({
    if (FALSE) browser()
    if (.(hook(first, key))) .(last)
    .(keeping(body(original)))
  })
  attributes(changed) <- attributes(original)[setdiff(names(attributes(original)), "srcref")]
  if (isS4(original)) changed <- asS4(changed)
  replace_function(name, place, changed)
  methods <- registered_methods(package)
  for (row in which(methods[, 3] == name)) {
    homes <- c(list(place), lapply(intersect(methods[row, 4], loadedNamespaces()), asNamespace))
    for (generic in Filter(is.function, lapply(homes, function(home) get0(methods[row, 1], home, "function")))) {
      table <- (if (is.primitive(generic)) baseenv() else topenv(environment(generic)))$.__S3MethodsTable__.
      entry <- paste(methods[row, 1:2], collapse = ".")
      if (is.function(table[[entry]]) && identical(environment(table[[entry]]), environment(original))) table[[entry]] <- changed
    }
  }
}

# The generic, the class, the function and the generic's package.
registered_methods <- function(package) {
  methods <- getNamespaceInfo(package, "S3methods")
  matrix(vapply(methods, function(cell) if (is.character(cell)) cell else NA_character_, ""), ncol = ncol(methods))
}

# A package's functions that have an adapter, and the statistical ones that the user's code names.
watch_calls_of <- function(package) {
  plan <- calls$plan
  adapted <- sub(".*::", "", grep(paste0(package, "::"), names(plan$functions), value = TRUE, fixed = TRUE))
  adapted <- adapted[paste0(package, "::", adapted) %in% names(plan$functions)]
  if (!counts_as_statistical(package) && !length(adapted) && is.null(plan$only[[package]])) return()
  named <- statistical_names(package, intersect(getNamespaceExports(package), calls$words), plan)
  place <- asNamespace(package)
  dispatches <- function(name) {
    found <- get0(name, place, inherits = FALSE)
    typeof(found) == "closure" && "UseMethod" %in% all.names(body(found))
  }
  own <- Filter(dispatches, named)
  methods <- registered_methods(package)
  generics <- c(own, if (counts_as_statistical(package)) intersect(c(plan$generics, calls$generics), calls$words))
  calls$generics <- union(calls$generics, own)
  # A method can be a generic itself, as pROC's ci.auc is. Its own methods are then watched in its place.
  nested <- Filter(dispatches, intersect(methods[methods[, 1] %in% generics, 3], methods[, 1]))
  methods <- setdiff(methods[methods[, 1] %in% c(generics, nested), 3], c(nested, NA))
  # Where a package registers no methods, R finds those that it exports.
  exported <- Filter(function(name) any(startsWith(name, paste0(own, "."))), if (length(own)) getNamespaceExports(package))
  methods <- statistical_names(package, c(methods, setdiff(exported, c(own, nested))), plan, methods = TRUE)
  for (name in unique(c(adapted, setdiff(named, own), methods))) watch_function(name, package)
}

statistical_names <- function(package, names, plan, methods = FALSE) {
  if (!methods && !is.null(plan$only[[package]])) return(intersect(names, plan$only[[package]]))
  if (package %in% plan$plain_packages && !methods) return(character())
  grep(plan$plain_names, setdiff(names, plan$plain[[package]]), value = TRUE, invert = TRUE, perl = TRUE)
}

note_code <- function(lines, file, document = FALSE) {
  add_code(lines, file, document)
  words <- unique(unlist(regmatches(lines, gregexpr("[A-Za-z.][A-Za-z0-9._]*", lines, useBytes = TRUE))))
  calls$words <- union(calls$words, c(words, unlist(calls$plan$aliases[words])))
  for (package in c("stats", loadedNamespaces())) watch_calls_of(package)
}

note_sourced <- function(path, document = FALSE) {
  if (is.null(calls$plan) || !is.character(path) || length(path) != 1 || !file.exists(path)) return()
  path <- normalizePath(path, "/")
  if (!is.null(sites$tokens[[path]]) || !is_input(path) && !startsWith(path, normalizePath(tempdir(), "/"))) return()
  unnoticed(try(note_code(readable(readLines(path, warn = FALSE)), path, document), silent = TRUE))
}

watch_calls <- function(plan, request, progress) {
  adapters <- lapply(plan$functions, as.vector)
  for (field in c("in_data", "unevaluated")) adapters[[field]] <- strsplit(adapters[[field]], " ", fixed = TRUE)
  plan$functions <- stats::setNames(.mapply(list, adapters, NULL), adapters$name)
  calls$plan <- plan
  calls$progress <- progress
  calls$process <- Sys.getpid()
  # What adapters' code calls must not be the user's functions of the same names.
  calls$helpers <- list2env(as.list(asNamespace("stats"))[getNamespaceExports("stats")], parent = baseenv())
  eval(parse(text = plan$helpers, keep.source = FALSE), calls$helpers)
  shown <- as.environment("rparity")
  shown$.rparity_enter <- enter
  shown$.rparity_leave <- leave
  shown$.rparity_failed <- function() FAILED
  shown$.rparity_model_frame <- enter_model_frame
  # Code that does not parse fails when it is run, with R's own message.
  try(note_code(strsplit(request$code, "\n", fixed = TRUE)[[1]], request$script, request$document), silent = TRUE)
  watch_function("model.frame.default", "stats", "model_frame")
  note_seed <- function(seed) if (is.numeric(seed)) calls$seeds <- utils::head(unique(c(as.integer(seed[1]), calls$seeds)), 4)
  begin_with(bquote(if (!missing(seed)) .(note_seed)(seed)), "set.seed", baseenv())
  for (name in c("source", "sys.source")) begin_with(bquote(if (!missing(file)) .(note_sourced)(file)), name, baseenv())
  on_each_load(function(package) unnoticed(watch_calls_of(package)))
  # R would choose a seed when it first draws, in the middle of a call, and keep no record of it.
  if (is.null(request$seed)) set.seed(sample.int(1e9, 1))
}

# Every place with its count of calls, the calls that were recorded, and the columns that they refer to.
recording <- function() {
  tallies <- as.list(calls$tallies)
  tallies <- unname(tallies[order(vapply(tallies, function(tally) tally$first, 0))])
  forked <- file.path(SCRATCH, "forked")
  list(
    sites = lapply(tallies, function(tally) {
      c(mget(c("name", "made", "failed", "unsampled"), tally), tally$site[c("file", "line", "text", "variable")])
    }),
    forked = if (file.exists(forked)) readable(readLines(forked)) else character(),
    records = calls$records, pool = pool$columns, sample = calls$plan$sample, script = names(sites$tokens)[1]
  )
}
