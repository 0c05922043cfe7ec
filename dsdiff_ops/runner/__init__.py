"""One runner, three calls on a run folder. The API, the CLI, Airflow tasks and pods all make the same ones."""

from dsdiff_ops.runner.finishing import finish
from dsdiff_ops.runner.preparing import prepare
from dsdiff_ops.runner.run import Run, run_uri_for
from dsdiff_ops.runner.stepping import run_step

__all__ = ["Run", "finish", "prepare", "run_step", "run_uri_for"]
