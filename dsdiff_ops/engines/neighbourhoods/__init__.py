"""Which kinds of row became commoner, rarer or more distant? Section 3.4 of the dataset-differences paper."""

from dsdiff_ops.engines.neighbourhoods.engine import Neighbourhoods

__all__ = ["Neighbourhoods"]
