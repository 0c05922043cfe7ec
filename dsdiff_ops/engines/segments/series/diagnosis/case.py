"""The signals of one window that no finding explains yet, and the making of a finding from some of them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dsdiff_ops.engines.segments.series.anomaly import Anomaly
from dsdiff_ops.engines.segments.series.cells import ALL, Cells, label_of
from dsdiff_ops.engines.segments.series.signal import Signal
from dsdiff_ops.engines.segments.series.signals import Signals
from dsdiff_ops.model import EXAMPLE_ROWS, Condition, Curve, Finding, Scope, Statistic, Value
from dsdiff_ops.products.base import Context

_ALIKE = 3.0  # the score at which a source joins others that broke in the same way
_FEWEST_INSTANTS = 8
_PICTURED = 60  # windows


@dataclass(frozen=True)
class Extent:
    """Where a signal is: in all rows, or in some sources of one column."""

    signals: list[Signal]  # the leading one first

    @property
    def lead(self) -> Signal:
        return self.signals[0]

    @property
    def scopes(self) -> list[Scope]:
        return [] if self.lead.scope == ALL else list(dict.fromkeys(one.scope for one in self.signals))

    def mean(self, figure: Callable[[Signal], float]) -> float:
        own = [one for one in self.signals if one.key == self.lead.key and one.measure == self.lead.measure]
        own = [one for one in own if (one.scope == ALL) == (self.lead.scope == ALL) and np.isfinite(figure(one))]
        sizes = [one.judgement.track.figures[1, -1][one.place] for one in own]
        return float(np.average([*map(figure, own)], weights=sizes)) if own else 0.0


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

    def each(self, *measures: str, sign: int = 0) -> Iterator[Signal]:
        """The strongest first, for as long as no finding has taken them."""
        for signal in [one for one in self.left if one.measure in measures and one.change * sign >= 0]:
            if signal in self.left:
                yield signal

    def extent(self, signal: Signal) -> Extent:
        """The sources that broke alike, if the others did not; and else all rows."""
        judgement, key, sign = signal.judgement, signal.key, np.sign(signal.change)
        same = [one for one in self.left if one.judgement is judgement and one.key == key and one.change * sign > 0]
        whole, scopes = next((one for one in same if one.scope == ALL), None), judgement.track.scopes
        own = judgement.own_change[:, key] * sign
        moves = (
            np.abs(judgement.now[:, key] - judgement.expected[:, key]) if judgement.measure.scale == "share" else own
        )
        moves, sizes, best = np.where(own > 0, moves, -np.abs(moves)), judgement.track.figures[1, -1, :, key], None
        for by in dict.fromkeys(scope.by for scope in scopes[1:] if scope.by != signal.column or not scope.by):
            rows = [row for row, scope in enumerate(scopes) if row and scope.by == by and np.isfinite(own[row])]
            found = [one for one in same if one.row in rows and (whole is signal or one.is_open == signal.is_open)]
            least = max(abs(one.change) for one in found) / 2 if found else 2 * abs(signal.change)
            if judgement.measure.scale == "share" and found:  # one that is empty did not break as those with a few gaps
                deepest = max(moves[one.row] for one in found)
                found = [one for one in found if moves[one.row] >= deepest / 3]
                found.sort(key=lambda one: -moves[one.row])
            alike = [Signal(judgement, row, key) for row in rows if row not in [one.row for one in same]]
            found += [one for one in alike if by and one.strength >= _ALIKE and one.change * sign >= least]
            inside, rest = [one.row for one in found], [row for row in rows if row not in [one.row for one in found]]
            if not found or (whole is None and signal.scope == ALL):
                continue
            depth = np.average(moves[inside], weights=sizes[inside])
            explained = depth * sizes[inside].sum() / sizes[0]
            if whole and (
                explained < 0.6 * moves[0]
                or (by and (not rest or np.average(moves[rest], weights=sizes[rest]) > depth / 3))
            ):
                continue
            rank = (sum(one.strength**2 for one in found) / np.sqrt(len(found)), depth)
            best = max(best or (rank, found), (rank, found), key=lambda pair: pair[0])
        return Extent(best[1] if best else [whole or signal])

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
    ) -> None:
        """`tests` mark the faulty rows within the sources. Where no rule can, `rows` is a mask of them."""
        lead, scopes = extent.lead, extent.scopes if scopes is None else scopes
        place = self.where(scopes)
        share = float(self.now.inside(scopes).mean())
        counted = self.context.counted([*place, *tests]) if tests or (place and rows is None) else {}
        figures: dict[str, Any] = {"now": extent.mean(lambda one: one.now), "usual": extent.mean(lambda one: one.usual)}
        if tests and share:
            figures["now"] = min(1.0, counted["current"] / (self.context.tables["current"].share(place) or share))
        figures |= {key: getattr(payload, key) for key in payload.model_fields_set & {"now", "usual", "touched"}}
        if rows is not None:
            held = np.intersect1d(self.now.positions[rows], self.context.tables["current"].held)
            counted["rows"] = {"reference": [], "current": held[:EXAMPLE_ROWS].tolist()}
        if lead.since is not None:
            since = float(lead.judgement.history.starts[lead.since])
            figures |= {"since": since, "began_on": lead.judgement.history.period.label(since)}
        explained = [one for one in self.left if self._explains(one, columns, scopes, share)]
        taken = self.take([*extent.signals, *explained])
        own = [one.statistic for one in extent.signals]
        payload = payload.but(
            sources=[Value.of(place[0].column, value) for value in place[0].value] if scopes and scopes[0].by else [],
            segment=scopes[0].value if scopes and not scopes[0].by else None,
            score=round(lead.strength, 1),
            statistics=own,
            along=[one for one in taken if one not in own],
            **{"touched": share * abs(figures["now"] - figures["usual"])} | figures,
        )
        self.findings.append(Finding(payload=payload, columns=columns, picture=trend(lead), **counted))

    def take(self, signals: Iterable[Signal]) -> list[Statistic]:
        taken = dict.fromkeys(signals)
        self.left = [one for one in self.left if one not in taken]
        return [one.statistic for one in taken]

    def also_explains(self, signals: Iterable[Signal]) -> None:
        """The last finding does."""
        last = self.findings[-1]
        assert isinstance(last.payload, Anomaly)
        self.findings[-1] = last.saying(along=[*last.payload.along, *self.take(signals)])

    def _explains(self, signal: Signal, columns: list[str], scopes: list[Scope], share: float) -> bool:
        if not {*signal.columns} & {*columns}:
            return False
        if not scopes or signal.scope in scopes:
            return True
        if signal.scope == ALL:
            return signal.judgement.measure.scale != "share" or abs(signal.now - signal.expected) <= 1.5 * share
        # Ranks and fences are those of the whole window, so a broken source moves the others' too.
        return signal.scope.by != scopes[0].by or signal.measure in ("rank", "far", "spread", "relation")


def trend(signal: Signal) -> Curve:
    """The statistic in the last windows and now, with the range that was expected."""
    judgement, history = signal.judgement, signal.judgement.history
    near = np.sort(np.argsort(np.abs(history.slots), kind="stable")[: _PICTURED * (1 if signal.since is None else 2)])
    values, reach = judgement.track.figures[2, :, signal.row, signal.key], judgement.smallest_change()[signal.place]
    centre = judgement.scaled[-1][signal.place] - judgement.own_change[signal.place]
    deviation = np.broadcast_to(judgement.deviations, judgement.change.shape)[signal.place]
    band = judgement.measure.unscaled(
        (centre + np.array([-1, 1]) * (reach - 0.84 * judgement.error[signal.place])) * deviation
    )
    if signal.measure == "magnitude":
        values, band = 10**values, 10**band
    subject = " and ".join(filter(None, signal.columns))
    return Curve(
        title=f"{judgement.measure.title.capitalize()}{f' of {subject}' * bool(subject)}, window by window",
        caption="The bar is the range that would have been ordinary." * bool(np.isfinite(band).all()),
        plots=[] if judgement.measure.scale in ("share", "log", "correlation") else [*filter(None, signal.columns)],
        x=[*history.starts[near], history.period.start],
        series={"reference": [*values[near], None], "current": [*[None] * len(near), values[-1]]},
        y_axis=judgement.measure.title,
        percent=judgement.measure.scale == "share" or signal.measure == "silence",
        mark=None if signal.since is None else history.starts[signal.since],
        is_dated=history.period.is_dated,
        band=tuple(band) if np.isfinite(band).all() else None,
    )
