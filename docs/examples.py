"""Reads the examples on a page of the manual, and runs them. Both the tests and the site's build do so through here.

docs/contributing.md says how each kind of block is read.
"""

import ast
import os
import re
import subprocess
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from io import StringIO
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
import yaml
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from pyimpl.core.errors import RparityWarning

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in [*sorted(ROOT.glob("README*.md")), *sorted((ROOT / "docs").glob("*.md"))]}

BLOCK = re.compile(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```$|^<!-- printed -->\n\n?(.*?)(?:\n\n|\Z)', re.S | re.M)
NEEDS_R = re.compile(r"RSession|rparity (compare|doctor|fuzz|import-model|record)|--live|--rparity-record")
# These install, or run the tests themselves, so .ci/run runs them; or they time, which a test may not.
NEVER_RUN = re.compile(r"make |pip install |pytest -n auto|rparity setup-r|python -m benchmarks")


class ExampleError(Exception):
    """A block cannot be read, or one of its commands failed."""


@dataclass(frozen=True)
class Block:
    """A fenced block, or a paragraph of the kind "printed". With a `file`, it is that file's text."""

    kind: str
    file: str
    text: str

    @property
    def needs_r(self) -> bool:
        return bool(NEEDS_R.search(self.text))


@dataclass(frozen=True)
class Step:
    """A statement or a command, with what it printed, and the figures on which it was the last to draw."""

    code: str
    printed: str
    figures: list[Figure] = field(default_factory=list)


def blocks(page: str) -> list[Block]:
    if re.search(r"^\s*(```|~~~)", BLOCK.sub("", page), re.M):
        raise ExampleError("A fence is indented, unclosed or unusual.")
    return [Block("printed" if claim else kind, file, text or claim) for kind, file, text, claim in BLOCK.findall(page)]


def commands(block: Block) -> list[tuple[str, str]]:
    """Each command of a block, with the output that is shown for it."""
    match block.kind:
        case "sh":
            return [(line, "") for line in re.split(r"(?<!\\)\n", block.text.rstrip())]
        case "console":
            return re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block.text, re.M)
        case "yaml":
            steps = [step for job in yaml.safe_load(block.text)["jobs"].values() for step in job["steps"]]
            return [(step["run"], "") for step in steps if "run" in step]
    raise ExampleError(f"Nothing runs a block of the kind {block.kind!r}.")


def run_page(examples: Sequence[Block]) -> Iterator[list[Step]]:
    """The steps of each block in turn, run in the current folder. A block's figures are closed when the next starts."""
    names: dict[str, Any] = {"__name__": "example"}
    for block in examples:
        try:
            yield _run_block(block, names)
        finally:
            plt.close("all")


def _run_block(block: Block, names: dict[str, Any]) -> list[Step]:
    if block.file:
        Path(block.file).parent.mkdir(parents=True, exist_ok=True)
        Path(block.file).write_text(block.text, "utf-8")
        return []
    if block.kind == "printed":
        return []
    if block.kind == "python":
        return _run_python(block.text, names)
    return _run_commands([command for command, _ in commands(block)])


def _run_commands(lines: Sequence[str]) -> list[Step]:
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"PATH": path, "COLUMNS": "200", "GITHUB_STEP_SUMMARY": "job.md"}
    steps, status = [], 0
    for command, following in zip(lines, [*lines[1:], ""], strict=True):
        if NEVER_RUN.match(command):
            steps.append(Step(command, ""))
            continue
        done = subprocess.run(["bash", "-c", f"(exit {status}); {command}"], env=env, capture_output=True, text=True)
        status = done.returncode
        # doctor exits 1 in an R that lacks the packages from CRAN.
        excused = following == "echo $?" or (command.startswith("rparity doctor") and status == 1)
        if status and not excused:
            raise ExampleError(f"{command}\n{done.stdout}{done.stderr}")
        steps.append(Step(command, done.stdout))
    return steps


def _run_python(text: str, names: dict[str, Any]) -> list[Step]:
    lines, start = text.splitlines(), 0
    steps: list[Step] = []
    last_to_draw: dict[Figure, Step] = {}
    statements = ast.parse(text).body
    for statement in statements:
        end = len(lines) if statement is statements[-1] else statement.end_lineno or start
        with _as_at_a_prompt() as output:
            _run_statement(statement, names)
        steps.append(Step("\n".join(lines[start:end]), output.getvalue()))
        start = end
        for figure in _open_figures():
            if figure.stale or figure not in last_to_draw:
                last_to_draw[figure] = steps[-1]
            figure.stale = False
    for figure, step in last_to_draw.items():
        step.figures.append(figure)
    return steps


def _run_statement(statement: ast.stmt, names: dict[str, Any]) -> None:
    """An expression on its own shows its value, unless that is a part of a figure."""
    if not isinstance(statement, ast.Expr):
        exec(compile(ast.Module([statement], []), "<example>", "exec"), names)
        return
    value = eval(compile(ast.Expression(statement.value), "<example>", "eval"), names)
    parts = value if isinstance(value, list) else [value]
    if value is not None and not any(isinstance(part, Artist) for part in parts):
        print(repr(value))


def _open_figures() -> list[Figure]:
    """Asking for a figure makes it the current one, so the example's own choice is put back."""
    if not plt.get_fignums():
        return []
    current = plt.gcf()
    figures = [plt.figure(number) for number in plt.get_fignums()]
    plt.figure(current)
    return figures


@contextmanager
def _as_at_a_prompt() -> Iterator[StringIO]:
    """What is printed in a wide terminal, with our warnings in their places. Others keep the caller's filters."""
    with (
        redirect_stdout(StringIO()) as output,
        pd.option_context("display.width", 120, "display.max_columns", None),
        warnings.catch_warnings(),
    ):
        show_other = warnings.showwarning

        def show(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
            if issubclass(category, RparityWarning):
                print(f"{category.__name__}: {message}")
            else:
                show_other(message, category, *place, **more)

        warnings.simplefilter("always", RparityWarning)
        warnings.showwarning = show
        yield output
