"""The `sequence` findings: what stays constant in a group, and how a row follows the one before."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.stats import norm

from dsdiff_ops.data.clock import event_rank
from dsdiff_ops.model import EXAMPLE_ROWS, SIDES, Bars, Finding, Side
from dsdiff_ops.model.wording import name as named
from dsdiff_ops.products.base import Context
from dsdiff_ops.stats.draws import drawn
from dsdiff_ops.synthetic.failure import offending
from dsdiff_ops.synthetic.fidelity.correlations import Correlations, pair_limits, rank_scores
from dsdiff_ops.synthetic.fidelity.marginals import compare_values
from dsdiff_ops.synthetic.ledger import Ledger
from dsdiff_ops.synthetic.limits import Measured, excess_share
from dsdiff_ops.synthetic.people import difference_error, groups_of, people_of, sets_of
from dsdiff_ops.synthetic.structure.payloads import NotConstant, OtherChanges, OtherPauses, OtherSteps

_MOST_STEPS = 50_000
_FEWEST_STEPS = 20
_HARDLY_EVER = 0.01
_SMALLEST_STEP = 0.2  # a change is a part of the larger step, or of this
_MOST_NUMBERS = 60
_RANKS_VARY = 1.4  # the ranks come from the same people, whose spread is a matter of luck too
_NO_ORDER = "The order of a group's rows: no column dates or counts them, and they are not stored group by group."


@dataclass(frozen=True)
class Steps:
    """The pairs of rows that follow one another in a group."""

    context: Context
    side: Side
    groups: np.ndarray  # per row
    before: np.ndarray
    after: np.ndarray
    people: np.ndarray  # per pair

    @classmethod
    def of(cls, context: Context, side: Side, order: np.ndarray) -> Self:
        groups, people = groups_of(context, side), people_of(context, side)
        assert groups is not None and people is not None
        rows = np.lexsort([np.random.default_rng(context.seed).random(len(groups)), order, groups])
        pairs = drawn(np.flatnonzero(groups[rows[1:]] == groups[rows[:-1]]), _MOST_STEPS, context.seed)
        return cls(context, side, groups, rows[pairs], rows[pairs + 1], people[rows[pairs]])

    def cells(self, name: str) -> pd.Series:
        return self.context.tables[self.side].column(name)

    def varying(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Per group, whether the column has several values; and whether it could have."""
        cells = pd.Series(pd.factorize(self.cells(name))[0])[self.cells(name).notna().to_numpy()]
        counts = cells.groupby(self.groups[cells.index]).agg(["nunique", "size"]).reindex(range(self.groups.max() + 1))
        return (counts["nunique"] > 1).to_numpy(), (counts["size"] > 1).to_numpy()

    def sizes(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Each step, in ranks or as another category; and the step to an unrelated row."""
        cells, unrelated = self.cells(name), np.random.default_rng(self.context.seed).permutation(self.before)
        if cells.dtype != float:
            codes = cells.cat.codes.to_numpy()
            return 1.0 * (codes[self.after] != codes[self.before]), 1.0 * (codes[self.after] != codes[unrelated])
        ranks = cells.rank(pct=True).fillna(0.5).to_numpy()
        return np.abs(ranks[self.after] - ranks[self.before]), np.abs(ranks[self.after] - ranks[unrelated])


def _ordering(context: Context) -> tuple[str | None, list[np.ndarray]]:
    """By the time; else by a column that counts the rows of each group; else as they are stored."""
    sets, schema = sets_of(context), context.schema
    real, groups = context.tables["reference"], groups_of(context, "reference")
    dates = sorted(
        (name for name, one in schema.columns.items() if one.kind == "time" and len(one.names) == 2), key=event_rank
    )
    for name in [schema.time] if schema.time else dates:
        times = [own.tables[side].clock(name).real_times for own, side in sets]
        if (pd.Series(times[0]).groupby(groups).nunique() > 1).any():
            return name, times
    for name in filter(schema.is_number, schema.compared):
        own = real.column(name).sort_values()
        steps = own.groupby(np.asarray(groups)[own.index]).diff().dropna()
        if len(steps) and (steps == 1).mean() > 0.9:
            return name, [own.tables[side].column(name).to_numpy() for own, side in sets]
    stored = [np.asarray(groups_of(own, side)) for own, side in sets]
    in_runs = all(np.count_nonzero(np.diff(own)) <= 1.1 * own.max() for own in stored)
    return "" if in_runs else None, [np.arange(len(own)) * in_runs for own in stored]


@dataclass(frozen=True)
class Sequences:
    context: Context
    ledger: Ledger
    sets: list[Steps]  # real, synthetic, and perhaps the holdout

    @property
    def _own(self) -> dict[str, str]:
        return {"group": str(self.context.schema.group)}

    def constants(self, names: list[str]) -> tuple[list[str], list[Finding]]:
        """The columns that are constant in real groups, and a finding for those that synthetic groups change."""
        rules, failed = self.context.rules, []
        found = {name: [own.varying(name) for own in self.sets] for name in names}
        flags = {name: [varies[could] for varies, could in sets] for name, sets in found.items()}
        usual = {name: np.concatenate([real, *held]) for name, (real, _, *held) in flags.items()}
        constant = [name for name, own in usual.items() if len(own) >= _FEWEST_STEPS and own.mean() <= _HARDLY_EVER]
        for name in constant:
            measured = excess_share(
                flags[name][1], usual[name], rules.tolerances.invented_mode, rules.level, len(names)
            )
            failed += [(measured, name)] * self.ledger.enter(NotConstant, measured, name).fails
        if not (failed := sorted(failed, key=lambda one: -one[0].value)):
            return constant, []
        groups = np.any([found[name][1][0] for _, name in failed], axis=0)
        rows = np.flatnonzero(groups[self.sets[1].groups])
        found_in = offending(rows[np.argsort(self.sets[1].groups[rows], kind="stable")])
        return constant, [
            failed[0][0].finding(NotConstant, self._own, columns=[name for _, name in failed], **found_in)
        ]

    def steps(self, names: list[str]) -> Iterator[Finding]:
        rules, failed, sizes = self.context.rules, [], {}
        for name in names:
            pairs = [own.sizes(name) for own in self.sets]
            if min(unrelated.astype(bool).sum() for _, unrelated in pairs[:2]) < _FEWEST_STEPS:
                continue
            sizes[name] = real, synthetic, *held = [own.sum() / max(unrelated.sum(), 1e-9) for own, unrelated in pairs]
            parts = [
                ((own - size * unrelated) / max(unrelated.mean(), 1e-9), steps.people)
                for (own, unrelated), size, steps in zip(pairs, sizes[name], self.sets, strict=True)
            ]
            scale = max(real, synthetic, _SMALLEST_STEP)
            natural = (
                max(0.0, abs(held[0] - real) - 1.5 * difference_error(parts[0], parts[2])) / scale if held else 0.0
            )
            reach = _RANKS_VARY * norm.isf(rules.level / len(names) / 2) * difference_error(*parts[:2]) / scale
            measured = Measured(abs(synthetic - real) / scale, natural + max(rules.tolerances.sequence, reach), natural)
            failed += [(measured, name)] * self.ledger.enter(OtherSteps, measured, name).fails
        if failed := sorted(failed, key=lambda one: -one[0].value):
            (measured, worst), columns, steps = failed[0], [name for _, name in failed], self.sets[1]
            chart = Bars(
                title=f"The change from row to row of one {named(self._own['group'])}",
                labels=columns[:8],
                series={side: [sizes[name][at] for name in columns[:8]] for at, side in enumerate(SIDES)},
                axis="as a share of that between unrelated rows",
                percent=True,
            )
            lean = np.sign(sizes[worst][0] - sizes[worst][1])
            odd = np.argsort(lean * steps.sizes(worst)[0], kind="stable")[: EXAMPLE_ROWS // 2]
            rows = {"reference": [], "current": np.column_stack([steps.before[odd], steps.after[odd]]).ravel()}
            own = self._own | {"step": dict(zip(SIDES, sizes[worst], strict=False))}
            yield measured.finding(OtherSteps, own, columns=columns, rows=rows, picture=chart)

    def changes(self, names: list[str]) -> Iterator[Finding]:
        """Such as a balance that moves by the row's amount."""
        if len(names) < 2:
            return
        correlations, count = [], len(names)
        for steps in self.sets:
            values = np.nan_to_num(np.column_stack([steps.cells(name) for name in names]), posinf=0, neginf=0)
            features = np.hstack([values[steps.after] - values[steps.before], values[steps.after]])
            correlations.append(Correlations.of(rank_scores(features, np.zeros(0, dtype=int)), steps.people))
        (real, synthetic, *held), rules = correlations, self.context.rules
        tolerance, level = rules.tolerances.dependence, rules.level / count**2
        limits, natural = (
            one[:count, count:] for one in pair_limits(real, synthetic, next(iter(held), None), tolerance, level)
        )
        change = np.abs(synthetic.values - real.values)[:count, count:] * (1 - np.eye(count))
        a, b = np.unravel_index((change / limits).argmax(), change.shape)
        measured, columns = (
            Measured(float(change[a, b]), float(limits[a, b]), float(natural[a, b])),
            [names[a], names[b]],
        )
        if self.ledger.enter(OtherChanges, measured, *columns).fails:
            figures = {"reference": real.values[a, count + b], "current": synthetic.values[a, count + b]}
            rows = {"reference": [], "current": self.sets[1].after[:EXAMPLE_ROWS]}
            yield measured.finding(OtherChanges, self._own | {"correlation": figures}, columns=columns, rows=rows)

    def pauses(self, name: str, times: list[np.ndarray]) -> Iterator[Finding]:
        rules, random = self.context.rules, np.random.default_rng(self.context.seed)
        pauses = [own[steps.after] - own[steps.before] for own, steps in zip(times, self.sets, strict=True)]
        measured = compare_values(
            pauses, [one.people for one in self.sets], rules.tolerances.sequence, rules.level, random
        )
        if self.ledger.enter(OtherPauses, measured, name).fails:
            rows = {"reference": [], "current": self.sets[1].after[:EXAMPLE_ROWS]}
            yield measured.finding(OtherPauses, self._own, columns=[name], rows=rows)


def sequence_findings(context: Context, ledger: Ledger) -> list[Finding]:
    if (schema := context.schema).group is None:
        return []
    by, orders = _ordering(context)
    sets = [Steps.of(own, side, order) for (own, side), order in zip(sets_of(context), orders, strict=True)]
    if min(len(one.after) for one in sets[:2]) < _FEWEST_STEPS:
        ledger.not_checked.append("How a group's rows follow one another: too few groups have several.")
        return []
    sets = sets[:2] + [one for one in sets[2:] if len(one.after) >= _FEWEST_STEPS]
    sequences = Sequences(context, ledger, sets)
    labels = [name for name, one in schema.columns.items() if one.kind in ("id", "time") and len(one.names) == 2]
    constant, findings = sequences.constants([name for name in schema.compared + labels if name != schema.group])
    changing = [name for name in schema.compared if name not in (*constant, *context.rules.intended)]
    findings += sequences.steps(changing)
    if by is None:
        ledger.not_checked.append(_NO_ORDER)
        return findings
    findings += sequences.changes([*filter(schema.is_number, changing)][:_MOST_NUMBERS])
    return [*findings, *(sequences.pauses(by, orders[: len(sets)]) if by and schema.columns[by].kind == "time" else ())]
