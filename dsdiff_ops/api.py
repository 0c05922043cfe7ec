"""The Python front end."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from dsdiff_ops.config import Monitor, load_monitor, make_monitor, merged
from dsdiff_ops.errors import DsdiffError, InputError, describe
from dsdiff_ops.model import SIDES, UNNAMED, Interval, Occasion, Report, Source
from dsdiff_ops.publish.alerts import send_alerts
from dsdiff_ops.publish.outbox import Owed
from dsdiff_ops.publish.tracking import log_to_mlflow
from dsdiff_ops.runner import Run, finish, prepare, run_uri_for
from dsdiff_ops.runner.counting import reopening
from dsdiff_ops.runner.reading import Role, own_source
from dsdiff_ops.runner.together import run_steps
from dsdiff_ops.store.folder import Folder

if TYPE_CHECKING:
    import pandas as pd

SourceLike: TypeAlias = "pd.DataFrame | str | os.PathLike[str] | None"
Sources: TypeAlias = "Mapping[Role, SourceLike]"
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
    redact: Any = None,
    name: str | None = None,
    at: date | str | None = None,
    backfill: bool = False,
    config: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    mlflow: bool = False,
) -> Report:
    """Explain how `current` differs from `reference`.

    Each source is a DataFrame, a file, a folder, a glob or a URI. `read` holds read options for both, `config` is a
    monitor file that the other arguments override, and `out` is a folder for report.html, report.json and summary.md.
    For a named monitor, `at` dates the current data in the history, and `backfill` holds alerts for one digest.
    The remaining arguments are the monitor file's keys; see docs/monitor.md.

    Raises
    ------
    InputError
        For bad input. The message names the source, the cause and the remedy.
    """
    given = dict(locals())
    return _run({side: given.pop(side) for side in SIDES}, **given)


def gate(
    real: SourceLike,
    synthetic: SourceLike,
    holdout: SourceLike = None,
    target: str | int | None = None,
    *,
    preset: str | None = None,
    limits: Mapping[str, float] | None = None,
    warn: Iterable[str] | None = None,
    **keywords: Any,
) -> Report:
    """Decide whether `synthetic` may stand in for `real`, and say what to fix. The verdict is `pass` only if so.

    `holdout` is real data that the generator never saw. `preset` is strict, default or lenient, `limits` replaces
    single limits, and the kinds in `warn` do not fail the gate; see docs/gate.md. The other keywords are `audit`'s.
    """
    rules = {"preset": preset, "limits": limits and dict(limits), "warn": _as_list(warn)}
    sources: Sources = {"reference": real, "current": synthetic, "holdout": holdout}
    return _run(sources, gate={key: value for key, value in rules.items() if value}, target=target, **keywords)


def _run(
    sources: Sources,
    *,
    config: str | os.PathLike[str] | None = None,
    read: Mapping[str, Any] | None = None,
    out: str | os.PathLike[str] | None = None,
    mlflow: bool = False,
    at: date | str | None = None,
    backfill: bool = False,
    **keys: Any,
) -> Report:
    keys |= {
        "engines": _as_list(keys.get("engines")),
        "ignore": _as_list(keys.get("ignore")) or None,
        "seed": keys.get("seed") or None,
        "kinds": dict(keys.get("kinds") or {}),
        "settings": {step: dict(values) for step, values in (keys.get("settings") or {}).items()},
    }
    overrides = {key: value for key, value in keys.items() if value is not None}
    monitor = make_monitor(overrides) if config is None else load_monitor(Path(config), overrides)
    return run_monitor(monitor, sources, read=read, out=out, mlflow=mlflow, occasion=occasion_of(at, backfill))


def _as_list(names: Any) -> list[Any] | None:
    return None if names is None else [names] if isinstance(names, str | int) else list(names)


def as_date(text: date | str, what: str) -> date:
    try:
        return text if isinstance(text, date) else datetime.fromisoformat(text)
    except (ValueError, TypeError):
        raise InputError(f"{what} is {text!r}, which is no date. Write it as 2026-03-01 or 2026-03-01T06:00.") from None


def occasion_of(at: date | str | None, backfill: bool) -> Occasion:
    return Occasion(interval=None if at is None else Interval.between(as_date(at, "`at`")), backfill=backfill)


def run_monitor(
    monitor: Monitor,
    sources: Sources,
    *,
    read: Mapping[str, Any] | None = None,
    out: str | os.PathLike[str] | None = None,
    mlflow: bool = False,
    occasion: Occasion | None = None,
) -> Report:
    """Run every step in this process, and publish. A source that is given replaces the monitor's own."""
    given = {role: source for role, source in sources.items() if source is not None}
    monitor = monitor.model_copy(update={role: _as_configured(monitor, role, one) for role, one in given.items()})
    run, options = Run(run_uri_for(monitor.name)), dict(read or {})
    if out is not None:
        _check_writable(os.fspath(out))

    def locate(role: Role, configured: Source | None) -> tuple[Source | pd.DataFrame, dict[str, Any]]:
        if role in given and not isinstance(given[role], str | os.PathLike):
            return given[role], {}
        source = configured if configured and role in given else own_source(monitor, role, configured)
        return make_monitor({"current": merged(source.model_dump(), options)}, "The read options").current, {}

    log.info("Reading the sources")
    try:
        prepare(monitor, run.folder.uri, locate, options.get("date_format"), occasion)
    except Exception:
        if monitor.alerts or monitor.name != UNNAMED:
            with suppress(OSError):  # the first error is the one to report
                finish(run.folder.uri, monitor.name, occasion)
                _publish(run, monitor, mlflow and bool(monitor.alerts))
        raise
    run_steps(run)
    report = finish(run.folder.uri, reopen=reopening(monitor, locate))
    if out is not None:
        for name in ("report.html", "report.json", "summary.md"):
            Folder.at(os.fspath(out)).write(name, run.folder.read(name))
    _publish(run, monitor, mlflow)
    return report


def _as_configured(monitor: Monitor, role: Role, given: SourceLike) -> Source | None:
    """A path keeps the read options of the source that it replaces."""
    import pandas as pd

    if isinstance(given, pd.DataFrame):
        return None if role == "reference" else Source(uri="DataFrame")
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"The {role} source is a {type(given).__name__}. Pass a pandas DataFrame, a path or a URI.")
    own = getattr(monitor, role)
    fields = own.model_dump(exclude={"connection"}) if isinstance(own, Source) else {}
    return make_monitor({"current": fields | {"uri": os.fspath(given)}}, f"The {role} source").current


def _check_writable(out: str) -> None:
    try:
        folder = Folder.at(out)
        folder.fs.makedirs(folder.path, exist_ok=True)
    except (OSError, ValueError, ImportError) as error:
        raise InputError(f"The report cannot be written to {out} ({describe(error)}). Choose another folder.") from None


def _publish(run: Run, monitor: Monitor, mlflow: bool) -> None:
    """The report is on disk by now, so trouble here is a warning."""
    owed = [Owed.of(run, monitor, "mlflow")] * (mlflow and monitor.mlflow.enabled)
    owed += [Owed.of(run, monitor, "alerts")] * bool(monitor.alerts)
    for one in owed:
        one.note(run.home)
    for one in owed:
        try:
            if one.to == "mlflow":
                log.info("Logged to MLflow: %s", log_to_mlflow(run.folder.uri, monitor.mlflow))
            elif run.entry().backfill:
                log.info("Alerts are held. After the backfill, `dsdiff publish` sends one digest.")
                continue
            elif sent := send_alerts(run.folder.uri, monitor.alerts):
                log.info("Alerts sent: %d", sent)
            one.strike(run.home)
        except DsdiffError as error:
            log.warning("%s `dsdiff publish` tries again.", error)
