"""One cause is one finding: which of a table's faults would be left if another were put right."""

from dataclasses import replace

import numpy as np

from dsdiff_ops.model import Finding, matches
from dsdiff_ops.synthetic.fidelity.columns import ColumnCheck
from dsdiff_ops.synthetic.fidelity.payloads import ChangedPair, Distribution, LostRelations
from dsdiff_ops.synthetic.fidelity.relations import relation_findings
from dsdiff_ops.synthetic.fidelity.samples import Samples
from dsdiff_ops.synthetic.intended import matched
from dsdiff_ops.synthetic.ledger import Ledger

_LEAST_OVERLAP = 0.3
_LEFT_OVER = 0.6


def _among(samples: Samples, masks: list[np.ndarray]) -> Samples:
    """What is measured on them stays out of the record."""
    return replace(samples.among(masks), ledger=Ledger())


def _outliving(relations: list[Finding], samples: Samples) -> list[Finding]:
    left = {name for one in relation_findings(samples)[0] for name in one.columns} if relations else set()
    return [one for one in relations if left & {*one.columns} or (left and isinstance(one.payload, LostRelations))]


def relations_or_modes(
    samples: Samples, relations: list[Finding], missing: list[Finding]
) -> tuple[list[Finding], list[Finding]]:
    """Rows that are dropped change a correlation, and a lost relation makes some rows rare."""
    rules = [one for one in missing if one.where]
    if not (rules and relations) or isinstance(relations[0].payload, LostRelations):
        return relations, missing
    kept = [~np.any([matches(frame, one.where) for one in rules], axis=0) for frame in samples.frames]
    left = _outliving(relations, _among(samples, kept)) if min(map(np.sum, kept[:2])) > 1 else []
    moved = [one for one in rules if len(one.columns) > 1 and not _was_dropped(samples, one)]
    relations = [one for one in relations if one in left or any(one.columns[0] in rule.columns for rule in moved)]
    centres = {one.columns[0] for one in relations}
    return relations, [one for one in missing if len(one.columns) < 2 or not centres & {*one.columns}]


def _was_dropped(samples: Samples, missing: Finding) -> bool:
    """Then each of its conditions is met less often too. Rows that were only paired otherwise do not do that."""
    real, synthetic = (
        np.array([matches(frame, [test]).mean() for test in missing.where]) for frame in samples.frames[:2]
    )
    lacking = -missing.change / (1 - (missing.current or 0))
    return bool((real - synthetic).sum() > 0.5 * np.sum(real - (real - lacking) / max(1 - lacking, 1e-9)))


def given_the_worst_column(samples: Samples, findings: list[Finding]) -> list[Finding]:
    """A changed mix, such as rebalanced classes, moves all that goes with it."""
    shifted = [one for one in findings if isinstance(one.payload, Distribution)]
    relations = [one for one in findings if isinstance(one.payload, ChangedPair)]
    if not shifted or len(shifted + relations) < 2:
        return findings
    lead = next((one for one in shifted if one.columns == [samples.context.schema.target]), shifted[0])
    masks = matched(samples.frames, lead.columns, samples.context.seed)
    if masks[0].mean() < _LEAST_OVERLAP:
        return findings
    given = _among(samples, masks)
    left = _outliving(relations, given)
    for one in shifted:
        assert isinstance(one.payload, Distribution)
        again = ColumnCheck.of(given, one.columns[0]).distribution()
        left += [one] * (one is lead or again.fails or again.value > _LEFT_OVER * one.payload.value)
    return [one for one in findings if one in left or one not in shifted + relations]
