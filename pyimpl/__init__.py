"""R's methods for clinical prediction models, in Python. Nothing here needs R.

Each subject lists its public names in its own `__all__`. They are all available from here, and load on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING

SUBJECTS = (
    "core",
    "io",
    "regression",
    "explanation",
    "discrimination",
    "survival",
    "pooling",
    "models",
    "imputation",
    "reclassification",
    "time_dependent",
    "planning",
    "evaluation",
    "selection",
    "lasso",
    "validation",
    "updating",
    "nomograms",
    "tables",
)

if TYPE_CHECKING:
    from pyimpl.core import *  # noqa: F403
    from pyimpl.discrimination import *  # noqa: F403
    from pyimpl.evaluation import *  # noqa: F403
    from pyimpl.explanation import *  # noqa: F403
    from pyimpl.imputation import *  # noqa: F403
    from pyimpl.io import *  # noqa: F403
    from pyimpl.lasso import *  # noqa: F403
    from pyimpl.models import *  # noqa: F403
    from pyimpl.nomograms import *  # noqa: F403
    from pyimpl.planning import *  # noqa: F403
    from pyimpl.pooling import *  # noqa: F403
    from pyimpl.reclassification import *  # noqa: F403
    from pyimpl.regression import *  # noqa: F403
    from pyimpl.selection import *  # noqa: F403
    from pyimpl.survival import *  # noqa: F403
    from pyimpl.tables import *  # noqa: F403
    from pyimpl.time_dependent import *  # noqa: F403
    from pyimpl.updating import *  # noqa: F403
    from pyimpl.validation import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if name == "__all__":
            return __dir__()
        if not name.startswith("_"):
            for subject in SUBJECTS:
                module = import_module(f"pyimpl.{subject}")
                if name in module.__all__:
                    return globals().setdefault(name, getattr(module, name))
        raise AttributeError(f"module 'pyimpl' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted(name for subject in SUBJECTS for name in import_module(f"pyimpl.{subject}").__all__)
