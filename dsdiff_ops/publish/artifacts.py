"""Lay out the files of an MLflow run: the report at the root, and a folder of tables and figures per engine."""

import json
import re
import tempfile
from pathlib import Path
from typing import Any

from dsdiff_ops.model import Gallery, Grid, Profile, Report
from dsdiff_ops.runner import Run
from dsdiff_ops.store.mlflow_database import artifact_location, within
from dsdiff_ops.store.tracking import Tracker

_IN_MLRUNS = re.compile(r"(?:file:)?/.*/mlruns/\d+/\w+/artifacts")  # under some process's working directory


def log_artifacts(tracker: Tracker, client: Any, logged: Any, run: Run, report: Report) -> list[str]:
    """Return the paths of the tables."""
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    with tempfile.TemporaryDirectory() as staging:
        tables = _write_artifacts(run, report, Path(staging))
        if location := _place_in_the_home(tracker, client, logged):
            # Not through the client, which remembers where a run's files were before the home was copied.
            get_artifact_repository(location).log_artifacts(staging)
        else:
            client.log_artifacts(logged.info.run_id, staging)
    return tables


def _place_in_the_home(tracker: Tracker, client: Any, logged: Any) -> str | None:
    """A database stores no files, and its experiment can name another home's folder, or a worker's ./mlruns."""
    if not tracker.is_database:
        return None
    from mlflow.store.db.utils import create_sqlalchemy_engine
    from sqlalchemy import text

    info, location = logged.info, within(tracker.home, logged.info.artifact_uri)
    if _IN_MLRUNS.fullmatch(info.artifact_uri):
        experiment = client.get_experiment(info.experiment_id).name
        location = f"{artifact_location(tracker.home, experiment)}/{info.run_id}/artifacts"
    if location not in (None, info.artifact_uri):  # MLflow has no call that moves a run's artifacts
        engine = create_sqlalchemy_engine(client.tracking_uri)
        try:
            with engine.begin() as connection:
                update = text("UPDATE runs SET artifact_uri = :location WHERE run_uuid = :run_id")
                connection.execute(update, {"location": location, "run_id": info.run_id})
        finally:
            engine.dispose()
    return location


def _write_artifacts(run: Run, report: Report, root: Path) -> list[str]:
    """Tables are JSON, which no spreadsheet takes for formulas."""
    from dsdiff_ops.report.figures import to_svg

    for name in ("report.html", "report.json", "summary.md"):
        (root / name).write_bytes(run.folder.read(name))
    tables = []
    for engine, shapes in report.evidence.items():
        for number, shape in enumerate(shapes, 1):
            stem = f"{engine}/{number}-{re.sub(r'[^a-z0-9]+', '-', shape.title.lower()).strip('-')[:50]}"
            (root / engine).mkdir(exist_ok=True)
            if isinstance(shape, Grid):
                rows = [[str(cell) if isinstance(cell, Profile) else cell for cell in row] for row in shape.rows]
                (root / f"{stem}.json").write_text(json.dumps({"columns": shape.columns, "data": rows}))
                tables.append(f"{stem}.json")
            elif not isinstance(shape, Gallery):  # galleries are in report.html
                (root / f"{stem}.svg").write_bytes(to_svg(shape))
    return tables
