"""The pytest fixture, in a user's own pytest run."""

import json
import subprocess
import sys
from pathlib import Path

TESTS = """
    import pandas as pd
    import pytest

    DATA = pd.DataFrame({"x": [1.0, 2.0, 6.0]})

    @pytest.mark.parametrize("sign", [1, -1])
    def test_port(rparity, sign):
        rparity.compare("analysis.R", lambda data: {"range": {"low": sign * data.x.min(), "high": 6}}, DATA)

    def test_mistyped(rparity):
        rparity.compare("analyses.R", "port.py", DATA)
"""


def run_pytest(*options):
    command = [sys.executable, "-m", "pytest", "-p", "conformance.pytest_plugin", "-p", "no:cacheprovider", *options]
    return subprocess.run(command, capture_output=True, text=True)


def test_record_then_replay_and_report(write, r, no_r, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    write("tests/test_mine.py", TESTS)
    write("tests/analysis.R", "list(range = c(low = min(data$x), high = max(data$x)))")
    assert "Run pytest --rparity-record" in run_pytest().stdout
    assert "2 failed, 1 passed" in run_pytest("--rparity-record").stdout
    assert len(list(Path("tests/goldens/test-mine").iterdir())) == 2

    no_r()
    replayed = run_pytest("-p", "xdist.plugin", "-n", "1", "--rparity-report", "out", "--rparity-operator", "Someone")
    assert "range[low]  Python -1  R 1" in replayed.stdout
    record = json.loads(Path("out/report.json").read_text())
    assert sorted(case["verdict"] for case in record["cases"]) == ["agrees", "differs", "not run"]
    assert record["operator"] == "Someone"
    assert "3 failed" in run_pytest("--rparity-live").stdout


def test_a_project_without_data_and_what_a_pass_or_a_failure_shows(write, r, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    write("names.csv", "name,y\nQuixbert,1.5\nZaphnia,2.5\n")
    write("analysis.R", "d <- read.csv('names.csv'); warning('the fit did not converge')")
    tests = """
        def test_right(rparity):
            rparity.compare("analysis.R", lambda: {"mean": 2}, quantities={"mean": "mean(d$y)"})

        def test_wrong(rparity):
            rparity.compare("analysis.R", lambda: {"who": "no one"}, quantities={"who": "d$name[1]"})
    """
    write("test_mine.py", tests)
    own = run_pytest("--rparity-record", "--rparity-report", "out").stdout
    assert "1 failed, 1 passed" in own and "Quixbert" in own
    assert "test_right: R warned of non-convergence: the fit did not converge" in own
    assert "1 failed, 1 passed" in run_pytest("--junitxml", "pytest.xml").stdout
    assert not any("Quixbert" in path.read_text() for path in [Path("pytest.xml"), *Path("out").iterdir()])
    run_pytest("-k", "nothing", "--rparity-report", "out")
    assert list(Path("out").iterdir()) == []


def test_a_run_that_does_not_use_it_loads_nothing_heavy(write, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    write(
        "test_other.py",
        """
        import sys

        def test_other():
            assert "conformance.pytest_plugin" in sys.modules
            assert not {"numpy", "pandas", "pyimpl", "rbridge", "rich", "typer"} & set(sys.modules)
        """,
    )
    assert run_pytest().returncode == 0
