"""Nothing of a patient's reaches a file, and every value is still compared."""

import base64
import json
import os
import signal
import subprocess
import sys
import time
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from conformance.data import data_hash, sha256
from conformance.golden import Golden
from conformance.inputs import Inputs
from conformance.migration.allow_list import AllowList
from conformance.sealing import WrongKey

# Each is a quantity in R, and a wrong or right answer to it in Python. `d` is a table of patients, and `i` a row.
SHAPES = [
    ("d", "d"),
    ("d[i, ]", "d.iloc[[i]]"),
    ("as.list(d[i, ])", "d.iloc[i].to_dict()"),
    ("unlist(d[i, c('code', 'level')])", "d.iloc[i][['code', 'level']].astype(float)"),
    ("d$who[i]", "d.who[i]"),
    ("toupper(d$who[i])", "d.who[i].upper()"),
    ("substr(d$who[i], 2, 8)", "d.who[i][1:8]"),
    ("paste('row', d$who[i], d$code[i])", "f'row {d.who[i]}'"),
    ("d$level[i]", "-d.level[i]"),
    ("d$code[i]", "d.code[i]"),
    ("max(d$level)", "d.level.max()"),
    ("list(mean = d$level[i], n = d$code[i])", "{'mean': d.level[i], 'n': d.code[i]}"),
    ("list(mean = mean(d$level))", "{'mean': d.level[i]}"),
    ("list(se = round(d$level[i], 6))", "{'se': round(d.level[i], 6)}"),
    ("as.Date(d$born[i])", "pd.Timestamp(d.born[i])"),
    ("setNames(d$level, d$who)", "d.set_index('who').level"),
    ("setNames(d$level, d$code)[1:3]", "d.set_index('code').level[1:4]"),
    ("list(mean = tapply(d$level, d$who, mean))", "{'mean': d.groupby('who')['level'].mean()}"),
    ("split(d$level, d$who)", "{who: [level] for who, level in zip(d.who, d.level)}"),
    ("split(d, d$code)[1:2]", "{}"),
    ("table(d$born, d$who)[1:3, 1:3]", "pd.crosstab(d.born, d.who).iloc[:3, 1:4]"),
    ("factor(d$who)[1:2]", "pd.Categorical(d.who[:2], d.who.unique())"),
    ("coef(lm(level ~ who, d[1:3, ]))", "pd.Series(d.level[:3].to_numpy(), 'who[T.' + d.who[:3] + ']')"),
    ("d$level - d$level[i]", "d.level"),
]
R_EVENTS = [
    "print(d[i, ])",
    "cat(d$who[i], '\\n')",
    "message('Row: ', d$born[i])",
    "warning('no convergence for ', d$who[i], ' at ', d$level[i])",
    "warning(d$code[i], ' rows dropped')",
    "try(stop(d$who[i]))",
]
PYTHON_EVENTS = [
    "print(d.iloc[i])",
    "warnings.warn(f'dropped row {d.iloc[i].to_dict()}')",
    "warnings.warn(d.who[i].lower())",
]
FAILURES = [
    ("stop('bad record ', paste(d[i, ], collapse = '|'))", ""),
    ("get(d$who[i])", ""),
    ("print(d); tools::pskill(Sys.getpid(), 9)", ""),
    ("out[[d$who[i]]] <- sum", ""),
    ("", "raise ValueError(d.iloc[i].to_dict())"),
    ("", "d[d.code[i]]"),
    ("", "float(d.who[i])"),
    ("", "print(d, flush=True); os._exit(1)"),
    ("", "out[d.who[i]] = object()"),
]


def marked_table(rng, rows, repeats):
    """Invented patients, each on `repeats` rows, and the texts by which they would be known."""
    who = ["".join(rng.choice(list("bcdfgjkqvwxz"), 9)).title() for _ in range(rows)]
    born = pd.to_datetime(rng.integers(-9000, 9000, rows), unit="D").strftime("%Y-%m-%d")
    table = pd.DataFrame({"who": who, "born": born, "code": rng.integers(10**8, 10**9, rows)})
    table = table.loc[table.index.repeat(repeats)].sample(frac=1, random_state=1).reset_index(drop=True)
    table["level"] = rng.uniform(100, 999, len(table)).round(9)
    marks = [*(name[1:8] for name in who), *born, *table.code.astype(str), *table.level.astype(str).str[:9]]
    return table, {mark.lower() for mark in marks}


def everything_written(*paths):
    files = [file for path in map(Path, paths) for file in (path, *path.rglob("*")) if file.is_file()]
    texts = [file.read_bytes() for file in files]
    for archive in (zipfile.ZipFile(file) for file in files if file.suffix == ".zip"):
        texts += map(archive.read, archive.namelist())
    return b"".join(texts).decode(errors="replace").lower()


@settings(max_examples=max(12, settings().max_examples // 2), phases=[Phase.generate])
@given(
    seed=st.integers(0, 2**32),
    size=st.sampled_from([(4, 1), (4, 8), (40, 1)]),
    second=st.sampled_from(["csv", "headless", "rds", "dump"]),
    shapes=st.permutations(SHAPES),
    failure=st.none() | st.sampled_from(FAILURES),
    slip=st.integers(0, 1),
)
def test_no_marked_value_is_in_any_written_file(r, tmp_path_factory, seed, size, second, shapes, failure, slip):
    """The marks are in the table that both sides get, and in a second file that each reads for itself."""
    from conformance.cli import main

    folder, rng = tmp_path_factory.mktemp("leak"), np.random.default_rng(seed)
    (first, marks), (other, more) = marked_table(rng, *size), marked_table(rng, *size)
    first.to_csv(folder / "first.csv", index=False)
    other.to_csv(folder / "other.csv", index=False, header=second != "headless")
    r.run("setwd(folder); saveRDS(e, 'other.rds'); dump('e', 'other.R')", {"e": other, "folder": str(folder)})
    names = ["who", "born", "code", "level"]
    r_reads = {
        "csv": "e <- read.csv(paste0('other', '.csv'))",
        "headless": f"e <- read.csv('other.csv', FALSE, col.names = c{tuple(names)})",
        "rds": "e <- readRDS('other.rds')",
        "dump": "source('other.R')",
    }
    python_reads = f"e = pd.read_csv('other.csv', names={names if second == 'headless' else None})"
    r_lines = [r_reads[second], "out <- list(); i <- 2"]
    python_lines = [python_reads, f"out = {{}}; i = {1 + slip}"]
    for place, (in_r, in_python) in enumerate(shapes):
        table = "e" if place % 2 else "data"
        r_lines += [f"d <- {table}; out$q{place} <- {in_r}", R_EVENTS[place % len(R_EVENTS)]]
        python_lines += [f"d = {table}; out['q{place}'] = {in_python}", PYTHON_EVENTS[place % len(PYTHON_EVENTS)]]
    r_failure, python_failure = failure or ("", "")
    (folder / "analysis.R").write_text("\n".join([*r_lines, r_failure, "out"]))
    body = "\n    ".join([*python_lines, python_failure, "return out"])
    (folder / "port.py").write_text(f"import os, warnings, pandas as pd\ndef main(data):\n    {body}\n")

    command = "rparity compare analysis.R port.py --data first.csv --golden golden.json --bundle bundle.zip"
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for out in ("recorded", "replayed")[: 1 if failure else 2]:
            patch.setattr("sys.argv", [*command.split(), "--out", out])
            with pytest.raises(SystemExit) as stop:
                main()
            assert stop.value.code == (2 if failure else 1)
            assert failure or len(json.loads(Path(out, "report.json").read_bytes())["cases"][0]["quantities"]) > 30
            written = everything_written("golden.json", "bundle.zip", out)
            assert [mark for mark in marks | more if mark in written] == []


@pytest.mark.parametrize("key", [(), ("--key", "who"), ("--key", "code")])
@pytest.mark.parametrize("rows", [1, 40])
def test_diff_writes_no_marked_value(rparity, key, rows):
    (first, marks), (other, more) = (marked_table(np.random.default_rng(seed), rows, 1) for seed in (1, 2))
    first.rename(columns={"level": "mean"}).to_csv("first.csv", index=False)
    changed = pd.concat([first.assign(level=other.level, born=other.born), other.head(2)])
    changed.rename(columns={"level": "mean"}).to_csv("other.csv", index=False)
    run = rparity("diff", "first.csv", "other.csv", *key)
    assert run.code == 1 and any(mark in run.output.lower() for mark in more)
    assert [mark for mark in marks | more if mark in everything_written(run.folder)] == []


def test_a_folder_of_cases_writes_no_marked_value(rparity, write, r):
    table, marks = marked_table(np.random.default_rng(1), 8, 1)
    code = """
        import pandas as pd
        from conformance.case import case
        from conformance.data import Data

        @case(requirement="Ours", data=Data("ours", lambda: pd.read_csv("patients.csv")),
              r="warning(data$who[1]); list(first = as.list(data[1, ]))")
        def first(data):
            "The first patient."
            return {"first": data.iloc[1].to_dict()}
    """
    write("mine/listing.py", code)
    table.to_csv("patients.csv", index=False)
    assert [rparity(command, "--cases", "mine").code for command in ("record", "verify")] == [0, 1]
    assert [mark for mark in marks if mark in everything_written("mine/goldens", "rparity-report")] == []


def test_statistics_are_shown_and_a_row_is_given_by_its_position(compare, monkeypatch):
    code = "list(mean_y = tapply(data$y, data$arm, mean), twice = setNames(2 * data$y, data$name))"
    body = """
        twice = 2 * data.set_index("name").y
        twice.iloc[7] += 1
        return {"mean_y": data.groupby("arm").y.mean() + 1, "twice": twice}
    """
    run = compare(code, body, "--golden", "golden.json")
    means, twice = run.case["quantities"]
    assert means["element"] in ("[Active]", "[Placebo]") and means["actual"] == pytest.approx(means["expected"] + 1)
    assert (twice["element"], twice["actual"], twice["withheld"], twice["n_outside"]) == ("[8]", None, "values", 1)
    assert "twice[Surname007]" in run.output
    public = compare(code, body, "--golden", "golden.json", settings='[public]\ntwice = "They are invented."')
    assert "Surname007" in public.views["report.html"] and "They are invented." in public.views["report.html"]
    monkeypatch.setenv("CI", "true")
    assert "Surname" not in compare(code, body, "--golden", "golden.json").output


def test_a_baseline_that_kept_its_rows_hands_on_no_name(compare):
    arguments = "split(data$y, data$name)[1:2]", "return dict(zip(data.name[:2], data.y))", "--golden", "golden.json"
    Path("old.json").write_text(json.dumps(compare(*arguments, "--keep-rows").record))
    run = compare(*arguments, "--baseline", "old.json")
    assert run.code == 0 and "Surname" in Path("old.json").read_text()
    assert "surname" not in everything_written(run.folder)


def test_rows_are_kept_on_request(compare, cohort):
    run = compare(
        "list(y = data$y, who = data$name[8])",
        "return {'y': data.y, 'who': 'no one'}",
        "--golden",
        "golden.json",
        "--keep-rows",
    )
    assert json.loads(Path("golden.json").read_text())["values"]["y"]["numbers"] == cohort.y.tolist()
    assert "Surname007" in run.views["report.html"]


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("glm.fit: algorithm did not converge", "glm.fit: algorithm did not converge"),
        ("could not convert string to float: 'Ada Young'", "could not convert string to float: <withheld>"),
        ("bad row 1 Placebo Zq Long", "bad row <withheld>"),
        ("R error at line 12: no value for 1974-02-23", "R error at line 12: no value for <withheld>"),
        ("3 observations deleted due to missingness", "3 observations deleted due to missingness"),
    ],
)
def test_a_message_keeps_its_common_words_unless_a_patient_has_them(message, shown):
    table = pd.DataFrame({"name": ["Ada Young", "Bo Long", *["Cy Day"] * 5], "arm": "Placebo"})
    assert AllowList("", Inputs([table]), {}).message(message) == shown


def test_a_name_is_not_allowed_for_being_like_the_code():
    allowed = AllowList("fit <- lm(y ~ age + sex, annual)  # Annual visit", Inputs(), {})
    assert [allowed.allows(text) for text in ("sexf", "age:sexMale", "Agee", "Ann")] == [True, True, False, False]
    assert [allowed.allows_line(f'[1] "{text}"') for text in ("Annual visit", "Ann", "1 Male 7")] == [
        True,
        False,
        False,
    ]


def test_the_seal_opens_with_the_inputs_and_with_nothing_that_is_published(compare, cohort):
    compare("list(y = data$y)", "return {'y': data.y}", "--golden", "golden.json")
    golden, files = Golden.read(Path("golden.json")), [Path(name).read_bytes() for name in ("cohort.csv", "analysis.R")]
    assert (golden.values, golden.data_sha256) == ({}, data_hash(cohort))
    assert not any(np.float64(value).tobytes() in base64.b64decode(golden.seal.content) for value in cohort.y)
    bound_to = Golden(**vars(golden) | {"seal": None}).text().encode()
    for digest in (golden.data_sha256, golden.code_sha256, sha256(files[0])):
        for published in (digest.encode(), bytes.fromhex(digest)):
            with pytest.raises(WrongKey):
                golden.seal.opened([published, files[1]], bound_to, None)


def test_a_golden_with_another_version_written_in_does_not_open(compare):
    arguments = "list(y = data$y)", "return {'y': data.y}", "--golden", "golden.json"
    compare(*arguments)
    golden = Golden.read(Path("golden.json"))
    Golden(**vars(golden) | {"versions": {"R": "9.9"}}).write(Path("golden.json"))
    run = compare(*arguments)
    assert run.code == 2 and "does not open" in run.output


def test_one_wrong_value_is_found_in_replay_under_a_wide_tolerance(compare, no_r):
    options = {"settings": '[tolerances]\ny = { rtol = 0.01, reason = "Noise." }'}
    assert compare("list(y = data$y)", "return {'y': data.y * 1.005}", "--golden", "golden.json", **options).code == 0
    no_r()
    body = "return {'y': data.y.mask(data.index == 17, data.y * 1.02)}"
    run = compare("list(y = data$y)", body, "--golden", "golden.json", **options)
    assert (run.code, run.case["quantities"][0]["element"]) == (1, "[18]")


def test_data_that_are_in_no_file_need_a_secret(rparity, write, r, monkeypatch):
    write("analysis.R", "address <- url('http://localhost:1/never-opened'); close(address); list(x = 1.5)")
    write("port.py", "def main(): return {'x': 1.5}")
    arguments = "compare", "analysis.R", "port.py", "--golden", "golden.json"
    refused = rparity(*arguments)
    assert (refused.code, Path("golden.json").exists()) == (2, False) and "RPARITY_SECRET" in refused.output
    for secret, code in (("ours", 0), ("ours", 0), ("theirs", 2), ("", 2)):
        monkeypatch.setenv("RPARITY_SECRET", secret)
        assert rparity(*arguments).code == code


HANGS = {
    "R": ("write.csv(data, tempfile()); system('sleep 600', wait = FALSE); file.create('started'); repeat {}", ""),
    "port": (
        "list(n = 1)",
        "data.to_csv(tempfile.mkstemp()[1]); subprocess.Popen(['sleep', '600'], start_new_session=True); "
        "open('started', 'w').close(); time.sleep(600)",
    ),
}


@pytest.mark.parametrize(("side", "kill"), [("R", os.kill), ("port", os.killpg)], ids=["R", "port"])
def test_a_killed_run_leaves_no_process_and_no_copy_of_the_data(write, cohort, r, tmp_path, side, kill):
    write("analysis.R", HANGS[side][0])
    write("port.py", f"import subprocess, tempfile, time\ndef main(data):\n    {HANGS[side][1]}")
    (temporary := tmp_path / "temporary").mkdir()
    command = [sys.executable, "-m", "conformance", "compare", "analysis.R", "port.py", "--data", "cohort.csv"]
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(temporary)}, start_new_session=True) as run:
        while run.poll() is None and not Path("started").exists():
            time.sleep(0.05)
        assert "surname" in everything_written(temporary)
        found = psutil.process_iter(["cwd", "name"])
        started = [process for process in found if process.info["cwd"] == str(tmp_path) and process.pid != os.getpid()]
        kill(run.pid, signal.SIGKILL)
    assert len(started) >= 4, "rparity, its guard, R or the port, and what that started"
    deadline = time.monotonic() + 60
    while any(map(is_alive, started)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert (list(filter(is_alive, started)), list(temporary.iterdir())) == ([], [])


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
