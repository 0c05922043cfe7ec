"""What benchmarks share: the real data sets, a scratch home, and the cost of a whole process."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import psutil

PROJECT = Path(__file__).resolve().parent.parent
DATA = PROJECT.parent / "shared" / "data"
BASELINE = os.environ.get("BASELINE", "ad4c62e")  # the commit against which costs are stated
OUT = PROJECT / "benchmarks" / "out"
DSDIFF = [sys.executable, "-m", "dsdiff_ops"]


def data_file(name: str) -> Path:
    if not (DATA / name).exists():
        print(f"Skipped: the real data set {name} is not in ../shared/data.")
        raise SystemExit(0)
    return DATA / name


def data_table(name: str) -> pd.DataFrame:
    return (pd.read_parquet if name.endswith(".parquet") else pd.read_csv)(data_file(name))


@contextmanager
def cold_home() -> Iterator[Path]:
    """An empty DSDIFF_HOME for this process and its children."""
    with tempfile.TemporaryDirectory() as home:
        os.environ["DSDIFF_HOME"] = home
        yield Path(home)


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float
    output: str
    cpu_seconds: float


@contextmanager
def checkout(commit: str) -> Iterator[Path]:
    """The project as it was, compiled, for a baseline in the same run."""
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.run(["git", "archive", commit], cwd=PROJECT, capture_output=True, check=True).stdout
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
        subprocess.run([sys.executable, "-m", "compileall", "-qq", "dsdiff_ops"], cwd=folder, check=True)
        yield Path(folder)


def _children_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def measure(*command: object, exits: Sequence[int] = (0,), cwd: Path = PROJECT) -> Cost:
    """Wall time, CPU time, and the peak resident memory of a process together with its children."""
    with tempfile.TemporaryFile("w+") as output:
        started, peak, spent = time.perf_counter(), 0, _children_seconds()
        process = psutil.Popen(list(map(str, command)), cwd=cwd, stdout=output, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(one.memory_info().rss for one in [process, *process.children(recursive=True)]))
            with suppress(psutil.TimeoutExpired):
                process.wait(0.1)  # looking more often would take a good part of a core
        if process.returncode not in exits:
            raise SystemExit(f"{command} exited with {process.returncode}")
        output.seek(0)
        return Cost(time.perf_counter() - started, peak / 2**20, output.read(), _children_seconds() - spent)


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)
