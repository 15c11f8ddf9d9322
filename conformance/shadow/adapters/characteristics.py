"""tableone's table of the patients' characteristics."""

from conformance.shadow.adapter import NotUnderstood, Repeat, adapter
from conformance.shadow.call import Call
from conformance.shadow.source import Code, invoke

_DEFECTS = {"p_chi_squared": "tables.table_one:unused_level", "smd_of_counts": "tables.table_one:no_level_in_common"}


@adapter(
    "tableone::CreateTableOne",
    "tableone::CreateContTable",
    "tableone::CreateCatTable",
    python="rp.table_one(data, by, columns=..., categorical=...)",
    r="characteristics_found(value)",
    right="characteristics_right(value)",
    facts="characteristics_facts(value)",
    harmless=("test", "smd"),
)
def table_one(call: Call) -> Repeat:
    """Printing chooses among the tests, so all of them are compared."""
    call.ignore("vars", "factorVars")
    if any(call.facts["empty"]):
        raise NotUnderstood("One of its groups has no rows. Drop the unused levels of `strata`.")
    if any(call.facts["spoilt"]):
        raise NotUnderstood(
            "R's table lacks its p-values of means: formula.tools, which logistf loads, breaks oneway.test. Make the "
            "table before that is loaded."
        )
    numbers, levels, exact = (call.facts[name] or [] for name in ("numbers", "levels", "exact"))
    strata = call.argument("strata", "array").series.tolist() if call.has("strata") else []
    data, by = call.table("data", [*numbers, *levels, *strata]), call.constant(strata, "by") if strata else None

    def table(of_numbers: list[str], of_levels: list[str], *tests: str) -> Code:
        columns = call.constant(of_numbers + of_levels, "columns")
        categorical = call.constant(of_levels, "categorical") if of_levels else None
        options = {"missing_as_level": call.flag("includeNA") or None, **dict.fromkeys(tests, columns)}
        return invoke("rp.table_one", data, *filter(None, [by]), columns=columns, categorical=categorical, **options)

    # With no groups, there is "Overall" alone.
    first = int(bool(strata) and not call.flag("addOverall"))
    call.ignore("addOverall")
    rows = f'pd.concat([rows for _, rows in value.table.groupby("group", sort=False)][{first}:])'
    counted, n = f'{rows}.query("count > 0")', len(numbers)
    found = {"count": f'{counted}["count"]', "proportion": f'{counted}["percent"] / 100'}
    found |= {"p_chi_squared": f'value.tests["p_value"].iloc[{n}:]', "smd_of_counts": f"value.smd.iloc[{n}:]"}
    if numbers:
        described = f"{rows}.loc[lambda rows: rows.index.isin({call.constant(numbers, 'numbers')}, 'variable')]"
        found |= {name: f'{described}["{name}"]' for name in ("n", "n_missing", "mean", "sd")}
        found |= {
            "range": f'{described}[["min", "q25", "median", "q75", "max"]]',
            "p_normal": f'value.tests["p_value"].iloc[:{n}]',
            "p_nonnormal": f'{table(numbers, [], "nonnormal")}.tests["p_value"]',
            "smd_of_means": f"value.smd.iloc[:{n}]",
        }
    if exact:
        found["p_exact"] = f'{table([], exact, "exact")}.tests["p_value"]'
    return Repeat(table(numbers, levels), found, defects=_DEFECTS)
