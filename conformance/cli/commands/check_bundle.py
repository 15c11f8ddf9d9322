"""`rparity check-bundle`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from conformance.cli import options
from conformance.cli.options import input_file
from conformance.cli.terminal import console


def check_bundle(
    bundle: Annotated[Path, input_file("What --bundle wrote.")],
    data: Annotated[
        list[Path] | None,
        typer.Option(exists=True, help="A data file, or a folder of them. It can be repeated. Default: this folder."),
    ] = None,
    key: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="The public key that must have signed it.")
    ] = None,
    out: options.Out = options.REPORT,
    intended_use: options.IntendedUse = "",
    operator: options.Operator = "",
    timeout: options.Timeout = options.TIMEOUT,
) -> None:
    """Check a bundle and its signature, then run its Python on the data against its golden. It needs no R."""
    from conformance.cli.reporting import begin, finish
    from conformance.migration.bundle import CODE
    from conformance.migration.bundle_check import Bundle
    from conformance.migration.signatures import fingerprint
    from conformance.report.record import build_record
    from conformance.scope import Scope
    from conformance.shadow.analysis import replayed
    from conformance.shadow.record import shadow_record
    from rbridge.scratch import Scratch

    begin(out)
    checked = Bundle.read(bundle, key)
    console.print(f"All {len(checked.manifest['members'])} files of {bundle.name} are as its manifest says.")
    if checked.signer is None:
        console.print("It is not signed, so anyone could have made it.")
    elif key:
        console.print(f"It is signed with the key of {key.name}.")
    else:
        signer = fingerprint(checked.signer)
        console.print(f"It is signed with the key {signer}. To check whose that is, give their public key as --key.")
    with Scratch() as scratch:
        about: dict[str, Any] = {"start": scratch.folder / CODE, "intended_use": intended_use, "operator": operator}
        if "port" in checked.manifest["run"]:
            pair, result = checked.replay(data or [Path()], scratch.folder, timeout)
            results, record = (
                [result],
                build_record([result], Scope(), [], command="check-bundle", files=pair.files, **about),
            )
        else:
            checked.lay_out(data or [Path()], scratch.folder)
            whole, analysis = replayed(checked.manifest["run"], scratch.folder)
            results, record = analysis.results, shadow_record(analysis, whole.files, command="check-bundle", **about)
        finish(record | {"git": checked.manifest["git"]}, results, out, checked.record)
