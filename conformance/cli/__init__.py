"""The `rparity` command. Each subcommand imports its heavy libraries when it runs, so that help is quick."""

import io
import pkgutil
import sys
import traceback
import warnings
from importlib import import_module
from importlib.metadata import version
from typing import Annotated

import typer

from conformance.cli import commands
from conformance.cli.terminal import COULD_NOT_RUN, errors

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
    """Run the command. Whatever goes wrong exits 2, since Python's own 1 would say that the numbers differ."""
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
        errors.print(f"Error: {error}", style="red")
        sys.exit(COULD_NOT_RUN)
