"""Multiple imputation, and the analysis of imputed data sets."""

from pyimpl.imputation.analysis import fit_imputed, pool_fits
from pyimpl.imputation.pooled_fit import PooledFit
from pyimpl.imputation.pooled_tests import PooledTests, pooled_test
from pyimpl.imputation.rubin import PooledEstimates, PooledScalar, pool_scalar

__all__ = [
    "PooledEstimates",
    "PooledFit",
    "PooledScalar",
    "PooledTests",
    "fit_imputed",
    "pool_fits",
    "pool_scalar",
    "pooled_test",
]
