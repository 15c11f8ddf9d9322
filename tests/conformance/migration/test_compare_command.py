"""`rparity compare` and a user's folder of cases, from the command line."""

import html
import json
from pathlib import Path

import pandas as pd
import pytest

from conformance.migration.port import PortFile
from conformance.runner import PythonFailed

COMPARE = ("compare", "analysis.R", "port.py", "--data", "data.csv")
GOLDEN = (*COMPARE, "--golden", "golden.json")


@pytest.fixture
def project(write, r):
    write("data.csv", "x,g\n1,a\n2,b\n6,a\n")
    write("helper.R", "centre <- mean")
    write("analysis.R", "# library(absent) is not needed\nsource('helper.R')\nlist(mean = centre(data$x))")
    write("helper.py", "from statistics import fmean as centre")
    write("port.py", "from helper import centre\ndef main(data):\n    return {'mean': centre(data.x)}")


def test_a_golden_is_recorded_once_and_replayed_without_r(rparity, project, write, no_r):
    first = rparity(*GOLDEN, "--operator", "A. <Operator>", "--intended-use", "Triage & audit")
    assert (first.code, first.record["mode"]) == (0, "live")
    page = (first.folder / "report.html").read_text()
    assert all(html.escape(text) in page for text in ("A. <Operator>", "Triage & audit", "Conclusion", "Signature"))
    recorded = Path("golden.json").read_bytes()
    Path("old.json").write_text(json.dumps(first.record))

    for name, text in [("data.csv", "x,g\n1,a\n2,b\n7,a\n"), ("analysis.R", "list(mean = 3)"), ("helper.R", "#")]:
        before = Path(name).read_text()
        write(name, text)
        stale = rparity(*GOLDEN)
        assert stale.code == 2
        assert "stale" in stale.output
        assert "--record" in stale.output
        write(name, before)
    assert rparity(*GOLDEN, "--seed", 1).code == 2

    no_r()
    write("port.py", "def main(data):\n    return {'mean': data.x.mean() + 1e-4}")
    worse = rparity(*GOLDEN, "--baseline", "old.json")
    changed = worse.record["baseline"]
    assert (worse.code, worse.record["mode"]) == (1, "replay")
    assert changed["verdicts"] == [{"id": "analysis", "before": "agrees", "after": "differs"}]
    assert changed["digits_lost"] == [{"id": "analysis", "quantity": "mean", "before": 16, "after": 4.4}]
    assert [item["name"] for item in changed["versions"]] == ["port.py", "helper.py"]
    assert "| analysis | mean | 16.0 | 4.4 |" in (worse.folder / "summary.md").read_text()
    assert [rparity(*GOLDEN, option).code for option in ("--live", "--record")] == [2, 2]
    assert Path("golden.json").read_bytes() == recorded


@pytest.mark.parametrize(
    "options", [("--record",), ("--golden", "data.csv", "--record"), ("--baseline", "data.csv"), ("--seed", -1)]
)
def test_options_that_make_no_sense_exit_2(rparity, project, options):
    run = rparity(*COMPARE, *options)
    assert run.code == 2
    assert "Traceback" not in run.output


@pytest.mark.parametrize(
    ("code", "messages"),
    [
        ("\n\nx <- 1\nstop('no such trial')", ["line 4", "no such trial"]),
        ("x <- 1\nlibrary(absent)", ["line 2", "no package called", "doctor"]),
        ("x <- 1\nlist(a = ))", [":2:", "unexpected"]),
        ("# nothing yet", ["named list"]),
        ("list(fit = lm(x ~ 1, data))", ["cannot leave R"]),
    ],
)
def test_an_error_in_r_has_its_message_and_line(compared, code, messages):
    judgement = compared(code, lambda data: {}, pd.DataFrame({"x": [1, 2]}))
    assert judgement.verdict == "not run"
    assert all(message in judgement.reason for message in messages), judgement.reason


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def main(data):\n    x = 1\n    return data['absent']", r"KeyError: 'absent'\s+at line 3 of port.py"),
        ("\nimport absent_package", r"No module named 'absent_package'\s+at line 2"),
        ("def main(data)\n", r"SyntaxError.*\s+at line 1"),
        ("import sys\nsys.exit(0)", r"SystemExit: 0\s+at line 2"),
        ("import os\nos._exit(0)", "ended without a result"),
        ("import os, signal\nos.kill(os.getpid(), signal.SIGKILL)", "exit status -9"),
        ("x = 1", r"must define main\(data\)"),
        ("def main(data):\n    pass", "must return one"),
    ],
)
def test_a_port_that_fails_has_its_message_and_line(write, code, message):
    with pytest.raises(PythonFailed, match=message):
        PortFile(write("port.py", code), code, None, timeout=120)(pd.DataFrame())


def test_a_port_that_never_ends_is_stopped(write):
    with pytest.raises(PythonFailed, match="did not answer within"):
        PortFile(write("port.py", "import time\ntime.sleep(600)"), "", None, timeout=0.2)(pd.DataFrame())


CASES = """
    import pandas as pd
    from conformance.case import case
    from conformance.data import Data

    @case(requirement="Ours", data=Data("ours", lambda: pd.DataFrame({"x": range(1001, 1041)})),
          r="list(coef = c(`(Intercept)` = 1), twice = 2 * data$x)")
    def twice(data):
        "Doubling."
        return {"coef": pd.Series({"const": 1}), "twice": FACTOR * data.x}

    FACTOR = 2
"""


def test_a_folder_of_own_cases(rparity, write, r):
    write("mine/scores.py", CASES)
    assert rparity("verify", "--cases", "mine").code == 2
    assert rparity("record", "--cases", "mine").code == 0
    assert "2002.0" not in Path("mine/goldens/scores/twice.json").read_text()
    assert rparity("verify", "--cases", "mine").verdicts == {"scores/twice": "agrees"}
    write("mine/scores.py", CASES.replace("FACTOR = 2", "FACTOR = -2"))
    assert "sign is flipped" in rparity("verify", "--cases", "mine").output


@pytest.mark.parametrize("code", ["", "raise SystemExit(0)", "import absent_package"])
def test_a_folder_with_no_case_to_run_exits_2(rparity, write, code):
    write("mine/scores.py", code)
    run = rparity("verify", "--cases", "mine")
    assert run.code == 2
    assert "Traceback" not in run.output
