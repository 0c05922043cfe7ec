"""Where no source holds a fault, a rule may."""

import numpy as np

from dsdiff_ops.engines.segments.series.anomaly import Anomaly
from dsdiff_ops.engines.segments.series.diagnosis.case import Case
from dsdiff_ops.model import Finding
from dsdiff_ops.products.coding import code_frames
from dsdiff_ops.stats.subgroups.sample import Limits
from dsdiff_ops.stats.subgroups.search import locate

_SEARCHED_ROWS = 20_000


def located(case: Case, finding: Finding, limits: Limits) -> Finding:
    payload, context = finding.payload, case.context
    assert isinstance(payload, Anomaly)
    if (
        payload.place
        or not finding.where
        or not payload.is_fault
        or not 2 * (finding.reference or 0) < (finding.current or 0) <= 0.5
    ):
        return finding
    columns = {
        name: column
        for name, column in context.schema.columns.items()
        if name not in finding.columns and not column.left_out and not column.measure
    }
    unlabelled = {"target": None, "labelled": False, "fully_labelled": False}
    schema = context.schema.but(columns=columns, prediction=None, chances={}, **unlabelled)
    if not schema.features:
        return finding
    table = context.tables["current"]
    frame = table.sample(schema.features, _SEARCHED_ROWS, context.seed)
    marked = table.matching(finding.where)[table.places(frame.index)]
    if marked.all() or not marked.any():
        return finding
    coding = code_frames((frame[~marked], frame[marked]), schema, np.arange(len(frame)), np.random.default_rng(0))
    rule = locate(coding.sample, np.ones(len(frame), dtype=bool), coding.sample.current, limits)
    return finding.saying(concentrated_in=context.grounded(coding.where(rule))) if rule else finding
