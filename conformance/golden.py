"""R's recorded answer to a case, and its file."""

from __future__ import annotations

import base64
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import pandas as pd

from conformance import golden_v1
from conformance.case import Case, r_literal
from conformance.data import OWN_FILES, data_content, data_hash, sha256
from conformance.provenance import InputFile
from conformance.quantities import Quantities, Quantity, Unreadable
from conformance.sealing import SECRET_SETTING, Seal, WrongKey
from pyimpl.core.errors import listing
from pyimpl.core.files import write_atomically
from rbridge import BridgeError, RError, RSession, RUnavailable
from rbridge.script import run_script

FORMAT = "rparity-golden"
FORMAT_VERSION = 2
RECORD = "`rparity record`"
_TABLES = ("values", "right")


class GoldenUnusable(Exception):
    """The golden is missing, damaged, of a newer format, or stale; or it cannot be written."""


class ScriptFailed(BridgeError):
    """A user's script gave no answer. `observed` is a golden without values: what R had read and loaded by then."""

    def __init__(self, cause: Exception, observed: Golden) -> None:
        super().__init__(str(cause))
        self.observed = observed


@dataclass(frozen=True)
class Golden:
    """`right` holds the right values of a known deviation, and `error` R's message where it refused the input.

    The fields from `files` on are for a user's script; rbridge.script.ScriptRun describes them. In a file, a `seal`
    stands for all that could tell of a patient.
    """

    case: str
    recorded: str = ""
    data_sha256: str = ""
    code_sha256: str = ""
    versions: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    error: str | None = None
    values: Quantities = field(default_factory=dict)
    right: Quantities = field(default_factory=dict)
    files: list[InputFile] = field(default_factory=list)
    settings: dict[str, str] = field(default_factory=dict)
    outside: list[str] = field(default_factory=list)
    log: str = ""
    functions: str = ""
    calls: bytes = b""
    seal: Seal | None = None
    format_version: int = FORMAT_VERSION

    @classmethod
    def ask(cls, r: RSession, case: Case, data: pd.DataFrame, versions: dict[str, str] | None = None) -> Self:
        """Run the case in R. This is the only way in which a golden comes about. Pass `versions` if they are known."""
        blank = cls(case.id, datetime.now(UTC).date().isoformat(), data_hash(data))
        answer = blank._from_script(case, data) if case.script else blank._from_session(r, case, data, versions)
        return replace(answer, code_sha256=code_hash(case, answer.files))

    def _from_session(self, r: RSession, case: Case, data: pd.DataFrame, versions: dict[str, str] | None) -> Self:
        versions, read = versions or r.versions(case.packages), case.matching.read
        # On the first line of the code, so that R's line numbers stay those of the script.
        enter = f"setwd({r_literal(str(case.folder))}); NULL; " if case.folder else ""
        try:
            result = r.run(enter + case.r_code, {"data": data})
            answer = replace(self, values=read(result.value), warnings=list(dict.fromkeys(result.warnings)))
        except RError as refused:
            # Only R knows whether a package that the code names is needed: the name may be in a comment.
            lacking = [name for name in case.packages if name not in versions]
            if absent := [name for name in lacking if case.refusal or name in refused.message]:
                raise RUnavailable(
                    f"R lacks the package {', '.join(absent)}. `rparity doctor` says what to do.\n{refused}"
                ) from refused
            if not _is_refusal(refused, case):
                raise
            answer = replace(self, error=refused.message)
        right = read(r.run(enter + case.right_code, {"data": data}).value) if case.right_code else {}
        return replace(answer, versions=versions, right=right)

    def _from_script(self, case: Case, data: pd.DataFrame) -> Self:
        script, read = case.script, case.matching.read_script
        assert script is not None
        given = None if case.data is OWN_FILES else data
        run, *right = runs = [
            run_script(script, code, given) for code in (case.r_code, case.right_code) if code is not None
        ]
        files = list(dict.fromkeys(InputFile.of(file, script) for one in runs for file in one.files))
        outside = [source for one in runs for source in one.outside]
        if data.empty and all(file.role == "code" for file in files):
            outside += [f"the package {name}" for name in run.private_data]
        observed = replace(
            self,
            versions={name: version for one in runs for name, version in one.versions.items()},
            warnings=list(run.warnings),
            files=sorted(files, key=lambda file: file.path),
            settings=run.settings,
            outside=list(dict.fromkeys(outside)),
            log=run.log,
            functions=run.functions,
            calls=run.calls,
        )
        refused = run.error if isinstance(run.error, RError) and _is_refusal(run.error, case) else None
        try:
            for error in (one.error for one in runs if one.error and one.error is not refused):
                raise error
            values, corrected = {} if refused else read(run), read(right[0]) if right else {}
        except (BridgeError, Unreadable) as error:
            raise ScriptFailed(error, observed) from error
        # A script's calls are kept in place of values, to be repeated.
        answer = replace(observed, values=values, right=corrected, calls=b"" if values else run.calls)
        return replace(answer, error=refused.message if refused else None)

    def stored(self, case: Case, data: pd.DataFrame) -> Self:
        """As a file may hold it. No rule can show that a script's value is no patient's, so all are sealed."""
        if overwritten := [file.path for file in self.files if file.sha256 is None]:
            raise GoldenUnusable(
                f"The script wrote over {listing(overwritten)} after reading it, so no golden could be replayed. "
                "Compare without a golden, or have the script write to another file."
            )
        if case.script is None or case.keep_rows:
            return self
        secret = os.environ.get(SECRET_SETTING) or None
        if self.outside and not secret:
            raise GoldenUnusable(
                f"The script takes data from {' and '.join(self.outside)}, so its files cannot seal the golden. Set "
                f"{SECRET_SETTING} to a secret that those who replay it share, or keep the rows if the data are public."
            )
        bare = replace(self, values={}, right={}, warnings=[], error=None, log="", functions="", calls=b"")
        return replace(bare, seal=Seal.of(self.text().encode(), self._inputs(case, data), bare.text().encode(), secret))

    def opened(self, case: Case, data: pd.DataFrame, record: str = RECORD) -> Self:
        """The whole answer, if it is still R's answer to this case. `record` is how the user records it anew."""
        if changes := self._changes(case, data):
            raise GoldenUnusable(f"The golden is stale: {' and '.join(changes)}. Run {record}.")
        if self.format_version == 1 and case.script:
            if summaries := golden_v1.summaries(self.values | self.right):
                raise GoldenUnusable(
                    f"The golden has only a summary of {listing(summaries)}, in which a wrong value could hide. "
                    f"Record it again: run {record}."
                )
            return replace(self, settings=golden_v1.R_SETTINGS)
        if self.seal is None:
            return self
        try:
            bound_to, secret = replace(self, seal=None).text().encode(), os.environ.get(SECRET_SETTING)
            return self._from_fields(json.loads(self.seal.opened(self._inputs(case, data), bound_to, secret)))
        except WrongKey:
            remedy = f"Set {SECRET_SETTING} as it was then" if self.seal.needs_secret else "Restore it"
            raise GoldenUnusable(f"The golden does not open as it was sealed. {remedy}, or run {record}.") from None

    def _changes(self, case: Case, data: pd.DataFrame) -> list[str]:
        changes = ["the data have changed"] if self.data_sha256 != data_hash(data) else []
        if self.format_version == 1:
            return changes + ["the R code has changed"] * (self.code_sha256 != golden_v1.code_hash(case))
        places = {file: file.place(case.script) for file in self.files} if case.script else {}
        if absent := [file.path for file, place in places.items() if not place.is_file()]:
            return [*changes, f"R read {listing(absent)}, which is not there now"]
        if self.code_sha256 != code_hash(case, self.files):
            changed = [file.path for file, place in places.items() if not file.is_in(place.read_bytes())]
            changes.append(f"{listing(changed) or 'the R code'} has changed")
        return changes

    def _inputs(self, case: Case, data: pd.DataFrame) -> Iterator[bytes]:
        assert case.script is not None
        yield from (data_content(data), case.r_code.encode())
        yield from (file.content(case.script) for file in self.files)

    @classmethod
    def read(cls, path: Path, record: str = RECORD) -> Self:
        """`record` is how the user records this golden, for messages."""
        if not path.exists():
            raise GoldenUnusable(f"No golden has been recorded. Run {record}.")
        try:
            fields = json.loads(path.read_bytes())
            if fields["format"] != FORMAT:
                raise ValueError("it is another kind of file")
            if (version := fields["format_version"]) not in (1, FORMAT_VERSION):
                raise GoldenUnusable(f"{path.name} has format {version!r}, which this rparity cannot read. Upgrade it.")
            return cls._from_fields(fields)
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise GoldenUnusable(f"{path.name} is damaged ({error}). Restore it, or run {record}.") from error

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Self:
        _, version, checksum = (fields.pop(key) for key in ("format", "format_version", "checksum"))
        if checksum != _checksum(fields):
            raise ValueError("it was changed after R wrote it")
        for key in _TABLES:
            fields[key] = {name: Quantity.from_json(item) for name, item in fields[key].items()}
        fields["files"] = [InputFile(**file) for file in fields.get("files", [])]
        fields["calls"] = base64.b64decode(fields.get("calls", ""))
        fields["seal"] = Seal(**fields["seal"]) if "seal" in fields else None
        return cls(**fields, format_version=version)

    def write(self, path: Path) -> None:
        write_atomically(path, self.text())

    def text(self) -> str:
        """JSON with one line per quantity, so that a diff shows which ones changed."""
        tables = {key: {name: item.to_json() for name, item in getattr(self, key).items()} for key in _TABLES}
        fields = vars(self) | tables | {"files": list(map(asdict, self.files)), "seal": self.seal and asdict(self.seal)}
        version, fields["calls"] = fields.pop("format_version"), base64.b64encode(self.calls).decode()
        for key in ("files", "settings", "outside", "log", "functions", "calls", "seal"):
            if not fields[key]:
                del fields[key]
        fields = {"format": FORMAT, "format_version": version, "checksum": _checksum(fields)} | fields
        texts = {key: _dump(value) for key, value in fields.items()}
        for key, table in tables.items():
            if table:
                texts[key] = _lines({name: _dump(item) for name, item in table.items()}, indent=" ")
        return _lines(texts, indent="") + "\n"


def golden_path(folder: Path, case: Case) -> Path:
    return folder / f"{case.id}.json"


def code_hash(case: Case, files: Sequence[InputFile]) -> str:
    """Of all that R's answer rests on, besides the table that it was given."""
    parts = [case.r_code, case.right_code]
    if script := case.script:
        parts.append(json.dumps([script.seed, dict(script.quantities)], sort_keys=True))
        parts += [sha256(file.content(script)) for file in files if file.sha256]
    return sha256("\n\n".join(filter(None, parts)))


def _is_refusal(error: RError, case: Case) -> bool:
    """Code that does not parse has no line, and refuses nothing."""
    return case.refusal is not None and error.line is not None


def _dump(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False)


def _lines(texts: dict[str, str], indent: str) -> str:
    members = ",\n".join(f"{indent} {_dump(key)}: {text}" for key, text in texts.items())
    return f"{{\n{members}\n{indent}}}"


def _checksum(fields: dict[str, Any]) -> str:
    return sha256(json.dumps(fields, sort_keys=True))
