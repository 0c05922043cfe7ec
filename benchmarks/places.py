"""One audit of a million rows a side in each place: `python -m benchmarks.places [PLACE ...] [--against DIR]`.

The places are parquet, postgres, mariadb and spark. DIR is another checkout, which is timed on the same tables.
"""

import argparse
import json
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import pandas as pd
import psutil

from benchmarks.common import DSDIFF, PROJECT, cold_home, measure, print_table
from benchmarks.speed import files
from tests import servers

_LOOPBACK = "--master local[2] --conf spark.driver.host=127.0.0.1 --conf spark.driver.bindAddress=127.0.0.1"


@contextmanager
def _sources(place: str, paths: list[Path]) -> Iterator[list[object]]:
    if place == "postgres":
        with servers.postgres() as server:
            for name, path in zip("ab", paths, strict=True):
                server.load(name, pd.read_parquet(path))
            server.execute("vacuum analyze")
            yield [f"{server.url()}?table={name}" for name in "ab"]
    elif place == "mariadb":
        with servers.mariadb() as other:
            for name, path in zip("ab", paths, strict=True):
                other.load(name, pd.read_parquet(path))
            yield [f"{other.url()}?table={name}" for name in "ab"]
    elif place == "spark":
        os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_SUBMIT_ARGS=f"{_LOOPBACK} pyspark-shell")
        yield [f"spark://?path={quote(str(path))}" for path in paths]
    else:
        yield [*paths]


@contextmanager
def _cpu_seconds() -> Iterator[dict[int, float]]:
    """By process, of all that this one started: the audit, its JVM, and the database's server and workers."""

    def spent() -> dict[int, float]:
        seconds = {}
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                seconds[process.pid] = sum(process.cpu_times()[:2])
        return seconds

    def watch() -> None:
        while not done.wait(0.1):
            since.update({pid: seconds - before.get(pid, 0) for pid, seconds in spent().items()})

    before, since, done = spent(), dict[int, float](), threading.Event()
    (watcher := threading.Thread(target=watch)).start()
    try:
        yield since
    finally:
        done.set()
        watcher.join()


def _row(sources: list[object], checkout: Path) -> list[object]:
    options = ["--target", "y", "--engines", "segments", "--no-mlflow", "--json"]
    with cold_home(), _cpu_seconds() as cpu:
        cost = measure("env", "-C", checkout, f"PYTHONPATH={checkout}", *DSDIFF, "audit", *sources, *options)
    first = json.loads(cost.output)["findings"][0]
    return [f"{cost.seconds:.1f}", f"{sum(cpu.values()):.1f}", f"{cost.megabytes:,.0f}", first["text"]]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("places", nargs="*", default=["parquet", "postgres", "spark"])
    parser.add_argument("--against", type=Path)
    given = parser.parse_args()
    checkouts = {"this": PROJECT} | ({"other": given.against.absolute()} if given.against else {})
    print_table(["Place", "Checkout", "Seconds", "CPU seconds", "Peak MB", "First finding"], [])
    for place in given.places:  # each takes minutes
        with _sources(place, files(1_000_000, 20)) as sources:
            for name, checkout in checkouts.items():
                print("|", " | ".join(map(str, [place, name, *_row(sources, checkout)])), "|", flush=True)
