"""Has the scheduler import the audits' libraries once, so that the LocalExecutor's tasks need not."""

import sys
from importlib import import_module
from typing import Any, ClassVar

from airflow.configuration import conf
from airflow.listeners import hookimpl
from airflow.plugins_manager import AirflowPlugin


class Preloader:
    @hookimpl
    def on_starting(self, component: object) -> None:
        """Airflow calls it for every job, before the job knows its type, and for every task."""
        is_scheduler = type(component).__name__ == "Job" and sys.argv[1:2] == ["scheduler"]
        if is_scheduler and "LocalExecutor" in conf.get("core", "executor"):
            import_module("dsdiff_ops.airflow.preloaded")


class PreloadPlugin(AirflowPlugin):
    name = "dsdiff_preload"
    listeners: ClassVar[list[Any]] = [Preloader()]
