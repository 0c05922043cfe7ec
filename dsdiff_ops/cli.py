"""The `dsdiff` command."""

import argparse
import logging
import os
import sys
from collections.abc import Sequence

from dsdiff_ops import __version__
from dsdiff_ops.commands import (
    BAD_INPUT,
    UNFINISHED,
    backtest,
    compare,
    history,
    monitor_files,
    prune,
    publish,
    rewrite,
    rows,
    serve,
    weights,
)
from dsdiff_ops.errors import InputError, describe
from dsdiff_ops.stats.process import tune_process


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="dsdiff",
        description="Explain what changed between two datasets.",
        epilog="Exit codes: 0 ran; 1 could not finish, or could not deliver an alert; "
        "2 bad input; 3 gate not passed, or stopped by --fail-on-drift.",
    )
    parser.add_argument("--version", action="version", version=f"dsdiff {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (compare, backtest, monitor_files, history, serve, rows, weights, publish, prune, rewrite):
        module.register(commands)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    tune_process()
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="backslashreplace")  # a name in another script must not end the run on an ASCII terminal
    progress, handler = logging.getLogger("dsdiff_ops"), logging.StreamHandler(sys.stderr)
    debugging = bool(os.environ.get("DSDIFF_DEBUG"))
    progress.setLevel(logging.DEBUG if debugging else logging.INFO)
    progress.addHandler(handler)
    try:
        return int(options.run(options))
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        if debugging:
            raise
        print(f"dsdiff: {describe(error)}", file=sys.stderr)
        return BAD_INPUT if isinstance(error, InputError) else UNFINISHED
    finally:
        progress.removeHandler(handler)
