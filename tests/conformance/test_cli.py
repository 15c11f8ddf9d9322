import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["verify", "-k", "no such case"], "No case is in scope"),
        (["verify", "--data-dir", "nowhere"], "does not exist"),
        (["verify", "-k", "cox/tutorial-old", "--out", "/dev/null/report"], "is a file"),
        (["setup-r", "--cran", "/srv/cran"], "file:///srv/cran"),
        (["doctor"], "Run `rparity setup-r`"),
    ],
)
def test_a_mistake_exits_2_without_a_traceback(rparity, tmp_path, monkeypatch, arguments, message):
    monkeypatch.setenv("RPARITY_HOME", str(tmp_path / "empty"))
    monkeypatch.delenv("RPARITY_R_PYTHON", raising=False)
    run = rparity(*arguments)
    assert run.code == 2
    assert message in run.output
    assert "Traceback" not in run.output


def test_help_and_import_load_no_heavy_library():
    code = "import sys, conformance.cli, pyimpl; print({'numpy', 'pandas', 'scipy', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
