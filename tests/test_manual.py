"""Every example in the manual runs and prints what the page says, and the pages made from the cases are current.

docs/contributing.md says how each kind of block is read.
"""

import os
import re
import subprocess
import sys
import tomllib
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from io import StringIO
from itertools import zip_longest
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
import yaml

from conformance.case import Evidence
from conformance.catalogue import GOLDENS, builtin_cases
from conformance.runner import run_case
from docs import case_pages

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in [*sorted(ROOT.glob("README*.md")), *sorted((ROOT / "docs").glob("*.md"))]}
# A page that works on the files of another.
CONTINUES = {"ci.md": "migration.md"}

BLOCK = re.compile(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```$|^<!-- printed -->\n\n?(.*?)(?:\n\n|\Z)', re.S | re.M)
NEEDS_R = re.compile(r"RSession|rparity (compare|doctor|fuzz|import-model|record)|--live|--rparity-record")
# These install, or run the tests themselves, so .ci/run runs them; or they time, which a test may not.
NOT_IN_A_TEST = re.compile(r"make |pip install |pytest -n auto|rparity setup-r|python -m benchmarks")
FIGURE = re.compile(r"-?\d+\.\d+(?:e-?\d+)?")


@dataclass(frozen=True)
class Block:
    kind: str
    file: str
    text: str


def blocks(page):
    found = BLOCK.findall(page)
    assert not re.search(r"^\s*(```|~~~)", BLOCK.sub("", page), re.M), "A fence is indented, unclosed or unusual."
    return [Block("printed" if claim else kind, file, text or claim) for kind, file, text, claim in found]


def commands(block):
    """Each command of a block, with the output that is shown for it."""
    text = block.text.replace("\\\n", "")
    match block.kind:
        case "sh":
            return [(line, "") for line in text.splitlines()]
        case "console":
            return [tuple(part.split("\n", 1)) for part in re.split(r"^\$ ", text, flags=re.M)[1:]]
        case "yaml":
            steps = [step for job in yaml.safe_load(text)["jobs"].values() for step in job["steps"]]
            return [(step["run"], "") for step in steps if "run" in step]
    raise AssertionError(f"No test runs a block of the kind {block.kind!r}.")


def run_commands(steps):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"PATH": path, "COLUMNS": "200", "GITHUB_STEP_SUMMARY": "job.md"}
    status = 0
    for (command, shown), (following, _) in zip(steps, [*steps[1:], ("", "")], strict=True):
        if NOT_IN_A_TEST.match(command):
            continue
        done = subprocess.run(["bash", "-c", f"(exit {status}); {command}"], env=env, capture_output=True, text=True)
        status = done.returncode
        # doctor exits 1 in an R that lacks the packages from CRAN.
        excused = following == "echo $?" or (command.startswith("rparity doctor") and status == 1)
        assert status == 0 or excused, f"{command}\n{done.stdout}{done.stderr}"
        assert words(shown) in words(done.stdout), done.stdout


def words(output):
    """Without the layout, and without digits of agreement that are rounding error."""
    return " ".join(re.sub(r"─+|\b1[0-6]\.\d\b", "", output).split())


def run_page(examples):
    names, output = {"__name__": "example"}, StringIO()
    for block in examples:
        if block.file:
            Path(block.file).parent.mkdir(parents=True, exist_ok=True)
            Path(block.file).write_text(block.text, "utf-8")
        elif block.kind == "python":
            with redirect_stdout(output):
                exec(block.text, names)
            plt.close("all")
            check_figures(" ".join(re.findall(r"^print\(.*  # (.*)", block.text, re.M)), output.getvalue())
        elif block.kind == "printed":
            check_figures(block.text, output.getvalue())
        else:
            run_commands(commands(block))


def check_figures(claim, output):
    printed = [float(figure) for figure in FIGURE.findall(output)]
    for figure in FIGURE.findall(claim):
        margin = 0.501 * 10.0 ** -len(figure.partition(".")[2])
        assert any(abs(float(figure) - value) <= margin for value in printed), f"{figure} is not in:\n{output}"


def pages_with_examples():
    for name, path in PAGES.items():
        if examples := blocks(path.read_text("utf-8")):
            live = any(NEEDS_R.search(block.text) for block in examples)
            yield pytest.param(name, examples, id=name, marks=[pytest.mark.live] * live)


@pytest.mark.filterwarnings("ignore::pyimpl.core.errors.RparityWarning")
@pytest.mark.parametrize(("page", "examples"), list(pages_with_examples()))
def test_examples_run(page, examples, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    if page in CONTINUES:
        earlier = blocks(PAGES[CONTINUES[page]].read_text("utf-8"))
        run_page([block for block in earlier if block.file or block.kind == "python"])
    run_page(examples)


@pytest.mark.parametrize(
    "page",
    [
        "```py\nprint(1)\n```",
        "```r\n1\n```",
        "```\nls\n```",
        "- item\n  ```sh\n  true\n  ```",
        "~~~sh\ntrue\n~~~",
        "```sh\nfalse\ntrue\n```",
        "```console\n$ echo one\ntwo\n```",
        "```console\n$ false\n$ echo $?\n0\n```",
        "```python\nprint(0.25)  # 0.26\n```",
        "```python\nprint(0.25)\n```\n\n<!-- printed -->\nIt is 0.4.",
    ],
)
def test_a_wrong_or_unread_example_is_noticed(page):
    with pytest.raises(AssertionError):
        run_page(blocks(page))


@pytest.mark.parametrize("page", PAGES)
def test_commands_that_set_up_name_what_exists(page):
    text = PAGES[page].read_text("utf-8")
    targets = re.search(r"^\.PHONY:(.*)", (ROOT / "Makefile").read_text(), re.M)[1].split()
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert set(re.findall(r"(?:^|`)make (\w+)(?:`| +#|$)", text, re.M)) <= set(targets)
    for what in re.findall(r"pip install ([^`\n]+)", text):
        assert re.match(r'(-e )?"?(\.|rparity\S* @ git\+)|-r ', what), "rparity is not on PyPI: give a path or a URL."
        assert {name for names in re.findall(r"\[(.*?)\]", what) for name in names.split(",")} <= set(extras)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([\w./-]+)\.(md|png)\b", PAGES[page].read_text("utf-8"))
    assert [target for target in targets if not (PAGES[page].parent / ".".join(target)).exists()] == []


def stale_lines(written, current):
    """Digits may move by one, and freely from ten up, where they are another machine's rounding error.

    Rounding error around a true 0 has 0 or 1, and another machine may hit that 0 exactly.
    """
    digits = re.compile(r"(?<=\| )\d+(?= \|)")

    def same(old, new):
        pairs = zip(digits.findall(old), digits.findall(new), strict=True)
        close = (abs(min(int(a), 10) - min(int(b), 10)) <= 1 or min(int(a), int(b)) <= 1 for a, b in pairs)
        return digits.sub("#", old) == digits.sub("#", new) and all(close)

    return [
        new for old, new in zip_longest(written.splitlines(), current.splitlines(), fillvalue="-") if not same(old, new)
    ]


def test_the_pages_from_the_cases_are_current():
    for path, current in case_pages.pages(case_pages.replay()).items():
        assert stale_lines(path.read_text("utf-8"), current)[:1] == [], f"{path.name} is stale: run `make pages`."


@pytest.mark.parametrize(
    ("current", "stale"),
    [("| a | 11 |", False), ("| a | 9 |", False), ("| a | 8 |", True), ("| b | 15 |", True), ("", True)],
)
def test_only_rounding_error_may_change_in_a_page(current, stale):
    assert bool(stale_lines("| a | 15 |", current)) == stale


def test_a_transcription_is_never_shown_as_agreement_with_a_package():
    result = run_case(next(case for case in builtin_cases() if case.id == "cox/coxph-pbc-efron"), GOLDENS)
    ours = replace(result, case=replace(result.case, evidence=Evidence.TRANSCRIPTION))
    package, transcription = (case_pages.pages([one])[ROOT / "docs/r-to-python.md"] for one in (result, ours))
    assert "### `survival::coxph`" in package
    assert "survival::coxph" not in transcription
    assert "| our R transcription | `fit = rp.cox(" in transcription.partition("## Other evidence")[2]
