"""Explain a random forest by real rows. Equation and section numbers here are those of the paper

"Case-based Explainability for Random Forest: Prototypes, Critics, Counter-factuals and Semi-factuals".
"""

from dsdiff_ops.engines.cases.forest.estimator import ForestCases

__all__ = ["ForestCases"]
