"""Run the procedure on a context, and gather its findings, metrics and evidence."""

from dataclasses import replace

import numpy as np
from scipy.stats import norm

from dsdiff_ops.data.rules import matches
from dsdiff_ops.engines.segments import dependence
from dsdiff_ops.engines.segments.content.groups import OWN_GROUPS, ContentSearch, table_share, with_gaps_filled
from dsdiff_ops.engines.segments.content.media import MediaFindings, with_leaning
from dsdiff_ops.engines.segments.duplicates.findings import find_duplicates
from dsdiff_ops.engines.segments.outcomes.model_error import ModelErrors
from dsdiff_ops.engines.segments.rare_faults import find_rare_faults
from dsdiff_ops.engines.segments.rare_values import find_one_sided_values, new_values_that_moved_along
from dsdiff_ops.engines.segments.rules.causes import BUDGET, Explanation, explain
from dsdiff_ops.engines.segments.rules.findings import Describer
from dsdiff_ops.engines.segments.rules.repairs import reweight
from dsdiff_ops.engines.segments.variation import TimeWindows, cut_windows
from dsdiff_ops.errors import NotApplicableError
from dsdiff_ops.model import EXAMPLE_ROWS, MEDIA, Bars, Finding, Result, Schema
from dsdiff_ops.products import pictures
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.coding import Coding, Frames, code_frames, watched_for_gaps
from dsdiff_ops.products.content.views import content_notes, described, embeddings_of
from dsdiff_ops.stats.groups import Group, Trial
from dsdiff_ops.stats.subgroups.classifier import fit_domain_classifier
from dsdiff_ops.stats.subgroups.discovery import RANK_SHARES
from dsdiff_ops.stats.subgroups.sample import Limits

_FEWEST_SEARCHED_ROWS = 6
_FEWEST_GROUPS = 30
_CATEGORY_KINDS = ("shift", "new_category", "lost_category")


def run(source: Context, whole: Limits, min_rows: int, sample_rows: int) -> Result:
    context, share = described(source), table_share(source.schema)
    limits = replace(whole, alpha=whole.alpha * share)
    schema, random = context.schema, np.random.default_rng(context.seed)
    fewest = min(table.rows for table in context.tables.values())
    if fewest < _FEWEST_SEARCHED_ROWS:
        return Result(rows_needed=max(min_rows, _FEWEST_SEARCHED_ROWS))
    targets = [] if schema.target is None else [schema.target]
    frames = context.samples(schema.features + watched_for_gaps(schema) + targets, sample_rows)
    coding = code_frames(
        with_gaps_filled(frames, schema, random), schema, dependence.group_units(frames, schema.group), random
    )
    duplication = find_duplicates(source, limits, random)
    copies, sample = duplication.allowed_for(context, frames, coding, limits) if duplication else (None, coding.sample)
    sample = dependence.with_design_effect(sample)
    windows = None
    if schema.time is not None:
        windows = cut_windows(np.concatenate([frame[schema.time] for frame in frames]), sample.current)
    findings = [] if windows else find_one_sided_values(context, frames, sample, _many_valued(coding, schema), limits)
    for finding in findings:
        sample = replace(sample, weights=sample.weights * ~np.concatenate([matches(f, finding.where) for f in frames]))
    search = ContentSearch(source, schema, frames, sample, whole, windows) if schema.contents else None
    target = len(coding.names) - 1 if schema.labelled else None
    found = explain(sample, target, windows, limits, context.seed, search.without_boilerplate() if search else None)

    said = {finding.columns[0] for finding in findings}
    caused = _cause_findings(Describer(context, frames, coding, limits), found, windows)
    findings = [one for one in caused if one.kind not in _CATEGORY_KINDS or one.columns[0] not in said] + findings
    if not windows:
        findings += new_values_that_moved_along(context, frames, sample, findings, limits)
    findings += find_rare_faults(source, frames, findings, limits, sample.design_effect, is_timed=bool(windows))
    # Where most rows repeat anyway, any change in the mix moves their rate.
    if duplication and copies and (duplication.rows_are_distinct or not findings):
        findings.insert(0, copies)
    groups, scores = list[Group](), found.before.scores
    if search:
        findings = [one.model_copy(update={"p_value": (one.p_value or 0) / share}) for one in findings]
        if schema.modality in MEDIA and findings:
            scores = with_leaning(source, frames, scores)
        findings, groups = search.merged(findings, scores)
        found = _without_groups(found, groups)
    if schema.modality in MEDIA:
        media = MediaFindings(context, frames, scores)
        findings = media.restated(findings or ([] if windows else media.tail(Trial(sample, whole, OWN_GROUPS))))
    left, caveats = found.after, _caveats(schema, coding, found)
    if schema.modality != "table" and embeddings_of(source) is None:
        caveats.append("There were no embeddings, so a change in meaning or style alone may have gone unseen.")
    is_left = not windows and left.p_value / BUDGET["classifier"] <= limits.alpha and left.auc >= limits.min_auc
    explained = found.explained_share if found.causes or groups else float(not is_left)
    if is_left and (not findings or (found.causes and not groups and explained < 0.25)):
        findings.append(_unexplained(found, frames, sample.current, share))
    elif is_left and explained < 0.8:
        caveats.insert(0, f"The findings explain {explained:.0%} of the difference; no rule describes the rest.")

    metrics: dict[str, float | None] = {"auc": found.before.auc, "findings": len(findings)}
    metrics |= {"explained_share": explained, "auc_left": left.auc} if findings else {}
    if schema.prediction is not None and schema.labelled:
        try:
            errors = ModelErrors.of(frames, schema)
            errors.attribute(findings)
            metrics |= {f"error/{side}": error for side, error in errors.overall.items()}
            caveats = errors.remarks(limits.alpha) + caveats
        except NotApplicableError as reason:
            caveats.append(f"The model's error is not given, as {reason}.")
    units = min(len(np.unique(sample.unit[side])) for side in (sample.current, ~sample.current))
    too_few_groups = schema.group is not None and units < _FEWEST_GROUPS
    return Result(
        findings=findings,
        metrics=metrics,
        evidence=[
            _explained_bars(findings, found)
            if found.causes and not groups
            else pictures.scores(found.before.scores, sample.current)
        ],
        notes=context.sampling_notes(sample_rows) + content_notes(source) + _time_notes(windows),
        rows_needed=min_rows if fewest < min_rows else None,
        groups_needed=_FEWEST_GROUPS if too_few_groups else None,
        smallest_change=_smallest_change([len(frame) / sample.design_effect for frame in frames], limits),
        caveat=" ".join(caveats) or None,
    )


def _without_groups(found: Explanation, groups: list[Group]) -> Explanation:
    sample = found.repaired
    for group in groups:
        sample = reweight(sample, np.where(group.known, group.inside, 2))
    return replace(found, after=fit_domain_classifier(sample, sample.compared)) if groups else found


def _many_valued(coding: Coding, schema: Schema) -> list[str]:
    """The categories whose rarer values the search sees as one."""
    pooled = [column for column, levels in coding.levels.items() if coding.sample.axes[column].missing > len(levels)]
    return [coding.names[column] for column in pooled if coding.names[column] in schema.features]


def _cause_findings(describer: Describer, found: Explanation, windows: TimeWindows | None) -> list[Finding]:
    findings, total = [], sum(cause.gain for cause in found.causes)
    for cause in found.causes:
        finding = describer.finding(cause)
        finding.detail["explains"] = found.explained_share * cause.gain / total
        if windows and cause.kind != "outcome":
            finding.detail["ordinary_range"] = list(windows.share_range(describer.coding.sample, cause.rule))
        findings.append(finding)
    return findings


def _unexplained(found: Explanation, frames: Frames, current: np.ndarray, share: float) -> Finding:
    scores = found.after.scores
    return Finding(
        kind="unexplained",
        p_value=found.after.p_value / BUDGET["classifier"] / share,
        rows={
            "reference": frames[0].index[np.argsort(scores[~current], kind="stable")[:EXAMPLE_ROWS]],
            "current": frames[1].index[np.argsort(-scores[current], kind="stable")[:EXAMPLE_ROWS]],
        },
        decides=True,
        detail={"auc": found.after.auc},
        picture=pictures.scores(scores, current),
    )


def _caveats(schema: Schema, coding: Coding, found: Explanation) -> list[str]:
    caveats = []
    if schema.target is not None and not schema.labelled:
        caveats.append(f"Outcomes were not compared, as one side has no labels in {schema.target}.")
    elif schema.target is not None and not schema.fully_labelled:
        caveats.append(
            f"The share of rows with a label in {schema.target} has changed; only those were compared on it."
        )
    if found.ordinary:
        names = ", ".join(coding.names[column] for column in found.ordinary[:8]) + " and others" * (
            len(found.ordinary) > 8
        )
        caveats.append(f"Varying over time no more than usual, so that only a large change would show: {names}.")
    if schema.time is None and schema.group is None and (column := dependence.ordered_column(coding)):
        caveats.append(
            f"Neighbouring reference rows are alike in {column}, so the rows may not be independent and ordinary "
            "variation may pass for drift. Set `time` or `group` to allow for that."
        )
    return caveats


def _time_notes(windows: TimeWindows | None) -> list[str]:
    if windows is None:
        return []
    length = "shorter than" if windows.shortened else "as long as"
    return [f"Ordinary variation was measured on {windows.count} windows of the reference, {length} the current data."]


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
