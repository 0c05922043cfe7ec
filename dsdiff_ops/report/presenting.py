"""Make an assembled Report fit to be read: look up its rows, withhold what is secret, and word the rest."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from dsdiff_ops.model import TITLES, WITHHELD, Entry, Evidence, Finding, Observation, Redact, Report, Schema, Terms
from dsdiff_ops.model.wording import joined, name
from dsdiff_ops.policy import Policy
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.content.views import as_described
from dsdiff_ops.report.example_rows import example_rows
from dsdiff_ops.report.exhibits import columns_of, gallery_of
from dsdiff_ops.report.extras import attempted
from dsdiff_ops.report.illustrating import Illustrator, is_over_time
from dsdiff_ops.report.redaction import Mask

_IN_SUMMARY = 3
ILLUSTRATED = 10  # of the findings that decide; the others are listed
_LOOK = " Look at the examples."


def _shown(shape: Evidence | None, mask: Mask, terms: Terms) -> Any:
    if (shape := shape and mask.evidence(shape)) is None:
        return None
    named = {part: getattr(shape, part) for part in ("series", "intervals", "groups") if hasattr(shape, part)}
    return shape.model_copy(
        update={part: {terms.of(key): one for key, one in own.items()} for part, own in named.items()}
    )


@dataclass(frozen=True)
class _Presenter:
    """Of the findings on one table."""

    context: Context
    mask: Mask
    policy: Policy
    illustrator: Illustrator

    def shown(self, shape: Evidence | None) -> Any:
        return _shown(shape, self.mask, self.policy.terms)

    def pictures(self, finding: Finding, masked: Finding) -> list[Evidence]:
        shapes = [*filter(None, map(self.shown, self.illustrator.pictures(finding, masked)))]
        is_drawn = finding.picture and not is_over_time(finding.picture) and self.shown(finding.picture)
        if finding.payload.is_relation and not is_drawn:
            shapes += [*filter(None, map(self.shown, self.illustrator.relation(masked)))][:1]
        return shapes

    def published(self, finding: Finding, is_illustrated: bool) -> Iterator[Finding]:
        masked, schema, tables = self.mask.finding(finding), self.context.schema, self.context.tables
        if masked is finding or finding.decides or finding.payload.warning or not finding.payload.tag:
            shapes = attempted("a finding's pictures", self.pictures, finding, masked) if is_illustrated else None
            first, *more = shapes or [self.shown(finding.picture)]
            examples = finding.examples or gallery_of(finding, schema, tables) or example_rows(finding, self.context)
            examples = self.shown(examples)
            said = self.policy.published(worded(masked, self.policy.terms, has_examples=examples is not None))
            yield said.but(picture=first, more_pictures=more, examples=examples, columns=columns_of(finding, schema))


def present(report: Report, context: Context, mask: Mask, policy: Policy) -> Report:
    schema = context.schema

    @cache
    def presenter(table: str | None) -> _Presenter:
        own = context.of_table(table)
        illustrator = Illustrator(as_described(own) if report.deciding or report.warnings else own)
        return _Presenter(own, mask.of_table(table), policy, illustrator)

    def published(finding: Finding, is_illustrated: bool) -> Iterator[Finding]:
        return presenter(finding.table).published(finding, is_illustrated)

    shown = partial(_shown, mask=mask, terms=policy.terms)

    def without_examples(findings: list[Finding]) -> list[Finding]:
        return [one.but(text=one.text.replace(_LOOK, "")) for one in findings]

    ranked = enumerate(report.findings)
    report = report.but(
        findings=[said for at, one in ranked for said in published(one, at < ILLUSTRATED or not one.decides)],
        resolved=without_examples(report.resolved),
        still_open=without_examples(report.still_open),
        evidence={engine: [*filter(None, map(shown, shapes))] for engine, shapes in report.evidence.items()},
        notes=[mask.redact.message(note, schema.columns) for note in report.notes],
    )
    return report.but(summary=_summary(report, schema))


def worded(masked: Finding, terms: Terms, has_examples: bool = False) -> Finding:
    payload = masked.payload
    text = masked.text or payload.sentence(masked, terms)
    text += _LOOK * (has_examples and payload.needs_its_examples(masked))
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
    text = seen.text.replace(_LOOK, "") if now.rows else seen.text
    return worded(masked, Terms()).but(text=text) if masked == finding else worded(masked, Terms())


def _summary(report: Report, schema: Schema) -> str:
    said = report.deciding[:_IN_SUMMARY] + report.aside
    sentences = [
        f"{TITLES[report.verdict]}.",
        report.lead,
        report.record.terms if report.record and (report.record.waivers or report.verdict == "pass") else "",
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
    if unasked and not report.record:  # that says what was checked of each
        sentences.append(f"Left out: {joined(unasked)}.")
    sentences += ["This is no proof of privacy."] * (report.verdict == "pass")
    failed = [engine for engine, state in report.engines.items() if state.status == "failed"]
    if failed and not report.error:
        sentences.append(f"Did not finish: {joined(failed)}.")
    return " ".join(filter(None, sentences))
