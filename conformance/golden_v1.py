"""What differs in a golden of format version 1, for a user's analysis."""

import re
import textwrap
from pathlib import Path

from conformance.case import Case
from conformance.data import sha256
from conformance.quantities import Quantities

R_SETTINGS = {"contrasts": "contr.treatment, also for ordered columns of the data", "collation": "C"}
_SUMMARY = "summary of withheld rows"
_READS_FILE = re.compile(
    r"""\b(?:source|load|dget|scan|fread|read[\w.]*)\(\s*(?:\w+\s*=\s*)?["']([^"'\n]{1,200})["']"""
)


def summaries(values: Quantities) -> list[str]:
    """The quantities of which it holds a few means in place of the values."""
    return [name for name, quantity in values.items() if quantity.labels and quantity.labels[0] == _SUMMARY]


def named_files(case: Case) -> list[Path]:
    """It knew the files that the code names in a call, in the script's folder or else in the current one."""
    if case.script is None:
        return []
    folders = [case.script.path.parent, *[Path.cwd()] * case.verbatim]
    return max((_named_files(case.r_code, folder) for folder in folders), key=len)


def code_hash(case: Case) -> str:
    code = case.r_code
    if case.script and case.verbatim:
        seed = case.script.seed
        start = f"set.seed({seed}); " if seed is not None else "" if code.partition("\n")[0].strip() else "#"
        code = textwrap.dedent(start + code).strip()
    files = [sha256(_content(path)) for path in named_files(case)]
    quantities = list(case.script.quantities) if case.script else []
    return sha256(
        "\n\n".join(filter(None, [code, case.right_code, *files, ", ".join(case.matching.keys), *quantities]))
    )


def _named_files(code: str, folder: Path) -> list[Path]:
    found: dict[str, Path] = {}
    pending = [code]
    while pending:
        for name in _READS_FILE.findall(pending.pop()):
            if name not in found and (path := folder / name).is_file():
                found[name] = path
                pending += [_content(path).decode(errors="replace")] if path.suffix.lower() == ".r" else []
    return list(found.values())


def _content(path: Path) -> bytes:
    return path.read_bytes().replace(b"\r\n", b"\n")
