"""Cases for the analysis of imputed data sets."""
