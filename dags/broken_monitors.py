"""Shows broken monitor files as an Airflow import error, apart from the DAG file that keeps the others running."""

from pathlib import Path

from dsdiff_ops.airflow import raise_for_broken_monitors

raise_for_broken_monitors(Path(__file__).parent / "monitors")
