"""What holds for every command that reads a user's file or writes one."""

import csv
import json
import os
import shlex
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import pyimpl as rp

COMMANDS = {
    "evaluate": "evaluate data.csv --outcome y --risk {x} --risk age --by {g} --n-boot 0 --seed 1 --out out",
    "update": "update model.json data.csv --outcome y --add {g} --add {x} --method extend --n-boot 0 --out out",
    "compare": "compare mean.R mean.py --data data.csv --golden out/golden.json --record --out out",
    "diff": "diff first.csv second.csv --out out",
    "import-model": "import-model fit.rds --data data.csv --out out/model.json --replace --report out",
}
NEED_R = ("compare", "import-model")
EACH = [pytest.param(name, marks=[pytest.mark.live] * (name in NEED_R)) for name in COMMANDS]
NASTY = '=<b>&$x^$[/red]|*"); stop(1) #\x1b[2J'


@pytest.fixture
def prepared(request, rparity, pbc, monkeypatch):
    """Writes the files of a command, with a column of risks `x` and one of groups `g`. Gives a function to run it."""
    monkeypatch.setattr("pyimpl.reports.parts._PRINT_DPI", 20)

    def prepare(command, x="x", g="g", label="b", figures=False):
        if not figures:
            for part in ("updating.UpdateReport._figures", "evaluation.EvaluationReport._core"):
                monkeypatch.setattr(f"pyimpl.reports.{part}", lambda self: iter(()))
            monkeypatch.setattr("pyimpl.reports.evaluation.EvaluationReport._forests", lambda self: iter(()))
        columns = {"y": pbc.death, x: pbc.bili / (pbc.bili + 5), g: np.where(pbc.trt == 1, "_a", label)}
        data = pd.DataFrame(columns | {"age": pbc.age / 100})
        data.to_csv("data.csv", index=False)
        rp.LogisticModel({"(Intercept)": -2, "age": 3}).save("model.json")
        Path("mean.R").write_text("setNames(list(tapply(data[[2]], data[[3]], mean)), names(data)[2])")
        Path("mean.py").write_text("def main(d): return {d.columns[1]: d.groupby(d.columns[2])[d.columns[1]].median()}")
        for name, value in (("first", 1), ("second", 3)):
            pd.DataFrame({x: [value, 5]}, [label, "_a"]).to_csv(f"{name}.csv")
        if command == "import-model":
            code = "d[[3]] <- factor(d[[3]]); saveRDS(glm(y ~ ., binomial, d), path)"
            request.getfixturevalue("r").run(code, {"d": data, "path": str(Path("fit.rds").resolve())})
        return lambda *more: rparity(*shlex.split(COMMANDS[command].format(x=shlex.quote(x), g=shlex.quote(g))), *more)

    return prepare


def written():
    return {path.name: path.read_bytes() for path in Path("out").iterdir()}


@pytest.mark.parametrize("command", EACH)
def test_names_and_labels_stay_text(prepared, command):
    # R writes a control character in a term's name as an escape, and such a fit is refused.
    name = NASTY.replace("\x1b", "") if command == "import-model" else NASTY
    run = prepared(command, f"{name}x", f"{name}g", f"{NASTY}风险", figures=True)()
    assert run.code == (command in ("compare", "diff")), run.output
    assert "<b>&$x^$[/red]" in run.output and "\x1b" not in run.output
    for path in Path("out").iterdir():
        text = "" if path.suffix == ".png" else path.read_text("utf-8")
        if path.suffix in (".html", ".md", ".xml", ".svg"):
            assert "<b>&" not in text and "\x1b" not in text, path
        if path.suffix in (".xml", ".svg"):
            ElementTree.fromstring(text)
        if path.suffix == ".csv":
            assert not [cell for row in csv.reader(text.splitlines()) for cell in row if cell.startswith("=")]
    if command == "evaluate":
        for figure, label in (("roc", "x"), ("calibration", "x"), ("net_benefit", "x"), ("forest_auroc_1", "风险")):
            drawn = "".join(ElementTree.parse(f"out/{figure}.svg").getroot().itertext())
            assert NASTY.replace("\x1b", "\ufffd") + label in drawn
    if command in ("compare", "diff"):
        assert r"\<b\>\&\$x^\$\[/red\]\|\*" in Path("out/summary.md").read_text("utf-8")


@pytest.mark.parametrize("command", EACH)
def test_a_killed_run_leaves_the_earlier_files_whole(prepared, monkeypatch, command):
    """A kill leaves what is on the disk at that moment, so the folder is examined after each write."""
    run = prepared(command)
    assert run().code < 2
    earlier, moments = dict.fromkeys(written(), b"earlier"), []
    for name in earlier:
        Path("out", name).write_bytes(b"earlier")
        os.link(Path("out", name), f"link-{name}")
    monkeypatch.setattr(os, "fsync", lambda descriptor: moments.append(written()))
    assert run().code < 2
    assert written().keys() == earlier.keys() and b"earlier" not in written().values()
    assert {Path(f"link-{name}").read_bytes() for name in earlier} == {b"earlier"}, "a file was written in place"
    report = earlier.keys() - {"golden.json", "model.json"}
    assert len(moments) == len(earlier)
    assert {moment[name] for moment in moments for name in report} == {b"earlier"}


@pytest.mark.parametrize("command", EACH)
def test_a_chinese_file_from_excel_gives_the_same_numbers(prepared, command):
    def numbers():
        files = written()
        cases = json.loads(files.get("report.json", '{"cases": []}'))["cases"]
        return [case["quantities"] for case in cases], [files[name] for name in files if name.endswith(".csv")]

    run = prepared(command, "预测风险", "性别", "女")
    code, expected = run().code, numbers()
    path = Path("first.csv" if command == "diff" else "data.csv")
    text = path.read_text("utf-8").replace(",", ";").replace(".", ",")
    text = text.replace("age", " AGE ") if command in ("update", "import-model") else text
    path.write_bytes(f"队列\n\n{text}\n".replace("\n", "\r\n").encode("gbk"))
    again = run()
    assert (again.code, numbers()) == (code, expected) and code < 2
    assert "was read as GB18030" in again.output and "--encoding" in again.output


def edited(**fields):
    return lambda content: json.dumps(json.loads(content) | fields).encode()


DAMAGE = {
    "empty": lambda content: b"",
    "cut short": lambda content: content[: len(content) // 2],
    "not text": lambda content: bytes(range(256)),
    "a list": lambda content: b"[1]",
    "nested without end": lambda content: b"[" * 100_000,
    "another kind": edited(format="rparity-other"),
    "wrong types": edited(coefficients=[1], values=3, cases=[{"id": 1}]),
    "newer": edited(format_version=99),
}
STORED = {
    "model.json": "update model.json first.csv --outcome x --out again",
    "golden.json": "verify -k cox/tutorial-old --goldens goldens --out again",
    "report.json": "diff first.csv first.csv --baseline out/report.json --out again",
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", STORED)
def test_a_damaged_or_newer_file_is_refused(prepared, rparity, name, damage):
    from conformance.catalogue import GOLDENS

    prepared("diff")()
    source = path = Path("out", name) if name == "report.json" else Path(name)
    if name == "golden.json":
        source, path = GOLDENS / "cox/tutorial-old.json", Path("goldens/cox/tutorial-old.json")
        path.parent.mkdir(parents=True)
    path.write_bytes(DAMAGE[damage](source.read_bytes()))
    run = rparity(*STORED[name].split())
    assert run.code == 2 and path.name in run.output and "Traceback" not in run.output
    assert ("upgrade" in run.output.lower()) == (damage == "newer")


@pytest.mark.parametrize("damage", ["empty", "cut short", "not text"])
@pytest.mark.parametrize("command", EACH)
def test_a_damaged_r_file_is_refused(prepared, rparity, r, command, damage):
    prepared(command)
    r.run("saveRDS(cars, path)", {"path": str(path := Path("bad.rds").resolve())})
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    words = COMMANDS[command].format(x="x", g="g").split()
    words[next(i for i, word in enumerate(words) if word.endswith((".csv", ".rds")))] = "bad.rds"
    run = rparity(*words)
    assert run.code == 2 and "bad.rds" in run.output and "Traceback" not in run.output
    assert not Path("out").exists()


@pytest.mark.parametrize(("command", "name"), [("evaluate", "groups.csv"), ("update", "steps.csv")])
def test_the_results_never_replace_the_data(prepared, rparity, command, name):
    prepared(command)
    content = Path("data.csv").rename(name).read_bytes()
    run = rparity(*COMMANDS[command].format(x="x", g="g").replace("data.csv", name).split(), "--out", ".")
    assert run.code == 2 and "would overwrite" in run.output
    assert Path(name).read_bytes() == content
