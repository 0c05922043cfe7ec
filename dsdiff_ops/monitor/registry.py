"""What MLflow knows of a model: its version, and the training data that was logged for it. None of its code is run."""

import json
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dsdiff_ops.errors import DsdiffError, InputError, listed, without_secrets
from dsdiff_ops.model import ModelVersion
from dsdiff_ops.store.folder import Folder, digest_of
from dsdiff_ops.store.tracking import download, mlflow_client, registry_home, unreadable


@dataclass(frozen=True)
class TrainingData:
    uri: str
    words: str
    digest: str
    rows: int | None
    logged_at: float  # in seconds since 1970
    table_version: int | None  # of a Delta table


def _registered(client: Any, uri: str) -> Any:
    path = uri.removeprefix("models:/")
    if "@" in path:
        return client.get_model_version_by_alias(*path.split("@", 1))
    name, _, version = path.rpartition("/")
    if version.isdecimal():
        return client.get_model_version(name, version)
    latest = client.get_latest_versions(name, None if version.lower() == "latest" else [version])
    if not latest:
        raise InputError(f"The model {name!r} has no version {version!r}. Give a version's number, or an @alias.")
    return max(latest, key=lambda one: int(one.version))


def model_version(uri: str, folder: Path, home: Folder) -> ModelVersion:
    from mlflow.models import Model

    try:
        if re.fullmatch(r"models:/[^@/]+", uri):
            model_id = mlflow_client(registry_home(home)).get_logged_model(uri.removeprefix("models:/")).model_id
            return ModelVersion(uri=uri, id=model_id, model_id=model_id)
        if uri.startswith("models:/"):
            found = _registered(mlflow_client(registry_home(home)), uri)
            logged = found.source.removeprefix("models:/") if found.source.startswith("models:/m-") else None
            own = {"name": found.name, "version": str(found.version), "model_id": found.model_id or logged}
            identity = digest_of(found.name, str(found.version), found.creation_timestamp)
            return ModelVersion(uri=f"models:/{found.name}/{found.version}", id=identity, **own)
        uri = uri if ":" in uri else str((folder / Path(uri).expanduser()).absolute())
        if without_secrets(uri) != uri:
            raise InputError("`model` holds a login. Put that into `mlflow.connection` or the environment.")
        with tempfile.TemporaryDirectory() as staging:
            card = Model.load(download(f"{uri.rstrip('/')}/MLmodel", staging, home))
    except DsdiffError:
        raise
    except Exception as error:
        raise unreadable(f"The model {uri}", error) from None
    return ModelVersion(uri=uri, id=digest_of(card.to_dict()), model_id=card.model_id if ":" in uri else None)


def training_data(model: str, home: Folder) -> TrainingData:
    try:
        client = mlflow_client(registry_home(home))
        version = _registered(client, model)
        run = client.get_run(version.run_id) if version.run_id else None
    except DsdiffError:
        raise
    except Exception as error:
        raise unreadable(f"The reference {model}", error) from None
    inputs = run.inputs.dataset_inputs if run else []
    roles = [{tag.value.lower() for tag in given.tags if tag.key == "mlflow.data.context"} for given in inputs]
    training = [
        given.dataset for given, role in zip(inputs, roles, strict=True) if not role or role & {"train", "training"}
    ]
    if len(training) > 1:
        raise InputError(
            f"The run of {model} logged several training sets: {listed(d.name for d in training)}. Log one."
        )
    source = json.loads(training[0].source) if training else {}
    if run is None or not (uri := source.get("uri") or source.get("url") or source.get("path")):
        raise InputError(
            f"The run of {model} does not say where its training data is. Log it with "
            "mlflow.log_input(mlflow.data.from_pandas(frame, source=PATH), context='training')."
        )
    is_delta = training[0].source_type == "delta_table"
    return TrainingData(
        uri=uri,
        words=f"the training data of version {version.version} of the model {version.name}",
        digest=training[0].digest,
        rows=json.loads(training[0].profile or "{}").get("num_rows"),
        logged_at=min(run.info.end_time or version.creation_timestamp, version.creation_timestamp) / 1000,
        table_version=source.get("delta_table_version", 0 if is_delta else None),  # MLflow leaves a zero out
    )
