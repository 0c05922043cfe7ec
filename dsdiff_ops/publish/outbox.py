"""What a run still owes to MLflow and to its channels. It is noted before the attempt, so a crash cannot lose it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from dsdiff_ops.config import Monitor, Tracking
from dsdiff_ops.errors import DsdiffError
from dsdiff_ops.model import Data
from dsdiff_ops.publish.links import chosen_ui_url
from dsdiff_ops.runner import Run
from dsdiff_ops.store.folder import Folder, digest_of
from dsdiff_ops.store.tracking import Tracker


class Pending(Data):
    run: str
    monitor: str
    to: Literal["mlflow", "alerts"]
    file: Path | None = None  # the monitor file; channels are secret, so they are read from there again
    tracking: Tracking = Tracking()
    tracker: str | None = None  # the address of the MLflow that it was meant for, unless a connection names that
    tags: dict[str, str] = {}

    @classmethod
    def of(cls, run: Run, monitor: Monitor, to: Literal["mlflow", "alerts"], tags: Mapping[str, str] = {}) -> "Pending":
        tracking, tracker = (
            monitor.mlflow.but(ui_url=chosen_ui_url(monitor.mlflow.ui_url)),
            Tracker.configured(run.home),
        )
        is_known = to == "mlflow" and not tracking.connection and (tracker.uri or run.home.is_local)
        known = {"file": monitor.file, "tracking": tracking, "tracker": tracker.address if is_known else None}
        return cls(run=run.identity, monitor=monitor.name, to=to, tags=dict(tags), **known)

    @property
    def _name(self) -> str:
        return f"{digest_of(self.run)}-{self.to}.json"

    def note(self, home: Folder) -> None:
        (home / "outbox").write_record(self._name, self.model_dump(mode="json"))

    def as_noted(self, home: Folder) -> "Pending":
        """The same debt as it is already waiting, if it is."""
        return (home / "outbox").read_as(self._name, Pending) or self

    def is_waiting(self, home: Folder) -> bool:
        return (home / "outbox").has(self._name)

    def strike(self, home: Folder) -> None:
        (home / "outbox").remove(self._name)

    @contextmanager
    def attempt(self, home: Folder) -> Iterator[None]:
        self.note(home)
        yield
        self.strike(home)


def all_pending(home: Folder) -> tuple[list[Pending], list[str]]:
    """And a sentence on each record that cannot be read, which must not hold up the others."""
    found, damage = list[Pending](), []
    for name, content in (home / "outbox").read_all().items():
        try:
            found.append((home / "outbox").parsed(name, content, Pending))
        except DsdiffError as error:
            damage.append(str(error))
    return sorted(found, key=lambda pending: (pending.to != "mlflow", pending.run)), damage
