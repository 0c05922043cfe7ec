"""The Python front end."""

from __future__ import annotations

import logging
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias

from dsdiff_ops.config import Monitor, load_monitor, make_monitor
from dsdiff_ops.errors import DsdiffError, InputError, NothingDueError, describe, suggestion, without_secrets
from dsdiff_ops.model import SIDES, UNNAMED, Report, Trigger
from dsdiff_ops.model.related import SOURCE_KEYS
from dsdiff_ops.publish.alerts import send_alerts
from dsdiff_ops.publish.links import note_pages
from dsdiff_ops.publish.outbox import Pending
from dsdiff_ops.publish.tracking import log_to_mlflow
from dsdiff_ops.runner import Run, finish, prepare, run_uri_for
from dsdiff_ops.runner.counting import reopening
from dsdiff_ops.runner.given import GivenSources
from dsdiff_ops.runner.ownership import claim_name
from dsdiff_ops.runner.reading import Role
from dsdiff_ops.runner.run import REPORT_FILES
from dsdiff_ops.runner.together import run_steps
from dsdiff_ops.runner.triggers import trigger_of
from dsdiff_ops.store.folder import Folder
from dsdiff_ops.store.home import create
from dsdiff_ops.store.mlflow_login import mlflow_login

if TYPE_CHECKING:
    import pandas as pd


class Frame(Protocol):
    """A table of Polars, Arrow, Ibis or Spark."""

    @property
    def schema(self) -> Any: ...


SourceLike: TypeAlias = "pd.DataFrame | Frame | str | os.PathLike[str] | Mapping[str, Any] | None"
Sources: TypeAlias = "Mapping[Role, SourceLike]"
log = logging.getLogger(__name__)


def audit(
    reference: SourceLike = None,
    current: SourceLike = None,
    target: str | int | None = None,
    engines: Iterable[str] | None = None,
    modality: str | None = None,
    column: str | None = None,
    ignore: Iterable[str | int] = (),
    time: str | int | Literal[False] | None = None,
    seed: int | None = None,
    *,
    prediction: str | int | Mapping[Any, str | int] | None = None,
    positive: Any = None,
    metrics: str | Iterable[str] | Mapping[str, Mapping[str, float] | None] | None = None,
    labels: Mapping[str, Any] | None = None,
    model: str | os.PathLike[str] | None = None,
    group: str | int | None = None,
    by: str | Iterable[str | int] | None = None,
    watch: Mapping[str, Mapping[Any, Any]] | None = None,
    limits: Mapping[Any, Mapping[str, Any]] | None = None,
    kinds: Mapping[Any, str] | None = None,
    describe: Literal["always", "on_findings"] | None = None,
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

    Each source is a table of pandas, Polars, Arrow, Ibis or Spark; a file, a folder, a glob or a URI; or a dict as in
    a monitor file, such as {"uri": "postgresql://host/db", "table": "orders"}. `read` holds read options, `config` is a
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
    real: SourceLike = None,
    synthetic: SourceLike = None,
    holdout: SourceLike = None,
    target: str | int | None = None,
    *,
    preset: str | None = None,
    limits: Mapping[str, float] | None = None,
    warn: Iterable[str] | None = None,
    sensitive: str | Iterable[str | int] | None = None,
    intended: str | Iterable[str | int] | None = None,
    tables: Mapping[str, Mapping[str, Any] | None] | None = None,
    **keywords: Any,
) -> Report:
    """Decide whether `synthetic` may stand in for `real`, and say what to fix. The verdict is `pass` only if so.

    `holdout` is real data that the generator never saw. `preset` is strict, default or lenient, `limits` replaces
    single limits, and the kinds in `warn` do not fail the gate. `sensitive` columns are those that an outsider would
    guess, and `intended` ones were changed on purpose. With `tables`, which gives each table's `key` and `references`,
    a source is a mapping by table, a folder, a workbook or a database. See docs/gate.md; other keywords are `audit`'s.
    """
    rules = {"preset": preset, "limits": limits and dict(limits), "warn": _as_list(warn)}
    rules |= {"sensitive": _as_list(sensitive), "intended": _as_list(intended)}
    sources: dict[Role, SourceLike] = {"reference": real, "current": synthetic, "holdout": holdout}
    described = {name: dict(one or {}) for name, one in (tables or {}).items()}
    known = {*described, *(load_monitor(keywords["config"]).tables if keywords.get("config") else ())}
    for role, source in [*sources.items()]:
        if isinstance(source, Mapping) and not {"uri", "connection"} & {*source}:
            for name, own in source.items():
                if name not in known:
                    remedy = suggestion(str(name), known) if known else "Describe each there, or give a `uri`."
                    raise InputError(f"The {SOURCE_KEYS[role]} source has {name!r}, which is not in `tables`. {remedy}")
                described.setdefault(name, {})[SOURCE_KEYS[role]] = own
            sources[role] = None
    rules = {key: value for key, value in rules.items() if value}
    return _run(sources, gate=rules, tables=described or None, target=target, **keywords)


def weights(run: Report | str) -> pd.DataFrame:
    """The reference's rows, with a column `dsdiff_weight` that makes them resemble the current data.

    `run` is a report or a run folder. Its audit must have kept its data: it had a `name`, or DSDIFF_HOME was set.
    """
    from dsdiff_ops.runner.weighting import weighted_rows

    rows, remark = weighted_rows(Run(run if isinstance(run, str) else run.run_uri))
    log.info("%s", remark)
    return rows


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
    monitor = monitor_of(config, keys)
    keeps_data = monitor.name != UNNAMED or bool(os.environ.get("DSDIFF_HOME"))
    trigger = trigger_of(at, backfill, monitor.timezone)
    return run_monitor(monitor, sources, read=read, out=out, mlflow=mlflow, occasion=trigger, keeps_data=keeps_data)


def monitor_of(config: str | os.PathLike[str] | None, keys: Mapping[str, Any]) -> Monitor:
    given = dict(keys) | {
        "engines": _as_list(keys.get("engines")),
        "by": [] if keys.get("by") is False else _as_list(keys.get("by")),
        "ignore": _as_list(keys.get("ignore")) or None,
        "model": keys.get("model") and os.fspath(keys["model"]),
        "kinds": dict(keys.get("kinds") or {}),
        "settings": {step: dict(values) for step, values in (keys.get("settings") or {}).items()},
    }
    overrides = {key: value for key, value in given.items() if value is not None}
    return make_monitor(overrides) if config is None else load_monitor(Path(config), overrides)


def _as_list(names: Any) -> list[Any] | None:
    return None if names is None else [names] if isinstance(names, str | int) else list(names)


def run_monitor(
    monitor: Monitor,
    sources: Sources,
    *,
    read: Mapping[str, Any] | None = None,
    out: str | os.PathLike[str] | None = None,
    mlflow: bool = False,
    occasion: Trigger | None = None,
    keeps_data: bool = True,
) -> Report:
    """Run every step in this process, and publish. A source that is given replaces the monitor's own."""
    given = GivenSources(monitor, sources, read or {}, occasion.interval if occasion else None)
    monitor, locate, run = given.monitor, given.locate, Run(run_uri_for(monitor.name))
    if out is not None:
        check_writable(os.fspath(out))
    create(run.home)
    claim_name(monitor, run.home)
    log.info("Reading the sources")
    try:
        with _working_folder(run, keeps_data) as working, ExitStack() as logins:
            try:
                logins.enter_context(mlflow_login(monitor.registry_connection))
                prepare(monitor, working.folder.uri, locate, (read or {}).get("date_format"), occasion)
            except NothingDueError:
                pass  # `finish` says so
            except Exception:
                with suppress(OSError, InputError):  # the first error is the one to report
                    finish(working.folder.uri, monitor.name, occasion)
                raise
            else:
                run_steps(working)
            report = finish(working.folder.uri, reopen=reopening(monitor, locate)).but(run_uri=run.folder.uri)
    except Exception:
        with suppress(OSError, InputError):
            _publish(run, monitor, mlflow and bool(monitor.alerts))
        raise
    if out is not None:
        for name in REPORT_FILES:
            Folder.at(os.fspath(out)).write(name, run.folder.read(name))
    _publish(run, monitor, mlflow)
    return report


@contextmanager
def _working_folder(run: Run, keeps_data: bool) -> Iterator[Run]:
    """The run's own, or one in a home that goes with the snapshots and caches in it."""
    if keeps_data:
        yield run
        return
    with tempfile.TemporaryDirectory() as home:
        try:
            yield (working := Run.within(Folder.at(home), run.identity))
        finally:
            run.take_report_of(working)


def check_writable(out: str) -> None:
    try:
        (folder := Folder.at(out)).check_writable(f"The folder {without_secrets(out)}")
        if folder.is_local:
            with folder.refusing_writes():
                tempfile.TemporaryFile(dir=folder.path).close()
    except InputError:
        raise
    except (OSError, ValueError, ImportError) as error:
        raise InputError(f"The report cannot be written to {out} ({describe(error)}). Choose another folder.") from None


def _publish(run: Run, monitor: Monitor, mlflow: bool) -> None:
    """The report is on disk by now, so trouble here is a warning."""
    pending = [Pending.of(run, monitor, "mlflow")] * (mlflow and monitor.mlflow.enabled)
    pending += [Pending.of(run, monitor, "alerts")] * bool(monitor.alerts)
    if pending:
        note_pages(run, monitor.pages_url)
    for one in pending:
        one.note(run.home)
    for one in pending:
        try:
            if one.to == "mlflow":
                with mlflow_login(monitor.mlflow.connection):
                    log.info("Logged to MLflow: %s", log_to_mlflow(run.folder.uri, monitor.mlflow))
            elif run.folder.has("outcome.json") and run.entry().backfill:
                log.info("Alerts are held. After the backfill, `dsdiff publish` sends one digest.")
                continue
            elif sent := send_alerts(run.folder.uri, monitor.alerts, monitor.name):
                log.info("Alerts sent: %d", sent)
            one.strike(run.home)
        except DsdiffError as error:
            log.warning("%s `dsdiff publish` tries again.", error)
