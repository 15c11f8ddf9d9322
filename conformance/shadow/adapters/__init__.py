"""The adapters, one module for each family of R functions. The .R files here have what their R code shares."""
