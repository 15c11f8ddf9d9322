"""`rparity setup-r`."""

import os
from typing import Annotated

import typer

from conformance.cli.options import flag, option
from conformance.cli.terminal import COULD_NOT_RUN, console, errors


def setup_r(
    cran: Annotated[
        str | None,
        typer.Option(
            envvar="RPARITY_CRAN",
            metavar="URL",
            help="The mirror for CRAN-only packages: a URL, which may be file:, or 'off'. Default: R's first mirror.",
        ),
    ] = None,
    add: Annotated[list[str] | None, option("PACKAGE", "Also install this R package. It can be repeated.")] = None,
    force: Annotated[bool, flag("--force", "Install R anew, even if it looks complete.")] = False,
) -> None:
    """Install the pinned R into your cache. It is safe to interrupt and to repeat."""
    from pyimpl.core.progress import progress_display
    from rbridge.environment import PYTHON_SETTING, installation, pins
    from rbridge.install import forget, from_cran, install_cran, install_r

    if site_python := os.environ.get(PYTHON_SETTING):
        console.print(f"{PYTHON_SETTING} is set, so the R of {site_python} is in use. Nothing was installed.")
        return
    if cran not in (None, "off") and not str(cran).startswith(("https://", "http://", "file:")):
        raise typer.BadParameter("give a URL, such as file:///srv/cran for a folder, or 'off'.", param_hint="--cran")
    target = installation()
    with progress_display() as update:
        installed = install_r(target, update, force=force, add=add or ())
        console.print(f"R {pins().r} {'is now' if installed else 'was already'} installed in {target.home}.")
        if left_out := target.left_out():
            console.print(f"Not on conda-forge for this platform, and so left to CRAN: {', '.join(left_out)}.")
        problems = install_cran(target, from_cran(target), cran, update)
    for reason in dict.fromkeys(problems.values()):
        names = ", ".join(name for name in problems if problems[name] == reason)
        console.print(f"Missing from CRAN: {names} ({reason}).", style="yellow")
    if failed := [name for name in add or () if name in problems]:
        forget(target, failed)
        errors.print(f"Error: {', '.join(failed)} could not be added.", style="red")
        raise typer.Exit(COULD_NOT_RUN)
    if problems:
        console.print("The rest works: `rparity verify --live --without-cran` replays the cases that need these.")
    else:
        console.print("The CRAN-only packages are installed. Next: `rparity verify --live`.")
