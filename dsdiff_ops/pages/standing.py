"""Why a monitor is not green, and what to do about it. A monitor with no concern is healthy."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Literal, get_args

from dsdiff_ops.model import Entry, Severity
from dsdiff_ops.monitor.cadence import Cadence
from dsdiff_ops.monitor.questions import Question
from dsdiff_ops.pages.histories import History
from dsdiff_ops.pages.host import Deployment
from dsdiff_ops.pages.wording import OUTCOMES, ago, counted, moment
from dsdiff_ops.publish.outbox import Pending
from dsdiff_ops.runner.status import OpenIncident

Group = Literal["attention", "watched", "healthy"]
Tone = Literal["bad", "warn", "calm", "good"]
# In the order in which they need a person.
_KINDS: dict[str, tuple[str, Tone]] = {
    "approval": ("Approval waiting", "bad"),
    "drift": ("Drift", "bad"),
    "fail": ("Gate failed", "bad"),
    "broken": ("Broken file", "bad"),
    "failed": (OUTCOMES["failed"], "bad"),
    "late": (OUTCOMES["late"], "warn"),
    "stuck": (OUTCOMES["unfinished"], "warn"),
    "overdue": ("Overdue", "warn"),
    "alerts": ("Alerts not sent", "warn"),
    "damage": ("Damaged records", "warn"),
    "mlflow": ("Not in MLflow", "warn"),
    "inconclusive": (OUTCOMES["inconclusive"], "warn"),
    "paused": ("Paused", "warn"),
    "deleted": ("Deleted", "warn"),
    "acknowledged": ("Acknowledged", "calm"),
    "muted": ("Muted", "calm"),
    "accepted": ("Accepted", "calm"),
    "learning": ("Learning", "calm"),
    "new": ("No run yet", "calm"),
}


@dataclass(frozen=True)
class Concern:
    kind: str
    why: str
    remedy: str = ""

    @property
    def title(self) -> str:
        return _KINDS[self.kind][0]

    @property
    def tone(self) -> Tone:
        return _KINDS[self.kind][1]

    @property
    def rank(self) -> int:
        return [*_KINDS].index(self.kind)

    @property
    def is_of_incidents(self) -> bool:
        return self.kind in ("drift", "acknowledged", "muted", "accepted")


@dataclass(frozen=True)
class Standing:
    """One monitor at one moment."""

    history: History
    deployment: Deployment
    now: datetime
    waiting: list[Question]
    unsent: list[Pending]

    @cached_property
    def concerns(self) -> list[Concern]:
        found = [*self._of_incidents(), *self._of_the_last_run(), *self._of_running(), *self._of_records()]
        return sorted(found, key=lambda one: one.rank)

    @cached_property
    def incidents(self) -> list[OpenIncident]:
        """Those that nobody has answered come first, and then the gravest."""
        return sorted(self.history.status.open, key=lambda one: (one.is_handled(self.now), -_level(one)))

    @property
    def title(self) -> str:
        latest = self.history.status.latest
        return self.concerns[0].title if self.concerns or latest is None else OUTCOMES[latest.outcome]

    @property
    def tone(self) -> Tone:
        return self.concerns[0].tone if self.concerns else "good"

    @property
    def group(self) -> Group:
        return "healthy" if self.tone == "good" else "watched" if self.tone == "calm" else "attention"

    @property
    def order(self) -> tuple[int, int, str]:
        gravest = _level(self.incidents[0]) if self.incidents else -1
        return self.concerns[0].rank if self.concerns else len(_KINDS), -gravest, self.history.name.casefold()

    @cached_property
    def running(self) -> Entry | None:
        return next((one for one in self.history.unfinished if not self._is_stuck(one)), None)

    @cached_property
    def due(self) -> datetime | None:
        """When the next run should have ended."""
        cadence, deployed = self.history.status.cadence, self.deployment
        if cadence is None or deployed.on_demand or deployed.missing:
            return None
        by_schedule = None
        if deployed.schedule and deployed.zone:
            by_schedule = cadence.due_by_schedule(deployed.schedule, deployed.zone, bool(self.history.dags))
        return by_schedule or cadence.due_by_habit()

    def _is_stuck(self, run: Entry) -> bool:
        cadence = self.history.status.cadence or Cadence(began=run.started)
        return self.now - run.started > cadence.patience

    def _of_incidents(self) -> Iterator[Concern]:
        if self.waiting:
            dates = ", ".join(one.interval.label for one in self.waiting)
            yield Concern("approval", f"Airflow asks whether the data of {dates} is the new normal.")
        if not self.incidents:
            return
        first, still_open = self.incidents[0], counted(len(self.incidents), "incident is", "incidents are")
        kind = "accepted" if first.accepted else "muted" if first.is_muted(self.now) else "acknowledged"
        yield Concern(kind if first.is_handled(self.now) else "drift", f"{still_open} open.")

    def _of_the_last_run(self) -> Iterator[Concern]:
        if (latest := self.history.status.latest) is None:
            if self.running:
                yield Concern("new", f"Its first run began {ago(self.running.started, self.now)}.")
            elif not (self.deployment.broken or self.history.damage or self.history.unfinished):
                was_withdrawn = bool(self.history.status.cadence)
                yield Concern("new", "Every run was withdrawn." if was_withdrawn else "Its first run will show here.")
            return
        again = "clear the run in Airflow" if self.history.dags else "run it again"
        remedies = {
            "failed": f"Fix that, and {again}.",
            "late": f"Check the upstream load. When it has finished, {again}.",
            "fail": "The report has a remedy for each finding.",
            "inconclusive": "Nothing was ruled out.",
        }
        if latest.outcome == "inconclusive" and (latest.learning or latest.accepted):
            yield Concern("learning", latest.lead)
        elif latest.outcome in remedies:
            yield Concern(latest.outcome, latest.lead, remedies[latest.outcome])
        elif latest.outcome == "drift" and not self.incidents:
            yield Concern("accepted" if latest.accepted else "drift", latest.lead)

    def _of_running(self) -> Iterator[Concern]:
        deployed, cadence, in_airflow = self.deployment, self.history.status.cadence, bool(self.deployment.dag_url)
        if deployed.broken:
            yield Concern("broken", deployed.broken, "It cannot run until that is corrected.")
        elif deployed.missing:
            remedy = "Restore it. To retire the monitor, move its folder out of history/ in DSDIFF_HOME."
            yield Concern("deleted", deployed.missing, remedy)
        elif deployed.paused:
            yield Concern("paused", "Its DAG is paused, so no new data is checked.", "Unpause it in Airflow.")
        if stuck := [one for one in self.history.unfinished if self._is_stuck(one)]:
            began = ago(max(one.started for one in stuck), self.now)
            remedy = "See its tasks in Airflow." if in_airflow else "See its log, and run it again."
            yield Concern("stuck", f"A run began {began} and has not ended. It may have been killed.", remedy)
        elif cadence and self.due and self.due < self.now and not (self.running or deployed.broken):
            why = f"A run should have ended by {moment(self.due)}. The last began {ago(cadence.began, self.now)}."
            starter = "Airflow's scheduler" if self.history.dags else "cron, or whatever starts it"
            yield Concern("overdue", why, "" if deployed.paused else f"Check {starter}.")

    def _of_records(self) -> Iterator[Concern]:
        publish = f"run `dsdiff publish {shlex.quote(self.history.name)}`."
        if runs := sum(one.to == "alerts" for one in self.unsent):
            why = f"The alerts of {counted(runs, 'run', 'runs')} have not reached every channel."
            yield Concern("alerts", why, f"Check the channels, then {publish}")
        if runs := sum(one.to == "mlflow" for one in self.unsent):
            why = f"{counted(runs, 'run is', 'runs are')} waiting to be logged to MLflow."
            yield Concern("mlflow", why, f"When MLflow is back, {publish}")
        if damage := self.history.damage:
            more = f" So {'is' if len(damage) == 2 else 'are'} {len(damage) - 1:,} more." * (len(damage) > 1)
            why = f"{damage[0]} is damaged, or of a later release.{more}"
            yield Concern("damage", why, "What is shown leaves that out. Restore or remove it, or upgrade dsdiff_ops.")


def _level(incident: OpenIncident) -> int:
    return get_args(Severity).index(incident.severity)
