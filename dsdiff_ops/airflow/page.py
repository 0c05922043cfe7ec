"""The pages in Airflow's API server, with its logins, its rights on DAGs, and what its database knows of them."""

import re
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import quote, urlencode, urlsplit

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.base_user import BaseUser
from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity, DagDetails
from airflow.api_fastapi.core_api.datamodels.hitl import UpdateHITLDetailPayload
from airflow.api_fastapi.core_api.routes.public.hitl import update_hitl_detail
from airflow.api_fastapi.core_api.security import get_user
from airflow.configuration import conf
from airflow.models import DagModel, DagTag, TaskInstance
from airflow.models.errors import ParseImportError
from airflow.models.hitl import HITLDetail
from airflow.utils.session import create_session
from fastapi import Depends, Request
from sqlalchemy import select

from dsdiff_ops.airflow.approval import ACCEPT, KEEP
from dsdiff_ops.airflow.factory import DESCRIPTIONS, TAG
from dsdiff_ops.errors import DsdiffError, without_secrets
from dsdiff_ops.monitor.questions import Question
from dsdiff_ops.pages import files
from dsdiff_ops.pages.app import make_app
from dsdiff_ops.pages.histories import History
from dsdiff_ops.pages.host import Deployment, Host

_BASE = urlsplit(conf.get("api", "base_url", fallback="") or "")
_PREFIX = _BASE.path.rstrip("/")
_BROKEN = re.compile(r"The monitor file (.+?\.ya?ml)\b.*", re.IGNORECASE)  # as `raise_for_broken_monitors` words it
_ANY_DAG = "*"  # no DAG can have this id, so only a right on all of them covers it
_METHODS: dict[str, Any] = {"read": "GET", "edit": "PUT"}
_WAITING = ("awaiting_input", "deferred", "running")


class AirflowHost(Host):
    """The API server need not reach the monitor files, so the database says what became of them."""

    has_logins = True
    origin = f"{_BASE.scheme}://{_BASE.netloc}" if _BASE.netloc else None
    home_url = f"{_PREFIX}/"

    def __init__(self, user: Annotated[BaseUser, Depends(get_user)]) -> None:
        self._user, self._allowed = user, dict[str, set[str]]()
        self.who = user.get_name()  # under FAB, its id is a number
        self.secret = (conf.get("api", "secret_key") or "").encode()

    def may(self, right: Literal["read", "edit"], dags: frozenset[str]) -> bool:
        if right not in self._allowed:
            manager, method = get_auth_manager(), _METHODS[right]
            self._allowed[right] = manager.get_authorized_dag_ids(user=self._user, method=method)
            is_shared = not conf.getboolean("core", "multi_team", fallback=False)  # else it may have been a team's
            if is_shared and manager.is_authorized_dag(method=method, user=self._user, details=DagDetails(_ANY_DAG)):
                self._allowed[right] = self._allowed[right] | {_ANY_DAG}
        return {one if one in self._dags else _ANY_DAG for one in dags or [_ANY_DAG]} <= self._allowed[right]

    def deployment(self, history: History) -> Deployment:
        declared = history.declared
        dags = history.dags | ({history.name} & self._own_dags)
        if not dags:  # it is run from the command line, perhaps on another machine
            is_reached = declared and declared.file.parent.is_dir()
            return (files.deployment_of if is_reached else files.as_declared)(declared) if declared else Deployment()
        dag_id = history.name if history.name in self._own_dags else history.dag or min(dags)
        deployed = replace(self._of_dag(dag_id, self._error_of(history)), dags=dags)
        zone = declared.timezone if declared and dag_id in self._own_dags else None  # another DAG has its own
        return replace(deployed, zone=zone, approvers=tuple(declared.approvers if declared else ()))

    def newcomers(self, histories: list[History]) -> dict[str, Deployment]:
        names, explained = {one.name for one in histories}, {self._error_of(one) for one in histories}
        found = {name: self._of_dag(name, self._error_of(History(name))) for name in self._own_dags - names}
        explained |= {one.broken for one in found.values()}
        for file, error in self._broken.items():
            if error not in explained:
                found[file.name if file.stem in {*names, *found} else file.stem] = Deployment(broken=error)
        return {name: one for name, one in found.items() if not one.missing}

    def is_waiting(self, question: Question) -> bool:
        return question.task in self._waiting

    def answer(self, question: Question, accepts: bool) -> None:
        dag_id, run_id, task_id = question.task
        details = DagDetails(dag_id, DagModel.get_team_name(dag_id))
        right: dict[str, Any] = {"method": "PUT", "access_entity": DagAccessEntity.HITL_DETAIL, "details": details}
        if not get_auth_manager().is_authorized_dag(user=self._user, **right):
            raise DsdiffError(f"{self.who} may not answer required actions")
        chosen = UpdateHITLDetailPayload(chosen_options=[ACCEPT if accepts else KEEP])
        with create_session() as session:
            update_hitl_detail(dag_id, run_id, task_id, chosen, self._user, session)

    def _of_dag(self, dag_id: str, error: str | None) -> Deployment:
        dag, own = self._dags.get(dag_id), frozenset([dag_id])
        if dag is None:
            return Deployment(own, broken=error, missing=f"Its DAG, {dag_id}, is no longer in Airflow.")
        return Deployment(
            dags=own,
            dag_url=f"{_PREFIX}/dags/{quote(dag_id, safe='')}",
            broken=error or (f"The file of its DAG, {dag_id}, has an import error." if dag.has_import_errors else None),
            missing=f"Its DAG, {dag_id}, is gone from the DAG folder." if dag.is_stale else None,
            paused=dag.is_paused,
            schedule=dag.timetable_summary,
            on_demand=dag.timetable_summary in (None, "None", "@once"),
        )

    def _error_of(self, history: History) -> str | None:
        """A monitor whose DAG is live is not broken, whatever a file of the same name elsewhere is."""
        if (dag := self._dags.get(history.name)) is not None and not dag.is_stale:
            return self._broken.get(history.declared.file) if history.declared else None
        stem = history.declared.file.stem if history.declared else history.name
        return next((error for file, error in self._broken.items() if file.stem == stem), None)

    @cached_property
    def _dags(self) -> dict[str, Any]:
        columns = DagModel.is_paused, DagModel.is_stale, DagModel.has_import_errors, DagModel.timetable_summary
        return {row.dag_id: row for row in _rows(select(DagModel.dag_id, *columns))}

    @cached_property
    def _own_dags(self) -> set[str]:
        """Those that were made from a monitor file. A DAG of the user's may have the tag, but not the description."""
        query = (
            select(DagTag.dag_id)
            .join(DagModel)
            .where(DagTag.name == TAG, DagModel.description.in_(DESCRIPTIONS.values()))
        )
        return {row.dag_id for row in _rows(query)}

    @cached_property
    def _broken(self) -> dict[Path, str]:
        traces = (row.stacktrace or "" for row in _rows(select(ParseImportError.stacktrace)))
        return {Path(one[1]): without_secrets(one[0]) for trace in traces for one in _BROKEN.finditer(trace)}

    @cached_property
    def _waiting(self) -> set[tuple[str, str, str]]:
        tasks = select(TaskInstance.dag_id, TaskInstance.run_id, TaskInstance.task_id).join(HITLDetail)
        return {*map(tuple, _rows(tasks.where(HITLDetail.responded_at.is_(None), TaskInstance.state.in_(_WAITING))))}


def _rows(query: Any) -> list[Any]:
    with create_session() as session:
        return list(session.execute(query))


def _login_url(request: Request) -> str:
    """Airflow leads on to its auth manager's page, and that leads back."""
    here = request.url.path.rpartition("/")[2] + f"?{request.url.query}" * bool(request.url.query)
    return f"{_PREFIX}/api/v2/auth/login?{urlencode({'next': f'{_PREFIX}/dsdiff/{here}'})}"


app = make_app(AirflowHost, _login_url)
