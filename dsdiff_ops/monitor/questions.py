"""What an approval task has asked. The record lies in the history until the task has its answer."""

from collections.abc import Sequence
from datetime import datetime

from dsdiff_ops.model import Data, Decision, Interval
from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.store.folder import digest_of

QUESTIONS = "questions"


class Question(Data):
    run: str
    interval: Interval
    asked: datetime
    until: datetime
    approvers: list[str] = []
    task: tuple[str, str, str]  # the ids of the DAG, its run and the task
    relayed: str | None = None  # the decision that a page gave the task as its answer

    def post(self, journal: Journal) -> None:
        (journal.folder / QUESTIONS).write_record(_name(self.run), self.model_dump(mode="json"))

    def is_accepted_by(self, decision: Decision) -> bool:
        return decision.action == "accept" and decision.run == self.run

    def settled_by(self, standing: Sequence[Decision]) -> Decision | None:
        """Once later data is the reference, there is no point in asking about this."""
        since = [one for one in reversed(standing) if one.at >= self.asked]
        own = (one for one in since if one.action in ("accept", "keep") and one.run == self.run)
        later = (one for one in since if one.action == "accept" and one.interval.order >= self.interval.order)
        return next(own, None) or next(later, None)


def question_of(journal: Journal, run: str) -> Question | None:
    return (journal.folder / QUESTIONS).read_as(_name(run), Question)


def retract(journal: Journal, run: str) -> None:
    (journal.folder / QUESTIONS).remove(_name(run))


def _name(run: str) -> str:
    return f"{digest_of(run)}.json"
