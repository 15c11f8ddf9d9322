"""Checking that a bundle is whole and who signed it, and replaying it on the data."""

from __future__ import annotations

import json
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, Self

from conformance.data import sha256
from conformance.migration import signatures
from conformance.migration.bundle import CODE, FORMAT, FORMAT_VERSION, GOLDEN, MANIFEST, SIGNATURE, SIGNER
from conformance.migration.port import PortFile
from conformance.migration.script import Migration, migration
from conformance.provenance import InputFile
from conformance.report.record import Record
from conformance.runner import Result, run_against
from pyimpl import InputError, read_table
from pyimpl.core.errors import listing

_LARGEST = 2**31


@dataclass(frozen=True)
class Bundle:
    """A bundle whose members are those of its manifest. `signer` is the key whose signature of that was checked."""

    manifest: dict[str, Any]
    members: dict[str, bytes]
    signer: signatures.PublicKey | None

    @classmethod
    def read(cls, path: Path, key: Path | None) -> Self:
        """With `key`, a public one, it must be signed by that."""
        try:
            members = _members(path)
            manifest = json.loads(members[MANIFEST])
            if manifest["format"] != FORMAT:
                raise ValueError("it is another kind of file")
            if (version := manifest["format_version"]) != FORMAT_VERSION:
                raise InputError(f"{path.name} has format {version!r}, which this rparity cannot read. Upgrade it.")
            signer = _signer(members, key)
            held = {name: sha256(item) for name, item in members.items() if name not in (MANIFEST, SIGNATURE, SIGNER)}
            if changed := sorted({name for name, _ in held.items() ^ manifest["members"].items()}):
                raise InputError(f"{path.name} has been changed: {listing(changed)} is not as its manifest says.")
            run = manifest["run"]
            places = [*members, *manifest["data"], *(run[key] for key in ("script", "folder"))]
            places += [run[key] for key in ("port", "data", "settings") if key in run]
            if not all(map(_stays_inside, places)):
                raise ValueError("it names a file outside itself")
        except InputError:
            raise
        except (zipfile.BadZipFile, zlib.error, ValueError, KeyError, TypeError, AttributeError, RuntimeError) as error:
            raise InputError(f"{path.name} is damaged, or is no bundle ({error}).") from error
        return cls(manifest, members, signer)

    @property
    def record(self) -> Record:
        record: Record = json.loads(self.members["report/report.json"])
        return record

    def lay_out(self, sources: Sequence[Path], folder: Path) -> list[Path]:
        """Write the code and the golden into `folder`, with the data from the files and folders `sources`."""
        root, run = folder / CODE, self.manifest["run"]
        contents = {folder / name: item for name, item in self.members.items() if name.startswith(CODE)}
        contents |= {root / name: _found(name, digest, sources) for name, digest in self.manifest["data"].items()}
        for path, content in (contents | {folder / GOLDEN: self.members[GOLDEN]}).items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        (root / run["folder"]).mkdir(parents=True, exist_ok=True)
        return list(contents)

    def replay(self, sources: Sequence[Path], folder: Path, timeout: float) -> tuple[Migration, Result]:
        """Run the port of a comparison in `folder`."""
        root, run, contents = folder / CODE, self.manifest["run"], self.lay_out(sources, folder)
        data, settings = (root / run[role] if role in run else None for role in ("data", "settings"))
        pair = migration(
            root / run["script"],
            root / run["port"],
            data,
            settings=settings,
            **{name: run[name] for name in ("quantities", "keys", "seed", "keep_rows")},
            timeout=timeout,
            read=partial(read_table, **run["reading"]),
            current=root / run["folder"],
        )
        # The bundle's own modules, and not those that happen to be installed under their names.
        roots = dict.fromkeys(_import_root(path) for path in [root / run["port"], *contents] if path.suffix == ".py")
        assert isinstance(pair.case.python, PortFile)
        case = replace(pair.case, python=replace(pair.case.python, import_roots=tuple(roots)))
        return pair, run_against(case, folder / GOLDEN, record="`rparity compare` again")


def _members(path: Path) -> dict[str, bytes]:
    with zipfile.ZipFile(path) as archive:
        entries = [entry for entry in archive.infolist() if not entry.is_dir()]
        if sum(entry.file_size for entry in entries) > _LARGEST:
            raise ValueError("it unpacks to more than 2 GB")
        members = {entry.filename: archive.read(entry) for entry in entries}
    if len(members) < len(entries):
        raise ValueError("two of its files have one name")
    return members


def _signer(members: dict[str, bytes], key: Path | None) -> signatures.PublicKey | None:
    if not members.keys() & {SIGNATURE, SIGNER}:
        if key:
            raise InputError("The bundle is not signed, or its signature has been removed.")
        return None
    signer = (
        signatures.public_key(key.read_bytes(), key.name) if key else signatures.public_key(members[SIGNER], SIGNER)
    )
    if not signatures.is_signed_by(signer, members[MANIFEST], members[SIGNATURE]):
        other = f", or was signed with another key than {key.name}" if key else ""
        raise InputError(f"The signature does not hold: the bundle has been changed{other}.")
    return signer


def _stays_inside(name: str) -> bool:
    return not (name.startswith("/") or ".." in PurePosixPath(name).parts or "\\" in name or ":" in name)


def _found(name: str, digest: str, sources: Sequence[Path]) -> bytes:
    """The content of the file that has this hash, under either line ending."""
    wanted = InputFile(name, digest, "data")
    for path in _candidates(PurePosixPath(name), sources):
        if path.is_file() and wanted.is_in(content := path.read_bytes()):
            return content
    raise InputError(
        f"The bundle needs {name}, with the SHA-256 {digest}, and no such file is in {listing(map(str, sources))}. "
        "Name it, or a folder that has it, with --data."
    )


def _candidates(name: PurePosixPath, sources: Sequence[Path]) -> Iterator[Path]:
    yield from (source if source.is_file() else source / name for source in sources)
    yield from (path for source in sources if source.is_dir() for path in source.rglob("*") if path.name == name.name)


def _import_root(module: Path) -> Path:
    return next(folder for folder in module.parents if not (folder / "__init__.py").exists())
