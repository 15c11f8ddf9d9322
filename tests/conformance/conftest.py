import asyncio
import html
import json
import shutil
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest
import rattler
from filelock import FileLock

from conformance import catalogue
from conformance.case import Case
from conformance.cli import main
from conformance.data import Data
from rbridge.environment import installation

SITE_PACKAGES = ["r-base 4.4.*", "r-data.table", "r-haven", "r-knitr", "r-readr", "r-readxl", "r-renv"]
THREE = Data.of("three numbers", x=[1.0, 2.0, 6.0])


@pytest.fixture
def toy():
    """Makes a case that agrees, with any fields replaced."""

    def right(data):
        return {"mean": data.x.mean(), "double": 2 * data.x}

    def make(**fields):
        defaults = {"id": "toy/mean", "title": "A mean.", "requirement": "Means agree", "data": THREE, "python": right}
        return Case(**defaults | {"r": "list(mean = mean(data$x), double = 2 * data$x)"} | fields)

    return make


@dataclass
class Run:
    code: int
    output: str
    folder: Path

    @property
    def record(self):
        return json.loads((self.folder / "report.json").read_text())

    @property
    def case(self):
        (only,) = self.record["cases"]
        return only

    @property
    def views(self):
        """The text of each file of the report."""
        return {path.name: html.unescape(path.read_text("utf-8")) for path in self.folder.iterdir()}

    @property
    def verdicts(self):
        return {case["id"]: case["verdict"] for case in self.record["cases"]}


@pytest.fixture
def rparity(tmp_path, monkeypatch, capsys):
    """Runs the command in this process. With `cases`, they and their own goldens replace the built-in ones."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, cases=None):
        with monkeypatch.context() as patch:
            if cases is not None:
                patch.setattr(catalogue, "builtin_cases", lambda: cases)
                patch.setattr(catalogue, "GOLDENS", tmp_path / "goldens")
            patch.setattr("sys.argv", ["rparity", *map(str, arguments)])
            with pytest.raises(SystemExit) as stop:
                main()
        printed = capsys.readouterr()
        return Run(stop.value.code, printed.out + printed.err, tmp_path / "rparity-report")

    return run


@pytest.fixture
def recorded(toy, tmp_path, r):
    """Makes a toy case, and has R write its golden where `rparity(cases=...)` looks."""
    from conformance.runner import record_case

    def make(**fields):
        case = toy(**fields)
        record_case(case, tmp_path / "goldens", r)
        return case

    return make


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
def no_r(monkeypatch, tmp_path):
    """Call it, and from then on R is not installed."""

    def remove():
        monkeypatch.setenv("RPARITY_HOME", str(tmp_path / "no-r"))
        monkeypatch.delenv("RPARITY_R_PYTHON", raising=False)

    return remove


@pytest.fixture
def cohort(write):
    """The invented patients, as cohort.csv in the folder in which the test runs."""
    return pd.read_csv(shutil.copy(Path(__file__).parent / "migration/faults/cohort.csv", "cohort.csv"))


@pytest.fixture(scope="session")
def rscript(r):
    """Another version of R from conda-forge, with no Python and no rpy2. It is kept beside ours."""
    home = installation().home
    prefix = home / "site-r-for-tests"

    async def install():
        gateway, system = rattler.Gateway(cache_dir=home / "repodata"), rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], SITE_PACKAGES, gateway=gateway, virtual_packages=system)
        await rattler.install(records, prefix, cache_dir=home / "downloads", show_progress=False)

    with FileLock(home / "site-r-for-tests.lock"):
        if not (prefix / "finished").exists():
            asyncio.run(install())
            (prefix / "finished").touch()
    return prefix / "bin/Rscript"


@pytest.fixture(params=["rpy2", "rscript"])
def host(request, r):
    return ("--rscript", request.getfixturevalue("rscript")) if request.param == "rscript" else ()
