"""Confirmed segments: search the rows for short rules, and test each at a level that pays for the search.

Gains are log-likelihood ratios, in nats. See docs/engines/segments.md for the method as a whole.
"""
