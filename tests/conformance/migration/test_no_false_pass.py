"""What must differ although it is close, and what must agree although it is written differently."""

import json
import re
from datetime import UTC, date, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from conformance.case import Case
from conformance.comparison import compare_quantity
from conformance.data import Data
from conformance.golden import Golden
from conformance.inputs import Inputs
from conformance.migration.answers import read_answer
from conformance.migration.port_matching import PortMatching
from conformance.quantities import Quantity
from conformance.tolerance import RELATIVE, Tolerance
from conformance.verdict import judge
from rbridge.script import Script, run_script

COHORT = pd.read_csv(Path(__file__).with_name("faults") / "cohort.csv")
Y, BY_DOSE = COHORT.y, COHORT.groupby("dose").y.mean()
OLDER = COHORT.age > 50
FITTED = "setNames(data$y, rownames(data))"
T_TEST = stats.ttest_1samp(Y, 10)
T_RESULTS = {
    "statistic": T_TEST.statistic,
    "parameter": T_TEST.df,
    "p.value": T_TEST.pvalue,
    "conf.int": list(T_TEST.confidence_interval()),
    "estimate": Y.mean(),
    "stderr": Y.sem(),
}
NOON = 'as.POSIXct("2020-03-01 12:00", tz = "America/New_York")'

DIFFER = [
    ("1e-17", 2e-17),
    ("1e-13", -5e-13),
    ("0", 1e-300),
    ("100000000001", 100000000002),
    ("setNames(data$y, data$subjid)", Y.set_axis(COHORT.subjid - 1)),
    ("setNames(data$y, data$subjid)", Y.set_axis((COHORT.subjid - 1).to_numpy())),
    ("setNames(data$y, data$usubjid)", Y.set_axis(COHORT.subjid)),
    (FITTED, Y.set_axis(pd.Index(range(2, 152), name="id"))),
    (FITTED, Y.set_axis(Y.index[::-1].to_numpy())),
    ("tapply(data$y, data$dose, mean)", pd.Series(BY_DOSE.to_numpy(), [54, 0])),
    ("tapply(data$y, data$dose, mean)", dict(zip([1, 2], BY_DOSE, strict=True))),
    ("c(`1` = 5, `8` = 6, `15` = 7)", pd.Series([5, 6, 7], [0, 7, 14])),
    ("c(`1` = 5, `2` = 6, `3` = 7)", pd.Series([5, 6, 7], pd.Index([7, 14, 21], name="day"))),
    ("c(`1` = 5, `2` = 6)", pd.Series({"a": 5, "b": 6})),
    ("c(`2020-03-01` = 5)", pd.Series([5], pd.to_datetime(["2020-03-02"]))),
    ("data.frame(y = 1:2, row.names = c(5000L, 5001L))", pd.DataFrame({"y": [1, 2]}, [4999, 5000])),
    ("c(`A:B` = 1, `A:C` = 2)", pd.Series({"B:A": 1, "C:A": 2})),
    ("c(`1 12` = 1)", pd.Series({"11 2": 1})),
    ("cbind(1:2, 3:4, deparse.level = 0)", {"a": pd.Series({"x": 1, "y": 2}), "b": pd.Series({"y": 3, "x": 4})}),
    ("factor(c('a', 'b'))", pd.Categorical(["a", "b"], ["b", "a"])),
    ("factor(c('a', 'b'))", pd.Categorical(["a", "b"], ["a", "b", "c"])),
    ("quantile(data$y, c(0.25, 0.75))", Y.quantile([0.25, 0.75]).set_axis([0.025, 0.975])),
    ("NA", None),
    ("c(NA, NaN)", [np.nan, np.nan]),
    ("data$BILI", None),
    ("data$BILI", []),
    ("integer()", None),
    ("as.Date('2020-03-01')", date(2020, 3, 2)),
    ("as.Date('2020-03-01')", 18322),
    (NOON, pd.Timestamp("2020-03-01 12:00:01")),
    (NOON, datetime(2020, 3, 1, 12, tzinfo=UTC)),
    ("as.difftime(2, units = 'weeks')", pd.Timedelta(days=2)),
    ("t.test(data$y, mu = 10)", T_RESULTS | {"alternative": "less"}),
    ("t.test(data$y, mu = 10)", T_RESULTS | {"null.value": 0}),
    ("t.test(data$y, mu = 10)", {"statistic": T_TEST.statistic}),
]
AGREE = [
    ("1e-300", 1e-300 * (1 + 1e-9)),
    ("setNames(data$y, data$subjid)", Y.set_axis(COHORT.subjid)[::-1]),
    ("setNames(data$y, data$subjid)", Y),
    (FITTED, Y),
    (FITTED, Y.set_axis(COHORT.usubjid)),
    (f"{FITTED}[data$age > 50]", Y[OLDER]),
    (f"{FITTED}[data$age > 50]", Y.set_axis(COHORT.subjid)[OLDER.to_numpy()]),
    ("setNames(data$y, data$usubjid)[data$age > 50]", Y[OLDER]),
    ("setNames(data$y[data$age > 50], seq_len(sum(data$age > 50)))", Y[OLDER]),
    ("data[c(70, 7), c('age', 'y')]", COHORT.loc[[69, 6], ["age", "y"]]),
    ("tapply(data$y, data$dose, mean)", pd.Series(BY_DOSE.to_numpy()[::-1], [54, 0])),
    ("c(a = 1, b = 2, `a:b` = 3)", pd.Series({"b:a": 3, "a": 1, "b": 2})),
    ("factor(c('a', 'b'), c('b', 'a'))", pd.Categorical(["a", "b"], ["b", "a"])),
    ("quantile(data$y, 0:3 / 3)", Y.quantile([1, 2 / 3, 1 / 3, 0])),
    ("c(1, NA)", [1, None]),
    ("which(data$age > 200)", np.flatnonzero(COHORT.age > 200)),
    ("data[data$age > 200, c('name', 'age')]", COHORT.loc[COHORT.age > 200, ["name", "age"]]),
    ("list()", []),
    ("as.Date(c('2020-03-01', NA))", pd.to_datetime(["2020-03-01", None])),
    ("as.Date('2020-03-01')", "2020-03-01"),
    ("as.Date('9999-12-31')", date(9999, 12, 31)),
    ("'2020-03-01'", np.datetime64("2020-03-01")),
    ("mean(as.Date(data$dob))", pd.to_datetime(COHORT.dob).mean()),
    ("as.POSIXlt('2020-03-01 12:00:00.25')", datetime(2020, 3, 1, 12, 0, 0, 250_000)),
    (NOON, pd.Timestamp("2020-03-01 12:00")),
    (NOON, datetime(2020, 3, 1, 17, tzinfo=UTC)),
    ("as.difftime(2, units = 'weeks')", pd.Timedelta(days=14)),
    ("as.Date('2020-03-03') - as.Date('2020-03-01')", 2),
    ("t.test(data$y, mu = 10)", T_RESULTS),
    ("t.test(data$y, mu = 10)", T_RESULTS | {"method": "Student's t", "alternative": "two-sided", "null.value": 10}),
]


@pytest.fixture(scope="module")
def in_r(r, tmp_path_factory):
    """R's value of each expression above, from one run, as a golden reads back."""
    folder, codes = tmp_path_factory.mktemp("values"), list(dict.fromkeys(code for code, _ in DIFFER + AGREE))
    quantities = {str(place): code for place, code in enumerate(codes)}
    run = run_script(Script(folder / "values.R", folder, folder, quantities), "", COHORT)
    assert run.error is None
    goldens = {}
    for code, value in zip(codes, run.value.values(), strict=True):
        Golden("toy", values=read_answer({"x": value, "y": 1})).write(folder / "golden.json")
        goldens[code] = Golden.read(folder / "golden.json")
    return goldens


def judged(golden, python):
    case = Case("toy", "", "", Data("", COHORT.copy), "", dict, tolerance=RELATIVE, matching=PortMatching())
    return judge(case, read_answer({"x": python, "y": 1}), golden, Inputs([COHORT]))


@pytest.mark.parametrize(("code", "python"), DIFFER)
def test_these_differ(in_r, code, python):
    assert judged(in_r[code], python).verdict == "differs"


@pytest.mark.parametrize(("code", "python"), AGREE)
def test_these_agree(in_r, code, python):
    judgement = judged(in_r[code], python)
    assert judgement.verdict == "agrees", judgement.reason


numbers = st.floats(-1e100, 1e100) | st.sampled_from([0, 1e-17, 2e-17, 1, 1 + 1e-9])


@given(st.lists(st.tuples(numbers, numbers), min_size=1), st.sampled_from([0, 1e-8, 1]), st.sampled_from([0, 1e-12, 1]))
def test_the_digits_are_those_of_the_element_shown_whatever_the_tolerance(pairs, rtol, atol):
    def digits(a, e):
        with np.errstate(all="ignore"):
            return 16 if a == e else np.floor(10 * np.clip(-np.log10(abs(a - e) / np.abs(np.float64(e))), 0, 16)) / 10

    python, r = (Quantity(np.array(side, dtype=float)) for side in zip(*pairs, strict=True))
    found = compare_quantity("x", python, r, Tolerance("any", rtol, atol, "For the test."))
    assert found.digits == digits(found.actual, found.expected) == min(digits(*pair) for pair in pairs)
    assert all(one.digits == digits(one.actual, one.expected) for one in found.worst)


@pytest.mark.parametrize(
    ("code", "body", "table"),
    [
        ("list(n = 1, `sum [all]` = 1e-15)", "return {'n': 1, 'sum [all]': -3e-16}", "tolerances"),
        ("list(n = 1, median = NA)", "return {'n': 1, 'median': None}", "missing"),
    ],
)
def test_the_lead_gives_the_line_that_accepts_it(compare, code, body, table):
    first = compare(code, body, "--golden", "golden.json")
    (line,) = re.findall(rf"under \[{table}\] in the settings: (.*)", first.output)
    assert (first.code, compare(code, body, "--golden", "golden.json", settings=f"[{table}]\n{line}").code) == (1, 0)


@pytest.mark.parametrize("line", ['p = { rtol = 1e-3, reason = "Looser." }', 'p = { level = "iterative" }'])
def test_a_tolerance_is_absolute_only_if_it_says_so(compared, line):
    assert compared("list(p = 1e-17)", lambda data: {"p": 2e-17}, settings=f"[tolerances]\n{line}").verdict == "differs"


def test_excuses_are_printed_in_every_view_and_show_against_a_baseline(compare):
    arguments = "list(a = 1, b = 2.5, c = 3, d = 4.5)", "return {'a': 1, 'b': 2.6, 'd': 4.5}", "--golden", "golden.json"
    Path("old.json").write_text(json.dumps(compare(*arguments).record))
    settings = """
        ignore = { c = "It counts iterations." }
        accept = { b = { reason = "SAS rounds so." } }
        tolerances = { d = { rtol = 0.1, reason = "Noise." } }
    """
    run = compare(*arguments, "--baseline", "old.json", settings=settings)
    assert (run.code, run.case["verdict"], run.case["digits"]) == (0, "known deviation", 16)
    assert [item["status"] for item in run.case["quantities"]] == ["agrees", "accepted", "ignored", "agrees"]
    for name, text in (run.views | {"terminal": run.output}).items():
        assert "It counts iterations." in text and "SAS rounds so." in text, name
        assert name == "junit.xml" or ("tolerance loosened" in text and "rtol 0.1" in text), name
    assert [item["quantity"] for item in run.record["baseline"]["tolerances"]] == ["b", "c", "d"]
    assert compare(*arguments, settings='[ignore]\n"*" = "All of it."').code == 1
    assert compare(*arguments, settings='[accept]\nb = "Known."\nc = "Never written."').code == 1
    assert "needs a reason" in compare(*arguments, settings='[ignore]\nc = ""').output


def test_a_warning_that_undermines_the_numbers_is_in_every_view(compare):
    code = """
        for (i in 1:8) warning("note ", i)
        fit <- glm(sae ~ age, binomial, data, control = list(maxit = 1))
        list(n = nobs(fit))
    """
    body = "warnings.warn(f'Dropped {len(data) // 10} rows with missing values')\nreturn {'n': len(data)}"
    for _ in ("recording", "replaying"):
        run = compare(code, body, "--golden", "golden.json")
        assert run.code == 0
        assert [(alert["side"], alert["kind"]) for alert in run.case["alerts"]] == [
            ("R", "non-convergence"),
            ("Python", "dropped rows"),
        ]
        for name, text in (run.views | {"terminal": run.output}).items():
            assert "algorithm did not converge" in text and "Dropped 15 rows" in text, name


@pytest.mark.parametrize(
    ("variables", "options"), [({"CI": "true"}, ()), ({"CI": "1"}, ("--live",)), ({}, ("--require-golden",))]
)
def test_a_required_golden_is_never_recorded_in_passing(compare, monkeypatch, variables, options):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    arguments = "list(n = 1)", "return {'n': 1}", "--golden", "golden.json", *options
    run = compare(*arguments)
    assert (run.code, Path("golden.json").exists()) == (2, False) and "--record" in run.output
    assert compare(*arguments, "--record").code == 0


@pytest.mark.parametrize(
    "arguments",
    [
        "diff a.json absent.json",
        "diff a.json a.json --mistyped",
        "diff a.json a.json --settings a.json",
        "compare absent.R a.json",
        "verify -k no-such-case",
        "check-bundle a.json",
    ],
)
def test_a_run_that_fails_leaves_no_earlier_verdict(rparity, write, arguments):
    write("a.json", '{"x": 1}')
    earlier = rparity("diff", "a.json", "a.json")
    write("rparity-report/notes.txt", "mine")
    assert (earlier.code, rparity(*arguments.split()).code) == (0, 2)
    assert earlier.views == {"notes.txt": "mine"}


def test_a_users_own_report_is_not_withdrawn(rparity, write):
    write("rparity-report/report.html", "mine")
    assert rparity("diff", "absent.json", "absent.json").views == {"report.html": "mine"}


CASES = """
    from conformance.case import case
    from conformance.data import Data

    @case(requirement="Ours", data=Data.of("ours", x=[1.0]), r="list(n = 1, p = 1e-17, none = NA)", **EXTRA)
    def small(data):
        "A small p-value."
        return {"n": 1, "p": P, "none": None}
"""


def test_a_folder_of_cases_has_the_same_rules(rparity, write, r):
    expected = "{'missing': {'none': 'It has none.'}}"
    for p, extra, code in [("1e-17", expected, 0), ("2e-17", expected, 1), ("1e-17", "{}", 1)]:
        write("mine/tests.py", CASES.replace("EXTRA", extra).replace(": P", f": {p}"))
        assert rparity("record", "--cases", "mine").code == 0
        assert rparity("verify", "--cases", "mine").code == code
