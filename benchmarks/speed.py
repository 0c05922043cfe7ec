"""Whole processes against Evidently's drift preset, on the same Parquet files: `python -m benchmarks.speed [CASE ...]`.

The cases are `million`, `ten_million` and `wide`. The files are made once, in benchmarks/out/speed.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.common import DSDIFF, OUT, Cost, cold_home, measure, print_table

_CHUNK_CELLS = 10_000_000
_EVIDENTLY = """
import sys
import dsdiff_ops, pandas as pd
from evidently import Report
from evidently.presets import DataDriftPreset
reference, current = map(pd.read_parquet, sys.argv[1:3])
Report([DataDriftPreset()]).run(current_data=current, reference_data=reference).save_html(sys.argv[3])
"""


def _rows(count: int, columns: int, planted: bool, random: np.random.Generator) -> pa.Table:
    """Three quarters numbers, some of them related; categories; and a target. The change triples one segment."""
    x0, c0 = random.normal(50, 10, 4 * count), random.integers(5, size=4 * count)
    kept = np.flatnonzero(((x0 > 56) & (c0 == 2)) | (random.random(4 * count) < (1 / 3 if planted else 1)))[:count]
    table = {"x0": x0[kept]}
    for place in range(1, columns * 3 // 4):
        noise = random.lognormal(size=count) if place % 3 == 0 else random.normal(size=count)
        table[f"x{place}"] = noise + (0.7 * table[f"x{place - 1}"] if place % 4 == 2 else 0)
    for place in range(columns - len(table) - 1):
        codes = random.integers(5 + 4 * (place % 5), size=count) if place else c0[kept]
        table[f"c{place}"] = pa.array([f"v{code}" for code in range(25)]).take(codes)
    table["y"] = (table["x1"] + (table["x0"] - 50) / 15 + random.logistic(size=count) > 0.5).astype(int)
    return pa.table(table)


def files(rows: int, columns: int, sides: tuple[str, ...] = ("reference", "current")) -> list[Path]:
    paths = [OUT / "speed" / f"{rows}x{columns}-{side}.parquet" for side in sides]
    for side, path in zip(sides, paths, strict=True):
        if path.exists():
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        random, count = np.random.default_rng(list(side.encode())), min(rows, _CHUNK_CELLS // columns)
        schema = _rows(10, columns, False, random).schema
        with pq.ParquetWriter(partial := path.with_suffix(".partial"), schema) as writer:
            for _ in range(rows // count):
                writer.write_table(_rows(count, columns, side != "reference", random))
        partial.rename(path)
    return paths


def _audit(label: str, paths: list[Path], *options: str, peer: Cost | None = None) -> list[object]:
    cost = measure(*DSDIFF, "audit", *paths, "--target", "y", "--no-mlflow", "--json", *options)
    report = json.loads(cost.output)
    states = {engine["status"] for engine in report["engines"].values()} - {"skipped"}
    named = bool(report["findings"]) and sorted(report["findings"][0]["columns"]) == ["c0", "x0"]
    sooner = f"{peer.seconds / cost.seconds:.1f}" if peer else ""
    return [label, f"{cost.seconds:.1f}", sooner, f"{cost.megabytes:,.0f}", named, ", ".join(sorted(states))]


def _cold_audits(size: str, paths: list[Path], peer: Cost | None = None) -> list[list[object]]:
    rows = []
    for label, options in (("`segments`", ["--engines", "segments"]), ("every engine", [])):
        with cold_home():
            rows.append(_audit(f"{size}, {label}", paths, *options, peer=peer))
            if peer:
                later = files(1_000_000, 20, ("reference", "later"))
                rows.append(_audit(f"{size}, {label}, the next audit", later, *options, peer=peer))
    return rows


def million() -> list[list[object]]:
    paths = files(1_000_000, 20)
    peer = measure(sys.executable, "-c", _EVIDENTLY, *paths, OUT / "speed" / "evidently.html")
    first = ["1,000,000 × 20, Evidently", f"{peer.seconds:.1f}", "", f"{peer.megabytes:,.0f}", "", ""]
    return [first, *_cold_audits("1,000,000 × 20", paths, peer)]


def ten_million() -> list[list[object]]:
    return _cold_audits("10,000,000 × 20", files(10_000_000, 20))


def wide() -> list[list[object]]:
    return _cold_audits("100,000 × 1,000", files(100_000, 1_000))


if __name__ == "__main__":
    cases = {case.__name__: case for case in (million, ten_million, wide)}
    header = ["Work", "Seconds", "Times sooner", "Peak MB", "Change named", "Engines"]
    print_table(header, [row for name in sys.argv[1:] or cases for row in cases[name]()])
