"""A user's own folder of Cases."""

import dataclasses
from pathlib import Path

from conformance import catalogue
from conformance.case import Case
from conformance.migration.port import import_file
from conformance.migration.port_matching import PortMatching
from conformance.migration.project import project_root
from conformance.runner import describe_error
from conformance.tolerance import for_users
from pyimpl import InputError
from rbridge.script import Script
from rbridge.session import DEFAULT_TIMEOUT


def find_cases(
    folder: Path | None,
    goldens: Path | None,
    *,
    keep_rows: bool,
    rscript: Path | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> tuple[list[Case], Path]:
    """The cases in `folder`, or else those that ship; and where their goldens are."""
    if folder is None and rscript:
        raise InputError("--rscript is for your own cases. To run ours in your site's R, set RPARITY_R_PYTHON.")
    if folder is None:
        return catalogue.builtin_cases(), goldens or catalogue.GOLDENS
    folder, modules = folder.resolve(), []
    for path in sorted(folder.rglob("*.py")):
        parts = path.relative_to(folder).with_suffix("").parts
        if any(part.startswith(("_", ".", "test_")) or part == "conftest" for part in parts):
            continue
        try:
            modules.append(import_file(path, ".".join(["rparity_cases", *parts])))
        except (Exception, SystemExit) as error:
            raise InputError(f"{path} cannot be imported. {describe_error(error, str(path))}") from error
    try:
        cases = catalogue.cases_in(modules)
    except ValueError as error:
        raise InputError(str(error)) from error
    script = Script(folder / "case.R", project_root(folder), folder, rscript=rscript, timeout=timeout)
    return [_as_a_port(case, script, keep_rows) for case in cases], goldens or folder / "goldens"


def _as_a_port(case: Case, script: Script, keep_rows: bool) -> Case:
    return dataclasses.replace(
        case,
        tolerance=for_users(case.tolerance),
        tolerances={pattern: for_users(tolerance) for pattern, tolerance in case.tolerances.items()},
        matching=PortMatching(f"{case.r_code}\n{case.right_code or ''}", case.python_code),
        script=script,
        keep_rows=keep_rows,
    )
