"""Records of earlier formats, read as the present one. Nothing on disk is rewritten.

Format 1 kept a finding's figures in `detail`, with the user's values bare. Format 2 has a payload with `Value`s.
"""

from typing import Any

from dsdiff_ops.errors import without_secrets

THRESHOLDS_IN_FORMAT_1 = "kept_thresholds"  # under products/; a monitor copies its own into its history
_FINDINGS = ("findings", "breaks", "finding", "continues", "resolved", "still_open")
_PLACEMENT = ("warning", "illustrates", "beyond_chance")
_FORMS = {
    **dict.fromkeys(("value", "new", "lost", "label", "level"), "value"),
    **dict.fromkeys(("median", "medians", "mean", "deviation", "low", "high", "elsewhere", "above"), "figure"),
    **dict.fromkeys(("words", "observed", "error"), "cell"),
    **dict.fromkeys(("phrase", "phrases"), "phrase"),
}


def from_format_1(part: Any, key: str = "") -> Any:
    if isinstance(part, list):
        return [from_format_1(one, key) for one in part]
    if not isinstance(part, dict):
        return without_secrets(part) if isinstance(part, str) and "sc://" in part else part  # a token was kept there
    if key in _FINDINGS and "kind" in part:
        return _finding(part)
    if key == "rows" and "profile" in part:  # a cell of a table
        return _typed(part, "")
    return {name: from_format_1(one, name) for name, one in part.items() if (name, one) != ("redact", None)}


def _finding(finding: dict[str, Any]) -> dict[str, Any]:
    kind, detail = finding["kind"], finding.get("detail", {})
    if finding.get("text"):  # it is worded already: by a plug-in, or for a report
        return finding | {"payload": {key: detail[key] for key in _PLACEMENT if key in detail}}
    own: dict[str, Any] = {"tag": f"dsdiff_ops:{kind}" + (f"/{detail['check']}" if "check" in detail else "")}
    own |= {key: detail[key] for key in ("value", "label") if key in detail and ("check" in detail or kind == "case")}
    own |= {"error": detail["error"]} if isinstance(detail.get("error"), dict) else {}
    for key in ("prototype", "counterfactual") if kind == "case" else ():
        own[key] = {column: {"column": column, "raw": cell, "form": "cell"} for column, cell in detail[key].items()}
    column = detail.get("target") or next(iter(finding.get("columns", ())), "")
    for key, given in detail.get("arguments", {}).items():
        cells = [{"column": column, "raw": one} for one in (given if isinstance(given, list) else [given])]
        own.setdefault("arguments", {})[key] = cells if isinstance(given, list) else cells[0] | {"form": "cell"}
    return finding | {"detail": {}, "payload": _typed(detail, column) | own}


def _typed(part: Any, column: str, form: str | None = None) -> Any:
    if isinstance(part, list):
        return [_typed(one, column, form) for one in part]
    if not isinstance(part, dict):
        return {"column": column, "raw": part, "form": form} if form else part
    if "op" in part:  # a condition is masked as it is
        return part
    column = part.get("column", column)
    return {key: _typed(one, column, form or _FORMS.get(key)) for key, one in part.items()}
