# A call's arguments in a form that can leave R. Columns go into one pool, since many calls share them.
pool <- new.env()
pool$columns <- list()
pool$by_name <- new.env()
pool$cells <- 0
results <- new.env()
results$by_class <- new.env()

FORMULA_OPERATORS <- c("~", "+", "-", "*", ":", "/", "^", "(", "%in%", "%ia%", "|")
CONSTANT_FUNCTIONS <- c("c", "list", "seq", "seq_len", "rep", "(", "+", "-", "*", "/", "^", ":", "exp", "log", "sqrt", "T", "F", "pi")
MOST_NAMES <- 2000

text_of <- function(code) readable(paste(trimws(deparse(code, 500, backtick = TRUE, control = "digits17", nlines = 200)), collapse = " "))

# The position of a vector or a matrix in the pool.
pooled <- function(x, name) {
  if (is.null(x)) return(NULL)
  key <- substr(paste(length(x), name), 1, 200)
  for (known in pool$by_name[[key]]) if (identical(known$x, x)) return(known$at)
  # data.table changes columns in place.
  if (isNamespaceLoaded("data.table")) x <- unserialize(serialize(x, NULL, xdr = FALSE))
  values <- if (inherits(x, c("Date", "POSIXct", "difftime"))) as.numeric(x) else x
  if (is.matrix(values) && nrow(values) > MOST_NAMES) rownames(values) <- NULL
  if (is.null(dim(values)) && length(values) > MOST_NAMES) names(values) <- NULL
  pool$columns[[length(pool$columns) + 1]] <- plain(values, name)
  pool$cells <- pool$cells + length(x)
  pool$by_name[[key]] <- utils::head(c(list(list(x = x, at = length(pool$columns))), pool$by_name[[key]]), 4)
  length(pool$columns)
}

kind_of_result <- function(value) if (is.double(value) && is.null(dim(value)) && !is.object(value)) "numbers" else class(value)[1]

remember <- function(value, number, part = NULL) {
  kind <- kind_of_result(value)
  if (kind == "numbers") value <- as.vector(value)
  results$by_class[[kind]] <- c(results$by_class[[kind]], list(list(value = value, number = number, part = part, computed = results$computed)))
}

remembered <- function(value) {
  kind <- kind_of_result(value)
  if (kind == "numbers") value <- as.vector(value)
  Find(function(known) identical(known$value, value), results$by_class[[kind]], right = TRUE)
}

# The recorded call that gave this very value, if any did.
earlier <- function(value) {
  found <- remembered(value)
  if (is.null(found) && is.object(value) && !is.data.frame(value) && !is.factor(value)) {
    for (tally in as.list(calls$tallies))
      if (identical(tally$last, value)) stop(errorCondition("unsampled", class = "rparity_unsampled"))
  }
  found
}

# A column of a table or of a formula. Text gets the levels that R's fits would give it.
described_column <- function(x, name) {
  if (inherits(x, "Surv")) return(described(x, name))
  if (is.character(x) && is.null(dim(x))) return(list(kind = "array", at = pooled(factor(unname(x)), name), text = TRUE))
  if (is.atomic(x) && is.null(dim(x)) && !is.null(names(x))) names(x) <- NULL
  described(x, name, linked = FALSE)
}

described <- function(x, name, computed = NULL, linked = TRUE, depth = 0) {
  if (is.null(x)) return(list(kind = "null"))
  known <- if (linked) earlier(x)
  about <- list(class = class(x), result = known$number, part = known$part)
  if (isS4(x) && inherits(x, "Matrix")) x <- as.matrix(x)
  c(about, if (inherits(x, "Surv")) {
    list(kind = "surv", at = pooled(x, name), type = attr(x, "type"), states = attr(x, "states"))
  } else if (is.atomic(x) && typeof(x) %in% TYPES && !inherits(x, "integer64")) {
    list(kind = "array", at = pooled(x, name), contrasts = !is.null(attr(x, "contrasts")))
  } else if (is.data.frame(x)) {
    columns <- as.list(x)
    for (extra in setdiff(names(computed), names(x))) {
      found <- try(eval(computed[[extra]]$code, x, computed[[extra]]$place), silent = TRUE)
      if (!inherits(found, "try-error") && NROW(found) == nrow(x)) columns[[extra]] <- found
    }
    columns <- columns[!duplicated(names(columns)) & nzchar(names(columns))]
    list(kind = "table", rows = nrow(x), columns = Map(described_column, columns, names(columns)))
  } else if (inherits(x, "family")) {
    list(kind = "family", family = x$family, link = x$link)
  } else if (is.language(x)) {
    list(kind = "code", text = text_of(x))
  } else if (is.list(x) && is.null(about$result) && depth < 3 && (!is.object(x) || class(x)[1] %in% calls$plan$containers)) {
    items <- Map(described, unclass(x), name, MoreArgs = list(computed = computed, depth = depth + 1))
    list(kind = "list", names = readable(as.character(names(x))), items = unname(items))
  } else {
    list(kind = "other")
  })
}

# The fits among some arguments know which of their terms R computed, and new rows need those too.
computed_for <- function(values, depth = 0) {
  unlist(recursive = FALSE, lapply(unname(values), function(x) {
    if (is.object(x) && !is.data.frame(x)) earlier(x)$computed else if (is.list(x) && !is.object(x) && depth < 1) computed_for(x, 1)
  }))
}

arguments_of <- function(open, adapter) {
  in_data <- adapter$in_data
  held <- open$held
  named <- setdiff(open$given, "...")
  code <- lapply(named, function(name) eval(call("substitute", as.name(name)), held))
  sources <- lapply(named, as.name)
  if ("..." %in% open$given) {
    dots <- as.list(eval(quote(substitute(list(...))), held))[-1]
    places <- paste0("..", seq_along(dots))
    named <- c(named, if (is.null(names(dots))) places[seq_along(dots)] else ifelse(nzchar(names(dots)), names(dots), places))
    code <- c(code, dots)
    sources <- c(sources, lapply(places[seq_along(dots)], as.name))
  }
  names(code) <- names(sources) <- named
  code <- code[!vapply(code, identical, NA, quote(expr = ))]
  # Those that the function did not evaluate itself get the random numbers that they would have had.
  if (!is.null(open$state)) assign(".Random.seed", open$state, globalenv())
  model <- open$model
  values <- lapply(stats::setNames(nm = setdiff(names(code), in_data)), function(name) {
    if (name %in% adapter$unevaluated) return(code[[name]])
    if ("..." %in% in_data && startsWith(name, "..") && is.name(code[[name]])) return(code[[name]])
    if (name == "data" && !is.null(open$model_data)) return(open$model_data$data)
    if (name %in% open$given) return(eval(sources[[name]], held))
    # One of the dots may never have been used, and need not have a value.
    tryCatch(eval(sources[[name]], held), error = function(e) structure(list(), class = "rparity_no_value"))
  })
  unpacked <- eval(parse(text = adapter$unpack, keep.source = FALSE), list(arguments = values), calls$helpers)
  values[names(unpacked)] <- unpacked
  if ("data" %in% names(unpacked)) model <- NULL
  # The further formulas of a list are the arguments formula2, formula3 and so on.
  several <- values[["formula"]]
  if (is.list(several) && !is.object(several) && length(several) && all(vapply(several, inherits, NA, "formula"))) {
    labels <- paste0("formula", c("", seq_along(several)[-1]))
    values[labels] <- code[labels] <- several
  }
  formulas <- Filter(function(x) inherits(x, "formula"), values)
  data <- if (is.list(values[["data"]]) || is.environment(values[["data"]])) values[["data"]]
  place <- if (length(formulas) && !is.null(environment(formulas[[1]]))) environment(formulas[[1]]) else parent.env(held)
  for (name in intersect(names(code), in_data)) {
    seen <- if (name == "subset") model$subset else if (is.list(model$extras)) model$extras[[match(name, model$extranames)]]
    values[name] <- list(if (is.null(seen)) evaluated_in(code[[name]], data, list(place, parent.env(held))) else seen)
  }
  found <- lapply(formulas, formula_of, data, if (length(formulas) == 1) model, adapter$of_columns)
  computed <- computed_for(values)
  items <- Map(function(x, name) {
    item <- if (name %in% names(found)) {
      found[[name]]$described
    } else if (name == "data" && length(found) && !adapter$whole_data) {
      list(kind = "other", class = class(x))
    } else if (name %in% in_data && is.character(x) && length(x) > 1) {
      described_column(x, name)
    } else {
      described(x, name, computed)
    }
    written <- is.language(code[[name]]) || length(code[[name]]) <= 1 && is.atomic(code[[name]])
    constant <- is.language(code[[name]]) && all(all.names(code[[name]]) %in% CONSTANT_FUNCTIONS)
    c(item, list(code = if (written) text_of(code[[name]]) else "", constant = constant))
  }, values, names(values))
  list(values = values, described = items, columns = c(unlist(unname(lapply(found, `[[`, "computed")), recursive = FALSE), computed))
}

evaluated_in <- function(code, data, places) {
  tryCatch(eval(code, data, places[[1]]), error = function(e) eval(code, data, places[[2]]))
}

# A formula over columns alone. A part that only R can compute, such as d$x or f(x), becomes a column.
formula_of <- function(formula, data, model, of_columns) {
  place <- environment(formula)
  if (is.null(place)) place <- globalenv()
  if (is.unsorted(attr(formula, "order"))) return(list(described = list(kind = "code", text = text_of(formula))))
  if ("." %in% all.vars(formula) && is.data.frame(data)) formula <- stats::formula(stats::terms(formula, data = data))
  attributes(formula) <- NULL
  known <- if (is.list(model$variables)) as.list(attr(model$formula, "variables"))[-1]
  value_of <- function(code) {
    at <- Position(function(variable) identical(variable, code), known)
    if (is.na(at)) eval(code, data, place) else model$variables[[at]]
  }
  rows <- if (is.data.frame(data)) nrow(data) else if (length(known)) NROW(model$variables[[1]])
  if (is.null(rows) && length(formula) == 3) rows <- tryCatch(NROW(value_of(formula[[2]])), error = function(e) NULL)
  columns <- computed <- origins <- split <- list()
  add <- function(x, name, code, origin = "") {
    if (!is.null(origins[[name]]) && !identical(origins[[name]]$code, code)) name <- text_of(code)
    columns[[name]] <<- x
    origins[[name]] <<- list(code = code, origin = origin)
    if (!identical(code, as.name(name))) computed[[name]] <<- list(code = code, place = place)
    as.name(name)
  }
  part <- function(code, top, around = TRUE) {
    if (!is.language(code) || identical(code, quote(expr = ))) return(code)
    name <- if (is.call(code)) called_name(code) else NA
    if (top && name %in% FORMULA_OPERATORS || is_ours(code, name, data, place, if (!of_columns) calls$plan$formula_functions else if (around) calls$plan$around_columns)) {
      inner <- top && name %in% FORMULA_OPERATORS
      for (i in seq_along(code)[-1]) code[i] <- list(part(code[[i]], inner && !(name == "~" && i == 2 && length(code) == 3), inner))
      return(code)
    }
    x <- value_of(code)
    long <- if (is.null(rows)) NROW(x) > 20 else NROW(x) == rows
    if (!top && !long && !inherits(x, "Surv") && !is.matrix(x) && !identical(code, formula[[2]])) {
      return(str2lang(text_of(if (is.numeric(x)) as.numeric(x) else as.vector(x))))
    }
    picks <- is.call(code) && identical(code[[1]], quote(`$`))
    name <- if (is.name(code)) as.character(code) else if (picks) as.character(code[[3]]) else gsub("`", "", text_of(code))
    if (is.data.frame(x) || isS4(x)) x <- as.matrix(x)
    if (is.null(dim(x)) || length(dim(x)) == 1) return(add(x, name, code, if (picks) text_of(code[[2]]) else ""))
    if (inherits(x, "Surv") && !attr(x, "type") %in% c("right", "counting", "mright", "mcounting"))
      stop("only right-censored follow-up is understood")
    pieces <- lapply(seq_len(ncol(x)), function(j) {
      piece <- bquote(as.vector(unclass(as.matrix(.(code)))[, .(j)]))
      column <- as.vector(unclass(x)[, j])
      if (j == ncol(x) && !is.null(attr(x, "states"))) column <- factor(column, seq(0, length(attr(x, "states"))), c("censored", attr(x, "states")))
      add(column, if (ncol(x) == 1) name else paste0(name, "_", if (is.null(colnames(x)) || anyDuplicated(colnames(x))) j else colnames(x)[j]), piece)
    })
    if (top && length(pieces) > 1 && !inherits(x, "Surv")) split <<- c(split, list(code))
    if (inherits(x, "Surv")) as.call(c(quote(Surv), pieces))
    else if (length(pieces) == 1) pieces[[1]]
    else if (top) call("(", Reduce(function(a, b) call("+", a, b), pieces))
    else as.call(c(quote(cbind), pieces))
  }
  rewritten <- tryCatch(part(formula, TRUE), error = function(e) e)
  if (length(split) && interacts(split, formula)) rewritten <- simpleError("a matrix is part of an interaction")
  if (inherits(rewritten, "error"))
    return(list(described = list(kind = "code", text = text_of(formula), problem = readable(conditionMessage(rewritten)))))
  list(computed = computed, described = list(
    kind = "formula", text = formula_text(rewritten), columns = Map(described_column, columns, names(columns)),
    origin = unique(vapply(origins, `[[`, "", "origin", USE.NAMES = FALSE)), contrasts = unname(getOption("contrasts")),
    outcome = if (length(rewritten) == 3) formula_text(rewritten[[2]]), terms = formula_text(rewritten[[length(rewritten)]]),
    parts = if (of_columns) parts_of(rewritten), split = if (length(split)) TRUE
  ))
}

# Whether any of these variables is in an interaction, whose columns R would order otherwise than those of a sum.
interacts <- function(variables, code, inside = FALSE) {
  if (any(vapply(variables, identical, NA, code))) return(inside)
  name <- if (is.call(code)) called_name(code) else NA
  name %in% FORMULA_OPERATORS && any(vapply(as.list(code)[-1], interacts, NA, variables = variables, inside = inside || !name %in% c("~", "+", "-", "(")))
}

# Each variable of a formula of columns: the function around it, which is "?" if it is not understood, and its columns.
parts_of <- function(formula) {
  lapply(as.list(attr(stats::terms(eval(formula), allowDotAsName = TRUE), "variables"))[-1], function(code) {
    if (is.name(code)) return(list("function" = "", columns = as.character(code)))
    name <- called_name(code)
    if (name == "Surv") code <- match.call(survival::Surv, code)
    inside <- as.list(code)[-1]
    plain <- all(vapply(inside, is.name, NA)) && all(names(inside) %in% c("", "time", "time2", "event"))
    list("function" = if (plain) name else "?", columns = if (plain) vapply(inside, as.character, "", USE.NAMES = FALSE))
  })
}

# With the shortest digits that give each number back.
formula_text <- function(code) {
  short <- paste(trimws(deparse(code, 500, backtick = TRUE, control = NULL)), collapse = " ")
  same <- isTRUE(all.equal(text_of(str2lang(short)), text_of(code)))
  readable(if (same) short else paste(trimws(deparse(code, 500, backtick = TRUE, control = "digits17")), collapse = " "))
}

# Whether Python's formulas have this function, with the meaning that it has here.
is_ours <- function(code, name, data, place, functions) {
  if (is.na(name) || !name %in% functions || is.call(code[[1]]) && identical(code[[1]][[1]], quote(`$`))) return(FALSE)
  found <- if (is.name(code[[1]])) get0(name, place, "function")
  if (typeof(found) == "closure" && !isNamespace(topenv(environment(found)))) return(FALSE)
  if (name == "Surv" && any(c("type", "origin") %in% names(match.call(survival::Surv, code)))) return(FALSE)
  !name %in% c("as.numeric", "ifelse") || !any(vapply(as.list(code)[-1], function(inner) is.factor(eval(inner, data, place)), NA))
}
