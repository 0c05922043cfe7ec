"""The first call: snapshot the sources, settle the columns and write the plan."""

from __future__ import annotations

from typing import TYPE_CHECKING

from dsdiff_ops.config import Monitor
from dsdiff_ops.engines.base import Engine
from dsdiff_ops.errors import DsdiffError
from dsdiff_ops.model import SIDES, Redact, Schema, Side, Terms, Trigger
from dsdiff_ops.runner.counting import count_distinct_rows, reopening
from dsdiff_ops.runner.reading import LateDataError, Locate, Reading, Role, own_source
from dsdiff_ops.runner.run import Plan, Run, RunStart, run_uri_for

if TYPE_CHECKING:
    from dsdiff_ops.data.schema import ResolvedSchema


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
    beginning = RunStart(
        monitor=monitor.name, occasion=occasion or Trigger(), is_gate=monitor.gate is not None, redact=monitor.redaction
    )
    run.begin(beginning)
    reading = Reading(run, monitor, locate or (lambda *given: (own_source(monitor, *given), {})), date_format)
    try:
        run.save_plan(_make_plan(reading, beginning.occasion))
    except Exception as error:
        names = [
            *monitor.roles.values(),
            *monitor.ignore,
            *monitor.kinds,
            *(name for one in reading.loaded.values() for name in one.frame),
        ]
        failure = monitor.redaction.error(error, names)
        run.begin(beginning.but(failure=failure, late=isinstance(error, LateDataError)))
        if isinstance(error, DsdiffError):
            error.args = (failure,)
        raise
    return run.folder.uri


def _make_plan(reading: Reading, occasion: Trigger) -> Plan:
    from dsdiff_ops.data.snapshots import take_snapshot

    monitor = reading.monitor
    steps = {name: step.with_files_read(monitor.folder) for name, step in monitor.steps().items()}
    reference, interval = reading.read_sides(occasion.interval)
    resolved, held = _resolve(reading, "current"), None
    if monitor.holdout:
        reading.read("holdout", monitor.holdout)
        held = _resolve(reading, "holdout")
    roles: list[Role] = [role for role in (*SIDES, "holdout") if role in reading.loaded]
    engines, policy = [name for name, step in steps.items() if isinstance(step, Engine)], monitor.policy
    redact, notes = _redaction(monitor.redaction, resolved)
    notes += [f"The {policy.terms.of(role)} source: {note}" for role in roles for note in reading.loaded[role].notes]
    plan = Plan(
        monitor=monitor.name,
        seed=monitor.seed,
        engines=engines,
        asked_for=[
            name for name in steps if (monitor.engines is not None and name in engines) or name in monitor.settings
        ],
        settings={name: step.model_dump(mode="json") for name, step in steps.items()},
        datasets={role: take_snapshot(reading.run.home, reading.loaded[role], reading.origins[role]) for role in roles},
        columns=resolved.schema,
        breaks=policy.breaks(resolved.breaks, resolved.schema),
        notes=notes + resolved.notes,
        gate=monitor.gate,
        redact=redact,
        occasion=occasion.but(interval=interval),
        reference=reference,
    )
    if held:
        from dsdiff_ops.synthetic.holdout import holdout_schema, refuse_overlap

        plan = plan.but(holdout_columns=holdout_schema(plan.columns, held, plan.datasets["holdout"]))
        context = reading.run.context(plan)
        refuse_overlap(context.holdout or context)
    count_distinct_rows(reading.run, plan, reopening(monitor, reading.locate))
    return plan


def _resolve(reading: Reading, role: Role) -> ResolvedSchema:
    from dsdiff_ops.data.content import choose_content
    from dsdiff_ops.data.schema import ColumnOptions, resolve_schema
    from dsdiff_ops.sources.media.reading import aligned

    monitor = reading.monitor
    roles: dict[Side, Role] = {"reference": "reference", "current": role}
    formats = {side: reading.date_formats[own] for side, own in roles.items()}
    terms = Terms(*map(monitor.policy.terms.of, roles.values()))
    loaded = aligned(reading.loaded["reference"], reading.loaded[role], terms)
    reading.loaded[role] = loaded["current"]
    content = choose_content(
        loaded, monitor.modality, monitor.column, [*monitor.roles.values(), *monitor.ignore], terms
    )
    options = ColumnOptions(monitor.roles, monitor.ignore, monitor.kinds, formats, *content, terms)
    return resolve_schema(loaded, {side: reading.origins[own] for side, own in roles.items()}, options)


def _redaction(redact: Redact, resolved: ResolvedSchema) -> tuple[Redact, list[str]]:
    """With the columns that look personal, and a note on those."""
    from dsdiff_ops.data.schema import find_column

    def spelled(names: list[str]) -> list[str]:  # a misspelled name must not leave its column in the open
        return [find_column(name, [*resolved.schema.columns], "`redact`", "the data") for name in names]

    named = spelled(redact.columns)
    shown = resolved.personal if redact.show is True else spelled(redact.show or [])
    personal = [name for name in resolved.personal if name not in named + shown]
    notes = [
        f"The values of {name} look personal, and are withheld. `redact.show` would show them." for name in personal
    ]
    return redact.but(columns=named + personal, show=redact.show is True or shown), notes


def check_sources(monitor: Monitor) -> Schema:
    """Do what `prepare` would with the sources and the column names, and start no run."""
    reading = Reading(Run(run_uri_for(monitor.name)), monitor, lambda *given: (own_source(monitor, *given), {}))
    reading.read_sides(None)
    _redaction(monitor.redaction, resolved := _resolve(reading, "current"))
    if monitor.holdout:
        reading.read("holdout", monitor.holdout)
        _resolve(reading, "holdout")
    return resolved.schema
