"""`rparity update`, from two files to a report and a model."""

import html
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

import pyimpl as rp

LOGISTIC = rp.LogisticModel({"(Intercept)": -3, "age": 0.02, "log(bili)": 1.2, "sexf": -0.2})
COX = rp.CoxModel({"age": 0.02, "log(bili)": 1.2}, {2000: 0.7}, 1.5)
TWO_HORIZONS = rp.CoxModel({"age": 0.02}, {1000: 0.8, 2000: 0.7}, 1)


@pytest.fixture
def run(rparity, pbc, monkeypatch):
    monkeypatch.setattr("pyimpl.reports.parts._PRINT_DPI", 20)

    def run(options, model=LOGISTIC, table=pbc, file="model.json", figures=False):
        model.save(file)
        table.to_csv("data.csv", index=False)
        if not figures:
            monkeypatch.setattr("pyimpl.reports.updating.UpdateReport._figures", lambda self: iter(()))
        return rparity("update", file, "data.csv", "--out", "out", *shlex.split(options))

    return run


def test_the_files_hold_what_the_library_gives_and_the_command_repeats(run, rparity, pbc, monkeypatch):
    table = pbc.rename(columns={"albumin": "<b>albumin", "age": "Age ", "sex": "SEX"})
    done = run("--outcome death --add '<b>albumin' --method extend --n-boot 4", table=table, figures=True)
    assert done.code == 0, done.output
    page = Path("out/report.html").read_text()
    assert "<b>albumin" not in page and page.count("<img") == 8
    command = shlex.split(html.unescape(re.search(r"<pre>rparity (.*?)</pre>", page)[1]))
    data = pbc.rename(columns={"albumin": "<b>albumin"}).astype({"sex": str})
    ladder = rp.update_ladder(LOGISTIC, "death", data, n_boot=4, seed=int(command[-1]), add="<b>albumin")
    assert Path("out/updated-model.json").read_text() == ladder.updates["extend"].model.to_json()
    saved = pd.read_csv("out/steps.csv", index_col="step", float_precision="round_trip")
    assert saved["auroc_corrected"].equals(ladder.to_frame()["auroc_corrected"])
    monkeypatch.setattr("pyimpl.reports.updating.UpdateReport._figures", lambda self: iter(()))
    assert rparity(*command, "--out", "again").code == 0
    assert Path("again/performance.csv").read_text() == Path("out/performance.csv").read_text()


@pytest.mark.parametrize("fit", [rp.cause_specific_cox, rp.fine_gray])
def test_a_model_of_competing_risks_needs_its_cause(run, pbc, fit):
    outcome, options = "Surv(time, status, cause=2)", "--outcome status --time time --horizon 2000 --n-boot 0"
    model = fit(f"{outcome} ~ age + log(bili)", pbc.iloc[::2]).model
    assert "--cause" in run(options, model).output
    done = run(f"{options} --cause 2 --method recalibrate", model)
    assert done.code == 0, done.output
    assert Path("out/updated-model.json").read_text() == rp.update(model, outcome, pbc).model.to_json()


def test_a_cox_model_is_scored_at_its_one_horizon(run, pbc):
    done = run("--outcome death --time time --n-boot 0", COX)
    assert done.code == 0 and "scored at 2000" in done.output
    expected = rp.update(COX, "Surv(time, death)", pbc, "closed_test").model
    assert rp.load_model("out/updated-model.json").to_json() == expected.to_json()


def test_the_report_has_plain_names_and_brackets_hold_limits_only(run, pbc):
    done = run(
        "--outcome death --time time --horizon 2000 --n-boot 20 --seed 1", rp.cox("Surv(time, death) ~ age", pbc)
    )
    assert done.code == 0 and "kept the original model" in done.output
    page = Path("out/report.html").read_text()
    cells = re.findall(r"<t[dh][^>]*>(.*?)</t[dh]>", re.sub(r"(?s)<h2>The steps.*?</table>", "", page))
    assert not [cell for cell in cells if "_" in cell]
    assert all(re.fullmatch(r"\S+ \(\S+ to \S+\)", cell) for cell in cells if "(" in cell)
    assert all("(" in cell for cell in cells[cells.index("Original model") + 1 :][:4])


def test_the_files_do_not_depend_on_the_workers(run):
    written = []
    for jobs in (1, 2):
        assert run(f"--outcome death --n-boot 6 --seed 1 --jobs {jobs}").code == 0
        written.append({path.name: path.read_bytes() for path in Path("out").iterdir()})
    assert written[0] == written[1]


def test_a_model_of_another_kind_is_refused(run, pbc):
    done = run("--outcome stage", rp.proportional_odds("stage ~ age", pbc).model)
    assert done.code == 2 and "takes a logistic or a Cox model" in done.output


def test_missing_values_are_left_out_only_when_asked(run):
    assert "Add --drop-missing" in run("--outcome death --add chol").output
    assert "284 rows (28 with missing" in run("--outcome death --add chol --drop-missing --n-boot 0").output


@pytest.mark.parametrize(
    ("options", "setting", "message"),
    [
        ("--outcome death", {"model": COX}, "--time"),
        ("--outcome death --time time", {}, "--time"),
        ("--outcome death --time time --horizon 5", {"model": COX}, "cannot predict at 5"),
        ("--outcome death --time time --method weibull --n-boot 0", {"model": COX}, "cannot be taken"),
        ("--outcome sex", {}, "--positive"),
        ("--outcome death --method extend", {}, "--add"),
        ("--outcome death --select", {}, "Check --select"),
        ("--outcome death --n-boot -1", {}, "Check --n-boot"),
        ("--outcome death --add albumen", {}, "Did you mean 'albumin'"),
        ("--outcome death --method x", {}, "Check --method"),
        ("--outcome death --alpha 2", {}, "Check --alpha"),
        ("--outcome death --seed 99999999999", {}, "Check --seed"),
        ("--outcome death --base x --add albumin", {}, "Check --base"),
        ("--outcome death --base refit", {}, "Check --base"),
        ("--outcome death --terms albumin", {}, "Check --terms"),
        ("--outcome death --terms age --interactions age:sex", {}, "Check --interactions"),
        ("--outcome death --add age", {}, "Check --add"),
        ("--outcome death --add 'offset(age)'", {}, "Check --add"),
        ("--outcome death --add 'log('", {}, "Cannot read 'log('"),
        ("--outcome death --ties breslow", {}, "Check --ties"),
        ("--outcome death --n-groups 5", {}, "Check --n-groups"),
        ("--outcome death --horizon 5", {}, "Check --horizon"),
        ("--outcome death --time time --ties x", {"model": COX}, "Check --ties"),
        ("--outcome death --time time --n-groups 1", {"model": COX}, "Check --n-groups"),
        ("--outcome death --time time", {"model": TWO_HORIZONS}, "Add --horizon T"),
        ("--outcome sex --time time", {"model": COX}, "Add --positive VALUE"),
        ("--outcome status --time time", {"model": COX}, "Column 'status' must have two values"),
        ("--outcome death", {"model": rp.LogisticModel({"(Intercept)": 0, "size": 1})}, "no column 'size'"),
        ("--outcome death", {"file": "out/updated-model.json"}, "overwrite"),
    ],
)
def test_a_mistake_exits_2_with_its_remedy(run, options, setting, message):
    done = run(options, **setting)
    assert done.code == 2 and message in done.output and "Traceback" not in done.output


@pytest.mark.parametrize("column", ["bili", "albumin"])
def test_a_word_among_numbers_does_not_make_a_factor(run, pbc, column):
    table = pbc.assign(**{column: pbc[column].astype(object).mask(pbc.id == 7, "low")})
    done = run("--outcome death --add albumin", table=table)
    assert done.code == 2 and "'low' in row 7" in done.output
