"""What a caller says of a run's date."""

from datetime import UTC, date, datetime, timedelta

from dsdiff_ops.errors import InputError
from dsdiff_ops.model import Interval, Trigger
from dsdiff_ops.monitor.journal import Journal

_FURTHEST_EAST = timedelta(hours=14)  # where it is tomorrow already
_DAY = timedelta(days=1)


def as_date(text: date | str, what: str) -> date:
    try:
        return text if isinstance(text, date) else datetime.fromisoformat(text)
    except (ValueError, TypeError):
        raise InputError(f"{what} is {text!r}, which is no date. Write it as 2026-03-01 or 2026-03-01T06:00.") from None


def trigger_of(at: date | str | None, backfill: bool, zone: str = "UTC") -> Trigger:
    """`at` is a date, or an interval written as START/END."""
    trigger = Trigger(zone=zone, backfill=backfill)
    if at is None:
        return trigger
    ends = [as_date(one, "`at`") for one in (at.split("/") if isinstance(at, str) and at.count("/") == 1 else [at])]
    interval, now = Interval.between(ends[0], ends[-1], zone), datetime.now(UTC) + _FURTHEST_EAST
    if interval.end < interval.start:
        raise InputError(f"`at` is {at}, which ends before it starts. Write it as START/END.")
    if (
        interval.start > now.timestamp() or interval.end > (now + _DAY).timestamp()
    ):  # today may be audited while it lasts
        raise InputError(f"`at` is {at}, which reaches into the future. Give the date of the data.")
    return trigger.but(interval=interval)


def since_last_run(trigger: Trigger, journal: Journal, run: str) -> Trigger:
    """From the end of the last run that read its data, or is about to, up to the trigger's moment."""
    now = trigger.interval_or_moment
    others = [*(one for one in journal.entries if not one.trouble), *journal.under_way]
    ends = [one.interval.end for one in others if one.run != run and one.interval.end < now.end]
    start = max(ends, default=now.end - _DAY.total_seconds())
    return trigger.but(interval=now.but(start=start), since_last_run=True)
