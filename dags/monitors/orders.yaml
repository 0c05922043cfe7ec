# The monitor that `make demo` runs, on a copy beside its made-up data.
# Each day, judge yesterday's orders against the days before them.
source: ../data/orders.csv
schedule: "@daily"
modality: table
target: returned
alerts:
  - connection: orders_alerts
fail_on_drift: false
