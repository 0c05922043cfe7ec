"""The training data that was logged for a model in the MLflow registry."""

import json

from dsdiff_ops.errors import DsdiffError, InputError, describe, listed
from dsdiff_ops.store.folder import Folder
from dsdiff_ops.store.tracking import mlflow_client


def training_data(model: str, home: Folder) -> tuple[str, str]:
    """The data's URI, and the model's version in words."""
    from mlflow.exceptions import MlflowException

    client, path = mlflow_client(home), model.removeprefix("models:/")
    try:
        if "@" in path:
            version = client.get_model_version_by_alias(*path.split("@", 1))
        else:
            version = client.get_model_version(*path.split("/"))
        inputs = client.get_run(version.run_id).inputs.dataset_inputs if version.run_id else []
    except MlflowException as error:
        is_absent = error.error_code in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE")
        raise (InputError if is_absent else DsdiffError)(
            f"The reference {model} cannot be read from MLflow ({describe(error)}). Check its name, and the server."
        ) from None
    words = f"the training data of version {version.version} of the model {version.name}"
    roles = [{tag.value.lower() for tag in given.tags if tag.key == "mlflow.data.context"} for given in inputs]
    training = [
        given.dataset for given, role in zip(inputs, roles, strict=True) if not role or role & {"train", "training"}
    ]
    if len(training) > 1:
        raise InputError(
            f"The run of {model} logged several training sets: {listed(d.name for d in training)}. Log one."
        )
    source = json.loads(training[0].source) if training else {}
    if not (uri := source.get("uri") or source.get("url") or source.get("path")):
        raise InputError(
            f"The run of {model} does not say where its training data is. Log it with "
            "mlflow.log_input(mlflow.data.from_pandas(frame, source=PATH), context='training')."
        )
    return uri, words
