"""Read a run's sources. Which reference that is can depend on the monitor's history, and so on the current data."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from dsdiff_ops.config import Monitor
from dsdiff_ops.engines.base import Engine
from dsdiff_ops.errors import InputError, NothingDueError, SourceAbsentError
from dsdiff_ops.model import SIDES, DynamicReference, Interval, Source
from dsdiff_ops.model.source import Stretch
from dsdiff_ops.monitor.references import OWN_PAST, choose
from dsdiff_ops.monitor.registry import TrainingData, training_data
from dsdiff_ops.runner.dating import Dating
from dsdiff_ops.runner.run import Reference, Run
from dsdiff_ops.runner.training_data import as_logged
from dsdiff_ops.stats.threads import in_threads
from dsdiff_ops.store.buckets import using_store
from dsdiff_ops.store.home import create

if TYPE_CHECKING:
    import pandas as pd

    from dsdiff_ops.data.sampling import Sampler
    from dsdiff_ops.sources.loaded import Loaded

Role = Literal["reference", "current", "holdout", "labels"]
# Given a role and the monitor's source for it: the source as it is to be read, and its store's credentials.
Locate = Callable[[Role, Source | None], "tuple[Source | pd.DataFrame, Mapping[str, Any]]"]


class LateDataError(SourceAbsentError):
    """The current data is the source that is absent."""


def own_source(monitor: Monitor, role: Role, source: Source | None) -> Source:
    side = monitor.policy.terms.of(role)
    if source is None:
        raise InputError(f"No {side} source was given. Pass one, or set `{side}` in the monitor file.")
    if source.needs_airflow:
        raise InputError(
            f"The monitor's {side} source has a template or a connection, which only Airflow can fill in. "
            "Pass the source itself."
        )
    return source.within(monitor.folder)


def _is_parquet(source: Source | None) -> bool:
    return source is not None and source.uri.endswith(".parquet")


@dataclass
class Reading:
    run: Run
    monitor: Monitor
    locate: Locate
    frames_date_format: str | None = None  # DataFrames have no read options
    is_one_of_several: bool = False  # the tables of a gate
    loaded: dict[Role, Loaded] = field(default_factory=dict)
    origins: dict[Role, str] = field(default_factory=dict)
    date_formats: dict[Role, str | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        create(self.run.home)

    def read(self, role: Role, configured: Source | None) -> None:
        self.loaded[role] = self.load(role, configured)

    def load(
        self, role: Role, configured: Source | None, samples: bool = True, stretch: Stretch | None = None
    ) -> Loaded:
        return self._loader(role, configured, samples, stretch)()

    def _loader(
        self, role: Role, configured: Source | None, samples: bool = True, stretch: Stretch | None = None
    ) -> Callable[[], Loaded]:
        """Any thread can do the reading itself. Airflow answers `locate` in the task's own."""
        from dsdiff_ops.data.content import read_side
        from dsdiff_ops.sources.backends.live import is_live
        from dsdiff_ops.sources.media.reading import MediaReader
        from dsdiff_ops.sources.reading import origin

        source, login = self.locate(role, configured)
        self.origins[role] = origin(source)
        self.date_formats[role] = source.date_format if isinstance(source, Source) else self.frames_date_format
        if isinstance(source, Source):
            categories = [name for name, kind in self.monitor.kinds.items() if kind == "category"]
            source = source.but(text_columns=source.text_columns + categories).only(stretch)
        # What the first source turns out to be is expected of the others too.
        modality = next((one.content[0] for one in self.loaded.values() if one.content), self.monitor.modality)
        media = MediaReader(self.run.home, self.monitor.column, [*self.monitor.with_a_role, *self.monitor.ignore])
        uri, side = source.uri if isinstance(source, Source) else "", self.monitor.policy.terms.of(role)
        engines = [step for step in self.monitor.steps().values() if isinstance(step, Engine)]
        is_copied = role == "current" and is_live(source) and any(engine.needs_all_rows for engine in engines)
        sampler = self._sampler() if samples and not is_copied else None

        def load() -> Loaded:
            try:
                with using_store(uri, login, f"The {side} source ({self.origins[role]})"):
                    return read_side(source, side, login, modality, media, sampler, self.monitor.ignore)
            except SourceAbsentError as error:
                raise (LateDataError(*error.args) if role == "current" else error) from None

        return load

    def _sampler(self) -> Sampler | None:
        """A rewriting needs every text."""
        from dsdiff_ops.data.sampling import Sampler

        asked = [int(values.get("sample_rows", 0)) for values in self.monitor.settings.values()]
        return (
            None
            if not self.monitor.policy.samples or self.monitor.modality == "text"
            else Sampler(self.run.home, max([0, *asked]))
        )

    def read_sides(self, dating: Dating) -> tuple[Reference, Interval]:
        read = self._read_one_table if self.monitor.source else self._read_two_sources
        reference, interval = read(dating)
        if reference.absent:
            self.stand_in_for_reference()
        else:
            self._ignore_chosen_folders()
        for side in SIDES:
            self.date_formats[side] = self.date_formats[side] or dating.date_format
        return reference, interval

    def _ignore_chosen_folders(self) -> None:
        """Where /id=7/ is set against /id=8/, that `id` differs is the caller's choice, and no finding."""
        reference, current = (self.loaded[side] for side in SIDES)
        named = {*self.monitor.with_a_role, *self.monitor.watched, *self.monitor.kinds}
        chosen = [
            name
            for name in current.path_columns
            if name in (reference.index_columns if reference.made_of else reference.path_columns)
            if name in reference.frame and name not in named
            if {*reference.frame[name].dropna().unique()} != {*current.frame[name].dropna().unique()}
        ]
        reference.ignored = [*reference.ignored, *chosen]

    def stand_in_for_reference(self) -> None:
        """The current data does, so that its columns can be settled."""
        for part in (self.loaded, self.origins, self.date_formats):
            part["reference"] = part["current"]  # type: ignore[assignment]

    def _read_two_sources(self, dating: Dating) -> tuple[Reference, Interval]:
        monitor, journal = self.monitor, dating.journal
        past = monitor.reference if isinstance(monitor.reference, DynamicReference) else None
        source = monitor.reference.start if isinstance(monitor.reference, DynamicReference) else monitor.reference
        own, words, runs = "" if past else source and source.dated(source.origin), "", list[str]()
        if trained := training_data(past.model, self.run.home) if past and past.model else None:
            source = source.but(uri=trained.uri) if source and not source.is_live else Source(uri=trained.uri)
            source, own = source.but(version=trained.table_version, as_of=None), trained.words
        follows_history = (past and not past.model) or any(
            one.action == "accept" and one.reference == own for one in journal.standing
        )
        if own is not None and follows_history:
            self.read("current", monitor.current)
        elif trained is None and monitor.column is None and all(map(_is_parquet, (source, monitor.current))):
            # Hashing, copying and decoding Parquet release the interpreter.
            loaders = self._loader("reference", source), self._loader("current", monitor.current)
            self.loaded["reference"], self.loaded["current"] = in_threads(operator.call, loaders)
            if self.loaded["reference"].content and monitor.modality is None:  # which is expected of the other too
                self.read("current", monitor.current)
        else:
            words = self._read_own_reference(source, trained)
            self.read("current", monitor.current)
        self._find_time(dating)
        interval = dating.interval(self.loaded["current"].frame, self.date_formats["current"])
        interval = dating.placed(interval, self.loaded["current"])
        if "reference" not in self.loaded:
            if chosen := choose(journal, interval, past, own or "", self._is_stored):
                self._read_snapshots(runs := chosen.digests, words := chosen.words)
            elif source:
                words = self._read_own_reference(source, trained)
            else:
                return Reference(own=own, past=past, absent=True), interval
            self._find_time(dating)
        fixed = f"the {'starting' if past else 'fixed'} source {self.origins['reference']}"
        words = words or (fixed if own is not None else "the DataFrame that was given")
        return Reference(words=words, own=own, past=past, runs=runs), interval

    def _read_own_reference(self, source: Source | None, trained: TrainingData | None) -> str:
        """Return what it is in words, if it is a model's training data."""
        self.read("reference", source)
        if trained is None or trained.table_version is not None:  # a version of a table cannot have changed
            return trained.words if trained else ""
        located, login = self.locate("reference", source)
        assert isinstance(located, Source)
        return as_logged(trained, located, login, self.loaded["reference"])

    def _find_time(self, dating: Dating) -> None:
        """A folder that the path names may be dated otherwise than the run, so it is the time only by request."""
        unmeant = [] if self.monitor.time else self.loaded["current"].path_columns
        frames = {side: self.loaded[side].frame for side in SIDES if side in self.loaded}
        frames["current"] = frames["current"].drop(columns=unmeant) if unmeant else frames["current"]
        dating.find(frames, self.date_formats["current"])

    def _read_one_table(self, dating: Dating) -> tuple[Reference, Interval]:
        from dsdiff_ops.runner.one_table import OneTable

        table, journal = OneTable(self, dating, self.monitor.source), dating.journal
        dating.trigger = dating.trigger.but(interval=(interval := table.interval()))
        if (current := table.between(interval.start, interval.end)) is None:
            absent = f"The source ({self.origins['current']}) has no rows for {interval.label}"
            if not table.is_due(interval):
                raise NothingDueError(f"{absent}, and usually has none at that time of the week.")
            raise LateDataError(f"{absent}. Check that the upstream load has finished.")
        self.loaded["current"], reference = current, Reference(own="", past=OWN_PAST)
        interval = dating.placed(interval, current)
        start = next((one.memory.start for one in reversed(dating.earlier(interval)) if one.memory), None)
        if chosen := choose(journal, interval, OWN_PAST, "", self._is_stored):
            self._read_snapshots(chosen.digests, chosen.words)
            return reference.but(words=chosen.words, runs=chosen.digests), interval
        if start and self._is_stored(start):
            self._read_snapshots([start], self.origins["current"])
        elif past := table.past(interval):
            self.loaded["reference"], self.origins["reference"] = past, self.origins["current"]
            self.date_formats["reference"] = self.date_formats["current"]
        else:
            return reference.but(absent=True), interval
        return reference.but(words="the table's past, as the monitor's first run read it", is_start=True), interval

    def _is_stored(self, digest: str) -> bool:
        from dsdiff_ops.data.snapshots import is_whole

        return is_whole(self.run.home, digest)

    def _read_snapshots(self, digests: list[str], words: str) -> None:
        from dsdiff_ops.data.snapshots import as_source

        self.loaded["reference"] = as_source(self.run.home, digests, self.monitor.ignore)
        self.origins["reference"], self.date_formats["reference"] = words, self.date_formats["current"]
