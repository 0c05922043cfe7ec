"""Delta and Iceberg tables, as their own libraries wrote them, give the live rows of the version that is asked for."""

import json
import os
import shutil
import struct
import time
import uuid
import zlib
from datetime import UTC, datetime

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.transforms import DayTransform
from pyiceberg.types import LongType

from demo.data import orders
from dsdiff_ops import InputError
from dsdiff_ops.model import Source
from dsdiff_ops.model.source import Stretch
from dsdiff_ops.sources.reading import read_source
from dsdiff_ops.stats import draws
from tests import servers
from tests.helpers import judge

pytestmark = pytest.mark.filterwarnings("ignore:Delete operation did not match")


def rows(first, last):
    numbers = range(first, last)
    return pa.table({"n": numbers, "region": [("north", "far south/%")[number % 2] for number in numbers]})


def read(uri, stretch=None, login=None, **options):
    return read_source(Source(uri=str(uri), **options).only(stretch), "current", login).frame


def numbers(uri, **options):
    return sorted(read(uri, **options)["n"])


def moment():
    time.sleep(0.02)
    now = datetime.now(UTC)
    time.sleep(0.02)
    return now


@pytest.fixture
def catalog(tmp_path):
    catalog = SqlCatalog("lake", uri=f"sqlite:///{tmp_path}/catalog.db", warehouse=f"file://{tmp_path}")
    catalog.create_namespace("shop")
    return catalog


def delta_history(folder, **options):
    write_deltalake(folder, rows(100, 110), partition_by=["region"], **options)
    at_first = moment()
    write_deltalake(folder, rows(0, 6), mode="overwrite")
    write_deltalake(folder, rows(6, 10), mode="append")
    DeltaTable(folder).delete("n = 3")
    return at_first


@pytest.fixture(params=["delta", "iceberg"])
def table(request, tmp_path):
    """Its folder, its first version, and a time at which that was its last."""
    if request.param == "delta":
        at_first = delta_history(folder := tmp_path / "orders")
        DeltaTable(folder).optimize.compact()
        write_deltalake(folder, rows(10, 12).append_column("added", [[1, 2]]), mode="append", schema_mode="merge")
        return folder, 0, at_first
    table = request.getfixturevalue("catalog").create_table("shop.orders", rows(0, 1).schema)
    with table.update_spec() as spec:
        spec.add_identity("region")
    table.append(rows(100, 110))
    first, at_first = table.current_snapshot().snapshot_id, moment()
    table.overwrite(rows(0, 6))
    table.append(rows(6, 10))
    table.delete("n = 3")
    table.overwrite(table.scan().to_arrow())  # pyiceberg's way to compact
    with table.update_schema() as schema:
        schema.add_column("added", LongType())
    table.append(rows(10, 12).append_column("added", [[1, 2]]))
    return tmp_path / "shop" / "orders", first, at_first


LIVE = [0, 1, 2, *range(4, 12)]


def test_live_rows_now_and_as_they_were(table):
    folder, first, at_first = table
    frame = read(folder).set_index("n").sort_index()
    assert frame.index.tolist() == LIVE and frame["added"].dropna().to_dict() == {10: 1, 11: 2}
    assert frame["region"].tolist() == [("north", "far south/%")[number % 2] for number in LIVE]
    for past in ({"version": str(first)}, {"as_of": at_first}):
        assert numbers(folder, **past) == [*range(100, 110)] and "added" not in read(folder, **past)
    for past, cause in (({"as_of": "2001-01-01"}, "as early as"), ({"version": 999}, "999")):
        with pytest.raises(InputError, match=cause):
            read(folder, **past)


def test_a_path_into_a_table_gives_only_live_rows(table):
    folder, *_ = table
    (north,) = folder.glob("**/region=north")
    assert numbers(north) == numbers(f"{north}/*.parquet") == [0, 2, 4, 6, 8, 10]
    assert numbers(f"{folder}/**/*.parquet") == numbers(f"{folder.parent}/ord*/**/*.parquet") == LIVE
    dead = next(path for path in north.glob("*.parquet") if pq.ParquetFile(path).read()["n"][0].as_py() == 100)
    with pytest.raises(InputError, match="no live file"):
        read(dead)
    pq.write_table(rows(0, 2), folder.parent / "other.parquet")
    with pytest.raises(InputError, match="reaches into"):
        read(f"{folder.parent}/**/*.parquet")


def test_a_table_against_itself_as_it_was(tmp_path, monkeypatch):
    for name in ("_FEWEST_ROWS", "_MOST_ROWS"):
        monkeypatch.setattr(draws, name, 1_000)
    write_deltalake(tmp_path / "t", before := orders(3_000, 1), partition_by=["region"])
    write_deltalake(tmp_path / "t", before.assign(amount=before["amount"] * 100), mode="overwrite")
    report = judge(tmp_path / "t", tmp_path / "t", read={"reference.version": "0"})
    assert report.deciding[0].columns == ["amount"]
    reference, current = report.datasets["reference"], report.datasets["current"]
    assert (reference.source, current.rows, current.sampled) == (f"{tmp_path}/t, version 0", 3_000, 1_000)
    DeltaTable(tmp_path / "t").vacuum(0, dry_run=False, enforce_retention_duration=False)
    with pytest.raises(InputError, match="vacuumed"):
        read(tmp_path / "t", version=0)


def test_column_mapping(tmp_path):
    nested = rows(0, 4).append_column("payment", [[{"fee": number} for number in range(4)]])
    write_deltalake(tmp_path / "t", nested, partition_by=["region"], configuration={"delta.columnMapping.mode": "name"})
    expected = read_source(nested, "current").frame
    pd.testing.assert_frame_equal(read(tmp_path / "t").sort_values("n", ignore_index=True), expected)
    assert numbers(tmp_path / "t" / "region=north") == [0, 2]


def test_a_copied_table_keeps_its_times_and_a_struct_may_grow(tmp_path):
    write_deltalake(tmp_path / "t", pa.table({"n": [0], "pay": [{"fee": 1}]}))
    write_deltalake(
        tmp_path / "t", pa.table({"n": [1], "pay": [{"fee": 2, "via": "card"}]}), mode="append", schema_mode="merge"
    )
    then = moment()
    DeltaTable(tmp_path / "t").delete("n = 0")
    shutil.copytree(tmp_path / "t", tmp_path / "copy", copy_function=shutil.copy)
    expected = pa.table({"n": [0, 1], "pay": [{"fee": 1}, {"fee": 2, "via": "card"}]})
    pd.testing.assert_frame_equal(read(tmp_path / "copy", as_of=then), read_source(expected, "current").frame)


def test_a_deletion_vector(tmp_path):
    """No writer in Python makes one, so it is added as the protocol describes it."""
    from pyroaring import BitMap64

    tmp_path /= "a b%"
    write_deltalake(tmp_path, rows(0, 20), configuration={"delta.enableDeletionVectors": "true"})
    log = map(json.loads, (tmp_path / "_delta_log" / f"{0:020}.json").read_text().splitlines())
    (add,) = [action["add"] for action in log if "add" in action]
    bitmap = struct.pack("<I", 1681511377) + BitMap64([1, 5, 6]).serialize()
    file = tmp_path / f"deletion_vector_{uuid.UUID(int=1)}.bin"
    file.write_bytes(b"\1" + struct.pack(">I", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap)))
    vector = {"storageType": "p", "pathOrInlineDv": file.as_uri(), "offset": 1, "sizeInBytes": len(bitmap)}
    actions = [
        {"remove": {"path": add["path"], "deletionTimestamp": 1, "dataChange": True}},
        {"add": add | {"deletionVector": vector | {"cardinality": 3}}},
    ]
    (tmp_path / "_delta_log" / f"{1:020}.json").write_text("\n".join(map(json.dumps, actions)))
    assert numbers(tmp_path) == sorted({*range(20)} - {1, 5, 6})


def test_iceberg_by_catalog_by_metadata_file_and_after_a_move(catalog, tmp_path):
    table = catalog.create_table("shop.orders", rows(0, 1).schema)
    table.append(rows(0, 3))
    first = table.metadata_location
    table.manage_snapshots().create_tag(table.current_snapshot().snapshot_id, "trained").commit()
    with table.update_schema() as schema:
        schema.rename_column("region", "area")
    table.append(rows(3, 5).rename_columns(["n", "area"]))
    login = {"uri": catalog.properties["uri"]}
    assert read("iceberg://lake/shop.orders", login=login)["area"].count() == 5
    assert numbers(first) == numbers("iceberg://lake/shop.orders", login=login, version="trained") == [0, 1, 2]
    with pytest.raises(InputError, match="not in the catalog"):
        read("iceberg://lake/shop.returns", login=login)
    moved = (tmp_path / "shop" / "orders").rename(tmp_path / "moved")
    assert numbers(moved) == [*range(5)] and numbers(moved, version=1) == [0, 1, 2]
    last = max(moved.glob("metadata/*.metadata.json"))
    shutil.copy(last, last.with_name(f"{last.name[:5]}-lost.metadata.json"))
    with pytest.raises(InputError, match="rival metadata"):
        read(moved)


@pytest.mark.parametrize("kind", ["delta", "iceberg"])
def test_an_interval_opens_only_its_own_files(kind, catalog, tmp_path):
    times = pd.date_range("2026-03-01", periods=16, freq="6h", tz="UTC", unit="us")
    days = pa.table({"n": range(16), "at": times})
    if kind == "delta":
        write_deltalake(folder := tmp_path / "t", days.append_column("dt", [times.date]), partition_by=["dt"])
    else:
        table, folder = catalog.create_table("shop.t", days.schema), tmp_path / "shop" / "t"
        with table.update_spec() as spec:
            spec.add_field("at", DayTransform())
        table.append(days)
    for path in folder.glob("**/*=*/*.parquet"):
        if "2026-03-02" not in str(path):
            path.write_bytes(b"damaged")
    start = datetime(2026, 3, 2, tzinfo=UTC).timestamp()
    frame = read(folder, Stretch("at", start + 3600, start + 86400))
    assert frame["n"].tolist() == [5, 6, 7] and {*frame} - {"dt"} == {"n", "at"}


def test_year_and_month_partitions_of_a_table_are_time(tmp_path):
    for month in (3, 4):
        write_deltalake(
            tmp_path / f"{month}", orders(500, month).assign(year=2026, month=month), partition_by=["year", "month"]
        )
    assert judge(tmp_path / "3", tmp_path / "4").verdict == "no_drift"


def test_a_link_to_a_partition_gives_its_live_rows(tmp_path):
    delta_history(tmp_path / "t")
    (tmp_path / "link").symlink_to(tmp_path / "t" / "region=north")
    assert numbers(tmp_path / "link") == [0, 2, 4, 6, 8]


def test_int96_in_a_table(tmp_path):
    ends = pa.table({"until": pa.array([datetime(9999, 12, 31), datetime(2026, 1, 1)], pa.timestamp("us", "UTC"))})
    write_deltalake(tmp_path / "t", ends)
    (path,) = (tmp_path / "t").glob("*.parquet")
    pq.write_table(ends, path, use_deprecated_int96_timestamps=True, store_schema=False)
    assert str(read(tmp_path / "t")["until"][0]).startswith("9999-12-31")


@pytest.mark.parametrize(("marker", "name"), [(".hoodie/hoodie.properties", "Hudi"), ("schema/schema-0", "Paimon")])
def test_other_logs_are_refused_by_name(tmp_path, marker, name):
    pq.write_to_dataset(rows(0, 4), tmp_path / "t", partition_cols=["region"])
    (tmp_path / "t" / marker).parent.mkdir()
    (tmp_path / "t" / marker).write_text("{}")
    for path in ("t", "t/region=north", "*/*/*.parquet"):
        with pytest.raises(InputError, match=name):
            read(tmp_path / path)


def test_a_version_of_plain_files_is_refused(tmp_path):
    pq.write_table(rows(0, 4), tmp_path / "t.parquet")
    with pytest.raises(InputError, match="no Delta or Iceberg log"):
        read(tmp_path / "t.parquet", version=1)


@pytest.mark.slow
def test_on_s3_with_a_connections_keys(table, monkeypatch):
    folder, first, _ = table
    with servers.s3() as store:
        store.put(str(folder), f"{servers.BUCKET}/orders", recursive=True)
        shutil.rmtree(folder)
        login = {"key": "dummy", "secret": "dummy-secret", "endpoint_url": os.environ["AWS_ENDPOINT_URL"]}
        with monkeypatch.context() as patch:
            for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
                patch.delenv(name)
            uri = f"s3://{servers.BUCKET}/orders"
            assert numbers(uri, login=login) == numbers(f"{uri}/**/*.parquet", login=login) == LIVE
            assert numbers(uri, login=login, version=first) == [*range(100, 110)]
