"""Cases for pyimpl.regression and the Kaplan-Meier curve."""
