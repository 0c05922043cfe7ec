"""An MLflow experiment that is open for writing, and the addresses of its pages."""

from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import urlencode

from dsdiff_ops.errors import DsdiffError
from dsdiff_ops.store.folder import safe_name
from dsdiff_ops.store.mlflow_database import artifact_location
from dsdiff_ops.store.tracking import Tracker

LONGEST_TAG = 5_000  # on older servers
DESCRIPTION = "mlflow.note.content"


class DeletedExperimentError(DsdiffError):
    pass


@dataclass(frozen=True)
class Experiment:
    tracker: Tracker
    client: Any
    id: str
    name: str

    @classmethod
    def named(cls, tracker: Tracker, client: Any, name: str, tags: dict[str, str] | None = None) -> Self:
        """It is created, with these tags, if there is none."""
        from mlflow.exceptions import MlflowException

        name = _full_name(tracker, name)
        if (found := client.get_experiment_by_name(name)) is None:
            # Left to itself, a database store puts artifacts under whatever the working directory is.
            location = artifact_location(tracker.home, name) if tracker.is_database else None
            kind = {"mlflow.experimentKind": "custom_model_development"}
            try:
                client.create_experiment(name, location, kind | (tags or {}))
            except MlflowException:
                if client.get_experiment_by_name(name) is None:  # else another run created it first
                    raise
            found = client.get_experiment_by_name(name)
        if found.lifecycle_stage != "active":
            raise DeletedExperimentError(
                f"The MLflow experiment {name!r} was deleted. Restore it, or set `mlflow.experiment`."
            )
        return cls(tracker, client, str(found.experiment_id), name)

    @classmethod
    def with_id(cls, tracker: Tracker, client: Any, experiment_id: str) -> Self:
        return cls(tracker, client, experiment_id, client.get_experiment(experiment_id).name)

    def is_shared(self, monitor: str) -> bool:
        return self.name != _full_name(self.tracker, monitor)

    def tags(self) -> dict[str, str]:
        return dict(self.client.get_experiment(self.id).tags)

    def set_tags(self, wanted: dict[str, str], present: dict[str, str]) -> None:
        for key, text in wanted.items():
            if present.get(key) != text:
                self.client.set_experiment_tag(self.id, key, text)

    def page(self, **query: str) -> str:
        """For links within MLflow. They name no host, and so hold behind any proxy."""
        return self._address("" if self.tracker.is_databricks else "/runs", query)

    def run_page(self, run_id: str) -> str:
        return self._address(f"/runs/{run_id}", {})

    def report_page(self, run_id: str) -> str:
        return self._address(f"/runs/{run_id}" + "/artifacts/report.html" * (not self.tracker.is_databricks), {})

    def _address(self, path: str, query: dict[str, str]) -> str:
        if self.tracker.is_databricks:
            return f"/ml/experiments/{self.id}{path}?{urlencode(query)}".rstrip("?")
        return f"#/experiments/{self.id}{path}?{urlencode(query | {'workflowType': 'machine_learning'})}"


def _full_name(tracker: Tracker, name: str) -> str:
    """On Databricks, a name is a path in a folder that exists."""
    return f"/Shared/dsdiff-{safe_name(name)}" if tracker.is_databricks and not name.startswith("/") else name
