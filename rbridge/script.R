# Runs one script of a user's in this R, as Rscript would, and replies with its results and with what was observed.
# The same file runs under rpy2 and under a site's own Rscript.
local(envir = new.env(parent = baseenv()), {
  # Our own code runs too briefly to repay compiling it, so R's compiler is on only for the script.
  jit <- compiler::enableJIT(0)
  for (part in c("values.R", "watch.R", "document.R", "call_sites.R", "call_arguments.R", "calls.R"))
    sys.source(file.path(Sys.getenv("RPARITY_BRIDGE"), part), environment(), toplevel.env = baseenv())
  if (!l10n_info()$`UTF-8`) suppressWarnings(Sys.setlocale("LC_CTYPE", "C.UTF-8"))
  request <- read_request()
  progress <- new.env()
  progress$line <- progress$next_line <- 0

  # What a script expects of Rscript or of RStudio, and cannot have here.
  stand_in <- function() {
    nowhere <- function(...) grDevices::pdf(NULL)
    options(device = nowhere)
    shown <- attach(NULL, name = "rparity")
    for (name in c("x11", "X11", "windows", "win.graph", "quartz")) shown[[name]] <- nowhere
    shown$View <- function(x, ...) invisible(force(x))
    # For `if (sys.nframe() == 0) main()`.
    shown$sys.nframe <- function() if (identical(sys.nframe(), progress$depth)) 0L else sys.nframe() - 1L
    redefine("commandArgs", baseenv(), function(trailingOnly = FALSE) {
      if (trailingOnly) character() else c("R", "--no-echo", "--no-restore", paste0("--file=", request$script))
    })
    for (name in c("q", "quit"))
      redefine(name, baseenv(), function(save = "default", status = 0, runLast = TRUE) invokeRestart("quit_script", status))
    on_each_load(function(package) {
      if (package == "rstudioapi") for (name in c("getActiveDocumentContext", "getSourceEditorContext"))
        redefine(name, asNamespace(package), function(...) list(path = request$script))
    })
    # A run must not change the packages that it is evidence for. One from a file, or into a named library, may go on.
    begin_with(bquote(if (missing(lib) && !missing(pkgs) && !any(file.exists(pkgs))) {
      for (name in pkgs) find.package(name)
      return(invisible())
    }), "install.packages", asNamespace("utils"))
  }

  run_code <- function(code) {
    code <- parsed(code)
    evaluate <- function(expression) withVisible(eval(expression, globalenv()))
    progress$depth <- evaluate(quote((function() base::sys.nframe())()))$value
    for (i in seq_along(code$expressions)) {
      progress$line <- code$lines[i]
      progress$next_line <- max(c(code$lines, Inf)[i + 1], progress$line + 1)
      result <- evaluate(code$expressions[[i]])
      progress$value <- result$value
      # Printing draws a plot, which may fail or use random numbers.
      if (result$visible) eval(quote(base::print(x)), list(x = result$value), globalenv())
    }
    progress$value
  }

  run <- function() {
    compiler::enableJIT(jit)
    on.exit(compiler::enableJIT(0))
    if (file.exists(".Renviron")) readRenviron(".Renviron")
    if (!is.null(request$profile)) withCallingHandlers(source(request$profile), error = function(e) {
      stop("in .Rprofile: ", conditionMessage(e), call. = FALSE)
    })
    if (is.function(globalenv()$.First)) globalenv()$.First()
    setwd(request$folder)
    if (!is.null(request$data)) {
      data <- request$data
      data[] <- lapply(data, `attr<-`, "contrasts", NULL)
      assign("data", data, globalenv())
    }
    if (!is.null(request$seed)) set.seed(request$seed)
    value <- withRestarts(
      if (request$document) knit_document(request$code, progress) else run_code(request$code),
      quit_script = function(status) if (status == 0) progress$value else stop("the script quit with status ", status)
    )
    progress$line <- 0
    if (!length(request$quantities)) return(if (is.null(request$calls)) value)
    Map(function(name, code) {
      withCallingHandlers(eval(parse(text = code, encoding = "UTF-8"), globalenv()), error = function(e) {
        stop("in the quantity ", name, ": ", conditionMessage(e), call. = FALSE)
      })
    }, names(request$quantities), request$quantities)
  }

  stand_in()
  watch()
  if (!is.null(request$calls)) watch_calls(request$calls, request, progress)
  reply <- attempt(run, function() progress$line, whole = TRUE, on_warning = function(text) {
    note_warning(text)
    cat("Warning: ", text, "\n", sep = "", file = stderr())
  })
  options(warn = 0)
  try(grDevices::graphics.off(), silent = TRUE)
  functions <- Filter(is.function, mget(ls(globalenv()), globalenv()))
  settings <- list(contrasts = paste(getOption("contrasts"), collapse = ", "), collation = Sys.getlocale("LC_COLLATE"))
  about <- list(version = as.character(getRversion()), rpy2 = Sys.getenv("RPARITY_RPY2"), settings = settings,
                functions = readable(as.character(unlist(lapply(functions, deparse)))))
  if (!is.null(request$calls)) about$calls <- plain(recording(), "calls")
  write_reply(c(reply, about, plain(observations(), "observations")))
})
