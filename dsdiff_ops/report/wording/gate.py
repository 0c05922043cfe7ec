"""A gate's failures: what is wrong, by how much against which limit, and what the generator's author can do."""

from collections.abc import Callable
from typing import Any

from dsdiff_ops.model import Condition, Finding
from dsdiff_ops.report.wording.content import NOUNS
from dsdiff_ops.report.wording.phrases import name, names, percent, quotes, rule, value, values

Words = tuple[str, str]  # the statement, and the remedy


def _shares(finding: Finding) -> str:
    return f"{percent(finding.current)} of the synthetic rows and {percent(finding.reference)} of the real ones"


def _distribution(finding: Finding) -> Words:
    column, rows = names(finding.columns), rule(finding.where)
    return (
        f"{column} is distributed differently: rows where {rows} are {_shares(finding)}",
        f"Generate fewer rows where {rows}, or fit {column} more closely",
    )


def _gaps(finding: Finding) -> Words:
    column = names(finding.columns)
    return f"{column} is missing in {_shares(finding)}", f"Leave {column} empty as often as the real data does"


def _range(finding: Finding) -> Words:
    column = names(finding.columns)
    return (
        f"{column} leaves its real range: rows where {rule(finding.where)} are {percent(finding.current)}",
        f"Keep {column} within the real range",
    )


def _new_values(finding: Finding) -> Words:
    column, test = names(finding.columns), finding.where[0]
    which = f", such as {values(test.value[:3])}," if test.op == "in" else ""
    return (
        f"{column} has values that no real row has{which} in {percent(finding.current)} of the rows",
        f"Draw {column} from the real categories",
    )


def _step(places: int) -> str:
    return f"{places} decimal place{'s' * (places > 1)}" if places > 0 else f"multiples of {10**-places:,}"


def _precision(finding: Finding) -> Words:
    column, (real, synthetic) = names(finding.columns), finding.detail["decimals"].values()
    step = "whole numbers" if real == 0 else _step(real)
    if synthetic > real:
        return f"{column} has more digits than the real values, which keep to {step}", f"Round {column} to {step}"
    return f"{column} is rounded more coarsely than the real values", f"Keep {column} to {step}"


def _feature(entry: dict[str, Any]) -> str:
    column = name(entry["column"])
    forms = {"number": column, "missing": f"a missing {column}", "extreme": f"an extreme {column}"}
    return forms.get(entry["form"]) or f"{column} = {value(entry['value'])}"


def _correlation(finding: Finding) -> str:
    real, synthetic = finding.detail["correlation"].values()
    first, second = map(_feature, finding.detail["between"])
    return f"{first} and {second} correlate at {real:.2f} in the real data and at {synthetic:.2f} in the synthetic"


def _pair(finding: Finding) -> Words:
    (real, synthetic), others = finding.detail["correlation"].values(), finding.detail["relations"]
    change = "lost" if abs(synthetic) < abs(real) else "invented"
    also = f". Its relations with {names(others, most=3)} are off too" if others else ""
    return (
        f"A relation of {name(finding.columns[0])} is {change}: {_correlation(finding)}{also}",
        f"Generate {name(finding.columns[0])} given {names([*finding.columns[1:], *others], most=3)}",
    )


def _overall(finding: Finding) -> Words:
    return (
        f"The relations between the columns are largely lost; for one, {_correlation(finding)}",
        "Generate the columns jointly, or each given the others",
    )


def _classifier(finding: Finding) -> Words:
    return (
        "A classifier tells synthetic rows from real ones, though no column or pair of columns explains it",
        "Let the generator model three or more columns at once",
    )


def _by_rule(finding: Finding) -> Words:
    rows = rule(finding.where)
    if finding.kind == "missing_mode":
        state = "too rare" if finding.current else "absent"
        return f"Rows where {rows} are {state}: {_shares(finding)}", f"Generate more rows where {rows}"
    state = "hardly occur" if finding.reference else "do not occur"
    return f"Rows where {rows} {state} in reality: {_shares(finding)}", f"Reject generated rows where {rows}"


def _cluster(finding: Finding) -> Words:
    noun, phrases = NOUNS[finding.detail["modality"]], finding.detail.get("phrases")
    group = f"{noun}, with words such as {quotes(phrases)}," if phrases else noun
    if finding.kind == "missing_mode":
        return f"A kind of real {group} is lacking: {_shares(finding)}", f"Generate more {noun} like the real examples"
    return f"A kind of synthetic {group} is unreal: {_shares(finding)}", f"Reject {noun} like the synthetic examples"


def _far(finding: Finding) -> Words:
    place = [Condition(**test) for test in finding.detail.get("concentrated_in") or ()]
    where = f", nearly all where {rule(place)}" if place else ""
    return (
        f"{percent(finding.current)} of the synthetic rows are far from any real row{where}",
        "Reject generated rows like the examples",
    )


def _broken(finding: Finding) -> Words:
    first, second, *third = map(name, finding.columns)
    beyond = "after" if finding.detail.get("dates") else "above"
    holds, remedy = {
        "order": (
            f"{first} is never {beyond} {second}",
            f"Generate {second} as {first} plus an amount of zero or more",
        ),
        "sum": (f"{first} is always {' plus '.join([second, *third])}", f"Compute {first} from the other two"),
        "lookup": (f"{first} always determines {second}", f"Look up {second} from {first}"),
    }[finding.detail["check"]]
    return f"In the real data {holds}, and {percent(finding.current)} of the synthetic rows break that", remedy


def _memorised(finding: Finding) -> Words:
    what = "copies" if finding.detail["check"] == "copies" else "copies or near copies"
    return (
        f"{percent(finding.current)} of the synthetic rows are {what} of real rows, where other real rows give "
        f"{percent(finding.reference)} by chance",
        "Regularise the generator or train it for less long, and reject rows that lie this close to a real one",
    )


def _copied_texts(finding: Finding) -> Words:
    column = names(finding.columns)
    return (
        f"In {percent(finding.current)} of the synthetic rows, {column} is a real row's text word for word, where "
        f"other real rows give {percent(finding.reference)} by chance",
        f"Generate {column} anew, in place of drawing it from the real rows",
    )


def _collapsed(finding: Finding) -> Words:
    real, synthetic = finding.detail["distinct"].values()
    sign = f"of {finding.detail['rows']:,} rows, {synthetic:,} differ, against {real:,} in the real data"
    if finding.detail["check"] == "crowding":
        sign = "the rows lie much closer to one another than real rows do"
    return f"There is too little variety: {sign}", "Check for mode collapse or a fixed seed, and sample with more noise"


def _skill(finding: Finding) -> Words:
    target, skill = name(finding.columns[0]), finding.detail["skill"]
    real, synthetic = (f"{max(figure, 0):.0%}" for figure in skill.values())
    return (
        f"A model trained on the synthetic rows explains {synthetic} of {target} in real rows, against {real} for one "
        "trained on real rows",
        f"Generate {target} given the other columns",
    )


def _reliance(finding: Finding) -> Words:
    target, more, less = map(name, finding.columns)
    return (
        f"A model of {target} trained on the synthetic rows relies more on {more}, and less on {less}",
        f"Check how the generator ties {target} to {more} and to {less}",
    )


# check: its words, the name of its measure, and whether that is a share
_CHECKS: dict[str, tuple[Callable[[Finding], Words], str, bool]] = {
    "distribution": (_distribution, "rows out of place", True),
    "missing": (_gaps, "missing", True),
    "present": (_gaps, "filled", True),
    "range": (_range, "out of range", True),
    "new_values": (_new_values, "new values", True),
    "precision": (_precision, "such values", True),
    "pair": (_pair, "change", False),
    "overall": (_overall, "lost", True),
    "classifier": (_classifier, "AUC", False),
    "rule": (_by_rule, "such rows", True),
    "cluster": (_cluster, "such rows", True),
    "far": (_far, "far rows", True),
    "order": (_broken, "such rows", True),
    "sum": (_broken, "such rows", True),
    "lookup": (_broken, "such rows", True),
    "copies": (_memorised, "copied", True),
    "near_copies": (_memorised, "copied", True),
    "copied_texts": (_copied_texts, "copied", True),
    "repeats": (_collapsed, "variety lost", True),
    "crowding": (_collapsed, "spacing lost", True),
    "skill": (_skill, "skill lost", True),
    "reliance": (_reliance, "reliance moved", True),
}
_WITHOUT_VALUES: dict[str, Words] = {
    "marginal": ("The values of {} are off", "Fit {} more closely"),
    "dependence": ("A relation between {} is lost or invented", "Generate {} jointly"),
    "missing_mode": ("A kind of real row, defined by {}, is too rare", "Generate more rows like the real examples"),
    "invented_mode": ("A kind of synthetic row, defined by {}, is unreal", "Reject rows like the synthetic examples"),
}


def _words(finding: Finding) -> Words:
    if finding.detail.get("withheld") and finding.kind in _WITHOUT_VALUES:
        statement, remedy = (
            text.format(names(finding.columns) or "its content") for text in _WITHOUT_VALUES[finding.kind]
        )
        return f"{statement}; the values are withheld", remedy
    return _CHECKS[finding.detail["check"]][0](finding)


def remedy(finding: Finding) -> str:
    return f"{_words(finding)[1]}."


def _sentence(finding: Finding) -> str:
    detail, (statement, advice) = finding.detail, _words(finding)
    _, measure, is_share = _CHECKS[detail["check"]]
    measure = "shortfall" if finding.kind == "missing_mode" else measure
    figure, limit = (percent(min(detail[k], 1)) if is_share else f"{detail[k]:.2f}" for k in ("value", "limit"))
    return f"{statement} ({measure} {figure}, limit {limit}). {advice}."


SENTENCES = dict.fromkeys([*_WITHOUT_VALUES, "collapsed", "memorised", "utility"], _sentence)
