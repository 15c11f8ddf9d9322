"""Progress of long computations. They report it always, and it is shown only inside `show_progress()`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str, int, int], None]
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def report(what: str, done: int, total: int) -> None:
    if listener := _listener.get():
        listener(what, done, total)


@contextmanager
def show_progress() -> Iterator[None]:
    """Show on standard error how the work inside is going: a bar in a terminal, otherwise a line per stage.

    Returns:
        A context, as in `with show_progress():`.
    """
    with progress_display() as listener:
        token = _listener.set(listener)
        try:
            yield
        finally:
            _listener.reset(token)


@contextmanager
def progress_display() -> Iterator[Listener]:
    """A display for a caller that counts its own steps. It takes what is being done, steps done, and steps."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    live = console.is_terminal or console.is_jupyter
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, disable=not live) as bar:
        task = bar.add_task("", visible=False)

        def update(what: str, done: int, total: int) -> None:
            if not live and what != bar.tasks[0].description:
                console.print(f"{what} ...")
            bar.update(task, description=what, completed=done, total=total, visible=True)

        yield update
