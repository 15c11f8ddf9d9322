"""Ports that were once judged wrongly, and runs that once wrote patients into their files."""

import shutil
import textwrap
import tomllib
from pathlib import Path

import pytest

FOLDER = Path(__file__).with_name("faults")
FAULTS = tomllib.loads((FOLDER / "compare.toml").read_text())["fault"]


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault["id"])
def test_it_is_recorded_and_replayed_with_the_right_verdict(rparity, write, r, no_r, fault):
    data = shutil.copy(FOLDER / fault.get("data", "cohort.csv"), Path.cwd())
    write("analysis.R", fault["r"])
    write("port.py", "import numpy as np, pandas as pd\ndef main(data):\n" + textwrap.indent(fault["port"], "    "))
    for files, expected in zip((fault.get("files", {}), fault.get("change", {})), fault["exits"], strict=True):
        for name, text in files.items():
            write(name, text)
        run = rparity("compare", "analysis.R", "port.py", "--data", data, "--golden", "golden.json")
        assert run.code == expected, run.output
        written = "".join(path.read_text() for path in [Path("golden.json"), *run.folder.iterdir()])
        assert [secret for secret in fault.get("secret", []) if secret in written] == []
        no_r()
