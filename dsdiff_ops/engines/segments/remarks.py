"""What `segments` says beside its findings: caveats, notes and the picture of what is explained."""

import numpy as np
from scipy.special import ndtri

from dsdiff_ops.engines.segments import dependence
from dsdiff_ops.engines.segments.budget import TABLE
from dsdiff_ops.engines.segments.explanation import Explanation
from dsdiff_ops.model import Bars, Finding, Schema
from dsdiff_ops.products.coding import Coding
from dsdiff_ops.stats.confirmer import Confirmer
from dsdiff_ops.stats.subgroups.bins import Term
from dsdiff_ops.stats.subgroups.discovery import rule_weight


def caveats_of(schema: Schema, coding: Coding, found: Explanation, in_series: bool) -> list[str]:
    caveats = ["The search stopped at `segments.max_findings`, so there may be more."] * found.is_full
    target = None if schema.predictions or schema.model else schema.target  # the word on a model covers its labels
    if target is not None and not schema.labelled:
        caveats.append(f"Outcomes were not compared, as one side has no labels in {target}.")
    elif target is not None and not schema.fully_labelled and not in_series:
        caveats.append(f"The share of rows with a label in {target} has changed; only those were compared on it.")
    if not in_series and schema.time is None and schema.group is None and (column := dependence.ordered_column(coding)):
        caveats.append(
            f"Neighbouring reference rows are alike in {column}, so the rows may not be independent and ordinary "
            "variation may pass for drift. Set `time` or `group` to allow for that."
        )
    return caveats


def smallest_change(confirmer: Confirmer) -> float:
    """The growth of a tenth of the rows, marked by one condition, that is confirmed four times in five."""
    sample, limits = confirmer.sample, confirmer.limits
    weights = [rule_weight(sample, (Term(column, (0,)),)) for column in sample.columns]
    z = -ndtri(confirmer.level * TABLE["rules"] * np.median(weights or 1) / 2) + ndtri(0.8)
    # On the arcsine scale a share's error does not depend on the share.
    error = np.sqrt(np.sum(sample.design_effect / np.bincount(sample.current))) / 2
    by_chance = np.sin(min(np.arcsin(np.sqrt(0.1)) + z * error, np.pi / 2)) ** 2 - 0.1
    return float(max(by_chance, 0.1 * limits.min_ratio / (0.9 + 0.1 * limits.min_ratio) - 0.1, limits.min_change))


def explained_bars(findings: list[Finding], found: Explanation) -> Bars:
    parts = {", ".join(one.columns): part for one in findings if (part := getattr(one.payload, "explains", None))}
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
