"""Choose the derived columns of a table's dates, lists, vectors and bytes."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dsdiff_ops.data.clock import Clock, event_rank
from dsdiff_ops.data.kinds import infer_kind
from dsdiff_ops.data.nested import dimensions, elements, gaps, objects
from dsdiff_ops.data.pairing import Pair
from dsdiff_ops.model import SIDES, Column, Kind, Schema, Side, wording
from dsdiff_ops.model.redact import EMAIL
from dsdiff_ops.model.schema import Measure
from dsdiff_ops.model.series import DAY
from dsdiff_ops.sources.dates import from_seconds
from dsdiff_ops.sources.types import BYTES, as_text, is_number_list
from dsdiff_ops.stats.ranks import ks_distance

_PROBED_ROWS = 20_000
_MOST_ELEMENTS = 30
_RAREST_ELEMENT = 0.01
_AN_AGE = 5 * 365 * DAY
_STEPS_OF_AGEING = 21
_SLIGHT = 0.05
_ALIKE = 1.95  # Kolmogorov's statistic that chance exceeds once in a thousand tries


def _derived(parent: str, measure: Measure, kind: Kind, label: str = "", argument: str | None = None) -> Column:
    name = f"{parent} ({label or measure})"
    names = dict.fromkeys(SIDES, name)
    return Column(name=name, kind=kind, names=names, property_of=parent, measure=measure, argument=argument)


def derived_columns(
    schema: Schema, pairs: Mapping[str, Pair], secret: Collection[str], min_rows: int
) -> dict[str, Column]:
    """`pairs` has the columns that both sides hold in one type. No value of a `secret` one gets into a name."""
    probes = {
        name: {side: cells.iloc[:: len(cells) // _PROBED_ROWS + 1] for side, cells in pair.items()}
        for name, pair in sorted(pairs.items())
        if schema.columns[name].kind in ("time", "vector", "nested")
    }
    found, clocks = list[Column](), {}
    for name, pair in probes.items():
        if schema.columns[name].kind == "vector":
            is_one_space = len({*map(dimensions, pair.values())}) == 1
            found += [_derived(name, "length", "number")] + [_derived(name, "norm", "number")] * is_one_space
        elif schema.columns[name].kind == "nested":
            # The fields of a list of structs are as long as it is.
            is_counted = schema.columns[name].paths and name.rpartition(".")[0] in {one.property_of for one in found}
            own = _of_nested(name, pair, schema, name in secret, min_rows)
            found += [one for one in own if one.measure != "length" or not is_counted]
        elif dates := _dates(schema.columns[name], pair):
            found.append(_derived(name, "validity", "category"))
            clocks[name] = dates
    found += [
        _derived(name, "gaps", "number")
        for name, pair in probes.items()
        if schema.columns[name].kind != "time" and any((gaps(cells) > 0).any() for cells in pair.values())
    ]
    found += _against_the_event({name: own for name, own in clocks.items() if not own.is_ambiguous}, schema.time)
    return {column.name: column for column in found if column.name not in schema.columns}


def _of_nested(name: str, pair: Pair, schema: Schema, is_secret: bool, min_rows: int) -> Iterator[Column]:
    cells = [cell for side in pair.values() for cell in objects(side.dropna().head(200))]
    is_struct = any(isinstance(cell, dict) for cell in cells)
    sizes = {len(cell) for cell in cells if cell is not None}
    if not (is_struct and (len(sizes) == 1 or schema.fields(name))):
        yield _derived(name, "length", "number")
    if is_struct or schema.fields(name) or any(side.dtype == BYTES for side in pair.values()):
        return
    held = {side: elements(cells) for side, cells in pair.items()}
    common = [] if any(map(is_number_list, pair.values())) else _common_elements(held, pair, min_rows)
    numbers = [own for own in held.values() if len(own) and own.dtype in ("Int64", "float64")]
    is_amount = numbers and as_text(numbers[0]).isin(common).mean() < 0.8
    if is_amount and infer_kind(name.removesuffix("s"), numbers[0]) == "number":
        yield _derived(name, "mean", "number")
    for place, element in enumerate([] if is_amount else common, 1):
        label = f"has element {place}" if is_secret or EMAIL.search(element) else f"has {wording.name(element)}"
        yield _derived(name, "has", "category", label, element)


def _common_elements(held: dict[Side, pd.Series], pair: Pair, min_rows: int) -> list[str]:
    """Those that one side lacks come first, and then the commonest."""
    once_a_row = {side: as_text(own).rename("element").reset_index().drop_duplicates() for side, own in held.items()}
    rows = pd.DataFrame({side: own["element"].value_counts() for side, own in once_a_row.items()})
    rows = rows.astype(float).fillna(0).sort_index()
    shares = (rows / [len(pair[side]) for side in rows]).max(axis=1)
    is_telling = rows["reference"].where(rows["reference"] > 0, rows["current"]) < min_rows  # as a rare category is
    ranks = (shares + (rows.min(axis=1) == 0))[(shares >= _RAREST_ELEMENT) & ~is_telling]
    return sorted(ranks.sort_values(ascending=False, kind="stable").index[:_MOST_ELEMENTS])


@dataclass(frozen=True)
class _Dates:
    before: np.ndarray  # seconds since 1970, and NaN for a cell that is no real date
    now: np.ndarray
    is_ambiguous: bool

    @property
    def has_hours(self) -> bool:
        return all(len(np.unique(own[np.isfinite(own)] % DAY)) > 2 for own in (self.before, self.now))


def _dates(column: Column, pair: Pair) -> _Dates | None:
    """None for a clock that tells no dates."""
    before, now = (Clock.of_any(pair[side], column) for side in SIDES)
    if not before.is_dated and len(before.known):
        return None
    return _Dates(before.real_times, now.real_times, before.is_ambiguous or now.is_ambiguous)


def _against_the_event(dates: dict[str, _Dates], time: str | None) -> Iterator[Column]:
    """Without an event time, the likeliest one stands in, for ages and for the dates that follow it."""
    if len(dates) < 2 or (time is not None and time not in dates):
        return
    anchor = time or min(dates, key=lambda name: (event_rank(name), np.isnan(dates[name].before).mean(), name))
    for name, own in dates.items():
        is_age = np.mean(dates[anchor].before - own.before > _AN_AGE) > np.isfinite(own.before).mean() / 2
        if name != anchor and _is_comparable(own, dates[anchor], is_event=bool(time or is_age)):
            measure: Measure = "hours after" if own.has_hours and dates[anchor].has_hours else "days after"
            measure = "years before" if is_age else measure
            yield _derived(name, measure, "number", f"{measure} {anchor}", anchor)


def _is_comparable(own: _Dates, event: _Dates, is_event: bool) -> bool:
    """Whether the time between the two would be as it was, if only the calendar had moved on."""
    before, now = (np.isfinite(a + b) for a, b in ((own.before, event.before), (own.now, event.now)))
    if not before.any() or not now.any():
        return False
    dates, events = own.before[before], event.before[before]
    days = from_seconds(np.unique(dates // DAY) * DAY).dt
    is_period = (days.is_month_start | days.is_month_end).all() and not own.has_hours
    if (is_period or 3 * len(days.day) <= len(np.unique(events // DAY))) and np.ptp(dates - events) < 400 * DAY:
        return False  # the start of a week or a month, or the stamp of one export
    if _width(dates - events) < 0.7 * _width(dates):
        return True  # it follows the event, as a delivery does
    # One that was still being filled in, or never moves, is nearer to the later events of the reference itself.
    early, late = ((dates - events)[rows] for rows in (events <= np.median(events), events > np.median(events)))
    is_steady = not len(late) or ks_distance(early, late) <= _chance(early, late)
    return is_event and is_steady and not _only_aged((dates, events), (own.now[now], event.now[now]))


def _chance(a: np.ndarray, b: np.ndarray) -> float:
    return float(max(_ALIKE * np.sqrt(1 / len(a) + 1 / len(b)), _SLIGHT))


def _width(seconds: np.ndarray) -> float:
    return float(np.ptp(np.quantile(seconds, [0.1, 0.9])))


def _only_aged(earlier: tuple[np.ndarray, np.ndarray], later: tuple[np.ndarray, np.ndarray]) -> bool:
    """The same customers signed up no later because time has passed. Where some are new, part of it shows.

    Each argument has the dates and their events.
    """
    before, now, passed = earlier[0] - earlier[1], later[0] - later[1], np.median(later[1]) - np.median(earlier[1])
    if (plain := ks_distance(before, now)) <= _chance(before, now) / 2:
        return False
    parts = np.linspace(0, 1, _STEPS_OF_AGEING * (_width(earlier[0]) > abs(passed)))
    aged = min([ks_distance(earlier[0], later[0]), *(ks_distance(before, now + part * passed) for part in parts)])
    return aged <= min(_chance(before, now), plain / 2)
