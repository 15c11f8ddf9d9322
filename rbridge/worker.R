# Evaluates to the function that runs one call, and leaves R as the call found it.
local(envir = new.env(parent = baseenv()), {
  sys.source(file.path(Sys.getenv("RPARITY_BRIDGE"), "values.R"), environment(), toplevel.env = baseenv())
  options(device = function(...) grDevices::pdf(NULL))
  clean <- list(search = search(), options = options(), folder = getwd(), libraries = .libPaths())

  # A namespace stays loaded between calls, so the options that it sets on loading must stay too.
  keep_options_of <- function(package) {
    if (isNamespaceLoaded(package)) return()
    before <- names(options())
    setHook(packageEvent(package, "onLoad"), action = "replace", function(...) {
      added <- setdiff(names(options()), before)
      clean$options[added] <<- options()[added]
    })
  }
  suppressMessages(trace("loadNamespace", bquote(.(keep_options_of)(as.character(package)[[1]])),
                         print = FALSE, where = baseenv()))

  reset <- function() {
    while (sink.number() > 0) sink()
    grDevices::graphics.off()
    for (name in setdiff(search(), clean$search)) try(detach(name, character.only = TRUE, force = TRUE), TRUE)
    added <- setdiff(names(options()), names(clean$options))
    options(c(clean$options, structure(vector("list", length(added)), names = added)))
    RNGkind("default", "default", "default")
    rm(list = ls(globalenv(), all.names = TRUE), envir = globalenv())
    setwd(clean$folder)
    .libPaths(clean$libraries)
    # Text then sorts by code point on every machine, and so factors get the same reference level.
    Sys.setlocale("LC_COLLATE", "C")
  }

  function() {
    reset()
    request <- read_request()
    line <- 0
    write_reply(attempt(line = function() line, function() {
      # Scripts expect the global environment: rms, for one, looks for a datadist there.
      list2env(request$variables, globalenv())
      code <- parsed(request$code)
      value <- NULL
      for (i in seq_along(code$expressions)) {
        line <<- code$lines[i]
        value <- eval(code$expressions[[i]], globalenv())
      }
      value
    }))
  }
})
