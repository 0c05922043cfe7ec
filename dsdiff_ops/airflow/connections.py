"""Secrets from Airflow connections. They are read inside a task, and stored nowhere."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from airflow.sdk import Connection
from airflow.sdk.exceptions import AirflowNotFoundException

from dsdiff_ops.errors import InputError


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
    login, password = ("key", "secret") if uri.startswith("s3") else ("username", "password")
    given = {login: connection.login, password: connection.password}
    return {key: value for key, value in given.items() if value} | connection.extra_dejson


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
        variables = {key: value for key, value in given.items() if value}
    before = {key: os.environ[key] for key in variables if key in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for key in variables:
            del os.environ[key]
        os.environ.update(before)
