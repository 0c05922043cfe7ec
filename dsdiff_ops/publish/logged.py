"""Which MLflow run is a run folder's own.

Not the one with its name: staging and production have the same monitors and run ids. The folder's mlflow.json holds a
random claim, which the MLflow run carries as a tag. A home that was moved or mounted elsewhere keeps its claims. So
does a copy, which gives them up where it can see that the original lives on.
"""

import json
import os
import re
import uuid
from contextlib import suppress
from typing import Any, Self

from dsdiff_ops.config import Tracking
from dsdiff_ops.model import Data
from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.runner import Run
from dsdiff_ops.store.folder import Folder, digest_of
from dsdiff_ops.store.tracking import Tracker

_RECORD = "mlflow.json"
_CLAIM, _PLACE, _FOLDER = "dsdiff.claim", "dsdiff.home", "dsdiff.folder"
GIVEN_UP = {_CLAIM: "replaced"}  # the tag of a run that its folder no longer changes


class Replaced(Data):
    """One side of a correction."""

    run_id: str
    name: str


class Logged(Data):
    """The claim is stored before MLflow is asked for a run, so that a retry after a crash finds that run."""

    claim: str | None = None
    experiment_id: str | None = None
    run_id: str | None = None
    link: str | None = None
    tracker: str | None = None  # its address
    home: str | None = None  # where the home was then
    settings: Tracking = Tracking()  # these two are for logging it again, after a decision
    tags: dict[str, str] = {}
    replaces: list[Replaced] = []  # the MLflow runs of the folder's earlier attempts

    @classmethod
    def of(cls, run: Run) -> Self:
        return cls.model_validate(run.folder.read_record(_RECORD) or {})

    def save(self, run: Run) -> None:
        run.folder.write_record(_RECORD, self.model_dump(mode="json"))

    @property
    def ui_url(self) -> str | None:
        return self.link and re.split(r"/(?:#|ml)/experiments/", self.link)[0]

    def replacing(self, outdated: list[Any], experiment_id: str) -> Self:
        known = {one.run_id: one.name for one in self.replaces if self.experiment_id == experiment_id}
        known |= {one.info.run_id: one.info.run_name for one in outdated}
        return self.but(replaces=[Replaced(run_id=run_id, name=name) for run_id, name in known.items()])

    def marks(self, run: Run) -> dict[str, str]:
        """The tags by which the MLflow run is known as this folder's."""
        return {_CLAIM: self.claim or "", _PLACE: place_of(run.home), _FOLDER: run.identity}


def fetch_run(client: Any, run_id: str | None) -> Any:
    """Nothing, if this MLflow has no such run. A server with logins says of one that it is forbidden."""
    from mlflow.exceptions import MlflowException

    try:
        return client.get_run(run_id) if run_id else None
    except MlflowException as error:
        if error.error_code in ("RESOURCE_DOES_NOT_EXIST", "NOT_FOUND", "PERMISSION_DENIED"):
            return None
        raise


def claim(run: Run, tracker: Tracker, client: Any, experiment_id: str) -> tuple[Logged, list[Any]]:
    """The folder's record, with a claim that is its own, and the MLflow runs that it may change or replace."""
    record = Logged.of(run)
    runs = _claimed_runs(client, experiment_id, record)
    own = [one for one in runs if not is_anothers(one, record, run, tracker, client)]
    if record.claim is None or len(own) < len(runs):
        record = record.but(claim=uuid.uuid4().hex, replaces=[])
        record.save(run)
    return record, own


def _claimed_runs(client: Any, experiment_id: str, record: Logged) -> list[Any]:
    """The recorded one, and any that an interrupted attempt left."""
    found = client.search_runs([experiment_id], f"tags.`{_CLAIM}` = '{record.claim}'") if record.claim else []
    others = [one.info.run_id for one in found if one.info.run_id != record.run_id]
    runs = filter(None, (fetch_run(client, run_id) for run_id in [record.run_id, *others]))
    return [one for one in runs if (one.info.lifecycle_stage, one.info.experiment_id) == ("active", experiment_id)]


def is_anothers(logged: Any, record: Logged, run: Run, tracker: Tracker, client: Any) -> bool:
    """Whether the record came with a copy of the home that this MLflow run belongs to."""
    if tracker.is_own:  # the database was copied too
        return False
    tags = logged.data.tags
    if tags.get(_CLAIM, record.claim) != record.claim:
        return True
    if tags.get(_PLACE) == place_of(run.home):
        return False
    return _lies_apart(record.home or _home_of_datasets(logged), run) or _has_gone_on(logged, run, client)


def is_of_this_home(marks: dict[str, str], home: Folder, tracker: Tracker) -> bool:
    """Whether the run with these marks was logged from here, or from here under another path."""
    if tracker.is_own or marks.get(_PLACE) == place_of(home):
        return True
    run = Run.within(home, marks.get(_FOLDER, ""))
    return (record := Logged.of(run)).claim == marks.get(_CLAIM, "") and not _lies_apart(record.home, run)


def place_of(home: Folder) -> str:
    """Containers give different homes the same path."""
    return digest_of(home.uri, os.stat((home / "runs").path).st_ino if home.is_local else None)


def _home_of_datasets(logged: Any) -> str | None:
    """The first release recorded no home, but its datasets point into it."""
    uris = (json.loads(given.dataset.source).get("uri", "") for given in logged.inputs.dataset_inputs)
    return next((uri.rpartition("/snapshots/")[0] for uri in uris if "/snapshots/" in uri), None)


def _lies_apart(home: str | None, run: Run) -> bool:
    """Whether that home still has the run, in a folder that is not this one under another name."""
    if home is None or home == run.home.uri or home.rpartition("://")[0] != run.home.uri.rpartition("://")[0]:
        return False
    original, probe = Run.within(Folder.at(home), run.identity).folder, f".{uuid.uuid4().hex}.probe"
    run.folder.write(probe, b"")
    try:
        with suppress(OSError):
            return original.has(_RECORD) and not original.has(probe)
        return False
    finally:
        run.folder.remove(probe)


def _has_gone_on(logged: Any, run: Run, client: Any) -> bool:
    """Whether the home that logged it has since logged a run that this home knows nothing of."""
    if (place := logged.data.tags.get(_PLACE)) is None:
        return False
    query = f"tags.`{_PLACE}` = '{place}'"
    for latest in client.search_runs([logged.info.experiment_id], query, max_results=1):  # the newest comes first
        namesake = Run.within(run.home, latest.data.tags[_FOLDER])
        if namesake.folder.names():
            return bool(Logged.of(namesake).claim != latest.data.tags[_CLAIM])
        history = run.home / "history" / namesake.identity.partition("/")[0]
        entries = Journal(history).runs  # the folder may have been removed, which leaves the entry
        return all(entry.run != namesake.identity for entry in entries)
    return False
