"""Models apart from their data: from a paper, from a file, or from another library."""

from pyimpl.models.competing import CauseSpecificModel, FineGrayModel
from pyimpl.models.cox_model import CoxModel
from pyimpl.models.files import load_model
from pyimpl.models.lifelines_fits import from_lifelines
from pyimpl.models.model import LogisticModel, Model
from pyimpl.models.sklearn_fits import from_sklearn
from pyimpl.models.statsmodels_fits import from_statsmodels

__all__ = [
    "CauseSpecificModel",
    "CoxModel",
    "FineGrayModel",
    "LogisticModel",
    "Model",
    "from_lifelines",
    "from_sklearn",
    "from_statsmodels",
    "load_model",
]
