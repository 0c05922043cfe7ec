"""Look for changed outcomes, one segment after another."""

from dataclasses import replace

import numpy as np

from dsdiff_ops.engines.segments.budget import TABLE
from dsdiff_ops.engines.segments.rules.causes import Inquiry
from dsdiff_ops.engines.segments.rules.diagnosis import Cause
from dsdiff_ops.stats.subgroups.bins import columns_of, matching
from dsdiff_ops.stats.subgroups.discovery import confirm_score
from dsdiff_ops.stats.subgroups.outcomes import best_outcome_change, fit_labels

_FEWEST_LABELS = 20


def find_outcomes(inquiry: Inquiry, target: int) -> None:
    sample, window, missing = inquiry.sample, inquiry.confirmer.window, inquiry.sample.axes[target].missing
    features = sorted(sample.columns)
    sample = replace(sample, weights=(sample.codes[:, target] != missing) * sample.weights, columns=tuple(features))
    if not features or np.bincount(sample.current, sample.weights, 2).min() < _FEWEST_LABELS:
        return
    # A model that has seen a window's other rows would make that window look calmer than a new one.
    fold = sample.half if window is None else np.where(sample.current, sample.half, window % 2 == 1)
    model, said = fit_labels(sample, features, target, fold), list[Cause]()
    confirmer = inquiry.confirmer.on(sample).part(TABLE["outcomes"] / len(model.scores))
    while not inquiry.is_full and np.bincount(sample.current, sample.weights, 2).min() >= _FEWEST_LABELS:
        if (best := best_outcome_change(confirmer.on(sample), model)) is None:
            break
        found, score = best
        # What is printed is tested with the rows of earlier findings put back.
        p_value, rows = confirm_score(confirmer, score, found.rule), matching(sample.codes, found.rule)
        if said and not found.rule and p_value:  # the other rows changed too
            said[0].rule, said[0].columns, said[0].p_value = (), [], p_value
            said[0].gain += found.gain
        elif said and found.gain < 0.15 * said[0].gain and {*columns_of(found.rule)} & {*said[0].columns}:
            said[0].gain += found.gain  # the edge of the first segment
        elif p_value:
            said.append(Cause("outcome", found.rule, columns_of(found.rule), found.gain, p_value))
            inquiry.causes.append(said[-1])
        sample = replace(sample, weights=sample.weights * ~rows)
        inquiry.sample = inquiry.sample.with_column(target, np.where(rows, missing, inquiry.sample.codes[:, target]))
