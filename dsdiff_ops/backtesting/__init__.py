"""Replay a dated table's past as its monitor would have seen it. Nothing is sent, logged or kept."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Mapping
from datetime import date
from typing import TYPE_CHECKING, Any

from dsdiff_ops.api import SourceLike, check_writable, monitor_of
from dsdiff_ops.backtesting.outcome import Backtest
from dsdiff_ops.config import Monitor
from dsdiff_ops.errors import InputError
from dsdiff_ops.model.history import seconds_in
from dsdiff_ops.model.interval import as_moment
from dsdiff_ops.model.series import WEEK
from dsdiff_ops.runner.triggers import as_date
from dsdiff_ops.store.folder import Folder
from dsdiff_ops.store.mlflow_login import mlflow_login

if TYPE_CHECKING:
    from dsdiff_ops.data.clock import Clock

__all__ = ["Backtest", "backtest"]
PLANTED_WINDOWS = 3
_OF_A_RUN = ("at", "backfill", "mlflow")


def backtest(
    source: SourceLike = None,
    time: str | int | None = None,
    every: str | float | None = None,
    *,
    since: date | str | None = None,
    until: date | str | None = None,
    plant: bool | int = False,
    config: str | os.PathLike[str] | None = None,
    read: Mapping[str, Any] | None = None,
    out: str | os.PathLike[str] | None = None,
    **keywords: Any,
) -> Backtest:
    """Cut `source` into windows of `every` (such as 1h, 1d, 1w or 1mo), and say when a monitor would have alerted.

    `since` and `until` bound the windows that are replayed; the rows before them are the past. `plant` also plants the
    usual incidents, in three quiet windows or in as many as it says, and reports which were caught. `out` is a folder
    for backtest.json. The other keywords are `audit`'s. Progress goes to the logger `dsdiff_ops`.
    """
    keys = {key: value for key, value in keywords.items() if key not in _OF_A_RUN}
    monitor = monitor_of(config, keys | {"time": time})
    return run_backtest(
        monitor, source, every, since, until, PLANTED_WINDOWS if plant is True else int(plant), read or {}, out
    )


def run_backtest(
    monitor: Monitor,
    source: SourceLike,
    every: str | float | None,
    since: date | str | None,
    until: date | str | None,
    plant: int,
    read: Mapping[str, Any],
    out: str | os.PathLike[str] | None,
) -> Backtest:
    from dsdiff_ops.backtesting.replay import Replay
    from dsdiff_ops.backtesting.table import DatedTable
    from dsdiff_ops.runner import Run

    if monitor.gate is not None or monitor.time is False:
        raise InputError("A backtest replays the windows of a dated table, so it takes no gate and no `time=False`.")
    if source is None and monitor.source is None:
        raise InputError("No source was given. Pass a dated table, or a monitor file that has a `source`.")
    if out is not None:
        check_writable(os.fspath(out))
    ends = {"`since`": since, "`until`": until}
    first, last = (
        as_moment(as_date(one, what), monitor.timezone).timestamp() if one else None for what, one in ends.items()
    )
    with tempfile.TemporaryDirectory() as home, mlflow_login(monitor.registry_connection):
        try:
            table = DatedTable.read(monitor, source, read, Folder.at(home))
            result = Replay(table, table.windows(_length(every, monitor, table.clock), last)).run(first, plant)
        finally:
            Run.release_tables()
    if out is not None:
        Folder.at(os.fspath(out)).write("backtest.json", json.dumps(result.to_dict(), indent=1).encode())
    return result


def _length(every: str | float | None, monitor: Monitor, clock: Clock) -> float:
    """By default the monitor's; or else a day, unless the table's dates lie weeks or months apart."""
    if (is_dated := clock.is_dated) and not (every or monitor.every or monitor.schedule):
        every = "1mo" if clock.tick >= 4 * WEEK else "1w" if clock.tick >= WEEK else "1d"
    try:
        length = monitor.period_seconds if every is None and is_dated else 0.0
        length = length or (seconds_in(str(every)) if is_dated else float(every or 0))
    except ValueError as error:
        remedy = str(error) if is_dated else "the time column holds plain numbers, so give a number."
        raise InputError(f"`every` is {every!r}: {remedy}") from None
    if not length > 0:
        raise InputError("The time column holds plain numbers. Set `every` to how many of them make a window.")
    return length
