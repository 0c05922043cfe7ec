"""Plain typed data that every layer shares."""

from dsdiff_ops.model.base import SIDES, Data, Settings, Side
from dsdiff_ops.model.evidence import Bars, Curve, Evidence, Exhibit, Gallery, Grid, Points, Scatter
from dsdiff_ops.model.findings import EXAMPLE_ROWS, Condition, Finding, Moment, Result, Severity
from dsdiff_ops.model.gate import Failure, GateRules
from dsdiff_ops.model.history import UNNAMED, Decision, DynamicReference, Entry, Interval, Observation, Retest, Trigger
from dsdiff_ops.model.redact import WITHHELD, Redact
from dsdiff_ops.model.report import Dataset, Report, StepStatus, Verdict
from dsdiff_ops.model.schema import MEDIA, Column, Kind, Modality, Schema, Stored
from dsdiff_ops.model.source import ReadOptions, Source

__all__ = [
    "EXAMPLE_ROWS",
    "MEDIA",
    "SIDES",
    "UNNAMED",
    "WITHHELD",
    "Bars",
    "Column",
    "Condition",
    "Curve",
    "Data",
    "Dataset",
    "Decision",
    "DynamicReference",
    "Entry",
    "Evidence",
    "Exhibit",
    "Failure",
    "Finding",
    "Gallery",
    "GateRules",
    "Grid",
    "Interval",
    "Kind",
    "Modality",
    "Moment",
    "Observation",
    "Points",
    "ReadOptions",
    "Redact",
    "Report",
    "Result",
    "Retest",
    "Scatter",
    "Schema",
    "Settings",
    "Severity",
    "Side",
    "Source",
    "StepStatus",
    "Stored",
    "Trigger",
    "Verdict",
]
