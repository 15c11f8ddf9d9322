"""Multiple imputation, and the analysis of imputed data sets."""

from pyimpl.imputation.analysis import fit_imputed, pool_fits
from pyimpl.imputation.chained_equations import impute
from pyimpl.imputation.correlations import quickpred
from pyimpl.imputation.hazard import nelsonaalen
from pyimpl.imputation.patterns import MissingPattern, missing_pattern
from pyimpl.imputation.pooled_fit import PooledFit
from pyimpl.imputation.pooled_tests import PooledTests, pooled_test
from pyimpl.imputation.result import Imputation
from pyimpl.imputation.rubin import PooledEstimates, PooledScalar, pool_scalar

__all__ = [
    "Imputation",
    "MissingPattern",
    "PooledEstimates",
    "PooledFit",
    "PooledScalar",
    "PooledTests",
    "fit_imputed",
    "impute",
    "missing_pattern",
    "nelsonaalen",
    "pool_fits",
    "pool_scalar",
    "pooled_test",
    "quickpred",
]
