"""The pages that only the site has: the READMEs, and the API reference. MkDocs loads this file as a hook."""

import ast
import dataclasses
import inspect
import re
import textwrap
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

import pyimpl

_EXAMPLE = re.compile(r"^>>> .*?(?=\n\n|\Z)", re.M | re.S)
_CODE_OR_MARKUP = re.compile(r"^```.*?^```|^    .*?$|``.*?``|`.*?`|([*<\[\\])", re.M | re.S)
_WIDTH = 80
_SUBJECTS = {name: module for name in pyimpl.SUBJECTS if (module := import_module(f"pyimpl.{name}")).__all__}


def on_config(config: MkDocsConfig) -> None:
    config["nav"].append({"API reference": ["api.md", *(f"api/{subject}.md" for subject in _SUBJECTS)]})


def on_files(files: Files, config: MkDocsConfig) -> Files:
    pages = {
        "index.md": _from_readme("README.md"),
        "README.zh.md": _from_readme("README.zh.md"),
        "api.md": "\n".join(_index()),
        **{f"api/{subject}.md": "\n\n".join(_subject(subject)) for subject in _SUBJECTS},
    }
    for name, content in pages.items():
        files.append(File.generated(config, name, content=content))
    return files


def _from_readme(name: str) -> str:
    text = (Path(__file__).parents[1] / name).read_text(encoding="utf-8")
    return text.replace("](docs/", "](").replace("](README.md", "](index.md")


def _title(subject: str) -> str:
    return subject.replace("_", " ").capitalize()


def _names(subject: str) -> list[str]:
    """Functions before classes, most of which are their results."""
    return sorted(_SUBJECTS[subject].__all__, key=lambda name: (name[0].isupper(), name))


def _index() -> Iterator[str]:
    yield "# All names\n"
    yield "Each is available from `pyimpl`. In a signature, a `Column` has one value per row, and `Floats` is an array."
    yield "The [rules for input](inputs.md) hold for all.\n"
    yield "| Subject | Names |\n|---|---|"
    for subject in _SUBJECTS:
        links = ", ".join(f"[`{name}`](api/{subject}.md#{name})" for name in _names(subject))
        yield f"| [{_title(subject)}](api/{subject}.md) | {links} |"


def _subject(subject: str) -> Iterator[str]:
    yield from (f"# {_title(subject)}", _prose(_SUBJECTS[subject]))
    for name in _names(subject):
        item = getattr(pyimpl, name)
        yield f"## `{name}` {{#{name}}}"
        yield from _class(item) if inspect.isclass(item) else (_python(_signature(name, item)), _prose(item))


def _class(item: type) -> Iterator[str]:
    ours = [parent for parent in reversed(item.__mro__) if parent.__module__.startswith("pyimpl")]
    statements = [node for parent in ours for node in _definition(parent).body]
    fields = {ast.unparse(node.target): ast.unparse(node) for node in statements if isinstance(node, ast.AnnAssign)}
    methods = {node.name for node in statements if isinstance(node, ast.FunctionDef)}
    made_by_hand = "__init__" in methods and not dataclasses.is_dataclass(item)
    head = _signature(item.__name__, inspect.getattr_static(item, "__init__")) if made_by_hand else item.__name__
    outline, explained = [line for name, line in fields.items() if name[0] != "_"], []
    for name in sorted(name for name in methods if name[0] != "_" or name == "__getitem__"):
        member = inspect.getattr_static(item, name)
        getter = getattr(member, "fget", None) or getattr(member, "func", None)
        function = getter or getattr(item, name)
        signature = _signature(name, function, called=not getter)
        if function.__doc__:
            explained += ['<div class="member" markdown>', _python(f".{signature}"), _prose(function), "</div>"]
        else:
            outline.append(signature)
    yield _python("\n".join([f"class {head}", *(textwrap.indent(line, "    ") for line in outline)]))
    yield from (_prose(item), *explained)


def _definition(item: Any) -> Any:
    """From the source, where annotations have the names that their author gave them."""
    return ast.parse(textwrap.dedent(inspect.getsource(item))).body[0]


def _signature(name: str, function: Any, *, called: bool = True) -> str:
    node = _definition(function)
    returns = ast.unparse(node.returns)
    if not called:
        return f"{name}: {returns}"
    arguments = node.args.posonlyargs + node.args.args + node.args.kwonlyargs
    defaults = [None] * (len(arguments) - len(node.args.defaults + node.args.kw_defaults))
    parts = [
        ast.unparse(argument) + (f" = {ast.unparse(default)}" if default else "")
        for argument, default in zip(arguments, defaults + node.args.defaults + node.args.kw_defaults, strict=True)
    ]
    if node.args.vararg or node.args.kwonlyargs:
        rest = ast.unparse(node.args.vararg) if node.args.vararg else ""
        parts.insert(len(parts) - len(node.args.kwonlyargs), f"*{rest}")
    parts += [f"**{ast.unparse(node.args.kwarg)}"] if node.args.kwarg else []
    parts = [part for part in parts if part not in ("self", "cls")]
    end = ")" if returns == "None" else f") -> {returns}"
    line = f"{name}({', '.join(parts)}{end}"
    return line if len(line) <= _WIDTH else f"{name}(\n" + "".join(f"    {part},\n" for part in parts) + end


def _python(code: str) -> str:
    return f"```python\n{code}\n```"


def _prose(item: Any) -> str:
    """A docstring, in which a formula's stars and brackets are not Markdown."""
    text = _EXAMPLE.sub(r"```pycon\n\g<0>\n```", inspect.cleandoc(item.__doc__ or ""))
    return _CODE_OR_MARKUP.sub(lambda found: f"\\{found[1]}" if found[1] else found[0], text)
