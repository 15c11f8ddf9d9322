"""Type names shared by all subjects."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]

Column: TypeAlias = Any
"""One value per row, as the user has it: a list, an array or a Series."""

NanPolicy: TypeAlias = Literal["raise", "omit"]

Jobs: TypeAlias = int | Literal["auto"] | None
"""The number of workers as joblib takes it, or "auto": one per processor if the run proves long."""
