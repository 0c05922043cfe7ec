"""Ways to take one cause out of a sample, so that the search can look for the next."""

from dataclasses import replace

import numpy as np

from dsdiff_ops.stats.subgroups.sample import Sample


def reweight(sample: Sample, cells: np.ndarray) -> Sample:
    """For a change in which rows arrive: give each cell the same share on both sides, by thinning the fuller side."""
    counts = sample.counts(cells)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-9)
    # Measured against the fullest cell, so that most rows keep their weight.
    anchor = shares.min(axis=0).argmax()
    relative = shares / np.maximum(shares[:, anchor, None], 1e-12)
    keep = relative.min(axis=0) / np.maximum(relative, 1e-12)
    return replace(sample, weights=sample.weights * keep[sample.current.astype(int), cells])


def shift_values(sample: Sample, column: int, random: np.random.Generator) -> Sample:
    """For a change in what was recorded: give the reference the current side's values, keeping each row's rank."""
    axis, codes = sample.axes[column], sample.codes[:, column].copy()
    if not axis.ordered:
        return move_between(sample, column, np.arange(axis.size) != axis.missing, random)
    wanted = np.cumsum(sample.column_counts(column)[1, :-1])
    rows = np.flatnonzero(~sample.current & (codes != axis.missing))
    if wanted[-1] > 0 and sample.weights[rows].sum() > 0:
        rows = rows[np.lexsort([random.random(len(rows)), sample.values[column][rows], codes[rows]])]
        ranks = (np.cumsum(sample.weights[rows]) - sample.weights[rows] / 2) / sample.weights[rows].sum()
        codes[rows] = np.searchsorted(wanted / wanted[-1], ranks).clip(max=axis.missing - 1)
    return sample.with_column(column, codes)


def move_between(sample: Sample, column: int, open_bins: np.ndarray, random: np.random.Generator) -> Sample:
    """Move random reference rows from the open bins that shrank to those that grew."""
    counts = sample.column_counts(column) * open_bins
    before, after = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-9)
    return _move(sample, column, before, after if after.any() else before, random)


def match_share(sample: Sample, column: int, bins: tuple[int, ...], random: np.random.Generator) -> Sample:
    """Give some bins, such as the missing one, their current share in the reference, and scale the rest to fit."""
    counts = sample.column_counts(column)
    before, after = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-9)
    inside = np.isin(np.arange(len(before)), bins)
    rest = before * ~inside if before[~inside].any() else after * ~inside
    return _move(sample, column, before, after * inside + rest * after[~inside].sum() / max(rest.sum(), 1e-12), random)


def _move(sample: Sample, column: int, before: np.ndarray, after: np.ndarray, random: np.random.Generator) -> Sample:
    codes, lacking = sample.codes[:, column].copy(), np.maximum(after - before, 0)
    leaving = np.maximum(before - after, 0) / np.maximum(before, 1e-12)
    rows = ~sample.current & (random.random(len(codes)) < leaving[codes])
    if lacking.sum() > 0:
        codes[rows] = random.choice(len(lacking), rows.sum(), p=lacking / lacking.sum())
    return sample.with_column(column, codes)


def rescale(sample: Sample, column: int, factor: float, share: float, random: np.random.Generator) -> Sample:
    """Do to the reference what was done to the current side."""
    rows = ~sample.current & (random.random(len(sample.current)) < share)
    codes = sample.codes[:, column]
    rows &= codes != sample.axes[column].missing
    return sample.with_column(column, np.where(rows, sample.axes[column].code(sample.values[column] * factor), codes))
