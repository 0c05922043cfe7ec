"""Changes in which columns predict the target, and the rows that cause them."""

from typing import Any

from dsdiff_ops.model import Finding
from dsdiff_ops.report.wording.phrases import joined, name, names, rule

_GONE = 0.1
_CLEARLY = 0.75


def _verb(change: dict[str, Any]) -> tuple[str, str]:
    """For one column, and for several."""
    before, after = max(change["reference"], 0), max(change["current"], 0)
    if after <= _GONE * before:
        return ("stopped mattering",) * 2
    if before <= _GONE * after:
        return ("started to matter",) * 2
    about_as_much = min(before, after) > _CLEARLY * max(before, after)
    how = "at other values" if about_as_much and change["cuts_moved"] else "less" if after < before else "more"
    return f"matters {how}", f"matter {how}"


def _comparison(detail: dict[str, Any]) -> str:
    target = name(detail["target"])
    if not detail["beyond_chance"]:
        return f"The columns that predict {target} differ little enough that the gap may be chance."
    groups: dict[tuple[str, str], list[str]] = {}
    for change in detail["changes"]:
        groups.setdefault(_verb(change), []).append(change["column"])
    clauses = [f"{names(columns)} {verbs[len(columns) > 1]}" for verbs, columns in groups.items()]
    return f"What predicts {target} has changed: {'; '.join(clauses)}."


def _influential_rows(finding: Finding) -> str:
    detail = finding.detail
    count, matching = detail["count"], detail["matching"]
    rows = f"{count:,} {detail['side']} row{'s' * (count != 1)}"
    if round(detail["alignment"], 2) > 0:
        effect = f"Leaving out {rows} closes {detail['alignment']:.0%} of the gap"
    else:
        effect = f"Leaving out the {rows} most to blame does not close the gap"
    if not finding.where:
        return f"{_comparison(detail)} {effect}; no short rule describes them."
    share = "all" if matching == count else f"{matching:,}"
    return f"{_comparison(detail)} {effect}; in {share} of them, {rule(finding.where)}."


def _importances(finding: Finding) -> str:
    detail = finding.detail
    target, flat = name(detail["target"]), detail["flat"]
    if len(flat) == 2:
        return f"No column predicts {target} on either side, so no rows can be blamed for a change."
    if detail["same"]:
        return f"The same columns predict {target} on both sides, and equally well."
    if detail["side"] not in flat:
        return f"{_comparison(detail)} No row stands out as the cause."
    verb = "stopped mattering" if detail["side"] == "current" else "started to matter"
    chance = "" if detail["beyond_chance"] else ", though the gap may be chance"
    return (
        f"For predicting {target}, {names(finding.columns)} {verb}{chance}. No column predicts it in the "
        f"{detail['side']} data, so its rows are not ranked."
    )


def _leak(finding: Finding) -> str:
    detail = finding.detail
    return (
        f"{name(finding.columns[0])} gives {name(detail['target'])} away in the {joined(detail['sides'])} data: the "
        "label can be read off it. If it is known only after the outcome, add it to the columns to ignore."
    )


SENTENCES = {"influential_rows": _influential_rows, "importances": _importances, "leak": _leak}
