"""Run the procedure on a context, and gather its findings, metrics and evidence."""

import numpy as np
from scipy.stats import norm

from dsdiff_ops.engines.segments import dependence, pictures
from dsdiff_ops.engines.segments.coding import Coding, Frames, code_frames, watched_for_gaps
from dsdiff_ops.engines.segments.describe import Describer
from dsdiff_ops.engines.segments.errors import ModelErrors
from dsdiff_ops.engines.segments.whole_table import find_duplicates, find_unseen_values
from dsdiff_ops.errors import NotApplicableError
from dsdiff_ops.methods.segments.confirm import RANK_SHARES
from dsdiff_ops.methods.segments.explain import BUDGET, Explanation, explain
from dsdiff_ops.methods.segments.sample import Limits
from dsdiff_ops.methods.segments.windows import Windows, cut_windows
from dsdiff_ops.model import EXAMPLE_ROWS, Bars, Finding, Result
from dsdiff_ops.products.base import Context

_FEWEST_SEARCHED_ROWS = 6
_FEWEST_GROUPS = 30


def run(context: Context, limits: Limits, min_rows: int, sample_rows: int) -> Result:
    schema, random = context.schema, np.random.default_rng(context.seed)
    fewest = min(table.rows for table in context.tables.values())
    if fewest < _FEWEST_SEARCHED_ROWS:
        return Result(rows_needed=max(min_rows, _FEWEST_SEARCHED_ROWS))
    roles = [name for name in (schema.target, schema.prediction, schema.time, schema.group) if name is not None]
    frames = context.samples(dict.fromkeys(schema.features + watched_for_gaps(schema) + roles), sample_rows)
    duplication = find_duplicates(context, limits, random)
    coding = code_frames(frames, schema, dependence.group_units(frames, schema.group), random)
    copies, sample = duplication.allowed_for(context, frames, coding, limits) if duplication else (None, coding.sample)
    sample = dependence.with_inflation(sample)
    windows = None
    if schema.time is not None:
        windows = cut_windows(np.concatenate([frame[schema.time] for frame in frames]), sample.current)
    target = len(coding.names) - 1 if schema.labelled else None
    found = explain(sample, target, windows, limits, context.seed)

    findings = _cause_findings(Describer(context, frames, coding, limits), found, windows)
    named = {column for finding in findings for column in [*finding.columns, *finding.detail["moved_along"]]}
    many_valued = [
        coding.names[column]
        for column, levels in coding.levels.items()
        if column in sample.columns and sample.axes[column].missing > len(levels) and coding.names[column] not in named
    ]
    findings += find_unseen_values(context, frames, sample, [] if windows else many_valued, limits)
    # Where most rows repeat anyway, any change in the mix moves their rate.
    if duplication and copies and (duplication.rows_are_distinct or not findings):
        findings.insert(0, copies)
    caveats = _dependence_caveats(context, coding, windows)
    left = found.after
    if not windows and left.p_value / BUDGET["classifier"] <= limits.alpha and left.auc >= limits.min_auc:
        if not findings:
            findings.append(_unexplained(found, frames, sample.current))
        elif found.causes and found.explained_share < 0.8:
            caveats.insert(
                0, f"The findings explain {found.explained_share:.0%} of the difference; no rule describes the rest."
            )

    notes = context.sampling_notes(sample_rows) + _time_notes(coding, found, windows)
    metrics: dict[str, float | None] = {"auc": found.before.auc, "findings": len(findings)}
    if findings:
        metrics |= {
            "explained_share": found.explained_share if found.causes else float(bool(duplication)),
            "auc_left": left.auc,
        }
    if schema.prediction is not None and schema.labelled:
        try:
            errors = ModelErrors.of(frames, schema)
            metrics |= {f"error/{side}": error for side, error in errors.overall.items()}
            for finding in findings:
                finding.detail["error"] = errors.within(finding.where)
        except NotApplicableError as reason:
            notes.append(f"The model's error is not given, as {reason}.")
    groups = min(len(np.unique(sample.unit[side])) for side in (sample.current, ~sample.current))
    too_few_groups = schema.group is not None and groups < _FEWEST_GROUPS
    if too_few_groups:
        caveats.append(f"One side has only {groups} groups in {schema.group}, and each side needs {_FEWEST_GROUPS}.")
    needed = max(min_rows, int(fewest / groups * _FEWEST_GROUPS) if too_few_groups else 0)
    return Result(
        findings=findings,
        metrics=metrics,
        evidence=[_explained_bars(findings, found) if found.causes else pictures.scores(left.scores, sample.current)],
        notes=notes,
        rows_needed=needed if fewest < needed else None,
        smallest_change=None
        if windows
        else _smallest_change([len(frame) / sample.inflation for frame in frames], limits),
        caveat=" ".join(caveats) or None,
    )


def _cause_findings(describer: Describer, found: Explanation, windows: Windows | None) -> list[Finding]:
    findings, total = [], sum(cause.gain for cause in found.causes)
    for cause in found.causes:
        finding = describer.finding(cause)
        finding.detail["explains"] = found.explained_share * cause.gain / total
        if windows and cause.kind != "outcome":
            finding.detail["ordinary_range"] = list(windows.share_range(describer.coding.sample, cause.rule))
        findings.append(finding)
    return findings


def _unexplained(found: Explanation, frames: Frames, current: np.ndarray) -> Finding:
    scores = found.after.scores
    return Finding(
        kind="unexplained",
        p_value=found.after.p_value / BUDGET["classifier"],
        rows={
            "reference": frames[0].index[np.argsort(scores[~current], kind="stable")[:EXAMPLE_ROWS]],
            "current": frames[1].index[np.argsort(-scores[current], kind="stable")[:EXAMPLE_ROWS]],
        },
        decides=True,
        detail={"auc": found.after.auc},
        picture=pictures.scores(scores, current),
    )


def _dependence_caveats(context: Context, coding: Coding, windows: Windows | None) -> list[str]:
    schema = context.schema
    if schema.time is None and schema.group is None and (column := dependence.ordered_column(coding)):
        return [
            f"Neighbouring reference rows are alike in {column}, so the rows may not be independent and ordinary "
            "variation may pass for drift. Set `time` or `group` to allow for that."
        ]
    return []


def _time_notes(coding: Coding, found: Explanation, windows: Windows | None) -> list[str]:
    if windows is None:
        return []
    length = (
        "shorter than the current data, as the reference is short"
        if windows.shortened
        else "as long as the current data"
    )
    notes = [f"Ordinary variation was measured on {windows.count} windows of the reference, each {length}."]
    if found.ordinary:
        names = ", ".join(coding.names[column] for column in found.ordinary)
        notes.append(f"These columns differ, but no more than they do from window to window: {names}.")
    return notes


def _smallest_change(rows: list[float], limits: Limits) -> float:
    """The growth of a segment with a tenth of the rows that a held-out half confirms four times in five."""
    level = limits.alpha * BUDGET["rules"] * RANK_SHARES[0] / 2
    error = np.sqrt(0.1 * 0.9 * sum(2 / count for count in rows))
    by_size = 0.1 * limits.min_ratio / (0.9 + 0.1 * limits.min_ratio) - 0.1
    return float(min(0.9, max((norm.isf(level) + norm.isf(0.2)) * error, by_size, limits.min_change)))


def _explained_bars(findings: list[Finding], found: Explanation) -> Bars:
    parts = {", ".join(f.columns): f.detail["explains"] for f in findings if "explains" in f.detail}
    return Bars(
        title="The part of the difference that each finding explains",
        caption=(
            f"A classifier told unseen rows of the two sides apart with an AUC of {found.before.auc:.2f}, "
            f"and with {found.after.auc:.2f} once the findings were taken out. Guessing gives 0.50."
        ),
        labels=[*parts, "not explained"],
        series={"explained": [*parts.values(), 1 - found.explained_share]},
        axis="part of the difference",
        percent=True,
    )
