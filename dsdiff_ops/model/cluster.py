"""The `kubernetes` key of a monitor file: the pods in which the heavy steps run."""

from pathlib import PurePosixPath
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from dsdiff_ops.errors import InputError, without_secrets
from dsdiff_ops.model.base import Settings

NEEDS_GPU = "DSDIFF_NEEDS_GPU"  # set in a pod that asked for one
_ONE_PROCESS = ("memory", "file", "local")
_ONE_POD = ("emptyDir", "ephemeral", "configMap", "secret", "projected", "downwardAPI")


class Volume(Settings):
    mount: str = Field(pattern=r"^/")
    claim: str | None = None  # a PersistentVolumeClaim
    source: dict[str, Any] | None = Field(None, min_length=1, max_length=1)  # any other, in Kubernetes' own words
    read_only: bool = False

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.claim is None) == (self.source is None):
            raise ValueError("give exactly one of `claim` and `source`.")
        return self

    def shares(self, path: str) -> bool:
        """Whether what a pod writes at this path can be seen outside it."""
        lasting = not any(kind in _ONE_POD for kind in self.source or ())
        return lasting and not self.read_only and PurePosixPath(path).is_relative_to(self.mount)


class Secret(Settings):
    """A Kubernetes Secret, which by default becomes one environment variable per key."""

    name: str
    mount: str | None = Field(None, pattern=r"^/")  # as files in this folder instead

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value


class Toleration(Settings):
    key: str | None = None
    operator: Literal["Equal", "Exists"] | None = None
    value: str | None = None
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None
    tolerationSeconds: int | None = None


class Cluster(Settings):
    image: str = Field(min_length=1)
    steps: list[str] | None = Field(None, min_length=1)  # by default those that gain from a GPU
    namespace: str | None = None
    gpus: int = Field(1, ge=0)
    cpu: str | None = None
    memory: str | None = None
    node_selector: dict[str, str] = {}
    tolerations: list[Toleration] = []
    secrets: list[Secret] = []
    volumes: list[Volume] = []
    env: dict[str, str] = {}
    service_account: str | None = None
    image_pull_secrets: list[str] = []
    start_seconds: int = Field(900, ge=1)  # a GPU node may have to be started, and the image is large
    home: str | None = Field(None, pattern=r"^(/|\w+://)")  # DSDIFF_HOME as a pod sees it, if not as the workers do
    connection: str | None = None
    config_file: str | None = None

    def run_uri_in_pod(self, run_uri: str) -> str:
        """Raise if no pod could read and write the run folder."""
        home, *within = run_uri.rsplit("/", 3)
        uri = "/".join([(self.home or home).rstrip("/"), *within])
        scheme, is_uri, path = uri.partition("://")
        remote = is_uri and scheme not in _ONE_PROCESS
        if remote or any(volume.shares(path if is_uri else uri) for volume in self.volumes):
            return uri
        raise InputError(
            f"A pod cannot reach the run folder {without_secrets(uri)}. Set DSDIFF_HOME to an object store such as "
            "s3://bucket/dsdiff, or add a shared, writable volume for it under `kubernetes.volumes`."
        )
