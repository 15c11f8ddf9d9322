"""A user's own script, run as its author left it in an R of its own, and what R was seen to read and load."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import pandas as pd

from rbridge.environment import BRIDGE, interpreter, site_variables
from rbridge.errors import BridgeError, RCrash, RTimeout, RUnavailable, failure_in
from rbridge.scratch import exchange
from rbridge.session import DEFAULT_TIMEOUT
from rbridge.values import RValue, decode, encode, named_list
from rbridge.wire import Wire, pack, unpack

DOCUMENTS = (".rmd", ".qmd")
_NO_PACKAGE = re.compile(r"""there is no package called [‘'"`]([\w.]+)|package [‘'"`]([\w.]+). (?:is )?required""")  # noqa: RUF001


@dataclass(frozen=True)
class Script:
    """Where and how R code runs.

    R starts in `root`, and reads the .Rprofile there. The code runs in `folder`, and takes `path` for its file.
    `quantities` are R expressions by name, evaluated after it. Without them, the result is its last value.
    `rscript` is the site's own Rscript, to use in place of rpy2. `calls` is the plan that calls.R follows, if the
    script's calls are to be recorded; it then has no last value.
    """

    path: Path
    root: Path
    folder: Path
    quantities: Mapping[str, str] = field(default_factory=dict)
    seed: int | None = None
    rscript: Path | None = None
    timeout: float = DEFAULT_TIMEOUT
    calls: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class FileRead:
    """`sourced` says that it was run as code, and `relative` that R was given a relative path.

    One that is not `unchanged` was written to after it had been read.
    """

    path: Path
    sourced: bool
    relative: bool
    unchanged: bool


@dataclass(frozen=True)
class ScriptRun:
    """The `value`, or the `error` in its place, and what was observed in either event.

    `versions` has R's and that of each namespace that was loaded. `settings` are its contrasts and collation.
    `outside` describes the sources of data that are no files, and `private_data` names the packages that have data and
    came from no public repository. `functions` is the code of the functions that were left in the workspace.
    `calls` are the recorded calls, in the bytes of rbridge.wire.
    """

    value: RValue
    error: BridgeError | None
    warnings: tuple[str, ...]
    log: str
    files: tuple[FileRead, ...]
    versions: dict[str, str]
    settings: dict[str, str]
    outside: tuple[str, ...]
    private_data: tuple[str, ...]
    functions: str
    calls: bytes = b""


def run_script(script: Script, code: str, data: pd.DataFrame | None = None) -> ScriptRun:
    """Run `code`, which is R or, by the ending of the script's name, R Markdown or Quarto. It sees `data`, if given."""
    profile = script.root / ".Rprofile"
    command, variables, how_to_add = _host("script.R", script.rscript, own_profile=profile.is_file())
    fields = {
        "code": code,
        "data": data,
        "document": script.path.suffix.lower() in DOCUMENTS,
        "script": script.path.as_posix(),
        "folder": script.folder.as_posix(),
        "profile": profile.name if profile.is_file() else None,
        "quantities": script.quantities,
        "seed": script.seed,
        "calls": script.calls,
    }
    wire, output = _ask(command, variables, fields, script.timeout, script.root)
    calls = b""
    if script.calls is not None:
        names = wire["attributes"]["names"]["data"]
        calls = pack(wire["data"].pop(place := names.index("calls")))
        del names[place]
    reply = cast("dict[str, Any]", decode(wire))

    def texts(key: str) -> tuple[str, ...]:
        return tuple(reply[key].values.tolist())

    error = failure_in(reply)
    # require() only warns, and the error comes when a function of the package is called.
    found = (name for names in _NO_PACKAGE.findall("\n".join([str(error), *texts("warnings")])) for name in names)
    if error and (missing := list(dict.fromkeys(filter(None, found)))):
        error = RUnavailable(f"R lacks the package {', '.join(missing)}. {how_to_add(missing)}\n{error}")
    versions = dict(sorted(zip(reply["versions"].names[0], texts("versions"), strict=True)))
    return ScriptRun(
        reply.get("value"),
        error,
        tuple(dict.fromkeys(texts("warnings"))),
        output,
        tuple(map(_file_read, reply["files"].values())),
        {"R": texts("version")[0]} | versions | ({} if script.rscript else {"rpy2": texts("rpy2")[0]}),
        {name: value.values[0] for name, value in reply["settings"].items()},
        texts("outside"),
        texts("private_data"),
        "\n".join(texts("functions")),
        calls,
    )


def survey_code(code: Mapping[str, str], plan: Mapping[str, Any], rscript: Path | None, timeout: float) -> RValue:
    """What survey.R finds in the `code` of some files, by their names. None of it is run."""
    command, variables, _ = _host("survey.R", rscript, own_profile=False)
    documents = ["", *(name for name in code if name.lower().endswith(DOCUMENTS))]
    return decode(_ask(command, variables, {"code": code, "documents": documents, "plan": plan}, timeout, BRIDGE)[0])


def _ask(
    command: list[str | Path], variables: dict[str, str], fields: Mapping[str, object], timeout: float, folder: Path
) -> tuple[Wire, str]:
    """R's reply, and what it printed."""
    request = pack(named_list(**{name: encode(value, name) for name, value in fields.items()}))
    done = exchange(command, request, variables, timeout=timeout, folder=folder)
    if done.status is None:
        raise RTimeout.after(timeout)
    if done.status or done.reply is None:
        raise RCrash.at(done.status, done.output)
    return unpack(done.reply), done.output


def _host(
    name: str, rscript: Path | None, *, own_profile: bool
) -> tuple[list[str | Path], dict[str, str], Callable[[list[str]], str]]:
    """The command, its environment, and a function that says how to add packages to this R."""
    driver = BRIDGE / name

    def in_that_r(packages: list[str]) -> str:
        names = ", ".join(f'"{name}"' for name in packages)
        return f"Add it in that R with install.packages(c({names})), or with renv::restore() in a renv project."

    def with_setup(packages: list[str]) -> str:
        added = " ".join(f"--add {name}" for name in packages)
        return f"Add it with `rparity setup-r {added}`, or use your own R with --rscript. See also `rparity doctor`."

    if rscript is None:
        r = interpreter()
        r.check()
        return r.command(driver), r.variables, with_setup if r.managed else in_that_r
    if (program := shutil.which(os.fspath(rscript.expanduser()))) is None:
        raise RUnavailable(f"There is no Rscript at {rscript}. Give the path of the program, such as R/bin/Rscript.")
    path = Path(program).absolute()
    # script.R runs a project's profile itself, to see which files that reads.
    options = ["--no-init-file"] if own_profile else []
    return [path, *options, driver], site_variables(path) | {"RENV_CONFIG_SYNCHRONIZED_CHECK": "FALSE"}, in_that_r


def _file_read(found: dict[str, Any]) -> FileRead:
    path, how, relative, unchanged = (found[key].values[0] for key in ("path", "how", "relative", "unchanged"))
    return FileRead(Path(path), how == "code", bool(relative), bool(unchanged))
