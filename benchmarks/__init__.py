"""Times rparity beside R and its Python peers in one run: `python -m benchmarks`."""
