"""boot.ci. The statistic of a bootstrap is R code, so its replicates are taken as prepared data."""

from conformance.shadow.adapter import NotUnderstood, Repeat, adapter
from conformance.shadow.call import Call
from conformance.shadow.source import Code, invoke

_KINDS = {"normal": "normal", "basic": "basic", "percent": "percentile", "bca": "bca"}


@adapter(
    "boot::boot.ci",
    python="rp.boot(data, statistic).limits(kind), or rp.replicate_limits(estimate, replicates, kind)",
    r="""
        kinds <- intersect(c("normal", "basic", "percent", "bca"), names(value))
        setNames(lapply(value[kinds], function(table) unname(table[, ncol(table) - 1:0])), sprintf("%s_limits", kinds))
    """,
    facts="list(kinds = names(value))",
    unpack="""
        found <- arguments$boot.out
        at <- c(arguments$index, 1)[1]
        plain <- identical(found$sim, "ordinary") && found$stype != "w" && is.null(c(found$call$weights, found[["L"]]))
        c(list(estimate = unname(found$t0[at]), replicates = found$t[, at]),
          if (plain && (is.null(arguments$type) || any(arguments$type %in% c("all", "bca"))))
            list(counts = boot::boot.array(found), strata = if (length(unique(found$strata)) > 1) factor(found$strata)))
    """,
)
def boot_ci(call: Call) -> Repeat:
    call.ignore("boot.out", "index", "type")
    if "student" in call.facts["kinds"]:
        raise NotUnderstood("Python has no studentised limits. Choose the others with `type`, or give one `index`.")
    estimate, replicates, tables = call.value("estimate"), call.column("replicates"), {}
    levels = call.value("conf", several=True)
    for kind in filter(call.facts["kinds"].__contains__, _KINDS):
        options: dict[str, Code | None] = {"level": Code("level") if levels else None}
        if kind == "bca":
            if not call.has("counts") or len(call.peek("replicates")) < call.attempt(call.matrix("counts")).shape[1]:
                raise NotUnderstood("Its BCa limits need a plain bootstrap with more resamples than rows.")
            options |= {
                "counts": call.matrix("counts"),
                "strata": call.column("strata") if call.has("strata") else None,
            }
        limits = invoke("rp.replicate_limits", estimate, replicates, _KINDS[kind], **options)
        tables[kind] = Code(f"[{limits} for level in {levels}]") if levels else limits
    call.ignore("counts", "strata")
    each = '[[one.lower, one.upper] for one in value["{0}"]]' if levels else '[value["{0}"].lower, value["{0}"].upper]'
    return Repeat(invoke("dict", **tables), {f"{kind}_limits": each.format(kind) for kind in tables})
