"""The Python front end."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from dsdiff_ops.config import Monitor, load_monitor, make_monitor, merged
from dsdiff_ops.errors import DsdiffError, InputError, describe
from dsdiff_ops.model import Report, Side, Source
from dsdiff_ops.publish.alerts import send_alerts
from dsdiff_ops.publish.tracking import log_to_mlflow
from dsdiff_ops.runner import Run, finish, prepare, run_step, run_uri_for
from dsdiff_ops.runner.preparing import own_source
from dsdiff_ops.store.folder import Folder

if TYPE_CHECKING:
    import pandas as pd

SourceLike: TypeAlias = "pd.DataFrame | str | os.PathLike[str] | None"
log = logging.getLogger(__name__)


def audit(
    reference: SourceLike,
    current: SourceLike,
    target: str | int | None = None,
    engines: Iterable[str] | None = None,
    modality: str | None = None,
    column: str | None = None,
    ignore: Iterable[str | int] = (),
    time: str | int | None = None,
    seed: int = 0,
    *,
    prediction: str | int | None = None,
    group: str | int | None = None,
    kinds: Mapping[Any, str] | None = None,
    settings: Mapping[str, Mapping[str, Any]] | None = None,
    read: Mapping[str, Any] | None = None,
    name: str | None = None,
    config: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    mlflow: bool = False,
) -> Report:
    """Explain how `current` differs from `reference`.

    Each source is a DataFrame, a file, a folder, a glob or a URI. `read` holds read options for both, `config` is a
    monitor file that the other arguments override, and `out` is a folder for report.html, report.json and summary.md.
    The remaining arguments are the monitor file's keys; see docs/monitor.md.

    Raises
    ------
    InputError
        For bad input. The message names the source, the cause and the remedy.
    """
    given = {
        "target": target,
        "engines": _as_list(engines),
        "modality": modality,
        "column": column,
        "ignore": _as_list(ignore) or None,
        "time": time,
        "seed": seed or None,
        "prediction": prediction,
        "group": group,
        "kinds": kinds and dict(kinds),
        "settings": settings and {step: dict(values) for step, values in settings.items()},
        "name": name,
    }
    overrides = {key: value for key, value in given.items() if value is not None}
    monitor = make_monitor(overrides) if config is None else load_monitor(Path(config), overrides)
    return run_monitor(monitor, {"reference": reference, "current": current}, read=read, out=out, mlflow=mlflow)


def _as_list(names: Any) -> list[Any] | None:
    return None if names is None else [names] if isinstance(names, str | int) else list(names)


def run_monitor(
    monitor: Monitor,
    sources: Mapping[Side, SourceLike],
    *,
    read: Mapping[str, Any] | None = None,
    out: str | os.PathLike[str] | None = None,
    mlflow: bool = False,
) -> Report:
    """Run every step in this process, and publish. A source that is given replaces the monitor's own."""
    run_uri = run_uri_for(monitor.name)
    if out is not None:
        _check_writable(os.fspath(out))
    log.info("Reading the sources")
    options = read or {}
    try:
        prepare(
            monitor,
            run_uri,
            lambda side: (_locate(monitor, side, sources.get(side), options), {}),
            options.get("date_format"),
        )
    except Exception:
        if monitor.alerts:
            finish(run_uri)
            _publish(run_uri, monitor, mlflow)
        raise
    for name in monitor.steps():
        state = run_step(run_uri, name).state
        log.info(
            "%-16s %s", name, f"{state.seconds:.1f} s" if state.status == "ok" else f"{state.status}: {state.reason}"
        )
    report = finish(run_uri)
    if out is not None:
        for name in ("report.html", "report.json", "summary.md"):
            Folder.at(os.fspath(out)).write(name, Run(run_uri).folder.read(name))
    _publish(run_uri, monitor, mlflow)
    return report


def _check_writable(out: str) -> None:
    try:
        folder = Folder.at(out)
        folder.fs.makedirs(folder.path, exist_ok=True)
    except (OSError, ValueError, ImportError) as error:
        raise InputError(f"The report cannot be written to {out} ({describe(error)}). Choose another folder.") from None


def _locate(monitor: Monitor, side: Side, given: SourceLike, read: Mapping[str, Any]) -> Source | pd.DataFrame:
    import pandas as pd

    if isinstance(given, pd.DataFrame):
        return given
    if given is None:
        fields = own_source(monitor, side).model_dump()
    elif isinstance(given, str | os.PathLike):
        configured: Source | None = getattr(monitor, side)
        fields = (configured.model_dump(exclude={"connection"}) if configured else {}) | {"uri": os.fspath(given)}
    else:
        raise InputError(f"The {side} source is a {type(given).__name__}. Pass a pandas DataFrame, a path or a URI.")
    return getattr(make_monitor({side: merged(fields, dict(read))}, "The read options"), side)


def _publish(run_uri: str, monitor: Monitor, mlflow: bool) -> None:
    """The report is on disk by now, so trouble here is a warning."""
    if mlflow and monitor.mlflow.enabled:
        try:
            log.info("Logged to MLflow: %s", log_to_mlflow(run_uri, monitor.mlflow))
        except DsdiffError as error:
            log.warning("%s", error)
    try:
        if sent := send_alerts(run_uri, monitor.alerts):
            log.info("Alerts sent: %d", sent)
    except DsdiffError as error:
        log.warning("%s", error)
