"""One audit of a million rows a side in each place: `python -m benchmarks.places [parquet|postgres|spark ...]`."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import pandas as pd

from benchmarks.common import DSDIFF, cold_home, measure, print_table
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
    elif place == "spark":
        os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_SUBMIT_ARGS=f"{_LOOPBACK} pyspark-shell")
        yield [f"spark://?path={quote(str(path))}" for path in paths]
    else:
        yield [*paths]


def _row(place: str) -> list[object]:
    with _sources(place, files(1_000_000, 20)) as sources, cold_home():
        cost = measure(*DSDIFF, "audit", *sources, "--target", "y", "--engines", "segments", "--no-mlflow", "--json")
    first = json.loads(cost.output)["findings"][0]
    return [place, f"{cost.seconds:.0f}", f"{cost.megabytes:,.0f}", first["text"]]


if __name__ == "__main__":
    places = sys.argv[1:] or ["parquet", "postgres", "spark"]
    print_table(["Place", "Seconds", "Peak MB", "First finding"], [])
    for place in places:  # each takes minutes
        print("|", " | ".join(map(str, _row(place))), "|", flush=True)
