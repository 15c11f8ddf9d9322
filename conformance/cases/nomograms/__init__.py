"""Cases for nomograms."""
