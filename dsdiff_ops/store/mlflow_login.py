"""An Airflow connection as the environment variables that MLflow's client takes its server and its login from."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import SplitResult, urlsplit

from dsdiff_ops.errors import DsdiffError, InputError
from dsdiff_ops.store.connections import airflow_connection

_URI = "MLFLOW_TRACKING_URI"
_LOGIN = ("MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD", "MLFLOW_TRACKING_TOKEN")
_WEB = ("http", "https")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_DATABASES = ("postgres", "mysql", "mssql", "sqlite")
# Databricks' client would prefer these to the connection's token, or refuse to choose.
_OTHER_DATABRICKS_LOGINS = ("CONFIG_PROFILE", "AUTH_TYPE", "CLIENT_ID", "CLIENT_SECRET", "USERNAME", "PASSWORD")


@contextmanager
def mlflow_login(name: str | None) -> Iterator[None]:
    try:
        variables = {} if name is None else _variables(name, airflow_connection(name))
    except DsdiffError as error:
        raise type(error)(f"MLflow was not reached. {error}") from None
    before = {key: os.environ.get(key) for key in variables}
    try:
        _set(variables)
        yield
    finally:
        _set(before)


def _set(variables: Mapping[str, str | None]) -> None:
    for key, value in variables.items():
        if value:
            os.environ[key] = value
        else:
            os.environ.pop(key, None)


def _variables(name: str, connection: Any) -> dict[str, str | None]:
    if connection.conn_type == "databricks":
        return _of_databricks(name, connection)
    if not (uri := _server(name, connection) if connection.host else os.environ.get(_URI)):
        raise InputError(f"The Airflow connection {name!r} has no host, and {_URI} is not set. Give it the server.")
    if not connection.password:
        return {_URI: uri}
    # All three are replaced, as a user name that the environment holds would win over the connection's token.
    login = (connection.login, connection.password, None) if connection.login else (None, None, connection.password)
    return {_URI: uri, **dict(zip(_LOGIN, login, strict=True))}


def _of_databricks(name: str, connection: Any) -> dict[str, str | None]:
    token = connection.extra_dejson.get("token") or (connection.login in (None, "", "token") and connection.password)
    if not (token and connection.host):
        raise InputError(
            f"The Airflow connection {name!r} needs the workspace as its host, and an access token as its password."
        )
    others = dict.fromkeys(f"DATABRICKS_{key}" for key in _OTHER_DATABRICKS_LOGINS)
    return others | {_URI: "databricks", "DATABRICKS_HOST": _server(name, connection), "DATABRICKS_TOKEN": token}


def _server(name: str, connection: Any) -> str:
    host, schema = connection.host.strip(), (connection.schema or "").strip("/ ")
    if host == "databricks":
        return str(host)
    if "://" not in host and connection.conn_type in _DATABASES:
        raise InputError(f"The Airflow connection {name!r} is a database's. Give an MLflow server's, of type HTTP.")
    if host.count(":") > 1 and not {*"/[@"} & {*host}:  # Airflow drops the brackets of an IPv6 address
        host = f"[{host}]"
    try:
        parts = urlsplit(host if "://" in host else f"//{host}")
        if connection.port and parts.port is None:
            parts = parts._replace(netloc=f"{parts.netloc}:{connection.port}")
        if parts.scheme not in ("", *_WEB):
            return parts.geturl() if connection.port else host
        scheme = _scheme(parts, connection, schema.lower())
    except ValueError:
        raise InputError(f"The host of the Airflow connection {name!r} is no address. Give https://HOST.") from None
    # In a connection that was given as a URI, `schema` holds the path.
    path = parts.path.rstrip("/") or (f"/{schema}" if schema and schema.lower() not in _WEB else "")
    return f"{scheme}://{parts.netloc}{path}"


def _scheme(parts: SplitResult, connection: Any, schema: str) -> str:
    """The type HTTP says nothing: it is the one that Airflow's form offers for both schemes."""
    if "https" in (parts.scheme, schema, (connection.conn_type or "").lower()) or parts.port == 443:
        return "https"
    if "http" in (parts.scheme, schema) or parts.port == 80 or parts.hostname in _LOOPBACK:
        return "http"
    has_a_login = (
        connection.password
        or parts.password
        or connection.conn_type == "databricks"
        or any(map(os.environ.get, _LOGIN))
        or os.path.exists(os.path.expanduser("~/.mlflow/credentials"))
    )
    return "https" if has_a_login else "http"
