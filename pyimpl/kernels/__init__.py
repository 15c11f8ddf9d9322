"""Risk sets, product limits, pairs, smoothers and Newton's method, on clean arrays and many resamples at once."""
