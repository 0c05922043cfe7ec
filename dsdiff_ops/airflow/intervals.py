"""Which interval a DAG run is of, and the dates that its templates and queries get from that."""

from datetime import datetime
from typing import Any

import pendulum
from airflow.sdk import CronDataIntervalTimetable

from dsdiff_ops.config import Monitor
from dsdiff_ops.model import Interval, Trigger
from dsdiff_ops.runner import Run
from dsdiff_ops.runner.triggers import since_last_run


def trigger_for(monitor: Monitor, run: Run, context: Any) -> Trigger:
    """Without an interval, the run's time column dates it, or its moment."""
    dag_run, zone, timetable = context["dag_run"], monitor.timezone, context["dag"].timetable
    moment, logical = dag_run.run_after, context.get("logical_date")
    start, end = (context.get(key) or logical for key in ("data_interval_start", "data_interval_end"))
    if dag_run.run_type == "manual" and isinstance(timetable, CronDataIntervalTimetable):
        start, end = _by_hand(timetable, logical, (start, end), moment)
    trigger = Trigger(
        interval=start and Interval.between(start, end, zone),
        moment=moment,
        zone=zone,
        backfill=dag_run.run_type == "backfill",
        dag_id=dag_run.dag_id,
    )
    if start != end:
        return trigger
    if monitor.source:
        return trigger.but(interval=start and _last_window(monitor, start, moment))
    if not (monitor.current and monitor.current.reads_a_range):
        return trigger
    earlier = run.beginning()
    if earlier and earlier.occasion.since_last_run:  # a retry reads the same rows
        return earlier.occasion
    return since_last_run(trigger, run.journal(monitor.name), run.identity)


def _by_hand(cron: Any, logical: datetime | None, given: tuple[Any, Any], moment: datetime) -> tuple[Any, Any]:
    """The interval that holds the logical date; or, until that has ended, the last whole one.

    Airflow would give the one before the logical date. An interval that a person spelled out is kept.
    """
    from airflow.timetables.base import TimeRestriction

    timetable = scheduling(cron)
    ended = timetable.infer_manual_data_interval(run_after=pendulum.instance(logical or moment))
    if logical and tuple(ended) != given:
        return given
    unbounded = TimeRestriction(earliest=None, latest=None, catchup=True)
    holding = timetable.next_dagrun_info(last_automated_data_interval=ended, restriction=unbounded).data_interval
    return tuple(holding if holding.end <= moment else ended)


def scheduling(cron: Any) -> Any:
    """The scheduler's own timetable, which can count. That of the SDK only declares."""
    from airflow.timetables.interval import CronDataIntervalTimetable

    return CronDataIntervalTimetable(cron.expression, cron.timezone)


def _last_window(monitor: Monitor, logical: datetime, moment: datetime) -> Interval:
    """The same rule for a `source`, where the schedule gives no interval."""
    from dsdiff_ops.data.periods import window_holding

    length, zone = monitor.period_seconds, monitor.timezone
    holding = window_holding(logical.timestamp(), length, zone)
    has_ended = holding.end <= moment.timestamp()
    return holding if has_ended else window_holding(logical.timestamp(), length, zone, -1)


def template_dates(trigger: Trigger) -> dict[str, Any]:
    """In place of Airflow's own, which are in UTC and follow the logical date."""
    start, end, day = map(pendulum.instance, trigger.dates)
    return {
        "data_interval_start": start,
        "data_interval_end": end,
        "logical_date": day,
        "ds": day.strftime("%Y-%m-%d"),
        "ds_nodash": day.strftime("%Y%m%d"),
        "ts": day.isoformat(),
        "ts_nodash": day.strftime("%Y%m%dT%H%M%S"),
        "ts_nodash_with_tz": day.strftime("%Y%m%dT%H%M%S%z"),
    }
