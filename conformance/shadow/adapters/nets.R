# A glmnet fit's path, or a cross-validation's.
nets_path <- function(fit) if (inherits(fit, "cv.glmnet")) fit$glmnet.fit else fit

nets_glmnet <- function(fit) {
  if (is.list(fit$beta)) stop("it has a linear predictor for each class or outcome")
  c(list(lambda = fit$lambda, coef = as.matrix(fit$beta), deviance_left = 1 - fit$dev.ratio),
    if (!inherits(fit, "coxnet")) list(intercept = unname(fit$a0)))
}

nets_cv <- function(fit) {
  at <- function(lambda) as.matrix(fit$glmnet.fit$beta)[, match(lambda, fit$glmnet.fit$lambda)]
  c(nets_glmnet(fit$glmnet.fit),
    list(lambda_min = fit$lambda.min, lambda_1se = fit$lambda.1se, cv_mean = unname(fit$cvm), cv_se = unname(fit$cvsd),
         coef_at_lambda_min = at(fit$lambda.min), coef_at_lambda_1se = at(fit$lambda.1se)),
    if (!is.null(fit$fit.preval)) list(held_out = unname(fit$fit.preval), folds = as.numeric(fit$foldid)))
}

nets_facts <- function(fit, arguments) {
  control <- utils::modifyList(glmnet::glmnet.control(), as.list(arguments[["control"]]))
  control <- utils::modifyList(control, arguments[intersect(names(arguments), c("thresh", "maxit", "dfmax", "pmax"))])
  ties <- eval(formals(glmnet::glmnet)$cox.ties)
  list(kind = class(nets_path(fit))[1], measure = names(fit$name), control = Filter(Negate(is.null), control),
       ties = if (length(ties) && inherits(nets_path(fit), "coxnet")) match.arg(arguments[["cox.ties"]], ties),
       chosen = c(fit$lambda.min, fit$lambda.1se), classes = if (is.character(arguments[["y"]])) nets_path(fit)$classnames,
       strata = if (!is.null(strata <- attr(arguments[["y"]], "strata"))) as.integer(factor(strata)))
}

# What coef or predict gave. `type` is as the user wrote it.
nets_predicted <- function(value, arguments, type = arguments[["type"]]) {
  slopes <- nets_path(arguments$object)$dim[1]
  if (identical(pmatch(type, "nonzero"), 1L)) {
    kept <- if (is.null(value)) list(NULL) else as.list(value)
    return(list(columns_kept = vapply(kept, function(own) as.numeric(seq_len(slopes) %in% own), numeric(slopes), USE.NAMES = FALSE)))
  }
  if (is.character(value)) return(list(predicted_class = array(match(value, nets_path(arguments$object)$classnames) - 1, dim(value))))
  if (!isS4(value)) return(list(predicted = unname(value)))
  value <- as.matrix(value)
  coef <- value[seq(to = nrow(value), length.out = slopes), , drop = FALSE]
  c(list(coef = coef), if (nrow(value) > slopes) list(intercept = unname(value[1, ])),
    if (ncol(coef) == 1) list(count_selected = sum(abs(coef) > 1e-12)))
}
