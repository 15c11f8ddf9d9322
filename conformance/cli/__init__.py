"""The `rparity` command. Each subcommand imports its heavy libraries when it runs, so that help is quick."""

import argparse
import io
import pkgutil
import sys
import traceback
import warnings
from contextlib import suppress
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer

from conformance.cli import commands
from conformance.cli.options import REPORT
from conformance.cli.terminal import COULD_NOT_RUN, errors
from conformance.earlier_report import withdraw

# The commands that write a report of agreement, each with the option that names its folder.
_REPORTING = dict.fromkeys(("verify", "compare", "shadow", "diff", "check-bundle"), "--out") | {
    "import-model": "--report"
}

app = typer.Typer(
    help="R's methods for clinical prediction models in Python, checked against R number by number.",
    epilog="Exit codes: 0 agrees or done, 1 differs, 2 could not run.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for module in pkgutil.iter_modules(commands.__path__):
    app.command()(getattr(import_module(f"{commands.__name__}.{module.name}"), module.name))


@app.callback(invoke_without_command=True)
def _options(
    show_version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    if show_version:
        print(f"rparity {version('rparity')}")
        raise typer.Exit


def main() -> None:
    """Run the command. One that fails without a report, even for a mistyped option, leaves no earlier one."""
    folder = _report_folder(sys.argv[1:])
    earlier = folder and _stamp(folder)
    try:
        _run()
    except SystemExit as stop:
        if folder and stop.code == COULD_NOT_RUN and _stamp(folder) == earlier:
            with suppress(OSError):
                withdraw(folder)
        raise


def _report_folder(arguments: list[str]) -> Path | None:
    if not arguments[1:] or arguments[0] not in _REPORTING:
        return None
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument(_REPORTING[arguments[0]], dest="folder", nargs="?", default=REPORT, type=Path)
    folder: Path | None = parser.parse_known_args(arguments[1:])[0].folder
    return folder


def _stamp(folder: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        found = (folder / "report.json").stat()
        return found.st_ino, found.st_mtime_ns
    return None


def _run() -> None:
    """Whatever goes wrong exits 2, since Python's own 1 would say that the numbers differ."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A label may have letters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: errors.print(f"Warning: {message}", style="yellow")
            app(prog_name="rparity")
    except MemoryError:
        errors.print("Error: There is not enough memory. Use fewer rows or columns, or a larger machine.", style="red")
        sys.exit(COULD_NOT_RUN)
    except Exception as error:
        from pyimpl import InputError
        from rbridge import BridgeError

        if not isinstance(error, InputError | BridgeError | OSError):
            traceback.print_exc()
        errors.print("\n".join([f"Error: {error}", *getattr(error, "__notes__", ())]), style="red")
        sys.exit(COULD_NOT_RUN)
