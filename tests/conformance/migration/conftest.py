import textwrap
from pathlib import Path

import pytest

from conformance.migration.script import migration


@pytest.fixture
def compared(write, r, pbc):
    """Runs R code against a function, on the pbc trial unless told otherwise."""

    def run(code, port, data=pbc, golden=None, live=False, settings=None, **options):
        settings = settings and write("settings.toml", settings)
        pair = migration(write("analysis.R", code), port, data, settings=settings, **options)
        return pair.run(r, golden and Path(golden), live=live, record=False, record_option="--record").judgement

    return run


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
