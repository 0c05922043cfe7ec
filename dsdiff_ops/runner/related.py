"""A gate over related tables: each is planned like a gate of its own, and the first holds the others."""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import Any

from dsdiff_ops.config import Monitor
from dsdiff_ops.errors import InputError, SourceAbsentError, suggestion
from dsdiff_ops.model import Keys, Source
from dsdiff_ops.model.related import SOURCE_KEYS, Table
from dsdiff_ops.runner.reading import Locate, Reading, Role
from dsdiff_ops.runner.run import Plan


def plan_of_tables(reading: Reading, plan_of: Callable[[Reading], Plan]) -> Plan:
    from dsdiff_ops.data.schema import find_column

    monitor, plans = reading.monitor, []
    for name, table in monitor.tables.items():
        own = Reading(reading.run, _monitor_of(monitor, table), _locating(reading.locate, name, table))
        try:
            plan = plan_of(replace(own, frames_date_format=reading.frames_date_format, is_one_of_several=True))
            plans.append(plan.but(keys=_keys(name, table, plan), breaks=[one.but(table=name) for one in plan.breaks]))
        except InputError as error:
            error.args = (f"In the table {name}: {error}",)
            raise
    private = [plan for plan in plans if plan.keys and not plan.keys.public]
    lacking = [plan.keys.name for plan in private if plan.keys and "holdout" not in plan.datasets]
    if 0 < len(lacking) < len(private):
        raise InputError(f"The table {lacking[0]} has no holdout, and others have. Give it those people's rows too.")
    known = [name for plan in plans for name in plan.columns.columns]
    for name in monitor.redaction.columns:
        find_column(name, known, "`redact`", "any table")
    if (first := next((plan for plan in private if plan.columns.compared), None)) is None:
        raise InputError("No table has a column to compare besides its keys. Set `kinds` for one that should be.")
    return first.but(
        related=[plan for plan in plans if plan is not first],
        breaks=[one for plan in plans for one in plan.breaks],
        notes=[f"In {plan.keys.name}: {note}" for plan in plans for note in plan.notes if plan.keys],
        redact=reduce(or_, (plan.redact for plan in plans)),
    )


def _monitor_of(monitor: Monitor, table: Table) -> Monitor:
    """A child's rows belong to the first parent that is not public."""
    assert monitor.gate is not None
    sources = {role: getattr(table, key) or getattr(monitor, role) for role, key in SOURCE_KEYS.items()}
    parents = {column: monitor.tables[parent] for column, parent in table.references.items()}
    group = table.group or next(
        (column for column, one in parents.items() if one is not table and not one.public), None
    )
    ids = [*table.references, *(table.key if len(table.key) == 1 else ())]
    own: dict[str, Any] = {
        "target": table.target,
        "time": table.time,
        "group": group,
        "ignore": table.ignore,
        "tables": {},
    }
    own["kinds"] = {name: "id" for name in ids if name not in (table.time, group)} | table.kinds
    own["gate"] = monitor.gate.but(sensitive=table.sensitive, intended=table.intended)
    return monitor.model_copy(update=sources | own | ({"holdout": None} if table.public else {}))


def _locating(locate: Locate, name: str, table: Table) -> Locate:
    def own(role: Role, configured: Source | None) -> tuple[Any, Mapping[str, Any]]:
        if (key := SOURCE_KEYS[role]) in table.frames:
            return table.frames[key], {}
        source, login = locate(role, configured)
        if not isinstance(source, Source):
            raise InputError(f"The {key} source is one table. Give a mapping from each table's name to its rows.")
        return source if getattr(table, key) else _named_in(
            source, name, login, f"The {key} source ({source.origin})"
        ), login

    return own


def _named_in(whole: Source, name: str, login: Mapping[str, Any], label: str) -> Source:
    """A database's table, a workbook's sheet, or a folder's file or folder."""
    from dsdiff_ops.sources.formats import named_format
    from dsdiff_ops.sources.listing import file_system

    if whole.is_live:
        return whole.but(table=name)
    if named_format(whole.uri)[0] == "xlsx":
        return whole.but(sheet=name)
    fs, root = file_system(whole, login, label)
    if not fs.isdir(root):
        raise SourceAbsentError(
            f"{label} is no folder. Give one with a file for each table, a workbook, or a URL such as sqlite:///shop.db."
        )
    stems = {
        entry: entry.partition(".")[0]
        for entry in (posixpath.basename(path.rstrip("/")) for path in fs.ls(root, detail=False))
    }
    found = [entry for entry, stem in stems.items() if stem.casefold() == name.casefold()]
    if not found:
        raise SourceAbsentError(
            f"{label} has no file or folder named {name}. {suggestion(name, filter(None, stems.values()))}"
        )
    if len(found) > 1:
        raise InputError(f"{label} has {' and '.join(sorted(found))}. Keep one, or name it under the table.")
    return whole.but(uri=f"{whole.uri.rstrip('/')}/{found[0]}")


def _keys(name: str, table: Table, plan: Plan) -> Keys:
    from dsdiff_ops.data.schema import find_column

    def spelled(wanted: str) -> str:
        column = plan.columns.columns[find_column(wanted, [*plan.columns.columns], "key", "the real rows")]
        if len(column.names) < 2:
            raise InputError(f"The key column {column.name!r} is ignored, or is not in the synthetic rows. Add it.")
        return column.name

    references = {spelled(column): parent for column, parent in table.references.items()}
    return Keys(name=name, key=[*map(spelled, table.key)], references=references, public=table.public)
