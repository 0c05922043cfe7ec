"""The measures of section 3.2 for the cases of two sides, with the prototypes as the queries."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from dsdiff_ops.engines.cases.forest import measures
from dsdiff_ops.engines.cases.forest.casebook import Casebook
from dsdiff_ops.engines.cases.forest.contrast import Case, Contrast
from dsdiff_ops.engines.cases.forest.nudges import nudged

_UNDER = ("l2", "gap")
_NUDGES, _RADIUS = 3, 0.1


def measured(
    book: Casebook,
    frame: pd.DataFrame,
    found: Mapping[Contrast, list[Case]],
    critics: np.ndarray,
    random: np.random.Generator,
) -> dict[str, float]:
    """`frame` holds the casebook's training rows."""
    pairs = [(contrast, case) for contrast, cases in found.items() for case in cases]
    prototypes = np.array([case.kind.prototype for _, case in pairs])
    queries = book.train[prototypes]
    paths = {
        "counterfactuals": [np.array([case.counterfactuals[0] for _, case in pairs])],
        "semifactuals": [np.array([case.semifactual for _, case in pairs])],
    }
    copies = []
    for _ in range(_NUDGES):
        cells = book.encoder.cells(nudged(book.encoder, frame.iloc[prototypes], _RADIUS, random))
        copies.append(copy := replace(book.edited(prototypes, cells), positions=np.full(len(cells), -1)))
        again = [contrast.factuals(case.kind, copy[at : at + 1]) for at, (contrast, case) in enumerate(pairs)]
        paths["counterfactuals"].append(np.array([opposites[0] for opposites, _ in again]))
        paths["semifactuals"].append(np.array([alike for _, alike in again]))
    members = [case.members for _, case in pairs]
    represented = np.concatenate(members), np.repeat(prototypes, list(map(len, members)))
    cases = {"prototypes": prototypes, "critics": critics} | {kind: path[0] for kind, path in paths.items()}
    figures = measures.summary(book, _UNDER, queries, cases, represented)
    return figures | measures.robustness_summary(book, _UNDER, queries, copies, paths)
