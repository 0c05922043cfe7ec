"""One Airflow DAG per monitor file in dags/monitors, or in the folder that DSDIFF_MONITORS names."""

from pathlib import Path

from dsdiff_ops.airflow import monitor_dags

globals().update(monitor_dags(Path(__file__).parent / "monitors"))
