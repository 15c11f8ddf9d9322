"""How close is close enough, and why."""

import math
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Tolerance:
    """Every element must have |python - r| <= atol + rtol * |r|."""

    name: str
    rtol: float
    atol: float
    reason: str

    def __post_init__(self) -> None:
        if not (0 <= self.rtol < math.inf and 0 <= self.atol < math.inf):
            raise ValueError(f"Tolerance {self.name!r} needs a finite rtol and atol of 0 or more.")
        if not self.reason.strip():
            raise ValueError(f"Tolerance {self.name!r} needs a reason.")


EXACT = Tolerance("exact", 0, 0, "Counts, labels and copied values involve no rounding.")
ARITHMETIC = Tolerance(
    "arithmetic",
    1e-10,
    1e-14,
    "Both sides take the same steps, and differ only in the order of their rounding.",
)
ITERATIVE = Tolerance(
    "iterative", 1e-8, 1e-12, "The two sides approach the same optimum by different steps, and stop near it."
)
RELATIVE = Tolerance("relative", 1e-8, 0, "Eight digits, however small the value. Whole numbers must be equal.")
LEVELS = {tolerance.name: tolerance for tolerance in (EXACT, ARITHMETIC, ITERATIVE, RELATIVE)}


def for_users(tolerance: Tolerance) -> Tolerance:
    """A named level without its absolute part. Under that, any two small p-values would agree."""
    return replace(tolerance, atol=0) if tolerance in LEVELS.values() else tolerance
