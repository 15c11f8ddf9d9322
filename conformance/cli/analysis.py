"""What the commands that analyse a file of patients share."""

from __future__ import annotations

import re
import shlex
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from conformance.cli.options import table_reader

if TYPE_CHECKING:
    import pandas as pd


def read_file(context: typer.Context, path: Path) -> pd.DataFrame:
    """The table, read with the command's options for that."""
    from pyimpl.reports.parts import collected_notes

    # These warnings are about any column. One that is used gets an error of its own.
    with collected_notes():
        return table_reader(context)(path).reset_index(drop=True)


def check_folder(out: Path, inputs: Collection[Path], outputs: Collection[str]) -> None:
    """Before the resampling, which may be long. `outputs` are the names of files that will be written."""
    from pyimpl import InputError
    from pyimpl.core.files import check_writable

    check_writable(out)
    for file in inputs:
        if any((out / name).exists() and (out / name).samefile(file) for name in outputs):
            raise InputError(f"The results would overwrite {file}. Choose another --out.")


def as_options(context: typer.Context, message: str) -> str:
    """The library's messages name its keywords, which here are options."""
    flags = {str(param.name): param.opts[0] for param in context.command.params if param.opts[0].startswith("--")}
    names = "|".join(flags.keys() - {"outcome", "risk", "time"})
    message = message.replace('Pass nan_policy="omit"', "Add --drop-missing")
    message = re.sub(rf"\b({names})=(?=([\w'\"])?)", lambda found: flags[found[1]] + " " * bool(found[2]), message)
    return re.sub(rf"^({names})(?= must| has)", lambda found: flags[found[1]], message)


def provenance(context: typer.Context, seed: int | None, table: pd.DataFrame) -> dict[str, str]:
    """The command that gives these numbers again, with the options that were set and the seed; and files' hashes."""
    from conformance.data import sha256
    from pyimpl.io.tables import NOTE

    values, words, hashes = context.params | {"seed": seed}, ["rparity", str(context.info_name)], {}
    for param in context.command.params:
        flag, value = param.opts[0], values[str(param.name)]
        if not flag.startswith("--"):
            file = Path(str(value))
            words.append(file.name)
            hashes[f"SHA-256 of {file.name}"] = sha256(file.read_bytes())
        elif flag != "--out" and value != param.default:
            for item in value if isinstance(value, list | tuple) else [value]:
                words += [flag] if item is True else [flag, str(item)]
    return {"Command": shlex.join(words)} | ({"Reading": table.attrs[NOTE]} if NOTE in table.attrs else {}) | hashes
