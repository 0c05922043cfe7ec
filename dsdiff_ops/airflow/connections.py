"""Secrets from Airflow connections. They are stored nowhere."""

import json
import re
from typing import Any
from urllib.parse import quote

from dsdiff_ops.errors import InputError
from dsdiff_ops.store.buckets import is_s3
from dsdiff_ops.store.connections import airflow_connection

# The extra fields of Airflow's own connection types: s3fs's names for them, and those that a driver would refuse.
_AWS_EXTRAS = {
    "aws_access_key_id": "key",
    "aws_secret_access_key": "secret",
    "aws_session_token": "token",
    "profile_name": "profile",
}
_FOR_HOOKS_ALONE = {"cursor", "sqlalchemy_scheme", "sqlalchemy_query", "service_config", "test_endpoint_url"}
_TYPES = {"gcpbigquery": "bigquery", "google_cloud_platform": "bigquery"}
_RENAMED = {"trino": {"protocol": "http_scheme"}, "clickhouse": {"session_settings": "settings"}}
_UNUSED = {
    "mysql": ("client", "local_infile"),
    "postgres": ("redshift",),
    "redshift": ("aws_conn_id",),
    "snowflake": ("aws_access_key_id", "aws_secret_access_key", "json_result_force_utf8_decoding"),
    "trino": ("impersonate_as_owner",),
}
# These need a hook to fetch a token. Passed over, they would leave the login to whatever the machine has.
_OTHER_LOGINS = {
    "bigquery": ("key_secret_name", "credential_config_file", "idp_issuer_url", "is_anonymous"),
    "databricks": ("service_principal_oauth", "azure_tenant_id", "use_azure_managed_identity", "federated_k8s"),
    "mysql": ("iam",),
    "postgres": ("iam",),
    "snowflake": ("refresh_token", "token_endpoint", "azure_conn_id"),
}
_LOGINS = dict.fromkeys(("mysql", "postgres"), "Give a password.") | {
    "bigquery": "Give `key_path` or `keyfile_dict`, or neither for the application's default credentials.",
    "databricks": "Give an access token as the password.",
    "snowflake": "Give a password, a private key or a `token`.",
}


def storage_options(name: str, uri: str) -> dict[str, Any]:
    connection = airflow_connection(name)
    login, password = ("key", "secret") if is_s3(uri) else ("username", "password")
    options = _given({login: connection.login, password: connection.password}) | connection.extra_dejson
    if not is_s3(uri):
        return options
    if "role_arn" in options:
        raise InputError(f"The Airflow connection {name!r} has a `role_arn`. Assume it through a `profile_name`.")
    for key in options.keys() & {"region_name", "verify"}:
        options.setdefault("client_kwargs", {})[key] = options.pop(key)
    return {_AWS_EXTRAS.get(key, key): value for key, value in options.items() if key not in _FOR_HOOKS_ALONE}


def database(name: str) -> tuple[str, dict[str, Any]]:
    """Its URL, and apart from that the login and the options. Airflow's `schema` is the database."""
    connection = airflow_connection(name)
    kind = _TYPES.get(connection.conn_type or "", connection.conn_type or "")
    host, port, schema = connection.host or "", f":{connection.port}" if connection.port else "", connection.schema
    # Older forms wrote extra__snowflake__account, and left their empty fields in.
    extras = {re.sub(r"^extra__\w+?__", "", key): value for key, value in connection.extra_dejson.items()}
    options = _given({"user": connection.login, "password": connection.password})
    options |= {key: value for key, value in extras.items() if value not in (None, "")}
    for key in (key for key in _OTHER_LOGINS.get(kind, ()) if options.get(key)):
        raise InputError(f"The Airflow connection {name!r} logs in by `{key}`, which is not supported. {_LOGINS[kind]}")
    unused = {*_FOR_HOOKS_ALONE, *_OTHER_LOGINS.get(kind, ()), *_UNUSED.get(kind, ())}
    options = {_RENAMED.get(kind, {}).get(key, key): value for key, value in options.items() if key not in unused}
    protocol, is_url, bare = host.rstrip("/").partition("://")
    if is_url and protocol not in ("http", "https"):
        return host + port, options
    if not kind:
        raise InputError(f"The Airflow connection {name!r} has no type. Set it to the database's, such as postgres.")
    if kind in ("sqlite", "duckdb"):
        return f"{kind}:///{host}", {}
    host = bare if is_url else host
    if is_url and kind in ("trino", "clickhouse"):
        options.setdefault("http_scheme" if kind == "trino" else "interface", protocol)
    if kind in ("snowflake", "trino", "databricks"):  # there, Airflow's `schema` is a schema
        options, schema = _given({"schema": schema}) | options, options.get("database") or options.get("catalog")
    if kind == "clickhouse":
        options = _as_dict(options.pop("client_kwargs", {})) | options
        options["settings"] = _as_dict(options.get("settings", {}))
    host = {"snowflake": options.get("account"), "bigquery": options.get("project")}.get(kind) or host
    if kind == "databricks":
        host = options.pop("host", host).removeprefix("https://").rstrip("/")
    if kind == "trino" and not schema:
        schema = "hive"  # the catalog that Airflow's hook takes
    return f"{kind}://{host}{port}/{quote(schema or '', safe='')}", options


def _as_dict(value: Any) -> dict[str, Any]:
    return dict(json.loads(value) if isinstance(value, str) else value)


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value}
