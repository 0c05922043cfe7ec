"""The pages' words for outcomes, counts and times."""

from datetime import UTC, datetime

from dsdiff_ops.model import TITLES

OUTCOMES = TITLES | {
    "fail": "Gate failed",
    "failed": "Could not finish",
    "late": "Late data",
    "unfinished": "Not finished",
    "withdrawn": "Withdrawn",
}


def counted(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"


def moment(when: datetime) -> str:
    return f"{when.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def ago(then: datetime, now: datetime) -> str:
    seconds = (now - then).total_seconds()
    for unit, length in (("days", 86_400), ("hours", 3_600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length:,.0f} {unit} ago"
    return "just now"
