import shutil
import textwrap
from pathlib import Path

import pandas as pd
import pytest

from conformance.migration.script import migration


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a file into the folder in which the test runs."""
    monkeypatch.chdir(tmp_path)

    def write(name, text):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(textwrap.dedent(text))
        return Path(name)

    return write


@pytest.fixture
def compared(write, r, pbc):
    """Runs R code against a function, on the pbc trial unless told otherwise."""

    def run(code, port, data=pbc, golden=None, live=False, settings=None, **options):
        settings = settings and write("settings.toml", settings)
        pair = migration(write("analysis.R", code), port, data, settings=settings, **options)
        return pair.run(r, golden and Path(golden), live=live, record=False, record_option="--record").judgement

    return run


@pytest.fixture
def no_r(monkeypatch, tmp_path):
    """Call it, and from then on R is not installed."""

    def remove():
        monkeypatch.setenv("RPARITY_HOME", str(tmp_path / "no-r"))
        monkeypatch.delenv("RPARITY_R_PYTHON", raising=False)

    return remove


@pytest.fixture
def cohort(write):
    """The invented patients, as cohort.csv in the folder in which the test runs."""
    return pd.read_csv(shutil.copy(Path(__file__).with_name("faults") / "cohort.csv", "cohort.csv"))


@pytest.fixture
def compare(rparity, write, cohort, r):
    """Runs the command on R code and the body of main(data), with np and pd imported."""

    def run(code, body, *options, settings=None):
        write("analysis.R", code)
        body = textwrap.indent(textwrap.dedent(body), "    ")
        write("port.py", f"import warnings, numpy as np, pandas as pd\ndef main(data):\n{body}")
        chosen = ["--settings", write("settings.toml", settings)] if settings else []
        return rparity("compare", "analysis.R", "port.py", "--data", "cohort.csv", *chosen, *options)

    return run
