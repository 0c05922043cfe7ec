"""The monitor file: strict, with errors that name the key and suggest the near miss."""

from datetime import date, datetime
from pathlib import Path
from typing import Any, Literal, Self

import yaml
from pydantic import Field, PrivateAttr, SecretStr, ValidationError, field_validator, model_validator

from dsdiff_ops.engines.registry import engine_classes, step_classes
from dsdiff_ops.errors import InputError, suggestion, without_secrets
from dsdiff_ops.model import Kind, Modality, Settings, Source
from dsdiff_ops.model.cluster import Cluster
from dsdiff_ops.products.base import Step

Outcome = Literal["drift", "inconclusive", "no_drift", "failed"]
ROLES = ("target", "prediction", "time", "group")


class Channel(Settings):
    """Where alerts go: an Apprise URL, from one of three places."""

    connection: str | None = None
    env: str | None = None
    url: SecretStr | None = None
    when: list[Outcome] = ["drift", "inconclusive", "failed"]

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if [self.connection, self.env, self.url].count(None) != 2:
            raise ValueError("give exactly one of `connection`, `env` and `url`.")
        return self


class Assets(Settings):
    assets: list[str] = Field(min_length=1)


class Tracking(Settings):
    enabled: bool = True
    experiment: str | None = None
    connection: str | None = None
    ui_url: str | None = None


class Monitor(Settings):
    format_version: Literal[1] = 1
    name: str = Field("adhoc", min_length=1, max_length=200)
    reference: Source | None = None
    current: Source | None = None

    target: str | None = None
    prediction: str | None = None
    time: str | None = None
    group: str | None = None
    ignore: list[str] = []
    kinds: dict[str, Kind] = {}
    modality: Modality | None = None
    column: str | None = None

    engines: list[str] | None = Field(None, min_length=1)
    settings: dict[str, dict[str, Any]] = {}
    seed: int = Field(0, ge=0, lt=2**31)

    schedule: str | Assets | None = None
    start_date: datetime | date | None = None
    timezone: str = "UTC"
    catchup: bool = False
    retries: int = Field(2, ge=0)
    kubernetes: Cluster | None = None
    alerts: list[Channel] = []
    mlflow: Tracking = Tracking()
    fail_on_drift: bool = False

    _folder: Path = PrivateAttr(Path())

    @field_validator("schedule", mode="before")
    @classmethod
    def _assets_or_cron(cls, value: Any) -> Any:
        return Assets.model_validate(value) if isinstance(value, dict) else value

    @field_validator("engines")
    @classmethod
    def _known_engines(cls, names: list[str] | None) -> list[str] | None:
        for name in names or ():
            if name not in engine_classes():
                raise ValueError(f"unknown engine {name!r}. {suggestion(name, engine_classes())}")
        return names

    @field_validator("kubernetes")
    @classmethod
    def _known_steps(cls, cluster: Cluster | None) -> Cluster | None:
        for name in cluster.steps if cluster else ():
            if name not in step_classes():
                raise ValueError(f"unknown step {name!r}. {suggestion(name, step_classes())}")
        return cluster

    @field_validator("settings")
    @classmethod
    def _valid_settings(cls, settings: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
        known = step_classes()
        for name, values in settings.items():
            if name not in known:
                raise ValueError(f"unknown engine or product {name!r}. {suggestion(name, known)}")
            try:
                known[name].model_validate(values)
            except ValidationError as error:
                raise ValueError(f"{name}: {_problems(error)}") from None
        return settings

    @property
    def folder(self) -> Path:
        """Relative paths in the monitor start here."""
        return self._folder

    @property
    def roles(self) -> dict[str, str]:
        return {role: column for role in ROLES if (column := getattr(self, role)) is not None}

    def steps(self) -> dict[str, Step]:
        return build_steps(self.engines, self.settings)


def build_steps(engines: list[str] | None, settings: dict[str, dict[str, Any]]) -> dict[str, Step]:
    return {name: step.model_validate(settings.get(name, {})) for name, step in step_classes(engines).items()}


def _problems(error: ValidationError) -> str:
    problems = []
    for problem in error.errors(include_input=False):
        message = problem["msg"].removeprefix("Value error, ").rstrip(".")
        key = ".".join(map(str, problem["loc"]))
        problems.append(f"{key}: " * bool(key) + message + "." * (not message.endswith("?")))
    return " ".join(problems)


def make_monitor(fields: dict[str, Any], label: str = "The audit's settings", folder: Path = Path()) -> Monitor:
    try:
        monitor = Monitor.model_validate(fields)
    except ValidationError as error:
        raise InputError(f"{label}: {without_secrets(_problems(error))}") from None
    monitor._folder = folder
    return monitor


class _NoRepeatedKeys(yaml.SafeLoader):
    """YAML keeps the last of two equal keys in silence."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"the key {key.value!r} is repeated", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_monitor_file(path: Path) -> dict[str, Any]:
    try:
        fields = yaml.load(path.read_text(encoding="utf-8-sig"), _NoRepeatedKeys)
    except OSError as error:
        raise InputError(f"The monitor file {path} cannot be read ({error.strerror}). Check the path.") from None
    except yaml.MarkedYAMLError as error:
        # Only the position: PyYAML's own message quotes the line, which may hold a secret.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(
            f"The monitor file {path} is not valid YAML: on line {line}, {error.problem}. Check the indentation, "
            "and quote values that start with {{ or @."
        ) from None
    except (ValueError, yaml.YAMLError):
        raise InputError(
            f"The monitor file {path} is not YAML in UTF-8. Save it as such, and check its dates."
        ) from None
    if not isinstance(fields, dict):
        raise InputError(f"The monitor file {path} holds no settings. Start with `reference:` and `current:`.")
    return {"name": path.stem} | {
        key: value for key, value in fields.items() if value is not None or key not in Monitor.model_fields
    }


def load_monitor(path: str | Path, overrides: dict[str, Any] | None = None) -> Monitor:
    path = Path(path)
    return make_monitor(
        merged(read_monitor_file(path), overrides or {}), f"The monitor file {path}", path.resolve().parent
    )


def merged(base: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    both = {
        key: merged(base[key], value) if isinstance(value, dict) and isinstance(base.get(key), dict) else value
        for key, value in overrides.items()
    }
    return base | both
