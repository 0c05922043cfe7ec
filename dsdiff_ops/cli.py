"""The `dsdiff` command. It imports the rest only once the arguments are parsed."""

import argparse
import logging
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any

from dsdiff_ops import __version__
from dsdiff_ops.errors import InputError, describe

RAN, UNFINISHED, BAD_INPUT, NOT_PASSED = 0, 1, 2, 3
_MONITOR_KEYS = ("target", "prediction", "time", "group", "engines", "modality", "column", "ignore", "seed", "name")


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _pair(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} has no '='")
    return key, value


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="dsdiff",
        description="Explain what changed between two datasets.",
        epilog="Exit codes: 0 ran; 1 could not finish; 2 bad input; 3 drift under --fail-on-drift.",
    )
    parser.add_argument("--version", action="version", version=f"dsdiff {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    audit = commands.add_parser("audit", help="compare the current data with a reference", allow_abbrev=False)
    audit.set_defaults(command=_audit)
    audit.add_argument("reference", nargs="?", help="a file, folder, glob or URI; optional with --config")
    audit.add_argument("current", nargs="?", help="the same, for the data to check")
    audit.add_argument("--target", metavar="COLUMN", help="the label")
    audit.add_argument("--prediction", metavar="COLUMN", help="a model's prediction of the label")
    audit.add_argument("--time", metavar="COLUMN", help="when each row happened")
    audit.add_argument("--group", metavar="COLUMN", help="rows that belong together, such as a customer's")
    audit.add_argument("--ignore", type=_names, metavar="A,B", help="columns to leave out")
    audit.add_argument("--engines", type=_names, metavar="A,B", help="run only these; by default all that apply")
    audit.add_argument("--modality", help="table, image, audio, signal or text; folders of media need none")
    audit.add_argument("--column", help="the column that holds text or media")
    audit.add_argument("--seed", type=int, metavar="N")
    audit.add_argument("--name", metavar="MONITOR", help="the monitor, and so the MLflow experiment")
    audit.add_argument("--config", metavar="FILE", help="a monitor file; other options override it")
    repeated: dict[str, Any] = {"type": _pair, "action": "append", "default": []}
    audit.add_argument("--kind", metavar="COLUMN=KIND", help="number, category, id, time, text or skip", **repeated)
    audit.add_argument("--set", metavar="STEP.KEY=VALUE", help="a setting of an engine or product", **repeated)
    audit.add_argument("--read", metavar="OPTION=VALUE", help="a read option, such as sheet=Orders", **repeated)
    audit.add_argument("--out", metavar="DIR", help="write report.html, report.json and summary.md here")
    audit.add_argument("--json", action="store_true", help="print report.json alone on stdout")
    audit.add_argument("--no-mlflow", action="store_true", help="do not log to MLflow")
    audit.add_argument("--fail-on-drift", action="store_true", help="exit 3 on drift")

    step = commands.add_parser("step", help="run one product or engine of a prepared run, or `finish`")
    step.set_defaults(command=_step)
    step.add_argument("run_uri", help="the run folder")
    step.add_argument("name", help="the step")
    return parser


def _overrides(options: argparse.Namespace) -> dict[str, Any]:
    import yaml

    overrides = {key: value for key in _MONITOR_KEYS if (value := getattr(options, key)) is not None}
    overrides["kinds"], overrides["settings"] = dict(options.kind), {}
    for path, value in options.set:
        step, _, key = path.partition(".")
        try:
            overrides["settings"].setdefault(step, {})[key] = yaml.safe_load(value)
        except yaml.YAMLError:
            raise InputError(f"--set {path}: the value is not valid YAML. Write it as in a monitor file.") from None
    return overrides


def _audit(options: argparse.Namespace) -> int:
    from dsdiff_ops.api import run_monitor
    from dsdiff_ops.config import load_monitor, make_monitor
    from dsdiff_ops.errors import without_secrets
    from dsdiff_ops.report.render import to_json

    overrides = _overrides(options)
    monitor = load_monitor(options.config, overrides) if options.config else make_monitor(overrides, "The options")
    with redirect_stdout(sys.stderr):  # some libraries print
        report = run_monitor(
            monitor,
            {"reference": options.reference, "current": options.current},
            read=dict(options.read),
            out=options.out,
            mlflow=not options.no_mlflow,
        )
    where = f"Report: {without_secrets((options.out or report.run_uri).rstrip('/'))}/report.html"
    if options.json:
        print(to_json(report), end="")
        print(where, file=sys.stderr)
    else:
        print(f"\n{report.summary}\n\n{where}")
    return NOT_PASSED if report.verdict == "drift" and (options.fail_on_drift or monitor.fail_on_drift) else RAN


def _step(options: argparse.Namespace) -> int:
    from dsdiff_ops.runner import Run, finish, run_step

    if options.name == "finish":
        Run(options.run_uri).plan()  # refuses a folder that is not a run
        print(finish(options.run_uri).summary)
        return RAN
    state = run_step(options.run_uri, options.name).state
    print(f"{options.name}: {state.status}" + (f" ({state.reason})" if state.reason else ""), file=sys.stderr)
    return UNFINISHED if state.status == "failed" else RAN


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="backslashreplace")  # a name in another script must not end the run on an ASCII terminal
    progress, handler = logging.getLogger("dsdiff_ops"), logging.StreamHandler(sys.stderr)
    debugging = bool(os.environ.get("DSDIFF_DEBUG"))
    progress.setLevel(logging.DEBUG if debugging else logging.INFO)
    progress.addHandler(handler)
    try:
        return int(options.command(options))
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        if debugging:
            raise
        print(f"dsdiff: {describe(error)}", file=sys.stderr)
        return BAD_INPUT if isinstance(error, InputError) else UNFINISHED
    finally:
        progress.removeHandler(handler)
