"""A monitor's records. Each is a file of its own, so that runs at the same time need no lock, on any store."""

import operator
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property, reduce
from typing import Any, TypeVar

from dsdiff_ops.errors import DsdiffError, InputError, suggestion, without_secrets
from dsdiff_ops.model import Data, Decision, Entry, Interval, Redact
from dsdiff_ops.model.base import FROM_JSON
from dsdiff_ops.store.folder import Folder
from dsdiff_ops.store.home import monitor_folder

Record = TypeVar("Record", bound=Data)


@dataclass(frozen=True)
class Journal:
    """What it has read, it keeps. Make a new one to see later records."""

    folder: Folder
    unread: list[str] = field(default_factory=list)  # files that are damaged, or of a newer format

    @classmethod
    def of(cls, home: Folder, monitor: str) -> "Journal":
        return cls(monitor_folder(home, monitor))

    @classmethod
    def holding(cls, home: Folder, entries: list[Entry]) -> "Journal":
        """These entries, in order, and no decisions. Nothing is read."""
        journal = cls(home)
        vars(journal).update(entries=entries, decisions=[])
        return journal

    @classmethod
    def existing(cls, home: Folder, monitor: str) -> "Journal":
        if not (journal := cls.of(home, monitor)).entries:
            known = (home / "history").names()
            remedy = suggestion(monitor, known) if known else "Give an audit a --name, or check DSDIFF_HOME."
            raise InputError(f"No monitor {monitor!r} has run in {without_secrets(home.uri)}. {remedy}")
        return journal

    @classmethod
    def all(cls, home: Folder) -> list["Journal"]:
        return [cls(home / "history" / name) for name in (home / "history").names()]

    @cached_property
    def entries(self) -> list[Entry]:
        return sorted(self.records("entries", Entry), key=lambda entry: entry.interval.order)

    def entry_named(self, name: str | None) -> Entry:
        """The latest run that read its data; of that date or id, if one is given."""
        for entry in reversed(self.entries):
            if entry.digest and name in (None, entry.interval.label, entry.run.partition("/")[2]):
                return entry
        raise InputError(
            f"No run{f' {name!r}' if name else ''} of this monitor has read its data. See `dsdiff history`."
        )

    def redaction(self, *more: Entry) -> Redact | None:
        """What the monitor withholds now. A run that failed can only add to it, as it may not have seen the columns."""
        latest = sorted([*self.entries, *more], key=lambda entry: entry.at)
        start = max((place for place, entry in enumerate(latest) if not entry.trouble), default=0)
        known = [entry.redact for entry in latest[start:] if entry.redact is not None]
        return reduce(operator.or_, known) if known else None

    def before(self, interval: Interval) -> list[Entry]:
        return [entry for entry in self.entries if entry.interval.order < interval.order]

    def placed(self, interval: Interval, digest: str | None) -> Interval:
        """Corrected data for an interval comes after what it corrects, so that it can resolve its findings."""
        same = [entry for entry in self.entries if entry.interval.span == interval.span]
        if not same:
            return interval
        is_rerun = digest is None or same[-1].trouble or same[-1].digest == digest
        return interval.but(revision=same[-1].interval.revision + (not is_rerun))

    def record(self, entry: Entry) -> None:
        """A run that failed does not erase what an earlier run of its interval found."""
        if entry.trouble and any(
            old.interval.order == entry.interval.order and not old.trouble for old in self.entries
        ):
            return
        (self.folder / "entries").write_record(_file(entry), entry.model_dump(mode="json", exclude_defaults=True))
        for old in self.entries:
            if old.run == entry.run and old.trouble and _file(old) != _file(entry):
                (self.folder / "entries").remove(_file(old))

    @cached_property
    def decisions(self) -> list[Decision]:
        return sorted(self.records("decisions", Decision), key=lambda decision: decision.at)

    @property
    def standing(self) -> list[Decision]:
        undone = {decision.undoes for decision in self.decisions}
        return [decision for decision in self.decisions if decision.id not in undone and decision.action != "undo"]

    def decide(self, entry: Entry, **fields: Any) -> Decision:
        given = {"id": uuid.uuid4().hex[:8], "at": datetime.now(UTC), "run": entry.run, "interval": entry.interval}
        decision = Decision(**given | fields)
        (self.folder / "decisions").write_record(f"{decision.id}.json", decision.model_dump(mode="json"))
        return decision

    def accepted(self, interval: Interval, reference: str | None = None) -> Decision | None:
        """The latest acceptance of data from before the interval. It lapses if the monitor's reference is changed."""
        accepts = [one for one in self.standing if one.action == "accept" and one.interval.span < interval.span]
        return next((one for one in reversed(accepts) if reference in (None, one.reference)), None)

    def records(self, name: str, kind: type[Record]) -> Iterator[Record]:
        for file, content in (self.folder / name).read_all().items():
            try:
                yield kind.model_validate(self.folder.record_in(file, content), context=FROM_JSON)
            except (ValueError, KeyError, DsdiffError):
                self.unread.append(f"{name}/{file}")


def _file(entry: Entry) -> str:
    return "{:.6f}_{:.6f}_{}.json".format(*entry.interval.order)
