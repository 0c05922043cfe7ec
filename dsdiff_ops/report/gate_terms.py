"""A gate's sides are the real and the synthetic data. Engines that audits share know them by an audit's names."""

from typing import Any

from dsdiff_ops.model import Evidence, Finding, Grid, Report
from dsdiff_ops.report.wording.gate import SENTENCES, remedy

SIDE_NAMES = {"reference": "real", "current": "synthetic"}
# Whole phrases, as a column may be called "current".
_PHRASES = {
    "current rows": "synthetic rows",
    "current data": "synthetic data",
    "current source": "synthetic source",
    "current side": "synthetic side",
    "reference rows": "real rows",
    "reference source": "real source",
    "the reference data": "the real data",
    "the reference": "the real data",
    "The reference": "The real data",
}
_OTHER_REMEDIES = {
    "schema": "Generate the real data's columns, with their types.",
    "suite": "Reject generated rows that break the expectation.",
}


def gate_words(text: str) -> str:
    for phrase, own in _PHRASES.items():
        text = text.replace(phrase, own)
    return text


def in_gate_terms(report: Report) -> Report:
    evidence = {engine: [*map(_shape, shapes)] for engine, shapes in report.evidence.items()}
    texts = {"findings": [*map(_finding, report.findings)], "notes": [*map(gate_words, report.notes)]}
    return report.model_copy(update=texts | {"evidence": evidence})


def _finding(finding: Finding) -> Finding:
    update: dict[str, Any] = {key: _shape(shape) for key in ("picture", "examples") if (shape := getattr(finding, key))}
    if finding.kind in SENTENCES:
        update["detail"] = finding.detail | {"remedy": remedy(finding)}
    elif advice := _OTHER_REMEDIES.get(finding.kind):
        figures = {"value": finding.current or 1.0, "limit": 0.0, "remedy": advice}
        update |= {"text": f"{gate_words(finding.text)} {advice}", "detail": finding.detail | figures}
    elif "“" not in finding.text:  # a quotation stays as it is
        update["text"] = gate_words(finding.text)
    return finding.model_copy(update=update)


def _shape(shape: Evidence) -> Evidence:
    update: dict[str, Any] = {"title": gate_words(shape.title), "caption": gate_words(shape.caption)}
    for part in {"series", "intervals", "groups"} & {*type(shape).model_fields}:
        update[part] = {SIDE_NAMES.get(label, label): values for label, values in getattr(shape, part).items()}
    if isinstance(shape, Grid) and shape.columns[0] == "side":
        update["rows"] = [[SIDE_NAMES.get(row[0], row[0]), *row[1:]] for row in shape.rows]
    elif isinstance(shape, Grid):
        update["columns"] = [SIDE_NAMES.get(column) or gate_words(column) for column in shape.columns]
    return shape.model_copy(update=update)
