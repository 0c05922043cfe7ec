"""The columns that a table keeps in its folders' names, as region=north, and the dates among them."""

import posixpath
import re
from calendar import month_abbr, month_name
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import unquote

import fsspec
import numpy as np
import pyarrow as pa

from dsdiff_ops.model import ReadOptions
from dsdiff_ops.model.source import Stretch
from dsdiff_ops.sources.date_numbers import seconds_in
from dsdiff_ops.sources.listing import is_web
from dsdiff_ops.sources.numbers import typed_column

Keys = dict[str, str | None]
LOAD_DATE = "load_date"
_NULLS = ("__HIVE_DEFAULT_PARTITION__", "")
_UNITS = ["year|yyyy|yr|y", "month|mon|mm|m", "day|dd|d", "hour|hr|hh|h", "minute|min|mi"]
_UNIT_NAMES = [re.compile(rf"(?i)(?:.*_)?(?:{names})") for names in _UNITS]
_YEAR_OF_THE_LOAD = re.compile(r"(?i)(?:(?:p|part\w*|load\w*|ingest\w*|event)?_)?(?:year|yyyy|yr)")
_OF_A_YEAR = re.compile(r"(?i)(iso_?)?(week|wk)|quarter|qtr|day|doy|day_?of_?year")
_MONTHS = {name.lower(): str(number) for names in (month_abbr, month_name) for number, name in enumerate(names)}
_DATE_NAME = re.compile(r"(?i)date|day|time|hour|month|ym|period|partition|(^|_)(dt|ds|ts|pt|p)$")
_ISO = re.compile(r"(\d{4})-(\d\d)(?:-(\d\d)(?:[-T _](\d\d)(?::(\d\d)(?::00(?:\.0+)?)?(?:Z|\+00:00)?)?)?)?")
_COMPACT = re.compile(r"((?:19|20)\d\d)[_.]?(\d\d)(?:[_.]?(\d\d)(?:[-T_]?(\d\d)(\d\d)?)?)?")


class Span(NamedTuple):
    """The time that a folder's name covers, in seconds since 1970."""

    start: float
    end: float


@dataclass
class Partitions:
    columns: dict[str, pa.Array] = field(default_factory=dict)  # a cell for each file
    dated: list[str] = field(default_factory=list)  # the columns that hold the load's date
    folded: list[str] = field(default_factory=list)  # year, month and the like, which make LOAD_DATE
    spelled: list[str] = field(default_factory=list)  # the columns that the source's own path fixes
    spans: list[Span | None] = field(default_factory=list)

    def of_file(self, place: int) -> dict[str, pa.Scalar]:
        return {name: cells[place] for name, cells in self.columns.items()}


def keys_in(folders: Iterable[str]) -> Keys:
    pairs = (folder.partition("=") for folder in folders)
    return {unquote(key): None if value in _NULLS else unquote(value) for key, sign, value in pairs if key and sign}


def folder_partitions(
    fs: fsspec.AbstractFileSystem, base: str, paths: Sequence[str], features: Sequence[str] = ()
) -> Partitions:
    """Keys below `base`, and those that it ends in. One further up, as in /runs/id=7/orders/, is not the table's."""
    if is_web(fs):
        return Partitions(spans=[None] * len(paths))
    above, siblings, folder = Keys(), list[Keys](), base
    while own := keys_in([posixpath.basename(folder)]):
        above, folder = own | above, posixpath.dirname(folder)
        with suppress(OSError):  # they settle the type: store=123 is text beside store=007
            siblings += [keys_in([posixpath.basename(one.rstrip("/"))]) for one in fs.ls(folder, detail=False)]
    keys = [above | keys_in(path.removeprefix(base).split("/")[:-1]) for path in paths]
    partitions = dated_partitions(keys, features)
    for name in dict.fromkeys(name for one in keys for name in one):
        if name not in (*partitions.dated, *partitions.folded):
            cells = [one.get(name) for one in keys] + [one.get(name) for one in siblings]
            partitions.columns[name] = typed_column(cells, name, ReadOptions(decimal="."))[: len(keys)]
    is_fixed = {*partitions.folded} <= {*above}
    partitions.spelled = [name for name in partitions.columns if name in above or (name == LOAD_DATE and is_fixed)]
    return partitions


def dated_partitions(keys: Sequence[Keys], features: Sequence[str] = ()) -> Partitions:
    """Only the dates among the keys, spelled so as to be known for dates. The first gives the files' spans."""
    names = [*dict.fromkeys(name for one in keys for name in one if name not in features)]
    dates = {}
    for name in names:
        cells = [one.get(name) for one in keys]
        parsed = {cell: _date_parts(cell, bool(_DATE_NAME.search(name))) for cell in {*cells} if cell is not None}
        if parsed and all(parsed.values()):
            dates[name] = [parsed.get(cell or "") or () for cell in cells]
    moments, folded = _moments(keys, [name for name in names if name not in dates], next(iter(dates.values()), None))
    # A week or a day of the year narrows no span, but is no feature either.
    is_dated = bool(folded or dates)
    folded += [name for name in names if is_dated and name not in (*dates, *folded) and _OF_A_YEAR.fullmatch(name)]
    dates |= {LOAD_DATE: moments} if folded else {}
    columns = {name: pa.array(map(_iso, parts), pa.string()) for name, parts in dates.items()}
    for name in dates:  # 20260305 stays the number that the table's other exports have
        cells = [one.get(name) for one in keys]
        digits = [cell for cell in cells if cell is not None]
        if digits and all(map(str.isdecimal, digits)) and seconds_in(np.array(digits, float), name) is not None:
            columns[name] = pa.array(cells).cast(pa.int64())
    return Partitions(columns, [*dates], folded, spans=[_span(parts) for parts in moments])


def _moments(
    keys: Sequence[Keys], names: list[str], date: list[tuple[int, ...]] | None
) -> tuple[list[tuple[int, ...]], list[str]]:
    """Year, month, day, hour and minute, as far as the keys go on from a year or a date. A lone month is a feature."""

    def extended(moments: list[tuple[int, ...]]) -> tuple[list[tuple[int, ...]], list[str]]:
        used: list[str] = []
        for pattern in _UNIT_NAMES[(known := max(map(len, moments))) :]:
            name = next(filter(pattern.fullmatch, names), "")
            cells = [one.get(name) if len(parts) == known else None for one, parts in zip(keys, moments, strict=True)]
            cells = [_MONTHS.get(cell.lower(), cell) if cell else cell for cell in cells]
            if not any(cells) or not all(cell.isdecimal() for cell in cells if cell):
                break
            longer = [(*parts, int(cell)) if cell else parts for parts, cell in zip(moments, cells, strict=True)]
            if not all(_span(parts) for parts in longer if parts):
                break
            moments, known, used = longer, known + 1, [*used, name]
        return moments, used

    from_a_year = extended([()] * len(keys)) if keys else ([], [])
    if len(from_a_year[1]) == 1 and not _YEAR_OF_THE_LOAD.fullmatch(from_a_year[1][0]):  # such as model_year
        from_a_year = [()] * len(keys), []
    if date is None:
        return from_a_year
    from_the_date = extended(date)
    finest = max(from_the_date[0], from_a_year[0], key=lambda moments: max(map(len, moments)))
    return finest, [*dict.fromkeys(from_a_year[1] + from_the_date[1])]


def _date_parts(cell: str, is_named: bool) -> tuple[int, ...] | None:
    found = _ISO.fullmatch(cell) or (_COMPACT.fullmatch(cell) if is_named else None)
    parts = tuple(int(part) for part in found.groups() if part) if found else ()
    return parts if _span(parts) else None


def _start(parts: tuple[int, ...]) -> datetime:
    year, month, day, hour, minute = parts + (1, 1, 1, 0, 0)[len(parts) :]
    return datetime(year, month, day, hour, minute, tzinfo=UTC)


@lru_cache(maxsize=4096)
def _span(parts: tuple[int, ...]) -> Span | None:
    """None where the parts are no date."""
    if not parts or not 1900 <= parts[0] <= 2200:
        return None
    try:
        start = _start(parts)
    except (ValueError, OverflowError):
        return None
    # A time of day such as 07:00:00 may name a whole hour, and midnight a whole day.
    length = {1: 366, 2: 31}.get(len(parts), 1 if not any(parts[3:]) and len(parts) != 4 else 1 / 24)
    end = start + timedelta(days=length)
    return Span(start.timestamp(), (end.replace(day=1) if length > 1 else end).timestamp())


def _iso(parts: tuple[int, ...]) -> str | None:
    return _start(parts).strftime("%Y-%m-%d %H:%M:%S" if len(parts) > 3 else "%Y-%m-%d") if parts else None


def within(spans: Sequence[Span | None], stretch: Stretch) -> tuple[list[int], Span] | None:
    """The files whose folders reach into the stretch, and the time that these cover. None without dated folders.

    Where there is none, those nearest on either side: their rows show whether the folders lag behind the rows.
    """
    if not (known := {span for span in spans if span}):
        return None
    chosen = {span for span in known if span.start < stretch.end and stretch.start < span.end}
    if not chosen:
        chosen = {*sorted(one for one in known if one.end <= stretch.start)[-1:]}
        chosen |= {*sorted(one for one in known if one.start >= stretch.end)[:1]}
    covered = Span(min(span.start for span in chosen), max(span.end for span in chosen))
    return [place for place, span in enumerate(spans) if span is None or span in chosen], covered


def with_cells(table: pa.Table, cells: Mapping[str, Any]) -> pa.Table:
    """The file's own column goes before a folder's."""
    own = {name.casefold() for name in table.schema.names}
    for name, cell in cells.items():
        if name.casefold() not in own:
            table = table.append_column(name, pa.repeat(cell, len(table)))
    return table
