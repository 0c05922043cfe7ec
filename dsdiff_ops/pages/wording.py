"""The pages' words for outcomes, counts and times."""

from datetime import UTC, datetime

from dsdiff_ops.model import TITLES, Curve
from dsdiff_ops.model.wording import number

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


def latest(curve: Curve) -> str:
    """Of its first line, or of another that goes on for longer."""
    figure = next(
        one for row in reversed([*zip(*curve.series.values(), strict=True)]) for one in row if one is not None
    )
    return f"{figure:.0%}" if curve.percent else f"{figure:,.0f}" if figure.is_integer() else number(figure, 3)


def ago(then: datetime, now: datetime) -> str:
    seconds = (now - then).total_seconds()
    for unit, length in (("days", 86_400), ("hours", 3_600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length:,.0f} {unit} ago"
    return "just now"
