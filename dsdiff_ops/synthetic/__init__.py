"""Measures of how far synthetic rows are from real ones, and the limits that real data sets for them."""
