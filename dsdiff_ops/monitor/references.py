"""Choose a run's reference from the monitor's history."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

from dsdiff_ops.errors import InputError
from dsdiff_ops.model import DynamicReference, Entry, Interval, Source
from dsdiff_ops.monitor.incidents import open_in, replay
from dsdiff_ops.monitor.journal import Journal

_SEASONS_KEPT = 4  # before the last clean window
_HOUR = 3600
_REACH, _LEAST_REACH = 3, 14  # how far back clean windows are sought, in lengths of the reference and in windows
OWN_PAST = DynamicReference(rolling=14, start=Source(uri="source"))  # the reference of a `source`
IsStored = Callable[[str], bool]  # of a snapshot's digest


@dataclass(frozen=True)
class Chosen:
    digests: list[str]  # of snapshots, the latest first
    words: str


def choose(
    journal: Journal, interval: Interval, past: DynamicReference | None, own_reference: str, is_stored: IsStored
) -> Chosen | None:
    """None where the monitor's own source is the reference, or the history has nothing to offer."""
    if past and past.rolling:
        windows, are_clean = _rolling(journal, interval, past.rolling, is_stored)
        waits = past.start and not journal.accepted(interval) and len(_windows(journal, interval)) < past.rolling
        if waits or not windows:
            return None
        first, last = (entry.interval.label for entry in (windows[0], windows[-1]))
        count = f"{len(windows)} windows{' without open findings' * are_clean}, from {first} to {last}"
        words = f"the rolling window of {first}" if len(windows) == 1 else f"a rolling reference of {count}"
        return Chosen([entry.digest or "" for entry in reversed(windows)], words)
    if past and past.season:
        clean = _a_season_ago(clean_windows(journal, interval, since_accepted=False), interval, past, is_stored)
        # Without any reference, no open finding could end, and so no window would be clean again.
        return clean or (
            None if past.start else _a_season_ago(_windows(journal, interval, False), interval, past, is_stored)
        )
    if (accepted := journal.accepted(interval, own_reference)) is None:
        return None
    words = f"the data of {accepted.interval.label}, which {accepted.who} accepted on {accepted.at:%Y-%m-%d}"
    if not is_stored(accepted.digest or ""):
        raise InputError(
            f"The reference is {words}, and its snapshot is gone. Accept another run, or take that decision back with "
            f"`dsdiff review --undo {accepted.id}`."
        )
    return Chosen([accepted.digest or ""], words)


def _windows(journal: Journal, interval: Interval, since_accepted: bool = True) -> list[Entry]:
    """The version of its own interval that a run corrects is no reference for it, unless a person accepted that."""
    entries = [
        one for one in journal.before(interval) if one.interval.span != interval.span or journal.acceptance_of(one)
    ]
    if since_accepted and (accepted := journal.accepted(interval)):
        entries = [entry for entry in entries if entry.interval.order >= accepted.interval.order]
    return list({one.interval.span: one for one in entries if one.digest and not one.trouble}.values())


def clean_windows(journal: Journal, interval: Interval, since_accepted: bool = True) -> list[Entry]:
    """Those in which no finding was open, so that a fault does not become normal; and those that a person accepted."""
    incidents = replay(journal.before(interval), journal.standing)
    blessed = {one.digest for one in journal.standing if one.action == "accept"}
    windows = _windows(journal, interval, since_accepted)
    return [one for one in windows if one.digest in blessed or not open_in(one, incidents)]


def _rolling(
    journal: Journal, interval: Interval, count: int, is_stored: IsStored, since_accepted: bool = True
) -> tuple[list[Entry], bool]:
    """The last clean windows, and whether they are clean: a long incident must not hold the reference in the past."""
    recent = _windows(journal, interval, since_accepted)[-max(_REACH * count, _LEAST_REACH) :]
    clean = {one.interval.span for one in clean_windows(journal, interval, since_accepted)}

    def last_stored(windows: list[Entry]) -> list[Entry]:
        return [*islice((one for one in reversed(windows) if is_stored(one.digest or "")), count)][::-1]

    windows = last_stored([one for one in recent if one.interval.span in clean])
    return windows or last_stored(recent), bool(windows)


def _a_season_ago(
    windows: list[Entry], interval: Interval, past: DynamicReference, is_stored: IsStored
) -> Chosen | None:
    """The latest that lies a whole number of seasons back."""

    def distance(entry: Entry) -> tuple[int, float]:
        seasons = round((ago := interval.start - entry.interval.start) / past.season_seconds)
        return seasons, abs(ago - seasons * past.season_seconds)

    for entry in sorted(windows, key=distance):
        seasons, miss = distance(entry)
        if seasons > 0 and miss <= _slack(interval, past) and is_stored(entry.digest or ""):
            ago = "one season" if seasons == 1 else f"{seasons} seasons"
            return Chosen([entry.digest or ""], f"the data of {entry.interval.label}, {ago} of {past.season} ago")
    return None


def _slack(interval: Interval, past: DynamicReference) -> float:
    """Half a window. A lone date is an hour off its season once the clocks have changed."""
    return min(max((interval.end - interval.start) or 2 * _HOUR, _HOUR), past.season_seconds) / 2


def needed_snapshots(journal: Journal, is_stored: IsStored) -> set[str]:
    """Those that the monitor's next runs may use, even if a decision is undone."""
    needed = {decision.digest for decision in journal.decisions} | {entry.digest for entry in journal.entries[-1:]}
    latest = next((entry for entry in reversed(journal.entries) if entry.digest), None)
    needed |= {latest.anchor, *latest.awaited} if latest else set()
    if latest and (past := latest.past):
        future = Interval(start=1e300, end=1e300, label="")
        windows = clean_windows(journal, future, since_accepted=False)
        needed |= {latest.memory.start if latest.memory else None}
        if past.rolling:
            accepted = journal.accepted(latest.interval)
            for interval in [future, *([accepted.interval] if accepted else [])]:
                needed |= {entry.digest for entry in _rolling(journal, interval, past.rolling, is_stored, False)[0]}
            if any(open_in(latest, journal.incidents)):  # it may outlast the clean windows
                needed |= {entry.digest for entry in _windows(journal, future)[-past.rolling :]}
        if past.season and windows:
            oldest = windows[-1].interval.start - _SEASONS_KEPT * past.season_seconds
            needed |= {entry.digest for entry in windows if entry.interval.start >= oldest}
    return {digest for digest in needed if digest}
