"""Cases for pyimpl.reclassification."""
