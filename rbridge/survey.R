# Lists the statistical calls in some files of code, by R's parser. It loads the packages that they name, and runs nothing.
local(envir = new.env(parent = baseenv()), {
  for (part in c("values.R", "call_sites.R", "calls.R"))
    sys.source(file.path(Sys.getenv("RPARITY_BRIDGE"), part), environment(), toplevel.env = baseenv())
  if (!l10n_info()$`UTF-8`) suppressWarnings(Sys.setlocale("LC_CTYPE", "C.UTF-8"))
  request <- read_request()
  unparsed <- Filter(function(file) {
    lines <- strsplit(request$code[[file]], "\n", fixed = TRUE)[[1]]
    inherits(try(add_code(lines, file, file %in% request$documents), silent = TRUE), "try-error")
  }, names(request$code))

  found <- do.call(rbind, lapply(names(sites$tokens), function(file) {
    table <- sites$tokens[[file]]
    words <- table[table$terminal, ]
    rows <- which(words$token == "SYMBOL_FUNCTION_CALL")
    qualified <- words$token[pmax(rows - 1, 1)] %in% c("NS_GET", "NS_GET_INT")
    own <- words$text[pmax(which(words$token == "FUNCTION") - 2, 1)]
    found <- data.frame(file = rep(file, length(rows)), line = words$line1[rows], name = words$text[rows],
                        package = ifelse(qualified, words$text[pmax(rows - 2, 1)], ""))
    found[qualified | !found$name %in% own & words$text[pmax(rows - 1, 1)] != "$", ]
  }))
  loads <- unlist(lapply(c("library", "require", "p_load"), sites_of), recursive = FALSE)
  named <- unlist(lapply(loads, function(site) {
    given <- as.list(site$call)[-1]
    if (!isTRUE(given$character.only)) lapply(given[if (is.null(names(given))) TRUE else names(given) %in% c("", "package")], function(x) if (is.name(x) || is.character(x)) as.character(x))
  }))
  is_there <- function(package) suppressMessages(suppressWarnings(requireNamespace(package, quietly = TRUE)))
  wanted <- setdiff(unique(c(rev(named), found$package)), c("", request$plan$plain_packages))
  absent <- Filter(Negate(is_there), wanted)
  depends <- function(package) names(readRDS(system.file("Meta", "package.rds", package = package))$Depends)
  attached <- setdiff(intersect(rev(named), wanted), absent)
  attached <- Filter(is_there, unique(c(attached, unlist(lapply(attached, depends)), "stats")))
  for (package in attached) {
    found$package[found$package == "" & found$name %in% getNamespaceExports(package) & !found$name %in% request$plan$generics] <- package
  }
  counts <- as.logical(Map(function(package, name) {
    if (nzchar(package)) length(statistical_names(package, name, request$plan)) > 0 else name %in% request$plan$generics
  }, found$package, found$name))
  # A function that R does not have may be from a package that is absent.
  known <- function(name) any(vapply(c("base", "utils", "graphics", "grDevices"), function(base) name %in% getNamespaceExports(base), NA))
  unknown <- found$package == "" & !counts & length(absent) > 0 & !vapply(as.character(found$name), known, NA)
  write_reply(plain(list(calls = as.list(found[counts, ]), unknown = as.list(found[unknown, ]), absent = as.character(absent),
                         unparsed = as.character(unparsed)), "the calls"))
})
