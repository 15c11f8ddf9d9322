# Where a user's code makes its calls, according to R's parser.
sites <- new.env()
sites$tokens <- list()
sites$by_name <- new.env()
sites$cursor <- 0

ASSIGNS <- c("LEFT_ASSIGN", "EQ_ASSIGN", "RIGHT_ASSIGN")

# The R code of a document, on the lines where it stands: its chunks that parse, and its inline code.
code_of_document <- function(lines) {
  code <- character(length(lines))
  fences <- grep("^[\t >]*```+\\s*$", lines)
  text <- rep(TRUE, length(lines))
  for (start in grep("^[\t >]*```+\\s*\\{[rR][ ,}]", lines)) {
    inside <- seq_len(min(fences[fences > start], length(lines) + 1) - start - 1) + start
    text[inside] <- FALSE
    if (parses(lines[inside])) code[inside] <- lines[inside]
  }
  for (i in which(text & grepl("`\\{?r\\}? ", lines))) {
    inline <- regmatches(lines[i], gregexpr("`\\{?r\\}? [^`]+`", lines[i]))[[1]]
    code[i] <- paste(Filter(parses, gsub("^`\\{?r\\}? |`$", "", inline)), collapse = "; ")
  }
  code
}

parses <- function(code) !inherits(try(parse(text = code, keep.source = FALSE), silent = TRUE), "try-error")

# The parser's table of some lines of code. The first file that is added is the script.
add_code <- function(lines, file, document) {
  before <- options(keep.parse.data = TRUE)
  on.exit(options(before))
  if (document) lines <- code_of_document(lines)
  table <- utils::getParseData(parse(text = lines, keep.source = TRUE, encoding = "UTF-8"))
  if (!is.null(table)) sites$tokens[[file]] <- table
  sites$by_name <- new.env()
}

# Each place at which a function of this name is called. The result of a pipe is that of its last call.
sites_of <- function(name) {
  if (is.null(sites$by_name[[name]])) {
    sites$by_name[[name]] <- unlist(recursive = FALSE, lapply(seq_along(sites$tokens), function(file) {
      table <- sites$tokens[[file]]
      lapply(which(table$token == "SYMBOL_FUNCTION_CALL" & table$text == name), site_at, table, file)
    }))
    if (is.null(sites$by_name[[name]])) sites$by_name[[name]] <- list()
  }
  sites$by_name[[name]]
}

site_at <- function(row, table, file) {
  above <- function(id) table$parent[match(id, table$id)]
  parts <- function(id) which(table$parent == id & table$token != "COMMENT")
  own <- whole <- above(table$parent[row])
  around <- parts(above(own))
  piped <- above(own) > 0 && length(around) == 3 && table$id[around[3]] == own && grepl(">", table$text[around[2]]) &&
    table$token[around[2]] %in% c("PIPE", "SPECIAL")
  if (piped) whole <- above(own)
  native <- piped && table$token[around[2]] == "PIPE"
  statement <- whole
  variable <- ""
  around <- parts(above(whole))
  if (above(whole) > 0 && length(around) == 3 && table$token[around[2]] %in% ASSIGNS) {
    target <- table$id[around[if (table$token[around[2]] == "RIGHT_ASSIGN") 3 else 1]]
    if (target != whole) {
      statement <- above(whole)
      variable <- utils::getParseText(table, target)
    }
  }
  in_function <- FALSE
  definitions <- table$parent[table$token %in% c("FUNCTION", "'\\\\'")]
  outer <- own
  while (!in_function && (outer <- above(outer)) > 0) in_function <- outer %in% definitions
  end <- match(own, table$id)
  call <- tryCatch(str2lang(utils::getParseText(table, if (native) whole else own)), error = function(e) NULL)
  list(call = call, piped = piped && !native, file = names(sites$tokens)[file], line = table$line1[row],
       place = 1e12 * (file - 1) + 1e5 * table$line2[end] + table$col2[end], anytime = in_function || file > 1,
       inside = if (in_function) tryCatch(all.names(str2lang(utils::getParseText(table, outer))[[3]]), error = function(e) NULL),
       text = readable(utils::getParseText(table, statement)), variable = readable(variable))
}

called_name <- function(call) {
  head <- call[[1]]
  if (is.call(head) && is.name(head[[1]]) && as.character(head[[1]]) %in% c("::", ":::", "$")) head <- head[[3]]
  if (is.name(head)) as.character(head) else NA
}

# The places at which a call stands as it is, or with what a pipe put into it.
written_at <- function(call) {
  name <- called_name(call)
  if (is.na(name)) return(list())
  attr(call, "srcref") <- NULL
  fits <- function(site) identical(site$call, call) || (site$piped && identical(site$call, call[-2]))
  Filter(fits, sites_of(name))
}

# Of equal calls, the next one in the functions and the part of the script that are running.
chosen_site <- function(candidates, progress) {
  if (length(candidates) > 1) {
    own <- Filter(function(f) typeof(f) == "closure" && !isNamespace(topenv(environment(f))), lapply(seq_len(sys.nframe()), sys.function))
    bodies <- lapply(own, function(f) all.names(body(f)))
    called <- Filter(function(site) length(site$inside) && any(vapply(bodies, identical, NA, site$inside)), candidates)
    running <- function(site) site$place < 1e12 && site$line >= progress$line && site$line < progress$next_line
    anytime <- vapply(candidates, function(site) site$anytime, NA)
    candidates <- Find(length, list(Filter(running, called), called, Filter(running, candidates[!anytime]), candidates[anytime], candidates))
    candidates <- c(Filter(function(site) site$place > sites$cursor, candidates), candidates)
  }
  candidates[[1]]
}

# Where the call in frame `n` was written; or, if it was put together, the nearest call that led to it.
site_of_frame <- function(n, progress) {
  for (frame in rev(seq_len(n))) {
    if (length(found <- written_at(sys.call(frame))) && (frame == n || !isNamespace(topenv(caller_of(frame)))))
      return(chosen_site(found, progress))
  }
  list(file = names(sites$tokens)[1], line = progress$line, place = 1e5 * progress$line, text = "", variable = "")
}

# A pipe or a data mask calls from an environment that is no frame's.
caller_of <- function(n) {
  parent <- sys.parents()[n]
  if (parent < n) sys.frame(parent) else do.call(parent.frame, list(), envir = sys.frame(n))
}
