"""Cases for pyimpl.imputation."""
