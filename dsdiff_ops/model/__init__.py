"""Plain typed data that every layer shares."""

from dsdiff_ops.model.base import SIDES, Data, Settings, Side
from dsdiff_ops.model.evidence import Bars, Curve, Evidence, Exhibit, Gallery, Grid, Points, Scatter
from dsdiff_ops.model.findings import EXAMPLE_ROWS, Condition, Finding, Result
from dsdiff_ops.model.report import Dataset, Report, StepStatus, Verdict
from dsdiff_ops.model.schema import MEDIA, Column, Kind, Modality, Schema, Stored
from dsdiff_ops.model.source import ReadOptions, Source

__all__ = [
    "EXAMPLE_ROWS",
    "MEDIA",
    "SIDES",
    "Bars",
    "Column",
    "Condition",
    "Curve",
    "Data",
    "Dataset",
    "Evidence",
    "Exhibit",
    "Finding",
    "Gallery",
    "Grid",
    "Kind",
    "Modality",
    "Points",
    "ReadOptions",
    "Report",
    "Result",
    "Scatter",
    "Schema",
    "Settings",
    "Side",
    "Source",
    "StepStatus",
    "Stored",
    "Verdict",
]
