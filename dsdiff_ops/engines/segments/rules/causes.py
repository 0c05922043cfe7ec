"""The whole procedure: find the strongest cause, take it out, and look again."""

from dataclasses import dataclass, field, replace

import numpy as np

from dsdiff_ops.engines.segments.outcomes.search import best_outcome_change, fit_labels
from dsdiff_ops.engines.segments.rules import repairs
from dsdiff_ops.engines.segments.rules.diagnosis import CLEAR, Cause, column_cause, diagnose, fault_kind
from dsdiff_ops.engines.segments.rules.scale import find_scaling
from dsdiff_ops.engines.segments.variation import TimeWindows
from dsdiff_ops.stats.subgroups.bins import columns_of, jaccard, matching
from dsdiff_ops.stats.subgroups.classifier import DomainClassifier, fit_domain_classifier
from dsdiff_ops.stats.subgroups.discovery import Confirmed, best_confirmed, event_p_value, share_test
from dsdiff_ops.stats.subgroups.objectives import ShareChange
from dsdiff_ops.stats.subgroups.sample import Limits, Sample

# Shares of alpha. With `time`, the check for faults takes the classifier's share.
BUDGET = {
    "rules": 0.52,
    "outcomes": 0.22,
    "labels": 0.06,
    "classifier": 0.1,
    "duplicates": 0.049,
    "unseen": 0.05,
    "rare": 0.001,
}
_MOST_ROUNDS = 20
_LEAST_INFORMATION = 0.001
_FAULTS = ("missing", "infinite", "scale")


@dataclass(frozen=True)
class Explanation:
    causes: list[Cause]  # the one that explains most first
    before: DomainClassifier
    after: DomainClassifier  # with the causes taken out
    ordinary: list[int]  # columns that differ, but no more than they do over time
    repaired: Sample

    @property
    def explained_share(self) -> float:
        if self.before.information < _LEAST_INFORMATION:
            return 1.0  # too few rows changed for a classifier to see, and so it sees nothing left either
        return float(np.clip(1 - self.after.information / self.before.information, 0, 1))


@dataclass
class _Inquiry:
    original: Sample
    sample: Sample
    limits: Limits
    windows: TimeWindows | None
    random: np.random.Generator
    causes: list[Cause] = field(default_factory=list)
    ordinary: list[int] = field(default_factory=list)

    def find_faults(self, windows: TimeWindows, calendar: list[int]) -> None:
        """These conditions are fixed in advance, so all rows can test them."""
        tests = 8 * len(self.sample.columns) + 1
        for rule in windows.faults(self.sample, calendar):
            rows, column = matching(self.sample.codes, rule), rule[0].column
            p_value = event_p_value(self.sample, rows, np.ones_like(rows), rose=True) * tests / BUDGET["classifier"]
            if p_value <= self.limits.alpha and self.limits.sizeable(*self.sample.shares(rule)):
                cause = Cause(fault_kind(self.sample, rule), rule, [column])
                if cause.kind == "shift":  # the current side's other rows show the season better than the reference
                    values, now = self.sample.values[column], self.sample.current
                    cause.scaling = find_scaling(values[now & ~rows], values[now])
                    cause.scaling = cause.scaling or find_scaling(values[~now], values[now])
                    cause.kind = "scale" if cause.scaling else "shift"
                repaired = repairs.match_share(self.sample, column, rule[0].bins, self.random)
                self._accept(cause, Confirmed(rule, self.sample.rule_gain(rule), p_value), repaired)
        pairs = windows.broken_pairs(self.sample)
        for pair in pairs:
            if {*pair} <= {*self.sample.columns} and (found := self._best_rule(replace(self.sample, columns=pair))):
                partners = {column: [a + b - column for a, b in pairs if column in (a, b)] for column in pair}
                columns = sorted(pair, key=lambda column: -len(partners[column]))
                cause = Cause("relation", found.rule, columns, relations=partners[columns[0]])
                self._accept(cause, found, self.sample.without(columns[0]))

    def find_changes(self) -> None:
        rounds = 0
        while (
            rounds < _MOST_ROUNDS
            and len(self.causes) < self.limits.max_findings
            and (found := self._best_rule(self.sample))
        ):
            if self.windows and self.windows.is_ordinary(self.sample, columns := columns_of(found.rule)):
                self._set_aside(self.windows, columns)
                continue
            cause, repaired = diagnose(self.sample, found.rule, self.limits, self.random)
            if self.windows and self.windows.is_ordinary(self.sample, cause.columns):
                self._set_aside(self.windows, cause.columns)
                continue
            if not self.windows and (by_class := self._class_mix(found)):
                cause, repaired = by_class
            self._accept(cause, found, repaired)
            rounds += 1

    def _best_rule(self, sample: Sample, budget: float = BUDGET["rules"]) -> Confirmed | None:
        objective, test = ShareChange.of(sample, self.limits), share_test(sample, self.limits)
        return best_confirmed(sample, objective, test, self.limits, budget)

    def _set_aside(self, windows: TimeWindows, columns: list[int]) -> None:
        self.ordinary.append(max(columns, key=lambda column: windows.variation(self.sample, [column])[1]))
        self.sample = self.sample.without(self.ordinary[-1])

    def _class_mix(self, found: Confirmed) -> tuple[Cause, Sample] | None:
        """More rows of one class move every feature that predicts it. The target is then the cause."""
        if (target := self.sample.target) is None or self.sample.column_gain(target) < found.gain:
            return None
        if (own := self._best_rule(replace(self.sample, columns=(target,)))) is None:
            return None
        cause, repaired = column_cause(self.sample, own.rule, self.limits, self.random)
        return (cause, repaired) if cause.is_broad and repaired.rule_gain(found.rule) < 0.2 * found.gain else None

    def _accept(self, cause: Cause, found: Confirmed, repaired: Sample) -> None:
        cause.gain, cause.p_value = found.gain, found.p_value
        earlier = next((other for other in self.causes if self._repeats(cause, other)), None)
        is_news = earlier is None and self._is_news(cause)
        self.sample = repaired
        if earlier is None:
            self.causes += [cause] * is_news
            return
        earlier.gain += cause.gain
        for column in dict.fromkeys(cause.columns + cause.moved_along + cause.relations):
            if column not in earlier.columns + earlier.moved_along + earlier.relations:
                moved = earlier.is_broad and cause.kind != "relation" and self.original.column_gain(column) > CLEAR
                (earlier.moved_along if moved else earlier.relations).append(column)

    def _is_news(self, cause: Cause) -> bool:
        """A rule that stands out only after the repairs is their doing. A faint one is the tail of a broad shift."""
        if not self.causes:
            return True
        before, after = (version.shares(cause.rule) for version in (self.original, self.sample))
        visible = self.limits.sizeable(*before) and np.diff(before)[0] * np.diff(after)[0] > 0
        broad = sum(other.gain for other in self.causes if other.is_broad)
        faint = cause.kind not in _FAULTS and cause.gain < 0.02 * broad
        return bool(visible and not faint and self.original.rule_gain(cause.rule) > 0.25 * cause.gain)

    def _repeats(self, cause: Cause, earlier: Cause) -> bool:
        """Whether a cause is only what the repair of an earlier one left behind."""
        if cause.columns == earlier.columns and (cause.kind == "missing") != (earlier.kind == "missing"):
            changes = [np.diff(self.original.shares(one.rule))[0] for one in (cause, earlier)]
            if abs(sum(changes)) < 0.3 * abs(changes[1]):
                return True  # the gaps and a value have traded places
        if cause.kind in _FAULTS:
            return cause.kind == earlier.kind and cause.columns == earlier.columns
        if earlier.kind == "segment":
            rows = [matching(self.sample.codes, one.rule) for one in (cause, earlier)]
            return jaccard(*rows) > 0.4 or (
                set(cause.columns) <= set(earlier.columns) and cause.gain < 0.3 * earlier.gain
            )
        if earlier.is_broad:
            related = set(cause.columns) & {*earlier.columns, *earlier.moved_along}
            most = len(related) > len(cause.columns) / 2 or earlier.columns[0] in related
            return most or (bool(related) and cause.gain < 0.15 * earlier.gain)
        if cause.kind in ("relation", "segment"):
            return earlier.columns[0] in cause.columns and (cause.kind == "relation" or cause.gain < 0.2 * earlier.gain)
        return cause.columns == earlier.columns and earlier.kind not in ("missing", "infinite")

    def find_in_labels(self, *, faults_only: bool) -> None:
        """The target as one more column. Its faults go before outcomes, which would blame them on some segment."""
        if (target := self.sample.target) is None:
            return
        labelled = self.sample.weights * (self.sample.codes[:, target] != self.sample.axes[target].missing)
        alone = replace(self.sample, columns=(target,), weights=labelled)
        if (found := self._best_rule(alone, BUDGET["labels"] / 2)) is None:
            return
        cause, repaired = column_cause(alone, found.rule, self.limits, self.random)
        low, high = sorted(alone.shares(cause.rule))
        is_fault = cause.kind in _FAULTS or (cause.kind == "category" and low <= 0.03 * high)
        if is_fault or not (faults_only or (self.windows and self.windows.is_ordinary(self.sample, [target]))):
            weights = np.where(labelled > 0, repaired.weights, self.sample.weights)
            self._accept(cause, found, replace(self.sample, codes=repaired.codes, weights=weights))

    def find_outcomes(self, target: int) -> None:
        sample, missing = self.sample, self.sample.axes[target].missing
        features = sorted({*sample.columns, *self.ordinary})
        labelled = (sample.codes[:, target] != missing) * sample.weights
        if not features or np.bincount(sample.current, labelled, 2).min() < 20:
            return
        # With time, a model that has seen a window's other rows would make that window look calmer than a new one.
        fold = (
            sample.half if self.windows is None else np.where(sample.current, sample.half, self.windows.window % 2 == 1)
        )
        model = fit_labels(sample, features, target, fold)
        sample = replace(sample, weights=labelled, columns=tuple(features))
        while (
            len(self.causes) < self.limits.max_findings and np.bincount(sample.current, sample.weights, 2).min() >= 20
        ):
            if (best := best_outcome_change(sample, model, self.limits, BUDGET["outcomes"])) is None:
                break
            found, score = best
            if self.windows:
                usual = self.windows.usual_outcome_gain(sample, score, self.limits)
                if found.gain / np.count_nonzero(sample.current * sample.weights) <= self.windows.margin * usual:
                    model = replace(model, scores=[other for other in model.scores if other is not score])
                    continue
            rows = matching(sample.codes, found.rule)
            earlier = [cause for cause in self.causes if cause.kind == "outcome"]
            if earlier and not found.rule:  # the other rows changed too
                earlier[0].rule, earlier[0].columns = (), []
                earlier[0].gain += found.gain
            elif earlier and found.gain < 0.15 * earlier[0].gain and {*columns_of(found.rule)} & {*earlier[0].columns}:
                earlier[0].gain += found.gain  # the edge of the first segment
            else:
                self.causes.append(Cause("outcome", found.rule, columns_of(found.rule), found.gain, found.p_value))
            sample = replace(sample, weights=sample.weights * ~rows)
            self.sample = self.sample.with_column(target, np.where(rows, missing, self.sample.codes[:, target]))


def explain(
    sample: Sample,
    target: int | None,
    windows: TimeWindows | None,
    limits: Limits,
    seed: int,
    start: Sample | None = None,
) -> Explanation:
    """`target` is the column with the labels, which may cover only some rows. `start` has known causes taken out."""
    inquiry = _Inquiry(sample, start or sample, limits, windows, np.random.default_rng(seed))
    if windows:
        calendar = windows.calendar_columns(sample)
        inquiry.find_faults(windows, calendar)
        for column in calendar:
            inquiry.ordinary.append(column)
            inquiry.sample = inquiry.sample.without(column)
    inquiry.find_changes()
    if target is not None:
        inquiry.find_in_labels(faults_only=True)
        inquiry.find_outcomes(target)
        if not any(cause.kind == "outcome" or target in cause.columns + cause.moved_along for cause in inquiry.causes):
            inquiry.find_in_labels(faults_only=False)
    before = fit_domain_classifier(sample, [column for column in sample.compared if column not in inquiry.ordinary])
    after = fit_domain_classifier(inquiry.sample, inquiry.sample.compared) if inquiry.causes else before
    return Explanation(
        sorted(inquiry.causes, key=lambda cause: -cause.gain), before, after, inquiry.ordinary, inquiry.sample
    )
