"""`dsdiff weights`: the reference, weighted to resemble a run's current data."""

import argparse
import sys
from typing import Any

from dsdiff_ops.commands import RAN
from dsdiff_ops.commands.rows import write_rows


def register(commands: Any) -> None:
    weights = commands.add_parser("weights", help="export the reference with weights that make it resemble today")
    weights.set_defaults(run=_weights)
    weights.add_argument("monitor", help="a monitor's name, or a run folder")
    weights.add_argument("--run", dest="which", metavar="RUN", help="by its date or id; by default the latest")
    weights.add_argument("--out", metavar="FILE", help="a .csv or .parquet file; by default CSV on stdout")


def _weights(options: argparse.Namespace) -> int:
    from dsdiff_ops.monitor.journal import Journal
    from dsdiff_ops.runner import Run
    from dsdiff_ops.runner.weighting import weighted_rows
    from dsdiff_ops.store.home import default_home

    if "/" not in options.monitor or not (run := Run(options.monitor)).folder.has("run.json"):
        journal = Journal.existing(default_home(), options.monitor)
        run = Run.within(default_home(), journal.folder_of(journal.entry_named(options.which)))
    rows, remark = weighted_rows(run)
    write_rows(rows, options.out)
    print(remark, file=sys.stderr)
    return RAN
