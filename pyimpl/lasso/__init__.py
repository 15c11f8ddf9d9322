"""The lasso, ridge regression and the elastic net."""

from pyimpl.lasso.fit import CoxNetFit, ElasticNetFit, LinearNetFit, LogisticNetFit
from pyimpl.lasso.linear import LinearModel
from pyimpl.lasso.net import elastic_net

__all__ = ["CoxNetFit", "ElasticNetFit", "LinearModel", "LinearNetFit", "LogisticNetFit", "elastic_net"]
