"""Every example in the manual runs and prints what the page says, and the pages made from the cases are current.

docs/contributing.md says how each kind of block is read.
"""

import re
import tomllib
from dataclasses import replace
from itertools import zip_longest

import pytest
import yaml

import pyimpl as rp
from conformance.case import Evidence
from conformance.catalogue import GOLDENS, builtin_cases
from conformance.runner import run_case
from docs import case_pages
from docs.examples import PAGES, ROOT, ExampleError, blocks, commands, run_page
from docs.functions import functions, without_adapted
from docs.outputs import outputs, with_outputs

# A page that works on the files of another.
CONTINUES = {"ci.md": "migration.md"}

FIGURE = re.compile(r"-?\d+\.\d+(?:e-?\d+)?")


def words(output):
    """Without the layout, and without digits of agreement that are rounding error."""
    return " ".join(re.sub(r"─+|\b1[0-6]\.\d\b", "", output).split())


def check_page(examples):
    output = ""
    for block, steps in zip(examples, run_page(examples), strict=True):
        if block.file:
            continue
        if block.kind == "python":
            output += "".join(step.printed for step in steps)
            check_figures(" ".join(re.findall(r"^print\(.*  # (.*)", block.text, re.M)), output)
        elif block.kind == "printed":
            check_figures(block.text, output)
        else:
            for (_, shown), step in zip(commands(block), steps, strict=True):
                assert words(shown) in words(step.printed), step.printed


def check_figures(claim, output):
    printed = [float(figure) for figure in FIGURE.findall(output)]
    for figure in FIGURE.findall(claim):
        margin = 0.501 * 10.0 ** -len(figure.partition(".")[2])
        assert any(abs(float(figure) - value) <= margin for value in printed), f"{figure} is not in:\n{output}"


def pages_with_examples():
    for name, path in PAGES.items():
        if examples := blocks(path.read_text("utf-8")):
            live = any(block.needs_r for block in examples)
            yield pytest.param(name, examples, id=name, marks=[pytest.mark.live] * live)


@pytest.mark.parametrize(("page", "examples"), list(pages_with_examples()))
def test_examples_run(page, examples, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    if page in CONTINUES:
        earlier = blocks(PAGES[CONTINUES[page]].read_text("utf-8"))
        check_page([block for block in earlier if block.file or block.kind == "python"])
    check_page(examples)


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
    with pytest.raises((AssertionError, ExampleError)):
        check_page(blocks(page))


def in_the_site(page):
    return with_outputs("page", page, outputs(blocks(page)))


def test_output_follows_the_statement_that_gave_it():
    text, _ = in_the_site("Before.\n\n```python\nx = 2\nprint(x * 21)  # why\n\n[x, '```']\ny = x\n```\n\nAfter.\n")
    assert text.split("\n\n") == [
        "Before.",
        "```python\nx = 2\nprint(x * 21)  # why\n```",
        "````{.text .output .no-copy}\n42\n````",
        "```python\n[x, '```']\n```",
        "````{.text .output .no-copy}\n[2, '```']\n````",
        "```python\ny = x\n```",
        "After.\n",
    ]


def test_a_figure_follows_the_last_statement_that_drew_on_it():
    code = "import matplotlib.pyplot as plt\nax = plt.gca()\nplt.figure()\nax.set_xlabel('Age')\nplt.ylabel('Risk')"
    text, figures = in_the_site(f"<!-- thumbnails -->\n\n### A `curve`, drawn\n\n```python\n{code}\nx = 1\n```\n")
    assert re.findall(r'(.*)\n```\n\n<div class="figures">.* alt="(.*)"', text) == [
        ("ax.set_xlabel('Age')", "Age"),
        ("plt.ylabel('Risk')", "Risk"),
    ]
    assert list(figures) == ["figures/page-1.svg", "figures/page-2.svg"]
    assert "<!-- Risk -->" in figures["figures/page-2.svg"]
    assert '<a href="#a-curve-drawn"><img src="figures/page-1.svg"' in text
    assert ".output" not in text


def test_the_site_shows_our_warnings_and_the_output_of_commands():
    fit = "import pyimpl as rp\nfit = rp.logistic('I(status == 2) ~ chol', rp.load_dataset('pbc'))"
    text, _ = in_the_site(f"```python\n{fit}\n```\n\n```sh\necho $((6 * \\\n  7))\n```\n")
    assert re.search(r"^\w+Warning: .*134", text, re.M)
    assert "\n42\n" in text


def test_the_site_runs_nothing_that_may_need_r():
    page = "```python\nRSession()\n```\n\n```sh\nfalse\n```\n\n```python\n6 * 7\n```\n"
    assert in_the_site(page)[0] == page + "\n````{.text .output .no-copy}\n42\n````\n"


def test_every_page_is_in_the_site_s_navigation():
    listed = re.findall(r"[\w./-]+\.md", str(yaml.safe_load((ROOT / "mkdocs.yml").read_text("utf-8"))["nav"]))
    pages = {path.relative_to(ROOT / "docs").as_posix() for path in (ROOT / "docs").rglob("*.md")}
    assert sorted(listed) == sorted(pages | {"index.md", "README.zh.md"})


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


def test_the_pages_from_the_cases_are_current(run_builtin_case, monkeypatch):
    monkeypatch.setattr(case_pages, "run_case", run_builtin_case)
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
    package, transcription = (case_pages.pages([one]) for one in (result, ours))
    assert "### `survival::coxph`" in package[ROOT / "docs/cases.md"]
    assert "[`coxph`](cases.md#survivalcoxph)" in package[ROOT / "docs/r-to-python.md"]
    agreement, _, other = transcription[ROOT / "docs/cases.md"].partition("## Other evidence")
    assert "survival::coxph" not in agreement
    assert "| our R transcription | `fit = rp.cox(" in other
    assert re.search(r"^\| `coxph` \|.*\| - \| - \| yes \|$", transcription[ROOT / "docs/r-to-python.md"], re.M)


def test_a_listed_call_gives_way_to_an_adapter():
    kept = "# Calls\n\n[survival]\nunheard_of = 'a'\n"
    assert without_adapted(kept + "coxph = 'b'\n\n[pROC]\n\"ci.auc\" = ['c', 'd']\n") == kept


def test_the_table_of_calls_names_what_exists():
    python = " ".join(call for function in functions().values() for call in function.python)
    assert {name for name in re.findall(r"\brp\.(\w+)", python) if not hasattr(rp, name)} == set()


# Those that analyses call most, and that a user would not look for under our own names.
FINDABLE = """
    stdca rcorr.cens decision_curve confusionMatrix prodlim val.prob.ci.2 dca concordance.index reclassification
    performance somers2 val.surv groupkm lm cor.test p.adjust fisher.test wilcox.test shapiro.test chisq.test t.test
    kruskal.test mcnemar.test
"""


@pytest.mark.parametrize("name", FINDABLE.split())
def test_a_much_used_function_has_a_row_with_a_case(name):
    rows = re.findall(rf"^\| \[?`{re.escape(name)}`.*", (ROOT / "docs/r-to-python.md").read_text("utf-8"), re.M)
    assert rows
    assert all("(cases.md#" in row for row in rows)
