"""Builds the site: `python -m docs.build`.

The pages are copied to build/manual with the output of their examples, and Zensical makes site/ from those.
"""

import shutil
import subprocess
import sys
from collections.abc import Sequence
from importlib.metadata import distributions
from pathlib import Path

import joblib

from docs.examples import PAGES, ROOT, Block, blocks
from docs.outputs import Shown, outputs, with_outputs

STAGE = ROOT / "build" / "manual"
CACHE = ROOT / "build" / "outputs"
# What can change an example's output, apart from its page and the libraries.
SOURCES = ["pyimpl/**/*.py", "conformance/**/*.py", "fixtures/**/*.csv", "docs/examples.py", "docs/outputs.py"]


def cached_outputs(pages: Sequence[Sequence[Block]]) -> list[list[list[Shown]]]:
    """A page's examples run again only if they, the source or a library's version changed."""
    sources = [path.read_bytes() for pattern in SOURCES for path in sorted(ROOT.glob(pattern))]
    versions = sorted(f"{package.name} {package.version}" for package in distributions())
    folder = CACHE / joblib.hash([sources, versions])
    for earlier in set(CACHE.glob("*")) - {folder}:
        shutil.rmtree(earlier)
    run = joblib.Memory(folder, verbose=0).cache(outputs)
    return list(joblib.Parallel(n_jobs=-1, batch_size=1)(joblib.delayed(run)(examples) for examples in pages))


def stage() -> None:
    shutil.rmtree(STAGE, ignore_errors=True)
    shutil.copytree(ROOT / "docs", STAGE, ignore=shutil.ignore_patterns("*.py", "*.toml", "__pycache__"))
    (STAGE / "figures").mkdir()
    pages = dict(map(_page, PAGES.values()))
    for (name, page), shown in zip(pages.items(), cached_outputs(list(map(blocks, pages.values()))), strict=True):
        text, figures = with_outputs(name, page, shown)
        for path, content in {f"{name}.md": text, **figures}.items():
            (STAGE / path).write_text(content, "utf-8")


def _page(path: Path) -> tuple[str, str]:
    """A page's name and text in the site, where the READMEs lie beside the other pages."""
    text = path.read_text("utf-8")
    if path.parent == ROOT:
        text = text.replace("](docs/", "](").replace("](README.md", "](index.md")
    return "index" if path.stem == "README" else path.stem, text


if __name__ == "__main__":
    stage()
    sys.exit(subprocess.run([sys.executable, "-m", "zensical", "build", "--clean", "--strict"], cwd=ROOT).returncode)
