"""The READMEs as the site's first pages. MkDocs loads this file as a hook."""

from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for page, name in {"index.md": "README.md", "README.zh.md": "README.zh.md"}.items():
        text = (Path(__file__).parents[1] / name).read_text(encoding="utf-8")
        text = text.replace("](docs/", "](").replace("](README.md", "](index.md")
        files.append(File.generated(config, page, content=text))
    return files
