"""One file with all the evidence of a comparison, and the data by hash only. docs/formats.md describes it."""

from __future__ import annotations

import io
import json
import os
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from conformance.data import sha256
from conformance.golden import GoldenUnusable
from conformance.migration import signatures
from conformance.migration.script import Migration
from conformance.provenance import is_code
from conformance.report import report_files
from conformance.report.origin import files_of
from conformance.report.record import Record
from conformance.runner import Result, load_data
from pyimpl import InputError
from pyimpl.core.files import as_bytes, check_writable, write_atomically

FORMAT = "rparity-bundle"
FORMAT_VERSION = 1
MANIFEST, SIGNATURE, SIGNER, GOLDEN, CODE = "manifest.json", "manifest.sig", "signer.pem", "golden.json", "code/"
_CODE_ROLES = ("script", "port", "settings", "code that R read")


def check_target(path: Path) -> None:
    """Before the run. Only an earlier bundle is replaced."""
    check_writable(path.parent)
    if path.exists():
        earlier = zipfile.is_zipfile(path) and {MANIFEST, GOLDEN} <= set(zipfile.ZipFile(path).namelist())
        if not earlier:
            raise InputError(f"{path} exists, and is no bundle. Name another file.")


def write_bundle(
    path: Path,
    pair: Migration,
    result: Result,
    record: Record,
    *,
    golden: Path | None,
    reading: Mapping[str, Any],
    signer: signatures.PrivateKey | None,
    more: Mapping[str, Any] | None = None,
) -> None:
    """`golden` is the file that was used, if any, and `reading` has the options with which the data were read.

    `more` is whatever else a replay must know.
    """
    case, files = pair.case, files_of([result], pair.files)
    assert case.script is not None
    code = [file for file, role in files.items() if role in _CODE_ROLES or _is_imported_code(file, role)]
    # The files keep their places relative to one another, since each side finds them by those.
    try:
        base = Path(os.path.commonpath([Path.cwd().resolve(), *(file.parent for file in files)]))
    except ValueError:
        raise InputError("A bundle needs all the files, and the current folder, on one drive.") from None

    def place(file: Path) -> str:
        return file.resolve().relative_to(base).as_posix()

    members = {CODE + place(file): file.read_bytes() for file in code} | {GOLDEN: _golden(pair, result, golden)}
    members["versions.json"] = _json({key: record[key] for key in ("platform", "versions", "pyimpl_sha256")})
    members |= {f"report/{name}": as_bytes(text) for name, text in report_files(record).items()}
    manifest = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        **{key: record[key] for key in ("created", "command_line", "git", "intended_use", "operator", "exit_code")},
        "run": {role: place(file) for file, role in pair.files.items()}
        | {"folder": place(Path.cwd()), "quantities": dict(case.script.quantities), "keys": case.matching.keys}
        | {"seed": case.script.seed, "keep_rows": case.keep_rows, "reading": reading}
        | dict(more or {}),
        "data": {place(file): sha256(file.read_bytes()) for file in files if file not in code},
        "members": {name: sha256(content) for name, content in members.items()},
    }
    members[MANIFEST] = _json(manifest)
    if signer:
        members[SIGNATURE] = signatures.signature(signer, members[MANIFEST])
        members[SIGNER] = signatures.as_pem(signer.public_key())
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    write_atomically(path, content.getvalue())


def _is_imported_code(file: Path, role: str) -> bool:
    return role == "code that Python imported" and is_code(file.read_bytes())


def _golden(pair: Migration, result: Result, path: Path | None) -> bytes:
    """The file as it is, so that the report's hash is its hash; unless it holds in the clear what this run does not."""
    assert result.r is not None
    if result.golden and result.golden.format_version == 1:
        raise InputError("A bundle needs a golden that knows which files R read. Record this one again with --record.")
    if path and (pair.case.keep_rows or json.loads(path.read_bytes()).get("seal")):
        return path.read_bytes()
    try:
        return (result.golden or result.r).stored(pair.case, load_data(pair.case, None)).text().encode()
    except GoldenUnusable as error:
        raise InputError(f"No bundle can be written. {error}") from error


def _json(value: object) -> bytes:
    return json.dumps(value, indent=1).encode() + b"\n"
