"""`dsdiff prune`."""

from __future__ import annotations

import argparse
from collections import Counter
from datetime import timedelta
from typing import Any

from dsdiff_ops.commands import RAN
from dsdiff_ops.errors import DsdiffError, InputError, without_secrets


def register(commands: Any) -> None:
    prune = commands.add_parser("prune", help="remove old runs, and the snapshots and caches that nothing needs")
    prune.set_defaults(run=_prune)
    prune.add_argument("--keep-days", type=float, default=90, metavar="N", help="keep what is newer (90)")
    prune.add_argument("--keep-runs", type=int, default=10, metavar="N", help="keep each monitor's latest runs (10)")
    prune.add_argument("--dry-run", action="store_true", help="only list what would go")


def _prune(options: argparse.Namespace) -> int:
    from dsdiff_ops.publish.outbox import all_pending
    from dsdiff_ops.runner.retention import expired, remove
    from dsdiff_ops.store.home import default_home

    if options.keep_days < 0 or options.keep_runs < 0:
        raise InputError("--keep-days and --keep-runs cannot be negative.")
    home, counts, size = default_home(), Counter[str](), 0
    waiting, damage = all_pending(home)
    if damage:
        raise DsdiffError(damage[0])
    unpublished = {pending.run for pending in waiting}
    for folder in expired(home, timedelta(days=options.keep_days), options.keep_runs, unpublished):
        path = folder.path.removeprefix(f"{home.path}/")
        counts[path.partition("/")[0]] += 1
        size += folder.fs.du(folder.path)
        print(path)
        if not options.dry_run:
            remove(home, folder)
    what = ", ".join(f"{count:,} of the {kind}" for kind, count in counts.items()) or "nothing"
    done = "Would remove" if options.dry_run else "Removed"
    print(f"{done} {what} in {without_secrets(home.uri)} ({size / 2**20:,.1f} MB).")
    return RAN
