import html
import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from conformance import catalogue
from conformance.case import Case
from conformance.cli import main
from conformance.data import Data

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
