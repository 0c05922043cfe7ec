"""Schema breaks, expectations and single columns."""

from dsdiff_ops.model import Finding
from dsdiff_ops.report.wording.phrases import moved, name, names, number, percent, printable, rule, value, values

_TYPES = {
    "number": "numbers",
    "boolean": "true or false",
    "timestamp": "dates",
    "nested": "lists or dicts",
}


def _schema(finding: Finding) -> str:
    column, detail = names(finding.columns), finding.detail
    if detail["change"] == "added":
        return f"Column {column} is new: the reference does not have it."
    if detail["change"] == "removed":
        return f"Column {column} is missing from the current data."
    if detail["change"] == "unit":
        return f"Column {column} changed its unit, from {name(detail['from'])} to {name(detail['to'])}."
    before, after = (_TYPES.get(detail[key], detail[key]) for key in ("from", "to"))
    text = f"Column {column} changed type, from {before} to {after}"
    if "words" not in detail:
        return f"{text}. Check how it is exported."
    side, share = ("current", finding.current) if detail["to"] == "text" else ("reference", finding.reference)
    return f"{text}: {percent(share)} of the {side} rows hold words such as {values(detail['words'])}."


def _learned(finding: Finding) -> str:
    column, arguments, share = names(finding.columns), finding.detail["arguments"], percent(finding.current)
    if "min_value" in arguments:
        span = f"{number(arguments['min_value'])} to {number(arguments['max_value'])}"
        return f"In {share} of the current rows, {column} lies outside the reference's range of {span}."
    if "value_set" in arguments:
        return f"In {share} of the current rows, {column} has a value that the reference lacks."
    return f"In {share} of the current rows, {column} is missing, though it is complete in the reference."


def _suite(finding: Finding) -> str:
    detail = finding.detail
    arguments = ", ".join(
        f"{key} {values(given, 'and') if isinstance(given, list) else value(given)}"
        for key, given in detail["arguments"].items()
    )
    expected = " ".join(filter(None, [names(finding.columns), detail["expectation"], arguments and f"({arguments})"]))
    if detail["error"]:
        outcome = f" It could not be checked: {printable(detail['error']).removeprefix('Error: ').rstrip('.')}."
    elif finding.current:
        outcome = f" {percent(finding.current)} of the current rows break it."
    else:
        outcome = f" Observed: {name(detail['observed'])}." if detail["observed"] else ""
    return f"Your suite expects {expected}, and that failed.{outcome}"


def _column(finding: Finding) -> str:
    text = f"Evidently's test marks {names(finding.columns)} as moved"
    if not finding.where:
        return f"{text}."
    return f"{text}: rows where {rule(finding.where)} {moved(finding.reference, finding.current)}."


def _row_count(finding: Finding) -> str:
    detail, (low, high) = finding.detail, finding.detail["range"]
    usual = f"{low:,}" if low == high else f"{low:,} to {high:,}"
    remedy = "a load that is incomplete" if detail["change"] == "shrank" else "a double load or a wider filter"
    return f"There are {detail['rows']:,} rows, where the last {detail['runs']} runs had {usual}. Check for {remedy}."


SENTENCES = {"row_count": _row_count, "schema": _schema, "expectation": _learned, "suite": _suite, "column": _column}
