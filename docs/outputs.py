"""Puts what a page's examples print and draw under their code."""

import html
import re
import sys
from collections.abc import Sequence
from contextlib import chdir
from dataclasses import dataclass
from io import StringIO
from tempfile import TemporaryDirectory
from textwrap import dedent
from unittest.mock import patch

import matplotlib
from matplotlib.figure import Figure

from docs.examples import BLOCK, Block, Step, run_page

THUMBNAILS = "<!-- thumbnails -->"


@dataclass(frozen=True)
class Picture:
    description: str
    svg: str


@dataclass(frozen=True)
class Shown:
    """Some lines of a block, and what follows them on the page."""

    code: str
    printed: str
    pictures: list[Picture]


def outputs(examples: Sequence[Block]) -> list[list[Shown]]:
    """What each block shows, from a run in an empty folder. A block that is not run shows nothing."""
    matplotlib.use("agg")
    live = any(block.needs_r for block in examples)
    # Where a page needs R, any of its commands may read what an earlier one had from R.
    chosen = [block for block in examples if block.file or (block.kind == "python" and not block.needs_r) or not live]
    with TemporaryDirectory() as folder, chdir(folder), patch.object(sys, "path", [folder, *sys.path]):
        shown = iter([_joined(steps) for steps in run_page(chosen)])
    return [next(shown) if block in chosen else [] for block in examples]


def _joined(steps: Sequence[Step]) -> list[Shown]:
    """A step that shows nothing stays with the one after it."""
    shown, waiting = [], []
    for step in steps:
        waiting.append(step.code)
        if step.printed.strip() or step.figures or step is steps[-1]:
            printed = "\n".join(line.rstrip() for line in dedent(step.printed).splitlines()).strip("\n")
            shown.append(Shown("\n".join(waiting).strip("\n"), printed, list(map(_picture, step.figures))))
            waiting = []
    return shown


def _picture(figure: Figure) -> Picture:
    svg = StringIO()
    with matplotlib.rc_context({"svg.hashsalt": "manual"}):
        figure.savefig(svg, format="svg", metadata={"Date": None})
    labels = (" against ".join(filter(None, [ax.get_ylabel(), ax.get_xlabel()])) for ax in figure.axes)
    description = " ".join("; ".join(dict.fromkeys(filter(None, labels))).split())
    return Picture(description or "The figure that this code draws", svg.getvalue())


def with_outputs(name: str, page: str, shown: Sequence[Sequence[Shown]]) -> tuple[str, dict[str, str]]:
    """The page as Markdown with its outputs, and the text of each figure that it links to, by its path."""
    figures: dict[str, str] = {}

    def image(picture: Picture) -> str:
        path = f"figures/{name}-{len(figures) + 1}.svg"
        figures[path] = picture.svg
        return f'<a href="{path}"><img src="{path}" alt="{html.escape(picture.description)}"></a>'

    def written(kind: str, part: Shown) -> str:
        text = f"```{kind}\n{part.code}\n```"
        if part.printed:
            text += f"\n\n````{{.text .output .no-copy}}\n{part.printed}\n````"
        if part.pictures:
            text += f'\n\n<div class="figures">{"".join(map(image, part.pictures))}</div>'
        return text

    def replaced(found: re.Match[str]) -> str:
        parts = next(by_block)
        if found[1] not in ("python", "sh") or not parts:
            return found[0]
        return "\n\n".join(written(found[1], part) for part in parts)

    by_block = iter(shown)
    page = BLOCK.sub(replaced, page)
    return page.replace(THUMBNAILS, _thumbnails(page)), figures


def _thumbnails(page: str) -> str:
    """The first figure under each heading of the third level, as a link to that heading."""
    links = []
    for heading, section in re.findall(r"^### (.*?)\n(.*?)(?=^##+ |\Z)", page, re.S | re.M):
        if image := re.search(r'<img src="(.+?)"', section):
            anchor = re.sub(r"[-\s]+", "-", re.sub(r"[^\w\s-]", "", heading.lower()))
            links.append(f'<a href="#{anchor}"><img src="{image[1]}" alt="">{html.escape(heading)}</a>')
    return f'<div class="thumbnails">{"".join(links)}</div>'
