# The monitor that `make demo` runs, on a copy beside its made-up data.
# Each day, explain how yesterday's orders differ from the baseline.
reference: ../data/baseline.csv
current: ../data/orders/{{ ds }}.csv
schedule: "@daily"
modality: table
target: returned
alerts:
  - connection: orders_alerts
fail_on_drift: false
