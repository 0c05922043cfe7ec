"""Secrets from Airflow connections. They are read inside a task, and stored nowhere."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from airflow.sdk import Connection
from airflow.sdk.exceptions import AirflowNotFoundException

from dsdiff_ops.errors import InputError
from dsdiff_ops.store.buckets import is_s3

# The extra fields of Airflow's own connection types: s3fs's names for them, and those that a driver would refuse.
_AWS_EXTRAS = {
    "aws_access_key_id": "key",
    "aws_secret_access_key": "secret",
    "aws_session_token": "token",
    "profile_name": "profile",
}
_FOR_HOOKS_ALONE = {"cursor", "sqlalchemy_scheme", "sqlalchemy_query", "service_config", "test_endpoint_url"}


def _get(name: str) -> Connection:
    try:
        return Connection.get(name)
    except AirflowNotFoundException:
        raise InputError(f"The Airflow connection {name!r} does not exist. Add it under Admin > Connections.") from None


def apprise_url(name: str) -> str:
    """The URL is kept as the password, which Airflow masks in logs."""
    if not (url := _get(name).password):
        raise InputError(f"The Airflow connection {name!r} has no password. Put the Apprise URL there.")
    return url


def storage_options(name: str, uri: str) -> dict[str, Any]:
    connection = _get(name)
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
    connection = _get(name)
    host, port = connection.host or "", f":{connection.port}" if connection.port else ""
    options = _given({"user": connection.login, "password": connection.password}) | connection.extra_dejson
    options = {key: value for key, value in options.items() if key not in _FOR_HOOKS_ALONE}
    if "://" in host:
        return host + port, options
    if not connection.conn_type:
        raise InputError(f"The Airflow connection {name!r} has no type. Set it to the database's, such as postgres.")
    if connection.conn_type in ("sqlite", "duckdb"):
        return f"{connection.conn_type}:///{host}", {}
    return f"{connection.conn_type}://{host}{port}/{connection.schema or ''}", options


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value}


@contextmanager
def mlflow_login(name: str | None) -> Iterator[None]:
    """MLflow's client takes its credentials from the environment alone."""
    variables = {}
    if name is not None:
        connection = _get(name)
        host = connection.host or ""
        server = host if "://" in host else f"{connection.schema or 'http'}://{host}"
        given = {
            "MLFLOW_TRACKING_URI": host and server + (f":{connection.port}" if connection.port else ""),
            "MLFLOW_TRACKING_USERNAME": connection.login,
            "MLFLOW_TRACKING_PASSWORD" if connection.login else "MLFLOW_TRACKING_TOKEN": connection.password,
        }
        variables = _given(given)
    before = {key: os.environ[key] for key in variables if key in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for key in variables:
            del os.environ[key]
        os.environ.update(before)
