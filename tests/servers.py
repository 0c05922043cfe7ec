"""Postgres, MariaDB, ClickHouse, Trino, Redis, an S3 server, MLflow and Spark, on loopback."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote

import psycopg
import pymysql
import pytest
import requests
from sqlglot import exp

from demo.stack import free_port
from tests.helpers import program

PASSWORD = "hunter2 @/#?+%"
BUCKET = "audits"


@contextmanager
def _serving(command, is_up, stop=signal.SIGTERM, **options):
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, **options)
        try:
            deadline = time.monotonic() + 120
            while not is_up():
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    pytest.fail(f"{command[0]} did not start:\n{log.read()[-2000:]}")
                time.sleep(0.2)
            yield
        finally:
            process.send_signal(stop)
            process.wait(60)


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@dataclass
class Postgres:
    port: int

    def url(self, password=PASSWORD, database="postgres"):
        return f"postgresql://auditor:{quote(password, safe='')}@127.0.0.1:{self.port}/{database}"

    def execute(self, statement):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def load(self, name, frame):
        kinds = {"i": "bigint", "f": "double precision", "b": "boolean", "M": "timestamptz", "O": "text"}
        columns = ", ".join(f"{_quoted(column)} {kinds[kind.kind]}" for column, kind in frame.dtypes.items())
        with psycopg.connect(self.url()) as connection:
            connection.execute(f"DROP TABLE IF EXISTS {_quoted(name)}; CREATE TABLE {_quoted(name)} ({columns})")
            with connection.cursor().copy(f"COPY {_quoted(name)} FROM STDIN") as copy:
                for row in frame.astype(object).where(frame.notna(), None).itertuples(index=False):
                    copy.write_row(row)
        return {"uri": self.url(), "table": _quoted(name)}


def _quoted(name):
    return '"' + name.replace('"', '""') + '"'


@contextmanager
def postgres():
    """It refuses to run as root, so its folder is one that another user can reach."""
    debians = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    programs = Path(debians[-1] if debians else program("initdb")).resolve().parent
    server, user = Postgres(free_port()), "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="dsdiff-postgres-") as folder:
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)
        options = {"cwd": folder, "user": user}
        setup = ["-D", "data", "-U", "auditor", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--no-sync"]
        subprocess.run([programs / "initdb", *setup, "--locale=C"], check=True, capture_output=True, **options)
        address = ["-h", "127.0.0.1", "-p", str(server.port)]

        def is_up():
            return subprocess.run([programs / "pg_isready", "-q", *address], check=False).returncode == 0

        with _serving([programs / "postgres", "-D", "data", "-F", "-k", "", *address], is_up, signal.SIGINT, **options):
            yield server


@dataclass
class MariaDB:
    """Its URL is that of a login which may only SELECT."""

    port: int

    def url(self, password=PASSWORD):
        return f"mysql://auditor:{quote(password, safe='')}@127.0.0.1:{self.port}/shop"

    def connect(self):
        login = {"user": "owner", "password": PASSWORD, "database": "shop"}
        return pymysql.connect(host="127.0.0.1", port=self.port, autocommit=True, **login)

    def execute(self, *statements):
        with self.connect() as connection, connection.cursor() as cursor:
            for statement in statements:
                cursor.execute(statement)
            return cursor.fetchall()

    def load(self, name, frame):
        kinds = {"i": "bigint", "f": "double", "b": "boolean", "M": "datetime(6)", "O": "text"}
        columns = ", ".join(
            f"`{column.replace('`', '``')}` {kinds[kind.kind]}" for column, kind in frame.dtypes.items()
        )
        self.execute(f"CREATE OR REPLACE TABLE `{name}` ({columns})")
        rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
        with self.connect() as connection, connection.cursor() as cursor:
            cursor.executemany(f"INSERT INTO `{name}` VALUES ({', '.join(['%s'] * frame.shape[1])})", rows)
        return {"uri": self.url(), "table": name}


@contextmanager
def mariadb():
    daemon = shutil.which("mariadbd", path=os.pathsep.join([os.environ["PATH"], "/usr/sbin"])) or program("mariadbd")
    server = MariaDB(free_port())
    with tempfile.TemporaryDirectory(prefix="dsdiff-mariadb-") as folder:
        logins = (
            f"CREATE USER {user}@'127.0.0.1' IDENTIFIED BY '{PASSWORD}';\nGRANT {rights} TO {user}@'127.0.0.1';\n"
            for user, rights in {"owner": "ALL ON *.*", "auditor": "SELECT ON shop.*"}.items()
        )
        Path(folder, "init.sql").write_text("CREATE DATABASE shop CHARACTER SET utf8mb4;\n" + "".join(logins))
        options = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=16M", "--skip-name-resolve"]
        options += ["--user=root"] * (os.geteuid() == 0)
        subprocess.run([program("mariadb-install-db"), *options, "--skip-test-db"], check=True, capture_output=True)
        options += ["--bind-address=127.0.0.1", f"--port={server.port}", f"--socket={folder}/socket"]
        options += [
            f"--init-file={folder}/init.sql",
            "--innodb-flush-log-at-trx-commit=0",
            "--default-time-zone=+09:00",
        ]
        with _serving([daemon, *options], lambda: _listens(server.port)):
            yield server


@dataclass
class ClickHouse:
    """The real engine in this process, behind the client that users reach a server with."""

    client: object
    folder: Path

    def url(self):
        return f"clickhouse://?dsn=chdb://{self.folder}"

    def execute(self, statement):
        return self.client.command(statement)

    def load(self, name, frame):
        frame.to_parquet(path := self.folder / f"{name}.parquet", index=False)
        self.execute(f"CREATE OR REPLACE TABLE {name} ENGINE = Memory AS SELECT * FROM file('{path}')")
        return {"uri": self.url(), "table": name}


@contextmanager
def clickhouse(folder):
    pytest.importorskip("chdb")
    import clickhouse_connect

    with closing(clickhouse_connect.get_client(dsn=f"chdb://{folder}")) as client:
        yield ClickHouse(client, folder)


@dataclass
class Trino:
    port: int

    def url(self):
        return f"trino://auditor@127.0.0.1:{self.port}/memory/default"

    def execute(self, statement):
        import trino

        with trino.dbapi.connect("127.0.0.1", self.port, "owner", catalog="memory", schema="default") as connection:
            return connection.cursor().execute(statement).fetchall()

    def load(self, name, frame):
        kinds = {"i": "bigint", "f": "double", "b": "boolean", "M": "timestamp(6) with time zone", "O": "varchar"}
        columns = ", ".join(f"{_quoted(column)} {kinds[kind.kind]}" for column, kind in frame.dtypes.items())
        self.execute(f"DROP TABLE IF EXISTS {name}")
        self.execute(f"CREATE TABLE {name} ({columns})")
        rows = [*frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None)]
        self.execute(f"INSERT INTO {name} {exp.values(rows).sql('trino')}")
        return {"uri": self.url(), "table": name}

    def is_up(self):
        with suppress(Exception):
            return self.execute("SELECT count(*) FROM system.runtime.nodes WHERE state = 'active'") == [[1]]


@contextmanager
def trino(folder):
    """With the memory connector alone, and a login that may only read."""
    installed, server = Path(program("trino-server")).parent.parent / "opt" / "trino-server", Trino(free_port())
    (folder / "plugin").mkdir()
    (folder / "plugin" / "memory").symlink_to(installed / "plugin" / "memory")
    rights = [{"user": "owner", "allow": "all"}, {"user": "auditor", "allow": "read-only"}]
    files = {
        "catalog/memory.properties": "connector.name=memory",
        "access-control.properties": "access-control.name=file\nsecurity.config-file=etc/rights.json",
        "rights.json": json.dumps({"catalogs": rights}),
        "config.properties": f"http-server.http.port={server.port}\ndiscovery.uri=http://127.0.0.1:{server.port}\n"
        "node.environment=test\nnode.bind-ip=127.0.0.1\nnode.internal-address=127.0.0.1",
    }
    (folder / "etc" / "catalog").mkdir(parents=True)
    for name, text in files.items():
        (folder / "etc" / name).write_text(text)
    options = ["-Xmx2G", "-Djdk.attach.allowAttachSelf=true", "-Dconfig=etc/config.properties"]
    command = [program("java"), *options, "-cp", f"{installed}/lib/*", "io.trino.server.TrinoServer"]
    with _serving(command, lambda: _listens(server.port) and server.is_up(), cwd=folder):
        yield server


@contextmanager
def redis(folder):
    port = free_port()
    command = [program("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with _serving(command, lambda: _listens(port), cwd=folder):
        yield f"redis://127.0.0.1:{port}/0"


@contextmanager
def s3():
    """Sets the environment by which s3fs and boto3 find it, and yields a file system with one bucket."""
    import s3fs

    port = free_port()
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_S3"))]:
            patch.delenv(name)
        for name, value in {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy-secret",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }.items():
            patch.setenv(name, value)
        with _serving(command, lambda: _listens(port)):
            s3fs.S3FileSystem.clear_instance_cache()
            store = s3fs.S3FileSystem(use_listings_cache=False)
            store.mkdir(BUCKET)
            yield store


@dataclass
class Mlflow:
    """`auditor` is an ordinary user, with PASSWORD."""

    port: int

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def call(self, method, path, **options):
        return requests.request(method, f"{self.url}/{path}", auth=("admin", PASSWORD), timeout=60, **options)

    def runs(self, experiment):
        """The oldest first, also the deleted ones, with their tags as a dict."""
        found = self.call("GET", "api/2.0/mlflow/experiments/get-by-name", params={"experiment_name": experiment})
        if not found.ok:
            return []
        query = {"experiment_ids": [found.json()["experiment"]["experiment_id"]], "run_view_type": "ALL"}
        runs = self.call("POST", "api/2.0/mlflow/runs/search", json=query).json().get("runs", [])
        return [run["info"] | {tag["key"]: tag["value"] for tag in run["data"]["tags"]} for run in reversed(runs)]


@contextmanager
def mlflow_with_logins(folder):
    """It keeps its artifacts in the bucket of `s3()`, which must be running."""
    server = Mlflow(free_port())
    (folder / "auth.ini").write_text(
        f"[mlflow]\ndefault_permission = READ\ndatabase_uri = sqlite:///{folder}/auth.db\nadmin_username = admin\n"
        "authorization_function = mlflow.server.auth:authenticate_request_basic_auth\nauth_cache_ttl_seconds = 600\n"
    )
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MLFLOW_TRACKING")} | {
        "MLFLOW_AUTH_CONFIG_PATH": str(folder / "auth.ini"),
        "MLFLOW_AUTH_ADMIN_PASSWORD": PASSWORD,
        "MLFLOW_FLASK_SERVER_SECRET_KEY": "for-tests",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    command = [sys.executable, "-m", "mlflow", "server", "--app-name", "basic-auth", "--workers", "1"]
    command += ["--host", "127.0.0.1", "--port", str(server.port), "--artifacts-destination", f"s3://{BUCKET}/mlflow"]
    command += ["--backend-store-uri", f"sqlite:///{folder}/server.db"]
    with _serving(command, lambda: _listens(server.port), cwd=folder, env=environment):
        user = {"username": "auditor", "password": PASSWORD}
        server.call("POST", "api/2.0/mlflow/users/create", json=user).raise_for_status()
        yield server


@contextmanager
def mock_databricks(mlflow, token):
    """A front to that server that wants a token, and paths as experiments' names. Yields its URL and its requests."""
    asked = []

    class Workspace(BaseHTTPRequestHandler):
        def do_POST(self):
            asked.append(self.path)
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
            if not self.path.startswith("/api/2.0/mlflow/") or "unity-catalog" in self.path:
                return self.answer(404, {"error_code": "RESOURCE_DOES_NOT_EXIST", "message": "Not in this mock."})
            if self.headers["Authorization"] != f"Bearer {token}":
                return self.answer(401, {"error_code": "UNAUTHENTICATED", "message": "Invalid token."})
            if self.path.endswith("experiments/create"):
                if not body["name"].startswith(("/Shared/", "/Users/")):
                    return self.answer(400, {"error_code": "INVALID_PARAMETER_VALUE", "message": "Not a path."})
                body["artifact_location"] = f"s3://{BUCKET}/workspace"
            reply = mlflow.call(self.command, self.path[1:], json=body or None)
            return self.answer(reply.status_code, reply.json())

        do_GET = do_POST

        def answer(self, status, content):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(content).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Workspace) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()


@contextmanager
def spark(folder):
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        pytest.skip("Spark needs Java 17 or later")
    from pyspark import SparkContext
    from pyspark.sql import SparkSession

    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",  # starts sooner on one core
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.session.timeZone": "Asia/Tokyo",
        "spark.sql.warehouse.dir": str(folder),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    try:
        yield session
    finally:
        session.stop()
        gateway, SparkContext._gateway, SparkContext._jvm = SparkContext._gateway, None, None
        gateway.shutdown()
        gateway.proc.stdin.close()  # the JVM ends with its input
        gateway.proc.wait(60)
