"""`dsdiff publish`."""

from __future__ import annotations

import argparse
import sys
from typing import TYPE_CHECKING, Any

from dsdiff_ops.commands import RAN, UNFINISHED
from dsdiff_ops.errors import DsdiffError, InputError, describe

if TYPE_CHECKING:
    from dsdiff_ops.publish.outbox import Pending
    from dsdiff_ops.runner import Run


def register(commands: Any) -> None:
    publish = commands.add_parser("publish", help="send what could not be logged or delivered")
    publish.set_defaults(run=_publish)
    publish.add_argument("monitor", nargs="?", help="only this monitor's runs")
    publish.add_argument("--config", metavar="FILE", help="the monitor file, if it is not where the run found it")
    publish.add_argument(
        "--here", action="store_true", help="log to this shell's MLflow, wherever a run was meant to go"
    )


def _publish(options: argparse.Namespace) -> int:
    from dsdiff_ops.config import load_monitor
    from dsdiff_ops.publish.outbox import all_pending
    from dsdiff_ops.runner import Run
    from dsdiff_ops.store.home import default_home

    waiting, damage = all_pending(home := default_home())
    for sentence in damage:
        print(f"dsdiff: {sentence}", file=sys.stderr)
    failures = len(damage)
    only = options.monitor or (options.config and load_monitor(options.config).name)
    pending = [one for one in waiting if only in (None, one.monitor)]
    # The latest run speaks first, and its alert has the news of those before it.
    for one in [one for one in pending if one.to == "mlflow"] + [
        one for one in reversed(pending) if one.to == "alerts"
    ]:
        try:
            print(f"{one.run}: {_send(one, Run.within(home, one.run), options)}")
            one.strike(home)
        except DsdiffError as error:
            print(f"{one.run}: {describe(error)}", file=sys.stderr)
            failures += 1
    if not pending:
        print("Nothing is waiting.")
    return UNFINISHED if failures else RAN


def _send(pending: Pending, run: Run, options: argparse.Namespace) -> str:
    from dsdiff_ops.config import load_monitor
    from dsdiff_ops.publish.alerts import send_alerts
    from dsdiff_ops.publish.catching_up import catch_up
    from dsdiff_ops.publish.links import note_pages

    if pending.to == "mlflow":
        if not run.folder.has("outcome.json"):
            return "it has no report to log"
        return f"logged to {catch_up(run, pending, options.here)}"
    if (file := options.config or pending.file) is None:
        raise InputError("Its channels came from no monitor file. Give --config, or clear its `alert` task in Airflow.")
    note_pages(run, (monitor := load_monitor(file)).pages_url)
    return f"alerts sent: {send_alerts(run.folder.uri, monitor.alerts, pending.monitor)}"
