"""The pictures of a finding, besides those that its engine drew."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from dsdiff_ops.model import SIDES, Bars, Condition, Curve, Evidence, Finding, Value, rule
from dsdiff_ops.model.wording import name
from dsdiff_ops.products.base import Context
from dsdiff_ops.report.members import is_usable

if TYPE_CHECKING:
    from dsdiff_ops.report.over_time import OverTime

_MOST_DISTRIBUTIONS = 2
_MOST_SOURCES = 12
_PARTS = 20
_DRAWN_ROWS = 100_000


def is_over_time(shape: Evidence) -> bool:
    return isinstance(shape, Curve) and bool(shape.x_labels)


@dataclass
class Illustrator:
    context: Context  # with the properties of texts and media as columns

    @cached_property
    def _over_time(self) -> "OverTime":
        from dsdiff_ops.report.over_time import OverTime

        return OverTime(self.context)

    def pictures(self, finding: Finding, masked: Finding) -> list[Evidence]:
        """When, where and what. Only the first may be drawn of a rule that is withheld."""
        timed = [one for one in finding.pictures if isinstance(one, Curve) and is_over_time(one)]
        own = [one for one in finding.pictures if not is_over_time(one)]
        if not (finding.decides or finding.payload.warning):
            return finding.pictures
        shapes: list[Evidence | None] = [self._over_time.dated(one, finding) for one in timed]
        shapes += own if timed else [self._over_time.curve(finding, masked), *own]
        if is_usable([*masked.where, *masked.payload.source()], self.context):
            is_of_a_share = not (
                timed or finding.payload.averaged(finding) or finding.payload.nature(finding) == "model"
            )
            shapes.append(self._by_source(finding) if is_of_a_share else None)
            is_drawn = finding.picture is not None and not is_over_time(finding.picture)
            shapes += [] if is_drawn or finding.payload.is_relation else self._distributions(finding)
        return [*filter(None, shapes)]

    def relation(self, finding: Finding) -> list[Evidence]:
        """The best picture first. The next serves where that is withheld."""
        from dsdiff_ops.products import pictures

        names, place = self._drawable(finding.columns)[:2], finding.payload.source()
        if len(names) < 2 or not is_usable(place, self.context):
            return []
        frames = self._frames(names, place)
        caption = f"Of the rows where {rule(place)}." if place else ""
        shapes = pictures.relation(frames, *names), pictures.relation_bars(frames, *names)
        return [shape.but(caption=caption) for shape in shapes if shape]

    def _drawable(self, names: list[str]) -> list[str]:
        columns = (self.context.schema.columns.get(one) for one in dict.fromkeys(names))
        return [one.name for one in columns if one and one.kind in ("number", "category") and len(one.names) == 2]

    def _frames(self, names: list[str], where: list[Condition]) -> Any:
        frames = self.context.samples(names, _DRAWN_ROWS)
        return tuple(frame[own] for frame, own in zip(frames, self.context.matching(where, frames), strict=True))

    def _distributions(self, finding: Finding) -> list[Evidence]:
        """Of each column, among the rows that meet the conditions on the others."""
        from dsdiff_ops.products.pictures import distribution

        where, shapes = finding.where or finding.payload.source(), list[Evidence]()
        tested = [column for column in finding.columns if any(test.column == column for test in finding.where)]
        for column in self._drawable(tested or finding.columns)[:_MOST_DISTRIBUTIONS]:
            others = [test for test in where if test.column != column]
            if not all(map(len, frames := self._frames([column], others))):
                others, frames = [], self._frames([column], [])
            marking = [test for test in finding.where if test.column == column]
            title = name(column) + (f", where {rule(others)}" if others else "")
            shapes.append(distribution([frame[column] for frame in frames], title, marking))
        return shapes or ([self._by_position(finding)] if finding.where else [])

    def _by_position(self, finding: Finding) -> Curve:
        """Ids, dates and texts have no distribution to show. A load that broke off shows in the order of the rows."""
        series = {}
        for side, table in self.context.tables.items():
            part = table.held * _PARTS // table.rows
            hits, rows = (np.bincount(part, one, _PARTS) for one in (table.matching(finding.where), None))
            series[str(side)] = np.divide(hits, rows, out=np.full(_PARTS, np.nan), where=rows > 0)
        return Curve(
            title="Where such rows lie, from the first row to the last",
            x=(np.arange(_PARTS) + 0.5) * 100 / _PARTS,
            series=series,
            x_axis="percent of the way through the rows",
            y_axis="share of rows",
            percent=True,
        )

    def _by_source(self, finding: Finding) -> Bars | None:
        import pandas as pd

        by = self.context.watch.by or ()
        places = [test for test in finding.where if test.column in by] + finding.payload.source()
        place = next((test for test in places if test.op == "in" and self._drawable([test.column])), None)
        rest = [test for test in finding.where if place and test.column != place.column]
        if place is None or not rest:
            return None
        frames = self.context.samples([place.column], _DRAWN_ROWS)
        shares = [
            pd.Series(held).groupby(frame[place.column].to_numpy(dtype=object)).mean().to_dict()
            for frame, held in zip(frames, self.context.matching(rest, frames), strict=True)
        ]
        sizes = frames[1][place.column].value_counts().to_dict()
        levels = sorted(shares[1], key=lambda level: (level not in place.value, -sizes[level]))
        shown = levels[:_MOST_SOURCES]
        return Bars(
            title=f"Rows where {rule(rest)}, by {name(place.column)}",
            caption=f"{len(levels) - len(shown)} smaller ones are not drawn." * (len(levels) > len(shown)),
            labels=Value.each(place.column, shown),
            series={side: [own.get(level) for level in shown] for side, own in zip(SIDES, shares, strict=True)},
            rows=[(0, sizes[level]) for level in shown],
            axis="share of its rows",
            percent=True,
            marked=[at for at, level in enumerate(shown) if level in place.value],
        )
