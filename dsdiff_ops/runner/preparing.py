"""The first call: snapshot the sources, settle the columns and write the plan."""

from __future__ import annotations

from typing import TYPE_CHECKING

from dsdiff_ops.config import Monitor
from dsdiff_ops.engines.base import Engine
from dsdiff_ops.errors import InputError, describe, suggestion
from dsdiff_ops.model import SIDES, Redact, Schema, Side, Trigger
from dsdiff_ops.report.gate_terms import gate_words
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
    beginning = RunStart(monitor=monitor.name, occasion=occasion or Trigger(), is_gate=monitor.gate is not None)
    run.begin(beginning)
    reading = Reading(run, monitor, locate or (lambda *given: (own_source(monitor, *given), {})), date_format)
    try:
        run.save_plan(_make_plan(reading, beginning.occasion))
    except Exception as error:
        if monitor.gate and isinstance(error, InputError):
            error.args = (gate_words(str(error)),)
        late, redact = isinstance(error, LateDataError), _redact(monitor)
        failure = redact.without_quotes(describe(error)) if redact else describe(error)
        run.begin(beginning.model_copy(update={"failure": failure, "late": late}))
        raise
    return run.folder.uri


def _redact(monitor: Monitor) -> Redact | None:
    return monitor.redact or (Redact() if monitor.gate else None)


def _make_plan(reading: Reading, occasion: Trigger) -> Plan:
    from dsdiff_ops.data.snapshots import take_snapshot

    monitor = reading.monitor
    steps = {name: step.with_files_read(monitor.folder) for name, step in monitor.steps().items()}
    reference, interval = reading.read_sides(occasion.interval)
    settled, held = _settle(reading, "current"), None
    if monitor.holdout:
        reading.read("holdout", monitor.holdout)
        held = _settle(reading, "holdout")
    roles: list[Role] = [role for role in (*SIDES, "holdout") if role in reading.loaded]
    engines = [name for name, step in steps.items() if isinstance(step, Engine)]
    plan = Plan(
        monitor=monitor.name,
        seed=monitor.seed,
        engines=engines,
        asked_for=[name for name in engines if monitor.engines is not None or name in monitor.settings],
        settings={name: step.model_dump(mode="json") for name, step in steps.items()},
        datasets={role: take_snapshot(reading.run.home, reading.loaded[role], reading.origins[role]) for role in roles},
        columns=settled.schema,
        breaks=settled.breaks,
        notes=[f"The {role} source: {note}" for role in roles for note in reading.loaded[role].notes] + settled.notes,
        gate=monitor.gate,
        redact=_spelled(_redact(monitor), settled.schema),
        occasion=occasion.model_copy(update={"interval": interval}),
        reference=reference,
    )
    if monitor.gate is None:
        count_distinct_rows(reading.run, plan, reopening(monitor, reading.locate))
        return plan
    from dsdiff_ops.synthetic.holdout import as_gate

    return as_gate(reading.run, plan, held)


def _settle(reading: Reading, role: Role) -> ResolvedSchema:
    from dsdiff_ops.data.content import choose_content
    from dsdiff_ops.data.schema import ColumnOptions, settle
    from dsdiff_ops.sources.media.reading import aligned

    monitor = reading.monitor
    roles: dict[Side, Role] = {"reference": "reference", "current": role}
    formats = {side: reading.date_formats[own] for side, own in roles.items()}
    try:
        loaded = aligned(reading.loaded["reference"], reading.loaded[role])
        reading.loaded[role] = loaded["current"]
        content = choose_content(loaded, monitor.modality, monitor.column, [*monitor.roles.values(), *monitor.ignore])
        options = ColumnOptions(monitor.roles, monitor.ignore, monitor.kinds, formats, *content)
        return settle(loaded, {side: reading.origins[own] for side, own in roles.items()}, options)
    except InputError as error:
        raise InputError(str(error).replace("the current", f"the {role}")) from None


def _spelled(redact: Redact | None, schema: Schema) -> Redact | None:
    """A misspelled name must not leave its column in the open."""
    from dsdiff_ops.sources.types import clean_name, match_names

    if redact is None:
        return None
    wanted = [clean_name(name) for name in redact.columns]
    found = match_names(wanted, schema.columns)
    for name in wanted:
        if name not in found:
            raise InputError(
                f"The `redact` column {name!r} is not in the reference. {suggestion(name, schema.columns)}"
            )
    return redact.model_copy(update={"columns": list(found.values())})


def check_sources(monitor: Monitor) -> Schema:
    """Do what `prepare` would with the sources and the column names, and start no run."""
    reading = Reading(Run(run_uri_for(monitor.name)), monitor, lambda *given: (own_source(monitor, *given), {}))
    reading.read_sides(None)
    _spelled(monitor.redact, schema := _settle(reading, "current").schema)
    if monitor.holdout:
        reading.read("holdout", monitor.holdout)
        _settle(reading, "holdout")
    return schema
