"""One job, declared once: its data at any size, and the calls to time in rparity, in R and in Python's peers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

Peers = Sequence[tuple[str, Callable[..., Any]]]


class Order(NamedTuple):
    """How the time that a method needs grows with its size. Memory should grow in proportion, or less."""

    name: str
    power: int


LINEAR, SORTING, QUADRATIC = Order("O(n)", 1), Order("O(n log n)", 1), Order("O(n²)", 2)
_USUAL_ROWS = 10_000
TO_A_MILLION = (1_000, 10_000, 100_000, 1_000_000)


def tenfold(usual: int) -> tuple[int, int, int]:
    return usual, 10 * usual, 100 * usual


@dataclass(frozen=True)
class Run:
    """A size at which a job is measured, with any targets there.

    `faster` is the least ratio of R's time to ours, and `megabytes` and `seconds` are the most that we may take.
    `n_boot` and `data` replace those of the job.
    """

    n: int
    faster: float | None = None
    megabytes: float | None = None
    seconds: float | None = None
    n_boot: int | None = None
    data: Callable[[], Any] | None = None


@dataclass(frozen=True)
class InR:
    """`code` is timed, and `setup` is not. Both see `data` and `n_boot`."""

    name: str
    code: str
    setup: str = ""


@dataclass(frozen=True)
class Job:
    """`call` is timed on what `prepare` makes of `data(n)`, with the keyword `n_boot` if the job has one.

    `runs` add to the `sizes`, or set targets at them.
    A peer is called in the same way. It returns the number that `estimate` reads from our result.
    A `realistic` job has about 30 coefficients, or the risks of such a model, and a target against R.
    """

    name: str
    order: Order | None
    data: Callable[[int], Any]
    sizes: Sequence[int]
    call: Callable[..., Any]
    r: InR | None = None
    prepare: Callable[[Any], Any] = lambda data: data
    n_boot: int | None = None
    runs: Sequence[Run] = ()
    peers: Peers = ()
    estimate: Callable[[Any], float] = float
    realistic: bool = False

    def at_one_size(self) -> "Job":
        """As the manual shows it: at its largest target if it is realistic, and otherwise at a usual size."""
        if self.realistic:
            run = max((run for run in self.runs if run.faster), key=lambda run: run.n)
        else:
            sizes = self.sizes or [run.n for run in self.runs]
            run = Run(max((n for n in sizes if n <= _USUAL_ROWS), default=min(sizes)))
        return replace(self, order=None, sizes=[], runs=[run])

    def series(self) -> dict[int | None, list[Run]]:
        """The runs by their number of replicates, each list by rising size."""
        runs = {(self.n_boot, n): Run(n) for n in self.sizes}
        runs |= {(run.n_boot or self.n_boot, run.n): run for run in self.runs}
        series: dict[int | None, list[Run]] = {n_boot: [] for n_boot, _ in runs}
        for n_boot, n in sorted(runs, key=lambda key: key[1]):
            series[n_boot].append(runs[n_boot, n])
        return series


def in_full(result: Any) -> Any:
    """With what it would compute only on first use, where R's function computes that at once."""
    result.to_frame()
    return result
