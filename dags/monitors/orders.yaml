# The monitor that `make demo` runs, on a copy beside its made-up data.
# Each day, judge yesterday's orders against the days before them.
source: ../data/orders.parquet
schedule: "@daily"
modality: table
# A model gives each order its chance of coming back. Whether it did is known two days later.
prediction: return_risk
target: returned
labels: {source: ../data/returns.parquet, key: order_id, delay: 2d}
alerts:
  - connection: orders_alerts
fail_on_drift: false
