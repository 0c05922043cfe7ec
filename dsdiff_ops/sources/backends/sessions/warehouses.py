"""Snowflake, BigQuery, Databricks, Redshift and Trino, each through its maker's driver."""

import base64
import json
import math
from collections.abc import Iterable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import pyarrow as pa

from dsdiff_ops.errors import InputError
from dsdiff_ops.sources.backends import dialects
from dsdiff_ops.sources.backends.sessions.base import CONNECT_SECONDS, Address, Session, given, is_true, without_rows
from dsdiff_ops.sources.backends.statements import Statement

_GOOGLE_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]
_REDSHIFT_TYPES = {
    **dict.fromkeys((20, 21, 23), "integer"),
    **dict.fromkeys((700, 701), "double"),
    16: "boolean",
    1082: "date",
    1114: "timestamp",
    1184: "timestamptz",
    1700: "decimal",
    4000: "super",
}


def _decoded(value: Any) -> Any:
    """A URL, and some of Airflow's forms, give a mapping as JSON."""
    return json.loads(value) if isinstance(value, str) else value


class Snowflake(Session):
    dialect, package = dialects.Snowflake(), "dsdiff_ops[snowflake]"

    @staticmethod
    def _connection(address: Address, timeout: float) -> Any:
        import snowflake.connector

        place = {"account": address.host.removesuffix(".snowflakecomputing.com"), "port": address.port}
        options = given(place | dict(zip(("database", "schema"), address.path, strict=False))) | address.options
        options |= {key: is_true(options[key]) for key in ("insecure_mode", "ocsp_fail_open") if key in options}
        if content := options.pop("private_key_content", None):
            options["private_key"] = _private_key(content, options.pop("password", None))
        elif "private_key_file" in options and "password" in options:
            options["private_key_file_pwd"] = options.pop("password")
        own = {"TIMEZONE": "UTC", "STATEMENT_TIMEOUT_IN_SECONDS": math.ceil(timeout)}
        quiet = {"CLIENT_TELEMETRY_ENABLED": False}
        options["session_parameters"] = quiet | _decoded(options.get("session_parameters", {})) | own
        defaults = {"login_timeout": CONNECT_SECONDS, "log_imported_packages_in_telemetry": False}
        return snowflake.connector.connect(**defaults | options)

    def _described(self, select: str) -> Iterable[tuple[str, str]]:
        from snowflake.connector.constants import FIELD_ID_TO_NAME

        with closing(self.connection.cursor()) as cursor:
            described = cursor.describe(select)
        names = [(column.name, FIELD_ID_TO_NAME[column.type_code]) for column in described]
        return [(name, "array" if kind == "VECTOR" else kind) for name, kind in names]

    def _execute(self, cursor: Any, sql: str) -> None:
        cursor.execute(sql, timeout=math.ceil(self.timeout))


def _private_key(content: str, passphrase: str | None) -> bytes:
    """Airflow has kept it as PEM, and of late as PEM in base64."""
    from cryptography.hazmat.primitives import serialization as keys

    pem = content.encode() if "-----BEGIN" in content else base64.b64decode(content)
    key = keys.load_pem_private_key(pem, passphrase.encode() if passphrase else None)
    return key.private_bytes(keys.Encoding.DER, keys.PrivateFormat.PKCS8, keys.NoEncryption())


class BigQuery(Session):
    dialect, package = dialects.BigQuery(), "dsdiff_ops[bigquery]"

    @staticmethod
    def _connection(address: Address, timeout: float) -> Any:
        from google.cloud import bigquery

        options = address.options
        credentials, own_project = _google_login(options)
        project = address.host or options.get("project") or options.get("project_id") or own_project
        config = bigquery.QueryJobConfig(
            **given({key: options.get(key) for key in ("priority", "maximum_bytes_billed")})
        )
        config.labels = _decoded(options.get("labels") or {})
        if dataset := next(iter(address.path), options.get("dataset_id")):
            config.default_dataset = dataset if "." in dataset else f"{project}.{dataset}"
        return bigquery.Client(project, credentials, location=options.get("location"), default_query_job_config=config)

    def _query(self, sql: str, **more: Any) -> Any:
        from google.cloud import bigquery

        config = bigquery.QueryJobConfig(job_timeout_ms=math.ceil(self.timeout * 1000), use_legacy_sql=False, **more)
        return self.connection.query(sql, job_config=config)

    def _described(self, select: str) -> Iterable[tuple[str, str]]:
        """By a dry run, which costs nothing. Its TIMESTAMP has a zone, and its INTERVAL has months."""
        other = {"TIMESTAMP": "timestamptz", "INTERVAL": "text", "GEOGRAPHY": "json", "RANGE": "json"}
        return [
            (field.name, "array" if field.mode == "REPEATED" else other.get(field.field_type, field.field_type))
            for field in self._query(select, dry_run=True).schema
        ]

    def _fetch(self, statement: Statement) -> pa.Table:
        """The Storage API would need a right of its own."""
        rows = self._query(statement.sql).result(timeout=self.timeout + CONNECT_SECONDS)
        return rows.to_arrow(create_bqstorage_client=False)


def _google_login(options: dict[str, Any]) -> tuple[Any, str | None]:
    import google.auth
    from google.auth import impersonated_credentials
    from google.oauth2.service_account import Credentials

    scopes = [one.strip() for one in options["scope"].split(",")] if options.get("scope") else _GOOGLE_SCOPES
    if key := options.get("keyfile_dict") or (options.get("key_path") and Path(options["key_path"]).read_text()):
        credentials = Credentials.from_service_account_info(_decoded(key), scopes=scopes)
        project = credentials.project_id
    else:
        credentials, project = google.auth.default(scopes=scopes)
    if chain := options.get("impersonation_chain"):
        *delegates, target = [one.strip() for one in chain.split(",")] if isinstance(chain, str) else chain
        credentials = impersonated_credentials.Credentials(credentials, target, scopes, delegates)
    return credentials, project


class Databricks(Session):
    dialect, package = dialects.Databricks(), "dsdiff_ops[databricks]"

    @staticmethod
    def _connection(address: Address, timeout: float) -> Any:
        from databricks import sql

        options = dict(zip(("catalog", "schema"), address.path, strict=False)) | address.options
        options.pop("user", None)  # the word "token"
        tokens = [options.pop(key, None) for key in ("token", "access_token", "password")]
        host, path = options.pop("server_hostname", address.host), options.pop("http_path", None)
        # Without a token, the driver would open a browser and wait.
        if not path or not (token := next(filter(None, tokens), None)):
            raise InputError("Databricks needs the warehouse's `http_path`, and an access token as the password.")
        own = {"STATEMENT_TIMEOUT": str(math.ceil(timeout)), "TIMEZONE": "UTC"}
        options["session_configuration"] = _decoded(options.get("session_configuration", {})) | own
        return sql.connect(server_hostname=host, http_path=path, access_token=token, enable_telemetry=False, **options)

    def _described(self, select: str) -> Iterable[tuple[str, str]]:
        with closing(self.connection.cursor()) as cursor:
            cursor.execute(f"DESCRIBE QUERY {select}")
            return [(name, spark_type(kind)) for name, kind, *_ in cursor.fetchall()]

    def _fetch(self, statement: Statement) -> pa.Table:
        with closing(self.connection.cursor()) as cursor, self._cancelling(cursor.cancel):
            cursor.execute(statement.sql)
            return cursor.fetchall_arrow()


def spark_type(name: str) -> str:
    """Its TIMESTAMP has a zone, and only an interval of days or less has a length."""
    if name.startswith("interval"):
        return "text" if "year" in name or "month" in name or name == "interval" else "interval"
    return "timestamptz" if name == "timestamp" else name


class Redshift(Session):
    dialect, package = dialects.Redshift(), "dsdiff_ops[redshift]"

    def __init__(self, connection: Any, timeout: float, opened: ExitStack) -> None:
        """The driver begins a transaction, so that all queries see the same rows."""
        super().__init__(connection, timeout, opened)
        with closing(connection.cursor()) as cursor:
            cursor.execute(f"SET statement_timeout TO {math.ceil(timeout * 1000)}")
            cursor.execute("SET timezone TO 'UTC'")

    @staticmethod
    def _connection(address: Address, timeout: float) -> Any:
        import redshift_connector

        place = {"host": address.host, "port": address.port, "database": next(iter(address.path), None)}
        options = given(place) | {"application_name": "dsdiff"} | address.options
        options |= {key: is_true(options[key]) for key in ("iam", "ssl", "is_serverless") if key in options}
        if options.get("iam") and "user" in options:
            options.setdefault("db_user", options.pop("user"))
        return redshift_connector.connect(**options)

    def _described(self, select: str) -> Iterable[tuple[str, str]]:
        with closing(self.connection.cursor()) as cursor:
            cursor.execute(without_rows(select))
            return [(name, _REDSHIFT_TYPES.get(kind, "text")) for name, kind, *_ in cursor.description]


class Trino(Session):
    dialect, package = dialects.Trino(), "dsdiff_ops[trino]"

    @staticmethod
    def _connection(address: Address, timeout: float) -> Any:
        import trino

        options = given({"host": address.host, "port": address.port}) | {"source": "dsdiff"}
        options |= dict(zip(("catalog", "schema"), address.path, strict=False)) | address.options
        way = options.pop("auth", None)
        login = {key: options.pop(key) for key in [*options] if "__" in key or key == "password"}
        if "password" in login:
            user: Any = options.get("user")
            options["auth"] = trino.auth.BasicAuthentication(user, login["password"])
        elif way == "jwt":
            token = login.get("jwt__token") or Path(login["jwt__file"]).read_text().strip()
            options["auth"] = trino.auth.JWTAuthentication(token)
        elif way == "certs":
            files = login["certs__client_cert_path"], login["certs__client_key_path"]
            options["auth"] = trino.auth.CertificateAuthentication(*files)
        elif way:
            raise InputError("Trino's `auth` can be jwt or certs. Use one of those, or a password.")
        if "auth" in options:  # a secret is not sent in the clear unless that is asked for
            options.setdefault("http_scheme", "https")
        if str(options.get("verify")).lower() in ("true", "false"):  # else it is a file of certificates
            options["verify"] = is_true(options["verify"])
        own = {"query_max_run_time": f"{math.ceil(timeout)}s"}
        options["session_properties"] = _decoded(options.get("session_properties") or {}) | own
        return trino.dbapi.connect(**options | {"timezone": "UTC"})

    def _described(self, select: str) -> Iterable[tuple[str, str]]:
        with closing(self.connection.cursor()) as cursor:
            cursor.execute(without_rows(select))
            cursor.fetchall()
            return [(name, kind.lower().removesuffix(" day to second")) for name, kind, *_ in cursor.description]

    def _execute(self, cursor: Any, sql: str) -> None:
        with self._cancelling(cursor.cancel):
            cursor.execute(sql)
