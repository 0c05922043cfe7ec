"""The first call: snapshot the sources, settle the columns and write the plan."""

from __future__ import annotations

import tempfile
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from dsdiff_ops.config import Monitor
from dsdiff_ops.engines.base import Engine
from dsdiff_ops.errors import DsdiffError, InputError, NothingDueError, describe
from dsdiff_ops.model import SIDES, UNNAMED, Entry, Redact, Schema, Series, Side, Terms, Trigger, Watch, WatchedModel
from dsdiff_ops.monitor.registry import model_version
from dsdiff_ops.products.models import with_revision_settled
from dsdiff_ops.runner.counting import count_distinct_rows, reopening
from dsdiff_ops.runner.dating import Dating
from dsdiff_ops.runner.labelling import Labelling
from dsdiff_ops.runner.reading import LateDataError, Locate, Reading, Role, own_source
from dsdiff_ops.runner.related import plan_of_tables
from dsdiff_ops.runner.run import Plan, Reference, Run, RunStart, run_uri_for
from dsdiff_ops.store.folder import Folder

if TYPE_CHECKING:
    from dsdiff_ops.data.schema import ResolvedSchema

_UNFINISHED = "It has not finished: it is still going, or it was killed."


def prepare(
    monitor: Monitor,
    run_uri: str | None = None,
    locate: Locate | None = None,
    date_format: str | None = None,
    occasion: Trigger | None = None,
) -> str:
    """Return the run folder's URI. A failure is raised, and also recorded there for `finish` to report.

    `locate` gives a source and its store's credentials; by default the source is the monitor's own.
    `date_format` is for DataFrames, which have no read options.
    """
    run = Run(run_uri or run_uri_for(monitor.name))
    beginning = beginning_of(monitor, occasion or Trigger())
    run.begin(beginning)
    reading = Reading(run, monitor, locate or (lambda *given: (own_source(monitor, *given), {})), date_format)
    dating = Dating(monitor, run.journal(monitor.name), beginning.occasion)
    try:
        _mark_as_started(run, beginning)
        plan = _make_plan(reading, dating)
        _mark_as_started(run, beginning.but(occasion=plan.occasion))
        run.save_plan(plan)
    except Exception as error:
        names = [
            *monitor.with_a_role,
            *monitor.ignore,
            *monitor.kinds,
            *monitor.watched,
            *(name for one in reading.loaded.values() for name in one.frame),
        ]
        failure = monitor.redaction.error(error, names)
        absence = {"late": isinstance(error, LateDataError), "idle": isinstance(error, NothingDueError)}
        run.begin(beginning.but(failure=failure, occasion=dating.trigger, **absence))
        if isinstance(error, DsdiffError):
            error.args = (failure,)
        raise
    return run.folder.uri


def beginning_of(monitor: Monitor, trigger: Trigger) -> RunStart:
    known = {"monitor": monitor.name, "is_gate": monitor.gate is not None, "redact": monitor.redaction}
    return RunStart(at=datetime.now(UTC), occasion=trigger.but(zone=monitor.timezone), **known)


def _mark_as_started(run: Run, beginning: RunStart) -> None:
    if beginning.monitor != UNNAMED:
        run.journal(beginning.monitor).begin(beginning.entry(run.identity, lead=_UNFINISHED))


def _make_plan(reading: Reading, dating: Dating) -> Plan:
    if reading.monitor.tables:
        return plan_of_tables(reading, lambda own: _make_plan(own, replace(dating, monitor=own.monitor)))
    reference, interval = reading.read_sides(dating)
    labelling, earlier = Labelling.of(reading), dating.earlier(interval)
    plan = plan_of(reading, dating, reference, labelling).but(occasion=dating.trigger.but(interval=interval))
    if series := dating.series(reading.run.context(plan), interval, not reference.absent):
        plan = plan.but(
            series=(series := with_reference(series, reference, plan.datasets["reference"].digest, earlier))
        )
        if labelling and reading.monitor.has_a_model:
            plan = plan.but(earlier=labelling.earlier(earlier, interval, series, plan.datasets["reference"]))
    plan = with_remark(plan, labelling)
    count_distinct_rows(reading.run, plan, reopening(reading.monitor, reading.locate))
    return plan


def with_remark(plan: Plan, labelling: Labelling | None) -> Plan:
    """On the labels, once all have been looked up."""
    if labelling is None or (remark := labelling.caveat) is None:
        return plan
    return plan.but(
        notes=[*plan.notes, remark], watch=plan.watch.but(model=plan.watch.model.but(remark=labelling.remark))
    )


def with_reference(series: Series, reference: Reference, digest: str, earlier: list[Entry]) -> Series:
    """What earlier runs have measured of the reference is not measured again."""
    measured = {one.digest for one in earlier if one.memory and one.memory.window and one.memory.time == series.time}
    last = next((one.memory for one in reversed(earlier) if one.memory and one.reference == reference.own), None)
    is_known = last and last.time == series.time and (reference.runs or last.start == digest)
    return series.but(
        cuts_reference=not (reference.runs and (not series.time or {*reference.runs} <= measured))
        and not (reference.is_start and is_known and last and last.past),
        past=last.past if last and is_known else None,
        start=digest if reference.is_start else None,
        follows_history=reference.is_start or bool(reference.runs and reference.past and reference.past.rolling),
    )


def plan_of(reading: Reading, dating: Dating, reference: Reference, labelling: Labelling | None) -> Plan:
    """For sources that have been read."""
    from dsdiff_ops.data.snapshots import take_snapshot

    monitor = reading.monitor
    steps = {name: step.with_files_read(monitor.folder) for name, step in monitor.steps().items()}
    resolved, held = _resolve(reading, dating, "current", labelling), None
    if monitor.holdout:
        reading.read("holdout", monitor.holdout)
        held = _resolve(reading, dating, "holdout")
    roles: list[Role] = [role for role in (*SIDES, "holdout") if role in reading.loaded]
    engines, policy = [name for name, step in steps.items() if isinstance(step, Engine)], monitor.policy
    redact, notes = _redaction(monitor.redaction, resolved, reading.is_one_of_several)
    notes += [f"The {policy.terms.of(role)} source: {note}" for role in roles for note in reading.loaded[role].notes]
    datasets = {role: take_snapshot(reading.run.home, reading.loaded[role], reading.origins[role]) for role in roles}
    watched, schema = _watched_model(reading, labelling), resolved.schema.but(model=monitor.model)
    if labelling:
        datasets = {role: labelling.beside(one, reading.loaded[role].frame) for role, one in datasets.items()}
        # Only a sample's labels are looked up, so the target cannot be counted where the rows are.
        schema = schema.but(fully_labelled=False) if any(one.sampled for one in datasets.values()) else schema
    plan = Plan(
        monitor=monitor.name,
        seed=monitor.seed,
        engines=engines,
        asked_for=[
            name for name in steps if (monitor.engines is not None and name in engines) or name in monitor.settings
        ],
        settings={name: with_revision_settled(step, schema).model_dump(mode="json") for name, step in steps.items()},
        datasets=datasets,
        columns=schema,
        breaks=policy.breaks(resolved.breaks, resolved.schema),
        notes=notes + resolved.notes + dating.notes,
        gate=monitor.gate and monitor.gate.for_columns(schema),
        redact=redact,
        watch=_watch(monitor, schema).but(model=watched),
        reference=reference,
        describes_on_findings=monitor.describe == "on_findings",
    )
    if held:
        from dsdiff_ops.synthetic.holdout import holdout_schema, refuse_overlap, refuse_shared_people

        plan = plan.but(holdout_columns=holdout_schema(plan.columns, held, plan.datasets["holdout"]))
        context = reading.run.context(plan)
        refuse_overlap(context.holdout or context)
        if not reading.is_one_of_several:  # shared people would overlap in their own table
            refuse_shared_people(context.holdout or context)
    return plan


def _watch(monitor: Monitor, schema: Schema) -> Watch:
    from dsdiff_ops.data.watching import resolve_watch

    return resolve_watch(schema, monitor.by, monitor.watch, monitor.limits)


def _watched_model(reading: Reading, labelling: Labelling | None) -> WatchedModel:
    monitor = reading.monitor
    is_trained = bool(getattr(monitor.reference, "model", None))
    watched = WatchedModel(metrics=monitor.metrics, positive=monitor.positive, is_trained_on_reference=is_trained)
    if labelling:
        watched = watched.but(waits_for_labels=True, delay=labelling.labels.delay_seconds, problem=labelling.problem)
    try:
        return watched.but(version=monitor.model and model_version(monitor.model, monitor.folder, reading.run.home))
    except DsdiffError as error:
        return watched.but(problem=describe(error))


def _resolve(reading: Reading, dating: Dating, role: Role, labelling: Labelling | None = None) -> ResolvedSchema:
    from dsdiff_ops.data.content import choose_content
    from dsdiff_ops.data.schema import ColumnOptions, resolve_schema
    from dsdiff_ops.sources.media.reading import aligned

    monitor = reading.monitor
    roles: dict[Side, Role] = {"reference": "reference", "current": role}
    formats = {side: reading.date_formats[own] for side, own in roles.items()}
    terms = Terms(*map(monitor.policy.terms.of, roles.values()))
    loaded = aligned(reading.loaded["reference"], reading.loaded[role], terms)
    reading.loaded[role] = loaded["current"]
    given = ({"time": dating.column} if dating.column else {}) | monitor.roles
    kinds = monitor.kinds
    if labelling:
        loaded = {side: labelling.joined(one) for side, one in loaded.items()}
        given |= {"target": labelling.target} if labelling.target else {}
        kinds = labelling.kinds_of_keys(loaded["reference"], [*given.values()]) | kinds
    taken = [*given.values(), *monitor.chances.values(), *monitor.ignore, *(monitor.by or ())]
    content = choose_content(loaded, monitor.modality, monitor.column, taken, terms)
    finds = "time" in given and monitor.by is None and monitor.policy.remembers
    options = ColumnOptions(
        given,
        monitor.ignore,
        kinds,
        formats,
        *content,
        terms,
        monitor.watched,
        finds,
        monitor.chances,
        monitor.redaction,
        monitor.gate is not None,
        reading.is_one_of_several,
    )
    return resolve_schema(loaded, {side: reading.origins[own] for side, own in roles.items()}, options)


def _redaction(redact: Redact, resolved: ResolvedSchema, is_one_of_several: bool = False) -> tuple[Redact, list[str]]:
    """With the columns that look personal, and a note on those."""
    from dsdiff_ops.data.schema import find_column
    from dsdiff_ops.sources.types import clean_name, match_names

    def spelled(names: list[str]) -> list[str]:  # a misspelled name must not leave its column in the open
        if is_one_of_several:
            return [*match_names(map(clean_name, names), resolved.schema.columns).values()]
        return [find_column(name, [*resolved.schema.columns], "`redact`", "the data") for name in names]

    named = spelled(redact.columns)
    named += [name for struct in named for name in resolved.schema.fields(struct)]
    shown = resolved.personal if redact.show is True else spelled(redact.show or [])
    shown = shown + [name for struct in shown for name in resolved.schema.fields(struct)]
    personal = [name for name in resolved.personal if name not in named + shown]
    notes = [
        f"The values of {name} look personal, and are withheld. `redact.show` would show them." for name in personal
    ]
    return redact.but(columns=named + personal, show=redact.show is True or shown), notes


def check_sources(monitor: Monitor) -> Schema:
    """Do what `prepare` would with the sources and the column names, and start no run."""
    reading = Reading(Run(run_uri_for(monitor.name)), monitor, lambda *given: (own_source(monitor, *given), {}))
    dating = Dating(monitor, reading.run.journal(monitor.name), Trigger(zone=monitor.timezone))
    if monitor.tables:
        with tempfile.TemporaryDirectory() as home:  # for the snapshots
            return _make_plan(replace(reading, run=Run.within(Folder.at(home), reading.run.identity)), dating).columns
    reading.read_sides(dating)
    labelling = Labelling.of(reading)
    if problem := _watched_model(reading, labelling).problem:
        raise InputError(problem)
    _redaction(monitor.redaction, resolved := _resolve(reading, dating, "current", labelling))
    _watch(monitor, resolved.schema)
    if monitor.gate:
        monitor.gate.for_columns(resolved.schema)
    if monitor.holdout:
        reading.read("holdout", monitor.holdout)
        _resolve(reading, dating, "holdout")
    return resolved.schema
