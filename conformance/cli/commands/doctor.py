"""`rparity doctor`."""

import typer

from conformance.cli.terminal import console, new_table


def doctor() -> None:
    """Show which R and packages are in use, how they differ from the pins, and what to do."""
    from rbridge.diagnosis import diagnose

    found = diagnose()
    console.print(f"R:      {found.r_home} ({'installed by rparity' if found.managed else 'your own'})")
    console.print(f"Python: {found.python}")
    table = new_table("", "From", "Pinned", "In use", "")
    for part in found.components:
        state = "ok" if part.matches else "differs" if part.found else "missing"
        table.add_row(part.name, part.source, part.pinned, part.found, state, style=None if part.matches else "yellow")
    console.print(table)
    advice = found.advice()
    console.print("\n".join(advice) or "Everything is as pinned.")
    raise typer.Exit(1 if advice else 0)
