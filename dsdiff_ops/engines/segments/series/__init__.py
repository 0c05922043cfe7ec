"""Judge a window against the series of windows before it: statistics per window, forecasts, and what went wrong."""
