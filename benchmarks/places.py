"""One audit of a million rows a side in each place: `python -m benchmarks.places [PLACE ...] [--against DIR]`.

The places are parquet, postgres, mariadb and spark. DIR is another checkout, which is timed on the same tables.
"""

import argparse
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import pandas as pd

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


def _row(sources: list[object], checkout: Path) -> list[object]:
    options = ["--target", "y", "--engines", "segments", "--no-mlflow", "--json"]
    with cold_home():
        cost = measure("env", "-C", checkout, f"PYTHONPATH={checkout}", *DSDIFF, "audit", *sources, *options)
    return [f"{cost.seconds:.1f}", f"{cost.megabytes:,.0f}", json.loads(cost.output)["findings"][0]["text"]]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("places", nargs="*", default=["parquet", "postgres", "spark"])
    parser.add_argument("--against", type=Path)
    given = parser.parse_args()
    checkouts = {"this": PROJECT} | ({"other": given.against.absolute()} if given.against else {})
    print_table(["Place", "Checkout", "Seconds", "Peak MB", "First finding"], [])
    for place in given.places:  # each takes minutes
        with _sources(place, files(1_000_000, 20)) as sources:
            for name, checkout in checkouts.items():
                print("|", " | ".join(map(str, [place, name, *_row(sources, checkout)])), "|", flush=True)
