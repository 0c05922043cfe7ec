"""Whether two findings mean the same, whatever their wording and exact thresholds."""

import math
from collections.abc import Sequence
from typing import Any

from dsdiff_ops.model import Condition, Finding, Severity

# These can be accounts of one change: a new value may come and go among the top categories, a factor may be missed.
_VALUE_KINDS = ("segment", "shift", "scale", "new_category", "lost_category")
_ALWAYS_HIGH = ("schema", "suite", "row_count")
_MARKS = ("change", "expectation", "phrase", "question", "attribute")  # details that tell findings without a rule apart


def change(finding: Finding) -> float:
    return (finding.current or 0.0) - (finding.reference or 0.0)


def size(finding: Finding) -> float:
    """About the share of rows that it touches."""
    if finding.kind == "row_count":
        return abs(math.log(finding.detail["rows"] / finding.detail["usual"]))
    if finding.kind == "outcome" and "rate" in finding.detail:
        before, after = finding.detail["rate"].values()
        return float(abs(after - before) * (finding.current or 0))
    return (finding.current or 0) / 2 if finding.kind == "outcome" else abs(change(finding))


def severity(finding: Finding) -> Severity:
    if finding.kind in _ALWAYS_HIGH or "limit" in finding.detail or size(finding) >= 0.1:
        return "high"
    return "low" if 0 < size(finding) < 0.02 else "medium"


def same_meaning(a: Finding, b: Finding) -> bool:
    if (a.kind in _VALUE_KINDS) != (b.kind in _VALUE_KINDS) or (a.kind not in _VALUE_KINDS and a.kind != b.kind):
        return False
    if a.kind == "relation":  # the rule shows only one corner of it
        return a.columns[0] == b.columns[0] or {*a.columns} == {*b.columns}
    if a.kind == "outcome":
        return _outcome_rose(a) == _outcome_rose(b) and _alike(a.where, b.where)
    if not (a.where and b.where):
        marks = all(a.detail.get(key) == b.detail.get(key) for key in _MARKS)
        words = [{*one.detail.get("phrases", ())} for one in (a, b)]
        same_words = not all(words) or bool(words[0] & words[1])
        return {*a.columns} == {*b.columns} and change(a) * change(b) >= 0 and marks and same_words
    if _lead(a) and _lead(b) and _lead(a) != _lead(b):  # one broad cause, now led by another of its columns
        return _lead(a) in b.detail.get("moved_along", ()) and _lead(b) in a.detail.get("moved_along", ())
    if _lead(a) and _lead(a) == _lead(b) and _lean(a) and _lean(b):
        return _lean(a) == _lean(b)
    if _lead(a) and _lead(a) == _lead(b) and change(a) * change(b) < 0:  # "more of these" and "fewer of the others"
        return a.kind == b.kind == "shift" and not _alike(a.where, b.where)
    return change(a) * change(b) > 0 and _alike(a.where, b.where)


def _lead(finding: Finding) -> str | None:
    return finding.where[0].column if len({test.column for test in finding.where}) == 1 else None


def _lean(finding: Finding) -> int:
    """For a threshold: 1 if the values went up, and -1 if down."""
    sign = {">": 1, "<=": -1}.get(finding.where[0].op, 0) if len(finding.where) == 1 else 0
    return sign if change(finding) > 0 else -sign


def _outcome_rose(finding: Finding) -> tuple[Any, bool]:
    before, after = (finding.detail.get("rate") or finding.detail["mean"]).values()
    return finding.detail.get("label"), (after or 0) > (before or 0)


def _alike(a: Sequence[Condition], b: Sequence[Condition]) -> bool:
    """The same columns, give or take one among several, with conditions that point the same way and can both hold."""
    columns = [{test.column for test in where} for where in (a, b)]
    shared = columns[0] & columns[1]
    if columns[0] != columns[1] and (len(shared) < 2 or len(columns[0] ^ columns[1]) > 1):
        return False
    return all(_can_both_hold(one, other) for one in a for other in b if one.column == other.column) and not any(
        {one.op for one in [*a, *b] if one.column == name} == {"<=", ">"}
        and [test.column for test in [*a, *b]].count(name) == 2
        for name in shared
    )


def _can_both_hold(a: Condition, b: Condition) -> bool:
    a, b = sorted((a, b), key=lambda test: test.op)  # <=, >, in, missing, not in, present
    match a.op, b.op:
        case ("missing", _) | (_, "missing"):
            return a.op == b.op
        case "<=", ">":
            return bool(a.value > b.value)
        case "<=" | ">", "in":
            return any(isinstance(one, int | float) and (one > a.value) == (a.op == ">") for one in b.value)
        case "in", "in":
            return bool({*a.value} & {*b.value})
        case "in", "not in":
            return bool({*a.value} - {*b.value})
        case _:
            return True
