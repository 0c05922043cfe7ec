"""Lay out the files of an MLflow run: the report at the root, and a folder of tables and figures per engine."""

import json
import re
from pathlib import Path

from dsdiff_ops.model import Gallery, Grid, Profile, Report
from dsdiff_ops.runner import Run


def write_artifacts(run: Run, report: Report, root: Path) -> list[str]:
    """Return the paths of the tables. They are JSON, which no spreadsheet takes for formulas."""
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
