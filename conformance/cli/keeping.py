"""The golden and the bundle of a command that runs a user's script."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from conformance.ci import in_ci
from conformance.cli.terminal import console
from conformance.migration import signatures
from conformance.migration.bundle import check_target, write_bundle
from conformance.migration.script import Migration
from conformance.report.record import Record
from conformance.runner import Result
from pyimpl import InputError
from pyimpl.core.files import check_writable
from rbridge import RSession


@dataclass(frozen=True)
class Keeping:
    golden: Path | None
    record: bool
    required: bool
    bundle: Path | None
    signer: signatures.PrivateKey | None

    @classmethod
    def checked(cls, golden: Path | None, record: bool, required: bool, bundle: Path | None, sign: Path | None) -> Self:
        """Before the run, which may be long."""
        if sign and not bundle:
            raise InputError("--sign needs a bundle to sign. Name its file with --bundle.")
        if required and not golden:
            raise InputError("--require-golden needs a golden. Name its file with --golden.")
        signer = signatures.private_key(sign) if sign else None
        if bundle:
            check_target(bundle)
        if golden and (record or not golden.exists()):
            check_writable(golden.parent)
        return cls(golden, record, required or in_ci(), bundle, signer)

    def run(self, pair: Migration, *, log: bool, timeout: float, live: bool = False, has_table: bool = False) -> Result:
        with RSession(timeout=timeout) as r:
            result = pair.run(
                r, self.golden, live=live, record=self.record, record_option="--record", required=self.required
            )
        if log and result.r:
            console.print(result.r.log)
        if result.golden and (result.golden is result.live or not result.live):
            console.print(f"{'Recorded' if result.live else 'Replaying'} R's answer in {self.golden}.")
        sealed_by_data = has_table or "data" in result.r_files().values()
        if result.live and result.golden is result.live and not (pair.case.keep_rows or sealed_by_data):
            console.print(
                "R was seen to read no data file, so the script alone opens this golden, unless a secret is set."
            )
        return result

    def write_bundle(
        self, pair: Migration, result: Result, record: Record, reading: Mapping[str, Any], **more: Any
    ) -> None:
        if self.bundle and record["exit_code"] < 2:
            write_bundle(
                self.bundle, pair, result, record, golden=self.golden, reading=reading, signer=self.signer, more=more
            )
            console.print(f"Bundle: {self.bundle}")
        elif self.bundle:
            console.print("No bundle was written.")
