"""Confirmed segments: search one half of the rows for rules, test them on the other, and say each cause once.

Gains are log-likelihood ratios, in nats. See docs/engines/segments.md for the method as a whole.
"""
