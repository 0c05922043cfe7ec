"""Values that are stuck, swapped, in another unit, of another sign, rounded or far out."""

from itertools import combinations

import numpy as np

from dsdiff_ops.engines.segments.rules.scale import KNOWN_FACTORS, find_scaling
from dsdiff_ops.engines.segments.series import payloads
from dsdiff_ops.engines.segments.series.cells import ALL, Cells, label_of
from dsdiff_ops.engines.segments.series.diagnosis.case import Case
from dsdiff_ops.engines.segments.series.diagnosis.extents import Extent
from dsdiff_ops.engines.segments.series.measuring import far_out, is_spike
from dsdiff_ops.engines.segments.series.residuals import TELLING
from dsdiff_ops.engines.segments.series.signal import Signal
from dsdiff_ops.model import Condition, Value
from dsdiff_ops.stats.forecasts import median
from dsdiff_ops.stats.ranks import ks_distance
from dsdiff_ops.stats.thresholds import best_threshold, roundest

_FEWEST_STUCK = 10  # rows of a source; fewer can be one product on offer
_SURELY_A_UNIT = np.log10(7)  # no mix of rows moves a column by more, where a campaign can double it


def dividing_line(column: str, before: np.ndarray, now: np.ndarray) -> list[Condition]:
    """The one condition that holds the most current rows beyond what it held before."""
    if (threshold := best_threshold(before, now)) is None:
        return [Condition(column=column, op="present")]
    shares = [np.mean(side[np.isfinite(side)] > threshold) for side in (before, now)]
    return [Condition(column=column, op=">" if shares[1] > shares[0] else "<=", value=threshold)]


def swaps(case: Case) -> None:
    for signal in case.each("order", of_properties=False):
        extent = case.extent(signal)
        first, second = (case.now.numbers[name] for name in signal.columns)
        now, usual = (extent.mean(figure) for figure in (lambda one: one.now, lambda one: one.expected))
        past = [case.before.numbers[name] for name in signal.columns]
        # Swapped, the two keep their ratio upside down. A unit or a stuck value that breaks their order does not.
        inside = case.now.inside(extent.scopes)
        is_turned = now > 0.5 and _are_alike((second - first)[inside], past[0] - past[1], 0.45)
        if is_turned and _is_sized_alike(first, second, past, inside):
            case.report(payloads.Swap(now=now, usual=usual), extent, signal.columns, rows=(first > second) & inside)
    moved = [one for one in case.each("level", "rank", "magnitude", of_properties=False) if one.since is None][:30]
    for one, other in combinations(moved, 2):
        if one.column == other.column or one.scope != other.scope or not {one, other} <= {*case.left}:
            continue
        extent, columns = case.extent(one), [one.column, other.column]
        (a, a_now), (b, b_now) = (case.sides(name, extent.scopes) for name in columns)
        if max(_distance(a_now, b), _distance(b_now, a)) < 0.6 * min(_distance(a_now, a), _distance(b_now, b)):
            case.report(
                payloads.Swap(now=1, usual=0),
                Extent([*extent.signals, other]),
                columns,
                rows=case.now.inside(extent.scopes),
            )


def _distance(a: np.ndarray, b: np.ndarray) -> float:
    return ks_distance(a[np.isfinite(a)], b[np.isfinite(b)])


def _are_alike(a: np.ndarray, b: np.ndarray, most: float) -> bool:
    return _distance(np.sign(a), np.sign(b)) < most


def _is_sized_alike(first: np.ndarray, second: np.ndarray, past: list[np.ndarray], rows: np.ndarray) -> bool:
    """Whether their ratio is nearer to the inverse of the usual one than a change of unit would leave it."""
    with np.errstate(divide="ignore", invalid="ignore"):
        now, usual = (np.log(np.abs(a / b)) for a, b in ((second[rows], first[rows]), past))
    now, usual = (side[np.isfinite(side)] for side in (now, usual))
    return bool(len(now) and len(usual)) and abs(np.median(now) - np.median(usual)) < max(
        0.7, np.ptp(np.quantile(usual, [0.25, 0.75]))
    )


def stuck_values(case: Case, of_properties: bool = False) -> None:
    """One value that took a share of the rows. A far-out or negative placeholder is such a value too."""
    for signal in case.each("zeros", "top", "far", "negatives", sign=1, of_properties=of_properties):
        extent, column = case.extent(signal), signal.column
        before, now = (cells.take(cells.inside(extent.scopes)) for cells in (case.before, case.now))
        before = before if len(before) else case.before
        count = case.signals.find("rows", ALL)
        if column in now.codes and count and count.change < np.log(1 - (signal.now - signal.expected) / 2):
            continue  # the rows of its other values are gone
        usual, counts = before.counts(column) / len(before), now.counts(column)
        gains = counts / len(now) - usual.reindex(counts.index, fill_value=0)
        if signal.measure in ("far", "negatives"):
            cells = case.now.numbers[column]
            gains = gains[gains.index.isin(cells[far_out(cells) if signal.measure == "far" else cells < 0])]
        if gains.empty:
            continue
        value = 0 if signal.measure == "zeros" else gains.idxmax()
        rise = extent.mean(lambda one: one.now - one.expected) * counts.sum() / len(now)
        is_new_name = column in now.codes and value not in usual.index and counts.iloc[0] < 0.9 * counts.sum()
        if signal.measure != "zeros" and not signal.is_open:
            is_mix = usual.get(value, 0) > 0.02 and counts[value] < 0.9 * counts.sum()
            is_mix &= column in now.codes or counts[value] / len(now) < 3 * usual.get(value, 0)  # a common price
            if gains[value] < 0.6 * rise or is_mix or (is_new_name and len(usual) < 60) or _is_scaled(case, extent):
                continue
        if value in (np.inf, -np.inf) or (counts.get(value, 0) < 0.9 * counts.sum() and _is_rounded(case, extent)):
            continue
        if signal.measure in ("far", "negatives") and counts.get(value, 0) / len(now) < 0.6 * rise:
            continue
        is_natural = column in now.numbers and _is_natural(case, column, value, before, now)
        is_few = counts.get(value, 0) < min(_FEWEST_STUCK, counts.sum() / 2) and bool(extent.scopes)
        # Zeros amid negative values count only in windows where they are a spike, so the rows must bear the rise out.
        is_new = signal.measure == "zeros" and not (signal.is_open or signal.lasted)
        is_natural |= bool(is_new and (before.numbers[column] < 0).any() and gains.get(0, 0) < rise / 3)
        if is_natural or is_few or case.is_a_blip(case.now.holding(column, [label_of(value)]), extent.scopes):
            case.take(extent.signals)
            continue
        (test,) = case.context.grounded([Condition(column=column, op="in", value=[_plain(value)])])
        is_cap = column in now.numbers and value != 0 and _is_cap(before.numbers[column], now.numbers[column], value)
        share = float(usual.get(value, 0))
        payload = payloads.StuckValue(value=Value.of(column, test.value[0]), usual=share, is_cap=is_cap)
        case.report(payload, extent, [column], [Condition(column=column, op="in", value=[_plain(value)])])


def _is_natural(case: Case, column: str, value: float, before: Cells, now: Cells) -> bool:
    """A reading that wanders may linger on a value, pass through zero, or rest at its detection limit."""
    if column not in case.signals.wandering:
        return False
    past, share = before.numbers[column], np.mean(now.numbers[column][np.isfinite(now.numbers[column])] == value)
    if value == 0:
        has_crossed = case.signals.crosses_zero(column) and (case.signals.series_of("lowest", column)[:-1] < 0).any()
        is_usual = has_crossed and share <= 2 * median(case.signals.series_of("top", column)[:-1])
    else:
        is_usual = (
            share < 0.97 and np.mean(past == value) >= 0.01 and np.mean(past < value) < np.mean(past == value) / 2
        )
    known = case.signals.baseline.before.numbers[column]
    if column in case.signals.baseline.layout.serial and (known == value).any():
        is_floor = value != 0 and not (known < value).any()
        is_usual |= share < (0.97 if is_floor else 0.5) and _lingers(case, now, column, value)
    return bool(is_usual) or not is_spike(now.numbers[column], value)


def _lingers(case: Case, now: Cells, column: str, value: float) -> bool:
    """Whether readings came to the value by their usual steps, and stayed. A default is reached by a jump."""
    values = now.numbers[column][now.order_in_time(case.signals.baseline.layout.by)]
    values = values[np.isfinite(values)]
    steps, is_edge = np.abs(np.diff(values)), np.diff(values == value)
    others = steps[~is_edge & (steps > 0)]
    stayed = 0 < is_edge.sum() < 2 * (values == value).sum() * (1 - np.mean(values == value)) * 0.8  # of chance
    return bool(stayed and len(others) and np.median(steps[is_edge]) <= 1.5 * np.median(others))


def _plain(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _is_scaled(case: Case, extent: Extent) -> bool:
    """Another unit makes a column's commonest value a new one, and leaves the others as they were."""
    top = case.signals.find("top", extent.lead.scope, extent.lead.column)
    moved = case.signals.find("magnitude", extent.lead.scope, extent.lead.column)
    return bool(top and moved and abs(moved.change) > _SURELY_A_UNIT and top.now < 0.9 and top.strength < 3)


def _same(case: Case, signal: Signal) -> list[Signal]:
    return [one for one in case.left if one.statistic == signal.statistic]


def _is_rounded(case: Case, extent: Extent) -> bool:
    whole = case.signals.find("whole", extent.lead.scope, extent.lead.column)
    return bool(whole and _same(case, whole))


def _is_cap(before: np.ndarray, now: np.ndarray, value: float) -> bool:
    before, now = before[np.isfinite(before)], now[np.isfinite(now)]
    share = np.mean(now == value)
    beyond = np.mean(before > value) if value == now.max() else np.mean(before < value) if value == now.min() else 0
    return bool(share < 0.9 and len(before) and beyond > share / 3)


def units(case: Case) -> None:
    for signal in case.each("magnitude", of_properties=False):
        extent = case.extent(signal)
        power, error = extent.mean(lambda one: one.change), signal.judgement.error[extent.lead.place]
        before, now = case.sides(signal.column, extent.scopes)
        if signal.since is not None:
            continue
        is_small = signal.judgement.track.figures[1, -1][extent.lead.place] < TELLING
        if extent.scopes and not _most_moved(before, now, power if is_small else None):
            case.take(extent.signals)  # a few rows moved the mean, and `far` judges those
            continue
        scaling = find_scaling(before, now)
        swings = signal.judgement.wanders[extent.lead.place] or (
            not extent.scopes and signal.column in case.signals.wandering
        )
        if scaling and abs(np.log10(scaling.factor)) < _SURELY_A_UNIT and swings:
            continue  # miles for kilometres, or an ordinary swing that is a little larger
        nearest = min(
            KNOWN_FACTORS, key=lambda one: abs(np.log10(one) - abs(power)) - 2 * error * (np.log10(one) % 1 == 0)
        )
        is_known = abs(np.log10(nearest) - abs(power)) <= max(3 * error, 0.03)
        if scaling and (scaling.share < 0.9 or not is_known or abs(power) < _SURELY_A_UNIT):
            payload = payloads.UnitChange(factor=scaling.factor, now=scaling.share)
        elif abs(power) >= _SURELY_A_UNIT - error * is_known:
            factor = nearest if is_known else float(f"{10 ** abs(power):.1g}")
            payload = payloads.UnitChange(factor=factor if power > 0 else 1 / factor, is_known=is_known, now=1)
        else:
            continue
        case.report(payload.but(usual=0.0), extent, [signal.column], dividing_line(signal.column, before, now))
        case.pool_the_last(lambda one, other: one.factor == other.factor and abs(one.now - other.now) < 0.1)


def _most_moved(before: np.ndarray, now: np.ndarray, power: float | None) -> bool:
    """With `power`, both quartiles must have gone half of that way too: two odd baskets can fill a small source."""
    before, now = (np.log10(np.abs(side[np.isfinite(side) & (side != 0)])) for side in (before, now))
    if not _distance(now, before) >= 0.45:
        return False
    return not power or bool(((np.quantile(now, [0.25, 0.75]) - np.quantile(before, [0.25, 0.75])) / power > 0.5).all())


def signs(case: Case) -> None:
    for signal in case.each("negatives", of_properties=False):
        extent, column = case.extent(signal), signal.column
        now, usual = case.sides(column, extent.scopes)[1], extent.mean(lambda one: one.usual)
        if signal.change > 0:
            test = Condition(column=column, op="<=", value=roundest(now[now < 0].max(), 0) or now[now < 0].max())
        else:
            test, usual = (
                Condition(column=column, op=">", value=0),
                float(np.mean(case.sides(column, extent.scopes)[0] > 0)),
            )
            if not signal.is_open and np.mean(now > 0) - usual < extent.mean(lambda one: one.expected - one.now) / 2:
                continue  # the negative rows are gone, which is a change in the mix
        case.report(payloads.SignChange(usual=usual), extent, [column], [test])


def far_values(case: Case, of_properties: bool = False) -> None:
    for signal in case.each("far", of_properties=of_properties):
        extent, column = case.extent(signal), signal.column
        before, now = case.sides(column, extent.scopes)
        far = now[far_out(case.now.numbers[column])[case.now.inside(extent.scopes)]]
        known = case.before.numbers[column][np.isfinite(case.before.numbers[column])]
        if not len(far) or not len(known):
            continue
        if np.isinf(far).mean() > 0.5:
            is_high, finite = np.median(np.sign(far)) > 0, np.concatenate([known, now[np.isfinite(now)]])
            test = Condition(
                column=column, op=">" if is_high else "<=", value=finite.max() if is_high else finite.min() - 1
            )
            case.report(payloads.InfiniteValues(usual=np.isinf(before).mean()), extent, [column], [test])
            continue
        low, high = np.quantile(known, [0.005, 0.995])
        reach = (high - low) * (column in case.signals.wandering)
        outside = (
            (far > high + reach)
            | (far < low - reach)
            | (np.abs(far) < np.quantile(np.abs(known[known != 0]), 0.005) / 2 if known.any() else False)
        )
        if outside.mean() < 0.5 and not signal.is_open:  # one smoggy day in a clean week
            case.take(extent.signals)
            continue
        far = far[outside] if outside.any() else far
        is_high = np.median(far) > np.median(known)
        edge = far[far > np.median(known)].min() if is_high else far[far <= np.median(known)].max()
        rest = now[now < edge] if is_high else now[now > edge]
        inner = (rest.max() if is_high else rest.min()) if len(rest) else np.median(known)
        test = Condition(column=column, op=">" if is_high else "<=", value=roundest(min(inner, edge), max(inner, edge)))
        usual, share = (np.mean(own > test.value if is_high else own <= test.value) for own in (before, now))
        if share < 2 * usual:  # the fences moved, and the values did not
            case.take(extent.signals)
        elif not of_properties and (scaling := find_scaling(before, now) or find_scaling(rest, now)):
            case.report(
                payloads.UnitChange(factor=scaling.factor, now=scaling.share, usual=0), extent, [column], [test]
            )
        else:
            case.report(payloads.OutOfRange(usual=usual), extent, [column], [test])


def rounding(case: Case) -> None:
    for signal in case.each("whole", of_properties=False):
        extent = case.extent(signal)
        inside = case.now.inside(extent.scopes) & (case.now.numbers[signal.column] % 1 == 0)
        is_whole = extent.mean(lambda one: one.now) > 0.95 or signal.column not in case.signals.wandering
        if is_whole and len(np.unique(case.now.numbers[signal.column][inside])) > 3:
            case.report(payloads.Rounded(), extent, [signal.column], rows=inside)
        else:
            case.take(extent.signals)
