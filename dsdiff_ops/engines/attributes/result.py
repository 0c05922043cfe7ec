"""The attributes of each text column as findings, a table of shares, and the sparse model's accuracy."""

from typing import Any

import numpy as np

from dsdiff_ops.engines.attributes.listing import Listed, list_attributes
from dsdiff_ops.errors import NotApplicableError
from dsdiff_ops.model import EXAMPLE_ROWS, SIDES, Bars, Evidence, Finding, Grid, Result, Value
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.content.views import content_notes
from dsdiff_ops.products.text.judge import Judge
from dsdiff_ops.products.text.reading import texts_of
from dsdiff_ops.products.text.study import TextSample
from dsdiff_ops.stats.confirmer import Confirmer
from dsdiff_ops.stats.groups import information, stratified_z
from dsdiff_ops.stats.subgroups.sample import Limits
from dsdiff_ops.stats.text.classifier import Classifier, balanced_accuracy
from dsdiff_ops.stats.text.counted import LENGTH
from dsdiff_ops.stats.two_sample import share_interval

_SHOWN = 10
_LENGTH_STRATA = 8
_CLEAR_Z = 3.0  # the usual three standard errors


def run(context: Context, limits: Limits, sample_rows: int) -> Result:
    columns = context.schema.contents
    studies = [TextSample.of(context, column, sample_rows) for column in columns]
    if not (studies := [study for study in studies if all(map(len, study.rows.values()))]):
        raise NotApplicableError("every text on one side is empty")
    findings: list[Finding] = []
    evidence: list[Evidence] = []
    metrics: dict[str, float | None] = {}
    notes = context.sampling_notes(sample_rows) + content_notes(context)
    for study in studies:
        confirmer = Confirmer.of(study.current, study.folds(2, context.seed) == 1, limits, study.unit).part(
            1 / len(studies)
        )
        listed = list_attributes(context, study, confirmer)
        listed.sort(key=lambda one: -information(*one.group.shares(study.current)))
        # The report cuts a long table short, and the user's own questions must not be what it loses.
        listed.sort(key=lambda one: (not one.differs, not one.differs and one.source == "counted"))
        findings += [_finding(study, one) for one in _worth_saying(study, listed, limits.max_findings)]
        place = f" in {study.column}" if context.schema.modality == "table" else ""
        evidence += [_share_bars(study, listed, place), _table(context, study, listed, place)]
        if classifier := study.classifier(context.seed):
            accuracy = balanced_accuracy(study.current, classifier.said_current)
            metrics["accuracy"] = max(accuracy, metrics.get("accuracy") or 0)
            metrics |= {f"accuracy/{study.column}": accuracy} if len(columns) > 1 else {}
            evidence.append(_weights(context, study, classifier, accuracy, place))
        if study.answers:
            known, asked = _answered(context, study)
            metrics["judged"] = known + (metrics.get("judged") or 0)
            metrics["unknown"] = asked - known + (metrics.get("unknown") or 0)
            notes.append(
                f"{known:,} answers{place} are model-labelled, by {Judge.of(context).model}. {asked - known:,} more "
                "are unknown, and count as neither yes nor no."
            )
    return Result(findings=findings, metrics=metrics, evidence=evidence, notes=notes)


def _worth_saying(study: TextSample, listed: list[Listed], most: int) -> list[Listed]:
    """The user's own questions and quoted boilerplate always; of the others the strongest, and each attribute once."""
    first = {one.name: one for one in reversed(listed) if one.differs}
    differing = [one for one in listed if any(one is other for other in first.values())]
    differing = [one for one in differing if one.source != "counted" or not _follows(study, one, differing)]
    return [
        one for place, one in enumerate(differing) if place < most or one.group.literal or one.group.kind == "judged"
    ]


def _follows(study: TextSample, attribute: Listed, differing: list[Listed]) -> bool:
    """Whether a counted attribute moved only because of boilerplate, a topic or the texts' length."""
    causes = [
        one.group
        for one in differing
        if one.group.kind == "topic" or (one.group.kind == "phrase" and one.group.literal)
    ]
    strata = np.unique(
        np.column_stack([0 * study.current, *(one.inside for one in causes)]), axis=0, return_inverse=True
    )[1].ravel()
    if attribute.name != LENGTH and any(one.name == LENGTH for one in differing):
        lengths = study.counted[LENGTH]
        strata = strata * _LENGTH_STRATA + np.searchsorted(
            np.quantile(lengths, np.arange(1, _LENGTH_STRATA) / _LENGTH_STRATA), lengths
        )
    before, after = (stratified_z(attribute.group.inside, study.current, cells) for cells in (0 * strata, strata))
    return bool(strata.any() and after * np.sign(before) < _CLEAR_Z)


def _answered(context: Context, study: TextSample) -> tuple[int, int]:
    asked = sum(np.isin(study.rows[side], Judge.of(context).rows(context, side)).sum() for side in SIDES)
    return int(sum(np.isfinite(answer).sum() for answer in study.answers.values())), int(asked) * len(study.answers)


def _finding(study: TextSample, attribute: Listed) -> Finding:
    group = attribute.group
    before, after = group.shares(study.current)
    inside = np.flatnonzero(group.inside & group.known)
    best = inside if group.score is None else inside[np.argsort(-group.score[inside], kind="stable")]
    payload = group.payload.but(interval=dict(zip(SIDES, _intervals(study, attribute), strict=True)))
    rows = {side: found[:EXAMPLE_ROWS] for side, found in study.positions(best).items()}
    shares = {"reference": before, "current": after}
    return Finding(payload=payload, columns=[study.column], rows=rows, members=study.positions(inside), **shares)


def _intervals(study: TextSample, attribute: Listed) -> list[tuple[float, float] | tuple[None, None]]:
    counts = zip(*attribute.group.counts(study.current), strict=True)
    return [share_interval(count, rows) if rows else (None, None) for count, rows in counts]


def _share_bars(study: TextSample, listed: list[Listed], place: str) -> Bars:
    shown = [one for one in listed if all(one.group.counts(study.current)[1])][:_SHOWN]
    return Bars(
        title=f"The attributes that differ most{place}",
        caption="Lines are 95% intervals.",
        labels=[one.label for one in shown],
        series={side: [one.group.shares(study.current)[at] for one in shown] for at, side in enumerate(SIDES)},
        intervals={side: [_intervals(study, one)[at] for one in shown] for at, side in enumerate(SIDES) if shown},
        axis="share of texts",
        percent=True,
    )


def _table(context: Context, study: TextSample, listed: list[Listed], place: str) -> Grid:
    def cell(count: float, rows: float) -> str:
        if not rows:
            return "unknown"
        low, high = share_interval(count, rows)
        return f"{count / rows:.1%} ({low:.1%} to {high:.1%})"

    rows: list[list[Any]] = [
        [one.label, one.source, *map(cell, *one.group.counts(study.current)), "yes" if one.differs else "not confirmed"]
        for one in listed
    ]
    # Repeats grow with the number of texts, so both sides are counted on equally many.
    size = min(map(len, study.rows.values()))
    random = np.random.default_rng(context.seed)
    samples = [
        texts_of(context, side, study.column, random.permutation(study.rows[side])[:size], None) for side in SIDES
    ]
    empty = [
        (int(table.cells(study.column, table.held).isna().sum()), len(table.held)) for table in context.tables.values()
    ]
    differing = sum(one.differs for one in listed)
    rows[differing:differing] = [
        ["repeats another text", "counted", *(cell(size - len({*texts}), size) for texts in samples), None],
        ["empty or null", "counted", *(cell(*side) for side in empty), None],
    ]
    return Grid(
        title=f"Every attribute{place}",
        caption="The share of texts, with a 95% interval. The last column allows for the number of attributes.",
        columns=["attribute", "source", *context.terms, "differs"],
        rows=rows,
    )


def _weights(context: Context, study: TextSample, classifier: Classifier, accuracy: float, place: str) -> Grid:
    def label(name: str, source: str) -> str | Value:
        if form := {"phrase": "holds “{}”", "list": "rate of words such as {}"}.get(source):
            return Value.of(
                study.column, [name] if source == "phrase" else name.split(", "), "phrase", form.format(name)
            )
        return name + " (model-labelled)" * (name in study.answers)

    weights = classifier.weights()[:_SHOWN]
    return Grid(
        title=f"A sparse model on the attributes{place} is {accuracy:.0%} accurate",
        caption=(
            "Balanced accuracy of a logistic model on texts that it was not fitted on; guessing gives 50%. These are "
            "its heaviest weights, per standard deviation. One that only corrects for another attribute is left out."
        ),
        columns=["attribute", "more of it in", "weight"],
        rows=[
            [label(name, source), context.terms[int(weight > 0)], round(abs(weight), 2)]
            for name, source, weight in weights
        ]
        or [["no attribute has any weight", None, None]],
    )
