"""Which rows make different features matter? Section 3.3 of "What is Different Between These Datasets?"."""

from dsdiff_ops.engines.influence.engine import Influence

__all__ = ["Influence"]
