"""Whole processes against Evidently's drift preset, on the same Parquet files: `python -m benchmarks.speed [CASE ...]`.

The cases are `million`, `small`, `wide`, `ten_million` and `widest`. The files are made once, in benchmarks/out/speed.
The first three also run the baseline commit, which needs the git history.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.common import BASELINE, DSDIFF, OUT, PROJECT, Cost, checkout, cold_home, measure, print_table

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


def _audit(label: str, paths: list[Path], options: list[str], code: Path, peer: Cost | None) -> list[object]:
    """The quickest of some cold runs: other work on a machine only ever adds time."""
    costs = []
    for _ in range(3):
        with cold_home():
            costs.append(
                measure(*DSDIFF, "audit", *paths, "--target", "y", "--no-mlflow", "--json", *options, cwd=code)
            )
    cost = min(costs, key=lambda one: one.seconds)
    report = json.loads(cost.output)
    states = {engine["status"] for engine in report["engines"].values()} - {"skipped"}
    named = bool(report["findings"]) and sorted(report["findings"][0]["columns"]) == ["c0", "x0"]
    sooner = f"{peer.seconds / cost.seconds:.1f}" if peer else ""
    figures = [f"{cost.seconds:.1f}", sooner, f"{cost.cpu_seconds:.1f}", f"{cost.megabytes:,.0f}"]
    return [label, *figures, named, ", ".join(sorted(states))]


def _audits(rows: int, columns: int, baseline: Path | None, peer: Cost | None = None) -> list[list[object]]:
    works = {"the verdict": ["--engines", "segments"]} | ({"every engine": []} if rows > 1_000 else {})
    codes = {"": PROJECT} | ({", baseline": baseline} if baseline else {})
    return [
        _audit(f"{rows:,} × {columns:,}, {work}{which}", files(rows, columns), options, code, peer)
        for work, options in works.items()
        for which, code in codes.items()
    ]


def million(baseline: Path) -> list[list[object]]:
    peer = measure(sys.executable, "-c", _EVIDENTLY, *files(1_000_000, 20), OUT / "speed" / "evidently.html")
    figures = [f"{peer.seconds:.1f}", "", f"{peer.cpu_seconds:.1f}", f"{peer.megabytes:,.0f}"]
    return [["1,000,000 × 20, Evidently", *figures, "", ""], *_audits(1_000_000, 20, baseline, peer)]


CASES = {
    "million": million,
    "small": lambda baseline: _audits(1_000, 20, baseline),
    "wide": lambda baseline: _audits(10_000, 500, baseline),
    "ten_million": lambda _: _audits(10_000_000, 20, None),
    "widest": lambda _: _audits(100_000, 1_000, None),
}

if __name__ == "__main__":
    header = ["Work", "Seconds", "Times sooner", "CPU seconds", "Peak MB", "Change named", "Engines"]
    with checkout(BASELINE) as earlier:
        print_table(header, [row for name in sys.argv[1:] or CASES for row in CASES[name](earlier)])
