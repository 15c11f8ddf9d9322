# A copy of a user's function that hands the arguments of any function made by Survival or Quantile to `note`.
rms_spied <- function(f, note, depth = 0) {
  if (typeof(f) != "closure") return(f)
  if (identical(f, rms::Survival) || identical(f, Hmisc::Quantile)) return(function(...) rms_spied(f(...), note))
  if ("lp" %in% names(formals(f)) && names(formals(f))[1] %in% c("times", "q")) {
    return(function(...) {
      note(as.list(match.call(f, as.call(c(quote(f), list(...)))))[-1])
      f(...)
    })
  }
  if (isNamespace(topenv(environment(f))) || depth > 3) return(f)
  names <- unique(all.names(body(f)))
  called <- Filter(is.function, lapply(setNames(nm = names), get0, environment(f)))
  environment(f) <- list2env(lapply(called, rms_spied, note, depth + 1), parent = environment(f))
  f
}

# What a user's function of the linear predictor gives, if it is one of the usual ones. `place` counts from 0, among our
# strata or the levels above `kint`.
rms_meaning <- function(f, fit, kint) {
  x <- mean(fit$linear.predictors) + c(-1.1, 0.3, 0.9, 2.3)
  asked <- list()
  found <- as.vector(rms_spied(f, function(arguments) asked <<- arguments)(x))
  gives <- function(expected) isTRUE(all.equal(found, as.vector(expected), tolerance = 1e-12))
  if (inherits(fit, c("lrm", "orm"))) {
    for (level in seq_len(fit$non.slopes)) {
      risk <- plogis(x - coef(fit)[[kint]] + coef(fit)[[level]])
      kind <- if (gives(risk)) "risk" else if (gives(1 - risk)) "survival"
      if (length(kind)) return(list(kind = kind, place = level - kint))
    }
  } else if (length(asked)) {
    own <- function(made, ...) do.call(made, c(list(...), list(lp = x), asked[names(asked) == "stratum"]))
    strata <- rms_strata(fit)
    place <- if (length(strata)) strata$place[[if (is.null(asked$stratum)) 1 else asked$stratum]] else 0
    if (length(asked$times) == 1) {
      survival <- own(rms::Survival(fit), asked$times)
      kind <- if (gives(survival)) "survival" else if (gives(1 - survival)) "risk"
      if (length(kind)) return(list(kind = kind, time = asked$times, place = place))
    } else if (!length(strata) && gives(own(Hmisc::Quantile(fit), q <- if (is.null(asked$q)) 0.5 else asked$q))) {
      return(list(kind = "time", survival = q))
    }
  }
  list(kind = if (gives(exp(x))) "exp" else if (gives(1 - x)) "complement" else "other")
}

# The place among ours of each of a cph's strata. In ours, the last variable varies fastest.
rms_strata <- function(fit) {
  names <- fit$Design$name[fit$Design$assume == "strata"]
  if (!length(names)) return(NULL)
  labels <- lapply(names, function(name) paste0(name, "=", fit$Design$parms[[name]]))
  ours <- do.call(paste, c(rev(expand.grid(rev(labels))), sep = "."))
  list(place = setNames(match(levels(fit$strata), intersect(ours, levels(fit$strata))) - 1, levels(fit$strata)))
}

rms_axes <- function(chart) unname(Filter(function(axis) !is.null(axis[["points"]]), unclass(chart)))

# The axes of `fun`, without any tick at 0 or 1, where a curve is flat.
rms_readings <- function(chart) {
  lapply(unname(Filter(function(axis) !is.null(axis[["fat"]]), unclass(chart))), function(axis) {
    ticks <- as.numeric(axis$x.real)
    list(ticks = ticks[!ticks %in% 0:1], totals = unname(axis[["x"]])[!ticks %in% 0:1])
  })
}

rms_kint <- function(arguments) if (is.null(arguments$kint)) 1 else arguments$kint

rms_nomogram <- function(chart, arguments) {
  info <- attr(chart, "info")
  fit <- arguments$fit
  lp <- as.vector(fit$linear.predictors)
  if (inherits(fit, "lrm")) lp <- lp - coef(fit)[[1]] + coef(fit)[[rms_kint(arguments)]]
  in_order <- function(axis) axis$points[if (is.numeric(axis[[1]])) order(axis[[1]]) else TRUE]
  readings <- lapply(rms_readings(chart), `[[`, "totals")
  names(readings) <- sprintf("reading_%d", seq_along(readings))
  c(list(points = unname(unlist(lapply(rms_axes(chart), in_order))), per_unit = info$sc,
         total = (lp - unname(info$Intercept)) * info$sc), Filter(length, readings))
}

# The `ticks` of each axis, the values that choose the `lines` of an interaction, and the `span` of totals that is read.
rms_nomogram_facts <- function(chart, arguments) {
  info <- attr(chart, "info")
  ticks <- lines <- list()
  for (axis in rms_axes(chart)) {
    ticks[[names(axis)[1]]] <- rms_plain(axis[[1]])
    for (name in setdiff(names(axis)[-1], c("Xbeta", "points"))) lines[[name]] <- union(lines[[name]], rms_plain(axis[[name]]))
  }
  readings <- Map(function(f, axis) c(rms_meaning(f, arguments$fit, rms_kint(arguments)), axis["ticks"]),
                  unname(info$fun), rms_readings(chart))
  c(rms_settings(arguments$fit), list(
    ticks = ticks, lines = lines, readings = readings, span = unname(range(info$lp.at) - info$Intercept) * info$sc,
    given = setdiff(names(arguments), names(formals(rms::nomogram)))
  ))
}

# The times at which a function made by Survival is checked: a cph's every step, or else three.
rms_times <- function(fit) if (inherits(fit, "cph")) sort(unique(unlist(fit$time))) else fit$maxtime * 1:3 / 4

rms_survival <- function(made, fit) {
  times <- rms_times(fit)
  if (!inherits(fit, "cph")) return(list(survival = sapply(times, function(time) unname(made(time, fit$linear.predictors)))))
  strata <- if (is.list(fit$time)) order(rms_strata(fit)$place) else 1
  list(survival = sapply(strata, function(stratum) unname(made(times, 0, stratum))))
}

rms_medians <- function(made, fit) {
  lp <- utils::head(as.vector(fit$linear.predictors), 20)
  stratum <- if (is.list(fit[["time"]])) as.integer(fit$strata)[seq_along(lp)]
  list(median = as.numeric(if (is.null(stratum)) made(0.5, lp) else mapply(made, 0.5, lp, stratum)))
}
