"""A monitor's history as its records tell it: which runs count, and where each is placed."""

import operator
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property, reduce
from itertools import chain, groupby
from typing import Any

from dsdiff_ops.errors import DsdiffError, InputError, suggestion, without_secrets
from dsdiff_ops.model import Entry, Interval, Recheck, Redact
from dsdiff_ops.monitor.incidents import Incident, replay, with_ids_of_format_1
from dsdiff_ops.monitor.records import Records
from dsdiff_ops.store.folder import Folder
from dsdiff_ops.store.home import monitor_folder

LONGEST_RUN = timedelta(days=1)  # one that has not finished by then was killed


class Journal(Records):
    @classmethod
    def of(cls, home: Folder, monitor: str) -> "Journal":
        return cls(monitor_folder(home, monitor))

    @classmethod
    def holding(cls, home: Folder, entries: list[Entry]) -> "Journal":
        """These entries, in order, and no decisions. Nothing is read."""
        journal = cls(home)
        vars(journal).update(finished=entries, entries=entries, unfinished=[], decisions=[])
        return journal

    @classmethod
    def existing(cls, home: Folder, monitor: str) -> "Journal":
        if not (journal := cls.of(home, monitor)).runs:
            if damage := journal.damage:
                raise DsdiffError(" ".join(damage))
            known = (home / "history").names()
            remedy = suggestion(monitor, known) if known else "Give an audit a --name, or check DSDIFF_HOME."
            raise InputError(f"No monitor {monitor!r} has run in {without_secrets(home.uri)}. {remedy}")
        return journal

    @classmethod
    def all(cls, home: Folder) -> list["Journal"]:
        return [cls(home / "history" / name) for name in (home / "history").names()]

    def every_attempt(self) -> list[Entry]:
        """Read anew, the oldest first, with the repeated ones that `finished` leaves out."""
        return sorted(Journal(self.folder).records("entries", Entry), key=lambda one: one.at)

    @cached_property
    def finished(self) -> list[Entry]:
        """Every run that ended, in the order of their data. One that was merely repeated is there once."""
        rechecks = defaultdict(list)
        for recheck in self.records("rechecks", Recheck):
            rechecks[recheck.attempt].append(recheck)
        found: list[Entry] = []
        stored = with_ids_of_format_1(sorted(self.records("entries", Entry), key=_place))
        for _, alike in groupby(stored, lambda one: one.interval.order):
            kept: list[Entry] = []
            for entry in alike:
                entry = reduce(Entry.rechecked, rechecks.get(entry.attempt, ()), entry) if rechecks else entry
                if repeated := [one for one in kept if self._gives_way(one, entry)]:
                    entry = entry.but(retests=[test for one in (entry, *repeated) for test in one.retests])
                kept = [*(one for one in kept if one not in repeated), entry]
            found += kept
        return found

    def _gives_way(self, earlier: Entry, entry: Entry) -> bool:
        is_repeated = entry.follows(earlier) and entry.repeats(earlier)
        return is_repeated and (self.is_withdrawn(entry) or not self.is_withdrawn(earlier))

    @cached_property
    def unfinished(self) -> list[Entry]:
        """Runs that began, and are still going or were killed."""
        started = list(self.records("started", Entry))
        ended = {one.run: one.at for one in sorted(self.finished, key=lambda one: one.at)} if started else {}
        return [one for one in started if one.run not in ended or ended[one.run] < one.at]

    @property
    def under_way(self) -> list[Entry]:
        return [one for one in self.unfinished if datetime.now(UTC) - one.at < LONGEST_RUN]

    @cached_property
    def runs(self) -> list[Entry]:
        """All that there is to list."""
        return sorted([*self.finished, *self.unfinished], key=lambda one: (one.interval.span, one.started))

    @cached_property
    def entries(self) -> list[Entry]:
        """The runs that count. A failure does only until its interval, or its run, has a result."""
        counted: list[Entry] = []
        standing = (one for one in self.finished if not self.is_withdrawn(one))
        for _, group in groupby(standing, lambda one: one.interval.span):
            alike = list(group)
            failures = [one for one in alike if one.trouble and not self.was_redone(one)]
            counted += [one for one in alike if not one.trouble] or failures[-1:]
        return counted

    @cached_property
    def incidents(self) -> list[Incident]:
        return replay(self.entries, self.standing)

    @property
    def withdrawn_incidents(self) -> list[Incident]:
        """Those that only withdrawn runs had found."""
        runs = [one for one in self.finished if one.sightings and self.is_withdrawn(one)]
        standing = {own for incident in self.incidents for own in incident.ids} if runs else set()
        return [one for one in replay(runs) if one.id not in standing]

    @property
    def is_gate(self) -> bool:
        return any(one.verdict in ("pass", "fail") for one in self.finished)

    def latest_of(self, runs: Sequence[Entry]) -> Entry | None:
        """The one that says how things stand. An undated run gives way to any that began after it."""
        last_attempts = {one.run: one.at for one in sorted(runs, key=lambda one: one.at)}
        standing = [one for one in runs if not self.is_withdrawn(one) and one.at == last_attempts[one.run]]
        began = [one.started for one in standing if not one.backfill]
        left = [one for one in standing if not one.is_undated or one.started >= max(began, default=one.started)]
        return max(left, key=lambda one: (one.interval.span, one.started), default=None)

    def is_made_good(self, failure: Entry) -> bool:
        later = (one for one in self.entries if not one.trouble and one.at > failure.at)
        own = failure.interval
        return any(
            one.run == failure.run or one.interval.label == own.label or one.interval.span == own.span for one in later
        )

    @cached_property
    def last_words(self) -> dict[tuple[float, float], Entry]:
        """For each interval, in order, the run that has the last word on it."""
        return {entry.interval.span: entry for entry in self.entries}

    def successor(self, entry: Entry) -> Entry | None:
        """The run that replaced it. Runs that overlapped and disagree both stand."""
        last = self.last_words.get(entry.interval.span, entry)
        is_repeated = last.follows(entry) and last.repeats(entry)
        is_corrected = entry.trouble or last.interval.order > entry.interval.order or is_repeated
        return last if is_corrected and last.at > entry.at else None

    @cached_property
    def _last_attempts(self) -> dict[str, datetime]:
        return {one.run: one.at for one in sorted(self.runs, key=lambda one: one.at)}

    def was_redone(self, entry: Entry) -> bool:
        """As when it is cleared in Airflow."""
        return self._last_attempts.get(entry.run, entry.at) > entry.at

    def folder_of(self, entry: Entry) -> str:
        """Below runs/, the one that holds its report."""
        return entry.attempt if self.was_redone(entry) else entry.run

    def entry_named(self, name: str | None) -> Entry:
        """The latest run that read its data; of that date or id, if one is given."""
        dated = [one for one in self.entries if name in (None, one.interval.label)]
        for entry in reversed(dated or [one for one in self.finished if name == self.id_of(one)]):
            if entry.digest:
                return entry
        raise InputError(
            f"No run{f' {name!r}' if name else ''} of this monitor has read its data. See `dsdiff history`."
        )

    def id_of(self, entry: Entry) -> str:
        return self.folder_of(entry).partition("/")[2]

    def redaction(self, *more: Entry) -> Redact | None:
        """What the monitor withholds now. A run that failed can only add to it, as it may not have seen the columns."""
        latest = sorted([*self.finished, *more], key=lambda entry: entry.at)
        start = max((place for place, entry in enumerate(latest) if not entry.trouble), default=0)
        known = [entry.redact for entry in latest[start:] if entry.redact is not None]
        return reduce(operator.or_, known) if known else None

    def before(self, interval: Interval) -> list[Entry]:
        """With the versions of its own stretch that it corrects."""
        return [entry for entry in self.entries if entry.interval.order < interval.order]

    def placed(self, entry: Entry, by_data_alone: bool = False) -> Interval:
        """A run comes after those of its interval that had ended when it began, and so can resolve their findings.

        Runs that overlap share a revision, and neither resolves the other's. So does one that says nothing new.
        """
        interval = self.as_known(entry.interval)
        same = (one for one in self.finished if one.interval.span == interval.span and not one.trouble)
        known = [one for one in same if entry.follows(one) and not self.is_withdrawn(one)]
        last = max((one.interval.revision for one in known), default=0)
        is_news = not entry.trouble and any(
            one.digest != entry.digest if by_data_alone else not entry.repeats(one)
            for one in known
            if one.interval.revision == last
        )
        return interval.but(revision=last + is_news)

    def as_known(self, interval: Interval) -> Interval:
        """A day is one interval, whether Airflow, a lone date or a time column gave it."""
        known = [one.interval for one in self.entries if not one.trouble]
        exact = (one for one in known if one.span == interval.span)
        return next(chain(exact, (one for one in known if one.is_same_day(interval))), interval)

    @property
    def damage(self) -> list[str]:
        """A sentence on each record that cannot be read."""
        _ = self.runs, self.decisions
        folder = without_secrets(self.folder.uri)
        return [f"{folder}/{name} is damaged, or of a later release." for name in self.unread]


def _place(entry: Entry) -> tuple[Any, ...]:
    return entry.interval.order, entry.at
