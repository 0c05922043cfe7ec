"""Look up an Airflow connection, in a task or outside one. Airflow is imported only when one is asked for."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from dsdiff_ops.errors import DsdiffError, InputError, missing_extra


def airflow_connection(name: str) -> Any:
    if getattr(sys.modules.get("airflow.sdk.execution_time.task_runner"), "SUPERVISOR_COMMS", None) is not None:
        return _in_a_task(name)
    if find_spec("airflow") is None:
        raise InputError(missing_extra(f"The Airflow connection {name!r}", "airflow"))
    with logging_kept():
        return _outside_a_task(name)


def apprise_url(name: str) -> str:
    """The URL is kept as the password, which Airflow masks in logs."""
    if not (url := airflow_connection(name).password):
        raise InputError(f"The Airflow connection {name!r} has no password. Put the Apprise URL there.")
    return str(url)


def _in_a_task(name: str) -> Any:
    from airflow.sdk import Connection
    from airflow.sdk.exceptions import AirflowNotFoundException

    try:
        return Connection.get(name)
    except AirflowNotFoundException:
        # No InputError: the API server answers 404 also while its database or its secrets backend is down.
        raise DsdiffError(
            f"Airflow did not hand over the connection {name!r}. Either its secrets backend, database or API server is "
            "down, or the connection is missing or has no type: see Admin > Connections."
        ) from None


def _outside_a_task(name: str) -> Any:
    """Airflow's own lookup would leave its database out here, and pass over a backend that fails."""
    failures, remedy = [], "Add it under Admin > Connections."
    for backend in _backends(name):
        try:
            if connection := backend.get_connection(conn_id=name):
                return connection
        except Exception as error:
            if "no such table: connection" in str(error):
                remedy = "No database of Airflow's is set up here. Set AIRFLOW_HOME as it is for the scheduler."
            else:  # its message can quote the connection
                failures.append(f"{type(backend).__name__}: {type(error).__name__}")
    if failures:
        raise DsdiffError(
            f"The Airflow connection {name!r} could not be read ({', '.join(dict.fromkeys(failures))}). Check that "
            "Airflow's secrets backend and database can be reached from here."
        )
    raise InputError(f"The Airflow connection {name!r} does not exist. {remedy}")


def _backends(name: str) -> list[Any]:
    """In the order that a task meets them: the worker's, and then the API server's."""
    try:
        from airflow.configuration import ensure_secrets_loaded
        from airflow.sdk.execution_time.supervisor import ensure_secrets_backend_loaded

        return [*ensure_secrets_backend_loaded(), *ensure_secrets_loaded()]
    except Exception as error:  # some backends log in as they are made
        raise DsdiffError(
            f"The Airflow connection {name!r} could not be read, as Airflow's secrets backends did not load "
            f"({type(error).__name__}). Try `airflow connections get {name}`."
        ) from None


@contextmanager
def logging_kept() -> Iterator[None]:
    """Importing Airflow sends the whole program's log to stdout, where `--json` prints."""
    handlers, level = list(logging.root.handlers), logging.root.level
    try:
        yield
    finally:
        logging.root.handlers[:] = handlers
        logging.root.setLevel(level)
