# Runs an R Markdown or Quarto file through knitr, which knows which chunks run, and how. Nothing is rendered.
knit_document <- function(code, progress) {
  lines <- strsplit(code, "\n", fixed = TRUE)[[1]]
  fences <- grep("^(---|\\.\\.\\.)\\s*$", lines)
  header <- if (length(fences) > 1) lines[seq(fences[1], fences[2] - 1)]
  declared <- if (any(startsWith(as.character(header), "params:"))) knitr::knit_params(lines)
  if (length(declared)) assign("params", lapply(declared, `[[`, "value"), globalenv())

  value <- NULL
  knitr::opts_knit$set(root.dir = getwd(), rmarkdown.pandoc.to = "html")
  knitr::opts_chunk$set(error = FALSE, rparity = TRUE, render = function(x, ...) {
    value <<- x
    if (inherits(x, c("htmlwidget", "shiny.tag", "gt_tbl"))) invisible() else knitr::knit_print(x, ...)
  })
  # Quarto's defaults for all the chunks of a document.
  execute <- if (any(startsWith(as.character(header), "execute:"))) yaml::yaml.load(paste(header, collapse = "\n"))$execute
  do.call(knitr::opts_chunk$set, as.list(execute[intersect(names(execute), c("eval", "error"))]))
  # A cached chunk would give an earlier run's results, and a figure would be written into the project.
  knitr::opts_hooks$set(rparity = function(options) {
    starts <- which(lines == options$code[1] & seq_along(lines) > progress$line)
    if (length(starts)) progress$line <- starts[1]
    progress$next_line <- progress$line + length(options$code)
    if (!is.null(options$child)) note_files(options$child, "code")
    for (child in options$child) note_sourced(child, document = TRUE)
    uncaught <- if (utils::packageVersion("knitr") >= "1.42") NA else FALSE
    utils::modifyList(options, list(cache = FALSE, fig.keep = "none", fig.path = file.path(tempdir(), "figure-"),
                                    warning = uncaught, message = uncaught, screenshot.force = FALSE))
  })
  knitr::pat_md()
  knitr::render_markdown()
  knitr::knit_hooks$set(output = function(x, options) {
    cat(x, file = stderr())
    ""
  })
  knitr::knit(text = lines, quiet = TRUE, envir = globalenv())
  value
}
