"""The sources and read options that a caller gives, in place of the monitor's own."""

import os
from collections.abc import Mapping
from datetime import timedelta
from typing import Any, get_args

from dsdiff_ops.config import Monitor, make_monitor, merged
from dsdiff_ops.errors import InputError, suggestion
from dsdiff_ops.model import SIDES, Interval, ReadOptions, Source
from dsdiff_ops.model.interval import local
from dsdiff_ops.model.source import SELECTORS
from dsdiff_ops.runner.reading import Role, own_source

_ROLES = {role: role for role in get_args(Role)} | {"real": "reference", "synthetic": "current"}
_FOR_DATABASES = (*SELECTORS, "params")
_MOMENTS = {"version", "as_of"}


class GivenSources:
    """A read option holds for all sources, or for one if it is spelled like `current.table`."""

    def __init__(
        self, monitor: Monitor, sources: Mapping[Role, Any], read: Mapping[str, Any], interval: Interval | None
    ) -> None:
        self._given = {role: source for role, source in sources.items() if source is not None}
        self._read, self._interval = read, interval
        for side in {key.rpartition(".")[0] for key in read} - {"", *_ROLES}:
            raise InputError(f"The read options name no side {side!r}. {suggestion(side, _ROLES)}")
        replaced: dict[str, Any] = {role: _as_configured(monitor, role, source) for role, source in self._given.items()}
        if monitor.source and "current" in replaced and "reference" not in replaced:
            replaced = {"source": replaced["current"]}
        elif monitor.source and replaced:
            replaced["source"] = None
        self.monitor = monitor.model_copy(update=replaced)
        # The history knows a reference by its table and its version, which may be among the read options.
        keys: dict[str, Role] = {role: role for role in (*SIDES, "holdout")} | {"source": "current"}
        live = {key: one for key in keys if getattr(one := getattr(self.monitor, key), "is_live", False)}
        self._has_database = bool(live)
        named = {key: one for key in keys if isinstance(one := getattr(self.monitor, key), Source)}
        is_dated = {key.rpartition(".")[2] for key in read} & _MOMENTS
        read_so = {key: self._as_read(keys[key], one) for key, one in (named if is_dated else live).items()}
        self.monitor = self.monitor.model_copy(update=read_so)

    def locate(self, role: Role, configured: Source | None) -> tuple[Any, dict[str, Any]]:
        if role in self._given and not _is_named(self._given[role]):
            return self._given[role], {}
        is_given = configured and role in self._given and not configured.connection
        source = self._as_read(
            role, configured if configured and is_given else own_source(self.monitor, role, configured)
        )
        if self._interval:
            start, end = (local(one, self.monitor.timezone) for one in (self._interval.start, self._interval.end))
            is_lone_date = self._interval.end == self._interval.start
            source = source.during(start, start + timedelta(days=1) if is_lone_date else end, start)
        return source, {}

    def _as_read(self, role: Role, source: Source) -> Source:
        unmeant = _FOR_DATABASES if self._has_database and not source.is_live else ()
        options = {key: value for key, value in self._read.items() if "." not in key and key not in unmeant}
        options = {} if role == "labels" else options  # they are another table, with a layout of its own
        for key, value in self._read.items():
            side, _, option = key.rpartition(".")
            options |= {option: value} if _ROLES.get(side) == role else {}
        replaced = {key for rivals in ({*SELECTORS}, _MOMENTS) if rivals & {*options} for key in rivals}
        fields = source.model_dump(exclude=replaced)
        return _source(merged(fields, options), "The read options")


def _is_named(source: Any) -> bool:
    return isinstance(source, str | os.PathLike | Mapping)


def _as_configured(monitor: Monitor, role: Role, given: Any) -> Source | None:
    """A path keeps the read options of the source that it replaces, and a database's URL keeps its table."""
    if not _is_named(given):
        from dsdiff_ops.sources.reading import is_frame

        if not is_frame(given):
            raise InputError(f"The {role} source is a {type(given).__name__}. Pass a DataFrame, a path or a URI.")
        return None if role == "reference" else Source(uri="DataFrame")
    fields = dict(given) if isinstance(given, Mapping) else {"uri": given}
    fields = {key: os.fspath(value) if isinstance(value, os.PathLike) else value for key, value in fields.items()}
    source, own = _source(fields, f"The {role} source"), getattr(monitor, role) or monitor.source
    if not isinstance(own, Source) or own.is_live != source.is_live:
        return source
    names_its_table = any(getattr(source, key) for key in SELECTORS)
    kept = own.model_dump(include={*ReadOptions.model_fields, *(() if names_its_table else _FOR_DATABASES)} - _MOMENTS)
    return _source(kept | fields, f"The {role} source")


def _source(fields: dict[str, Any], label: str) -> Source:
    source = make_monitor({"current": fields}, label).current
    assert source is not None
    return source
