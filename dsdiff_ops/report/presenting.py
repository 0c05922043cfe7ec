"""Make an assembled Report fit to be read: look up its rows, withhold what is secret, and word the rest."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from dsdiff_ops.model import (
    SIDES,
    TITLES,
    WITHHELD,
    Bars,
    Entry,
    Evidence,
    Finding,
    Grid,
    Observation,
    Redact,
    Report,
    Schema,
    Terms,
)
from dsdiff_ops.model.wording import joined, name
from dsdiff_ops.policy import Policy
from dsdiff_ops.products.base import Context
from dsdiff_ops.report.exhibits import columns_of, gallery_of
from dsdiff_ops.report.redaction import Mask

_IN_SUMMARY = 3
_SHOWN_ROWS = 5
_SHOWN_COLUMNS = 8


def present(report: Report, context: Context, mask: Mask, policy: Policy) -> Report:
    schema, tables = context.schema, context.tables

    def shown(shape: Evidence | None) -> Any:
        shape = shape and mask.evidence(shape)
        if shape is None:
            return None
        named = {part: getattr(shape, part) for part in ("series", "intervals", "groups") if hasattr(shape, part)}
        return shape.model_copy(
            update={part: {policy.terms.of(key): one for key, one in own.items()} for part, own in named.items()}
        )

    def published(finding: Finding) -> Iterator[Finding]:
        masked = mask.finding(finding)
        if masked is finding or finding.decides or finding.payload.warning or not finding.payload.tag:
            picture = shown(finding.picture) or shown(_two_shares(finding))
            examples = shown(finding.examples or gallery_of(finding, schema, tables) or _examples(finding, context))
            said = policy.published(worded(masked, policy.terms))
            yield said.but(picture=picture, examples=examples, columns=columns_of(finding, schema))

    report = report.but(
        findings=[said for finding in report.findings for said in published(finding)],
        evidence={engine: [*filter(None, map(shown, shapes))] for engine, shapes in report.evidence.items()},
        notes=[mask.redact.message(note, schema.columns) for note in report.notes],
    )
    return report.but(summary=_summary(report, schema))


def worded(masked: Finding, terms: Terms) -> Finding:
    payload = masked.payload
    text = masked.text or payload.sentence(masked, terms)
    text += f" {masked.impact}" * bool(masked.impact and payload.nature(masked) != "delivery")
    text += " Its own text is withheld." * (not payload.tag and masked.detail == {"withheld": True})
    where = [test.but(value=WITHHELD) if test.value == [WITHHELD] else test for test in masked.where]
    return masked.but(text=text, where=where, detail=payload.detail(masked) | masked.detail)


def republished(entry: Entry, seen: Observation, now: Redact | None) -> Finding:
    """An earlier finding, without what was withheld then, and without what is withheld now."""
    finding, then = seen.masked or seen.finding, entry.redact
    if now is None:
        return worded(finding, Terms()).but(text=seen.text)
    if then is None:  # format 1 did not record it
        now |= Redact(columns=finding.columns * ("withheld" in seen.text), min_rows=0)
    elif now.min_rows <= then.min_rows:  # what was rare then is masked already
        now = now.but(min_rows=0)
    masked = Mask(now).finding(finding)
    return worded(masked, Terms()).but(text=seen.text) if masked == finding else worded(masked, Terms())


def _summary(report: Report, schema: Schema) -> str:
    said = report.deciding[:_IN_SUMMARY] + report.aside
    sentences = [
        f"{TITLES[report.verdict]}.",
        report.lead,
        str(report.model or ""),
        *(finding.text for finding in said),
    ]
    sentences += [f"Warning: {finding.text}" for finding in report.warnings[: _IN_SUMMARY - len(said)]]
    ended = {"resolved": len(report.resolved) - len(report.accepted), "accepted as normal": len(report.accepted)}
    sentences += [f"{n} earlier finding{' is' if n == 1 else 's are'} {how}." for how, n in ended.items() if n]
    sentences.append(report.caveat)
    chosen = (schema.time, schema.group, *schema.predictions, *schema.contents, *schema.opened)
    unasked = [
        f"{name(column.name)} ({column.left_out})"
        for column in schema.columns.values()
        if column.left_out and column.left_out != "ignored" and column.name not in chosen and len(column.names) == 2
    ]
    if unasked:
        sentences.append(f"Left out: {joined(unasked)}.")
    failed = [engine for engine, state in report.engines.items() if state.status == "failed"]
    if failed and not report.error:
        sentences.append(f"Did not finish: {joined(failed)}.")
    return " ".join(filter(None, sentences))


def _two_shares(finding: Finding) -> Bars | None:
    if not finding.decides or finding.reference is None or finding.current is None:
        return None
    series = {"reference": [finding.reference], "current": [finding.current]}
    return Bars(title="Share of such rows", labels=[""], series=series, axis="share of rows", percent=True)


def _examples(finding: Finding, context: Context) -> Grid | None:
    schema = context.schema
    measured = [source for name in finding.columns if name in schema.derived for source in schema.derived[name].sources]
    own = [column for column in (*finding.columns, *measured) if column in schema.columns]
    first = [column for column in (schema.id, *own, schema.target, schema.time) if column is not None]
    others = [
        column.name for column in schema.columns.values() if column.kind != "skip" and not schema.fields(column.name)
    ]
    columns = list(dict.fromkeys(first + others))[: max(_SHOWN_COLUMNS, min(len(first), 12))]
    sources = [(side, at) for side in SIDES[::-1] for at in finding.rows[side][:_SHOWN_ROWS]]
    rows = [[context.terms.of(side), at, *context.tables[side].shown(columns, [at])[0]] for side, at in sources]
    marked = [(row, 2 + place) for row in range(len(rows)) for place, column in enumerate(columns) if column in own]
    return (
        Grid(title="Example rows", columns=["side", "row", *columns], rows=rows, marked=marked, sources=sources)
        if rows
        else None
    )
