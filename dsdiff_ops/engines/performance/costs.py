"""What each finding about the data costs the model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dsdiff_ops.engines.performance.assessment import Assessment
from dsdiff_ops.engines.performance.metrics import Figures, mixed
from dsdiff_ops.engines.performance.repairs import Repairs
from dsdiff_ops.engines.performance.what_if import WhatIf
from dsdiff_ops.model import Finding, Impact
from dsdiff_ops.model.performance import Nature

_NOTICEABLE = 0.25  # of the least fall that matters
_MOVED = 0.05  # deviations by which the mean prediction moves
_FEWEST_ROWS = 20
_UNHEARD_OF = 10  # times their share in the reference
_CLEARLY = 1.5
_UNTOUCHED = Impact(touches=False)


@dataclass
class Costing:
    window: Assessment

    def __post_init__(self) -> None:
        self.study, self.pair, self.schema = self.window.study, self.window.pair, self.window.study.context.schema
        self._repairs, self._broken = Repairs(self.window), dict[str, bool]()
        self.what_if = WhatIf(self.study, self.pair)

    def nature(self, finding: Finding) -> Nature:
        nature, about = finding.payload.nature(finding), finding.columns[:1]
        leads_a_mix = nature == "mix" and {*finding.payload.moved_along} & {*self.schema.features}
        if self.is_of_predictions(finding) and any(test.op == "in" for test in finding.where):
            return "fault"  # stuck on a value
        if nature != "delivery" and about == [self.schema.target] and not leads_a_mix:
            return "labels"
        return "fault" if nature == "mix" and self._is_broken_after_all(finding) else nature

    def _is_broken_after_all(self, finding: Finding) -> bool:
        """A shift or a relation that the rows' arriving otherwise does not account for."""
        if finding.kind == "relation":  # labels that change leave the inputs' relations as they are
            is_unheard_of = finding.change > _UNHEARD_OF * (finding.reference or 0) and finding.change > _MOVED
            return self._broken.setdefault(
                finding.key, is_unheard_of or self._is_the_only_mix(finding) or self._is_worse_than_expected
            )
        if len({test.column for test in finding.where}) != 1 or finding.where[0].column not in self.study.coding.names:
            return False
        if finding.key not in self._broken:
            others_moved = bool({*finding.payload.moved_along} & {*self.schema.features})
            column = self.study.coding.names.index(finding.where[0].column)
            self._broken[finding.key] = self._repairs.is_broken(column, others_moved, self._is_worse)
        return self._broken[finding.key]

    def _is_the_only_mix(self, finding: Finding) -> bool:
        """Other rows would have moved some column's own values too."""
        others = (one for one in self.study.context.findings if one.key != finding.key)
        return not any(one.payload.nature(one) == "mix" and one.kind != "relation" for one in others)

    @cached_property
    def _is_worse(self) -> bool:
        return self.window.is_judged and any(self._overall()[name] > 0 for name in self._noticeable(self._overall(), 1))

    @cached_property
    def _is_worse_than_expected(self) -> bool:
        window = self.window
        gaps, overall = self._worsening(window.by_inputs, window.measured) if self._is_worse else {}, self._overall()
        return any(gaps[name] > overall[name] / 3 > 0 for name in self._noticeable(gaps, _CLEARLY))

    @cached_property
    def has_a_harder_mix(self) -> bool:
        usual = self.window.reference.measured
        expected = self._worsening(usual, self.window.by_inputs)
        return any(expected.get(one.name, 0) >= one.least(usual.get(one.name, np.nan)) for one in self.study.metrics)

    def is_of_predictions(self, finding: Finding) -> bool:
        return bool({*finding.columns} & {*self.schema.predictions})

    def rows_of(self, finding: Finding) -> np.ndarray:
        """Of the window's sample. A fault that thins a rule's rows or breaks a relation may be in any row."""
        own = self.pair.drawn
        is_everywhere = self.nature(finding) == "fault" and (
            finding.kind == "relation" or finding.change < 0 or self._broken.get(finding.key)
        )
        if not finding.where or is_everywhere or not all(own.table.has(test.column) for test in finding.where):
            return np.ones(len(own), dtype=bool)
        return own.table.matching(finding.where)[own.places]

    def impacts(self, findings: list[Finding]) -> dict[str, Impact | None]:
        found = {finding.key: self._impact(finding) for finding in findings}
        return {key: one.but(is_fault=True) if one and self._broken.get(key) else one for key, one in found.items()}

    def _impact(self, finding: Finding) -> Impact | None:
        nature = self.nature(finding)
        if nature == "delivery":
            return _UNTOUCHED
        if self.is_of_predictions(finding) and nature == "fault":
            overall = self._overall() if self.window.is_judged and not finding.payload.about_cells else {}
            return self._said(overall, 1.0).but(touches=True) if overall else Impact(touches=True)
        rows = self.rows_of(finding)
        if nature == "labels":
            impact, order = self._of_labels(rows), self.window.arrival.order
            # Other rows, or other rows' labels, can look like changed labels to one who does not know the model.
            is_clear = order == "random" and not self.has_a_harder_mix
            return impact if is_clear or (order in ("random", "by_input") and impact.touches) else None
        return self._of_a_fault(finding, rows) if nature == "fault" else self._of_a_mix(finding, rows)

    def _worsening(self, without: Figures, with_it: Figures) -> Figures:
        known = (one for one in self.study.metrics if one.name in with_it and one.name in without)
        return {one.name: one.worsening(without[one.name], with_it[one.name]) for one in known}

    def _overall(self) -> Figures:
        window = self.window
        return self._worsening(window.reference.measured, window.measured if window.is_judged else window.by_inputs)

    def _noticeable(self, costs: Figures, noise: float) -> list[str]:
        """`noise` is the error of a cost, as a share of that of the window's own figure."""
        window, usual = self.window, self.window.reference.measured
        errors = window.errors if window.is_judged and noise else {}
        least = {one.name: _NOTICEABLE * one.least(usual.get(one.name, np.nan)) for one in self.study.metrics}
        return [
            name
            for name, cost in costs.items()
            if abs(cost) >= max(least[name], 2 * noise * errors.get(name, 0), 1e-12)
        ]

    def _said(self, costs: Figures, noise: float, is_estimate: bool | None = None) -> Impact:
        """In the first metric, unless only another one notices."""
        if not (noticed := self._noticeable(costs, noise)):
            name = self.study.primary.name
            return Impact(touches=False, metric=name, cost=costs.get(name))
        is_estimate = not self.window.is_judged if is_estimate is None else is_estimate
        name, is_first = noticed[0], noticed[0] == self.study.primary.name
        return Impact(touches=True, metric=name, cost=costs[name], is_estimate=is_estimate, is_of_first_metric=is_first)

    def _of_labels(self, rows: np.ndarray) -> Impact:
        window = self.window
        if not window.is_judged or window.expected is None:
            return Impact(touches=True)
        truths = mixed(rows, window.expected, window.truth), window.truth
        figures = (self.pair.after.measure(self.study.watched, one, window.arrival.weights) for one in truths)
        return self._said(self._worsening(*figures), float(np.sqrt(rows.mean())))

    def _of_a_mix(self, finding: Finding, rows: np.ndarray) -> Impact:
        """The window as it is, against the window with the rule's rows weighted back to their old share."""
        window, share = self.window, finding.reference or 0.0
        is_reweighted = (~rows).sum() >= _FEWEST_ROWS and (rows.sum() >= _FEWEST_ROWS or rows.mean() > share)
        if not is_reweighted and finding.where and not self.what_if.is_used(finding, np.ones_like(rows)):
            return _UNTOUCHED
        weights = np.where(rows, share / max(rows.mean(), 1e-9), (1 - share) / max(1 - rows.mean(), 1e-9))
        if window.expected is None:
            before, after = (self.study.surrogate.ranks(one.scores) for one in (self.pair.before, self.pair.after))
            usual, spread = (np.average(after, weights=weights), weights.std()) if is_reweighted else (before.mean(), 1)
            return Impact(touches=bool(abs(after.mean() - usual) > max(_MOVED, 2 * spread / np.sqrt(len(after)))))
        if not is_reweighted:
            impact = self._said(self._overall(), 1.0)  # no weights can undo it, so its own part is not known
            return impact if self._is_the_only_mix(finding) or not impact.touches else Impact(touches=True)

        def costs(truth: np.ndarray, given: np.ndarray) -> Figures:
            return self._worsening(
                *(self.pair.after.measure(self.study.watched, truth, one) for one in (given * weights, given))
            )

        if (
            window.is_judged
            and (impact := self._said(costs(window.truth, window.arrival.weights), float(weights.std()))).touches
        ):
            return impact
        impact = self._said(costs(window.expected, np.ones(len(rows))), 0, True)  # it has no noise of labels
        is_one_of_many = (
            not impact.touches and self.has_a_harder_mix and self.what_if.is_used(finding, np.ones_like(rows))
        )
        return Impact(touches=True) if is_one_of_many else impact

    def _of_a_fault(self, finding: Finding, rows: np.ndarray) -> Impact:
        """With labels, against reference rows in place of the broken ones. Without, by breaking the reference alike."""
        if not self.is_used(finding):
            return _UNTOUCHED
        if not self.study.has_labels:
            return Impact(touches=True)
        simulated = self._simulated(finding, rows) if self.what_if.columns(finding) else {}
        if not self.window.is_judged:
            return self._said(simulated, 0, True) if simulated else Impact(touches=True)
        measured = {one.name: self.window.cost_of_rows(rows, one) for one in self.study.metrics}
        repaired = (
            self._repaired(finding)
            if finding.kind in ("scale", "swap") or (self._broken.get(finding.key) and finding.kind != "relation")
            else {}
        )
        measured = {name: max(cost, repaired.get(name, cost)) for name, cost in measured.items()}
        if (impact := self._said(measured, float(np.sqrt(rows.mean())))).touches and (impact.cost or 0) > 0:
            return impact
        # Few labels may show no harm by luck. The simulation then stands, as far as they do not rule it out.
        reach = {name: 2 * np.sqrt(rows.mean()) * self.window.errors.get(name, np.inf) for name in simulated}
        likely = self._said(
            {name: min(cost, measured[name] + reach[name]) for name, cost in simulated.items() if cost > 0}, 0, True
        )
        return likely if likely.touches and (likely.cost or 0) > 0 else impact

    def _repaired(self, finding: Finding) -> Figures:
        """Cells that kept their order can be mapped back."""
        cells = {column: self._repairs.mapped_back(column) for column in self.what_if.columns(finding)}
        sides, window = (self.what_if.with_cells(cells), self.pair.after), self.window
        return self._worsening(
            *(one.measure(self.study.watched, window.truth, window.arrival.weights) for one in sides)
        )

    def _simulated(self, finding: Finding, rows: np.ndarray) -> Figures:
        sides = self.pair.before, self.what_if.broken_alike(finding, rows)
        return self._worsening(*(one.measure(self.study.watched, self.study.past_truth) for one in sides))

    def is_used(self, finding: Finding) -> bool:
        rows = self.rows_of(finding)
        return bool(rows.any()) and self.what_if.is_used(finding, rows)
