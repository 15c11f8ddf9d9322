"""How often each default 95% interval covers the truth, by simulation: `python -m benchmarks.coverage`."""
