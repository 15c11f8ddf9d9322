"""`rparity evaluate`, from a file to its report."""

import hashlib
import html
import io
import re
import shlex
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import pyimpl as rp
from conformance.cli import main

BINARY = "--outcome y --risk risk"
SURVIVAL = "--outcome death --time time --horizon 2000 --risk risk"
CORE = ["roc", "calibration", "net_benefit", "risks"]


@pytest.fixture(scope="module")
def cohort(pbc):
    return pbc[["time", "status", "death", "sex", "chol"]].assign(
        y=((pbc.time <= 2000) & (pbc.death == 1)).astype(int),
        risk=pbc.bili / (pbc.bili + 5),
        other=pbc.age / 180,
    )


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, cohort):
    """Run the command on a table in a scratch folder. Gives the exit code, and all that it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("pyimpl.reports.parts._PRINT_DPI", 20)

    def run(options, table=cohort, file="data.csv", **saved):
        table.to_csv("data.csv", **({"index": False} | saved))
        monkeypatch.setattr(sys, "argv", ["rparity", "evaluate", file, "--out", "out", *shlex.split(options)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, "".join(capsys.readouterr())

    return run


def assert_saved(path, expected):
    saved = pd.read_csv(path, index_col=list(range(expected.index.nlevels)), float_precision="round_trip")
    assert saved.index.tolist() == expected.index.tolist()
    columns = ["estimate", "se", "lower", "upper"]
    np.testing.assert_array_equal(saved[columns], expected[columns])


def test_weights_reach_the_tables_and_the_methods(run, tmp_path, cohort):
    table = cohort.assign(w=4 - 3 * cohort.y)
    code, printed = run(f"{BINARY} --weights w --n-boot 10 --seed 1", table)
    assert (
        code == 0 and "weighted" in printed and "sampling weight" in (tmp_path / "out/report.html").read_text("utf-8")
    )
    expected = rp.evaluate(table.y, table.risk, n_boot=10, seed=1, weights=table.w).to_frame()
    np.testing.assert_allclose(pd.read_csv(tmp_path / "out/measures.csv").upper, expected.upper)
    code, printed = run(f"{BINARY} --weights w", table.assign(w=table.y))
    assert code != 0 and "--weights" in printed and "0 or less" in printed


def test_a_binary_outcome_from_file_to_report(tmp_path, cohort):
    cohort.to_csv(tmp_path / "data.csv", index=False)
    options = f"evaluate data.csv {BINARY} --threshold 0.2 --n-boot 50 --seed 7 --out out"
    done = subprocess.run(
        [sys.executable, "-m", "conformance", *options.split()], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    expected, out = rp.evaluate(cohort.y, cohort.risk, threshold=0.2, n_boot=50, seed=7), tmp_path / "out"
    auroc = expected["auroc"]
    shown = f"{auroc.value:.3f} ({auroc.lower:.3f} to {auroc.upper:.3f})"
    assert shown in done.stdout
    assert "Brier" not in done.stdout
    assert "Resampling" in done.stderr
    assert_saved(out / "measures.csv", expected.to_frame())

    figures = {f"{name}.{kind}" for name in CORE for kind in ("svg", "png")}
    assert {path.name for path in out.iterdir()} == {"report.html", "measures.csv", *figures}
    for name in CORE:
        assert ElementTree.parse(out / f"{name}.svg").getroot().tag.endswith("svg")
        assert (out / f"{name}.png").read_bytes().startswith(b"\x89PNG")

    page = (out / "report.html").read_text(encoding="utf-8")
    assert re.findall(r'(?:src|href)="(.{5})', page) == ["data:"] * 4
    assert all(f"<td>{name}</td>" in page for name in expected.to_frame().index)
    digest = hashlib.sha256((tmp_path / "data.csv").read_bytes()).hexdigest()
    for text in (shown, "50 bootstrap resamples of patients (seed 7)", "loess", f"numpy {np.__version__}", digest):
        assert text in page
    assert f">{expected['net_benefit'].value:.3f}</td>" in page


def test_the_command_in_the_report_gives_the_same_files(run, tmp_path, cohort):
    assert run(f"{SURVIVAL} --threshold 0.3 --n-boot 20")[0] == 0
    first = {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    options = html.unescape(re.search("<pre>rparity evaluate data.csv (.*)</pre>", first["report.html"].decode())[1])
    assert run(options)[0] == 0
    assert {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()} == first
    seed, surv = int(re.search(r"--seed (\d+)", options)[1]), rp.Surv(cohort.time, cohort.death)
    expected = rp.evaluate(surv, cohort.risk, horizon=2000, threshold=0.3, n_boot=20, seed=seed)
    assert_saved("out/measures.csv", expected.to_frame())
    assert b"Observed risks are Kaplan-Meier estimates" in first["report.html"]


def test_competing_risks_for_two_models_by_group(run, tmp_path, cohort):
    table = cohort.assign(status=cohort.status.map({0: "alive", 1: "transplant", 2: "died"}))
    code, printed = run(
        "--outcome status --cause died --censored alive --time time --horizon 2000 --risk risk --risk other "
        "--by sex --n-boot 20 --seed 1 --level 0.9",
        table,
    )
    assert code == 0, printed
    surv, risks = rp.Surv(cohort.time, cohort.status, cause=2), cohort[["risk", "other"]]
    expected = rp.evaluate(surv, risks, horizon=2000, by=cohort.sex.astype(str), n_boot=20, seed=1, level=0.9)
    assert_saved("out/measures.csv", expected.overall.to_frame())
    assert_saved("out/groups.csv", expected.to_frame())
    pooled = pd.read_csv("out/pooled.csv", index_col=["model", "measure"])
    assert pooled.estimate["other", "auc"] == pytest.approx(
        expected.pool("auc", model="other").to_frame().estimate.iloc[0]
    )
    assert "died is the event, transplant is a competing event and alive is censoring" in printed
    assert "other - risk" in printed
    assert (tmp_path / "out/forest_auc_2.svg").exists()
    assert "Fine-Gray" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_a_european_file_with_labels_and_missing_values(run, tmp_path, cohort):
    table = cohort.assign(y=cohort.y.map({0: "bénin", 1: "malin"}), risk=cohort.risk.mask(cohort.chol.isna()))
    options = f"{BINARY} --positive Malin --drop-missing --n-boot 0 --full"
    code, printed = run(options, table.rename(columns=str.upper), sep=";", decimal=",", encoding="cp1252", index=True)
    assert code == 0, printed
    assert_saved("out/measures.csv", rp.evaluate(cohort.y, table.risk, n_boot=0, nan_policy="omit").to_frame())
    assert "28 with missing values left out" in printed
    assert "Brier" in printed
    assert (tmp_path / "out/expected_cost.png").exists()


def test_groups_that_cannot_be_pooled_or_printed_in_ascii(run, tmp_path, cohort, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True))
    table = cohort.assign(site=np.where(cohort.time > 4000, "late", "Malmö"))
    assert run(f"{SURVIVAL} --by site --n-boot 0", table)[0] == 0
    printed = sys.stdout.buffer.getvalue().decode()
    assert r"Malm\xf6" in printed
    assert re.search("late +left out", printed)
    assert not (tmp_path / "out/pooled.csv").exists()


def test_risks_of_0_and_1_leave_a_report_that_says_what_is_undefined(run, tmp_path, cohort):
    code, printed = run(f"{SURVIVAL} --n-boot 0", cohort.assign(risk=np.floor(10 * cohort.risk) / 10))
    assert code == 0, printed
    assert printed.count("of exactly 0 or 1") == 1
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert ">undefined</td>" in page
    assert "groups, cut at quantiles of risk" in page


@pytest.mark.parametrize(
    ("options", "change", "message"),
    [
        ("--outcome y --risk rsik", {}, "Did you mean 'risk'"),
        (BINARY, {"risk": lambda t: 100 * t.risk}, "Column 'risk' has 312 values outside"),
        (BINARY, {"risk": lambda t: t.risk.astype(object).mask(t.index == 4, "<0.01")}, "'<0.01' in row 5"),
        (BINARY, {"risk": lambda t: t.risk.mask(t.chol.isna())}, "28 in 'risk'; the first in row 14"),
        (BINARY, {"y": lambda t: t.y + 1}, "Add --positive VALUE: The event"),
        (BINARY, {"y": 0}, "Column 'y' has one class only"),
        (f"{BINARY} --positive yes", {}, "'yes' is not among the values of column 'y'"),
        (f"{BINARY} --risk RISK", {}, "named by more than one option"),
        (f"{BINARY} --threshold 20", {}, "not 20.0.\nCheck --threshold"),
        (f"{BINARY} --n-boot -1", {}, "not -1.\nCheck --n-boot"),
        (f"{BINARY} --horizon 5", {}, "--time and --horizon go together"),
        (f"{BINARY} --cause 1", {}, "need --time"),
        (f"{SURVIVAL} --cause 1", {"death": lambda t: t.death.mask(t.index == 311, 0.4)}, "0.4 in row 312"),
        (f"{BINARY} --out data.csv/report", {}, "data.csv is a file"),
        (f"{BINARY} --decimal ';'", {}, "Check --decimal"),
        (f"{SURVIVAL} --horizon 5", {}, "Follow-up runs from 41 to 4556"),
        (f"{SURVIVAL} --outcome status", {}, "Add --cause VALUE"),
        (f"{SURVIVAL} --positive 1 --cause 1", {}, "Give only one"),
        (f"{BINARY} --level 95", {}, "Check --level"),
        (f"{BINARY} --seed 99999999999", {}, "Check --seed"),
        (f"{BINARY} --jobs 0", {}, "--jobs"),
        (f"{BINARY} --n-boot 1000000 --risk other", {}, "Check --n-boot"),
        (f"{BINARY} --by sex", {"sex": range(312)}, "Check --by"),
        (f"{BINARY} --by chol", {}, "Add --drop-missing"),
        (f"{BINARY} --by chol", {"chol": np.nan}, "Column 'chol' has no values"),
        (f"{BINARY} --by sex", {"sex": ["f", "F"] * 156}, "has both 'f' and 'F'"),
        (f"{BINARY} --drop-missing", {"risk": [0.5, None] * 156, "y": [None, 1] * 156}, "Every row has a missing"),
        (f"{BINARY} --outcome status", {}, "Column 'status' must have two values"),
        (BINARY, {"risk": np.inf}, "Column 'risk' has 312 infinite values"),
        (f"{BINARY} --sheet a", {}, "Check --sheet"),
        (f"{BINARY} --encoding x", {}, "Check --encoding"),
        (f"{BINARY} --separator ab", {}, "Check --separator"),
        (f"{BINARY} --header-line 999", {}, "Check --header-line"),
        (f"{SURVIVAL} --horizon 9999", {}, "Choose an earlier horizon.\nCheck --horizon"),
        (f"{SURVIVAL} --horizon nan", {}, "Check --horizon"),
        (f"{SURVIVAL} --cause b", {"death": ["a", "b", "c"] * 104}, "Add --censored VALUE"),
        (f"{SURVIVAL} --cause 2", {"death": lambda t: t.death + 1}, "Check --cause"),
        (f"{SURVIVAL} --cause 0", {}, "Check --cause"),
        (f"{SURVIVAL} --cause 7", {}, "Check --cause"),
        (f"{SURVIVAL} --cause 1 --censored 9", {}, "Check --censored"),
        (f"{SURVIVAL} --censored 0", {}, "Add --cause"),
        (f"{SURVIVAL} --outcome status --positive 2", {}, "Name the event with --cause"),
        (SURVIVAL, {"time": lambda t: t.time - 100}, "negative values. Follow-up starts at 0.\nCheck --time"),
        (SURVIVAL, {"death": 0}, "No row has the event"),
        (SURVIVAL, {"time": "2019-03-01"}, "Column 'time' must be numbers"),
    ],
)
def test_a_mistake_exits_2_with_its_cause_and_writes_nothing(run, tmp_path, cohort, options, change, message):
    code, printed = run(options, cohort.assign(**change))
    assert code == 2
    assert message in printed
    assert "Traceback" not in printed
    assert not (tmp_path / "out").exists()


def test_a_message_keeps_the_words_of_a_user_s_file(run, cohort):
    printed = run(BINARY, cohort.assign(y=["seed=1", "level=2"] * 156))[1]
    assert "'seed=1', 'level=2'" in printed


def test_the_files_do_not_depend_on_the_workers(run, tmp_path, monkeypatch):
    monkeypatch.setattr("pyimpl.core.replicates._LONG_RUN", 0)
    monkeypatch.setattr("pyimpl.reports.evaluation.EvaluationReport._core", lambda self: iter(()))
    written = []
    for jobs in ("--jobs 1", ""):
        code, printed = run(f"{BINARY} --n-boot 600 --seed 1 {jobs}")
        assert code == 0 and "Resampling" in printed
        written.append({path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()})
    assert written[0] == written[1]


def test_a_file_that_is_not_there(run):
    code, printed = run(BINARY, file="other.csv")
    assert code == 2
    assert "other.csv" in printed
    assert "Traceback" not in printed


def test_the_first_table_has_treat_all_and_a_survival_model_s_calibration(run, cohort, tmp_path):
    code, printed = run(f"{SURVIVAL} --threshold 0.2 --n-boot 0")
    curve = rp.decision_curve(rp.Surv(cohort.time, cohort.death), cohort.risk, 0.2, 2000).to_frame()
    page = (tmp_path / "out" / "report.html").read_text("utf-8").partition("</table>")[0]
    assert code == 0
    for text in ("Treat all", f"{curve.treat_all.item():.3f}", "O:E ratio", "Calibration slope"):
        assert text in printed and text in page
    saved = pd.read_csv(tmp_path / "out" / "measures.csv", index_col=0)
    assert saved.treat_all["net_benefit"] == pytest.approx(curve.treat_all.item())


def test_like_guidance_gives_percentiles_and_says_so(run, cohort, tmp_path):
    assert run(f"{BINARY} --like guidance --n-boot 30 --seed 1")[0] == 0
    expected = rp.evaluate(cohort.y, cohort.risk, n_boot=30, seed=1, like="guidance")
    assert_saved(tmp_path / "out" / "measures.csv", expected.to_frame())
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert "--like guidance" in page and "bootstrap test" not in page
    code, printed = run(f"{BINARY} --like paper")
    assert code == 2 and "Check --like" in printed
