"""What a shadowed run leaves behind: the draft, the golden and the bundle, with no patient in them."""

import os
import re
import runpy
import shlex
import tomllib
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import pyimpl as rp

ANALYSIS = """
    train <- d[d$age > 30, ]
    fit <- glm(sae ~ age + arm, binomial, train)
    risks <- predict(fit, d, type = "response")
    curve <- pROC::roc(d$sae, risks)
    set.seed(1); limits <- pROC::ci.auc(curve, method = "bootstrap", boot.n = 20)
"""
PREPARE = """
def prepare():
    import pandas as pd
    d = pd.read_csv("cohort.csv")
    return {"d": d, "train": d[d.age > %d]}

def main("""


def test_the_draft_runs_on_the_prepared_data_and_then_on_the_user_s_own(shadow, rparity):
    run = shadow(ANALYSIS, "--draft", "port.py", "--save-prepared")
    draft = Path("port.py").read_text()
    assert run.code == 0 and "# line 3: fit <- glm(sae ~ age + arm, binomial, train)" in draft
    assert re.findall(r"^    (\w+) = (?:rp|fit|curve)\.", draft, re.M) == ["fit", "risks", "curve", "limits"]
    command = [*shlex.split(re.search(r"#\s+rparity (.*)", draft)[1]), "--golden", "golden.json"]
    assert rparity(*command).code == 0

    Path("port.prepared.pickle").unlink()
    for age, code in ((30, 0), (31, 1)):
        Path("port.py").write_text(draft.replace("def main(", PREPARE % age))
        assert rparity(*command).code == code
    edited = Path("port.py").read_text()
    run = shadow(ANALYSIS, "--draft", "port.py")
    assert run.code == 2 and "replaces nothing" in run.output and Path("port.py").read_text() == edited


@pytest.mark.parametrize("wrong", [False, True])
def test_no_patient_reaches_a_file(shadow, cohort, monkeypatch, wrong):
    if wrong:
        logistic = rp.logistic
        monkeypatch.setattr(rp, "logistic", lambda text, data, **given: logistic(text, data.iloc[::-1][1:], **given))
    code = """
        rownames(d) <- d$name; d$level <- d$y + d$bili / 997; print(d)
        fit <- glm(sae ~ level, binomial, d)
        predict(fit, d[7, ]); predict(fit, data.frame(level = d$level[7]))
        glm(sae ~ usubjid, binomial, transform(d[rep(1:6, 4), ], sae = rep(0:1, each = 12)))
        text <- paste0("age > 60 ~ I(name %in% ", deparse1(d$name[1:20]), ") + I(level > ", d$level[9], ")")
        glm(as.formula(text), binomial, d)
        eval(bquote(glm(sae ~ age, binomial, d, subset = dob != .(d$dob[3]))))
        curve <- pROC::roc(d$sae, setNames(d$level, d$name))
        pROC::coords(curve, d$level[11]); do.call(pROC::coords, list(curve, d$level[12]))
        glm(sae ~ I({warning(d$name[5]); age}), binomial, d)
    """
    run = shadow(code, "--draft", "port.py", "--golden", "golden.json", "--bundle", "evidence.zip")
    assert run.code == wrong and run.record["shadow"]["n_checked"] >= 8, run.output
    assert not list(Path().glob("*.pickle"))
    with zipfile.ZipFile("evidence.zip") as archive:
        texts = {name: archive.read(name).decode() for name in archive.namelist()}
    texts |= {name: Path(name).read_text() for name in ("port.py", "port.toml", "golden.json")} | run.views
    levels = (cohort.y + cohort.bili / 997).to_numpy()
    for name, text in texts.items():
        assert not [word for word in ("Surname", "01-701", *cohort.dob) if word in text], name
        numbers = np.array(re.findall(r"\d+\.\d{5,}", text), dtype=float)
        assert not (abs(numbers[:, None] - levels) < 1e-5).any(), name


def test_names_and_labels_stay_text(shadow):
    code = r"""
        d$`<b>&[/red]|"); exit(1) #` <- ifelse(d$age > 50, "=<b>&'\"\n", "plain")  # </pre><b>&
        glm(sae ~ `<b>&[/red]|"); exit(1) #`, binomial, d)
        t.test(age ~ `<b>&[/red]|"); exit(1) #`, d)
    """
    run = shadow(code, "--keep-rows", "--draft", "port.py", "--save-prepared")
    assert run.code == 0 and len(runpy.run_path("port.py")["main"]()) == 2, run.output
    assert not [path.name for path in run.folder.glob("*ml") if "<b>&" in path.read_text("utf-8")]
    ElementTree.parse(run.folder / "junit.xml")
    tomllib.loads(Path("port.toml").read_text())


def test_a_killed_run_leaves_the_earlier_files_whole(shadow):
    options = "t.test(d$age)", "--golden", "golden.json", "--record", "--bundle", "evidence.zip"
    files = [*shadow(*options).folder.iterdir(), Path("golden.json"), Path("evidence.zip")]
    for path in files:
        os.link(path, f"link-{path.name}")
    assert shadow("t.test(d$bili)", *options[1:]).code == 0
    assert not [path for path in files if path.samefile(f"link-{path.name}")], "a file was written in place"


def test_the_golden_and_the_bundle_replay_without_r_until_something_changes(shadow, rparity, no_r):
    first = shadow(ANALYSIS, "--golden", "golden.json", "--bundle", "evidence.zip").verdicts
    no_r()
    run = shadow(ANALYSIS, "--golden", "golden.json")
    assert run.code == 0 and run.verdicts == first and len(first) == 4
    assert rparity("check-bundle", "evidence.zip").code == 0
    assert shadow(ANALYSIS.replace("30", "31"), "--golden", "golden.json").code == 2
    Path("cohort.csv").write_text(Path("cohort.csv").read_text().replace("2.12", "2.13"))
    assert shadow(ANALYSIS, "--golden", "golden.json").code == 2
    assert rparity("check-bundle", "evidence.zip").code == 2


def test_the_list_runs_nothing_and_reads_code_as_r_does(rparity, write, r):
    write("study/a.R", 'file.create("ran")\n# lm(y ~ x)\n"t.test(x)"\nfit <- glm(y ~ x)\nkmeans(x, 2); summary(fit)')
    write("study/b.Rmd", "cor(x, y)\n```{r}\nlibrary(pROC)\nroc(y, x)\n```\n")
    run = rparity("shadow", "study", "--list")
    rows = {line.split()[0]: line.split()[1:4] for line in run.output.splitlines() if "::" in line}
    assert rows == {
        "stats::kmeans": ["1", "no", "a.R:5"],
        "pROC::roc": ["1", "yes", "b.Rmd:4"],
        "stats::glm": ["1", "yes", "a.R:4"],
    }
    assert run.code == 0 and not list(Path().rglob("ran"))
    write("study/c.R", "glm(y ~")
    run = rparity("shadow", "study", "--list")
    assert run.code == 2 and "c.R" in run.output
