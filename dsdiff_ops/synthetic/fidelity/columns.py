"""The `marginal` findings: a column's missing values, range, precision or distribution."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dsdiff_ops.model import Bars, Condition, Finding
from dsdiff_ops.products import pictures
from dsdiff_ops.products.coding import watched_for_gaps
from dsdiff_ops.stats.thresholds import best_threshold
from dsdiff_ops.synthetic.failure import OverLimit, members
from dsdiff_ops.synthetic.fidelity.marginals import compare_values, decimals
from dsdiff_ops.synthetic.fidelity.payloads import (
    Distribution,
    FewerGaps,
    MissingRows,
    MoreGaps,
    NewValues,
    OutOfRange,
    Precision,
)
from dsdiff_ops.synthetic.fidelity.samples import Samples
from dsdiff_ops.synthetic.limits import Measured, excess_share

_MOST_FINDINGS = 30
_RARE_CLASS = 0.05
_CHARTED = 12
_FULL_PRECISION = 5
_USUAL = 0.995  # a convention: the precision of all but a few stray values


@dataclass(frozen=True)
class ColumnCheck:
    samples: Samples
    name: str
    real: pd.Series
    synthetic: pd.Series
    holdout: pd.Series | None

    @classmethod
    def of(cls, samples: Samples, name: str) -> "ColumnCheck":
        holdout = None if samples.holdout is None else samples.holdout[name]
        return cls(samples, name, samples.real[name], samples.synthetic[name], holdout)

    @property
    def _level(self) -> float:
        return self.samples.rules.level / len(self.samples.real.columns)

    def _excess(self, kind: type[OverLimit], flagged: Callable[[pd.Series], Any]) -> Measured:
        """The real rows join the holdout, as they pass by construction what was read off them."""
        real, synthetic, *held = flags = [np.asarray(flagged(frame[self.name])) for frame in self.samples.frames]
        real, tolerance = np.concatenate([real, *held]), self.samples.rules.tolerances.stray_values
        natural = max(0.0, held[0].mean() - real.mean()) if held else 0.0
        measured = excess_share(synthetic, real, tolerance + natural, self._level, 2, self.samples.effect(*flags))
        return self.samples.ledger.enter(kind, measured, self.name)

    def _finding(self, kind: type[OverLimit], measured: Measured, where: list[Condition]) -> Finding:
        return measured.finding(kind, columns=[self.name], **self.samples.counted(where))

    def gaps(self) -> Iterator[Finding]:
        for kind, flagged in [(MoreGaps, pd.isna)] + [(FewerGaps, pd.notna)] * int(self.real.hasnans):
            if (measured := self._excess(kind, flagged)).fails:
                yield self._finding(kind, measured, [Condition(column=self.name, op="missing")])

    def strays(self) -> Iterator[Finding]:
        """Values beyond the real range, or categories that no real row has."""
        if self.real.dtype != float:
            seen = self.real.dropna().unique().tolist()
            # Fresh real rows bring new categories about as often as a real category is one person's alone.
            people, new = self.samples.people[0], self._new(self.synthetic)
            owners = pd.Series(self.real.index if people is None else people, self.real.index)
            alone = (owners.groupby(self.real.cat.codes).transform("nunique") == 1) & self.real.notna()
            flags = [alone.to_numpy(), new, *([] if self.holdout is None else [self._new(self.holdout)])]
            tolerance, usual = self.samples.rules.tolerances.stray_values, flags[0 if self.holdout is None else 2]
            measured = excess_share(new, usual, tolerance, self._level, effect=self.samples.effect(*flags))
            if self.samples.ledger.enter(NewValues, measured, self.name).fails:
                values = self.synthetic[new].astype(object).value_counts().index.tolist()
                where = [Condition(column=self.name, op="in", value=values)]
                few = len(values) <= max(len(seen), 5)
                yield self._finding(NewValues, measured, where if few else [self._not_in(seen)])
            return
        low, high = self.real.min(), self.real.max()
        if (measured := self._excess(OutOfRange, lambda side: (side < low) | (side > high))).fails:
            below = (self.synthetic < low).sum() > (self.synthetic > high).sum()
            strays = self.synthetic[self.synthetic < low if below else self.synthetic > high].to_numpy()
            cut = best_threshold(np.array([low if below else high]), strays, tolerance=0)
            beyond = Condition(column=self.name, op="<=" if below else ">", value=high if cut is None else cut)
            yield self._finding(OutOfRange, measured, [beyond])

    def rare_classes(self) -> Iterator[Finding]:
        """A target's rare class is judged against its own share, which the column's tolerance would exceed."""
        real, synthetic = self.real.dropna(), self.synthetic.dropna()
        counts, tolerances, enter = real.value_counts(), self.samples.rules.tolerances, self.samples.ledger.enter
        for level in counts.index[(counts > 0) & (counts < _RARE_CLASS * len(real))] if len(synthetic) else ():
            sides = [np.asarray(side.isin([level])) for side in (real, synthetic)]
            share, level_of_each = float(sides[0].mean()), self._level / (2 * len(counts))
            effect = self.samples.effect(*(side.isin([level]) for side in (self.real, self.synthetic)))
            more = excess_share(sides[1], sides[0], share, level_of_each, effect=effect)
            fewer = excess_share(~sides[1], ~sides[0], share * tolerances.missing_mode, level_of_each, effect=effect)
            fewer = Measured(1 - sides[1].mean() / share, (fewer.limit - fewer.yardstick) / share, 0.0, fewer.p_value)
            for kind, measured in ((Distribution, more), (MissingRows, fewer)):
                if enter(kind, measured, self.name).fails:
                    yield self._finding(kind, measured, [Condition(column=self.name, op="in", value=[level])])

    def _new(self, side: pd.Series) -> np.ndarray:
        return (side.notna() & ~side.isin(self.real.dropna().unique().tolist())).to_numpy()

    def _not_in(self, seen: list[Any]) -> Condition:
        return Condition(column=self.name, op="not in", value=seen)

    def precision(self) -> Iterator[Finding]:
        real, synthetic = (decimals(side.to_numpy()) for side in (self.real, self.synthetic))
        if np.isnan(real).all() or np.isnan(synthetic).all():
            return
        usual = [int(np.nanquantile(side, _USUAL, method="higher")) for side in (real, synthetic)]
        # Numbers near the six digits that are compared may owe their last places to the way they were stored.
        size = np.log10(np.nanmedian(np.abs(self.real[np.isfinite(real)])))
        if usual[0] == usual[1] or (min(usual) + size >= _FULL_PRECISION - 1 and min(usual) > 0):
            self.samples.ledger.enter(
                Precision, Measured(0.0, self.samples.rules.tolerances.stray_values, 0.0), self.name
            )
            return
        finer = usual[1] > usual[0]

        def flagged(side: pd.Series) -> np.ndarray:
            return (decimals(side.to_numpy()) > min(usual)) == finer

        if (measured := self._excess(Precision, flagged)).fails:
            masks = flagged(self.real), flagged(self.synthetic)
            yield measured.finding(
                Precision,
                {"decimals": dict(zip(("reference", "current"), usual, strict=True))},
                columns=[self.name],
                reference=masks[0].mean(),
                current=masks[1].mean(),
                rows=self.samples.rows(*masks),
                members=members(flagged(self.samples.all_synthetic([self.name])[self.name])),
            )

    def distribution(self) -> Measured:
        samples, sets = self.samples, [frame[self.name] for frame in self.samples.frames]
        sets = [own if own.dtype == float else own.astype(object) for own in sets]
        return compare_values(sets, samples.people, samples.rules.tolerances.marginal, self._level, samples.random)

    def misplaced(self, measured: Measured) -> Finding:
        """With the rule that holds the synthetic rows of which there are too many."""
        pair = [self.real, self.synthetic]
        if self.real.dtype != float:
            gains = {level: after - before for level, (before, after) in pictures.category_shares(pair).items()}
            top = sorted(gains, key=lambda level: -round(gains[level], 9))[:3]
            where = Condition(column=self.name, op="in", value=[one for one in top if gains[one] >= gains[top[0]] / 3])
        else:
            cut = best_threshold(self.real.to_numpy(), self.synthetic.to_numpy()) or 0
            low = (self.synthetic.dropna() <= cut).mean() > (self.real.dropna() <= cut).mean()
            where = Condition(column=self.name, op="<=" if low else ">", value=cut)
        found = self._finding(Distribution, measured, [where])
        return found.saying(of_the_target=True) if self.name == self.samples.context.schema.target else found


def _over(finding: Finding) -> OverLimit:
    assert isinstance(finding.payload, OverLimit)
    return finding.payload


def column_findings(samples: Samples) -> tuple[list[Finding], Bars, list[str]]:
    """One finding per column and fault, the worst first; a chart; and the columns that pass by the holdout's grace."""
    schema, distances = samples.described.schema, {}
    findings: list[Finding] = []
    for name in dict.fromkeys([*watched_for_gaps(schema), *filter(None, [schema.target])]):
        if name not in schema.compared and schema.columns[name].kind != "id":
            findings += ColumnCheck.of(samples, name).gaps()
    for name in schema.compared:
        check, is_property = ColumnCheck.of(samples, name), schema.columns[name].property_of is not None
        is_intended = name in samples.rules.intended
        measured = (
            Measured(0.0, 1.0, 0.0) if is_intended else samples.ledger.enter(Distribution, check.distribution(), name)
        )
        distances[name] = measured
        strays = list(check.strays())
        # Strays that make up the whole distance are the better account of it.
        if measured.fails and not any(_over(one).value > 0.7 * measured.value for one in strays):
            findings.append(check.misplaced(measured))
            strays = [one for one in strays if not isinstance(one.payload, OutOfRange)]
        findings += strays + ([] if is_property else list(check.gaps()))
        if name == schema.target and not schema.is_number(name) and not (measured.fails or is_intended):
            findings += check.rare_classes()
        findings += check.precision() if schema.is_number(name) and not is_property else ()
    findings.sort(key=lambda finding: _over(finding).limit - _over(finding).value)
    worst = sorted(distances, key=lambda name: -distances[name].severity)[:_CHARTED]
    chart = Bars(
        title="The columns nearest to their limits",
        caption="The share of rows that would have to change for the column to be distributed as in the real data.",
        labels=worst,
        series={"synthetic": [distances[n].value for n in worst], "limit": [distances[n].limit for n in worst]},
        axis="share of rows out of place",
        percent=True,
    )
    excused = [name for name, one in distances.items() if one.limit - one.widened < one.value <= one.limit]
    return findings[:_MOST_FINDINGS], chart, excused
