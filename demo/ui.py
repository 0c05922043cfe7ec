"""Serve MLflow and Airflow over the state in DSDIFF_HOME, until Ctrl-C."""

import json
import signal
import time
from contextlib import suppress

from demo.receiver import receiving
from demo.stack import Stack


def main() -> None:
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    stack = Stack.from_environment()
    print("Starting MLflow and Airflow (about half a minute) ...", flush=True)
    stack.initialise()
    with suppress(KeyboardInterrupt), receiving() as receiver:
        stack.extra_environment["AIRFLOW_CONN_ORDERS_ALERTS"] = json.dumps({"password": receiver.url})
        with stack.serving():
            print(f"MLflow:  {stack.mlflow_url}  (the experiment 'orders' links to its trends)")
            print(f"Airflow: {stack.airflow_url}  (user admin; the password is in {stack.passwords})")
            print(f"Monitor files go in {stack.home / 'monitors'}. Ctrl-C stops everything.", flush=True)
            while True:
                while receiver.alerts:
                    alert = receiver.alerts.pop(0)
                    print(f"\n{alert['title']}\n{alert['message']}", flush=True)
                time.sleep(1)


if __name__ == "__main__":
    try:
        main()
    except RuntimeError as error:
        raise SystemExit(str(error)) from None
