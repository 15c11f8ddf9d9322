"""Scripts as their authors left them, in our R and in a site's own; and what is observed of them."""

import hashlib
import json
import os
import subprocess
from pathlib import Path

import pandas as pd
import pyreadstat
import pytest

from conformance.migration.project import working_folder
from rbridge.environment import installation, pins

MEAN = "import pandas as pd\ndef main():\n    return {'mean': pd.read_csv('data/trial.csv').x.mean()}"


@pytest.fixture
def project(write, r):
    write("data/trial.csv", "x\n1\n2\n6\n")
    write("port.py", MEAN)


SCRIPT = """
    rm(list = ls())
    here <- dirname(sub("--file=", "", grep("^--file=", commandArgs(), value = TRUE)))
    if (!require(stats)) install.packages("stats")
    install.packages("utils")
    source(file.path(here, "helpers.R"))
    trial <- read.csv(file.path("data", "trial.csv"))
    print.own <- function(x, ...) cat("Printed in its own way\\n")
    structure(1, class = "own")
    View(trial); x11(); plot(trial$x); summary(trial)
    sink(tempfile()); closeAllConnections()
    main <- function() centre <<- average(trial$x)
    if (sys.nframe() == 0) main()
    cat("All done\\n")
    quit(save = "no", status = 0)
    stop("after the end")
"""
DOCUMENT = """
    ---
    title: A trial
    params:
      file: trial.csv
    ---
    ```{r setup, include = FALSE}
    knitr::opts_chunk$set(cache = TRUE, fig.path = "figures/", warning = FALSE)
    trial <- read.csv(file.path("../data", params$file))
    ```
    It has `r (n <- nrow(trial))` rows.
    ```{r, eval = n > 100}
    stop("not run")
    ```
    ```{r}
    #| eval: false
    stop("not run")
    ```
    ```r
    stop("only shown")
    ```
    ```{r, error = TRUE}
    stop("shown in the document")
    ```
    ```{r, child = "child.Rmd"}
    ```
    ```{r}
    plot(trial$x); warning("it did not converge")
    list(mean = centre)
    ```
"""


def files_in(folder):
    return {path.as_posix() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_script_runs_as_it_is(rparity, write, project, host):
    write("study.Rproj", "")
    write("R/analysis.R", SCRIPT)
    write("R/helpers.R", "average <- mean\nif (sys.nframe() == 0) stop('only when it is run by itself')")
    before = files_in(".")
    run = rparity("compare", "R/analysis.R", "port.py", "--quantity", "mean=centre", *host)
    assert run.code == 0, run.output
    assert {name for name in files_in(".") - before if not name.startswith("rparity-report")} == set()
    assert run.case["r_quantities"] == {"mean": "centre"} and "All done" in run.case["r_log"]
    assert "Printed in its own way" in run.case["r_log"] and "Median" not in run.case["r_log"]
    versions = run.record["versions"]["r_live"]
    assert (versions["R"] == [pins().r], "rpy2" in versions) == (not host, not host)


@pytest.mark.parametrize("suffix", ["Rmd", "qmd"])
def test_a_document_runs_the_chunks_that_knitr_would(rparity, write, project, host, suffix):
    write(f"text/report.{suffix}", DOCUMENT.lstrip("\n"))
    write("text/child.Rmd", "```{r}\ncentre <- sum(trial$x) / n\n```\n")
    run = rparity("compare", f"text/report.{suffix}", "port.py", *host)
    assert run.code == 0, run.output
    assert files_in("text") == {f"text/report.{suffix}", "text/child.Rmd"}
    assert {"data/trial.csv", "text/child.Rmd"} <= {file["path"] for file in run.record["files"]}
    assert [alert["kind"] for alert in run.case["alerts"]] == ["non-convergence"]


def test_quarto_may_let_every_chunk_fail(rparity, write, project):
    write("a.qmd", "---\nexecute:\n  error: true\n---\n```{r}\nstop('shown')\nlist(mean = 3)\n```\n")
    assert rparity("compare", "a.qmd", "port.py").code == 0


@pytest.mark.parametrize(
    ("name", "code", "options", "messages"),
    [
        ("a.R", "x <- 1\nlibrary(absent)", (), ["line 2", "lacks the package absent", "setup-r --add absent"]),
        ("a.R", "require(absent)\nits_function()", (), ["lacks the package absent"]),
        ("a.R", "install.packages('absent')", (), ["lacks the package absent"]),
        ("a.R", "x <- 1\nquit(status = 3)", (), ["line 2", "quit with status 3"]),
        ("a.R", "x <- 1", ("--quantity", "mean=y"), ["in the quantity mean", "'y' not found"]),
        ("a.R", "x <- 1", ("--quantity", "mean(x)"), ["is not like"]),
        ("a.R", "x <- NULL", (), ["--quantity"]),
        ("a.R", "x <- 1", ("--rscript", "nowhere/Rscript"), ["no Rscript at"]),
        ("a.Rmd", "Text\n\n```{r}\nx <- 1\n```\n\n```{r}\nstop('no luck')\n```", (), ["line 8", "no luck"]),
    ],
)
def test_a_failure_names_its_cause(rparity, write, project, name, code, options, messages):
    run = rparity("compare", write(name, code), "port.py", *options)
    assert run.code == 2 and [message for message in messages if message not in run.output] == [], run.output


def test_a_comment_may_be_in_another_encoding_but_no_text(rparity, project):
    Path("a.R").write_bytes("# d\xe9j\xe0 vu\r\nlist(mean = 3)\r\n".encode("latin1"))
    assert rparity("compare", "a.R", "port.py").code == 0
    Path("a.R").write_bytes("\nlist(mean = 3 + ('\xe9' == 'e'))".encode("latin1"))
    assert "not UTF-8 text, at line 2" in rparity("compare", "a.R", "port.py").output


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("x <- 1", "R"),
        ("read.csv('near.csv')", "R"),
        ("read.csv('data/trial.csv')", "."),
        ("lapply(list.files('data'), print)", "."),
        ("read.csv(file.path('data', name))", "."),
        ("kind <- 'data'; write.csv(x, 'data/trial.csv')  # read.csv('data/trial.csv')", "R"),
        ("read.csv('here.csv')", "elsewhere"),
        ("figures <- 'fig/'; read.csv('data/trial.csv')", "."),
    ],
)
def test_a_script_runs_where_its_paths_lead_somewhere(write, tmp_path, code, expected):
    for name in ("study.Rproj", "data/trial.csv", "R/near.csv", "R/fig/old.png", "elsewhere/here.csv"):
        write(name, "")
    assert working_folder(tmp_path / "R/a.R", code, tmp_path / "elsewhere") == tmp_path / expected


def test_it_has_the_contrasts_and_the_collation_of_plain_r(compare, write, rscript, host):
    code = 'list(first = sort(c("B", "a"))[1], collation = Sys.getlocale("LC_COLLATE"))'
    plain = subprocess.check_output(
        [host[1] if host else installation().prefix / "bin/Rscript", "-e", f"cat(unlist({code}))"]
    )
    first, collation = plain.decode().split()
    run = compare(code, f"return {{'first': {first!r}, 'collation': {collation!r}}}", *host)
    assert run.code == 0, run.output
    assert run.case["r_settings"] == {"contrasts": "contr.treatment, contr.poly", "collation": collation}
    assert "contr.poly" in run.views["report.html"]


READS = {
    "base.csv": "read.csv(file)$x",
    "lines.csv": "as.numeric(readLines(con <- file(file))[-1])",
    "readr.csv": "readr::read_csv(file)$x",
    "fread.csv": "data.table::fread(file)$x",
    "piped.csv": "read.csv(pipe(paste('cat', shQuote(file))))$x",
    "copied.csv": "{ file.copy(file, copy <- tempfile()); read.csv(copy)$x }",
    "haven.xpt": "haven::read_xpt(file)$x",
    "haven.sav": "haven::read_sav(file)$x",
    "readxl.xlsx": "{ library(readxl); read_excel(file)$x }",
}


def test_each_file_that_r_read_is_recorded_and_makes_the_golden_stale(rparity, write, rscript, no_r):
    def save(name, values):
        table = pd.DataFrame({"x": values})
        writers = {".xpt": pyreadstat.write_xport, ".sav": pyreadstat.write_sav}
        writers |= {".csv": lambda t, to: t.to_csv(to, index=False), ".xlsx": lambda t, to: t.to_excel(to, index=False)}
        writers[Path(name).suffix](table, f"in/{name}")

    write("in/unread.csv", "x\n1\n")
    write("out.csv", "from an earlier run")
    for name in READS:
        save(name, [1.5, 2.5])
    lines = [f"file <- paste0('in/', '{name[:3]}', '{name[3:]}'); x <- c(x, {code})" for name, code in READS.items()]
    lines += ["file.exists('in/unread.csv'); readr::write_csv(data.frame(x), 'out.csv'); x <- read.csv('out.csv')$x"]
    write("analysis.R", "\n".join(["x <- NULL", *lines]))
    write("port.py", f"def main(): return {{'x': [1.5, 2.5] * {len(READS)}}}")
    arguments = "compare", "analysis.R", "port.py", "--quantity", "x", "--golden", "golden.json", "--rscript", rscript
    run = rparity(*arguments)
    assert run.code == 0, run.output
    read = {file["path"]: file["sha256"] for file in run.record["files"] if file["role"] == "data that R read"}
    assert read == {f"in/{name}": hashlib.sha256(Path("in", name).read_bytes()).hexdigest() for name in READS}
    assert {"readr", "vroom", "haven", "readxl", "data.table"} <= run.case["golden"]["versions"].keys()
    for name in READS:
        before = Path("in", name).read_bytes()
        save(name, [1.5, 2.6])
        stale = rparity(*arguments)
        assert stale.code == 2 and f"'in/{name}' has changed" in stale.output
        Path("in", name).write_bytes(before)
    Path("in/base.csv").unlink()
    assert "'in/base.csv', which is not there" in rparity(*arguments).output


def test_a_checkout_elsewhere_with_other_line_ends_replays(compare, rparity, write, tmp_path, monkeypatch, no_r):
    write("R/helpers.R", "cutoff <- 2\n")
    write("limits.csv", "high\r\n3\n")
    code = (
        "source('R/helpers.R')\nlist(n = sum(data$bili > cutoff * read.csv(file.path(getwd(), 'limits.csv'))$high))\n"
    )
    assert compare(code, "return {'n': (data.bili > 6).sum()}", "--golden", "golden.json").code == 0
    no_r()
    for name in ("R/helpers.R", "limits.csv", "analysis.R", "port.py", "cohort.csv", "golden.json"):
        write(f"clone/{name}", "").write_bytes(Path(name).read_bytes().replace(b"\r", b"").replace(b"\n", b"\r\n"))
        Path(name).unlink()
    monkeypatch.chdir(tmp_path / "clone")
    assert rparity("compare", "analysis.R", "port.py", "--data", "cohort.csv", "--golden", "golden.json").code == 0


def test_a_script_that_writes_over_its_input_is_compared_but_not_recorded(rparity, write, project):
    write("a.R", "d <- read.csv('data/trial.csv'); write.csv(d + 1, 'data/trial.csv'); list(mean = mean(d$x) + 1)")
    assert rparity("compare", "a.R", "port.py").code == 0
    assert "wrote over 'data/trial.csv'" in rparity("compare", "a.R", "port.py", "--golden", "golden.json").output


def own_package(write, name, version):
    write(f"{name}/DESCRIPTION", f"Package: {name}\nVersion: {version}\nLicense: MIT\n")
    write(f"{name}/NAMESPACE", "export(three)\n")
    write(f"{name}/R/code.R", "three <- function() 3\n")
    return name


def install(rscript, package, library):
    Path(library).mkdir(parents=True, exist_ok=True)
    subprocess.run([rscript.with_name("R"), "CMD", "INSTALL", "-l", library, package], check=True, capture_output=True)


def test_the_version_is_that_of_the_package_that_ran(rparity, write, project):
    install(installation().prefix / "bin/Rscript", own_package(write, "cmprsk", "0.0.1"), "own")
    write(
        "a.R", ".libPaths('own'); name <- 'cmprsk'; library(name, character.only = TRUE)\nlist(mean = three()) # rms::"
    )
    run = rparity("compare", "a.R", "port.py")
    versions = run.record["versions"]["r_live"]
    assert (run.code, versions["cmprsk"], "rms" in versions) == (0, ["0.0.1"], False)


def test_a_site_uses_its_renv_library_and_needs_nothing_of_ours(rparity, write, project, rscript, no_r, monkeypatch):
    monkeypatch.setenv("RENV_PATHS_ROOT", str(Path("renv-root").resolve()))
    code = "renv::init(bare = TRUE, restart = FALSE); cat('\\n', .libPaths()[1], sep = '')"
    library = subprocess.check_output([rscript, "-e", code], text=True).splitlines()[-1]
    install(rscript, own_package(write, "study", "1.2.3"), library)
    with Path(".Rprofile").open("a") as profile:
        profile.write("source('startup.R')\n")
    write("startup.R", "offset <- 0")
    write("R/a.R", "list(mean = study::three() + offset)")
    assert "setup-r --add study" in rparity("compare", "R/a.R", "port.py").output
    no_r()
    # What Windows lacks.
    for name in ("killpg", "setsid", "fork", "getpgid"):
        monkeypatch.delattr(os, name)
    run = rparity("compare", "R/a.R", "port.py", "--rscript", rscript)
    assert (run.code, run.record["versions"]["r_live"]["study"]) == (0, ["1.2.3"]), run.output
    assert {".Rprofile", "startup.R"} <= {file["path"] for file in run.record["files"]}
    write("R/a.R", "library(rms)")
    assert "renv::restore()" in rparity("compare", "R/a.R", "port.py", "--rscript", rscript).output


def test_the_record_has_the_ports_files_the_command_and_the_commit(rparity, write, project):
    write("a.R", "x <- read.csv('data/trial.csv')$x")
    write("lib/__init__.py", "")
    write("lib/centre.py", "import scipy.stats\ndef of(x): return scipy.stats.tmean(x)")
    write("unused.py", "")
    body = "importlib.import_module('lib.' + 'centre').of(pandas.read_csv('data/trial.csv').x)"
    write("port.py", f"import importlib, pandas\n# import lifelines\ndef main():\n    return {{'mean': {body}}}")
    write("settings.toml", '[quantities]\nmean = "mean(x)"')
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Start"]):
        subprocess.run([*git, *command], check=True, capture_output=True)
    run = rparity("compare", "a.R", "port.py", "--settings", "settings.toml", "--golden", "golden.json")
    record = run.record
    assert (run.code, record["command_line"]) == (
        0,
        "rparity compare a.R port.py --settings settings.toml --golden golden.json",
    )
    assert record["git"] == {
        "commit": subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip(),
        "changed": False,
    }
    assert {file["path"] for file in record["files"]} == {
        *("a.R", "port.py", "settings.toml", "data/trial.csv", "lib/__init__.py", "lib/centre.py")
    }
    assert "lifelines" not in record["versions"]["python"]
    sums = "".join(f"{file['sha256']}  {file['path']}\n" for file in record["files"])
    subprocess.run(["sha256sum", "--check"], input=sums, text=True, check=True)
    assert {key: value for key, value in run.case["golden"].items() if "sha256" in key and value} == {
        "sha256": hashlib.sha256(Path("golden.json").read_bytes()).hexdigest()
    }
    assert json.loads(Path("golden.json").read_text())["files"][0]["path"] == "data/trial.csv"
