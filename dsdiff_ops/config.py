"""The monitor file: strict, with errors that name the key and suggest the near miss."""

from datetime import date, datetime
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import available_timezones

import yaml
from pydantic import Field, PrivateAttr, ValidationError, field_validator, model_validator

from dsdiff_ops.engines.registry import engine_classes, step_classes
from dsdiff_ops.errors import InputError, suggestion, without_secrets
from dsdiff_ops.model import UNNAMED, Channel, DynamicReference, Kind, Modality, Redact, Settings, Source
from dsdiff_ops.model.cluster import Cluster
from dsdiff_ops.model.history import seconds_in
from dsdiff_ops.model.labels import Labels
from dsdiff_ops.model.performance import MetricLimit, check_metric, short_name
from dsdiff_ops.model.related import Table, check_references
from dsdiff_ops.model.series import DAY, HOUR, MONTH, WEEK, Limit, WatchedSegment
from dsdiff_ops.monitor.policy import DriftPolicy
from dsdiff_ops.policy import Policy
from dsdiff_ops.products.base import Step
from dsdiff_ops.sources.documents import MAX_YAML_CHARACTERS, load_yaml
from dsdiff_ops.synthetic.policy import GatePolicy
from dsdiff_ops.synthetic.rules import GateRules

_GATE_NAMES = {"real": "reference", "synthetic": "current"}
_WHOLE = ("prediction", "metrics")  # mappings that an override replaces
ROLES = ("target", "prediction", "time", "group")


class Assets(Settings):
    assets: list[str] = Field(min_length=1)


class Tracking(Settings):
    enabled: bool = True
    experiment: str | None = None
    connection: str | None = None
    ui_url: str | None = None
    trends: bool = True

    def without_login(self) -> Self:
        return self.but(ui_url=self.ui_url and without_secrets(self.ui_url))


class Approval(Settings):
    """Ask a person in Airflow whether the current data is to become the reference."""

    timeout_days: float = Field(7, gt=0, le=365)
    users: list[str] = []

    @model_validator(mode="before")
    @classmethod
    def _short_form(cls, value: Any) -> Any:
        return {} if value is True else value


class Monitor(Settings):
    format_version: Literal[1] = 1
    name: str = Field(UNNAMED, min_length=1, max_length=200)
    reference: Source | DynamicReference | None = None
    current: Source | None = None
    source: Source | None = None
    every: str | None = None
    holdout: Source | None = None
    gate: GateRules | None = None
    tables: dict[Annotated[str, Field(pattern=r"^\w[\w -]{0,99}$")], Table] = Field({}, max_length=100)
    redact: Redact | None = None

    target: str | None = None
    prediction: str | Annotated[dict[str, str], Field(min_length=1)] | None = None
    positive: str | None = None
    metrics: dict[str, MetricLimit] = Field({}, max_length=20)
    labels: Labels | None = None
    model: str | None = Field(None, min_length=1)
    time: str | Literal[False] | None = None
    group: str | None = None
    by: list[str] | None = Field(None, max_length=20)
    watch: dict[str, WatchedSegment] = Field({}, max_length=200)
    limits: dict[str, Limit] = {}
    ignore: list[str] = []
    kinds: dict[str, Kind] = {}
    modality: Modality | None = None
    column: str | None = None

    engines: list[str] | None = Field(None, min_length=1)
    describe: Literal["always", "on_findings"] = "always"
    settings: dict[str, dict[str, Any]] = {}
    seed: int = Field(0, ge=0, lt=2**31)

    schedule: str | Assets | None = None
    start_date: datetime | date | None = None
    timezone: str = "UTC"
    catchup: bool = False
    retries: int = Field(2, ge=0, le=1000)
    kubernetes: Cluster | None = None
    alerts: list[Channel] = []
    pages_url: str | None = Field(None, pattern=r"^https?://[^\s/]\S*$", max_length=200)
    mlflow: Tracking = Tracking()
    fail_on_drift: bool = False
    retrain_asset: str | None = Field(None, min_length=1)
    approval: Approval | None = None

    _file: Path | None = PrivateAttr(None)

    @model_validator(mode="before")
    @classmethod
    def _a_gates_own_words(cls, fields: Any) -> Any:
        """`real` and `synthetic` are the two sides, and make it a gate."""
        if not isinstance(fields, dict):
            return fields
        for word, side in _GATE_NAMES.items():
            if word in fields and side in fields:
                raise ValueError(f"`{word}` and `{side}` name the same side. Keep one.")
        implied = {"gate": True} if {*fields} & {*_GATE_NAMES, "tables"} else {}
        given = implied | {_GATE_NAMES.get(key, key): value for key, value in fields.items()}
        return {key: value for key, value in given.items() if value is not False or key not in ("gate", "approval")}

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        foreign = any(engine_classes()[name].policy not in (None, self.policy.name) for name in self.engines or ())
        if foreign or (self.holdout and self.gate is None):
            raise ValueError("`holdout` and a gate's checks are for a gate. Use `dsdiff gate`, or set `gate: true`.")
        if self.gate is not None and (
            self.approval or (isinstance(self.reference, DynamicReference) and not self.reference.model)
        ):
            raise ValueError("a gate takes no `approval`, and its real data cannot come from its own history.")
        if self.name == UNNAMED and (
            self.approval or (isinstance(self.reference, DynamicReference) and not self.reference.model)
        ):
            raise ValueError("`approval`, and a reference from the history, need a monitor with a `name`.")
        return self

    @model_validator(mode="after")
    def _fits_its_tables(self) -> Self:
        check_references(self.tables)
        if self.tables and self.gate is None:
            raise ValueError("`tables` are for a gate.")
        of_one = {key: getattr(self, key) for key in (*ROLES, "ignore", "kinds", "column")}
        of_one |= {key: getattr(self.gate, key, None) for key in ("sensitive", "intended")}
        for key in (key for key, value in of_one.items() if value and self.tables):
            raise ValueError(f"with `tables`, give `{key}` under the table that it is about.")
        return self

    @model_validator(mode="after")
    def _fits_a_series(self) -> Self:
        if self.gate is not None and (self.source or self.by or self.watch or self.limits):
            raise ValueError("`source`, `by`, `watch` and `limits` are for an audit. A gate's limits go under `gate`.")
        if self.source and (self.reference or self.current):
            raise ValueError("`source` takes the place of `reference` and `current`. Keep it, or those.")
        if self.source and self.time is False:
            raise ValueError("a `source` is cut by its dates, so `time` cannot be false.")
        if self.source and self.source.needs_interval:
            raise ValueError("a `source` is the whole table. Drop the interval from its query, or use `current`.")
        if self.every and not self.source:
            raise ValueError("`every` is the length of the windows of a `source`.")
        return self

    @model_validator(mode="after")
    def _fits_a_model(self) -> Self:
        if self.prediction is not None and self.model is not None:
            raise ValueError(
                "`model` makes the predictions that `prediction` names. Keep one, and `ignore` the column."
            )
        if self.gate is not None and (self.model or self.labels or self.metrics or self.positive):
            raise ValueError("`model`, `labels`, `metrics` and `positive` are for an audit, not a gate.")
        needs_one = [name for name in self.engines or () if engine_classes()[name].judges_a_model]
        needs_one += [key for key in ("metrics", "positive", "retrain_asset") if getattr(self, key)]
        if needs_one and not self.has_a_model:
            raise ValueError(f"`{needs_one[0]}` is about a model. Set `prediction` to its column, or `model`.")
        if self.metrics and self.target is None and self.labels is None:
            raise ValueError("`metrics` are measured against labels. Set `target`.")
        if any(channel.only_model for channel in self.alerts) and not self.has_a_model:
            raise ValueError("a channel has `only_model`, and there is no model. Set `prediction` or `model`.")
        return self

    @field_validator("prediction", "positive", mode="before")
    @classmethod
    def _classes_as_text(cls, value: Any) -> Any:
        """YAML and Python spell a class as true or 1."""
        if isinstance(value, dict):
            return {str(label): column for label, column in value.items()}
        return value if value is None or isinstance(value, list) else str(value)

    @field_validator("metrics", mode="before")
    @classmethod
    def _names_or_limits(cls, metrics: Any) -> Any:
        limits: dict[Any, Any] = {}
        for one in metrics if isinstance(metrics, list | tuple) else [metrics]:
            limits |= one if isinstance(one, dict) else {str(one): {}}
        for metric in limits:
            check_metric(str(metric))
        if len({*map(short_name, limits)}) < len(limits):
            raise ValueError("two of your own metrics have one name. Rename a function.")
        return limits

    @field_validator("every")
    @classmethod
    def _a_length(cls, every: str | None) -> str | None:
        if every is not None:
            seconds_in(every)
        return every

    @field_validator("timezone")
    @classmethod
    def _a_zone(cls, zone: str) -> str:
        if zone.lower() in (known := _zones()):
            return known[zone.lower()]
        near = get_close_matches(zone.lower(), known, n=1)
        remedy = f"Did you mean {known[near[0]]!r}?" if near else "Give one such as Europe/Berlin."
        raise ValueError(f"unknown zone {zone!r}. {remedy}")

    @field_validator("time", mode="before")
    @classmethod
    def _found_by_default(cls, time: Any) -> Any:
        return None if time is True else time

    @field_validator("by", mode="before")
    @classmethod
    def _one_or_several(cls, by: Any) -> Any:
        return [] if by is False else [by] if isinstance(by, str | int) else by

    @field_validator("reference", mode="before")
    @classmethod
    def _source_or_past(cls, value: Any) -> Any:
        return (
            None
            if value is None
            else (DynamicReference if DynamicReference.is_meant_by(value) else Source).model_validate(value)
        )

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
        for name in cluster.steps or () if cluster else ():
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
        return self._file.parent if self._file else Path()

    @property
    def file(self) -> Path | None:
        return self._file

    @property
    def roles(self) -> dict[str, str]:
        return {role: column for role in ROLES if isinstance(column := getattr(self, role), str)}

    @property
    def chances(self) -> dict[str, str]:
        return self.prediction if isinstance(self.prediction, dict) else {}

    @property
    def has_a_model(self) -> bool:
        return self.prediction is not None or self.model is not None

    @property
    def registry_connection(self) -> str | None:
        """Only a model needs MLflow before the report is written, so no other audit fails for that connection."""
        return self.mlflow.connection if self.model or getattr(self.reference, "model", None) else None

    @property
    def with_a_role(self) -> list[str]:
        return [*self.roles.values(), *self.chances.values()]

    @property
    def watched(self) -> list[str]:
        return [*(self.by or ()), *self.limits, *(name for segment in self.watch.values() for name in segment)]

    @property
    def period_seconds(self) -> float:
        """The length of a `source`'s windows, where a run has no interval: `every`, or the schedule's, or a day."""
        if self.every or not isinstance(self.schedule, str):
            return seconds_in(self.every or "1d")
        if len(cron := self.schedule.split()) < 5:
            return {"@hourly": HOUR, "@weekly": WEEK, "@monthly": MONTH}.get(self.schedule, DAY)
        return MONTH if cron[2].isdigit() else WEEK if cron[4].isalnum() else HOUR if cron[1] == "*" else DAY

    @property
    def policy(self) -> Policy:
        return policy_of(self.gate is not None)

    @property
    def redaction(self) -> Redact:
        """`show` by itself leaves the other defaults as they are."""
        if self.redact is None or self.redact.model_fields_set == {"show"}:
            return self.policy.redaction.model_copy(
                update={"show": self.redact.show} if self.redact is not None else {}
            )
        return self.redact

    def steps(self) -> dict[str, Step]:
        """A model is judged wherever the verdict is, and nowhere without one."""
        known, chosen = engine_classes(), self.policy.engines(self.engines, self.settings)
        of_models = [name for name, one in known.items() if one.judges_a_model and one.policy == self.policy.name]
        is_judged = self.has_a_model and any(known[name].role == "decides" for name in chosen)
        return build_steps([name for name in chosen if name not in of_models] + of_models * is_judged, self.settings)


@cache
def _zones() -> dict[str, str]:
    return {zone.lower(): zone for zone in available_timezones()}


def policy_of(is_gate: bool) -> Policy:
    return GatePolicy() if is_gate else DriftPolicy()


def build_steps(engines: list[str], settings: dict[str, dict[str, Any]]) -> dict[str, Step]:
    return {name: step.model_validate(settings.get(name, {})) for name, step in step_classes(engines).items()}


def _problems(error: ValidationError) -> str:
    problems = []
    for problem in error.errors(include_input=False):
        message = problem["msg"].removeprefix("Value error, ").rstrip(".")
        key = ".".join(map(str, problem["loc"]))
        problems.append(f"{key}: " * bool(key) + message + "." * (not message.endswith("?")))
    return " ".join(problems)


def make_monitor(fields: dict[str, Any], label: str = "The audit's settings", file: Path | None = None) -> Monitor:
    try:
        monitor = Monitor.model_validate(fields)
    except ValidationError as error:
        raise InputError(f"{label}: {without_secrets(_problems(error))}") from None
    monitor._file = file
    return monitor


def read_monitor_file(path: Path) -> dict[str, Any]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            fields = load_yaml(file.read(MAX_YAML_CHARACTERS + 1), f"The monitor file {path}")
    except InputError:
        raise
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
        raise InputError(
            f"The monitor file {path} holds no settings. Start with `source:`, or with `reference:` and `current:`."
        )
    return {"name": path.stem} | {
        key: value for key, value in fields.items() if value is not None or key not in Monitor.model_fields
    }


def monitor_files(folder: Path, deep: bool = True) -> list[Path]:
    files = (path for path in sorted(folder.glob("**/*" if deep else "*")) if path.suffix.lower() in (".yaml", ".yml"))
    return [path for path in files if not any(part.startswith(".") for part in path.relative_to(folder).parts)]


def load_monitor(path: str | Path, overrides: dict[str, Any] | None = None) -> Monitor:
    path = Path(path)
    return make_monitor(merged(read_monitor_file(path), overrides or {}), f"The monitor file {path}", path.resolve())


def merged(base: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    """Short forms are written out first, so that overriding one part keeps the others."""
    if isinstance(overrides.get("redact"), dict) and base.get("redact"):
        base = base | {"redact": Redact.model_validate(base["redact"]).model_dump(exclude_unset=True)}
    if isinstance(overrides.get("gate"), dict) and isinstance(preset := base.get("gate"), str):
        base = base | {"gate": {"preset": preset}}
    nested = [key for key in overrides if key not in _WHOLE and {type(overrides[key]), type(base.get(key))} == {dict}]
    return base | overrides | {key: merged(base[key], overrides[key]) for key in nested}
