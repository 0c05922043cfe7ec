"""The record of a gate: every check, and all that made it easier to pass."""

from collections.abc import Iterator, Mapping
from typing import get_args

from dsdiff_ops import __version__
from dsdiff_ops.model import Check, Dataset, Record
from dsdiff_ops.model.wording import name, names, number
from dsdiff_ops.policy import Outcomes
from dsdiff_ops.products.base import Context, Step
from dsdiff_ops.synthetic.rules import PRESETS, PRIVACY, Failure, GateRules


def record_of(rules: GateRules, context: Context, datasets: Mapping[str, Dataset], outcomes: Outcomes) -> Record:
    usual = dict(PRESETS[rules.preset])
    raised = {key: usual[key] for key, limit in rules.limits.items() if limit > usual[key]}
    checks = [_under(one, rules, raised) for outcome in outcomes.values() for one in outcome.result.checks]
    order: list[str] = [*get_args(Failure)]
    checks.sort(key=lambda one: (one.table or "", order.index(one.kind)))
    return Record(
        preset=rules.preset,
        waivers=[*_waivers(rules, raised, checks), *_exemptions(context), *_weakened(context.steps)],
        checks=checks,
        not_checked=[*_not_checked(context, outcomes)],
        digests={_label(key, context): one.digest for key, one in datasets.items()},
        version=__version__,
        seed=context.seed,
    )


def _label(key: str, context: Context) -> str:
    table, _, side = key.rpartition(".")
    return ".".join(filter(None, [table or (context.keys.name if context.keys else ""), context.terms.of(side)]))


def _governs(limit: str, check: Check) -> bool:
    return limit == check.limit_name or (limit == "advantage" and check.kind in PRIVACY)


def _under(check: Check, rules: GateRules, raised: Mapping[str, float]) -> Check:
    is_waived = check.kind in rules.warn if check.state == "failed" else any(_governs(key, check) for key in raised)
    return check.but(state="waived") if is_waived else check


def _worst(checks: list[Check]) -> str:
    worst = max(checks, key=lambda one: (one.value > one.limit, one.value), default=None)
    if worst is None:
        return ""
    if worst.interval and not worst.interval[0]:
        return ". Nothing was measured beyond chance"
    if worst.kind in PRIVACY:
        return f". Measured: {worst.said(worst.value)} of the real people are exposed ({worst.check})"
    return f". Measured: {worst.said(worst.value)} ({worst.check})"


def _waivers(rules: GateRules, raised: Mapping[str, float], checks: list[Check]) -> Iterator[str]:
    if rules.preset == "lenient":
        yield "The lenient preset allows more than the default one."
    for key, usual in raised.items():
        measured = _worst([one for one in checks if _governs(key, one)])
        yield f"The limit {key} was raised from {number(usual)} to {number(rules.limits[key])}{measured}."
    for kind in rules.warn:
        yield f"Failures of the kind {kind} only warn{_worst([one for one in checks if one.kind == kind])}."
    for key in ("alpha", "min_rows"):
        if (own := getattr(rules, key)) < (usual := GateRules.model_fields[key].default):
            yield f"{key} was lowered from {number(usual)} to {number(own)}."


def _exemptions(context: Context) -> Iterator[str]:
    for table in context.family:
        where = f" of {name(table.keys.name)}" if table.keys else ""
        if table.keys and table.keys.public:
            yield f"{name(table.keys.name)} was declared public, so only its keys were checked."
            continue
        if table.rules.intended:
            yield f"A change in {names(table.rules.intended)}{where} is intended, and the rest was judged given it."
        columns = table.schema.columns.values()
        if ignored := [one.name for one in columns if one.left_out == "ignored"]:
            yield f"Ignored, and so not checked for real values either: {names(ignored, 12)}{where}."
        if skipped := [one.name for one in columns if one.left_out == "set to skip"]:
            yield f"Skipped, and checked for identifiers alone: {names(skipped, 12)}{where}."


def _weakened(steps: Mapping[str, Step]) -> Iterator[str]:
    for step in steps.values():
        for key, own in step if type(step).__module__.startswith(__package__) else ():
            if key.endswith("rows") and own < (usual := type(step).model_fields[key].default):
                yield f"{step.name}.{key} was lowered from {usual:,} to {own:,}."


def _not_checked(context: Context, outcomes: Outcomes) -> Iterator[str]:
    for engine, outcome in outcomes.items():
        yield from outcome.result.not_checked
        if outcome.role == "guards" and (state := outcome.status).status != "ok":
            how = "did not finish" if state.status == "failed" else "was skipped"
            yield f"All of {engine}, which {how}: {(state.reason or '').rstrip('.')}."
    for table in context.family:
        schema, where = table.schema, f" of {name(table.keys.name)}" if table.keys else ""
        if ids := [one.name for one in schema.columns.values() if one.kind == "id" and one.left_out == "an id"]:
            yield f"The distribution of {names(ids, 12)}{where}, as ids may be made up."
        if dates := [one.name for one in schema.columns.values() if one.kind == "time"]:
            yield f"The period of {names(dates)}{where}, as a generator may pick its own."
        if schema.contents and schema.modality in ("table", "text"):
            yield f"Reworded facts, and names that no id column holds, in {names(schema.contents)}{where}."
