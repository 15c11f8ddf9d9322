"""What the commands that analyse a file of patients share."""

from __future__ import annotations

import shlex
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from conformance.cli.options import table_reader

if TYPE_CHECKING:
    import pandas as pd

# The library's options that have another name here.
_FLAG_OF = {"nan_policy": "drop_missing", "n_jobs": "jobs", "step": "method", "steps": "method"}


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


@contextmanager
def naming_flags(context: typer.Context) -> Iterator[None]:
    """An error about one of the library's options gets a note, with the flag that sets it here and what that does."""
    from pyimpl import InputError

    try:
        yield
    except InputError as error:
        name = _FLAG_OF.get(str(error.option), error.option)
        for param in context.command.params:
            if param.name == name and param.opts[0].startswith("--"):
                given = context.params[param.name] not in (param.default, (), [])
                usage = f"Check {param.opts[0]}" if given else f"Add {param.opts[0]} {param.metavar or ''}".rstrip()
                error.add_note(f"{usage}: {getattr(param, 'help', '')}")
        raise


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
        elif flag not in ("--out", "--jobs") and value != param.default:
            for item in value if isinstance(value, list | tuple) else [value]:
                words += [flag] if item is True else [flag, str(item)]
    return {"Command": shlex.join(words)} | ({"Reading": table.attrs[NOTE]} if NOTE in table.attrs else {}) | hashes
