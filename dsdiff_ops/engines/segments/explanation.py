"""Find all causes in a sample, and measure how much of the difference they leave."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dsdiff_ops.engines.segments.outcomes.causes import find_outcomes
from dsdiff_ops.engines.segments.rules.causes import Inquiry
from dsdiff_ops.engines.segments.rules.diagnosis import Cause
from dsdiff_ops.stats.confirmer import Confirmer
from dsdiff_ops.stats.subgroups.classifier import DomainClassifier, fit_domain_classifier
from dsdiff_ops.stats.subgroups.sample import Sample

_LEAST_INFORMATION = 0.001  # nats per row; set by hand; see benchmarks.segments


@dataclass(frozen=True)
class Explanation:
    causes: list[Cause]  # the one that explains most first
    original: Sample
    repaired: Sample
    is_full: bool  # it stopped at `max_findings`
    has_groups: bool = False  # of texts or media, which were taken out too

    @cached_property
    def before(self) -> DomainClassifier:
        return fit_domain_classifier(self.original, self.original.compared)

    @cached_property
    def after(self) -> DomainClassifier:
        """With the causes taken out."""
        is_repaired = self.causes or self.has_groups
        return fit_domain_classifier(self.repaired, self.repaired.compared) if is_repaired else self.before

    @property
    def explained_share(self) -> float:
        if self.before.information < _LEAST_INFORMATION:
            return 1.0  # too few rows changed for a classifier to see, and so it sees nothing left either
        return float(np.clip(1 - self.after.information / self.before.information, 0, 1))


def explain(
    confirmer: Confirmer,
    target: int | None,
    seed: int,
    start: Sample | None = None,
) -> Explanation:
    """`target` is the column with the labels, which may cover only some rows. `start` has known causes taken out."""
    sample = confirmer.sample
    inquiry = Inquiry(confirmer, start or sample, np.random.default_rng(seed))
    inquiry.find_changes()
    if target is not None:
        inquiry.find_in_labels(faults_only=True)
        find_outcomes(inquiry, target)
        if not any(cause.kind == "outcome" or target in cause.columns + cause.moved_along for cause in inquiry.causes):
            inquiry.find_in_labels(faults_only=False)
    return Explanation(sorted(inquiry.causes, key=lambda cause: -cause.gain), sample, inquiry.sample, inquiry.is_full)
