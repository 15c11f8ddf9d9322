# R's end of wire.py and values.py. Base R only: this also runs in a site's own R.
TYPES <- c("NULL", "logical", "integer", "double", "character", "list")
SCRATCH <- Sys.getenv("RPARITY_SCRATCH")

read_request <- function() {
  path <- file.path(SCRATCH, "request")
  source <- file(path, "rb")
  on.exit({ close(source); unlink(path) })
  take <- function(type, n) readBin(source, type, n, endian = "little")
  text <- function(n) {
    missing <- as.logical(take("raw", n))
    x <- readBin(take("raw", take("double", 1)), "character", n)
    Encoding(x) <- "UTF-8"
    replace(x, missing, NA)
  }
  value <- function(...) {
    head <- take("integer", 3)
    type <- TYPES[head[1] + 1]
    x <- switch(type, "NULL" = NULL, character = text(head[2]), list = lapply(seq_len(head[2]), value),
                take(type, head[2]))
    if (head[3] > 0) for (name in text(head[3])) attr(x, name) <- value()
    x
  }
  value()
}

# Takes what plain() gives.
write_reply <- function(x) {
  force(x)
  target <- file(file.path(SCRATCH, "reply"), "wb")
  on.exit(close(target))
  put <- function(x) writeBin(x, target, endian = "little", useBytes = TRUE)
  text <- function(x) {
    bytes <- writeBin(replace(x, is.na(x), ""), raw(), useBytes = TRUE)
    put(as.raw(is.na(x)))
    put(as.double(length(bytes)))
    put(bytes)
  }
  value <- function(x) {
    extras <- attributes(x)
    attributes(x) <- NULL
    put(c(match(typeof(x), TYPES) - 1L, length(x), length(extras)))
    switch(typeof(x), "NULL" = NULL, character = text(x), list = lapply(x, value), put(x))
    if (length(extras)) text(names(extras))
    lapply(extras, value)
  }
  invisible(value(x))
}

refuse <- function(path, ...) stop(errorCondition(paste(path, ...), class = "rparity_conversion"))

utf8 <- function(text, path) {
  if (is.null(text)) return(NULL)
  text <- as.character(text)
  if (!all(Encoding(text) == "latin1" | validUTF8(text)))
    refuse(path, "has text in an unknown encoding. Convert it with iconv().")
  enc2utf8(text)
}

# Text for people, in which a stray byte is no error.
readable <- function(text) iconv(enc2utf8(text), "UTF-8", "UTF-8", sub = "byte")

# Keeps of a value only its elements, shape, names and levels. With `whole`, it also keeps what says that numbers are
# dates or durations, and a data frame's row numbers.
plain <- function(x, path, whole = FALSE) {
  if (is.null(x)) return(NULL)
  if (whole && inherits(x, "POSIXlt")) x <- as.POSIXct(x)
  if (whole && inherits(x, "integer64") && !any(abs(x) > 2^53, na.rm = TRUE)) x <- as.double(x)
  if (whole && isS4(x) && inherits(x, "Matrix")) x <- as.matrix(x)
  calendar <- intersect(class(x), c("Date", "POSIXct", "POSIXlt", "difftime"))
  if (inherits(x, "integer64") || (length(calendar) && !whole) || isS4(x))
    refuse(path, "is a", class(x)[1], "and would lose its meaning. Return a number or text.")
  if (is.list(x)) return(plain_list(x, path, whole))
  if (!typeof(x) %in% TYPES)
    refuse(path, "is a", class(x)[1], "and cannot leave R. Return numbers, logicals, text or factors.")
  values <- unclass(x)
  shape <- dim(values)
  axes <- if (length(shape) > 1) dimnames(values) else list(names(values))
  attributes(values) <- NULL
  if (is.character(values)) values <- utf8(values, path)
  if (length(shape) > 1) {
    dim(values) <- unname(shape)
    if (!is.null(axes)) dimnames(values) <- unname(lapply(axes, utf8, path))
  } else {
    names(values) <- utf8(axes[[1]], path)
  }
  if (length(calendar)) {
    zone <- c(attr(x, "tzone")[1], Sys.getenv("TZ"))
    return(structure(values, class = calendar[1], units = attr(x, "units"), tzone = zone[nzchar(zone)]))
  }
  if (!is.factor(x)) return(values)
  structure(values, levels = utf8(levels(x), path), class = c(if (is.ordered(x)) "ordered", "factor"))
}

plain_list <- function(x, path, whole) {
  rows <- if (is.data.frame(x) && .row_names_info(x) > 0) attr(x, "row.names")
  if (is.character(rows)) rows <- utf8(rows, path) else if (!whole) rows <- NULL
  labels <- utf8(names(x), path)
  items <- as.list(unclass(x))
  attributes(items) <- NULL
  for (i in seq_along(items))
    items[i] <- list(plain(items[[i]], paste0(path, "$", if (is.null(labels)) i else labels[i]), whole))
  structure(items, names = labels, row.names = rows)
}

# What `evaluate()` gives, made plain, or how it fails; and its warnings. `line()` says where it has got to.
attempt <- function(evaluate, line, whole = FALSE, on_warning = identity) {
  warnings <- character()
  failure <- function(kind) function(e) list(failure = kind, message = readable(conditionMessage(e)), line = line())
  reply <- tryCatch(
    withCallingHandlers(list(value = plain(evaluate(), "result", whole)), warning = function(w) {
      warnings[length(warnings) + 1] <<- readable(conditionMessage(w))
      on_warning(warnings[length(warnings)])
      muffle <- findRestart("muffleWarning")
      if (getOption("warn") < 2 && !is.null(muffle)) invokeRestart(muffle)
    }),
    rparity_conversion = failure("conversion"),
    error = failure("error")
  )
  c(reply, list(warnings = warnings))
}

# The top-level expressions of some code, and the line at which each starts.
parsed <- function(code) {
  places <- attr(parse(text = code, keep.source = TRUE, encoding = "UTF-8"), "srcref")
  list(expressions = parse(text = code, keep.source = FALSE, encoding = "UTF-8"), lines = vapply(places, `[`, 0L, 1))
}
