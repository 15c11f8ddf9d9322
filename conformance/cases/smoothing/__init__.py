"""Cases for the smoothers of pyimpl.kernels."""
