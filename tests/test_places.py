"""Wherever the data lives, the audit is the same: frames, Parquet, S3, databases and Spark."""

import json
import os
import sqlite3
import sys
import threading
import time
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import ibis
import numpy as np
import pandas as pd
import polars as pl
import psycopg
import pyarrow as pa
import pytest
from mlflow import MlflowClient

from demo.receiver import receiving
from demo.stack import Stack, free_port
from dsdiff_ops import InputError, audit
from dsdiff_ops.cli import main
from dsdiff_ops.errors import DsdiffError, SourceAbsentError
from dsdiff_ops.model import Condition, Source
from dsdiff_ops.sources.backends import live, sql_table
from dsdiff_ops.sources.backends.base import Wanted
from dsdiff_ops.sources.backends.sessions.base import Session
from dsdiff_ops.sources.backends.sql_table import SqlTable
from dsdiff_ops.sources.reading import read_source
from dsdiff_ops.stats import draws
from dsdiff_ops.store.folder import Folder
from tests import servers
from tests.helpers import judge, without_timings
from tests.servers import BUCKET, PASSWORD

pytestmark = pytest.mark.slow
ROWS, SAMPLE = 6000, 3000
ODD_NAME = "plan\"; drop table t; -- `%s' ${x} {y} \\"
ODD_VALUE = "it's \\' OR 1=1; -- %s ${java:user.name} {z} :ds"


@pytest.fixture(scope="module")
def postgres():
    with servers.postgres() as server:
        yield server


@pytest.fixture(scope="module")
def mariadb():
    with servers.mariadb() as server:
        yield server


@pytest.fixture(scope="module")
def clickhouse(tmp_path_factory):
    with servers.clickhouse(tmp_path_factory.mktemp("clickhouse")) as server:
        yield server


@pytest.fixture(scope="module")
def trino(request, tmp_path_factory):
    if not request.config.getoption("trino"):
        pytest.skip("run `make test-trino`")
    with servers.trino(tmp_path_factory.mktemp("trino")) as server:
        yield server


@pytest.fixture(scope="module")
def s3():
    with servers.s3() as store:
        yield store


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    with servers.spark(tmp_path_factory.mktemp("warehouse")) as session:
        yield session


@pytest.fixture
def sampling(monkeypatch):
    monkeypatch.setattr(draws, "_FEWEST_ROWS", SAMPLE)
    monkeypatch.setattr(draws, "_MOST_ROWS", SAMPLE)


@pytest.fixture
def statements(monkeypatch):
    """All that read a source's rows."""
    sent, fetch = [], Session.fetch
    monkeypatch.setattr(Session, "fetch", lambda self, statement: sent.append(statement.sql) or fetch(self, statement))
    return sent


def customers(seed, changed=False):
    """The change quadruples one segment, and leaves the rest in proportion."""
    random, rows = np.random.default_rng(seed), 5 * ROWS
    frame = pd.DataFrame(
        {
            "amount": np.where(random.random(rows) < 0.05, np.nan, random.normal(50, 10, rows)),
            "items": random.integers(1, 6, rows),
            ODD_NAME: random.choice(["basic", "plus", ODD_VALUE], rows),
            "region": random.choice(["north", "south"], rows),
        }
    )
    kept = in_segment(frame) | (random.random(rows) < (0.25 if changed else 1))
    return frame[kept].head(ROWS).reset_index(drop=True)


def in_segment(frame):
    return (frame["items"] <= 2) & (frame[ODD_NAME] == ODD_VALUE)


PAIR = {"before": customers(1), "after": customers(2, changed=True)}


@pytest.fixture
def put(request, tmp_path):
    """Stores a frame in the named kind of place, and returns the source."""

    def put(place, name, frame):
        path = tmp_path / f"{name}.parquet"
        frame.to_parquet(path, partition_cols=["region"] if place in ("partitioned", "spark path") else None)
        match place:
            case "pandas":
                return frame
            case "polars":
                return pl.from_pandas(frame)
            case "arrow":
                return pa.Table.from_pandas(frame)
            case "parquet" | "partitioned":
                return path
            case "s3":
                request.getfixturevalue("s3").put_file(path, key := f"{BUCKET}/{tmp_path.name}/{path.name}")
                return f"s3://{key}"
            case "postgres" | "mariadb" | "clickhouse" | "trino":
                return request.getfixturevalue(place).load(name, frame)
            case "ibis":
                return ibis.duckdb.connect().read_parquet(path)
            case "duckdb":
                with duckdb.connect(tmp_path / f"{name}.duckdb") as database:
                    database.from_parquet(str(path)).create("t")
                return f"duckdb://{tmp_path}/{name}.duckdb?table=t"
            case "sqlite":
                with closing(sqlite3.connect(tmp_path / f"{name}.db")) as database:
                    frame.to_sql("t", database, index=False)
                return {"uri": f"sqlite:///{tmp_path}/{name}.db", "query": "select * from t;"}
        session = request.getfixturevalue("spark")
        return {"uri": "spark://", "path": path} if place == "spark path" else session.read.parquet(str(path))

    return put


def opened(source):
    source = Source.model_validate(source) if isinstance(source, str | dict) else source
    return closing(live.connect(source, {}, "The source"))


def everything_in(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


FILES = ["pandas", "polars", "arrow", "parquet", "partitioned", "s3"]
ENGINES = ["postgres", "mariadb", "clickhouse", "trino", "duckdb", "sqlite", "spark"]


@pytest.mark.parametrize(
    ("place", "is_large"),
    [*((place, large) for place in FILES + ENGINES for large in (False, True)), ("ibis", True), ("spark path", False)],
)
def test_every_place_gives_the_same_finding_with_shares_of_all_rows(put, place, is_large, request, home):
    if is_large:
        request.getfixturevalue("sampling")
    report = judge(*(put(place, name, frame) for name, frame in PAIR.items()))
    (finding,) = report.findings
    rule = {test.column: (test.op, test.value) for test in finding.where}
    assert (report.verdict, rule) == ("drift", {"items": ("<=", 2), ODD_NAME: ("in", [ODD_VALUE])})
    assert [finding.reference, finding.current] == [in_segment(frame).mean() for frame in PAIR.values()]
    assert [dataset.rows for dataset in report.datasets.values()] == [ROWS, ROWS]
    if is_large and place not in ("pandas", "polars", "arrow"):
        assert all(abs(dataset.sampled - SAMPLE) < 200 for dataset in report.datasets.values())
    assert b"hunter2" not in everything_in(home)


@pytest.mark.parametrize("place", ENGINES)
def test_the_order_of_rows_changes_neither_digest_nor_sample_and_equal_rows_are_drawn_fairly(put, place):
    frame = pd.DataFrame({"kind": ["a"] * 3000 + ["b"] * 2000 + [" b "] * 600 + [""] * 300 + [None] * 100, "n": 1})
    seen = []
    for name, rows in {
        "one": frame,
        "two": frame.sample(frac=1, ignore_index=True),
        "other": frame.replace({"": None}),
    }.items():
        with opened(put(place, name, rows)) as whole:
            seen.append((whole.digest(), name != "other" and whole.sample(2000).frame))
            if name == "one":
                assert whole.value_counts("kind", 5) == [("a", 3000), ("b", 2600)]
                tests = [Condition(column="kind", op="missing"), Condition(column="kind", op="not in", value=["a"])]
                assert whole.counts([[test] for test in tests]) == [400, 2600]
                assert whole.distinct_rows(["kind", "n"]) == 5
    (digest, sample), (same, again), (other, _) = seen
    assert digest == same != other
    pd.testing.assert_frame_equal(sample, again)
    assert list(sample.index) == list(range(len(sample)))
    assert sample["kind"].value_counts().to_dict() == pytest.approx({"a": 1000, "b": 867}, rel=0.1)


TYPED = {
    "postgres": """select 1.25::numeric(9, 2) as price, date '2026-03-01' as day, true as paid, 'NaN'::float8 as nan,
        timestamptz '2026-03-01 09:00+09' as moment, 9007199254740993 as big, 0.1::real as small, array[1, 2] as list,
        '{"a":1}'::jsonb as doc, '00000000-0000-0000-0000-000000000001'::uuid as key, '\\xff00'::bytea as raw,
        interval '2 minutes' as wait, 'sad'::mood as mood, 1.5::money as cash,
        'infinity'::date as never, '{"a":1}'::json as text_doc""",
    "clickhouse": """select toDecimal32(1.25, 2) as price, toDate('2026-03-01') as day, true as paid, 0 / 0 as nan,
        toDateTime('2026-03-01 09:00:00', 'Asia/Tokyo') as moment, toUInt64(9007199254740993) as big,
        toFloat32(0.1) as small, toUUID('00000000-0000-0000-0000-000000000001') as key,
        cast('sad', 'Enum(''sad'' = 1)') as mood""",
    "trino": """select decimal '1.25' as price, date '2026-03-01' as day, true as paid, nan() as nan,
        timestamp '2026-03-01 09:00:00 Asia/Tokyo' as moment, 9007199254740993 as big, real '0.1' as small,
        array[1, 2] as list, cast(row(1) as row(a int)) as doc, uuid '00000000-0000-0000-0000-000000000001' as key,
        x'ff00' as raw, interval '2' minute as wait, 'sad' as mood""",
    "duckdb": """select 1.25::decimal(9, 2) as price, date '2026-03-01' as day, true as paid, 'NaN'::double as nan,
        timestamptz '2026-03-01 09:00:00+09' as moment, 9007199254740993 as big, 0.1::float as small, [1, 2] as list,
        {'a': 1} as doc, '00000000-0000-0000-0000-000000000001'::uuid as key, '\\xff\\x00'::blob as raw,
        interval 2 minutes as wait, 'sad'::enum('sad') as mood""",
    "spark": """select cast(1.25 as decimal(9, 2)) as price, date '2026-03-01' as day, true as paid,
        cast('NaN' as double) as nan, timestamp '2026-03-01 09:00:00+09:00' as moment, 9007199254740993 as big,
        cast(0.1 as float) as small, array(1, 2) as list, named_struct('a', 1) as doc, unhex('ff00') as raw,
        '00000000-0000-0000-0000-000000000001' as key, interval '2' minute as wait, 'sad' as mood""",
}


@pytest.mark.parametrize("place", TYPED)
def test_a_databases_types_arrive_as_a_frames_do(place, put, request):
    values = {
        "price": Decimal("1.25"),
        "day": date(2026, 3, 1),
        "paid": True,
        "nan": np.nan,
        "moment": datetime(2026, 3, 1, tzinfo=UTC),
        "big": 9007199254740993,
        "small": float(np.float32(0.1)),
        "list": [1, 2],
        "doc": {"a": 1},
        "key": "00000000-0000-0000-0000-000000000001",
        "raw": b"\xff\x00",
        "wait": pd.Timedelta(minutes=2),
        "mood": "sad",
    }
    if place == "postgres":
        request.getfixturevalue("postgres").execute("create type mood as enum ('sad')")
        values |= {"cash": 1.5, "never": None, "text_doc": {"a": 1}}
    settings = " settings join_use_nulls = 1" * (place == "clickhouse")
    if settings:  # it has no bytes apart from text, and no NULL for a list
        values = {name: value for name, value in values.items() if name not in ("list", "doc", "raw", "wait")}
    somewhere = put(place, "unused", pd.DataFrame({"n": [1]}))
    uri = "spark://" if place == "spark" else Source.model_validate(somewhere).uri
    query = f"select t.* from (select 1 as n union all select 2) as two left join ({TYPED[place]}) as t on n = 1"
    expected = read_source(pd.DataFrame([values, dict.fromkeys(values)], dtype=object), "current").frame
    with opened({"uri": uri, "query": query + settings}) as whole:
        frame = whole.sample(2).frame.sort_values("price", ignore_index=True)
        present = whole.counts([[Condition(column=name, op="present")] for name in expected])
        assert whole.counts([[Condition(column="paid", op="in", value=[True])]]) == [1]
    assert present == list(expected.count()) == list(frame.count()[expected.columns])
    filled = expected.dropna(axis=1, how="all")
    pd.testing.assert_frame_equal(frame[filled.columns], filled, check_exact=True)


def test_a_spark_table_is_read_and_the_callers_session_is_left_as_it_was(spark, put):
    put("spark", "after", PAIR["after"]).createOrReplaceTempView("after")
    assert len(read_source(Source(uri="spark://?table=after"), "current").frame) == ROWS
    assert [table.name for table in spark.catalog.listTables()] == ["after"]
    assert spark.conf.get("spark.sql.session.timeZone") == "Asia/Tokyo"


def days_table(postgres):
    days = [frame.assign(day=pd.Timestamp(2026, 3, n, tz=UTC)) for n, frame in enumerate(PAIR.values(), 1)]
    postgres.load("days", pd.concat(days))
    return (
        "select * from days where day >= :data_interval_start and day < :data_interval_end "
        "and day::date <= :ds and ':ds' = ':d' || 's' -- :logical_date"
    )


def test_the_command_line_takes_two_tables_or_a_query_with_an_interval(postgres, sampling, capsys, tmp_path):
    sources = [postgres.load(name, frame) for name, frame in PAIR.items()]
    raw = f"postgresql+psycopg2://auditor:{PASSWORD}@127.0.0.1:{postgres.port}/postgres?sslmode=disable"
    common = ["--engines", "segments", "--no-mlflow", "--json", "--read", "reference.table=public.before"]
    assert main(["audit", raw, *common, "--read", "current.table=after"]) == 0
    said = capsys.readouterr()
    assert "hunter2" not in said.out + said.err
    expected = without_timings(judge(*sources))["findings"]
    assert json.loads(said.out)["findings"] == expected
    query = ["--read", f"current.query={days_table(postgres)}", "--ignore", "day"]
    assert main(["audit", raw, *common, *query]) == 2
    assert "needs a value for :" in capsys.readouterr().err
    assert main(["audit", raw, *common, *query, "--at", "2026-03-02/2026-03-03"]) == 0
    assert json.loads(capsys.readouterr().out)["findings"][0]["current"] == expected[0]["current"]


def test_init_and_validate_take_database_sources(put, tmp_path, capsys):
    sources, file = [put("duckdb", name, frame) for name, frame in PAIR.items()], tmp_path / "deep" / "monitor.yaml"
    assert main(["init", *sources, "--out", str(file)]) == 0
    file.write_text(file.read_text() + "\nmlflow: {enabled: false}\n")
    assert main(["validate", str(file)]) == 0
    file.write_text(file.read_text().replace("table=t", "table=typo", 1))
    assert main(["validate", str(file)]) == 2
    assert "table typo) does not exist" in capsys.readouterr().out


def test_a_parameter_stays_data(postgres):
    source = postgres.load("after", PAIR["after"]) | {"table": None, "params": {"plan": ODD_VALUE, "n": -2}}
    query = "select * from after as t (amount, items, plan) where plan = :plan and items <= 0-:n"
    with opened(source | {"query": query}) as whole:
        assert whole.rows == in_segment(PAIR["after"]).sum()


@pytest.mark.parametrize(
    ("change", "kind", "words"),
    [
        ({"password": "hunter2-wrong"}, InputError, "password authentication failed"),
        ({"database": "typo"}, InputError, 'database "typo" does not exist'),
        ({"table": "after; drop table after"}, SourceAbsentError, "does not exist"),
        ({"query": "select * from after where false"}, SourceAbsentError, "no rows"),
        ({"query": "select typo from after"}, InputError, 'column "typo" does not exist'),
        ({"query": "select * frm after"}, InputError, "cannot be read"),
        ({"query": "select 1 / (items - items) as x from after"}, InputError, "division by zero"),
        ({"query": "select items, items from after"}, InputError, "duplicate column names"),
        ({"query": "select 1; drop table after"}, InputError, "not one SELECT"),
        ({"query": "select lo_create(0) as made, * from after for update"}, InputError, "read-only"),
        ({"query": "select * from after where day = '{{ ds }}'"}, InputError, "is no template"),
        ({"table": None}, InputError, "names no table"),
        ({"port": None}, DsdiffError, "could not be reached"),
    ],
)
def test_bad_input_is_retried_only_where_that_can_help(postgres, home, change, kind, words):
    postgres.load("after", PAIR["after"].head(50))
    server = servers.Postgres(free_port()) if "port" in change else postgres
    uri = server.url(change.get("password", PASSWORD), change.get("database", "postgres"))
    named = {key: value for key, value in change.items() if key in ("table", "query")} or {"table": "after"}
    with pytest.raises(DsdiffError, match=words) as caught:
        judge({"uri": uri, **named}, PAIR["after"], name="orders")
    assert type(caught.value) is kind
    assert b"hunter2" not in str(caught.value).encode() + everything_in(home)
    assert not (home / "snapshots").exists()


def test_a_dropped_connection_is_retried_and_leaves_no_snapshot(postgres, sampling, home, monkeypatch):
    def dropped(whole, *arguments, sample_with=SqlTable.sample_with):
        postgres.execute(
            "select pg_terminate_backend(pid, 5000) from pg_stat_activity where application_name = 'dsdiff'"
        )
        return sample_with(whole, *arguments)

    monkeypatch.setattr(SqlTable, "sample_with", dropped)
    with pytest.raises(DsdiffError, match="broke off") as caught:
        judge(postgres.load("before", PAIR["before"]), PAIR["after"])
    assert not isinstance(caught.value, InputError)
    assert not (home / "snapshots").exists()


def test_rows_that_arrive_during_the_read_stay_out_of_it(postgres):
    with opened(postgres.load("growing", PAIR["after"])) as whole:
        postgres.execute("insert into growing select * from growing")
        assert len(whole.sample(ROWS).frame) == sum(count for _, count in whole.value_counts("region", 5)) == ROWS


@pytest.mark.parametrize("place", ENGINES[1:])
def test_the_other_engines_tell_an_absent_table_from_a_bad_query(put, place):
    somewhere = put(place, "small", pd.DataFrame({"n": [1]}))
    uri = "spark://" if place == "spark" else Source.model_validate(somewhere).uri
    for named, kind in [({"table": "typo"}, SourceAbsentError), ({"query": "select typo"}, InputError)]:
        with pytest.raises(DsdiffError, match="typo") as caught:
            read_source(Source(uri=uri, **named), "current")
        assert type(caught.value) is kind


@pytest.mark.parametrize("place", ["partitioned", "spark path"])
def test_partitions_with_different_schemas_are_bad_input(put, place, tmp_path, home):
    source = put(place, "mixed", PAIR["after"])
    PAIR["after"].drop(columns="region").astype(str).to_parquet(tmp_path / "mixed.parquet/region=north/more.parquet")
    with pytest.raises(InputError, match=r"(?i)schema|incompatible data types"):
        judge(source, PAIR["after"])
    assert not (home / "snapshots").exists()


@pytest.mark.parametrize(("uri", "extra"), [("postgres://127.0.0.1/", "sql"), ("spark://", "spark")])
def test_a_missing_extra_is_named(monkeypatch, uri, extra):
    monkeypatch.setattr(live, "find_spec", lambda name: None)
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(InputError, match=rf"pip install 'dsdiff_ops\[{extra}\]'"):
        judge({"uri": uri, "table": "orders"}, PAIR["after"])


def test_the_home_the_report_and_mlflows_artifacts_can_be_on_s3(s3, put, sampling, monkeypatch, tmp_path):
    monkeypatch.setenv("DSDIFF_HOME", f"s3://{BUCKET}/home")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    MlflowClient().create_experiment("orders", f"s3://{BUCKET}/artifacts")
    sources = [put("s3", name, frame) for name, frame in PAIR.items()]
    first = judge(*sources, name="orders", at="2026-03-01", mlflow=True, out=f"s3://{BUCKET}/out")
    (finding,) = judge(*sources, name="orders", at="2026-03-02").findings
    assert (finding.status, finding.current) == ("recurring", in_segment(PAIR["after"]).mean())
    (logged,) = s3.glob(f"{BUCKET}/artifacts/*/artifacts/report.json")
    assert json.loads(s3.cat(logged)) == json.loads(s3.cat(f"{BUCKET}/out/report.json")) == first.to_dict()
    inputs = MlflowClient().get_run(logged.split("/")[2]).inputs.dataset_inputs
    assert [s3.exists(json.loads(one.dataset.source)["uri"]) for one in inputs] == [True, True]
    copy = f"{BUCKET}/home/snapshots/{first.datasets['current'].digest}/part-00000.parquet"
    assert s3.cat(copy) == s3.cat(sources[1])


@pytest.mark.parametrize("size", [10, 60_000_000])
def test_an_upload_that_breaks_off_leaves_nothing(s3, size):
    folder = Folder.at(f"s3://{BUCKET}/broken")
    with pytest.raises(KeyError), folder.writing("data.parquet") as file:
        file.write(bytes(size))
        raise KeyError
    assert (folder.names(), s3.list_multipart_uploads(BUCKET)) == ([], [])


def test_a_missing_bucket_is_bad_input_and_a_store_that_is_down_is_not(s3, monkeypatch):
    for uri, kind in {"s3://typo/a.parquet": InputError, f"s3://{BUCKET}/late.parquet": SourceAbsentError}.items():
        with pytest.raises(InputError, match="does not exist") as caught:
            judge(uri, PAIR["after"])
        assert type(caught.value) is kind
    with monkeypatch.context() as patch, pytest.raises(InputError, match="the bucket 'typo' does not exist"):
        patch.setenv("DSDIFF_HOME", "s3://typo/home")
        judge(*PAIR.values())
    assert s3.ls("") == [BUCKET]
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    monkeypatch.setattr(type(s3), "retries", 1)
    monkeypatch.setattr(type(s3), "cachable", False)
    with pytest.raises(DsdiffError, match="could not be reached") as caught:
        judge(f"s3://{BUCKET}/a.parquet", PAIR["after"])
    assert not isinstance(caught.value, InputError)


def test_airflow_binds_the_interval_and_logs_in_through_connections(postgres, put, tmp_path):
    stack = Stack(tmp_path / "stack")
    stack.initialise()
    monitor = {
        "reference": {"uri": put("s3", "before", PAIR["before"]), "connection": "lake"},
        "current": {"connection": "warehouse", "query": days_table(postgres)},
        "schedule": "@daily",
        "engines": ["segments"],
        "modality": "table",
        "ignore": ["day"],
        "retries": 0,
        "mlflow": {"enabled": False},
        "alerts": [{"connection": "hook"}],
    }
    (stack.home / "monitors" / "orders.yaml").write_text(json.dumps(monitor))
    warehouse = {"host": "127.0.0.1", "port": postgres.port, "schema": "postgres", "extra": {"cursor": "dictcursor"}}
    lake = {"extra": {"endpoint_url": os.environ["AWS_ENDPOINT_URL"], "region_name": "us-east-1"}}
    with receiving() as receiver:
        stack.extra_environment = {
            "AIRFLOW_CONN_WAREHOUSE": json.dumps(
                warehouse | {"conn_type": "postgres", "login": "auditor", "password": PASSWORD}
            ),
            "AIRFLOW_CONN_LAKE": json.dumps(lake | {"conn_type": "aws", "login": "dummy", "password": "hunter2"}),
            "AIRFLOW_CONN_HOOK": json.dumps({"password": receiver.url}),
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{free_port()}",  # only the connection knows the right one
        }
        assert stack.run("dag", "airflow", "dags", "test", "orders", "2026-03-02"), stack.log("dag").read_text()[-4000:]
    (report,) = [json.loads(path.read_text()) for path in stack.home.glob("runs/orders/*/report.json")]
    assert report["findings"][0]["current"] == in_segment(PAIR["after"]).mean()
    assert [alert["title"].partition(",")[0] for alert in receiver.alerts] == ["Drift: orders"]
    assert b"hunter2" not in everything_in(stack.home)


@pytest.mark.parametrize("place", ENGINES)
def test_an_ignored_column_is_in_no_query_and_a_suite_sees_every_row(put, place, sampling, home, statements):
    after = PAIR["before"].assign(items=lambda frame: frame["items"].mask(frame.index == 777, -1))
    sources = [
        put(place, f"ignoring_{name}", frame.assign(note="zebra7"))
        for name, frame in (("a", PAIR["before"]), ("b", after))
    ]
    suite = {
        "expectations": [{"type": "expect_column_values_to_be_between", "kwargs": {"column": "items", "min_value": 0}}]
    }
    report = audit(*sources, engines=["checks"], ignore=["note"], settings={"checks": {"suite": suite}})
    assert [(one.kind, one.current) for one in report.deciding] == [("suite", 1 / ROWS)]
    assert {("dsdiff_3" in sql, "dsdiff_4" in sql) for sql in statements} == {(True, False)}
    assert report.left_out == {"note": "ignored"}
    assert all("note" not in pd.read_parquet(path) for path in home.rglob("*.parquet"))


def test_a_role_needs_no_right_to_an_ignored_column(postgres):
    uri = postgres.load("closed", PAIR["before"].assign(note="zebra7"))
    address = Source.model_validate(uri).uri
    with psycopg.connect(address, autocommit=True) as owner:
        owner.execute("CREATE ROLE reader LOGIN PASSWORD 'made-up'")
        owner.execute("GRANT SELECT (amount, items, region) ON closed TO reader")
    limited = {"uri": f"postgresql://reader:made-up@{address.rpartition('@')[2]}", "table": "closed"}
    assert judge(limited, limited, ignore=["note", ODD_NAME]).verdict == "no_drift"
    with pytest.raises(DsdiffError, match=r"(?i)permission|may not"):
        judge(limited, limited)


@pytest.mark.parametrize("place", ["postgres", "spark"])
def test_exported_sql_runs_where_the_rows_are(put, place, request, capsys):
    report = judge(*(put(place, f"exported_{name}", frame) for name, frame in PAIR.items()))
    main(["rows", report.run_uri, "1", "--sql", *["--dialect", "spark"] * (place == "spark")])
    clause, source = capsys.readouterr().out, put(place, "exported_again", PAIR["after"])
    if place == "spark":
        source.sparkSession.conf.set("spark.sql.variable.substitute", "false")  # no quoting stops it
        assert source.where(clause).count() == in_segment(PAIR["after"]).sum()
        source.sparkSession.conf.unset("spark.sql.variable.substitute")
        return
    with psycopg.connect(Source.model_validate(source).uri) as database:
        assert database.execute(f"SELECT count(*) FROM exported_again WHERE {clause}").fetchone() == (
            in_segment(PAIR["after"]).sum(),
        )


def test_mariadbs_own_types_keep_every_digit_and_letter(mariadb):
    mariadb.execute(
        """create or replace table typed (n int, big bigint unsigned, wide decimal(30, 0), price decimal(9, 2),
            day date, moment timestamp null, until datetime, word varchar(9) charset latin1, raw blob, flag bit(1),
            mood enum('sad'))""",
        "set sql_mode = 'ALLOW_INVALID_DATES'",
        """insert into typed values
            (1, 9007199254740993, 1e22 + 0, 1.25, '2026-03-01', '2026-03-01 09:00', '9999-12-31', 'ä',
                x'ff00', 1, 'sad'),
            (2, null, 123456789012345678901234, null, '0000-00-00', 0, '2026-02-30', 'A', null, 0, null),
            (3, 1, null, 2, '2026-00-00', null, '0000-00-00', 'a', null, null, null)""",
    )
    with opened({"uri": mariadb.url(), "table": "typed"}) as whole:
        frame = whole.sample(3).frame.sort_values("n")
        gaps = whole.counts([[Condition(column=name, op="missing")] for name in frame])
        assert whole.counts([[Condition(column="word", op="in", value=["a"])]]) == [1]
        assert whole.value_counts("word", 5) == [("A", 1), ("a", 1), ("ä", 1)]
    day = datetime(2026, 3, 1, tzinfo=UTC)
    assert gaps == list(frame.isna().sum())
    assert {name: cells.dropna().tolist() for name, cells in frame.drop(columns=["n", "word"]).items()} == {
        "big": [9007199254740993, 1],
        "wide": [str(10**22), "123456789012345678901234"],
        "price": [1.25, 2],
        "day": [day],
        "moment": [day],
        "until": [datetime(9999, 12, 31, tzinfo=UTC)],
        "raw": [b"\xff\x00"],
        "flag": [1, 0],
        "mood": ["sad"],
    }


def with_ids(frame):
    return frame.assign(order_id=np.arange(len(frame)) + 10**6, customer_id=np.arange(len(frame)) % 700)


def faulty():
    """A grown segment, a tenth of the rows again under new ids, and a value that is too rare for a sample."""
    after = PAIR["after"].assign(region=lambda frame: frame["region"].mask(frame.index % 200 == 7, "west"))
    return with_ids(PAIR["before"]), with_ids(pd.concat([after.head(5400), after.head(600)], ignore_index=True))


def audit_of_faults(reference, current):
    report = audit(reference, current, engines=["segments"], settings={"segments": {"min_change": 0.002}})
    found = {one.kind: one for one in report.findings}
    after = faulty()[1]
    assert found["duplicates"].current == pytest.approx(after.duplicated([*PAIR["after"]]).mean())
    assert found["segment"].current == in_segment(after).mean()
    assert found["new_category"].current == (after["region"] == "west").mean()


def test_postgres_reads_each_table_three_times_and_sorts_nothing_for_a_role_that_may_only_select(
    postgres, sampling, monkeypatch
):
    for name, frame in zip(("light_a", "light_b"), faulty(), strict=True):
        postgres.load(name, frame)
    postgres.execute(
        "create role guest login password 'made-up'; grant select on light_a, light_b to guest;"
        "revoke temporary on database postgres from public; revoke create on schema public from public;"
        "alter role guest set default_transaction_read_only = on; select pg_stat_reset()"
    )
    plans = []

    def explained(session, cursor, sql):
        plans.extend(line for (line,) in session.connection.execute(f"explain {sql}"))
        cursor.execute(sql)

    monkeypatch.setattr(Session, "_execute", explained)
    uri = f"postgresql://guest:made-up@127.0.0.1:{postgres.port}/postgres"
    audit_of_faults(f"{uri}?table=light_a", f"{uri}?table=light_b")
    while postgres.execute("select from pg_stat_activity where usename = 'guest'"):  # a session reports as it ends
        time.sleep(0.05)
    read = postgres.execute("select seq_scan, seq_tup_read from pg_stat_user_tables where relname like 'light%'")
    assert read == [(3, 3 * ROWS)] * 2
    nodes = {line.split("->")[-1].split("  (cost")[0].strip() for line in plans if "(cost" in line}
    assert "HashAggregate" in nodes and not {node for node in nodes if "Sort" in node or "Window" in node}


def test_mariadb_reads_each_table_three_times_and_sorts_nothing(mariadb, sampling):
    sources = [mariadb.load(name, frame) for name, frame in zip(("light_a", "light_b"), faulty(), strict=True)]
    sorted_before = mariadb.execute("set global userstat = 1", "show global status like 'Sort_rows'")
    audit_of_faults(*sources)
    assert mariadb.execute("show global status like 'Sort_rows'") == sorted_before
    read = mariadb.execute("select rows_read from information_schema.table_statistics where table_name like 'light%'")
    assert read == ((3 * ROWS,),) * 2


def test_a_set_of_columns_that_was_not_foreseen_is_still_counted_on_all_rows(put, sampling, statements):
    before, after = (frame.drop(columns=["order_id", "customer_id"]) for frame in faulty())
    report = judge(put("duckdb", "a", before), put("duckdb", "b", after.assign(added=np.arange(ROWS) / 7)))
    (found,) = [one for one in report.findings if one.kind == "duplicates"]
    assert (found.current, len(statements)) == (pytest.approx(after.duplicated().mean()), 7)


def test_shares_stay_estimates_when_the_table_changes_before_they_are_counted(postgres, sampling, monkeypatch):
    def changed(whole, digest, expect=SqlTable.expect):
        postgres.execute("update after set items = 3 - items where items <= 2")
        whole.opened.close()
        vars(whole).update(vars(live.connect(Source(uri=postgres.url(), table="after"), {}, "The source")))
        expect(whole, digest)

    monkeypatch.setattr(SqlTable, "expect", changed)
    report = judge(PAIR["before"], postgres.load("after", PAIR["after"]))
    assert report.findings[0].current != in_segment(PAIR["after"]).mean()
    assert any("have changed since" in note for note in report.notes)


@pytest.mark.parametrize("place", ["postgres", "duckdb"])
@pytest.mark.parametrize("limit", ["_MOST_CELLS_PER_ROW", "_MOST_COUNTED_ROWS"])
def test_a_wide_table_and_a_column_of_many_values_give_the_same_sample(put, place, limit, monkeypatch):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(25, size=(900, 70))).add_prefix("c").mask(random.random((900, 70)) < 0.1)
    with opened(put(place, "wide", frame)) as whole:
        expected = whole.sample(300).frame
        with monkeypatch.context() as patch:
            patch.setattr(sql_table, limit, 10)
            pd.testing.assert_frame_equal(whole.sample_with(300, Wanted([*frame])).frame, expected)
        assert whole.has_values_at_hand("c69") == (limit == "_MOST_CELLS_PER_ROW")
        assert dict(whole.value_counts("c69", 30)) == frame["c69"].value_counts().to_dict()
        assert whole.counts([[Condition(column=name, op="missing")] for name in frame]) == list(frame.isna().sum())


def test_spark_plans_the_sample_of_a_table_of_many_columns(put):
    frame = pd.DataFrame(np.random.default_rng(0).integers(9, size=(900, 30))).add_prefix("c")
    with opened(put("spark", "wide", frame)) as whole:
        assert len(whole.sample_with(300, Wanted(["c0"], [[*frame][1:]])).frame) == pytest.approx(300, rel=0.2)
        assert whole.distinct_at_hand()[frozenset([*frame][1:])] == 900


ENDLESS = {
    "postgres": "select pg_sleep(60)::text as n from held",
    "mariadb": "select a.seq * b.seq % 7 as n from seq_1_to_1000000 as a, seq_1_to_1000000 as b",
    "clickhouse": "select number % 7 as n from numbers(1000000000000)",
    "trino": "select a * b % 7 * c as n from unnest(sequence(1, 9999)) x(a), unnest(sequence(1, 9999)) y(b), "
    "unnest(sequence(1, 9999)) z(c)",
    "duckdb": "select range % 7 as n from range(1000000000000)",
    "sqlite": "with recursive up(n) as (select 1 union all select n from up) select * from up where n = 0",
    "spark": "select id % 7 as n from range(1000000000000)",
}


@pytest.mark.parametrize("place", ENDLESS)
def test_a_query_ends_at_the_time_limit_and_can_be_tried_again(put, place):
    somewhere = put(place, "held", pd.DataFrame({"n": [1]}))
    uri = "spark://" if place == "spark" else Source.model_validate(somewhere).uri
    with pytest.raises(DsdiffError, match=r"time limit of 0.3 s. Raise the source's `timeout`") as caught:
        read_source(Source(uri=uri, query=ENDLESS[place], timeout=0.3), "current")
    assert not isinstance(caught.value, InputError)


def test_a_truncate_waits_no_longer_than_the_limit_which_holds_by_default(postgres):
    source = postgres.load("held", pd.DataFrame({"n": [1]}))
    with opened({"uri": source["uri"], "query": "select current_setting('statement_timeout') as most"}) as whole:
        assert whole.sample(1).frame["most"][0] == "10min"
    with opened({"uri": source["uri"], "query": ENDLESS["postgres"], "timeout": 0.5}) as whole:
        (reading := threading.Thread(target=pytest.raises, args=(DsdiffError, whole.digest))).start()
        postgres.execute("set lock_timeout = '30s'; truncate held")
        reading.join()


@pytest.mark.parametrize("backend", ["postgres", "clickhouse", "sqlite", "pyspark", "polars"])
def test_an_ibis_table_is_read_on_its_own_connection_which_stays_usable(backend, put, request):
    frame = PAIR["after"].drop(columns=ODD_NAME).head(900)
    if backend == "postgres":
        connection = ibis.postgres.from_connection(psycopg.connect(put(backend, "t", frame)["uri"], autocommit=True))
    elif backend == "clickhouse":
        connection = put(backend, "t", frame) and ibis.clickhouse.from_connection(
            request.getfixturevalue(backend).client
        )
    elif backend == "pyspark":
        spark = request.getfixturevalue("spark").newSession()
        spark.createDataFrame(frame).createTempView("t")
        connection = ibis.pyspark.connect(spark)
    else:
        connection = ibis.sqlite.connect() if backend == "sqlite" else ibis.polars.connect({"t": pl.from_pandas(frame)})
        if backend == "sqlite":
            frame.to_sql("t", connection.con, index=False)
    table = (table := connection.table("t")).filter(table["items"] > 1)
    with opened(table) as whole:
        assert len(whole.sample(whole.rows // 2).frame) == pytest.approx(whole.rows / 2, rel=0.2)
        assert dict(whole.value_counts("region", 5)) == frame[frame["items"] > 1]["region"].value_counts().to_dict()
    assert table.count().execute() == whole.rows
    if backend == "postgres":
        assert connection.con.execute("show statement_timeout").fetchone() == ("0",)
        connection.disconnect()


CELLS = pd.DataFrame(
    {
        "zip": ["01234", "99999", "00501", None],
        "note": ['say "hi", twice', "two\nlines", "Zoë; 5 €", "C:\\dir\\"],
        "amount": ["1.5", "NA", "2", "3"],
        "big": ["9007199254740993", "1", None, "2"],
        "paid": ["true", "false", None, "true"],
    }
)


@pytest.mark.parametrize(
    ("written", "options"),
    [
        ({"encoding": "utf-8-sig", "lineterminator": "\r\n", "index": True}, {}),
        ({"sep": ";", "encoding": "cp1252"}, {"encoding": "cp1252"}),
        ({"sep": "\t", "encoding": "utf-16"}, {"encoding": "utf-16"}),
        ("by Spark", {}),
    ],
)
def test_spark_reads_the_rows_of_a_csv_file_that_are_read_without_it(spark, tmp_path, written, options):
    path = tmp_path / "cells.csv"
    if written == "by Spark":
        spark.createDataFrame(pa.Table.from_pandas(CELLS)).coalesce(1).write.csv(str(path), header=True)
    else:
        CELLS.to_csv(path, **{"index": False} | written)
    with opened({"uri": "spark://", "path": str(path), **options}) as whole:
        frame = whole.sample(4).frame.sort_values("zip", ignore_index=True)
        tests = [Condition(column="amount", op=">", value=1.7), Condition(column="amount", op="missing")]
        assert whole.counts([[test] for test in tests]) == [2, 1]
    expected = read_source(Source(uri=str(path), **options), "current").frame.sort_values("zip", ignore_index=True)
    pd.testing.assert_frame_equal(frame, expected)
    assert [{*frame[name].dropna()} for name in ("zip", "note")] == [
        {*CELLS[name].dropna()} for name in ("zip", "note")
    ]


@pytest.mark.parametrize(
    ("marker", "path", "options", "words"),
    [
        ("_delta_log/0.json", "", {}, "is a Delta table, and this Spark has no reader"),
        ("_delta_log/0.json", "/*.parquet", {}, "lies in a table in Delta's format"),
        ("metadata/v1.metadata.json", "", {"format": "parquet"}, "lies in a table in Iceberg's format"),
        (".hoodie/hoodie.properties", "", {}, "lies in a table in Hudi's format"),
        ("a.csv", "/a.csv", {"header_row": 3}, "cannot be read with `header_row` by Spark"),
        ("a.csv", "/a.csv", {}, "is not utf-8 text"),
        ("a.csv", "/a.csv", {"encoding": "cp1252"}, "cannot be read .*MALFORMED"),
        ("a.csv", "/part.parquet", {"version": 1}, "takes no `version`"),
    ],
)
def test_what_spark_would_misread_is_refused(spark, tmp_path, marker, path, options, words):
    (tmp_path / marker).parent.mkdir(exist_ok=True)
    (tmp_path / marker).write_text("name\nZoë\none,too many\n", "cp1252")
    CELLS.to_parquet(tmp_path / "part.parquet")
    with pytest.raises(InputError, match=words):
        read_source(Source(uri="spark://", path=f"{tmp_path}{path}", **options), "current")
