"""What each finding about the data costs the model."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dsdiff_ops.engines.performance.assessment import Assessment
from dsdiff_ops.engines.performance.metrics import Figures, Predicted, mixed
from dsdiff_ops.engines.performance.repairs import Repairs
from dsdiff_ops.model import Finding, Impact
from dsdiff_ops.model.performance import Nature

_NOTICEABLE = 0.25  # of the least fall that matters
_USED = 0.04  # deviations by which the predictions move when a column is replaced
_MOVED = 0.05  # deviations by which the mean prediction moves
_FEWEST_ROWS = 20
_UNTOUCHED = Impact(touches=False)


@dataclass
class Costing:
    window: Assessment

    def __post_init__(self) -> None:
        self.study, self.pair, self.schema = self.window.study, self.window.pair, self.window.study.context.schema
        self._repairs, self._broken, self._shifts = Repairs(self.window), dict[str, bool](), dict[str, np.ndarray]()

    def nature(self, finding: Finding) -> Nature:
        nature, about = finding.payload.nature(finding), finding.columns[:1]
        leads_a_mix = nature == "mix" and {*finding.payload.moved_along} & {*self.schema.features}
        if self.is_of_predictions(finding) and any(test.op == "in" for test in finding.where):
            return "fault"  # stuck on a value
        if nature != "delivery" and about == [self.schema.target] and not leads_a_mix:
            return "labels"
        return "fault" if nature == "mix" and self._is_broken_after_all(finding) else nature

    def _is_broken_after_all(self, finding: Finding) -> bool:
        """A shift in one column, which the rows' arriving otherwise does not account for."""
        if len({test.column for test in finding.where}) != 1 or finding.where[0].column not in self.study.coding.names:
            return False
        if finding.key not in self._broken:
            others_moved = bool({*finding.payload.moved_along} & {*self.schema.features})
            column = self.study.coding.names.index(finding.where[0].column)
            self._broken[finding.key] = self._repairs.is_broken(column, others_moved, self._is_worse)
        return self._broken[finding.key]

    @cached_property
    def _is_worse(self) -> bool:
        return self.window.is_judged and any(self._overall()[name] > 0 for name in self._noticeable(self._overall(), 1))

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
            return impact if order == "random" or (order == "by_input" and impact.cost and impact.touches) else None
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
        if not is_reweighted and finding.where and not self._is_used(finding, np.ones_like(rows)):
            return _UNTOUCHED
        weights = np.where(rows, share / max(rows.mean(), 1e-9), (1 - share) / max(1 - rows.mean(), 1e-9))
        if window.expected is None:
            before, after = (self.study.surrogate.ranks(one.scores) for one in (self.pair.before, self.pair.after))
            usual, spread = (np.average(after, weights=weights), weights.std()) if is_reweighted else (before.mean(), 1)
            return Impact(touches=bool(abs(after.mean() - usual) > max(_MOVED, 2 * spread / np.sqrt(len(after)))))
        if not is_reweighted:
            return self._said(self._overall(), 1.0)
        truth, given = (window.truth, window.arrival.weights) if window.is_judged else (window.expected, 1.0)
        figures = (
            self.pair.after.measure(self.study.watched, truth, given * one) for one in (weights, np.ones(len(rows)))
        )
        return self._said(self._worsening(*figures), float(weights.std()))

    def _of_a_fault(self, finding: Finding, rows: np.ndarray) -> Impact:
        """With labels, against reference rows in place of the broken ones. Without, by breaking the reference alike."""
        if not self.is_used(finding):
            return _UNTOUCHED
        if not self.study.has_labels:
            return Impact(touches=True)
        simulated = self._simulated(finding, rows) if self._columns(finding) else {}
        if not self.window.is_judged:
            return self._said(simulated, 0, True) if simulated else Impact(touches=True)
        measured = {one.name: self.window.cost_of_rows(rows, one) for one in self.study.metrics}
        repaired = self._repaired(finding) if finding.kind in ("scale", "swap") or self._broken.get(finding.key) else {}
        measured = {name: max(cost, repaired.get(name, cost)) for name, cost in measured.items()}
        is_likely = any(simulated[name] > 0 and measured[name] > 0 for name in self._noticeable(simulated, 0))
        return self._said(measured, 0 if is_likely else float(np.sqrt(rows.mean())))

    def _repaired(self, finding: Finding) -> Figures:
        """Cells that kept their order can be mapped back, and the surrogate says what the model would make of that."""
        pair, surrogate = self.pair, self.study.surrogate
        codes, fold, after = pair.sample.codes[pair.current], pair.fold[pair.current], pair.after
        repaired = codes.copy()
        for column in self._columns(finding):
            repaired[:, column] = self._repairs.mapped_back(column)
        mended = self._moved(after, surrogate(repaired, fold) - surrogate(codes, fold))
        weights = self.window.arrival.weights
        return self._worsening(
            *(one.measure(self.study.watched, self.window.truth, weights) for one in (mended, after))
        )

    def imitated_without(self, findings: list[Finding]) -> np.ndarray:
        """The surrogate's ranks on both sides, with one usual value in every cell of their columns."""
        codes = self.pair.sample.codes.copy()
        for column in (column for finding in findings for column in self._columns(finding)):
            codes[:, column] = self._usual_code(column)
        return self.study.surrogate(codes, self.pair.fold)

    def _usual_code(self, column: int) -> int:
        past = self.study.past
        return int(
            np.median(past.codes[:, column])
            if past.axes[column].ordered
            else np.bincount(past.codes[:, column]).argmax()
        )

    def _moved(self, predicted: Predicted, shift: np.ndarray) -> Predicted:
        moved = self.study.surrogate.scores_at(self.study.surrogate.ranks(predicted.scores) + shift)
        return replace(predicted, scores=np.where(np.abs(shift[:, None]) > _USED, moved, predicted.scores))

    def _columns(self, finding: Finding) -> list[int]:
        names = self.study.coding.names
        return [names.index(name) for name in finding.columns if name in names] if self.study.surrogate.trees else []

    def is_used(self, finding: Finding) -> bool:
        rows = self.rows_of(finding)
        return bool(rows.any()) and self._is_used(finding, rows)

    def _is_used(self, finding: Finding, rows: np.ndarray) -> bool:
        """What the surrogate cannot see, such as a text or a column that is gone, may be."""
        columns = (self.schema.columns.get(name) for name in finding.columns)
        is_unseen = any(one is None or (one.left_out and one.kind not in ("id", "time")) for one in columns)
        if is_unseen or not finding.columns or not self.study.surrogate.trees:
            return True
        return bool(self._columns(finding)) and float(np.sqrt(np.mean(self._shift(finding, rows) ** 2))) >= _USED

    @cached_property
    def _intact(self) -> np.ndarray:
        return self.study.surrogate(self.study.past.codes, self.study.past_fold)

    def _shift(self, finding: Finding, rows: np.ndarray) -> np.ndarray:
        """How the reference's predictions would move with these rows' cells, with gaps filled by something usual."""
        if finding.key not in self._shifts:
            past, random = self.study.past, np.random.default_rng(0)
            codes, donors = past.codes.copy(), random.choice(np.flatnonzero(self.pair.current)[rows], len(past.codes))
            for column in self._columns(finding):
                cells = self.pair.sample.codes[donors, column]
                codes[:, column] = np.where(cells == past.axes[column].missing, self._usual_code(column), cells)
            self._shifts[finding.key] = self.study.surrogate(codes, self.study.past_fold) - self._intact
        return self._shifts[finding.key]

    def _simulated(self, finding: Finding, rows: np.ndarray) -> Figures:
        study, before, shift = self.study, self.pair.before, self._shift(finding, rows)
        broken = self._moved(before, shift * (np.random.default_rng(0).random(len(shift)) < rows.mean()))
        return self._worsening(*(one.measure(study.watched, study.past_truth) for one in (before, broken)))
