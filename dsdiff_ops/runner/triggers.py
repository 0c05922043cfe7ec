"""What a caller says of a run's date."""

from datetime import date, datetime

from dsdiff_ops.errors import InputError
from dsdiff_ops.model import Interval, Trigger


def as_date(text: date | str, what: str) -> date:
    try:
        return text if isinstance(text, date) else datetime.fromisoformat(text)
    except (ValueError, TypeError):
        raise InputError(f"{what} is {text!r}, which is no date. Write it as 2026-03-01 or 2026-03-01T06:00.") from None


def trigger_of(at: date | str | None, backfill: bool, zone: str = "UTC") -> Trigger:
    """`at` is a date, or an interval written as START/END."""
    ends = [] if at is None else at.split("/") if isinstance(at, str) and at.count("/") == 1 else [at]
    return Trigger(
        interval=Interval.between(*(as_date(end, "`at`") for end in ends)) if ends else None, backfill=backfill
    )
