"""Find a column from which the label can be read off."""

import numpy as np


def determination(values: np.ndarray, labels: np.ndarray, seed: int) -> float:
    """About 0 if the labels have nothing to do with the values, and 1 if they are a function of them.

    Sort by value and compare each label with the next: for amounts this is Chatterjee's (2021) coefficient, and for
    classes its counterpart. Nothing is fitted, so a column with many distinct values gains nothing by them.
    """
    # Equal values go in random order, or an input sorted by label would make every column a leak.
    shuffled = np.random.default_rng(seed).permutation(len(values))
    ordered = labels[shuffled[np.argsort(values[shuffled], kind="stable")]]
    _, places, counts = np.unique(ordered, return_inverse=True, return_counts=True)
    shares = counts / len(ordered)
    if len(shares) < 2:
        return 0.0
    if labels.dtype.kind == "f":
        below = shares.cumsum()
        steps, by_chance = np.abs(np.diff(below[places])).mean(), 2 * shares @ (below * (1 - below))
    else:
        unavoidable = len(shares) - 1
        steps, by_chance = (np.count_nonzero(np.diff(places)) - unavoidable) / len(ordered), 1 - shares @ shares
    return float(1 - steps / by_chance)
