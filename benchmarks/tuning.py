"""Tune a generator by doing what each finding says, until the gate passes. See docs/gate-tuning.md."""

import argparse
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from benchmarks.common import cold_home
from benchmarks.gate import CHECKS_ALONE, flat
from benchmarks.generators import sequential_trees
from benchmarks.releases import Split
from dsdiff_ops import gate
from dsdiff_ops.model import Finding, matches

_MOST_ROUNDS = 10


@dataclass
class Generator:
    """Sequential trees, the default method of synthpop. Each field is one of the remedies."""

    split: Split
    leaf: int = 5
    smoothed: set[str] = field(default_factory=set)
    rejected: list[Finding] = field(default_factory=list)
    sums: list[list[str]] = field(default_factory=list)

    def rows(self) -> pd.DataFrame:
        real, random = self.split.real, self.split.random
        rows = sequential_trees(real, 2 * len(real), random, self.leaf)
        for name in sorted(self.smoothed):
            rows[name] = self.split.like_real(_smoothed(rows[name], real[name], random), name)
        for total, first, second in self.sums:
            rows[total] = rows[first] + rows[second]
        for finding in self.rejected:
            is_broken = (
                matches(rows, finding.where) if finding.where else rows[finding.columns[0]] > rows[finding.columns[1]]
            )
            rows = rows[~is_broken]
        return rows.head(len(real))

    def follow(self, findings: list[Finding]) -> bool:
        """False if no remedy is one that this generator has a setting for."""
        before, smoothed = repr(self), len(self.smoothed)
        for finding in findings:
            check, remedy = finding.detail["check"], finding.detail["remedy"]
            self.smoothed |= {*finding.columns} & {*self.split.amounts} if remedy.startswith("Add noise") else set()
            self.sums += [finding.columns] * (check == "sum")
            self.rejected += [finding] * (check == "order" or (remedy.startswith("Reject") and bool(finding.where)))
        if len(self.smoothed) == smoothed and any("larger leaves" in one.detail["remedy"] for one in findings):
            self.leaf *= 2
        return repr(self) != before


def _smoothed(values: pd.Series, real: pd.Series, random: np.random.Generator) -> np.ndarray:
    """Each moves by about half a percent of the ranks. A value that many people have stays."""
    ordered = np.sort(real.dropna())
    place = np.searchsorted(ordered, values) + random.normal(0, len(ordered) / 200, len(values))
    moved = np.interp(place, np.arange(len(ordered)), ordered)
    return np.where(values.isna() | (values.map(real.value_counts()) >= 10), values, moved)


def tune(name: str, rows: int, seed: int) -> None:
    table, target = flat(name)
    generator = Generator(split := Split.of(table, min(rows, len(table) // 2), seed))
    for number in range(1, _MOST_ROUNDS + 1):
        report = gate(split.real, generator.rows(), split.holdout, target, engines=CHECKS_ALONE)
        print(f"{name}, round {number}, leaves of {generator.leaf}: {report.verdict}", flush=True)
        for finding in report.deciding:
            print(f"    {finding.text}")
        if report.verdict == "pass" or not generator.follow(report.deciding):
            return


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+")
    parser.add_argument("--rows", type=int, default=2_000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with cold_home():
        for table_name in arguments.tables:
            tune(table_name, arguments.rows, arguments.seed)
