"""What a format costs a whole audit, against one Parquet file a side: `python -m benchmarks.files [CASE ...]`."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import DSDIFF, cold_home, print_table

MILLION = 1_000_000
_ROUNDS = 3
# A child starts with its parent's peak memory, so the audit is started by a process that holds no data.
_MEASURED = """
import os, subprocess, sys
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).pid, 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def table(seed: int, rows: int = MILLION) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    columns = {f"measure_{place}": random.lognormal(3, 1, rows).round(2 + place) for place in range(5)}
    columns |= {"age": random.integers(18, 80, rows), "items": random.poisson(3, rows)}
    columns |= {"region": random.choice(["north", "south", "east", "west"], rows), "member": random.random(rows) < 0.3}
    return pd.DataFrame(columns | {"product": random.choice([f"item {number}" for number in range(200)], rows)})


def _small_files(seed: int, path: Path) -> None:
    path.mkdir()
    rows = table(seed)
    for place in range(2_000):
        rows[place * 500 : (place + 1) * 500].to_parquet(path / f"part-{place:05}.parquet", index=False)


def _ten_million(seed: int, path: Path) -> None:
    for place in range(10):
        table(seed * 100 + place).to_csv(path, index=False, header=not place, mode="a")


def _delta(seed: int, path: Path) -> None:
    from deltalake import write_deltalake

    write_deltalake(path, table(seed))


CASES: dict[str, Callable[[int, Path], object]] = {
    "parquet": lambda seed, path: table(seed).to_parquet(path),
    "csv": lambda seed, path: table(seed).to_csv(path, index=False),
    "csv.gz": lambda seed, path: table(seed).to_csv(
        path, index=False, compression={"method": "gzip", "compresslevel": 1}
    ),
    "jsonl": lambda seed, path: table(seed).to_json(path, orient="records", lines=True),
    "delta": _delta,
    "2000-files": _small_files,
    "ten-million.csv": _ten_million,
}


def _cost(sides: list[Path]) -> list[float]:
    with cold_home():
        command = [sys.executable, "-c", _MEASURED, *DSDIFF, "audit", *map(str, sides), "--engines", "segments"]
        return [*map(float, subprocess.check_output(command).split())]


def _rows(cases: list[str], folder: Path) -> Iterator[list[object]]:
    """Medians of rounds that each take every case, so that a busy minute does not fall on one of them."""
    sides = {case: [folder / f"{seed}.{case}" for seed in (1, 2)] for case in ["parquet", *cases]}
    for case, paths in sides.items():
        for seed, path in enumerate(paths, 1):
            if not path.exists():
                CASES[case](seed, path)
    costs = np.median([[_cost(paths) for paths in sides.values()] for _ in range(_ROUNDS)], axis=0)
    for case, (seconds, megabytes) in zip(sides, costs, strict=True):
        yield [case, f"{seconds:.1f}", f"{seconds / costs[0, 0]:.2f}", f"{megabytes:,.0f}"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        kept = Path(os.environ.get("BENCHMARK_FILES", scratch))  # set it to keep the inputs between runs
        print_table(["Each side", "CPU seconds", "Times Parquet", "Peak MB"], [*_rows(sys.argv[1:] or [*CASES], kept)])
