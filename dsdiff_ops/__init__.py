"""Explain what changed between two datasets."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"
__all__ = ["ForestCases", "InputError", "Report", "audit", "backtest", "gate", "rewrite", "weights"]

# Dependencies read these when they are imported, so they are set before any of them can be.
os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("GX_ANALYTICS_ENABLED", "false")
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_MODEL_CATALOG_URI", "")
os.environ.setdefault("SNOWFLAKE_DISABLE_PLATFORM_DETECTION", "true")

if TYPE_CHECKING:
    from dsdiff_ops.api import audit, gate, weights
    from dsdiff_ops.backtesting import backtest
    from dsdiff_ops.engines.cases.forest import ForestCases
    from dsdiff_ops.errors import InputError
    from dsdiff_ops.model import Report
    from dsdiff_ops.rewriting import rewrite

_MODULES = {
    "ForestCases": "engines.cases.forest",
    "InputError": "errors",
    "Report": "model",
    "audit": "api",
    "backtest": "backtesting",
    "gate": "api",
    "rewrite": "rewriting",
    "weights": "api",
}


def __getattr__(name: str) -> Any:
    """Load public names on first use, which keeps `dsdiff --help` and DAG parsing instant."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
