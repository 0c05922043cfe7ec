"""Find a column from which the label can be read off."""

from collections.abc import Iterable, Iterator

import numpy as np


def determinations(columns: Iterable[np.ndarray], labels: np.ndarray, seed: int) -> Iterator[float]:
    """Per column, about 0 if the labels have nothing to do with its values, and 1 if they are a function of them.

    Sort by value and compare each label with the next: for amounts this is Chatterjee's (2021) coefficient, and for
    classes its counterpart. Nothing is fitted, so a column with many distinct values gains nothing by them.
    """
    # Equal values go in random order, or an input sorted by label would make every column a leak.
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    _, places, counts = np.unique(labels[shuffled], return_inverse=True, return_counts=True)
    shares = counts / len(labels)
    below = shares.cumsum()
    for values in columns:
        ordered = places[np.argsort(values[shuffled], kind="stable")]
        if len(shares) < 2:
            yield 0.0
        elif labels.dtype.kind == "f":
            yield float(1 - np.abs(np.diff(below[ordered])).mean() / (2 * shares @ (below * (1 - below))))
        else:
            unavoidable = len(shares) - 1
            yield float(1 - (np.count_nonzero(np.diff(ordered)) - unavoidable) / len(labels) / (1 - shares @ shares))
