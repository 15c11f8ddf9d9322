"""Measures a job at each of its sizes, and judges its targets."""

import math
import time
import tracemalloc
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, cast

from benchmarks.job import InR, Job, Order, Run
from rbridge import BridgeError, RArray, RSession, RTimeout

CAP_SECONDS = 10
OVER, NOT_TRIED, FAILED = f"over {CAP_SECONDS}", "not tried", "failed"
_CAP_WITH_TARGET = 300
_REPEATS, _ENOUGH_SECONDS = 7, 1.0
# Data that leave the processor's cache add up to this much to the power of n, as does a logarithm.
_TIME_SLACK, _MEMORY_SLACK = 0.4, 0.1
_LEAST_STEP = 5
_SAME_ESTIMATE = 1e-4

_TIMER = """
    .once <- function() {
        started <- Sys.time()
        elapsed <- function() as.numeric(Sys.time() - started, units = "secs")
        setTimeLimit(elapsed = .cap)
        on.exit(setTimeLimit())
        tryCatch({ eval(.code, .here); elapsed() }, error = function(e) if (elapsed() >= .cap) Inf else stop(e))
    }
    .here <- environment()
    .before <- sum(gc(reset = TRUE)[, 2])
    .times <- .once()
    .peak <- sum(gc()[, "max used"] * c(56, 8)) / 1e6 - .before * 2^20 / 1e6
    while (length(.times) < .repeats && sum(.times) < .enough) .times <- c(.times, .once())
    c(min(.times), max(.peak, 0.001))
"""


class Measurement(NamedTuple):
    n: int
    seconds: float
    megabytes: float = math.nan


@dataclass(frozen=True)
class Line:
    """One run. R and each peer have a measurement, or the reason why not. `growth` is that of time and of memory."""

    n_boot: int | None
    ours: Measurement
    growth: tuple[float, float] | None
    r: Measurement | str | None
    peers: dict[str, Measurement | str]
    verdicts: dict[str, bool]


def measure(job: Job, r: RSession) -> Iterator[Line]:
    for position, (n_boot, runs) in enumerate(job.series().items()):
        options = {} if n_boot is None else {"n_boot": n_boot}
        ours: list[Measurement] = []
        in_r: list[Measurement | str] = []
        peers: dict[str, list[Measurement | str]] = {name: [] for name, _ in job.peers}
        for run in runs:
            data = job.data(run.n) if run.data is None else run.data()
            subject = job.prepare(data)
            call = partial(job.call, subject, **options)
            theirs = {name: partial(peer, subject, **options) for name, peer in job.peers}
            # The first call also loads the libraries.
            verdicts = {} if position or ours else _disagreements(job, call(), theirs)
            ours.append(_measure_ours(run.n, call))
            for name, earlier in peers.items():
                earlier.append(Measurement(run.n, _best(theirs[name])) if within_cap(earlier, run.n) else NOT_TRIED)
            if job.r is not None:
                try:
                    wanted = run.faster is not None or within_cap(in_r, run.n)
                    in_r.append(_measure_r(job.r, run, {"data": data, **options}, r) if wanted else NOT_TRIED)
                except BridgeError as error:
                    in_r.append(FAILED)
                    verdicts[f"R runs ({' '.join(str(error).split())})"] = False
            latest, powers = in_r[-1] if in_r else None, growth(ours)
            verdicts |= judge(run, ours[-1], latest)
            if job.order and powers and run is runs[-1]:
                verdicts[job.order.name] = grows_as(job.order, *powers)
            yield Line(n_boot, ours[-1], powers, latest, {name: past[-1] for name, past in peers.items()}, verdicts)


def growth(measured: Sequence[Measurement]) -> tuple[float, float] | None:
    """The powers of n by which time and memory grew to the last size, from the nearest that is well below it."""
    large = measured[-1]
    if not (smaller := [item for item in measured[:-1] if _LEAST_STEP * item.n <= large.n]):
        return None
    small = smaller[-1]
    ratio = large.n / small.n
    return math.log(large.seconds / small.seconds, ratio), math.log(large.megabytes / small.megabytes, ratio)


def grows_as(order: Order, of_time: float, of_memory: float) -> bool:
    return of_time <= order.power + _TIME_SLACK and of_memory <= 1 + _MEMORY_SLACK


def within_cap(earlier: Sequence[Measurement | str], n: int) -> bool:
    """Whether size n would fit the cap, if time grew as it has so far, and at least in proportion."""
    measured = [item for item in earlier if isinstance(item, Measurement)]
    if not measured or len(measured) < len(earlier):
        return not earlier
    last, power = measured[-1], max(1, (growth(measured) or (1, 1))[0])
    return bool(last.seconds * (n / last.n) ** power <= CAP_SECONDS)


def judge(run: Run, ours: Measurement, in_r: Measurement | str | None) -> dict[str, bool]:
    """Whether each target is met. One against R is missed if R has no time."""
    verdicts = {}
    if run.faster is not None:
        name = "As fast" if run.faster == 1 else f"{run.faster:,g} times"
        verdicts[name] = isinstance(in_r, Measurement) and in_r.seconds >= run.faster * ours.seconds
    if run.megabytes is not None:
        verdicts[f"{run.megabytes:,g} MB"] = ours.megabytes <= run.megabytes
    if run.seconds is not None:
        verdicts[f"{run.seconds:g} s"] = ours.seconds <= run.seconds
    return verdicts


def _disagreements(job: Job, result: object, peers: Mapping[str, Callable[[], Any]]) -> dict[str, bool]:
    return {
        f"The estimate of {name}": False
        for name, peer in peers.items()
        if not math.isclose(peer(), job.estimate(result), rel_tol=_SAME_ESTIMATE)
    }


def _measure_ours(n: int, call: Callable[[], object]) -> Measurement:
    """The peak of allocations comes from a run of its own, as tracing slows it."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return Measurement(n, _best(call), peak / 1e6)


def _measure_r(side: InR, run: Run, variables: dict[str, object], r: RSession) -> Measurement | str:
    """The peak is what R's collector saw in use, above the level before the call."""
    cap = CAP_SECONDS if run.faster is None else _CAP_WITH_TARGET
    code = f"{side.setup}\n.code <- quote({{\n{side.code}\n}})\n{_TIMER}"
    settings = {".cap": cap, ".repeats": _REPEATS, ".enough": _ENOUGH_SECONDS}
    try:
        # R's own limit does not stop compiled code. This one also has room for the setup, and for moving the data.
        seconds, peak = cast(RArray, r.run(code, variables | settings, timeout=3 * cap).value).values.tolist()
    except RTimeout:
        return OVER
    return OVER if math.isinf(seconds) else Measurement(run.n, seconds, peak)


def _best(call: Callable[[], object]) -> float:
    times: list[float] = []
    while len(times) < _REPEATS and sum(times) < _ENOUGH_SECONDS:
        times.append(_seconds(call))
    return min(times)


def _seconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started
