"""Changes in the predictions themselves, which need no labels."""

from dataclasses import dataclass

import numpy as np

from dsdiff_ops.engines.performance.baseline import FEWEST_VARYING, Baseline, excess_variation, output_statistics
from dsdiff_ops.engines.performance.falls import OF_OUTPUTS
from dsdiff_ops.engines.performance.hotspots import Hotspot, evidence_of_size, hotspots
from dsdiff_ops.engines.performance.study import Pair, Study
from dsdiff_ops.stats.confirmer import UNUSUAL
from dsdiff_ops.stats.ranks import mid_ranks

_LEAST_MISFIT = 0.25  # of the predictions' variance; shuffled ones add up to 2
_LEAST_RATIO = 1.5
_REVERSED, _IN_ORDER = -0.4, 0.7
_LEAST_SHIFT = 0.2  # in deviations of the predictions
_CLEAR = 4.0  # standard errors
_FEWEST_ROWS = 20


@dataclass(frozen=True)
class Detached:
    """Rows whose predictions are not what the model made of such inputs before."""

    hotspots: list[Hotspot]
    imitated: np.ndarray  # per row, the surrogate's rank
    ranks: np.ndarray

    @property
    def rows(self) -> np.ndarray:
        return np.any([np.zeros(len(self.ranks), bool), *(one.inside for one in self.hotspots)], axis=0)

    def agreement(self, rows: np.ndarray) -> float | None:
        """None where the predictions do not vary."""
        own, theirs = self.ranks[rows], self.imitated[rows]
        if len(own) < 3 or not np.ptp(own):
            return None
        return float(np.corrcoef(own, theirs)[0, 1]) if np.ptp(theirs) else 0.0


def stand_ins(pair: Pair, imitated: np.ndarray) -> np.ndarray | None:
    """For each of the window's rows, the label of a reference row that the surrogate scores alike."""
    if not len(donors := np.flatnonzero(~pair.current & pair.labelled)):
        return None
    random = np.random.default_rng(0)
    imitated = imitated + random.normal(0, 1e-6, len(imitated))  # equal scores must not all get one donor
    donors = donors[np.argsort(imitated[donors])]
    places = np.searchsorted(imitated[donors], imitated[pair.current]) + random.integers(-10, 11, pair.current.sum())
    return pair.truth[donors[places.clip(0, len(donors) - 1)]]


def find_detached(study: Study, pair: Pair, excused: np.ndarray) -> Detached:
    """`excused` are the window's rows with a broken input."""
    surrogate, current, codes = study.surrogate, pair.current, pair.sample.codes
    ranks, imitated = surrogate.ranks(pair.predicted.scores), surrogate(codes, pair.fold)
    counted = np.append(np.ones((~current).sum(), bool), ~excused)
    if surrogate.trees is None or (counted & current).sum() < _FEWEST_ROWS:
        return Detached([], imitated, ranks)
    errors = np.abs(ranks - imitated)
    usual = max(float(errors[~current].mean()), 0.05)

    def misfits(hotspot: Hotspot, errors_now: np.ndarray) -> bool:
        earlier = errors[hotspot.inside & ~current]
        before = max(np.mean(earlier**2) if len(earlier) else 0, np.mean(errors[~current] ** 2))
        after = np.mean(errors_now[rows := hotspot.inside & current & counted] ** 2)
        # Predictions that keep their order must be far off, as the surrogate's own errors can look like that.
        least = _LEAST_MISFIT * (3 if (Detached([], imitated, ranks).agreement(rows) or 0) > _IN_ORDER else 1)
        return bool(after >= max(before + least, _LEAST_RATIO * before))

    evidence, alpha = evidence_of_size(errors, usual, max(1.0, 2 * usual)), study.options.alpha * OF_OUTPUTS
    found = [one for one in hotspots(pair, evidence, counted, alpha, is_exact=True) if misfits(one, errors)]
    detached = Detached(found, imitated, ranks)
    # On new kinds of row the surrogate is wrong too, but it can learn those. No new rows stop or reverse a model.
    agreements = (detached.agreement(one.inside & current & counted) for one in found)
    doubted = [
        one for one, agreement in zip(found, agreements, strict=True) if agreement is not None and agreement > _REVERSED
    ]
    if doubted:
        half = pair.sample.half
        again = np.abs(ranks - surrogate.refitted(pair.sample, pair.predicted.scores, half)(codes, half))
        found = [one for one in found if misfits(one, again) or not any(one is other for other in doubted)]
    return Detached(found, imitated, ranks)


@dataclass(frozen=True)
class Moved:
    statistic: str
    usual: float
    now: float
    size: float  # in deviations of the predictions


def find_moved(baseline: Baseline, pair: Pair, now: dict[str, float]) -> Moved | None:
    """The mean of a prediction, or their spread, beyond its ordinary variation."""
    before, found = output_statistics(baseline.study.reference.scores), []
    varying, level = baseline.windows(lambda one: not one.is_odd, pair.batch.start)
    sides = [one.scores.T[int(one.scores.shape[1] == 2) :] for one in (pair.before, pair.after)]
    rows = len(baseline.study.reference), len(pair.batch)
    effect = _design_effect(sides[1][0], pair.blocks)
    for place, name in enumerate(before):
        is_spread = name == "spread"
        scale = np.log if is_spread else np.asarray
        deviation = before["spread"] if is_spread else float(sides[0][place].std())
        per_row = [_of_the_spread(one) if is_spread else float(one[place].std()) for one in sides]
        own = [[value for one in some if (value := one.outputs.get(name)) is not None] for some in (varying, level)]
        usual = float(np.median(own[1])) if len(own[1]) >= FEWEST_VARYING else before[name]
        errors = [per_row[0] / np.sqrt(one.rows) for one in varying if one.outputs.get(name) is not None]
        varies = excess_variation(list(scale(np.add(own[0], 1e-12))), errors)
        sampling = np.sqrt(effect * (per_row[0] ** 2 / rows[0] + max(per_row) ** 2 / rows[1]))
        change = abs(float(scale(now[name] + 1e-12) - scale(usual + 1e-12)))
        least = np.log(_LEAST_RATIO) if is_spread else _LEAST_SHIFT * deviation
        if change >= max(least, np.hypot(UNUSUAL * varies, _CLEAR * sampling), 1e-9) and _moved_in_rank(
            sides[0][place % len(sides[0])], sides[1][place % len(sides[0])], is_spread
        ):
            found.append(Moved(name, usual, now[name], abs(now[name] - usual) / max(deviation, 1e-12)))
    return max(found, key=lambda one: (one.statistic != "spread", one.size), default=None)


def _moved_in_rank(before: np.ndarray, after: np.ndarray, is_spread: bool) -> bool:
    """A few extreme rows can move a mean or a spread, but no ranks."""
    ranks = mid_ranks(np.concatenate([before, after]))
    ranks = np.abs(ranks - ranks.mean()) if is_spread else ranks
    change = abs(ranks[len(before) :].mean() - ranks[: len(before)].mean()) / max(ranks.std(), 1e-9)
    return bool(
        len(after) >= _FEWEST_ROWS and change > max(_LEAST_SHIFT / 4, 3 * np.sqrt(1 / len(before) + 1 / len(after)))
    )


def _of_the_spread(columns: np.ndarray) -> float:
    """The error of its logarithm, for one row."""
    squares = np.sum((columns - columns.mean(axis=1, keepdims=True)) ** 2, axis=0)
    return float(squares.std() / (2 * squares.mean())) if squares.mean() > 1e-24 else 0.0


def _design_effect(values: np.ndarray, blocks: np.ndarray) -> float:
    centred = values - values.mean()
    return max(1.0, float(np.sum(np.bincount(blocks, centred) ** 2) / max(centred @ centred, 1e-24)))
