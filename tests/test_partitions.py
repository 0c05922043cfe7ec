"""Folders named key=value give the same columns by every route, and an interval reads only its own."""

import json
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake

from demo.data import orders
from dsdiff_ops import audit
from dsdiff_ops.model import Source
from dsdiff_ops.sources.reading import read_source
from tests.helpers import judge, only


def save(frame, folder, name="part-0.parquet"):
    folder.mkdir(parents=True, exist_ok=True)
    frame.to_parquet(folder / name) if name.endswith("parquet") else frame.to_csv(folder / name, index=False)
    return folder


def read(uri):
    return read_source(Source(uri=str(uri)), "current").frame


@pytest.mark.parametrize("name", ["part-0.parquet", "part-0.csv"])
def test_every_route_gives_the_same_columns_and_types(tmp_path, name):
    for store, floor in (("007", 1), ("123", 2), ("__HIVE_DEFAULT_PARTITION__", 3)):
        save(pd.DataFrame({"n": [floor]}), tmp_path / "t" / f"store={store}" / f"floor={floor}", name)
    whole = read(tmp_path / "t")
    assert whole.to_dict("list") == {"n": [1, 2, 3], "store": ["007", "123", None], "floor": [1, 2, 3]}
    for route in ("*/*/*", "**", "store=*", f"**/{name}"):
        pd.testing.assert_frame_equal(read(tmp_path / "t" / route), whole)
    for route in ("store=123", "store=123/floor=2", "store=123/*/*", f"store=123/floor=2/{name}"):
        pd.testing.assert_frame_equal(read(tmp_path / "t" / route), whole[1:2].reset_index(drop=True))


def test_a_glob_shows_a_partition_that_grew(tmp_path):
    current = orders(1_000, 2)
    current.loc[:400, "region"] = "north"
    for side, frame in (("a", orders(1_000, 1)), ("b", current)):
        frame.to_parquet(tmp_path / side, partition_cols=["region"])
    assert judge(f"{tmp_path}/a/*/*.parquet", f"{tmp_path}/b/*/*.parquet").deciding[0].columns == ["region"]


@pytest.mark.parametrize(
    ("reference", "current"),
    [
        ("plain", "runs/id=7"),
        ("runs/id=7", "runs/id=8"),
        ("runs/id=7/orders", "plain"),
        ("t/ds=20260301", "t/ds=20260302"),
        ("t/year=2026/month=3/day=31/hour=23", "t/year=2026/month=04/day=01/hour=00"),
    ],
)
def test_folders_that_the_caller_chose_or_that_date_the_load_are_no_finding(tmp_path, reference, current):
    report = judge(save(orders(500, 1), tmp_path / reference), save(orders(500, 2), tmp_path / current))
    assert (report.verdict, report.findings) == ("no_drift", [])


@pytest.mark.parametrize(
    ("folders", "cells"),
    [
        ("year=2026/month=3/day=5", {"load_date": "2026-03-05"}),
        ("dt=2026-03-05/hr=07", {"dt": "2026-03-05", "load_date": "2026-03-05 07:00:00"}),
        ("dt=2026-03-05-07/ds=20260305", {"dt": "2026-03-05 07:00:00", "ds": 20260305}),
        ("month=3/hour=7", {"month": 3, "hour": 7}),
        ("model_year=2015", {"model_year": 2015}),
    ],
)
def test_dates_in_folders(tmp_path, folders, cells):
    save(pd.DataFrame({"n": [1]}), tmp_path / folders)
    assert read(tmp_path).iloc[0].to_dict() == {"n": 1} | cells


@pytest.mark.parametrize("route", ["", "**", "*/*", "**/*.csv"])
def test_markers_and_empty_parts_are_passed_over(tmp_path, route):
    rows = pd.DataFrame({"n": [1, 2]})
    save(rows, tmp_path / "k=a", "part-0.csv")
    save(rows[:0], tmp_path / "k=a", "part-1.csv")
    for unfinished in ("_temporary", "k=a/_temporary/0/task", ".spark-staging-1"):
        save(rows + 10, tmp_path / unfinished, "part-0.csv")
    for empty in ("k=a/_SUCCESS", "k=a_$folder$", "k=a/part-2.csv", "k=a/part-3.parquet"):
        (tmp_path / empty).touch()
    (tmp_path / "k=a" / "part-4.csv").write_text("\n")
    assert read(tmp_path / route).to_dict("list") == {"n": [1, 2], "k": ["a", "a"]}


def test_a_streaming_sinks_failed_batch_is_passed_over(tmp_path):
    for name in ("kept", "failed"):
        save(pd.DataFrame({"batch": [name]}), tmp_path, f"{name}.parquet")
    (tmp_path / "_spark_metadata").mkdir()
    entry = {"path": (tmp_path / "kept.parquet").as_uri(), "action": "add"}
    (tmp_path / "_spark_metadata" / "0").write_text(f"v1\n{json.dumps(entry)}")
    assert read(tmp_path)["batch"].tolist() == ["kept"]


def test_int96_does_not_wrap_round(tmp_path):
    ends = pa.table({"until": [datetime(9999, 12, 31), datetime(1, 1, 1)]})
    pq.write_table(ends, tmp_path / "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    pd.testing.assert_frame_equal(read(tmp_path / "t.parquet"), read_source(ends, "current").frame)


@pytest.mark.parametrize("kind", ["folders", "late rows", "delta"])
def test_a_monitor_reads_its_own_partitions(tmp_path, kind):
    for day in range(1, 9):
        placed = pd.Timestamp(2026, 3, day) + pd.to_timedelta(np.arange(240) * 6, "min")
        frame = orders(240, day).assign(placed=placed.astype(str))
        if kind == "delta":
            write_deltalake(tmp_path / "t", frame.assign(dt=f"2026-03-0{day}"), mode="append", partition_by=["dt"])
        elif kind == "late rows":
            save(frame[:200], tmp_path / "t" / f"dt=2026-03-0{day}")
            save(frame[200:], tmp_path / "t" / f"dt=2026-03-0{day + 1}", "late.parquet")
        else:
            save(frame, tmp_path / "t" / f"dt=2026-03-0{day}")
    monitor = tmp_path / "daily.yaml"
    monitor.write_text(json.dumps({"source": "t", "time": "placed", "engines": ["segments"]}))
    assert audit(config=monitor, at="2026-03-04").datasets["reference"].rows == 3 * 240
    for day in (1, 2, 3, 8):
        for path in (tmp_path / "t" / f"dt=2026-03-0{day}").iterdir():
            path.write_bytes(b"damaged")
    assert audit(config=monitor, at="2026-03-05").datasets["current"].rows == 240


@pytest.mark.parametrize("undated", [pd.NaT, pd.Timestamp(0)])
@pytest.mark.parametrize("kind", ["folders", "delta"])
def test_a_row_without_a_time_goes_by_its_partition(tmp_path, kind, undated):
    for day in range(1, 11):
        frame = orders(240, day).assign(placed=pd.date_range(f"2026-03-{day}", periods=240, freq="6min", unit="us"))
        frame.loc[frame.index % 3 < (day == 10), "placed"] = undated
        if kind == "delta":
            write_deltalake(tmp_path / "t", frame.assign(dt=f"2026-03-{day:02}"), mode="append", partition_by=["dt"])
        else:
            save(frame, tmp_path / "t" / f"dt=2026-03-{day:02}")
    (monitor := tmp_path / "daily.yaml").write_text("source: t\ntime: placed\nengines: [segments]")
    report = audit(config=monitor, at="2026-03-10")
    assert [dataset.rows for dataset in report.datasets.values()] == [9 * 240, 240]
    assert "placed" in only(report).columns


@pytest.mark.parametrize("folders", [("week=9", "week=10"), ("day=104", "day=105"), ("month=Mar", "month=Apr")])
def test_other_parts_of_a_year_are_time_too(tmp_path, folders):
    for seed, folder in enumerate(folders):
        save(orders(400, seed), tmp_path / f"{seed}" / "year=2026" / folder)
    assert judge(tmp_path / "0", tmp_path / "1").verdict == "no_drift"


def test_a_year_that_is_called_a_category_is_a_feature(tmp_path):
    for seed, step in enumerate((2, 8)):
        frame = orders(800, seed)
        frame.assign(year=np.where(frame.index % step, 2020, 2010)).to_parquet(
            tmp_path / f"{seed}", partition_cols=["year"]
        )
    assert only(judge(tmp_path / "0", tmp_path / "1", kinds={"year": "category"})).columns == ["year"]
