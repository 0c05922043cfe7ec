"""What the history knows of the model in each window. A later run adds to that, and rewrites no earlier entry."""

from collections.abc import Sequence

from dsdiff_ops.model import Entry, Interval, ScoredWindow
from dsdiff_ops.model.series import DAY, MOST_WINDOWS

BASELINE_RUNS = 28
_LONGEST_WAIT = 180 * DAY  # for labels, where the monitor does not say how late they come
_FEWEST_AWAITED = 14


def scored_windows(entries: Sequence[Entry]) -> list[ScoredWindow]:
    """The latest word on each that had labels, in order. One that was run again goes by that run and its data."""
    standing = {entry.interval.span: entry for entry in entries if entry.digest}
    own = {window.start: entry for entry in standing.values() for window in entry.scored if window.run == entry.run}
    latest = {}
    said = [(window, entry.at) for entry in entries for window in entry.scored]
    for window, _ in sorted(said, key=lambda one: (bool(one[0].labelled), one[1])):
        if (entry := own.get(window.start)) is None:
            latest[window.start] = window
        elif window.digest == entry.digest:
            latest[window.start] = window if window.run == entry.run else window.but(run=entry.run)
    return [latest[start] for start in sorted(latest)]


def scored_by_run(entries: Sequence[Entry]) -> dict[str, ScoredWindow]:
    return {window.run: window for window in scored_windows(entries) if window.run}


def model_metrics(window: ScoredWindow) -> dict[str, float]:
    """Under the names that a report gives them."""
    figures = {f"{metric}/current": value for metric, value in window.measured.items()}
    figures |= {f"{metric}/estimated": value for metric, value in window.estimated.items()}
    return {
        f"performance/{key}": one for key, one in (figures | {"labelled": window.labelled}).items() if one is not None
    }


def to_look_up(entries: Sequence[Entry], now: Interval, delay: float | None) -> tuple[list[Entry], bool]:
    """The runs that still lack labels, and the last sound ones that have them; and whether those are enough."""
    runs = {one.interval.span: one for one in entries if one.digest and one.interval.span != now.span}
    recent, known = [*runs.values()][-MOST_WINDOWS:], scored_by_run(entries)
    since = now.start - (2 * delay if delay else _LONGEST_WAIT)
    sound = [one.run for one in recent if one.run in known and known[one.run].is_judged and not known[one.run].fell]
    awaited = [
        one.run
        for place, one in enumerate(recent)
        if (one.interval.end >= since or len(recent) - place <= _FEWEST_AWAITED)
        and (one.run not in known or known[one.run].labelled < 1)
    ]
    wanted = {*awaited, *sound[-BASELINE_RUNS:]}
    return [one for one in recent if one.run in wanted], len(sound) >= BASELINE_RUNS


def calls_for_retraining(entries: Sequence[Entry], own: Entry) -> bool:
    """Once for each fall of a model, however many runs it lasts."""

    def advises(entry: Entry) -> bool:
        return bool(entry.health and entry.health.advice and entry.health.advice.action == "retrain")

    if not own.health or not advises(own):
        return False
    for entry in reversed([one for one in entries if one.interval.order < own.interval.order and one.health]):
        assert entry.health is not None
        measured = [window for window in entry.scored if window.is_judged and window.run]
        if entry.health.model != own.health.model or (measured and not any(window.fell for window in measured)):
            break
        if advises(entry):
            return False
    return True
