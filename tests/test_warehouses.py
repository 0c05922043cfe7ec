"""Warehouses without a server. Their drivers are stood in for by DuckDB, which runs their SQL translated."""

import json
import re
import sys
from contextlib import closing
from datetime import UTC, datetime
from types import SimpleNamespace
from unittest.mock import MagicMock

import duckdb
import numpy as np
import pandas as pd
import pytest
import sqlglot
from sqlglot import exp

from dsdiff_ops import InputError
from dsdiff_ops.errors import DsdiffError
from dsdiff_ops.model import Condition, Source
from dsdiff_ops.model.source import Stretch
from dsdiff_ops.sources.backends import live
from dsdiff_ops.sources.backends.base import Wanted
from dsdiff_ops.sources.backends.column_types import ARROW_TYPES, Typed, type_named
from dsdiff_ops.sources.backends.databases import SESSIONS
from dsdiff_ops.sources.backends.statements import Statements

# From each one's reference of SQL functions.
EVERYWHERE = "CAST COUNT SUM MAX MOD FLOOR LN NULLIF"
FUNCTIONS = {
    "snowflake": "HASH BITAND TRIM TO_JSON",
    "bigquery": "FARM_FINGERPRINT TO_JSON_STRING STRUCT TRIM IF IS_NAN UNNEST",
    "databricks": "XXHASH64 BTRIM TO_JSON EXPLODE ARRAY YEAR",
    "redshift": "STRTOL LEFT MD5 COALESCE BTRIM JSON_SERIALIZE",
    "trino": "BITWISE_AND FROM_BIG_ENDIAN_64 XXHASH64 TO_UTF8 TO_HEX CONCAT_WS COALESCE REGEXP_REPLACE IF IS_NAN "
    "JSON_FORMAT UNNEST",
}
NOT_FUNCTIONS = {"SELECT", "FROM", "JOIN", "WHEN", "THEN", "AND", "OR", "NOT", "IN", "VARCHAR", "parts"}
ODD = "it's \\ ${x} %s; --"
NAMES = ["id", "amount", "plan", "day"]
TYPES = {
    "snowflake": ["FIXED", "REAL", "TEXT", "TIMESTAMP_NTZ"],
    "bigquery": ["INTEGER", "FLOAT", "STRING", "DATETIME"],
    "databricks": ["bigint", "double", "string", "timestamp_ntz"],
    "redshift": [20, 701, 1043, 1114],
    "trino": ["bigint", "double", "varchar(20)", "timestamp(6)"],
}
SECRET = "hunter2-made-up"
KEY_FILE = {"private_key": f"-----BEGIN\n{SECRET}\n-----END"}
CONNECTIONS = {
    "snowflake": {
        "login": "ann",
        "password": SECRET,
        "schema": "PUBLIC",
        "extra": {"account": "acme", "database": "SHOP", "extra__snowflake__warehouse": "W", "role": "R", "region": ""},
    },
    "gcpbigquery": {"extra": {"project": "acme", "keyfile_dict": json.dumps(KEY_FILE), "location": "EU"}},
    "google_cloud_platform": {"extra": {"project": "acme", "keyfile_dict": KEY_FILE, "num_retries": 5}},
    "databricks": {"host": "https://acme.invalid/", "extra": {"token": SECRET, "http_path": "/sql/1", "catalog": "c"}},
    "redshift": {"host": "acme.invalid", "port": 5439, "schema": "shop", "login": "ann", "password": SECRET},
    "trino": {
        "host": "acme.invalid",
        "schema": "sales",
        "login": "ann",
        "extra": {"catalog": "lake", "protocol": "https", "auth": "jwt", "jwt__token": SECRET},
    },
    "mysql": {
        "host": "acme.invalid",
        "schema": "shop",
        "login": "ann",
        "password": SECRET,
        "extra": {"client": "mysqlclient", "cursor": "dictcursor", "ssl": '{"ca": "ca.pem"}', "ssl_mode": "VERIFY_CA"},
    },
    "clickhouse": {
        "host": "acme.invalid",
        "port": 8443,
        "schema": "shop",
        "login": "ann",
        "password": SECRET,
        "extra": {"secure": True, "session_settings": '{"max_threads": 2}'},
    },
}


def orders(rows=4000):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"id": np.arange(rows) + 2**53, "amount": random.normal(size=rows).round(1) + 0.0})
    frame["plan"] = random.choice(["basic", " basic", ODD, "", None], rows)
    frame["day"] = pd.to_datetime(random.choice(["2026-03-01 12:00", "2026-03-02 00:00"], rows))
    return frame.assign(amount=frame["amount"].mask(frame.index % 10 == 0))


class Warehouse:
    """A connection, a cursor and a BigQuery job in one. It knows no statement but those that read."""

    def __init__(self, name):
        self.name, self.sent, self.database = name, [], duckdb.connect()
        self.database.from_df(orders()).create("orders")
        for macro in [
            "farm_fingerprint(x) AS (hash(x) >> 1)::BIGINT",
            "xxhash64(x) AS (hash(x) >> 1)::BIGINT",
            "from_big_endian_64(x) AS x",
            "from_base(x, base) AS ('0x' || x)::BIGINT",
            "btrim(x, signs) AS trim(x, signs)",
        ]:
            self.database.execute(f"CREATE MACRO {macro}")

    def execute(self, sql, **options):
        self.sent.append(sql)
        self.description = self.rows = list(zip(NAMES, TYPES[self.name], strict=True))
        if not (sql.startswith(("SET ", "DESCRIBE QUERY SELECT")) or sql.endswith("LIMIT 0")):
            query = sqlglot.parse_one(sql, self.name)
            assert isinstance(query, exp.Select)
            for call in query.find_all(exp.Anonymous):
                if call.name.upper() in ("HASH", "XXHASH64"):  # of any number of arguments
                    call.replace(exp.Anonymous(this="xxhash64", expressions=[exp.func("row", *call.expressions)]))
            self.table = self.database.sql(query.sql("duckdb")).to_arrow_table()
            self.rows = [tuple(row.values()) for row in self.table.to_pylist()]
        return self

    def query(self, sql, job_config):
        self.sent.append(job_config)
        self.schema = [
            SimpleNamespace(name=n, field_type=t, mode="") for n, t in zip(NAMES, TYPES[self.name], strict=True)
        ]
        return self if job_config.get("dry_run") else self.execute(sql)

    def describe(self, sql):
        return [SimpleNamespace(name=name, type_code=place) for place, name in enumerate(NAMES)]

    def fetchmany(self, size=None):
        rows, self.rows = self.rows, []
        return rows

    def to_arrow(self, **options):
        return self.table

    def cursor(self, **options):
        return self

    fetchall, fetchall_arrow = fetchmany, to_arrow
    result = close = cancel = cursor


@pytest.fixture
def drivers(monkeypatch):
    """The function by which each driver connects."""
    mock = MagicMock()
    for name in [
        "snowflake.connector.constants",
        "databricks.sql",
        "redshift_connector",
        "trino",
        "pymysql",
        "clickhouse_connect",
        "google.cloud.bigquery",
        "google.auth",
        "google.oauth2.service_account",
    ]:
        module = mock
        for depth, part in enumerate(parts := name.split("."), 1):
            monkeypatch.setitem(sys.modules, ".".join(parts[:depth]), module := getattr(module, part))
    mock.snowflake.connector.constants.FIELD_ID_TO_NAME = TYPES["snowflake"]
    mock.google.cloud.bigquery.QueryJobConfig = lambda **fields: type("Config", (dict,), {})(fields)
    return {
        "snowflake": mock.snowflake.connector.connect,
        "bigquery": mock.google.cloud.bigquery.Client,
        "databricks": mock.databricks.sql.connect,
        "redshift": mock.redshift_connector.connect,
        "trino": mock.trino.dbapi.connect,
        "mysql": mock.pymysql.connect,
        "clickhouse": mock.clickhouse_connect.get_client,
    }


@pytest.fixture
def through_airflow(monkeypatch, tmp_path):
    """The source and the login that a task makes of a connection."""
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path))
    from dsdiff_ops.airflow import connections

    def located(kind, **fields):
        fields = dict.fromkeys(("host", "port", "schema", "login", "password")) | CONNECTIONS.get(kind, {}) | fields
        connection = SimpleNamespace(conn_type=kind, extra_dejson=fields.pop("extra", {}), **fields)
        monkeypatch.setattr(connections, "airflow_connection", lambda name: connection)
        uri, login = connections.database("warehouse")
        return Source(uri=uri, table="orders", timeout=90), login

    return located


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_query_parses_and_calls_only_documented_functions_and_none_sorts(name):
    kinds = [kind for kind in ARROW_TYPES if kind != "interval"]
    statements = Statements(SESSIONS[name].dialect, "orders", {kind: Typed(f"a_{kind}", kind) for kind in kinds}, {})
    rule = [Condition(column="text", op="not in", value=[ODD]), Condition(column="decimal", op="<=", value=0.1)]
    called = set()
    for sql, types in [
        statements.survey(),
        statements.everything(),
        statements.draw(0.1, 2, [["text", "boolean"], ["decimal"]], [["text", "float"]], 1000),
        statements.counts([rule, [Condition(column="float", op="missing")]]),
        statements.distinct(["text", "binary"]),
    ]:
        query = sqlglot.parse_one(sql, name)
        assert len(query.selects) == len(types)
        assert [table.name for table in query.find_all(exp.Table)] == ["orders"]
        assert not query.find(exp.Order, exp.Window, exp.Distinct)
        called |= {*re.findall(r"(\w+) ?\(", sql)}
    assert called - NOT_FUNCTIONS == {*EVERYWHERE.split(), *FUNCTIONS[name].split()}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_warehouse_is_sampled_and_counted_in_three_selects_within_a_time_limit(name, drivers, through_airflow):
    drivers[name].return_value = warehouse = Warehouse(name)
    source, login = through_airflow("gcpbigquery" if name == "bigquery" else name)
    start, end = (datetime(2026, 3, day, tzinfo=UTC).timestamp() for day in (1, 2))
    rows = orders().query("day < '2026-03-02'")
    with closing(live.connect(source.only(Stretch("day", start, end)), login, "The source")) as whole:
        sample = whole.sample_with(500, Wanted(["plan"], [["amount", "plan"]])).frame
        assert len(sample) == pytest.approx(500, rel=0.15) and {*sample["id"]} <= {*rows["id"]}
        assert dict(whole.value_counts("plan", 5)) == rows["plan"].str.strip().value_counts().drop("").to_dict()
        assert sorted(whole.distinct_at_hand().values()) == [len(rows.drop_duplicates(["amount", "plan"])), len(rows)]
        assert whole.counts([[Condition(column="amount", op="missing")]]) == [rows["amount"].isna().sum()]
        whole.expect(whole.digest())
        rule = [Condition(column="plan", op="in", value=[ODD]), Condition(column="amount", op=">", value=0.3)]
        assert whole.counts([rule]) == [((rows["plan"] == ODD) & (rows["amount"] > 0.3)).sum()]
    assert sum("row_hash" in sql for sql in warehouse.sent) == 3
    limits = r"TIMEOUT(_IN_SECONDS)?': '?90\b|(job_timeout_ms':|statement_timeout TO) 90000|query_max_run_time': '90s"
    assert re.search(limits, f"{drivers[name].call_args} {warehouse.sent}")


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("snowflake", {"account": "acme", "database": "SHOP", "schema": "PUBLIC", "warehouse": "W", "region": None}),
        ("gcpbigquery", {"location": "EU"}),
        ("google_cloud_platform", {"location": None}),
        ("databricks", {"server_hostname": "acme.invalid", "access_token": SECRET, "catalog": "c", "token": None}),
        ("redshift", {"host": "acme.invalid", "port": 5439, "database": "shop", "password": SECRET}),
        ("trino", {"catalog": "lake", "schema": "sales", "http_scheme": "https", "jwt__token": None}),
        ("mysql", {"ssl": {"ca": "ca.pem", "verify_mode": True, "check_hostname": False}, "client": None}),
        ("clickhouse", {"secure": True, "database": "shop", "settings": {"max_threads": 2}}),
    ],
)
def test_airflows_connection_reaches_the_driver_and_its_secret_no_message(kind, expected, drivers, through_airflow):
    source, login = through_airflow(kind)
    drivers[source.dialect].side_effect = OSError(f"no route, with {login}")
    with pytest.raises(DsdiffError, match="could not be reached") as caught:
        live.connect(source, login, f"The source ({source.origin})")
    assert {key: drivers[source.dialect].call_args.kwargs.get(key) for key in expected} == expected
    assert "hunter2" not in f"{caught.value} {source.uri}"


def test_a_login_that_needs_a_hook_is_refused(through_airflow):
    with pytest.raises(InputError, match="logs in by `key_secret_name`"):
        through_airflow("gcpbigquery", extra={"key_secret_name": "key"})


@pytest.mark.parametrize("scheme", ["mssql", "oracle", "made_up"])
def test_another_database_is_refused_by_name(scheme, through_airflow):
    sources = [through_airflow(scheme)[0], Source(uri=f"{scheme}+driver://ann@127.0.0.1/shop", query="select 1")]
    for source in sources + [Source(uri=f"{scheme}://127.0.0.1/shop?table=orders")] * (scheme != "made_up"):
        with pytest.raises(InputError, match=rf"is in '{scheme}', which is not supported"):
            live.connect(source, {}, "The source")


def test_types_are_known_by_every_databases_names():
    names = {
        "integer": ["BIGINT", "int4", "Nullable(UInt32)", "INT64"],
        "decimal": ["numeric(38,0)", "FIXED", "BIGNUMERIC", "Decimal(9, 2)", "UInt64", "HUGEINT"],
        "instant": ["timestamp(3) with time zone", "TIMESTAMP_LTZ", "timestamptz(3)"],
        "timestamp": ["TIMESTAMP_NTZ", "DateTime64(3)", "timestamp(6)"],
        "nested": ["row(a timestamp)", "int4[]", "INTEGER[3]", "Array(Nullable(Int8))", "struct<a:int>", "VARIANT"],
        "text": ["LowCardinality(Nullable(String))", "int4range", "daterange", "time(3) with time zone", "Int128"],
    }
    assert {kind: {*map(type_named, some)} for kind, some in names.items()} == {kind: {kind} for kind in names}
