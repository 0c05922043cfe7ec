"""What the pages ask of the server that shows them: who is looking, what they may do, and how monitors are run."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

from dsdiff_ops.monitor.questions import Question
from dsdiff_ops.pages.histories import History


class RefusalError(Exception):
    """It is shown as a page with this sentence."""

    def __init__(self, status: int, sentence: str) -> None:
        super().__init__(sentence)
        self.status = status


@dataclass(frozen=True)
class Deployment:
    """How a monitor is set up now, which its history cannot tell."""

    dags: frozenset[str] = frozenset()  # those whose rights decide; none stands for the rights on every DAG
    dag_url: str | None = None
    broken: str | None = None  # why its file cannot be loaded
    missing: str | None = None  # which file or DAG has gone
    paused: bool = False
    schedule: str | None = None
    zone: str | None = None
    on_demand: bool = False  # no run is ever due
    approvers: tuple[str, ...] = ()


class Host(ABC):
    """There is one for each request."""

    who: str
    secret: bytes  # signs the forms
    has_logins = False  # without them there is one user, who can do anything on the command line
    origin: str | None = None  # where people reach it, if a proxy hides that
    home_url: str | None = None  # Airflow's own pages

    @abstractmethod
    def may(self, right: Literal["read", "edit"], dags: frozenset[str]) -> bool: ...

    @abstractmethod
    def deployment(self, history: History) -> Deployment: ...

    @abstractmethod
    def newcomers(self, histories: list[History]) -> dict[str, Deployment]:
        """By name, the monitors that are set up and have no history."""

    def is_waiting(self, question: Question) -> bool:
        """Whether its task still waits, as far as this server can tell."""
        return True

    def answer(self, question: Question, accepts: bool) -> None:  # noqa: B027
        """End the task's wait. Where that cannot be done, the task finds the decision when it wakes."""
