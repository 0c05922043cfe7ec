"""Log a run later, perhaps from another shell: to the MLflow that it belongs in, or not at all."""

from dsdiff_ops.errors import DsdiffError
from dsdiff_ops.model import UNNAMED
from dsdiff_ops.publish.logged import Logged, fetch_run
from dsdiff_ops.publish.outbox import Pending
from dsdiff_ops.publish.tracking import log_to, log_to_mlflow, reporting_trouble
from dsdiff_ops.runner import Run
from dsdiff_ops.runner.rechecking import recheck
from dsdiff_ops.store.mlflow_login import mlflow_login
from dsdiff_ops.store.tracking import IN_THE_HOME, Tracker


def catch_up(run: Run, pending: Pending, here: bool = False) -> str:
    """Return the link. `here` sends it to this shell's MLflow, wherever it belonged."""
    record, settings = Logged.of(run), pending.tracking
    if pending.monitor != UNNAMED:
        recheck(run.home, pending.monitor)  # a withdrawal can reopen a finding, which later runs may have found gone
    if here and Tracker.configured(run.home).uri:
        settings = settings.but(connection=None)
    with mlflow_login(settings.connection):
        if here:
            return log_to_mlflow(run.folder.uri, settings.but(ui_url=None), pending.tags)
        meant = pending.tracker or record.tracker
        is_logged = record.run_id is not None and meant == record.tracker
        for tracker in _candidates(run, meant, settings.connection):
            with reporting_trouble(tracker):
                if not is_logged and (tracker.address == meant or (meant is None and tracker.exists)):
                    return log_to(tracker, run, settings, pending.tags)
                # One server can have several addresses, so it is known by its having the run.
                if is_logged and tracker.exists and (found := fetch_run(tracker.client(), record.run_id)):
                    return log_to(tracker, run, settings, pending.tags, found.info.experiment_id)
    raise DsdiffError(
        f"The run belongs in {f'the MLflow at {meant}' if meant else 'an MLflow'} that this shell does not reach, or "
        "that has lost it. Set MLFLOW_TRACKING_URI to that one, or have `dsdiff publish --here` log it to this shell's."
    )


def _candidates(run: Run, meant: str | None, connection: str | None) -> list[Tracker]:
    configured, own = Tracker.configured(run.home), Tracker(run.home)
    if meant == IN_THE_HOME:
        return [own, configured]
    if meant is None:
        return [configured] if connection else [configured, own]
    if configured.uri is not None:  # this shell's login is for that one, and must go to no other
        return [configured]
    recorded = Tracker(run.home, meant)
    # A database's address has lost its login and options, and that of Databricks names no workspace.
    return [recorded] if recorded.is_server or meant.startswith("sqlite") else []
