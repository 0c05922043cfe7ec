"""Find the strongest cause, take it out, and look again."""

from dataclasses import dataclass, field, replace

import numpy as np

from dsdiff_ops.engines.segments.budget import TABLE
from dsdiff_ops.engines.segments.rules import repairs
from dsdiff_ops.engines.segments.rules.diagnosis import CLEAR, Cause, column_cause, diagnose
from dsdiff_ops.stats.confirmer import Confirmer
from dsdiff_ops.stats.subgroups.bins import Term, columns_of, jaccard, matching
from dsdiff_ops.stats.subgroups.discovery import Confirmed, best_confirmed, confirm_rule
from dsdiff_ops.stats.subgroups.sample import Limits, Sample

_MOST_ROUNDS = 20
_FAULTS = ("missing", "infinite", "scale")


@dataclass
class Inquiry:
    confirmer: Confirmer  # with the rows before any repair
    sample: Sample
    random: np.random.Generator
    causes: list[Cause] = field(default_factory=list)

    @property
    def original(self) -> Sample:
        return self.confirmer.sample

    @property
    def limits(self) -> Limits:
        return self.confirmer.limits

    @property
    def is_full(self) -> bool:
        """Gaps do not count, as many of them become one finding."""
        return sum(cause.kind != "missing" for cause in self.causes) >= self.limits.max_findings

    def find_changes(self) -> None:
        rounds = 0
        while rounds < _MOST_ROUNDS and not self.is_full and (found := self._best_rule(self.sample)):
            cause, repaired = diagnose(self.sample, found.rule, self.limits, self.random)
            if by_class := self._class_mix(found):
                cause, repaired = by_class
            self._accept(cause, found, repaired)
            rounds += 1
            if cause.kind == "missing" and sum(one.kind == "missing" for one in self.causes) > 3:
                self._sweep_gaps()

    def _sweep_gaps(self) -> None:
        """A round for each column would take long, and could run out before the last."""
        for column in self.sample.columns:
            rule = (Term(column, (self.sample.axes[column].missing,)),)
            if p_value := confirm_rule(self._family(self.sample, column), rule):
                repaired = repairs.match_share(self.sample, column, rule[0].bins, self.random)
                self._accept(
                    Cause("missing", rule, [column]), Confirmed(rule, self.sample.rule_gain(rule), p_value), repaired
                )

    def _family(self, sample: Sample, column: int) -> Confirmer:
        """The rules on the target have a budget of their own, and count only the rows that have a label."""
        if column != sample.target:
            return self.confirmer.on(replace(sample, columns=self.original.columns)).part(TABLE["rules"])
        labelled = sample.weights * (sample.codes[:, column] != sample.axes[column].missing)
        # A rare class is what its model is for, so its change is judged by its ratio alone.
        limits = self.limits if sample.axes[column].ordered else replace(self.limits, min_change=0.0)
        family = replace(self.confirmer, sample=replace(sample, columns=(column,), weights=labelled), limits=limits)
        return family.part(TABLE["labels"])

    def _best_rule(self, sample: Sample, columns: tuple[int, ...] | None = None) -> Confirmed | None:
        columns = sample.columns if columns is None else columns
        return best_confirmed(self._family(sample, columns[0]), columns) if columns else None

    def _class_mix(self, found: Confirmed) -> tuple[Cause, Sample] | None:
        """More rows of one class move every feature that predicts it. The target is then the cause."""
        if (target := self.sample.target) is None or self.sample.column_gain(target) < found.gain:
            return None
        if (own := self._best_rule(self.sample, (target,))) is None:
            return None
        cause, repaired = column_cause(self.sample, own.rule, self.limits, self.random)
        return (cause, repaired) if cause.is_broad and repaired.rule_gain(found.rule) < 0.2 * found.gain else None

    def _accept(self, cause: Cause, found: Confirmed, repaired: Sample) -> None:
        """The rule that is printed is tested on the rows as they came. If the diagnosis's fails, the search's stays."""
        family = self._family(self.original, cause.rule[0].column)
        if not (p_value := confirm_rule(family, cause.rule)) and (
            p_value := confirm_rule(self._family(self.original, found.rule[0].column), found.rule)
        ):
            columns = columns_of(found.rule)
            cause = (
                replace(cause, rule=found.rule) if columns == cause.columns else Cause("segment", found.rule, columns)
            )
        cause.gain, cause.p_value = found.gain, p_value or 1.0
        earlier = next((other for other in self.causes if self._repeats(cause, other)), None)
        is_news = earlier is None and bool(p_value) and self._is_news(cause)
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
        visible = (
            self._family(self.original, cause.rule[0].column).limits.sizeable(*before)
            and np.diff(before)[0] * np.diff(after)[0] > 0
        )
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
        alone = self._family(self.sample, target).sample
        if (found := self._best_rule(self.sample, (target,))) is None:
            return
        cause, repaired = column_cause(alone, found.rule, self.limits, self.random)
        low, high = sorted(alone.shares(cause.rule))
        is_fault = cause.kind in _FAULTS or (cause.kind == "category" and low <= 0.03 * high)
        if is_fault or not faults_only:
            weights = np.where(alone.weights > 0, repaired.weights, self.sample.weights)
            self._accept(cause, found, replace(self.sample, codes=repaired.codes, weights=weights))
