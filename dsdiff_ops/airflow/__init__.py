"""Monitors as Airflow DAGs and task groups."""

from importlib.util import find_spec

from dsdiff_ops.errors import missing_extra

if find_spec("airflow") is None:
    raise ModuleNotFoundError(missing_extra("dsdiff_ops.airflow", "airflow"))

from dsdiff_ops.airflow.factory import audit_tasks, monitor_dag, monitor_dags, raise_for_broken_monitors

__all__ = ["audit_tasks", "monitor_dag", "monitor_dags", "raise_for_broken_monitors"]
