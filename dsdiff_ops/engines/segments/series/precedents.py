"""Whether rules like this one come and go in the past windows too, as a supermarket's weekly offers do."""

import numpy as np

from dsdiff_ops.engines.segments.series.cells import Cells
from dsdiff_ops.engines.segments.series.measures import MEASURES
from dsdiff_ops.model import Finding
from dsdiff_ops.stats.confirmer import UNUSUAL
from dsdiff_ops.stats.forecasts import high_quantile

_OF_THE_MIX = ("segment", "shift", "relation")
_LEAST_CHANGE = 0.05  # of all rows; the offers in groceries move up to 4%
_ABOVE = 3.0  # a search picks the best cut and the best set of values, where the past gets only single cells


def stands_out(finding: Finding, windows: list[Cells], is_lively: bool) -> bool:
    """`windows` are in order. Each is set against the other half of them, as an offer lasts for several.

    `is_lively` says that the windows are known to differ by more than chance, in other columns.
    """
    tests = [test for test in finding.where if test.column in windows[0].names]
    if not tests or finding.kind not in _OF_THE_MIX or len(windows) < 4:
        return True
    keys = np.zeros(sum(map(len, windows)), dtype=np.int64)
    for test in tests:
        if test.column in windows[0].codes:
            own = np.concatenate([one.codes[test.column] for one in windows]).astype(np.int64) + 1
        else:
            values = np.concatenate([one.numbers[test.column] for one in windows])
            own = 1 * (values > (test.value if isinstance(test.value, int | float) else np.nanmedian(values)))
        keys = np.unique(keys * (int(own.max()) + 1) + own, return_inverse=True)[1]
    sizes = np.array([*map(len, windows)])
    counts = np.array([np.bincount(own, minlength=keys.max() + 1) for own in np.split(keys, sizes.cumsum()[:-1])])
    scaled, is_late, largest = MEASURES["share"].scaled, np.arange(len(windows)) >= len(windows) / 2, []
    for own, size, late in zip(counts, sizes, is_late, strict=True):
        others = counts[is_late != late].sum(0)
        changes = np.abs(scaled(own / size) - scaled(others / others.sum()))
        largest.append(changes.max() * (changes.max() >= UNUSUAL * np.sqrt(1 / size + 1 / others.sum())))
    change = np.ptp(scaled(np.array([finding.reference or 0, finding.current or 0])))
    if not (usual := high_quantile(np.array(largest))) and not is_lively:
        return True
    return bool(change >= max(_ABOVE * usual, MEASURES["share"].least) and abs(finding.change) >= _LEAST_CHANGE)
