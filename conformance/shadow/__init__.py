"""Watching the statistical calls of an R script, and repeating each in Python."""
