"""When a monitor's next run should have ended: by its schedule, or else by the way it has been running."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import pairwise
from statistics import median_low
from typing import Self

from dsdiff_ops.model import Data, Entry, Interval
from dsdiff_ops.model.interval import local
from dsdiff_ops.model.series import DAY

_MARGIN = timedelta(hours=1)  # for queues and retries
_LONGEST_LAG = timedelta(days=1)
_RECENT_RUNS = 10
_TWO_WEEKENDS = timedelta(days=15)
_LONGER_THAN_USUAL = 1.5
_FEWEST_PAUSES, _SHORTEST_HABIT = 3, timedelta(hours=3)


class Cadence(Data):
    began: datetime  # the last run that ended
    takes: timedelta = timedelta(hours=1)
    delay: timedelta = timedelta(0)  # from the end of a run's interval to its start, as in a queue
    pause: timedelta | None = None  # the longest that is usual between two runs

    @classmethod
    def of(cls, finished: Sequence[Entry]) -> Self:
        runs = sorted([one for one in finished if not one.backfill] or finished, key=lambda one: one.started)
        since = min(runs[-_RECENT_RUNS:][0].started, runs[-1].started - _TWO_WEEKENDS)
        firsts = {one.interval.span: one.started for one in reversed(runs)}  # a rerun follows no habit
        pauses = _usual_pause(sorted(one for one in firsts.values() if one >= since))
        # Runs that catch up on past dates follow each other closely, and their data tells the true step.
        dated = [one for one in runs[-_RECENT_RUNS:] if _is_dated(one.interval)]
        ends = sorted({one.interval.end for one in dated if not one.goes_by_its_moment})
        if steps := [timedelta(seconds=later - earlier) for earlier, later in pairwise(ends)]:
            pauses.append(median_low(steps))
        takes = median_low(one.at - one.started for one in runs[-_RECENT_RUNS:])
        # A run that began after the next interval had ended was catching up, and stood in no queue for that long.
        delays = ((one.started.timestamp() - one.interval.end, one.interval.end - one.interval.start) for one in dated)
        delay = timedelta(seconds=median_low([max(late, 0) for late, length in delays if late < length] or [0]))
        return cls(began=runs[-1].started, takes=takes, delay=delay, pause=max(pauses, default=None))

    @property
    def patience(self) -> timedelta:
        """How long a run may take before it counts as stuck."""
        return 2 * self.takes + _MARGIN

    def due_by_schedule(self, cron: str, zone: str, in_airflow: bool) -> datetime | None:
        """Runs may always start some time after the schedule's hour. Only Airflow's intervals end at that hour."""
        if (ticks := _ticks_around(cron, zone, self.began.replace(second=0, microsecond=0))) is None:
            return None
        lag = self.delay if in_airflow else self.began - ticks[0]
        return ticks[1] + min(lag, _LONGEST_LAG) + self.patience

    def due_by_habit(self) -> datetime | None:
        return None if self.pause is None else self.began + _LONGER_THAN_USUAL * self.pause + self.patience


def _usual_pause(starts: Sequence[datetime]) -> list[timedelta]:
    """The second longest: a weekend comes again, and one outage must not excuse the next. A burst of tries has none."""
    pauses = sorted(later - earlier for earlier, later in pairwise(starts))
    is_a_habit = len(pauses) >= _FEWEST_PAUSES and sum(pauses[:-1], timedelta(0)) >= _SHORTEST_HABIT
    return [pauses[-2]] if is_a_habit else []


def _is_dated(interval: Interval) -> bool:
    """A time column can hold numbers of its own, which are no seconds."""
    return abs(interval.labelled.timestamp() - interval.start) < 2 * DAY


@lru_cache(maxsize=4096)
def _ticks_around(cron: str, zone: str, minute: datetime) -> tuple[datetime, datetime] | None:
    """None for what is no cron expression, such as @once."""
    from croniter import CroniterError, croniter

    try:
        ticks = croniter(cron, local(minute.timestamp(), zone))
        following = ticks.get_next(float)
        return datetime.fromtimestamp(ticks.get_prev(float), UTC), datetime.fromtimestamp(following, UTC)
    except CroniterError:
        return None
