"""R's recorded answer to a case, and its file."""

from __future__ import annotations

import dataclasses
import json
import math
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from conformance.case import Case, r_literal
from conformance.data import data_hash, sha256
from conformance.quantities import Quantities, Quantity
from pyimpl.core.files import write_atomically
from rbridge import RError, RSession, RUnavailable

FORMAT = "rparity-golden"
FORMAT_VERSION = 1
RECORD = "`rparity record`"


class GoldenUnusable(Exception):
    """The golden is missing, damaged, of a newer format, or stale."""


@dataclass(frozen=True)
class Golden:
    """`right` holds the right values of a known deviation, and `error` R's message where it refused the input."""

    case: str
    recorded: str
    data_sha256: str
    code_sha256: str
    versions: dict[str, str]
    warnings: list[str]
    error: str | None
    values: Quantities
    right: Quantities

    @classmethod
    def ask(cls, r: RSession, case: Case, data: pd.DataFrame, versions: dict[str, str] | None = None) -> Self:
        """Run the case in R. This is the only way in which a golden comes about. Pass `versions` if they are known."""
        versions, read = versions or r.versions(case.packages), case.matching.read
        # On the first line of the code, so that R's line numbers stay those of the script.
        enter = f"setwd({r_literal(str(case.folder))}); NULL; " if case.folder else ""
        try:
            result = r.run(enter + case.r_code, {"data": data})
            values, warnings, error = read(result.value), list(dict.fromkeys(result.warnings)), None
        except RError as refused:
            # Only R knows whether a package that the code names is needed: the name may be in a comment.
            lacking = [name for name in case.packages if name not in versions]
            if absent := [name for name in lacking if case.refusal or name in refused.message]:
                raise RUnavailable(
                    f"R lacks the package {', '.join(absent)}. `rparity doctor` says what to do.\n{refused}"
                ) from refused
            # Code that does not parse has no line, and refuses nothing.
            if case.refusal is None or refused.line is None:
                raise
            values, warnings, error = {}, [], refused.message
        right = read(r.run(enter + case.right_code, {"data": data}).value) if case.right_code else {}
        today = datetime.now(UTC).date().isoformat()
        return cls(case.id, today, data_hash(data), code_hash(case), versions, warnings, error, values, right)

    def stored(self, case: Case, data: pd.DataFrame) -> Self:
        """With no more of R's answer than a file may hold."""
        values, right = (case.matching.stored(answer, data) for answer in (self.values, self.right))
        warnings = [case.matching.discreet(warning, data) for warning in self.warnings]
        error = self.error and case.matching.discreet(self.error, data)
        return dataclasses.replace(self, values=values, right=right, warnings=warnings, error=error)

    @classmethod
    def read(cls, path: Path, record: str = RECORD) -> Self:
        """`record` is how the user records this golden, for messages."""
        if not path.exists():
            raise GoldenUnusable(f"No golden has been recorded. Run {record}.")
        try:
            fields = json.loads(path.read_bytes())
            if fields.pop("format") != FORMAT:
                raise ValueError("it is another kind of file")
            if (version := fields.pop("format_version")) != FORMAT_VERSION:
                raise GoldenUnusable(f"{path.name} has format {version!r}, which this rparity cannot read. Upgrade it.")
            if fields.pop("checksum") != _checksum(fields):
                raise ValueError("it was changed after R wrote it")
            for key in ("values", "right"):
                fields[key] = {name: _from_json(item) for name, item in fields[key].items()}
            return cls(**fields)
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise GoldenUnusable(f"{path.name} is damaged ({error}). Restore it, or run {record}.") from error

    def write(self, path: Path) -> None:
        write_atomically(path, self.text())

    def text(self) -> str:
        """JSON with one line per quantity, so that a diff shows which ones changed."""
        tables = {
            key: {name: _to_json(item) for name, item in getattr(self, key).items()} for key in ("values", "right")
        }
        fields = vars(self) | tables
        fields = {"format": FORMAT, "format_version": FORMAT_VERSION, "checksum": _checksum(fields)} | fields
        texts = {key: _dump(value) for key, value in fields.items()}
        for key, table in tables.items():
            if table:
                texts[key] = _lines({name: _dump(item) for name, item in table.items()}, indent=" ")
        return _lines(texts, indent="") + "\n"

    def check_current(self, case: Case, data: pd.DataFrame, record: str = RECORD) -> None:
        changes = {
            "data have": self.data_sha256 != data_hash(data),
            "R code has": self.code_sha256 != code_hash(case),
        }
        if changed := [what for what, is_changed in changes.items() if is_changed]:
            raise GoldenUnusable(f"The golden is stale: the {' and the '.join(changed)} changed. Run {record}.")


def golden_path(folder: Path, case: Case) -> Path:
    return folder / f"{case.id}.json"


def code_hash(case: Case) -> str:
    return sha256(
        "\n\n".join(filter(None, [case.r_code, case.right_code, *case.r_files.values(), case.matching.fingerprint]))
    )


def json_number(value: object) -> object:
    """JSON has no NaN or infinity, so they are written as R prints them."""
    if isinstance(value, float) and not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Inf" if value > 0 else "-Inf"
    return value


def _dump(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False)


def _lines(texts: dict[str, str], indent: str) -> str:
    members = ",\n".join(f"{indent} {_dump(key)}: {text}" for key, text in texts.items())
    return f"{{\n{members}\n{indent}}}"


def _checksum(fields: dict[str, Any]) -> str:
    return sha256(json.dumps(fields, sort_keys=True))


def _to_json(quantity: Quantity) -> dict[str, Any]:
    item: dict[str, Any] = {} if quantity.labels is None else {"labels": quantity.labels}
    if quantity.values.ndim > 1:
        item["shape"] = quantity.values.shape
    return item | {
        "text" if quantity.is_text else "numbers": [json_number(v) for v in quantity.values.ravel().tolist()]
    }


def _from_json(item: dict[str, Any]) -> Quantity:
    values = np.array(item["text"], dtype=object) if "text" in item else np.array([float(v) for v in item["numbers"]])
    return Quantity(values.reshape(item.get("shape", -1)), tuple(item["labels"]) if "labels" in item else None)
