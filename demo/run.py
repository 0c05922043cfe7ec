"""Run one monitor through real Airflow, into MLflow, to an alert; and then a gate."""

import json
import shutil
from datetime import UTC, date, datetime, timedelta

import pandas as pd
import yaml

from demo.data import orders, stream, with_return_risk
from demo.receiver import receiving
from demo.stack import PROJECT, Stack

_DELAY = 2  # days, as in the monitor file


def main() -> None:
    stack = Stack.from_environment()
    print("Setting up Airflow and eight weeks of made-up orders ...", flush=True)
    stack.initialise()
    yesterday = datetime.now(UTC).date() - timedelta(days=1)
    (stack.home / "data").mkdir(parents=True, exist_ok=True)
    table = with_return_risk(stream(yesterday))
    table.drop(columns="returned").to_csv(stack.home / "data" / "orders.csv", index=False)
    shutil.rmtree(stack.home / "history" / "orders", ignore_errors=True)  # or a second demo would have no news
    shutil.copy(PROJECT / "dags" / "monitors" / "orders.yaml", stack.home / "monitors")
    _earlier_days(stack, table, yesterday)
    _returns_known_on(yesterday, table, stack)

    print("Running the DAG 'orders' (a few minutes) ...", flush=True)
    with receiving() as receiver:
        stack.extra_environment["AIRFLOW_CONN_ORDERS_ALERTS"] = json.dumps({"password": receiver.url})
        succeeded = stack.run("demo", "airflow", "dags", "test", "orders", str(yesterday))
    if not succeeded or not receiver.alerts:
        raise SystemExit(f"The DAG did not finish. See {stack.log('demo')}")

    alert = receiver.alerts[0]
    report = max((stack.home / "runs" / "orders").glob("*/report.html"), key=lambda path: path.stat().st_mtime)
    print(f"\nThe webhook received this alert:\n\n{alert['title']}\n{alert['message']}\n")
    stack.run("history", "dsdiff", "history", "orders")
    runs = stack.log("history").read_text().partition("\n\n")[0]
    print(f"The model's ROC AUC in its history, where the first day now has its labels:\n\n{runs}\n")
    print(f"Report:  {report}\nMonitor: {stack.home / 'monitors' / 'orders.yaml'}")
    _gate(stack)
    print(f"Run `make ui` to open that link in MLflow, and the DAG at {stack.airflow_url}.")


def _returns_known_on(day: date, table: pd.DataFrame, stack: Stack) -> None:
    known = table[table["placed"].dt.date <= day - timedelta(days=_DELAY)]
    known[["order_id", "returned"]].to_csv(stack.home / "data" / "returns.csv", index=False)


def _earlier_days(stack: Stack, table: pd.DataFrame, last: date) -> None:
    """Their runs can only estimate how the model does. The DAG's run finds the labels of the first, and updates it."""
    print("Auditing the two days before, whose returns are not known yet ...", flush=True)
    keys = yaml.safe_load((stack.home / "monitors" / "orders.yaml").read_text()) | {"alerts": []}
    (stack.home / "data" / "orders.yaml").write_text(json.dumps(keys))
    for day in (last - timedelta(days=back) for back in range(_DELAY, 0, -1)):
        _returns_known_on(day, table, stack)
        options = ["--config", "data/orders.yaml", "--engines", "segments", "--at", str(day)]
        if not stack.run("earlier", "dsdiff", "audit", *options):
            raise SystemExit(f"The audit did not finish. See {stack.log('earlier')}")


def _gate(stack: Stack) -> None:
    """Two versions of a generator: the first forgets the shops and copies rows; the second does neither."""
    real, good, data = orders(3_000, seed=11), orders(3_000, seed=12), stack.home / "data"
    versions = {
        "v1": pd.concat([good[good["channel"] != "store"], real[real["channel"] == "web"].head(150)]),
        "v2": good,
    }
    real.to_csv(data / "real.csv", index=False)
    orders(3_000, seed=13).to_csv(data / "holdout.csv", index=False)
    for version, synthetic in versions.items():
        print(f"\nGating {version} of some synthetic orders ...", flush=True)
        synthetic.to_csv(data / f"{version}.csv", index=False)
        options = ["--holdout", "data/holdout.csv", "--target", "returned", "--engines", "neighbourhoods"]
        options += ["--name", "synthetic_orders", "--out", f"gate/{version}"]
        stack.run("gate", "dsdiff", "gate", "data/real.csv", f"data/{version}.csv", *options)
        if not (report := stack.home / "gate" / version / "report.json").exists():
            raise SystemExit(f"The gate did not finish. See {stack.log('gate')}")
        print(f"{json.loads(report.read_text())['summary']}\nReport: {report.with_suffix('.html')}")
    print()


if __name__ == "__main__":
    main()
