"""The data of a case: one DataFrame, which both languages receive."""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from rbridge.values import encode


class DataUnavailable(Exception):
    """The file of a case on outside data is missing, or is another file."""


@dataclass(frozen=True)
class Data:
    """Data that ship with the cases.

    `load` must give the same bits on every machine. So it may select and count, but leaves logarithms and the
    like to the code of the case. `in_files` says that a report has the hashes of the files that they are in.
    """

    description: str
    load: Callable[[], pd.DataFrame]
    in_files: bool = False

    @classmethod
    def of(cls, description: str, **columns: Any) -> Data:
        """A few rows, written out."""
        return cls(description, lambda: pd.DataFrame(columns))

    @classmethod
    def saved(cls, path: str | Path) -> Data:
        """An example that `rparity fuzz` saved."""
        example = json.loads(Path(path).read_bytes())
        columns = {
            name: pd.Categorical(column["values"], column["levels"], column["ordered"])
            if "levels" in column
            else pd.Series(column["values"], dtype=column["type"])
            for name, column in example["columns"].items()
        }
        return cls.of(f"generated rows on which {example['case']} once failed", **columns)


@dataclass(frozen=True)
class OutsideData:
    """A file that cannot ship with the cases. The user names its folder, and its hash is pinned."""

    description: str
    file: str
    sha256: str
    read: Callable[[Path], pd.DataFrame]
    in_files = False

    def load(self, folder: Path) -> pd.DataFrame:
        path = folder / self.file
        if not path.is_file():
            raise DataUnavailable(f"{folder} has no file {self.file}.")
        if sha256(path.read_bytes()) != self.sha256:
            raise DataUnavailable(f"{path} is not the expected file: its SHA-256 should be {self.sha256}.")
        return self.read(path)


NO_DATA = Data("none", pd.DataFrame)
OWN_FILES = Data("the files that each side reads", pd.DataFrame, in_files=True)


def sha256(content: str | bytes) -> str:
    return hashlib.sha256(content.encode() if isinstance(content, str) else content).hexdigest()


def data_content(frame: pd.DataFrame) -> bytes:
    """What R receives: names, types, levels and every bit of every value."""
    wire = encode(frame, "data")
    return json.dumps(wire, sort_keys=True, default=lambda doubles: base64.b64encode(doubles).decode()).encode()


def data_hash(frame: pd.DataFrame) -> str:
    return sha256(data_content(frame))
