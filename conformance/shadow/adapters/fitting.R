# What fitting.py must know of a fit. `names` are those of the parameters that are compared.
fitting_facts <- function(fit, names = base::names(coef(fit))) {
  list(padded = inherits(fit$na.action, c("exclude", "delete")), coding = fitting_coding(fit, names))
}

# The matrix that turns the estimated coefficients of treatment contrasts into those of the fit's, or NA if there is none.
fitting_coding <- function(fit, names) {
  is_treatment <- function(coding) {
    if (is.character(coding)) coding == "contr.treatment" else identical(unname(coding + 0), diag(nrow(coding))[, -1, drop = FALSE])
  }
  if (all(vapply(fit$contrasts, is_treatment, NA))) return(NULL)
  model <- delete.response(terms(fit))
  if (inherits(fit, c("coxph", "polr"))) attr(model, "intercept") <- 1L
  frame <- fitting_invented(model, fit$xlevels, 50 * length(names) + 100)
  coded <- intersect(base::names(fit$contrasts), base::names(frame))
  if (!length(coded)) return(NULL)
  own <- model.matrix(model, frame, fit$contrasts[coded])
  treatment <- model.matrix(model, frame, lapply(fit$contrasts[coded], function(coding) "contr.treatment"))
  if (ncol(own) != ncol(treatment) || max(abs(qr.resid(factored <- qr(own), treatment))) > 1e-9) return(NA_real_)
  whole <- qr.coef(factored, treatment)
  whole[abs(whole) < 1e-12] <- 0
  at <- match(names, colnames(own))
  coding <- diag(length(names))
  coding[!is.na(at), !is.na(at)] <- whole[na.omit(at), na.omit(at)]
  aliased <- names %in% base::names(which(is.na(coef(fit))))
  if (anyNA(coding) || any(coding[aliased, !aliased] != 0, coding[!aliased, aliased] != 0)) return(NA_real_)
  coding[aliased, ] <- NA
  lapply(seq_along(names), function(row) coding[row, !aliased])
}

# A model frame of random rows, since a fit may not have kept its own, and the coding does not depend on them.
fitting_invented <- function(model, levels, n) {
  labels <- vapply(as.list(attr(model, "variables"))[-1], function(code) {
    paste(deparse(code, 500, backtick = !is.name(code)), collapse = " ")
  }, "")
  columns <- Map(function(label, class) {
    if (!is.null(levels[[label]])) factor(sample(levels[[label]], n, TRUE), levels[[label]])
    else if (class %in% "logical") runif(n) < 0.5
    else if (grepl("^nmatrix", class)) {
      width <- as.integer(sub(".*[.]", "", class))
      matrix(rnorm(n * width), n, dimnames = list(NULL, if (width > 1) seq_len(width)))
    } else rnorm(n)
  }, labels, attr(model, "dataClasses")[labels])
  structure(columns, class = "data.frame", row.names = seq_len(n), terms = model)
}

# The values of a fit's `offset` argument in new rows.
fitting_offset <- function(fit, rows) {
  if (!is.null(fit$call$offset) && !is.null(rows)) as.numeric(eval(fit$call$offset, rows, environment(terms(fit))))
}
