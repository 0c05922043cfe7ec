"""`dsdiff backtest`."""

import argparse
import json
import sys
from contextlib import redirect_stdout
from typing import Any

from dsdiff_ops.commands import RAN
from dsdiff_ops.commands.options import add_monitor_options, add_series_options, monitor_from


def register(commands: Any) -> None:
    parser = commands.add_parser(
        "backtest", help="replay a dated table: when would it have alerted?", allow_abbrev=False
    )
    parser.set_defaults(run=_backtest, is_gate=False)
    parser.add_argument("source", nargs="?", help="a file, folder, glob, URI or database URL; optional with --config")
    parser.add_argument(
        "--every", metavar="LENGTH", help="of a window: 1h, 1d, 1w or 1mo; by default the schedule's, or 1d"
    )
    parser.add_argument("--since", metavar="DATE", help="the first window to replay; earlier rows are the past")
    parser.add_argument("--until", metavar="DATE", help="the last window to replay")
    parser.add_argument("--plant", action="store_true", help="also plant the usual incidents, and say which are caught")
    add_monitor_options(parser)
    add_series_options(parser)
    parser.add_argument("--out", metavar="DIR", help="write backtest.json here")
    parser.add_argument("--json", action="store_true", help="print backtest.json alone on stdout")


def _backtest(options: argparse.Namespace) -> int:
    from dsdiff_ops.backtesting import PLANTED_WINDOWS, run_backtest

    ends, plant = (options.since, options.until), PLANTED_WINDOWS * options.plant
    with redirect_stdout(sys.stderr):  # some libraries print
        result = run_backtest(
            monitor_from(options), options.source, options.every, *ends, plant, dict(options.read), options.out
        )
    print(json.dumps(result.to_dict(), indent=1) if options.json else f"\n{result}")
    return RAN
