"""Cases for pyimpl.fitting."""
