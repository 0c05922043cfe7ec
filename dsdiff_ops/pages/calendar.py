"""A monitor's runs, by the month and day of their data."""

from calendar import Calendar
from collections import defaultdict
from dataclasses import dataclass
from datetime import date

from dsdiff_ops.pages.runs import Listed

MONTHS_SHOWN = 3
_WORST_FIRST = ("drift", "fail", "failed", "late", "unfinished", "inconclusive", "no_drift", "pass", "withdrawn")


@dataclass(frozen=True)
class Day:
    date: date
    runs: list[Listed]

    @property
    def outcome(self) -> str | None:
        """The worst of those that were not replaced."""
        counting = [one for one in self.runs if not one.is_replaced] or self.runs
        return min((one.outcome for one in counting), key=_WORST_FIRST.index, default=None)


@dataclass(frozen=True)
class Months:
    shown: dict[date, list[Day | None]]  # by its first day, each in whole weeks from Monday
    earlier: date | None  # the last month of the view before, if there are runs to see
    later: date | None

    @classmethod
    def of(cls, runs: list[Listed], until: date | None) -> "Months":
        by_day = defaultdict(list)
        for run in runs:
            by_day[run.day].append(run)
        busy = sorted({_number(day) for day in by_day})
        last = min(max(_number(until), busy[0]), busy[-1]) if until else busy[-1]
        before, after = [one for one in busy if one <= last - MONTHS_SHOWN], [one for one in busy if one > last]
        shown = {
            first: [
                Day(day, by_day.get(day, [])) if day.month == first.month else None
                for day in Calendar().itermonthdates(first.year, first.month)
            ]
            for first in map(_first_day, range(max(last - MONTHS_SHOWN + 1, 12), last + 1))
        }
        later = _first_day(min(after[0] + MONTHS_SHOWN - 1, busy[-1])) if after else None
        return cls(shown, _first_day(before[-1]) if before else None, later)


def _number(day: date) -> int:
    return 12 * day.year + day.month - 1


def _first_day(number: int) -> date:
    return date(number // 12, number % 12 + 1, 1)
