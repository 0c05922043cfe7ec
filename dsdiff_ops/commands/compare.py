"""`dsdiff audit`, `dsdiff gate` and `dsdiff step`."""

import argparse
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dsdiff_ops.commands import BAD_INPUT, NOT_PASSED, RAN, UNFINISHED
from dsdiff_ops.commands.options import REPEATED, add_monitor_options, add_series_options, monitor_from, names, pair
from dsdiff_ops.errors import without_secrets

if TYPE_CHECKING:
    from dsdiff_ops.model import Report


def register(commands: Any) -> None:
    audit = commands.add_parser("audit", help="compare the current data with a reference", allow_abbrev=False)
    audit.set_defaults(run=_compare, is_gate=False, holdout=None, junit=None)
    audit.add_argument("reference", nargs="?", help="a file, folder, glob, URI or database URL; optional with --config")
    audit.add_argument("current", nargs="?", help="the same, for the data to check")
    _add_shared_options(audit)
    add_series_options(audit)

    gate = commands.add_parser("gate", help="decide whether synthetic data is good enough", allow_abbrev=False)
    gate.set_defaults(run=_compare, is_gate=True)
    gate.add_argument("reference", metavar="real", nargs="?", help="the rows that the generator learned from")
    gate.add_argument("current", metavar="synthetic", nargs="?", help="the rows that it made")
    gate.add_argument("--holdout", metavar="SOURCE", help="real rows that it never saw")
    gate.add_argument("--preset", choices=["strict", "default", "lenient"])
    gate.add_argument("--limit", metavar="NAME=VALUE", type=pair, help="replace one limit", **REPEATED)
    gate.add_argument("--warn", type=names, metavar="A,B", help="kinds of failure that only warn")
    gate.add_argument("--sensitive", type=names, metavar="A,B", help="columns that an outsider would guess")
    gate.add_argument("--intended", type=names, metavar="A,B", help="columns that were changed on purpose")
    keys = "one of several tables, such as 'orders={key: id, references: {customer: customers}}'"
    gate.add_argument("--table", metavar="NAME=KEYS", type=pair, help=keys, **REPEATED)
    gate.add_argument("--junit", metavar="FILE", help="write JUnit XML here")
    _add_shared_options(gate)

    step = commands.add_parser("step", help="run one product or engine of a prepared run, or `finish`")
    step.set_defaults(run=_step)
    step.add_argument("run_uri", help="the run folder")
    step.add_argument("name", help="the step")


def _add_shared_options(parser: argparse.ArgumentParser) -> None:
    add_monitor_options(parser)
    parser.add_argument(
        "--describe", choices=["always", "on_findings"], help="when to run the engines that do not set the verdict"
    )
    parser.add_argument(
        "--at", metavar="DATE", help="the current data's date or START/END, for the history and a query"
    )
    parser.add_argument("--backfill", action="store_true", help="hold alerts for one digest, from `dsdiff publish`")
    parser.add_argument("--out", metavar="DIR", help="write report.html, report.json and summary.md here")
    parser.add_argument("--json", action="store_true", help="print report.json alone on stdout")
    parser.add_argument("--no-mlflow", action="store_true", help="do not log to MLflow")
    parser.add_argument("--fail-on-drift", action="store_true", help="exit 3 on drift, and where it is inconclusive")


def _compare(options: argparse.Namespace) -> int:
    from dsdiff_ops.api import run_monitor
    from dsdiff_ops.publish.outbox import Pending
    from dsdiff_ops.report.render import to_json
    from dsdiff_ops.runner import Run
    from dsdiff_ops.runner.triggers import trigger_of
    from dsdiff_ops.synthetic.junit import to_junit

    monitor = monitor_from(options)
    reference, current = options.reference, options.current
    if current is None and (monitor.reference or monitor.source):  # a lone source is the new data
        reference, current = None, reference
    elif current is None and any(key.startswith(("current.", "synthetic.")) for key, _ in options.read):
        current = reference  # two tables of one database
    if options.junit:
        Path(options.junit).parent.mkdir(parents=True, exist_ok=True)
        Path(options.junit).unlink(missing_ok=True)  # an earlier pass must not outlive a run that ends in an error
    with redirect_stdout(sys.stderr):  # some libraries print
        report = run_monitor(
            monitor,
            {"reference": reference, "current": current, "holdout": options.holdout},
            read=dict(options.read),
            out=options.out,
            mlflow=not options.no_mlflow,
            occasion=trigger_of(options.at, options.backfill, monitor.timezone),
        )
    if options.junit:
        Path(options.junit).write_bytes(to_junit(report))
    where = f"Report: {without_secrets((options.out or report.run_uri).rstrip('/'))}/report.html"
    if options.json:
        print(to_json(report), end="")
        print(where, file=sys.stderr)
    else:
        print(f"\n{report.summary}\n\n{where}")
    run = Run(report.run_uri)
    if monitor.policy.stops(report, options.fail_on_drift or monitor.fail_on_drift) and not run.is_accepted():
        return NOT_PASSED
    if report.error:
        return BAD_INPUT if _met_bad_input(report) else UNFINISHED
    is_undelivered = not options.backfill and Pending.of(run, monitor, "alerts").is_waiting(run.home)
    return UNFINISHED if is_undelivered else RAN


def _met_bad_input(report: "Report") -> bool:
    from dsdiff_ops.runner import Run

    plan = (run := Run(report.run_uri)).plan()
    failed = (run.step(name, plan) for name, state in report.engines.items() if state.status == "failed")
    return any(record and not record.retryable for record in failed)


def _step(options: argparse.Namespace) -> int:
    from dsdiff_ops.runner import Run, finish, run_step

    if options.name == "finish":
        Run(options.run_uri).plan()  # refuses a folder that is not a run
        print(finish(options.run_uri).summary)
        return RAN
    state = run_step(options.run_uri, options.name).state
    print(f"{options.name}: {state.status}" + (f" ({state.reason})" if state.reason else ""), file=sys.stderr)
    return UNFINISHED if state.status == "failed" else RAN
