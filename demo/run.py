"""Run one monitor for three weeks, the last day through real Airflow, into MLflow, to its alerts; and then a gate."""

import json
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from datetime import UTC, date, datetime, timedelta

import pandas as pd

from demo.data import orders
from demo.receiver import Receiver, receiving
from demo.stack import PROJECT, Stack


def main() -> None:
    stack, yesterday = Stack.from_environment(), datetime.now(UTC).date() - timedelta(days=1)
    for folder in ("data", "monitors"):
        (stack.home / folder).mkdir(parents=True, exist_ok=True)
    shutil.copy(PROJECT / "dags" / "monitors" / "orders.yaml", stack.home / "monitors")
    with receiving() as receiver:
        stack.extra_environment["AIRFLOW_CONN_ORDERS_ALERTS"] = json.dumps({"password": receiver.url})
        _earlier_weeks(stack, yesterday, receiver)
        print("Running the DAG 'orders' on yesterday's orders (a minute) ...", flush=True)
        succeeded = stack.run("demo", "airflow", "dags", "test", "orders", str(yesterday))
    if not succeeded or not receiver.alerts:
        raise SystemExit(f"The DAG did not finish. See {stack.log('demo')}")
    if not stack.run("unpause", "airflow", "dags", "unpause", "orders"):  # or its page would open on a warning
        print(f"The DAG stays paused. See {stack.log('unpause')}")

    alert = receiver.alerts[0]
    report = max((stack.home / "runs" / "orders").glob("*/report.html"), key=lambda path: path.stat().st_mtime)
    print(f"\nThe webhook received this alert:\n\n{alert['title']}\n{alert['message']}\n")
    stack.run("history", "dsdiff", "history", "orders")
    runs = stack.log("history").read_text().partition("\n\n")[0]
    print(f"The model's ROC AUC in its history, where the last two days have no labels yet:\n\n{runs}\n")
    print(f"Report:  {report}\nMonitor: {stack.home / 'monitors' / 'orders.yaml'}")
    _gate(stack)
    print(f"Run `make ui` to open those links, the trends at {stack.mlflow_url} and the DAG at {stack.airflow_url}.")


def _earlier_weeks(stack: Stack, last: date, receiver: Receiver) -> None:
    print("Setting up Airflow, and auditing three weeks of made-up orders (a minute or two) ...", flush=True)
    with ThreadPoolExecutor() as pool:
        airflow = pool.submit(stack.initialise)
        audits = pool.submit(stack.run, "earlier", sys.executable, "-m", "demo.history", str(last), cwd=PROJECT)
        while wait([audits], timeout=1).not_done or receiver.alerts:
            if receiver.alerts:
                print(f"  Alert: {receiver.alerts.pop(0)['title']}", flush=True)
        airflow.result()
    if not audits.result():
        raise SystemExit(f"The audits did not finish. See {stack.log('earlier')}")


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
