"""A monitor's records. Each is a new file, so runs at the same time need no lock and lose nothing, on any store."""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, TypeVar

from dsdiff_ops.errors import DsdiffError
from dsdiff_ops.model import Data, Decision, Entry, Interval, Recheck
from dsdiff_ops.model.base import FROM_JSON
from dsdiff_ops.store.folder import Folder, digest_of

Record = TypeVar("Record", bound=Data)


@dataclass(frozen=True)
class Records:
    """What it has read, it keeps. Make a new one to see later records."""

    folder: Folder
    unread: list[str] = field(default_factory=list)  # files that are damaged, or of a newer format

    def begin(self, entry: Entry) -> None:
        """So that a run that is killed leaves a trace."""
        self._write("started", digest_of(entry.run), entry)

    def record(self, entry: Entry) -> None:
        self._write("entries", "{:.6f}_{:.6f}_".format(*entry.interval.span) + uuid.uuid4().hex[:12], entry)
        (self.folder / "started").remove(f"{digest_of(entry.run)}.json")

    def add(self, recheck: Recheck) -> None:
        self._write("rechecks", uuid.uuid4().hex, recheck)

    @cached_property
    def decisions(self) -> list[Decision]:
        return sorted(self.records("decisions", Decision), key=lambda decision: decision.at)

    @cached_property
    def standing(self) -> list[Decision]:
        """An acceptance goes with the run that is withdrawn."""
        undone = {decision.undoes for decision in self.decisions}
        left = [one for one in self.decisions if one.id not in undone and one.action != "undo"]
        withdrawn = {one.run: one.at for one in left if one.action == "withdraw"}
        return [one for one in left if one.action != "accept" or withdrawn.get(one.run, one.at) <= one.at]

    def is_withdrawn(self, entry: Entry) -> bool:
        return any(one.action == "withdraw" and one.run == entry.run and entry.at <= one.at for one in self.standing)

    def decide(self, entry: Entry, **fields: Any) -> Decision:
        given = {"id": uuid.uuid4().hex[:8], "at": datetime.now(UTC), "run": entry.run, "interval": entry.interval}
        decision = Decision(**given | fields)
        (self.folder / "decisions").write_record(f"{decision.id}.json", decision.model_dump(mode="json"))
        return decision

    def accepted(self, interval: Interval, reference: str | None = None) -> Decision | None:
        """The latest acceptance of data from before the interval. It lapses if the monitor's reference is changed."""
        accepts = [one for one in self.standing if one.action == "accept" and one.interval.order < interval.order]
        return next((one for one in reversed(accepts) if reference in (None, one.reference)), None)

    def acceptance_of(self, entry: Entry) -> Decision | None:
        """Of this very data, whichever run read it."""
        accepts = (one for one in self.standing if one.action == "accept" and one.digest == entry.digest)
        return next((one for one in accepts if one.interval.span == entry.interval.span), None)

    def records(self, name: str, kind: type[Record]) -> Iterator[Record]:
        for file, content in (self.folder / name).read_all().items():
            try:
                yield self.folder.parsed(file, content, kind, FROM_JSON)
            except DsdiffError:
                self.unread.append(f"{name}/{file}")

    def _write(self, kind: str, name: str, record: Data) -> None:
        (self.folder / kind).write_record(f"{name}.json", record.model_dump(mode="json", exclude_defaults=True))
