"""The weeks before the demo's DAG run, audited a day at a time as cron would have.

One process does them all, since starting one takes longer than a day's audit.
"""

import gc
import shutil
import sys
from datetime import date, timedelta
from pathlib import Path

import pandas as pd

from demo.data import stream, with_return_risk
from dsdiff_ops import audit
from dsdiff_ops.store.home import default_home
from dsdiff_ops.store.tracking import Tracker

DAYS = 20
_TABLE_DAYS, _ROWS = 49, 1_200
_DELAY = 2  # days, as in the monitor file
_IN_CENTS = range(10, 13)  # days before the last


def main(last: date) -> None:
    home = Path(default_home().path)
    table = with_return_risk(_with_amounts_in_cents(stream(last, _TABLE_DAYS, _ROWS), last))
    table.drop(columns="returned").to_parquet(home / "data" / "orders.parquet", index=False)
    _forget_an_earlier_demo(home)
    for day in (last - timedelta(days=back) for back in range(DAYS, 0, -1)):
        _returns_known_on(day, table, home)
        report = audit(config=home / "monitors" / "orders.yaml", engines=["segments"], at=day, mlflow=True)
        print(day, report.verdict, flush=True)
    _returns_known_on(last, table, home)


def _with_amounts_in_cents(table: pd.DataFrame, last: date) -> pd.DataFrame:
    """For three days, until someone mends it."""
    days_before = (pd.Timestamp(last) - table["placed"].dt.normalize()).dt.days
    is_broken = days_before.isin(_IN_CENTS) & (table["warehouse"] == "Munich")
    return table.assign(amount=table["amount"].mask(is_broken, (table["amount"] * 100).round()))


def _returns_known_on(day: date, table: pd.DataFrame, home: Path) -> None:
    """So a day's run can only estimate how the model does, and a later one measures it."""
    known = table[table["placed"] < pd.Timestamp(day - timedelta(days=_DELAY - 1))]
    known[["order_id", "returned"]].to_parquet(home / "data" / "returns.parquet", index=False)


def _forget_an_earlier_demo(home: Path) -> None:
    """Or this one would have no news, and MLflow each day twice."""
    shutil.rmtree(home / "history" / "orders", ignore_errors=True)
    client = Tracker(default_home()).client()
    if experiment := client.get_experiment_by_name("orders"):
        for run in client.search_runs([experiment.experiment_id], "tags.monitor = 'orders'"):
            client.delete_run(run.info.run_id)


if __name__ == "__main__":
    gc.set_threshold(50_000)  # as the command does
    main(date.fromisoformat(sys.argv[1]))
