"""The first call: snapshot both sources, settle the columns and write the plan."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from dsdiff_ops.config import Monitor
from dsdiff_ops.engines.base import Engine
from dsdiff_ops.errors import InputError, describe
from dsdiff_ops.model import SIDES, Side, Source
from dsdiff_ops.runner.run import Plan, Run, run_uri_for

if TYPE_CHECKING:
    import pandas as pd

Locate = Callable[[Side], "tuple[Source | pd.DataFrame, Mapping[str, Any]]"]


def prepare(
    monitor: Monitor, run_uri: str | None = None, locate: Locate | None = None, date_format: str | None = None
) -> str:
    """Return the run folder's URI. A failure is raised, and also recorded there for `finish` to report.

    `locate` gives a side's source and its store's credentials; by default the source is the monitor's own.
    `date_format` is for DataFrames, which have no read options.
    """
    run = Run(run_uri or run_uri_for(monitor.name))
    run.begin(monitor.name)
    try:
        run.save_plan(_make_plan(run, monitor, locate or (lambda side: (own_source(monitor, side), {})), date_format))
    except Exception as error:
        run.begin(monitor.name, describe(error))
        raise
    return run.folder.uri


def own_source(monitor: Monitor, side: Side) -> Source:
    source: Source | None = getattr(monitor, side)
    if source is None:
        raise InputError(f"No {side} source was given. Pass one, or set `{side}` in the monitor file.")
    if "{{" in source.uri or source.connection:
        raise InputError(
            f"The monitor's {side} source has a template or a connection, which only Airflow can fill in. "
            "Pass the source itself."
        )
    return source.within(monitor.folder)


def _make_plan(run: Run, monitor: Monitor, locate: Locate, date_format: str | None) -> Plan:
    from dsdiff_ops.data.content import choose_content, read_sides
    from dsdiff_ops.data.media.reading import MediaReader
    from dsdiff_ops.data.schema import Wishes, settle
    from dsdiff_ops.data.snapshots import take_snapshot
    from dsdiff_ops.data.sources import origin

    steps = {name: step.with_files_read(monitor.folder) for name, step in monitor.steps().items()}
    located = {side: locate(side) for side in SIDES}
    categories = [name for name, kind in monitor.kinds.items() if kind == "category"]

    def keeping_spellings(source: Source | pd.DataFrame) -> Source | pd.DataFrame:
        is_file = isinstance(source, Source)
        return source.model_copy(update={"text_columns": source.text_columns + categories}) if is_file else source

    sources = {side: (keeping_spellings(source), login) for side, (source, login) in located.items()}
    taken = [*monitor.roles.values(), *monitor.ignore]
    loaded = read_sides(sources, monitor.modality, MediaReader(run.home, monitor.column, taken))
    content = choose_content(loaded, monitor.modality, monitor.column, taken)
    origins = {side: origin(source) for side, (source, _) in located.items()}
    formats = {
        side: source.date_format if isinstance(source, Source) else date_format for side, (source, _) in located.items()
    }
    settled = settle(loaded, origins, Wishes(monitor.roles, monitor.ignore, monitor.kinds, formats, *content))
    engines = [name for name, step in steps.items() if isinstance(step, Engine)]
    return Plan(
        monitor=monitor.name,
        seed=monitor.seed,
        engines=engines,
        asked_for=[name for name in engines if monitor.engines is not None or name in monitor.settings],
        settings={name: step.model_dump(mode="json") for name, step in steps.items()},
        datasets={side: take_snapshot(run.home, loaded[side].frame, origins[side]) for side in SIDES},
        columns=settled.schema,
        breaks=settled.breaks,
        notes=[f"The {side} source: {note}" for side in SIDES for note in loaded[side].notes] + settled.notes,
    )
