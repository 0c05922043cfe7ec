"""Look up the labels of both sides, and of the earlier windows that wait for theirs."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from dsdiff_ops.errors import InputError, SourceAbsentError, describe
from dsdiff_ops.model import Dataset, Entry, Interval, Kind, Series
from dsdiff_ops.model.labels import Labels
from dsdiff_ops.model.series import EarlierData
from dsdiff_ops.monitor.scores import to_look_up
from dsdiff_ops.monitor.series import period_of_run
from dsdiff_ops.runner.reading import Reading
from dsdiff_ops.store.buckets import using_store

if TYPE_CHECKING:
    import pandas as pd

    from dsdiff_ops.data.labels import LabelTable
    from dsdiff_ops.sources.loaded import Loaded


@dataclass
class Labelling:
    """Where a model is watched, bad labels are its engine's failure, and the data is still audited."""

    reading: Reading
    labels: Labels
    target: str | None
    table: LabelTable | None = None
    problem: str | None = None
    remark: str | None = None
    _found: dict[int, tuple[str, pd.Series]] = field(default_factory=dict)  # by the identity of a frame
    _matches: int = 0

    @classmethod
    def of(cls, reading: Reading) -> Labelling | None:
        if (labels := reading.monitor.labels) is None:
            return None
        labelling = cls(reading, labels, reading.monitor.target)
        try:
            labelling._read()
        except SourceAbsentError as error:
            labelling.remark = f"No labels could be read. {describe(error)}"
        except InputError as error:
            if not reading.monitor.has_a_model:
                raise
            labelling.problem = describe(error)
        return labelling

    def _read(self) -> None:
        from dsdiff_ops.data.labels import LabelTable
        from dsdiff_ops.sources.reading import origin, read_source

        given = self.labels.frame
        source, login = self.reading.locate("labels", self.labels.source) if given is None else (given, {})
        place = f"The labels source ({origin(source)})"
        with using_store(getattr(source, "uri", "") if given is None else "", login, place):
            table = LabelTable.of(read_source(source, "labels", login).frame, self.labels.keys, self.target, place)
        table.looked_up(self.reading.loaded["current"].frame.head(1), self.labels.keys, "The current data")
        self.table, self.target = table, self.target or str(table.labels.name)

    def _of(self, frame: pd.DataFrame) -> tuple[str, pd.Series]:
        """A reference may bring its own labels, and then needs no key."""
        import pandas as pd

        from dsdiff_ops.data.labels import with_own
        from dsdiff_ops.sources.types import clean_name, match_names

        assert self.target is not None
        keys, late = self.labels.keys, pd.Series(float("nan"), frame.index)
        if self.table and len(match_names(map(clean_name, keys), frame.columns)) == len(keys):
            late = self.table.looked_up(frame, keys, "The data")
            self._matches += int(late.count())
        return with_own(late, frame, self.target)

    def joined(self, loaded: Loaded) -> Loaded:
        """For settling the columns. What is stored stays as it arrived."""
        if self.target is None:
            return loaded
        name, labels = self._found[id(loaded.frame)] = self._found.get(id(loaded.frame)) or self._of(loaded.frame)
        return replace(loaded, frame=loaded.frame.assign(**{name: labels}))

    def kinds_of_keys(self, reference: Loaded, taken: list[str]) -> dict[str, Kind]:
        """A key of one column names rows, however much it looks like a measurement."""
        from dsdiff_ops.sources.types import clean_name, match_names

        keys = [*map(clean_name, self.labels.keys)]
        is_free = len(keys) == 1 and not match_names(keys, map(clean_name, taken))
        own = match_names(keys, reference.frame.columns).values() if is_free else ()
        return {name: "id" for name in own if reference.frame[name].nunique() > len(reference.frame) / 2}

    def beside(self, dataset: Dataset, frame: pd.DataFrame) -> Dataset:
        from dsdiff_ops.data.labels import store_labels

        if self.target is None:
            return dataset
        _, labels = self._found.get(id(frame)) or self._of(frame)
        return dataset.but(labels=store_labels(self.reading.run.home, labels))

    def earlier(self, entries: list[Entry], now: Interval, series: Series, reference: Dataset) -> list[EarlierData]:
        runs, are_enough = to_look_up(entries, now, self.labels.delay_seconds)
        wanted = [
            (one.digest, {"run": one.run, "period": period_of_run(one, series), "label": one.interval.label})
            for one in runs
        ]
        anchor = next((one.anchor for one in reversed(entries) if one.anchor), None)
        if series.follows_history and not are_enough and anchor not in (None, reference.digest):
            wanted.insert(0, (anchor, {}))
        return [EarlierData(dataset=data, **known) for digest, known in wanted if (data := self._stored(digest))]

    def _stored(self, digest: str | None) -> Dataset | None:
        from dsdiff_ops.data.snapshots import dataset_of, is_whole, manifest_of, read_snapshot

        if digest is None or not is_whole(home := self.reading.run.home, digest):
            return None
        dataset = dataset_of(manifest_of(home, digest))
        return self.beside(dataset, read_snapshot(home, dataset))

    @property
    def caveat(self) -> str | None:
        if self.table is None or self._matches or not len(self.table.labels):
            return self.remark
        count = len(self.table.labels)
        return f"None of the {count:,} labels has the key of one of these rows; if some should, check `labels.key`."
