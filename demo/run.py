"""Run one monitor through real Airflow, into MLflow, to an alert."""

import json
import shutil
from datetime import UTC, datetime, timedelta

from demo.data import orders
from demo.receiver import receiving
from demo.stack import PROJECT, Stack


def main() -> None:
    stack = Stack.from_environment()
    print("Setting up Airflow and some made-up orders ...", flush=True)
    stack.initialise()
    yesterday = datetime.now(UTC).date() - timedelta(days=1)
    days = stack.home / "data" / "orders"
    days.mkdir(parents=True, exist_ok=True)
    orders(12_000, seed=1).to_csv(days.parent / "baseline.csv", index=False)
    orders(5_000, seed=2, bad_day=True).to_csv(days / f"{yesterday}.csv", index=False)
    # An ordinary day too, for a run that is triggered by hand in the UI.
    orders(5_000, seed=3).to_csv(days / f"{yesterday + timedelta(days=1)}.csv", index=False)
    shutil.copy(PROJECT / "dags" / "monitors" / "orders.yaml", stack.home / "monitors")

    print("Running the DAG 'orders' (about a minute) ...", flush=True)
    with receiving() as receiver:
        stack.extra_environment["AIRFLOW_CONN_ORDERS_ALERTS"] = json.dumps({"password": receiver.url})
        succeeded = stack.run("demo", "airflow", "dags", "test", "orders", str(yesterday))
    if not succeeded or not receiver.alerts:
        raise SystemExit(f"The DAG did not finish. See {stack.log('demo')}")

    alert = receiver.alerts[0]
    report = max((stack.home / "runs" / "orders").glob("*/report.html"), key=lambda path: path.stat().st_mtime)
    print(f"\nThe webhook received this alert:\n\n{alert['title']}\n{alert['message']}\n")
    print(f"Report:  {report}\nMonitor: {stack.home / 'monitors' / 'orders.yaml'}")
    print(f"Run `make ui` to open that link in MLflow, and the DAG at {stack.airflow_url}.")


if __name__ == "__main__":
    main()
