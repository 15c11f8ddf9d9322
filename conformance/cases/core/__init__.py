"""Cases for pyimpl.core."""
