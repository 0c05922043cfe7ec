"""Rewrite the current texts to read like the reference, and measure again. "Improving" in the paper's Appendix E."""

from dsdiff_ops.rewriting.outcome import Rewriting
from dsdiff_ops.rewriting.rewriter import rewrite

__all__ = ["Rewriting", "rewrite"]
