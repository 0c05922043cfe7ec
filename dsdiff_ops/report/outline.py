"""The order of the page: a card for each finding with the explanations of it, and then a section for each engine."""

from __future__ import annotations

import shlex
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from dsdiff_ops.errors import DsdiffError
from dsdiff_ops.model import Evidence, Finding, Grid, Report, Scatter, Side, Value
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.content.views import as_described
from dsdiff_ops.report.extras import attempted
from dsdiff_ops.report.members import Masks, is_usable, members_of
from dsdiff_ops.report.presenting import ILLUSTRATED
from dsdiff_ops.report.redaction import Mask

if TYPE_CHECKING:
    from dsdiff_ops.policy import Outcomes

_MOST_EXPLANATIONS = 2  # per engine and finding
_MOSTLY, _MORE_THAN_USUAL = 0.6, 0.25


@dataclass(frozen=True)
class Card:
    finding: Finding
    explanations: list[Finding] = field(default_factory=list)
    sql: str | None = None
    command: str | None = None


@dataclass(frozen=True)
class Section:
    engine: str
    findings: list[Finding]
    evidence: list[Evidence]


@dataclass(frozen=True)
class Outline:
    cards: list[Card] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    lookup: dict[str, Any] | None = None
    explorer: dict[str, Any] | None = None
    omitted: list[str] = field(default_factory=list)  # what the page had no room for, or could not make

    def but(self, **fields: Any) -> Outline:
        return replace(self, **fields)


def outline_of(report: Report, context: Context, mask: Mask, outcomes: Outcomes, export: list[str]) -> Outline:
    """`export` names the run to `dsdiff rows`."""
    from dsdiff_ops.report.exploring import explorer
    from dsdiff_ops.report.lookup import lookup

    context, said = as_described(context), report.deciding[:ILLUSTRATED]
    # The look-up, the map and the describing engines are of a gate's first table.
    findings = [one if context.of_table(one.table) is context else one.bare().but(columns=[], where=[]) for one in said]
    placed = attempted("its explanations", _placed, report, findings, context) or {}
    cards = [
        Card(
            finding,
            placed.get(rank, []),
            attempted("a filter", _sql, finding, context.of_table(finding.table), mask.of_table(finding.table)),
            _command(finding, rank, export),
        )
        for rank, finding in enumerate(said, 1)
    ]
    sections, parts = _sections(report, [one for own in placed.values() for one in own]), dict[str, Any]()
    results = [one.result for one in outcomes.values()]
    if not report.gathering:
        by = next((one.memory.by for one in results if one.memory and one.memory.by), context.watch.by or [])
        trends = next(filter(None, (one.trends for one in results)), None)
        parts["lookup"] = attempted("the look-up of columns", lookup, context, mask, findings, by, trends)
    if maps := [one for own in sections for one in own.evidence if isinstance(one, Scatter) and one.is_map]:
        parts["explorer"] = attempted("the rows on the map", explorer, maps, findings, context, mask)
    names = {"lookup": "The look-up of columns", "explorer": "The rows on the map"}
    omitted = [f"{names[part]} could not be made." for part, content in parts.items() if content is None]
    return Outline(cards, sections, omitted=omitted, **parts)


def _sections(report: Report, placed: list[Finding]) -> list[Section]:
    others = [one for one in report.descriptions if not any(one is other for other in placed)]
    sections = (
        Section(
            engine,
            [one for one in others if one.engine == engine],
            [one for one in shapes if not isinstance(one, Grid) or one.rows],
        )
        for engine, shapes in report.evidence.items()
    )
    return [one for one in sections if one.findings or one.evidence]


def _placed(report: Report, findings: list[Finding], context: Context) -> dict[int, list[Finding]]:
    """By the rank of a finding, those of the describing engines that are about the same rows or column."""
    placed = dict[int, list[Finding]]()
    members = [members_of(finding, context) for finding in findings]
    for one in report.descriptions:
        if one.payload.illustrates or not report.adds.get(one.engine):
            rank = one.payload.illustrates or 0
        else:
            is_tested = (one.payload.beyond_chance or one.p_value is not None) and one.engine not in report.unweighed
            fits = [_fit(one, is_tested, finding, own, context) for finding, own in zip(findings, members, strict=True)]
            rank = fits.index(max(fits)) + 1 if any(fits) else 0
        if 0 < rank <= len(findings):
            own = placed.setdefault(rank, [])
            own += [one] * (sum(other.engine == one.engine for other in own) < _MOST_EXPLANATIONS)
    return placed


def _fit(one: Finding, is_tested: bool, finding: Finding, members: Masks | None, context: Context) -> float:
    """The share of its examples that are the finding's rows, where that is far above the share of all rows.

    Less than that for a change in the finding's own column that passed a test.
    """
    side: Side = "reference" if finding.change < 0 else "current"
    is_of_its_column = bool(one.columns) and one.columns[0] in finding.columns
    is_contrary = one.change * finding.change < 0 and not is_of_its_column
    if members and one.rows[side] and not is_contrary:
        table = context.tables[side]
        inside, usual = members[side][table.places(one.rows[side])].mean(), members[side].mean()
        if inside >= max(_MOSTLY, usual + _MORE_THAN_USUAL):
            return float(inside)
    return _MOSTLY / 2 * (is_of_its_column and is_tested and one.columns[0] not in context.schema.contents)


def _sql(finding: Finding, context: Context, mask: Mask) -> str | None:
    """None for a rule on what we measured ourselves, and for a filter that would quote a secret spelling."""
    from sqlglot import TokenType, tokenize

    from dsdiff_ops.data.filters import dialect_of, sql_filter

    where, schema, table = finding.where, context.schema, context.tables["current"]
    if not where or not is_usable(where, context):
        return None
    if any(one.property_of or len(one.names) < 2 for one in (schema.columns[test.column] for test in where)):
        return None
    try:
        sql = sql_filter(where, schema, table)
    except DsdiffError:
        return None
    stated = {str(one) for test in where for one in (test.value if isinstance(test.value, list) else [test.value])}
    quoted = {one.text for one in tokenize(sql, dialect_of(table)) if one.token_type == TokenType.STRING} - stated
    cells = (Value.of(test.column, text, "cell") for text in quoted - {"", "NaN"} for test in where)
    return None if any(mask.hides(test.column) for test in where) or any(map(mask.is_secret, cells)) else sql


def _command(finding: Finding, rank: int, export: list[str]) -> str | None:
    if not export or not (finding.where or any(finding.rows.values())):
        return None
    side = ["--side", "reference"] * (not finding.rows["current"] and bool(finding.rows["reference"]))
    return shlex.join(["dsdiff", "rows", export[0], finding.id or str(rank), *export[1:], *side, "--out", "rows.csv"])
