"""Confirmed changes. Each sentence says what changed, for which rows, and what to go and check."""

from collections.abc import Callable

from dsdiff_ops.model import Condition, Finding
from dsdiff_ops.report.wording.phrases import moved, name, names, number, percent, quotes, rule, value, values
from dsdiff_ops.report.wording.text import rule_on_texts


def _shares(finding: Finding) -> str:
    return moved(finding.reference, finding.current)


def _segment(finding: Finding) -> tuple[str, str]:
    rows, change = f"Rows where {rule(finding.where)}", finding.detail["change"]
    if change == "new":
        return f"{rows} are new: they {_shares(finding)}", "Check where they come from"
    if change == "vanished":
        return f"{rows} have vanished: they {_shares(finding)}", "Check for a filter or a feed that drops them"
    if copies := finding.detail.get("copies"):
        return f"{rows} {_shares(finding)}, and {percent(copies)} of them repeat another row", "Check for a double load"
    return (
        f"{rows} {_shares(finding)}",
        "Check what brings in more of them" if change == "grew" else "Check what holds them back",
    )


def _shift(finding: Finding) -> tuple[str, str]:
    column, detail = names(finding.columns), finding.detail
    rows = f"rows where {rule(finding.where)} {_shares(finding)}"
    if "median" not in detail:
        return f"The mix of {column} changed: {rows}", f"Check how {column} is assigned, and which rows arrive"
    if "value" in detail:
        stuck = f"Rows where {column} is exactly {number(detail['value'], 12)} {_shares(finding)}"
        return stuck, "Check for a stuck source, a default or a placeholder"
    before, after = detail["median"].values()
    median = (
        f", and its median went from {number(before)} to {number(after)}" if number(before) != number(after) else ""
    )
    remedy = (
        "Check for a cause that they share, such as a new source of rows"
        if detail["moved_along"]
        else f"Check how {column} is measured, and which rows arrive"
    )
    return f"{column} shifted: {rows}{median}", remedy


def _scale(finding: Finding) -> tuple[str, str]:
    factor, share = finding.detail["factor"], finding.detail["scaled_share"]
    how = f"multiplied by {number(factor)}" if factor > 1 else f"divided by {number(1 / factor)}"
    extent = "all rows" if share == 1 else f"about {share:.0%} of rows" if share >= 0.01 else "a few rows"
    rows = f"rows where {rule(finding.where)} {_shares(finding)}"
    return f"{names(finding.columns)} looks {how} in {extent}: {rows}", "Check its unit at the source"


def _missing(finding: Finding) -> tuple[str, str]:
    rose = (finding.current or 0) > (finding.reference or 0)
    remedy = "Check the feed or join that fills it" if rose else "Check whether gaps are now filled or dropped"
    return f"Missing values in {names(finding.columns)} {_shares(finding)} of rows", remedy


def _infinite(finding: Finding) -> tuple[str, str]:
    return f"Infinite values in {names(finding.columns)} {_shares(finding)} of rows", "Check for a division by zero"


def _new_category(finding: Finding) -> tuple[str, str]:
    new, lost = finding.where[0].value, finding.detail.get("lost")
    what = f"a new value, {values(new)}," if len(new) == 1 else f"new values ({values(new, 'and')})"
    text = f"{names(finding.columns)} has {what} in {percent(finding.current)} of rows"
    return (
        (f"{text}, and has lost {values(lost, 'and')}", "Check for a renaming")
        if lost
        else (text, "Check that it is expected downstream")
    )


def _lost_category(finding: Finding) -> tuple[str, str]:
    text = f"{names(finding.columns)} has lost {values(finding.where[0].value, 'and')}: such rows {_shares(finding)}"
    if new := finding.detail.get("new"):
        return f"{text}, and {values(new, 'and')} appeared", "Check for a renaming"
    return text, "Check for a filter or a feed that drops them"


def _relation(finding: Finding) -> tuple[str, str]:
    column, (before, after) = name(finding.columns[0]), finding.detail["association"].values()
    others = names(finding.detail["relations"], most=3)
    change = f"no longer goes with {others} as it did" if after < before else f"now goes with {others} in a new way"
    rows = f"rows where {rule(finding.where)} {_shares(finding)}"
    return f"{column} {change}, though each column looks the same: {rows}", "Check for a bad join or misaligned rows"


def _outcome(finding: Finding) -> tuple[str, str]:
    detail, target = finding.detail, name(finding.detail["target"])
    place = (
        f"In rows where {rule(finding.where)} ({percent(finding.current)} of all)"
        if finding.where
        else "Across all rows"
    )
    if "rate" in detail:
        before, after = detail["rate"].values()
        change = f"the share with {target} = {value(detail['label'])} {moved(before, after)}"
        low, high = sorted((before, after))
        if high * (1 - low) < 1.25 * low * (1 - high):
            change = f"{target} now goes to other rows than before, while {change}, which is about the same"
    else:
        (before, after), (spread, new_spread) = detail["mean"].values(), detail["deviation"].values()
        change = f"the mean of {target} went from {number(before, 3)} to {number(after, 3)}"
        if abs(after - before) < 0.1 * max(spread or 0, new_spread or 0):
            change = f"{target} follows the other columns differently, while {change}, which is about the same"
    return f"{place}, {change}", "Check how they are labelled, and the model's accuracy there"


def _duplicates(finding: Finding) -> tuple[str, str]:
    ids = "" if finding.detail["same_ids"] else " under another id"
    return (
        f"{percent(finding.current)} of the current rows are duplicates of an earlier row{ids}, against "
        f"{percent(finding.reference)} in the reference",
        "Check for a double load or a join that multiplies rows",
    )


def _unexplained(finding: Finding) -> tuple[str, str]:
    return (
        "The two sides really differ, but no short rule explains much of it: a classifier tells unseen rows apart "
        f"with an AUC of {finding.detail['auc']:.2f}",
        "Compare the example rows, which are the most telling of each side",
    )


def _model_error(error: dict[str, float | str | None]) -> str:
    def shown(key: str) -> str:
        figure = error[key]
        assert not isinstance(figure, str)
        return percent(figure) if error["measure"] == "error rate" else number(figure, 3)

    if error["reference"] is None or error["current"] is None:
        text = f"The model's {error['measure']} in these rows " + (
            f"was {shown('reference')}" if error["current"] is None else f"is {shown('current')}"
        )
    else:
        text = f"The model's {error['measure']} in these rows went from {shown('reference')} to {shown('current')}"
    part = error["part_of_change"]
    if isinstance(part, float) and 0.1 <= part <= 1.5:
        return f"{text}, which makes up {'all' if part > 0.95 else f'{part:.0%}'} of the change in its overall error"
    return text


def _worded(words: Callable[[Finding], tuple[str, str]]) -> Callable[[Finding], str]:
    def sentence(finding: Finding) -> str:
        (statement, remedy), detail = words(finding), finding.detail
        if is_about_texts := detail.get("modality") == "text":
            statement = rule_on_texts(finding)
        remedy = "Look at the examples" if "modality" in detail else remedy
        if place := detail.get("concentrated_in"):
            statement += f", nearly all where {rule([Condition(**condition) for condition in place])}"
        parts = [statement]
        if detail.get("phrases"):
            parts.append(f"They have words such as {quotes(detail['phrases'])}")
        if detail.get("moved_along") and finding.kind != "segment" and not is_about_texts:
            parts.append(f"{names(detail['moved_along'], most=3)} moved along")
        if (error := detail.get("error")) and finding.where and (error["reference"], error["current"]) != (None, None):
            parts.append(_model_error(error))
        return ". ".join([*parts, remedy]) + "."

    return sentence


SENTENCES = {
    kind: _worded(words)
    for kind, words in {
        "segment": _segment,
        "shift": _shift,
        "scale": _scale,
        "missing": _missing,
        "infinite": _infinite,
        "new_category": _new_category,
        "lost_category": _lost_category,
        "relation": _relation,
        "outcome": _outcome,
        "duplicates": _duplicates,
        "unexplained": _unexplained,
    }.items()
}
