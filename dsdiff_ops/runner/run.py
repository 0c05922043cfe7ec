"""A run folder and the records in it."""

import uuid
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from dsdiff_ops.config import build_steps, policy_of
from dsdiff_ops.errors import DamagedRecordError, DsdiffError, InputError, without_secrets
from dsdiff_ops.model import (
    NO_REDACTION,
    SIDES,
    UNFINISHED,
    UNNAMED,
    Data,
    Dataset,
    DynamicReference,
    Entry,
    Finding,
    Keys,
    Redact,
    Report,
    Result,
    Schema,
    Series,
    Side,
    StepStatus,
    Trigger,
    Watch,
)
from dsdiff_ops.model.base import FROM_JSON, optional
from dsdiff_ops.model.related import parents_first
from dsdiff_ops.model.series import EarlierData
from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.policy import Policy
from dsdiff_ops.products.base import Context, Step
from dsdiff_ops.runner.records import ARCHIVE, Records
from dsdiff_ops.store.folder import Folder, digest_of
from dsdiff_ops.store.home import create, default_home, home_of, run_folder
from dsdiff_ops.synthetic.rules import GateRules

REPORT_FILES = ("report.html", "report.json", "summary.md")
_SCRATCH = "scratch"


class Reference(Data):
    words: str = ""
    own: str | None = None  # what the monitor itself names; an accepted snapshot stands in for that alone
    past: DynamicReference | None = None
    runs: list[str] = []  # the snapshots of the earlier runs that it is made of
    is_start: bool = False  # it is the past of a `source`
    absent: bool = False  # the history has none to offer yet, so the run only records its data


class RunStart(Data):
    """What is known of a run before its sources are read, and why they could not be."""

    monitor: str
    at: datetime | None = None
    occasion: Trigger = Trigger()
    is_gate: bool = False
    failure: str | None = None
    late: bool = False
    idle: bool = False  # no rows came, and none were due
    redact: Redact | None = None

    def entry(self, run: str, **fields: Any) -> Entry:
        """Without a verdict, the run has not finished."""
        trigger, now = self.occasion, datetime.now(UTC)
        known = {"monitor": self.monitor, "run": run, "at": now, "began": self.at or now, "verdict": UNFINISHED}
        known |= {"interval": trigger.interval_or_moment, "backfill": trigger.backfill, "dag_id": trigger.dag_id}
        return Entry(**known | fields)


class Plan(Data):
    """Everything that `prepare` resolved. It holds no secret, and names no file that a step must read."""

    monitor: str
    seed: int
    engines: list[str]
    asked_for: list[str]  # the engines that the user named or configured
    settings: dict[str, dict[str, Any]]
    datasets: dict[str, Dataset]  # the two sides, and a gate's holdout
    columns: Schema
    breaks: list[Finding]
    notes: list[str]
    gate: GateRules | None = None
    holdout_columns: Schema | None = None
    keys: Keys | None = optional()  # in a gate over related tables
    related: list["Plan"] = optional([])
    redact: Redact = NO_REDACTION
    occasion: Trigger = Trigger()
    reference: Reference = Reference()
    series: Series | None = None
    watch: Watch = Watch()
    earlier: list[EarlierData] = []
    describes_on_findings: bool = optional(False)
    fingerprint: str = ""  # the digest of the rest, as it was stored

    @property
    def policy(self) -> Policy:
        return policy_of(self.gate is not None)

    @property
    def all_datasets(self) -> dict[str, Dataset]:
        named = ((plan.keys.name, plan.datasets) for plan in self.related if plan.keys)
        return self.datasets | {f"{table}.{role}": one for table, own in named for role, one in own.items()}

    @property
    def snapshots(self) -> set[str]:
        datasets = [*self.all_datasets.values(), *(one.dataset for one in self.earlier)]
        return {digest for one in datasets for digest in (one.digest, one.labels) if digest}

    @property
    def passing_sides(self) -> list[Side]:
        """Those that the monitor's next run will not have."""
        if self.monitor == UNNAMED or self.gate is not None:
            return []
        return [*SIDES] if self.reference.runs and self.reference.past and self.reference.past.rolling else ["current"]

    def without_values(self) -> "Plan":
        columns = {name: column.but(aliases={}) for name, column in self.columns.columns.items()}
        related = [one.without_values() for one in self.related]
        return self.but(
            columns=self.columns.but(columns=columns), holdout_columns=None, breaks=[], notes=[], related=related
        )

    def steps(self) -> dict[str, Step]:
        return build_steps(self.engines, self.settings)


class StepRecord(Data):
    plan: str  # a record made under an earlier plan of the same run no longer counts
    state: StepStatus
    retryable: bool = True
    result: Result = Result()
    marks_values: bool = False


def run_uri_for(monitor: str, run_id: str | None = None) -> str:
    run_id = run_id or f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:6]}"
    return run_folder(default_home(), monitor, run_id).uri


class Run:
    def __init__(self, uri: str) -> None:
        self.folder = Folder.at(uri)
        self.home, self._records = home_of(self.folder), Records(self.folder)

    @classmethod
    def within(cls, home: Folder, identity: str) -> "Run":
        return cls((home / "runs" / identity).uri)

    @property
    def identity(self) -> str:
        """The same wherever the home is mounted."""
        return self.folder.path.removeprefix(f"{self.home.path}/runs/")

    def begin(self, beginning: RunStart) -> None:
        """Set aside what an earlier attempt concluded, so that a failed attempt cannot pass for it."""
        create(self.home)
        with suppress(DamagedRecordError):
            self.beginning()  # refuses the folder of a later release, before anything in it is touched
        self.set_report_aside()
        self._records.drop_if_damaged()
        self.folder.remove("plan.json")
        self.folder.write_record("run.json", beginning.model_dump(mode="json"))

    def set_report_aside(self) -> None:
        """The history keeps the earlier attempt, and so its report must stay to be seen."""
        with suppress(DamagedRecordError):
            if self.folder.has("outcome.json") and (entry := self.entry()).monitor != UNNAMED:
                aside = Run.within(self.home, entry.but(run=self.identity).attempt).folder
                for name in filter(
                    self.folder.has, ("run.json", "plan.json", "mlflow.json", *REPORT_FILES, ARCHIVE, "outcome.json")
                ):
                    aside.write(name, self.folder.read(name))
        for name in ("outcome.json", *REPORT_FILES):
            self.folder.remove(name)

    def beginning(self) -> RunStart | None:
        return self.folder.read_as("run.json", RunStart)

    def journal(self, monitor: str) -> Journal:
        """A run without a name has a history of its own, of just itself."""
        return Journal(self.folder) if monitor == UNNAMED else Journal.of(self.home, monitor)

    def save_plan(self, plan: Plan) -> None:
        record = plan.model_dump(mode="json")
        self.folder.write_record("plan.json", record | {"fingerprint": digest_of(record)})

    def find_plan(self) -> Plan | None:
        return self.folder.read_as("plan.json", Plan)

    def plan(self) -> Plan:
        if (plan := self.find_plan()) is None:
            if (beginning := self.beginning()) and beginning.failure:
                raise InputError(f"There is nothing to work on, as `prepare` failed. {beginning.failure}")
            raise InputError(
                f"{without_secrets(self.folder.uri)} is not a prepared run folder. Give the URI from `prepare`."
            )
        return plan

    def forget_step(self, name: str) -> None:
        self._records.forget_step(name)

    def save_step(self, name: str, record: StepRecord) -> None:
        self._records.save_step(name, record.model_dump(mode="json"))

    def step(self, name: str, plan: Plan) -> StepRecord | None:
        record = self._records.step(name)
        if not record or record["plan"] != plan.fingerprint:
            return None
        return StepRecord.model_validate(record, context=FROM_JSON)

    def save_report(self, report: Report, entry: Entry) -> None:
        self._records.archive(report.model_dump(mode="json"))
        self.folder.write_record("outcome.json", {"entry": entry.model_dump(mode="json")})

    def report(self) -> Report:
        stored = self._outcome().get("report") or self._records.report()  # format 1 has no archive
        return Report.model_validate(stored | {"run_uri": self.folder.uri}, context=FROM_JSON)

    def entry(self) -> Entry:
        return Entry.model_validate(self._outcome()["entry"])

    def is_accepted(self) -> bool:
        """Whether a person made its data the reference."""
        entry = self.entry()
        return self.journal(entry.monitor).acceptance_of(entry) is not None

    def _outcome(self) -> dict[str, Any]:
        if (record := self.folder.read_record("outcome.json")) is None:
            raise DsdiffError(f"The run {self.identity} has no report. Run its `finish` step.")
        return record

    def take_report_of(self, other: "Run") -> None:
        """With what publishing needs. The steps' records, the history and the plan hold values that a report masks."""
        create(self.home)
        for name in filter(other.folder.has, ("run.json", *REPORT_FILES)):
            self.folder.write(name, other.folder.read(name))
        for name in (name for name in (other.folder / "steps").names() if name.endswith(".log")):
            (self.folder / "steps").write(name, (other.folder / "steps").read(name))
        if plan := other.find_plan():
            self.save_plan(plan.without_values())
        if other.folder.has("outcome.json"):
            entry = other.entry()
            shown = [one.but(finding=one.masked or one.finding, masked=None) for one in entry.sightings]
            self.journal(entry.monitor).record(entry := entry.but(sightings=shown, memory=None))
            self.save_report(other.report(), entry)

    def check_can_finish_again(self, plan: Plan | None) -> None:
        """Before a sound report is set aside for one that would only say that its steps are gone."""
        try:
            is_archived = self.folder.has("outcome.json") and "report" not in self._outcome()
        except DamagedRecordError:  # which `finish` writes anew
            return
        if is_archived:
            from dsdiff_ops.data.snapshots import manifest_of

            self._records.report()
            for dataset in plan.datasets.values() if plan else ():
                manifest_of(self.home, dataset.digest)

    def context(self, plan: Plan) -> Context:
        context = _context(self.home, plan.but(series=None, fingerprint="").model_dump_json())
        return replace(context, series=plan.series, scratch=dict.fromkeys(plan.passing_sides, self.folder / _SCRATCH))

    def clear_scratch(self) -> None:
        with suppress(OSError):  # `prune` takes what is left
            self.folder.fs.rm((self.folder / _SCRATCH).path, recursive=True)

    @staticmethod
    def release_tables() -> None:
        _context.cache_clear()


@lru_cache(maxsize=1)
def _context(home: Folder, saved_plan: str) -> Context:
    """Steps that run in one process share the tables, and so read each snapshot once."""
    first = Plan.model_validate_json(saved_plan)
    if first.keys is None or first.gate is None:
        return _of_one_table(home, first)
    plans = {plan.keys.name: (plan, plan.keys) for plan in (first, *first.related) if plan.keys}
    contexts: dict[str, Context] = {}
    for name in parents_first({name: keys.references for name, (_, keys) in plans.items()}):
        plan, keys = plans[name]
        own = _of_one_table(home, plan.but(gate=plan.gate and plan.gate.but(alpha=first.gate.alpha / len(plans))))
        parents = {column: contexts[parent] for column, parent in keys.references.items() if parent != name}
        held = {column: parent.holdout for column, parent in parents.items() if parent.holdout}
        contexts[name] = replace(
            own, keys=keys, parents=parents, holdout=own.holdout and replace(own.holdout, keys=keys, parents=held)
        )
    return replace(contexts[first.keys.name], related=[contexts[name] for name in [*plans][1:]])


def _of_one_table(home: Folder, plan: Plan) -> Context:
    from dsdiff_ops.data.window import Window

    tables = {side: Window(home, plan.datasets[side], plan.columns, side) for side in SIDES}
    context = Context(plan.monitor, plan.columns, plan.seed, tables, plan.steps(), home, plan.gate, plan.policy.terms)
    side: Side = "reference" if plan.reference.runs else "current"  # whose spelling the past is likely to have
    earlier = [(one, Window(home, one.dataset, plan.columns, side)) for one in plan.earlier]
    context = replace(context, watch=plan.watch, earlier=earlier)
    if (schema := plan.holdout_columns) is None:
        return context
    held: dict[Side, Window] = {
        "reference": tables["reference"],
        "current": Window(home, plan.datasets["holdout"], schema, "current"),
    }
    return replace(context, holdout=replace(context, schema=schema, tables=held))
