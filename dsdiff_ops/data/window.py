"""The one interface to a side's rows in full. Engines ask it for samples and counts, and never read a file."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from copy import copy
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dsdiff_ops.data.clock import Clock
from dsdiff_ops.data.conform import as_in_source, conform, to_clock, without_gap_words
from dsdiff_ops.data.copies import copy_of
from dsdiff_ops.data.derived import Parent, derive
from dsdiff_ops.data.fields import with_fields
from dsdiff_ops.data.labels import stored_labels
from dsdiff_ops.data.nested import matrix, unpacked
from dsdiff_ops.data.pairing import as_truth
from dsdiff_ops.data.profile import is_plain, spellings
from dsdiff_ops.data.sampling import profile_of
from dsdiff_ops.data.snapshots import media_parts, read_snapshot
from dsdiff_ops.model import EXAMPLE_ROWS, Column, Condition, Dataset, Predicate, Schema, Side, Value, matches
from dsdiff_ops.model.redact import clear_of_addresses
from dsdiff_ops.sources.backends.base import Backend
from dsdiff_ops.sources.loaded import Loaded
from dsdiff_ops.sources.media.contents import Contents
from dsdiff_ops.sources.parts import join
from dsdiff_ops.sources.types import exportable, for_hashing, is_number_list, stored_type, to_stored
from dsdiff_ops.stats.draws import drawn, kept_positions, sample_size
from dsdiff_ops.store.folder import Folder, digest_of
from dsdiff_ops.store.home import snapshot_folder

Positions = Sequence[int] | np.ndarray
_SHOWN_LENGTH, _SHOWN_NUMBERS = 80, 3


class Tally(NamedTuple):
    rows: int  # all of the side's, unless only its sample could be counted
    missing: int
    values: pd.Series | None  # rows per value; None where they were too many to count


class Window:
    """Frames that it returns use the reference's column names, and are indexed by 0-based input position.

    Of a large source it holds a sample. Shares are then estimates, until `finish` counts the findings' rules.
    """

    def __init__(self, home: Folder, dataset: Dataset, schema: Schema, side: Side) -> None:
        self.rows, self.digest, self.side = dataset.rows, dataset.digest, side
        self.dataset, self.is_sampled = dataset, dataset.sampled is not None
        self._home, self._schema = home, schema
        self._conformed: dict[str, pd.Series] = {}
        self._parents: dict[str, Parent] = {}
        self._properties = pd.DataFrame()
        self._snapshot = dataset.digest
        self._whole: tuple[Window, np.ndarray] | None = None

    def with_properties(self, properties: pd.DataFrame) -> "Window":
        """With these as columns too. Samples are drawn from the rows that were measured, and rules on them counted."""
        described = copy(self)
        described._stored, described._properties = self._stored, properties
        return described

    def holding(self, frame: pd.DataFrame, side: Side, digest: str) -> "Window":
        """Rows of this one's columns and media as a window of their own, in memory."""
        other = Window(
            self._home, Dataset(rows=len(frame), digest=digest, source=self.dataset.source), self._schema, side
        )
        other._stored, other._snapshot = frame.reset_index(drop=True), self._snapshot
        return other

    def without_labels(self) -> "Window":
        """As it was before they arrived."""
        other, target = copy(self), str(self._schema.target)
        other._stored = self._stored.assign(**{target: np.nan})
        other._conformed = {target: other._conform(other._stored, target)}
        return other

    def part(self, places: np.ndarray, side: Side, digest: str) -> "Window":
        """Some of the held rows. Each column is conformed once, for all parts."""
        part = self.holding(self._stored.iloc[places], side, digest)
        part._whole = self, places
        return part

    def in_full(self, most_cells: int) -> "Window":
        """With every row in place of the sample, where the snapshot has them and they fit."""
        fits = self.is_sampled and not self._properties.shape[1] and self.rows * self._stored.shape[1] <= most_cells
        if not fits or (rows := self.all_rows()) is None:
            return self
        full = Window(self._home, self.dataset.but(sampled=None), self._schema, self.side)
        full._stored = rows
        return full

    @property
    def measured(self) -> np.ndarray:
        """The positions of the held rows that have their properties."""
        return self._properties.index.to_numpy() if self._properties.shape[1] else self.held

    def clock(self, name: str) -> Clock:
        """Of all held rows."""
        if name != self._schema.time:
            return Clock.of_any(self._stored[name], self._schema.columns[name])
        return Clock.of(self._stored[name], name, self._schema.date_formats.get(self.side))

    def vectors(self, name: str, positions: Positions, size: int) -> np.ndarray:
        """A row of NaN for a gap, and for a list of another length."""
        return matrix(self.cells(name, positions), size)

    @cached_property
    def _stored(self) -> pd.DataFrame:
        frame = self._as_read(read_snapshot(self._home, self.dataset))
        if self.dataset.labels and self._schema.target is not None:
            frame[self._schema.target] = stored_labels(self._home, self.dataset.labels).set_axis(frame.index)
        return frame

    def _source_of(self, column: Column) -> str | None:
        """The side's own column that is this one, or holds it."""
        return str(column.paths[self.side][0]) if self.side in column.paths else column.names.get(self.side)

    def _as_read(self, frame: pd.DataFrame) -> pd.DataFrame:
        """With the fields of its structs, and in the reference's spelling."""
        own = {one.names[self.side]: one for one in self._schema.columns.values() if self.side in one.names}
        if packed := [name for name, column in own.items() if column.is_packed and name in frame]:
            frame = frame.assign(**{name: unpacked(frame[name]) for name in packed})
        frame = with_fields(frame, {name: one.paths[self.side] for name, one in own.items() if self.side in one.paths})
        if truths := [name for name, column in own.items() if column.as_truth and name in frame]:
            frame = frame.assign(**{name: as_truth(frame[name]) for name in truths})
        return frame.rename(columns={name: column.name for name, column in own.items()}, copy=False)

    def as_arrived(self, rows: pd.DataFrame, fields: Iterable[str] = ()) -> pd.DataFrame:
        """Stored rows for a file or a suite: without the fields of their structs, other than these."""
        inner = {name for name, column in self._schema.columns.items() if self.side in column.paths} - {*fields}
        return exportable(rows.drop(columns=[*inner], errors="ignore"))

    @property
    def held(self) -> np.ndarray:
        """The positions of the rows that engines can ask for."""
        return self._stored.index.to_numpy()

    @property
    def added_columns(self) -> list[str]:
        """Those that the reference lacks."""
        return [name for name in self._stored if name not in self._schema.columns]

    def places(self, positions: Positions) -> np.ndarray:
        """Where these rows are among the held ones."""
        return np.searchsorted(self.held, positions) if self.is_sampled else np.asarray(positions, dtype=int)

    @cached_property
    def media(self) -> Contents:
        """The images, clips or signals behind the content column's digests."""
        digests = self._stored[self._schema.column].fillna("").tolist()
        return Contents(self._home, self._schema.modality, digests, media_parts(self._home, self._snapshot))

    def column(self, name: str) -> pd.Series:
        """Of all held rows."""
        if name in self._properties:
            return self._properties[name].reindex(self._stored.index)
        if name not in self._conformed and self._whole:
            cells = self._whole[0].column(name).iloc[self._whole[1]].reset_index(drop=True)
            self._conformed[name] = cells.cat.remove_unused_categories() if cells.dtype == "category" else cells
        elif name not in self._conformed:
            self._conformed[name] = self._conform(self._stored, name)
        return self._conformed[name]

    def coded(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """A category's codes, -1 for a gap, and what they stand for. Some of those may not occur here."""
        if self._whole and name not in self._properties:
            codes, values = self._whole[0].coded(name)
            return codes[self._whole[1]], values
        cells = self.column(name)
        return cells.cat.codes.to_numpy(), cells.cat.categories.to_numpy()

    def _conform(self, frame: pd.DataFrame, name: str) -> pd.Series:
        if derived := self._schema.derived.get(name):
            return derive(derived, *map(self._parent, derived.sources))
        stored = frame[name] if name in frame else pd.Series(np.nan, index=frame.index)
        date_format = self._schema.date_formats.get(self.side)
        if name == self._schema.time:
            return to_clock(stored, name, date_format).set_axis(frame.index)
        return conform(stored, self._schema.columns[name], self.side, date_format).set_axis(frame.index)

    def _parent(self, name: str) -> Parent:
        if name not in self._parents:
            cells = without_gap_words(self._stored[name], self._schema.columns[name], self.side)
            self._parents[name] = Parent(cells, partial(self.clock, name))
        return self._parents[name]

    def _frame(self, names: Iterable[str]) -> pd.DataFrame:
        return pd.DataFrame({name: self.column(name) for name in names}, index=self._stored.index, copy=False)

    def _draw(self, limit: int, seed: int) -> np.ndarray:
        """A table in memory draws from the rows that would be sampled of its Parquet, and so gives the same result."""
        if self._properties.shape[1]:
            return drawn(self._properties.index.to_numpy(), limit, seed)
        size = sample_size(self._stored.shape[1])
        return drawn(self.held if self.is_sampled or limit > size else kept_positions(self.rows, size), limit, seed)

    def sample(self, names: Iterable[str], limit: int, seed: int) -> pd.DataFrame:
        """At most `limit` random rows, in input order: numbers and the time as floats, the rest as categories."""
        return self.take(names, self._draw(limit, seed))

    def take(self, names: Iterable[str], positions: Positions) -> pd.DataFrame:
        return self._frame(names).iloc[self.places(positions)]

    def has(self, name: str) -> bool:
        """False for a property, which is a column only to the engines that ask for it."""
        return name in self._schema.columns

    def cells(self, name: str, positions: Positions) -> pd.Series:
        """One column's values as they arrived, for the content that a modality reads itself."""
        return self._stored[name].iloc[self.places(positions)]

    def ids(self, positions: Sequence[int]) -> list[Value | str]:
        """What labels these rows for a reader: the id column, where there is one."""
        name = self._schema.id
        return (
            ["" if cell.raw is None else cell for (cell,) in self.shown([name], positions)]
            if name
            else [""] * len(positions)
        )

    def source_cells(self, test: Condition, frame: pd.DataFrame | None = None) -> pd.Series:
        """What a condition is held against: the source's own values, of the held rows or of these."""
        column = self._schema.columns.get(test.column)
        if column is None or column.kind != "number":
            return self.column(test.column) if frame is None else self._conform(frame, test.column)
        frame = self._stored if frame is None else frame
        stored = frame[test.column] if test.column in frame else pd.Series(np.nan, index=frame.index)
        return as_in_source(stored, column, test, self._schema.date_formats.get(self.side)).set_axis(frame.index)

    def matching(self, where: Predicate, frame: pd.DataFrame | None = None) -> np.ndarray:
        """A mask of the held rows, or of these."""
        masks = (matches(self.source_cells(test, frame).to_frame(test.column), [test]) for test in where)
        return reduce(np.logical_and, masks, np.ones(len(self._stored if frame is None else frame), dtype=bool))

    def share(self, where: Predicate) -> float:
        measured = any(test.column in self._properties for test in where)
        return float(self.matching(where)[self.places(self._properties.index) if measured else ...].mean())

    def count(self, where: Predicate) -> int:
        return round(self.share(where) * self.rows)

    def positions(self, where: Predicate) -> np.ndarray:
        return self.held[self.matching(where)]

    def stored_rows(self, positions: Positions) -> pd.DataFrame:
        return self._stored.iloc[self.places(positions)]

    def all_rows(self, where: Predicate = ()) -> pd.DataFrame | None:
        """Every matching row as it arrived, also outside the sample. None if the snapshot has only the sample."""
        if not self.is_sampled:
            return self.stored_rows(self.positions(where)) if where else self._stored
        if (files := copy_of(self._home, self.dataset)) is None:
            return None
        pieces = {}
        with closing(files):
            for frame in map(self._as_read, files.frames()):
                pieces[str(frame.index[0])] = Loaded(frame[self.matching(where, frame)], True)
        rows = join(pieces).frame.set_axis(np.concatenate([piece.frame.index for piece in pieces.values()]))
        if self.dataset.labels and self._schema.target is not None:  # they were looked up for the sample alone
            rows[self._schema.target] = self._stored[self._schema.target]
        return rows

    def as_stored(self, names: Sequence[str]) -> pd.DataFrame:
        """These columns of the held rows, with all their digits. One that it lacks is empty."""
        return self._stored.reindex(columns=names)

    def in_all_rows(self, names: Sequence[str]) -> pd.DataFrame | None:
        """The same of a large source's every row, where the snapshot has them."""
        if not self.is_sampled or self.dataset.labels or (files := copy_of(self._home, self.dataset)) is None:
            return None
        own = [self._source_of(self._schema.columns[name]) for name in names]
        with closing(files):
            return self._as_read(files.columns([name for name in own if name])).reindex(columns=names)

    def examples(self, where: Predicate) -> list[int]:
        """Positions of rows that match, spread evenly through the input."""
        found = self.positions(where)
        return found[:: max(1, len(found) // EXAMPLE_ROWS)][:EXAMPLE_ROWS].tolist()

    @cached_property
    def _profile(self) -> dict[str, Any] | None:
        return profile_of(self._home, self.dataset) if self.is_sampled else None

    def tally(self, name: str, with_values: bool = True) -> Tally:
        """A column's missing cells and its values, on all rows where they are held or were profiled."""
        column = self._schema.columns.get(name)
        own = column.names.get(self.side) if column else None
        if column and own and self._profile and own in self._profile["missing"] and not column.is_respelled(self.side):
            kind = stored_type(self._stored[name])
            if kind in ("empty", "timestamp") or is_plain(column, kind):
                pairs = self._profile["values"].get(own) if with_values and kind != "timestamp" else None
                return Tally(self.rows, self._profile["missing"][own], self._as_seen(pairs, column) if pairs else None)
        cells = self.column(name)
        return Tally(len(cells), int(cells.isna().sum()), _counted(cells) if with_values else None)

    def missing(self, name: str) -> int:
        """Where a copy of all rows is kept, only this column of it is read."""
        if (rows := self.in_all_rows([name])) is None:
            return self.tally(name, with_values=False).missing
        return int(self._conform(rows, name).isna().sum())

    def _as_seen(self, pairs: list[tuple[Any, int]], column: Column) -> pd.Series:
        values, counts = zip(*pairs, strict=True)
        seen = conform(to_stored(pd.Series(values, dtype=object)), column, self.side, None).astype(object)
        return pd.Series(counts).groupby(seen.to_numpy(), sort=False).sum()

    def value_counts(self, name: str) -> pd.Series:
        """Rows per value, commonest first, without the missing ones. For values that no profile has, held rows."""
        held = _counted(self.column(name))
        counted = self.tally(name).values if self.is_sampled else None
        if counted is None:
            return held
        return pd.Series(held.to_dict() | counted.to_dict()).sort_values(ascending=False, kind="stable")

    def row_keys(self, names: Sequence[str]) -> np.ndarray:
        """A hash per held row, equal for rows that are equal in these columns."""
        cells = {
            name: self.column(name) if is_number_list(self._stored[name]) else for_hashing(self._stored[name])
            for name in names
        }
        return pd.util.hash_pandas_object(pd.DataFrame(cells, copy=False), index=False).to_numpy()

    def distinct_rows(self, names: Sequence[str], backend: Backend | None = None) -> int | None:
        """Among all rows. For a large source, None unless it is given here or was when the run was prepared."""
        if not self.is_sampled:
            return len(np.unique(self.row_keys(names)))
        own = [self._schema.columns[name].names[self.side] for name in names]
        folder, record = snapshot_folder(self._home, self.digest), f"distinct-{digest_of(own)}.json"
        if backend and not folder.has(record):
            folder.write_record(record, {"rows": backend.distinct_rows([spellings(backend)[name] for name in own])})
        return (folder.read_record(record) or {}).get("rows")

    def shown(self, names: Sequence[str], positions: Sequence[int]) -> list[list[Value]]:
        """Cells as they arrived, as short JSON values for a reader."""
        rows = self.stored_rows(list(positions)).reindex(columns=names)
        # A struct's fields are shown, and withheld, one by one.
        structs = {
            name: rows[name].astype(object).where(rows[name].isna(), "{…}")
            for name in names
            if self._schema.fields(name)
        }
        rows = rows.assign(**structs).astype(object)
        return [
            [Value.of(name, _shown(cell), "cell") for name, cell in zip(names, row, strict=True)]
            for row in rows.itertuples(index=False)
        ]


def _counted(cells: pd.Series) -> pd.Series:
    return cells.value_counts(sort=False).sort_values(ascending=False, kind="stable")


def _shown(cell: Any) -> Any:
    if isinstance(cell, list | np.ndarray):
        first = [f"{one:.3g}" for one in np.asarray(cell[:_SHOWN_NUMBERS], float)]
        return f"[{', '.join(first + ['…'] * (len(cell) > _SHOWN_NUMBERS))}]"
    if pd.isna(cell):
        return None
    if isinstance(cell, bool | int | float | np.number) and np.isfinite(cell):
        return cell
    text = str(cell).removesuffix("+00:00").removesuffix(" 00:00:00") if isinstance(cell, pd.Timestamp) else str(cell)
    return text if len(text) <= _SHOWN_LENGTH else f"{text[: clear_of_addresses(text, _SHOWN_LENGTH - 1)]}…"
