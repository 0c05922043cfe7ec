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
from dsdiff_ops.synthetic.failure import OverLimit
from dsdiff_ops.synthetic.fidelity.marginals import compare_counts, decimals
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

_BINS = 400
_MOST_LEVELS = 100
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

    def _excess(self, flagged: Callable[[pd.Series], Any]) -> Measured:
        """The real rows join the holdout, as they pass by construction what was read off them."""
        real = np.concatenate([flagged(side) for side in (self.real, self.holdout) if side is not None])
        tolerance = self.samples.rules.tolerances.stray_values
        natural = 0.0 if self.holdout is None else max(0.0, np.mean(flagged(self.holdout)) - real.mean())
        return excess_share(np.asarray(flagged(self.synthetic)), real, tolerance + natural, self._level, tests=2)

    def _finding(self, kind: type[OverLimit], measured: Measured, where: list[Condition]) -> Finding:
        return measured.finding(kind, columns=[self.name], **self.samples.counted(where))

    def gaps(self) -> Iterator[Finding]:
        for kind, flagged in ((MoreGaps, pd.isna), (FewerGaps, pd.notna)):
            if (measured := self._excess(flagged)).fails:
                yield self._finding(kind, measured, [Condition(column=self.name, op="missing")])

    def strays(self) -> Iterator[Finding]:
        """Values beyond the real range, or categories that no real row has."""
        if self.real.dtype != float:
            seen = self.real.dropna().unique().tolist()
            # Fresh real rows bring new categories about as often as a real category occurs just once.
            rows = self.real.map(self.real.value_counts()) == 1 if self.holdout is None else self._new(self.holdout)
            new = self._new(self.synthetic)
            measured = excess_share(new, np.asarray(rows), self.samples.rules.tolerances.stray_values, self._level)
            if measured.fails:
                values = self.synthetic[new].astype(object).value_counts().index.tolist()
                where = [Condition(column=self.name, op="in", value=values)]
                few = len(values) <= max(len(seen), 5)
                yield self._finding(NewValues, measured, where if few else [self._not_in(seen)])
            return
        low, high = self.real.min(), self.real.max()
        if (measured := self._excess(lambda side: (side < low) | (side > high))).fails:
            below = (self.synthetic < low).sum() > (self.synthetic > high).sum()
            strays = self.synthetic[self.synthetic < low if below else self.synthetic > high].to_numpy()
            cut = best_threshold(np.array([low if below else high]), strays, tolerance=0)
            beyond = Condition(column=self.name, op="<=" if below else ">", value=high if cut is None else cut)
            yield self._finding(OutOfRange, measured, [beyond])

    def rare_classes(self) -> Iterator[Finding]:
        """A target's rare class is judged against its own share, which the column's tolerance would exceed."""
        real, synthetic = self.real.dropna(), self.synthetic.dropna()
        counts, tolerances = real.value_counts(), self.samples.rules.tolerances
        for level in counts.index[(counts > 0) & (counts < _RARE_CLASS * len(real))] if len(synthetic) else ():
            sides = [np.asarray(side.isin([level])) for side in (real, synthetic)]
            share, level_of_each = float(sides[0].mean()), self._level / (2 * len(counts))
            where = [Condition(column=self.name, op="in", value=[level])]
            if (more := excess_share(sides[1], sides[0], share, level_of_each)).fails:
                yield self._finding(Distribution, more, where)
            elif (fewer := excess_share(~sides[1], ~sides[0], share * tolerances.missing_mode, level_of_each)).fails:
                lost, limit = 1 - sides[1].mean() / share, (fewer.limit - fewer.yardstick) / share
                yield self._finding(MissingRows, Measured(lost, limit, 0.0, fewer.p_value), where)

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
            return
        finer = usual[1] > usual[0]

        def flagged(side: pd.Series) -> np.ndarray:
            return (decimals(side.to_numpy()) > min(usual)) == finer

        if (measured := self._excess(flagged)).fails:
            masks = flagged(self.real), flagged(self.synthetic)
            yield measured.finding(
                Precision,
                {"decimals": dict(zip(("reference", "current"), usual, strict=True))},
                columns=[self.name],
                reference=masks[0].mean(),
                current=masks[1].mean(),
                rows=self.samples.rows(*masks),
            )

    def distribution(self, real_rows: Any = slice(None), synthetic_rows: Any = slice(None)) -> Measured:
        sides = [self.real[real_rows].dropna(), self.synthetic[synthetic_rows].dropna()]
        sides += [] if self.holdout is None else [self.holdout.dropna()]
        ordered = self.real.dtype == float
        if ordered:
            pooled = np.concatenate([[0.0], *sides[:2]])
            edges = np.unique(np.quantile(pooled, np.linspace(0, 1, _BINS), method="nearest"))
            counts = [np.bincount(np.searchsorted(edges, side), minlength=len(edges) + 1) for side in sides]
        else:
            tallies = pd.DataFrame([side.astype(object).value_counts().to_dict() for side in sides]).fillna(0)
            table = tallies.to_numpy(int)[:, np.argsort(-tallies.to_numpy()[:2].sum(axis=0), kind="stable")]
            counts = list(np.column_stack([table[:, :_MOST_LEVELS], table[:, _MOST_LEVELS:].sum(axis=1)]))
        holdout = counts[2] if len(counts) > 2 else None
        tolerance = self.samples.rules.tolerances.marginal
        return compare_counts(counts[0], counts[1], holdout, ordered, tolerance, self._level, self.samples.random)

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
        return self._finding(Distribution, measured, [where])


def _over(finding: Finding) -> OverLimit:
    assert isinstance(finding.payload, OverLimit)
    return finding.payload


def column_findings(samples: Samples) -> tuple[list[Finding], Bars]:
    """One finding per column and fault, the worst first; and a chart of the distances."""
    schema, distances = samples.described.schema, {}
    findings: list[Finding] = []
    for name in dict.fromkeys([*watched_for_gaps(schema), *filter(None, [schema.target])]):
        if name not in schema.compared and schema.columns[name].kind != "id":
            findings += ColumnCheck.of(samples, name).gaps()
    for name in schema.compared:
        check, is_property = ColumnCheck.of(samples, name), schema.columns[name].property_of is not None
        distances[name] = measured = check.distribution()
        strays = list(check.strays())
        # Strays that make up the whole distance are the better account of it.
        if measured.fails and not any(_over(one).value > 0.7 * measured.value for one in strays):
            findings.append(check.misplaced(measured))
            strays = [one for one in strays if not isinstance(one.payload, OutOfRange)]
        findings += strays + ([] if is_property else list(check.gaps()))
        if name == schema.target and not schema.is_number(name) and not measured.fails:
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
    return findings[:_MOST_FINDINGS], chart
