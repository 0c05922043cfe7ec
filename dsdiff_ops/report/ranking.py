"""Order the findings, and say each thing once."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from dsdiff_ops.data.rules import matches
from dsdiff_ops.model import Finding, Side
from dsdiff_ops.report.verdict import JUDGES, Outcome, judge_of

if TYPE_CHECKING:
    from dsdiff_ops.data.window import Window

_ABOUT_ONE_COLUMN = ("column", "expectation")
_CAUSES_FIRST = (
    "collapsed",
    "memorised",
    "overall",
    "missing_mode",
    "marginal",
    "utility",
    "dependence",
    "invented_mode",
)


def ranked(breaks: list[Finding], outcomes: Mapping[str, Outcome]) -> list[Finding]:
    """Schema breaks, the user's suite, the judge's findings, and then those that only describe."""
    judge = judge_of(outcomes)
    findings = breaks + [
        finding.model_copy(
            update={"engine": engine, "decides": finding.decides and engine in (judge, *_guards(outcomes))}
        )
        for engine, outcome in outcomes.items()
        for finding in outcome.result.findings
    ]
    findings.sort(
        key=lambda finding: (not finding.decides, finding.decides and finding.engine in JUDGES, _gate_rank(finding))
    )
    said: set[str] = set()
    kept: list[Finding] = []
    for finding in findings:
        if (finding.kind in _ABOUT_ONE_COLUMN and said >= set(finding.columns)) or _restates_words(finding, breaks):
            continue
        if finding.engine == "attributes" and _restates_attribute(finding, kept, outcomes):
            continue
        kept.append(finding)
        if finding.kind in _ABOUT_ONE_COLUMN or (finding.decides and len(finding.columns) == 1):
            said.update(finding.columns, finding.detail.get("moved_along", ()))
    return kept


def _gate_rank(finding: Finding) -> int:
    """A cause comes before what follows from it: a collapsed set has wrong columns too."""
    if "limit" in finding.detail and finding.kind in _CAUSES_FIRST:
        return 1 + _CAUSES_FIRST.index("overall" if finding.detail["check"] == "overall" else finding.kind)
    return 0 if finding.decides else 1 + len(_CAUSES_FIRST)


def _restates_words(finding: Finding, breaks: list[Finding]) -> bool:
    """Engines see the words in a numeric column as missing values; the schema break has the truer account."""

    def change(one: Finding) -> float:
        return (one.current or 0) - (one.reference or 0)

    return finding.kind == "missing" and any(
        one.decides and one.columns == finding.columns and "words" in one.detail and change(finding) / change(one) < 1.5
        for one in breaks
    )


def _restates_attribute(finding: Finding, earlier: list[Finding], outcomes: Mapping[str, Outcome]) -> bool:
    """`segments` looks for the same phrases and topics, and its account of them sets the verdict."""
    if finding.kind in ("phrase", "topic"):
        return "segments" in outcomes and outcomes["segments"].status.status == "ok"
    if finding.kind == "judged":
        question = finding.columns, finding.detail["question"]
        return any((one.columns, one.detail.get("question")) == question for one in earlier)
    return any(one.decides and one.columns == [finding.detail["property"]] for one in earlier)


def _guards(outcomes: Mapping[str, Outcome]) -> list[str]:
    return [engine for engine, outcome in outcomes.items() if outcome.guards_verdict]


def with_cases_placed(findings: list[Finding], tables: Mapping[Side, Window]) -> list[Finding]:
    """A case whose typical row matches a confirmed rule illustrates that finding, counted from 1."""

    def illustrates(case: Finding, finding: Finding) -> bool:
        side = case.detail["side"]
        rose = (finding.current or 0) > (finding.reference or 0)
        if not finding.decides or not finding.where or not {*case.columns} & {*finding.columns}:
            return False
        if not all(tables[side].has(test.column) for test in finding.where):
            return False
        row = tables[side].take({test.column for test in finding.where}, case.rows[side][:1])
        return bool(matches(row, finding.where)[0]) and (finding.kind == "outcome" or rose == (side == "current"))

    def placed(case: Finding) -> Finding:
        rank = next((rank for rank, finding in enumerate(findings, 1) if illustrates(case, finding)), None)
        return case.model_copy(update={"detail": case.detail | {"illustrates": rank}})

    return [placed(finding) if finding.kind == "case" else finding for finding in findings]
