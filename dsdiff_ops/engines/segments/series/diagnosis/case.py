"""The signals of one window that no finding explains yet, and the making of a finding from some of them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dsdiff_ops.engines.segments.series.anomaly import Anomaly
from dsdiff_ops.engines.segments.series.cells import ALL, Cells, label_of
from dsdiff_ops.engines.segments.series.diagnosis.extents import Extent, Spread
from dsdiff_ops.engines.segments.series.pictures import among_sources, trend
from dsdiff_ops.engines.segments.series.signal import Signal
from dsdiff_ops.engines.segments.series.signals import Signals
from dsdiff_ops.model import EXAMPLE_ROWS, Condition, Finding, Scope, Statistic, Value
from dsdiff_ops.products.base import Context

_FEWEST_INSTANTS = 8


@dataclass
class Case:
    context: Context
    signals: Signals
    before: Cells  # the rows of comparable windows
    left: list[Signal]
    findings: list[Finding] = field(default_factory=list)
    is_misdelivered: bool = False  # the rows are not a fair sample of their period

    @property
    def now(self) -> Cells:
        return self.signals.baseline.now

    def each(self, *measures: str, sign: int = 0, of_properties: bool | None = None) -> Iterator[Signal]:
        """The strongest first, for as long as no finding has taken them.

        `of_properties` keeps only, or leaves out, the properties of texts and media. We measure those ourselves, so no
        unit or join can have broken them.
        """
        for signal in [one for one in self.left if one.measure in measures and one.change * sign >= 0]:
            if signal in self.left and (
                of_properties is None or of_properties == any(map(self.content_of, signal.columns))
            ):
                yield signal

    def content_of(self, column: str) -> str | None:
        return self.context.schema.columns[column].property_of if column else None

    def extent(self, signal: Signal) -> Extent:
        return Spread(signal, self.left).extent()

    def is_a_blip(self, rows: np.ndarray, scopes: list[Scope]) -> bool:
        """Whether these rows are of a few instants among many, such as one hour's readings of all stations."""
        inside = self.now.inside(scopes)
        if self.now.times is None or rows[inside].mean() >= 0.1:
            return False
        own, every = (len(np.unique(self.now.times[one])) for one in (rows & inside, inside))
        return own < min(_FEWEST_INSTANTS, every / 10)

    def value(self, column: str, label: str) -> Any:
        """As the source has it."""
        for cells in (self.now, self.signals.baseline.before):
            for value in cells.coded(column)[1].tolist():
                if label_of(value) == label:
                    return int(value) if isinstance(value, float) and value.is_integer() else value
        is_text = column in self.now.codes and any(isinstance(one, str) for one in self.now.values[column][:1])
        return label if is_text or not label.lstrip("-").isdigit() else int(label)

    def where(self, scopes: Sequence[Scope]) -> list[Condition]:
        if not scopes:
            return []
        if not scopes[0].by:
            return self.context.watch.segments[scopes[0].value]
        return [Condition(column=scopes[0].by, op="in", value=[self.value(*scope) for scope in scopes])]

    def sides(self, column: str, scopes: list[Scope]) -> tuple[np.ndarray, np.ndarray]:
        """A number's values in these sources, in the comparable windows and now."""
        before, now = (cells.numbers[column][cells.inside(scopes)] for cells in (self.before, self.now))
        return before if np.isfinite(before).any() else self.before.numbers[column], now

    def report(
        self,
        payload: Anomaly,
        extent: Extent,
        columns: list[str],
        tests: Sequence[Condition] = (),
        rows: np.ndarray | None = None,
        scopes: list[Scope] | None = None,
        order: np.ndarray | None = None,
    ) -> None:
        """`tests` mark the faulty rows within the sources. Where no rule can, `rows` is a mask of them.

        `order` holds a sort key for every current row, by which the examples are shown.
        """
        lead, scopes = extent.lead, extent.scopes if scopes is None else scopes
        place = self.where(scopes)
        share = float(self.now.inside(scopes).mean())
        counted = self.context.counted([*place, *tests]) if tests or (place and rows is None) else {}
        figures: dict[str, Any] = {"now": extent.mean(lambda one: one.now), "usual": extent.mean(lambda one: one.usual)}
        if tests and share:
            figures["now"] = min(1.0, counted["current"] / (self.context.tables["current"].share(place) or share))
        figures |= {key: getattr(payload, key) for key in payload.model_fields_set & {"now", "usual", "touched"}}
        if rows is not None:
            counted["rows"] = self._as_examples(rows, order)
        if (since := lead.onset) is not None:
            began_on = lead.judgement.history.period.label(since)
            figures |= {"since": since, "began_on": began_on, "is_sudden": lead.since is None}
        contents = [*filter(None, map(self.content_of, columns))]  # what darkens an image moves all its properties
        touched = [*columns, *(name for content in contents for name in self.context.schema.properties(content))]
        explained = [one for one in self.left if self._explains(one, touched, scopes, share)]
        taken = self.take([*extent.signals, *extent.along, *explained])
        own = [one.statistic for one in extent.signals]
        payload = payload.but(
            sources=[Value.of(place[0].column, value) for value in place[0].value] if scopes and scopes[0].by else [],
            segment=scopes[0].value if scopes and not scopes[0].by else None,
            score=round(lead.strength, 1),
            is_of_a_property=bool(contents),
            statistics=own,
            along=[one for one in taken if one not in own],
            **{"touched": share * abs(figures["now"] - figures["usual"])} | figures,
        )
        pictures = {"picture": trend(lead), "more_pictures": among_sources(lead, scopes, self.now)}
        self.findings.append(Finding(payload=payload, columns=columns, **pictures, **counted))

    def take(self, signals: Iterable[Signal]) -> list[Statistic]:
        taken = dict.fromkeys(signals)
        self.left = [one for one in self.left if one not in taken]
        return [one.statistic for one in taken]

    def pool_the_last(self, is_same: Callable[[Any, Any], bool]) -> None:
        """With an earlier finding of the same cause, in other columns of the same sources."""
        *earlier, last = self.findings
        own: Any = last.payload
        for place, one in enumerate(earlier):
            theirs: Any = one.payload
            if type(theirs) is type(own) and theirs.place == own.place and is_same(theirs, own):
                pooled = one.saying(statistics=theirs.statistics + own.statistics, along=theirs.along + own.along)
                earlier[place] = pooled.but(columns=one.columns + last.columns)
                self.findings[:] = earlier
                return

    def amend_the_last(self, **fields: Any) -> None:
        self.findings[-1] = self.findings[-1].but(**fields)

    def _as_examples(self, rows: np.ndarray, order: np.ndarray | None) -> dict[str, list[int]]:
        """These current rows, as far as the report can look them up."""
        places = np.flatnonzero(rows)
        if order is not None:
            places = places[np.argsort(order[places], kind="stable")]
        positions = self.now.positions[places]
        held = positions[np.isin(positions, self.context.tables["current"].held)]
        return {"reference": [], "current": held[:EXAMPLE_ROWS].tolist()}

    def also_explains(self, signals: Iterable[Signal]) -> None:
        """The last finding does."""
        last = self.findings[-1]
        assert isinstance(last.payload, Anomaly)
        self.findings[-1] = last.saying(along=[*last.payload.along, *self.take(signals)])

    def _explains(self, signal: Signal, columns: list[str], scopes: list[Scope], share: float) -> bool:
        if not {*signal.columns} & {*columns}:
            return False
        if signal.measure == "share" and scopes and scopes[0].by == signal.column:
            return False  # another source may have stopped as well
        if not scopes or signal.scope in scopes:
            return True
        if signal.scope == ALL:
            return signal.judgement.measure.scale != "share" or abs(signal.now - signal.expected) <= 1.5 * share
        # Ranks and fences are those of the whole window, so a broken source moves the others' too.
        return signal.scope.by != scopes[0].by or signal.measure in ("rank", "far", "spread", "relation")
