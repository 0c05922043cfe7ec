"""Judge a run's row count against the monitor's own past."""

import math
from statistics import median
from typing import Any

from dsdiff_ops.model import Finding, Interval
from dsdiff_ops.monitor.incidents import Incident
from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.monitor.payloads import RowCount

_FEWEST_RUNS = 5
_MOST_RUNS = 60
_MARGIN = 1.5  # a convention: a double load and a half load both lie beyond it
_BROKEN_OFF = 0.25  # a convention, of the median count
_CHANCE = 4  # standard deviations of a count


def row_count_finding(rows: int, journal: Journal, interval: Interval, still_open: list[Incident]) -> Finding | None:
    """The usual range leaves out the runs of an open finding, and from ten runs on, its one highest and one lowest."""
    counting = [incident for incident in still_open if isinstance(incident.last.finding.payload, RowCount)]
    odd = {entry.interval.order for incident in counting for entry, _ in incident.seen}
    entries = [entry for entry in journal.before(interval) if entry.rows and not entry.trouble]
    if accepted := journal.accepted(interval):
        entries = [entry for entry in entries if entry.interval.order >= accepted.interval.order]
    entries = [entry for entry in entries if entry.interval.order not in odd][-_MOST_RUNS:]
    # A load that broke off, and was too small to audit, must not make every count above it look usual.
    least = _BROKEN_OFF * median([entry.rows or 0 for entry in entries] or [0])
    counts = sorted(one.rows or 0 for one in entries if one.verdict != "inconclusive" or (one.rows or 0) >= least)
    if len(counts) < _FEWEST_RUNS:
        return None
    trimmed = int(len(counts) >= 10)
    low, high = counts[trimmed], counts[-1 - trimmed]
    if (
        min(low / _MARGIN, low - _CHANCE * math.sqrt(low))
        <= rows
        <= max(high * _MARGIN, high + _CHANCE * math.sqrt(high))
    ):
        return None
    change: Any = "shrank" if rows < low else "grew"
    payload = RowCount(rows=rows, usual=median(counts), range=(low, high), runs=len(counts), change=change)
    return Finding(engine="history", payload=payload, decides=True)
