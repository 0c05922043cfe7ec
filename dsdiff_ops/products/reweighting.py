"""How much likelier each row is under the current data than under the reference."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from dsdiff_ops.errors import InputError
from dsdiff_ops.model import Schema
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.coding import Coding, Frames, code_frames
from dsdiff_ops.stats.subgroups.boosting import CrossFit
from dsdiff_ops.stats.subgroups.sample import Sample

_HEATS = (0, 0.25, 0.5, 0.75, 1, 1.3)
_FEWEST_ALIKE = 5  # reference rows; a current row that is further out than these is unfamiliar
_CLEARLY_CURRENT = np.log(10)
_FITTED_ROWS = 25_000
_RAKES, _PRIOR_ROWS = 3, 2


def code_features(frames: Frames, schema: Schema, unit: np.ndarray, seed: int) -> Coding:
    """Of the features alone."""
    columns = {name: schema.columns[name] for name in schema.features}
    return code_frames(frames, Schema(columns=columns), unit, np.random.default_rng(seed))


def _capped(ratios: np.ndarray) -> np.ndarray:
    """With a mean of one. Ionides' cap keeps a few rows from standing for all."""
    capped = np.minimum(ratios, np.sqrt(len(ratios)) * ratios.mean())
    return capped / capped.mean()


@dataclass(frozen=True)
class DensityRatio:
    log_ratio: np.ndarray  # per row, from a model that has not seen it
    current: np.ndarray

    @classmethod
    def fit(
        cls, sample: Sample, fold: np.ndarray, rounds: int = 40, fit_on: np.ndarray | bool = True
    ) -> "DensityRatio":
        """A domain classifier's odds, at the temperature that fits unseen rows best."""
        current, fitted = sample.current, np.ones_like(sample.current) & fit_on
        sizes = np.array([np.bincount(current[fitted & own], minlength=2) for own in (fold, ~fold)])
        if not sample.columns or sizes.min() < 10:
            return cls(np.zeros(len(current)), current)
        settings = {"objective": "binary", "learning_rate": 8 / rounds}
        models = CrossFit.fit(sample, [*sample.columns], current, fitted, fold, rounds, **settings)
        scores = (
            models.predict(sample.codes, fold, raw=True)[:, 0] - np.log(sizes[:, 1] / sizes[:, 0])[fold.astype(int)]
        )
        signed, weights = np.where(current, scores, -scores), 1 / np.bincount(current)[current.astype(int)]
        return cls(scores * max(_HEATS, key=lambda heat: weights @ np.log(expit(signed * heat) + 1e-12)), current)

    @property
    def weights(self) -> np.ndarray:
        """Of the reference's rows."""
        return _capped(np.exp(self.log_ratio[~self.current]))

    def raked(self, sample: Sample) -> "DensityRatio":
        """A classifier that does not overfit also closes only most of the gap. This matches each column's shares."""
        weights, log_ratio = self.weights, self.log_ratio.copy()
        for column in [*sample.columns] * _RAKES:
            bins = sample.axes[column].coarse[sample.codes[:, column]]
            wanted, own = sample.counts(bins)[1], bins[~self.current]
            held = np.bincount(own, weights, len(wanted)) * wanted.sum() / len(weights)
            if np.sum((wanted - held) ** 2 / (held + _PRIOR_ROWS)) > 2 * np.count_nonzero(wanted):
                weights = _capped(weights * ((wanted + _PRIOR_ROWS) / (held + _PRIOR_ROWS))[own])
        log_ratio[~self.current] = np.log(weights)
        return DensityRatio(log_ratio, self.current)

    @property
    def effective_share(self) -> float:
        """The part of the reference's rows that its weighted rows are worth."""
        return float(1 / np.mean(self.weights**2))

    @property
    def unfamiliar(self) -> np.ndarray:
        """Of the current rows, those that hardly any reference row is like."""
        furthest = np.sort(self.log_ratio[~self.current])[-_FEWEST_ALIKE:][0]
        return self.log_ratio[self.current] > max(furthest, _CLEARLY_CURRENT)


def weighted_reference(context: Context) -> tuple[pd.DataFrame, DensityRatio, float]:
    """The reference's held rows, their ratios, and the share of current rows that none of them is like."""
    reference, current, features = *context.tables.values(), context.schema.features
    if not features:
        raise InputError("Weights need columns of numbers or categories, and this run compared none.")
    frames = reference.take(features, reference.held), current.sample(features, _FITTED_ROWS, context.seed)
    sample = code_features(frames, context.schema, np.arange(sum(map(len, frames))), context.seed).sample
    is_drawn = np.random.default_rng(context.seed).random(len(sample.current)) < _FITTED_ROWS / len(frames[0])
    ratio = DensityRatio.fit(sample, sample.half, 150, is_drawn | sample.current)
    return (
        reference.as_arrived(reference.stored_rows(reference.held)),
        ratio.raked(sample),
        float(ratio.unfamiliar.mean()),
    )
