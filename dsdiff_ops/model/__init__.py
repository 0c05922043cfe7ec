"""Plain typed data that every layer shares."""

from dsdiff_ops.model.base import SIDES, Data, Settings, Side
from dsdiff_ops.model.channel import Channel
from dsdiff_ops.model.dataset import Dataset
from dsdiff_ops.model.evidence import Bars, Curve, Evidence, Exhibit, Gallery, Grid, Histogram, Points, Scatter
from dsdiff_ops.model.findings import EXAMPLE_ROWS, Finding, Moment, Result
from dsdiff_ops.model.history import (
    UNFINISHED,
    UNNAMED,
    Decision,
    DynamicReference,
    Entry,
    Observation,
    Recheck,
    Retest,
)
from dsdiff_ops.model.interval import Interval, Trigger
from dsdiff_ops.model.payload import Payload, Severity
from dsdiff_ops.model.performance import Advice, Health, Impact, ModelVersion, ScoredWindow, WatchedModel
from dsdiff_ops.model.predicate import Condition, Predicate, alike, matches, rule
from dsdiff_ops.model.read_options import ReadOptions
from dsdiff_ops.model.record import Check, Record
from dsdiff_ops.model.redact import NO_REDACTION, Redact
from dsdiff_ops.model.related import Keys
from dsdiff_ops.model.report import TITLES, Report, StepStatus, Verdict
from dsdiff_ops.model.schema import MEDIA, Column, Kind, Modality, Schema, Stored
from dsdiff_ops.model.series import Episode, Memory, Period, Scope, Series, Statistic, Watch
from dsdiff_ops.model.source import Source
from dsdiff_ops.model.trends import ColumnTrend, Trends
from dsdiff_ops.model.values import WITHHELD, Profile, Typical, Value
from dsdiff_ops.model.wording import Terms
