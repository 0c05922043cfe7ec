"""What a long history costs an audit."""

import json
import time
from collections.abc import Callable
from functools import partial
from timeit import repeat

from benchmarks.common import cold_home, print_table
from demo.data import orders
from demo.receiver import receiving
from dsdiff_ops import audit
from dsdiff_ops.model import Interval
from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.store.folder import Folder


def fastest(work: Callable[[], object]) -> str:
    return f"{min(repeat(work, timer=time.process_time, number=1, repeat=3)):.2f}"


def long_history() -> None:
    """Every past run has a finding, which makes it as large and as slow to replay as a run gets."""
    reference, current, rows = orders(4000, 1), orders(4000, 2, bad_day=True), []
    for runs in (1, 1000):
        with cold_home() as path, receiving() as receiver:
            (file := path / "m.yaml").write_text(
                json.dumps({"engines": ["segments"], "alerts": [{"url": receiver.url}]})
            )
            audit(reference, current, config=file)
            journal = Journal.of(Folder.at(str(path)), "m")
            for day in range(runs):
                interval = Interval.of(1.6e9 + day * 86400, 1.6e9 + day * 86400)
                journal.record(journal.entries[0].model_copy(update={"interval": interval}))
            rows.append([runs, fastest(partial(audit, reference, current, config=file))])
    print_table(["Past runs", "Audit with alerts, CPU seconds"], rows)


if __name__ == "__main__":
    long_history()
