"""`dsdiff init`, `dsdiff validate` and `dsdiff schema`."""

from __future__ import annotations

import argparse
import json
import os
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from shlex import quote as quoted
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

from dsdiff_ops.commands import BAD_INPUT, RAN
from dsdiff_ops.errors import InputError, describe, without_secrets

if TYPE_CHECKING:
    from dsdiff_ops.config import Monitor
    from dsdiff_ops.model import Source


def register(commands: Any) -> None:
    init = commands.add_parser("init", help="write a commented monitor file from a dated table, or two sources")
    init.set_defaults(run=_init)
    init.add_argument("source", help="a dated table; or the reference, if the current data follows")
    init.add_argument("current", nargs="?")
    init.add_argument("--name", metavar="MONITOR", help="by default the file's name")
    init.add_argument("--out", metavar="FILE", help="by default MONITOR.yaml, or monitor.yaml")
    init.add_argument("--target", metavar="COLUMN", help="the label")
    init.add_argument("--time", metavar="COLUMN", help="when each row happened")

    validate = commands.add_parser("validate", help="check monitor files, their sources, MLflow and their channels")
    validate.set_defaults(run=_validate)
    validate.add_argument("files", nargs="+", metavar="FILE", help="a monitor file, or a folder of them")
    validate.add_argument("--send", action="store_true", help="send a test alert to each channel")

    commands.add_parser("schema", help="print the JSON Schema of monitor files, for editors").set_defaults(run=_schema)


def _init(options: argparse.Namespace) -> int:
    from dsdiff_ops.config import make_monitor
    from dsdiff_ops.report.render import templates
    from dsdiff_ops.runner.preparing import check_sources

    path = Path(options.out or f"{options.name or 'monitor'}.yaml")
    if path.exists():
        raise InputError(f"{path} exists, and is left as it is. Choose another file with --out.")
    sources = {"reference": options.source, "current": options.current}
    sources = sources if options.current else {"source": options.source}
    monitor = make_monitor(sources | {"target": options.target, "time": options.time}, "The options")
    schema = check_sources(monitor)
    located = {side: _as_written(getattr(monitor, side), path.parent) for side in sources}
    path.parent.mkdir(parents=True, exist_ok=True)
    text = templates().get_template("monitor.yaml").render(name=options.name or path.stem, schema=schema, **located)
    path.write_text(text, encoding="utf-8")
    print(f"Wrote {path}. Read it, and then run: dsdiff audit --config {quoted(str(path))}")
    if schema.time:
        past = f"--config {quoted(str(path))}" + f" {quoted(without_secrets(options.source))}" * bool(options.current)
        print(f"To see when it would have alerted, and what it would catch: dsdiff backtest {past} --plant")
    return RAN


def _as_written(source: Source, folder: Path) -> str:
    """Without its login, and with a path that starts at the monitor file's folder."""
    if source.database_file:
        uri = f"{source.scheme}:///{os.path.relpath(source.database_file, folder)}"
    elif source.is_live:
        uri = without_secrets(source.address_and_options[0])
    elif "://" in source.uri:
        uri = without_secrets(source.uri)
    else:
        uri = os.path.relpath(os.path.expanduser(source.uri), folder)
    named = source.within(Path()).model_dump(include={"table", "path"}, exclude_none=True)
    return uri + f"?{urlencode(named, quote_via=quote)}" * bool(named)


def _validate(options: argparse.Namespace) -> int:
    from dsdiff_ops.config import load_monitor, monitor_files
    from dsdiff_ops.runner.ownership import owners_among

    paths = [
        path for given in map(Path, options.files) for path in (monitor_files(given) if given.is_dir() else [given])
    ]
    if not paths:
        raise InputError("No monitor file was found. Their names end in .yaml or .yml.")
    beside = [one for folder in {path.parent for path in paths} for one in monitor_files(folder, deep=False)]
    problems, copies = 0, owners_among(dict.fromkeys(_real(one) for one in [*paths, *beside]))[1]
    for path in paths:
        print(path)
        try:
            if _real(path) in copies:
                raise copies[_real(path)]
            checks = _checks(load_monitor(path), options.send)
        except InputError as error:
            print(f"  FAILED  {describe(error)}")
            problems += 1
            continue
        for label, check in checks.items():
            try:
                remark = check()
                print(f"  ok      {label}" + (f": {remark}" if remark else ""))
            except Exception as error:
                print(f"  FAILED  {label}: {describe(error)}")
                problems += 1
    return BAD_INPUT if problems else RAN


def _real(path: Path) -> Path:
    """Unlike `resolve`, it bears a link that leads in a circle."""
    return Path(os.path.realpath(path))


def _checks(monitor: Monitor, send: bool) -> dict[str, Callable[[], str | None]]:
    from dsdiff_ops.publish.channels import deliver, sender_for
    from dsdiff_ops.publish.messages import Alert
    from dsdiff_ops.store.connections import apprise_url, logging_kept
    from dsdiff_ops.store.home import create, default_home
    from dsdiff_ops.store.mlflow_login import mlflow_login
    from dsdiff_ops.store.tracking import mlflow_client

    def settings() -> None:
        for step in monitor.steps().values():
            step.with_files_read(monitor.folder)

    def schedule() -> str | None:
        if find_spec("airflow") is None:
            return "not checked, as Airflow is not installed"
        with logging_kept():
            from dsdiff_ops.airflow.factory import check_templates, monitor_dag

        assert monitor.file is not None
        try:
            dag = monitor_dag(monitor.file)
        except InputError as error:
            if monitor.schedule is not None:
                raise
            return f"it serves the command line, and makes no DAG. {describe(error)}"
        check_templates(monitor, dag)
        return None

    def mlflow() -> None:
        create(home := default_home())
        with mlflow_login(monitor.mlflow.connection):
            mlflow_client(home).search_experiments(max_results=1)

    def channel(number: int) -> str:
        sender = sender_for(monitor.alerts[number - 1], number, apprise_url)
        if send:
            deliver(Alert("Test from dsdiff", "This channel works."), sender, number)
        return f"{sender[0].service_name}, " + ("test alert accepted" if send else "nothing sent; --send tries it")

    checks: dict[str, Callable[[], str | None]] = {"settings": settings, "sources": lambda: _sources(monitor)}
    checks |= {"schedule" if monitor.schedule else "DAG": schedule}
    checks |= {"MLflow": mlflow} if monitor.mlflow.enabled else {}
    return checks | {f"channel {n}": partial(channel, n) for n in range(1, len(monitor.alerts) + 1)}


def _sources(monitor: Monitor) -> str:
    """A source that only Airflow can fill in is stood in for by the other, so that column names are still checked."""
    from dsdiff_ops.model import SIDES, Source
    from dsdiff_ops.runner.preparing import check_sources
    from dsdiff_ops.store.mlflow_login import mlflow_login

    sources = {role: getattr(monitor, role) for role in (*SIDES, "holdout", "source")}
    of_tables = [getattr(table, key) for table in monitor.tables.values() for key in ("real", "synthetic", "holdout")]
    if of_tables and any(one and (one.needs_airflow or one.needs_interval) for one in (*of_tables, *sources.values())):
        return "not checked: a table's source can be read only in Airflow"
    sources["reference"] = getattr(sources["reference"], "start", None) or sources["reference"]
    named = {role: source for role, source in sources.items() if isinstance(source, Source)}
    unread = [role for role, source in named.items() if source.needs_airflow or source.needs_interval]
    known = [source for role, source in named.items() if role not in unread]
    remark = f"the {' and the '.join(unread)} source can be read only in Airflow" if unread else ""
    if unread and not known:
        return f"not checked: {remark}"
    stand_ins: dict[str, Any] = dict.fromkeys(unread, known[0])
    if monitor.labels and (monitor.labels.source.needs_airflow or monitor.labels.source.needs_interval):
        stand_ins |= {"labels": None, "target": None}
        remark = "; ".join(filter(None, [remark, "the labels can be read only in Airflow"]))
    with mlflow_login(monitor.registry_connection):
        schema = check_sources(monitor.model_copy(update=stand_ins))
    return "; ".join(filter(None, [f"{len(schema.compared) or len(schema.contents)} columns to compare", remark]))


def _schema(options: argparse.Namespace) -> int:
    from dsdiff_ops.commands.json_schema import monitor_schema

    print(json.dumps(monitor_schema(), indent=1))
    return RAN
