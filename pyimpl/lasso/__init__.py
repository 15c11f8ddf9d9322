"""The lasso, ridge regression and the elastic net."""

from pyimpl.lasso.family_fits import CoxNetFit, LinearNetFit, LogisticNetFit
from pyimpl.lasso.fit import ElasticNetFit
from pyimpl.lasso.linear import LinearModel
from pyimpl.lasso.net import elastic_net

__all__ = ["CoxNetFit", "ElasticNetFit", "LinearModel", "LinearNetFit", "LogisticNetFit", "elastic_net"]
