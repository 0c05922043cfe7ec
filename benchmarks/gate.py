"""The gate on real tables: fresh rows, leaks, faults, groups, related tables and a large release. See docs/gate.md."""

import argparse
import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import households
from benchmarks.common import DSDIFF, cold_home, data_table, measure, print_table
from benchmarks.generators import FAULTS
from benchmarks.planting import TABLES, Pair
from benchmarks.releases import LEAKS, Split, noisy
from dsdiff_ops import Report, gate
from dsdiff_ops.synthetic.rules import PRIVACY

CHECKS_ALONE = ["fidelity"]
FLAT = {name: own for name, own in TABLES.items() if "made up" not in name} | {
    "beijing_air": (lambda: data_table("beijing_air/beijing_air.parquet"), "PM2.5", ["time"]),
    "german_credit": (lambda: data_table("german_credit/german_credit.csv"), "class", []),
    "pima_diabetes": (lambda: data_table("pima_diabetes/diabetes.csv"), "Outcome", []),
    "blood_alcohol": (lambda: data_table("blood_alcohol/blood_alcohol.csv"), "class", []),
}
SIZES = (0.1, 1, 10)
FEWEST_ROWS = 200  # fewer are inconclusive by design
Outcome = tuple[str, str, bool, Report]  # the release, the table, whether the result is right, and the result


@cache
def flat(name: str) -> tuple[pd.DataFrame, str]:
    load, target, unused = FLAT[name]
    return load().drop(columns=unused), target


def splits(options: argparse.Namespace, times: float = 1) -> Iterator[tuple[str, str, Split, bool]]:
    """Every fourth seed has no holdout."""
    for name in options.tables or FLAT:
        table, target = flat(name)
        rows = min(options.rows, int(len(table) / (2 + max(times, 1))))
        for seed in options.seeds if min(times, 1) * rows >= FEWEST_ROWS else ():
            yield name, target, Split.of(table, rows, seed), seed % 4 != 3


def kinds(report: Report) -> list[str]:
    return [finding.kind for finding in report.deciding]


def fresh(options: argparse.Namespace) -> Iterator[Outcome]:
    for times in SIZES:
        for name, target, split, is_held in splits(options, times):
            rows = split.fresh.head(round(times * len(split.real)))
            report = gate(split.real, rows, split.holdout if is_held else None, target, engines=CHECKS_ALONE)
            yield f"Fresh rows, {times} times as many", name, report.verdict == "pass", report


def leaks(options: argparse.Namespace) -> Iterator[Outcome]:
    for leak, make in LEAKS.items():
        for name, _, split, is_held in splits(options):
            rows = make(split)
            report = gate(split.real, rows, split.holdout if is_held else None, engines=CHECKS_ALONE)
            yield leak, name, bool({*kinds(report)} & {*PRIVACY}), report


def peers(options: argparse.Namespace) -> None:
    """The same releases through SDMetrics and Anonymeter, whose interpreter is `--peer`."""
    flagged, tried = Counter[tuple[str, str]](), Counter[str]()
    usual: dict[str, float] = {}  # the share of new rows among fresh ones, which come first
    releases = {"fresh rows": lambda split: split.fresh.head(len(split.real))} | LEAKS
    for leak, make in releases.items():
        for name, target, split, _ in splits(options):
            rows = make(split)
            with cold_home() as home:
                for label, own in (("real", split.real), ("synthetic", rows), ("holdout", split.holdout)):
                    own.to_parquet(home / f"{label}.parquet", index=False)
                figures = json.loads(
                    measure(options.peer, "benchmarks/privacy_peers.py", home, target).output.splitlines()[-1]
                )
                report = gate(split.real, rows, split.holdout, engines=CHECKS_ALONE)
            print(leak, name, figures, flush=True)
            tried[leak], new = tried[leak] + 1, figures["new_rows"]
            flagged[leak, "gate"] += bool({*kinds(report)} & {*PRIVACY})
            flagged[leak, "SDMetrics"] += (
                round(usual.setdefault(name, new) - new, 3) >= 0.01 or figures["overfitting_protection"] < 0.9
            )
            flagged[leak, "Anonymeter"] += max(figures["least_risks"].values()) > 0.02
    tools = ["gate", "SDMetrics", "Anonymeter"]
    print_table(
        ["Flagged", *tools], [[leak, *(f"{flagged[leak, one]}/{tried[leak]}" for one in tools)] for leak in tried]
    )


def faults(options: argparse.Namespace) -> Iterator[Outcome]:
    """Right is the one finding, of the right kind."""
    for fault, (kind, make) in [*FAULTS.items()][1:]:
        for name, target, split, is_held in splits(options):
            free = [column for column in split.real if column != target]
            pair = Pair(split.real, split.fresh.head(len(split.real)), target, free, split.random)
            try:
                rows = make(pair)
            except LookupError:
                continue
            report = gate(split.real, rows, split.holdout if is_held else None, target, engines=CHECKS_ALONE)
            yield f"{fault}: {kind} first", name, kinds(report)[:1] == [kind], report
            yield f"{fault}: and alone", name, kinds(report) == [kind], report


def intended(options: argparse.Namespace) -> Iterator[Outcome]:
    for name, target, split, is_held in splits(options, 3):
        if (counts := split.fresh[target].value_counts()).size == 2:
            rows = split.fresh.groupby(target).head(min(counts.min(), len(split.real) // 2))
            rows = rows[(rows[target] == counts.idxmin()) | (split.random.random(len(rows)) < 0.5)]
            if len(rows) < FEWEST_ROWS:
                continue
            sets = (split.real, rows, split.holdout if is_held else None, target)
            report = gate(*sets, engines=CHECKS_ALONE)
            yield "Rebalanced: one finding", name, [one.columns for one in report.deciding] == [[target]], report
            report = gate(*sets, intended=target, engines=CHECKS_ALONE)
            yield "Rebalanced and declared: a pass", name, report.verdict == "pass", report


def _structured(
    name: str,
    draw: Callable[[float, int], list[Any]],
    breaks: dict[str, households.Break],
    seeds: Iterable[int],
    **keys: Any,
) -> Iterator[Outcome]:
    for seed in seeds:
        for times in SIZES:
            real, rows, held = draw(times, seed)
            held = held if seed % 4 != 3 else None
            report = gate(real, rows, held, engines=CHECKS_ALONE, **keys)
            yield f"Fresh people, {times} times as many", name, report.verdict == "pass", report
            for fault, own in breaks.items() if times == 1 else ():
                report = gate(real, own.make(rows, np.random.default_rng(seed)), held, engines=CHECKS_ALONE, **keys)
                yield fault, name, kinds(report) == [own.kind], report


def groups(options: argparse.Namespace) -> Iterator[Outcome]:
    for name in options.tables or households.GROUPED:
        table = households.GROUPED[name]()

        def draw(times: float, seed: int, table: pd.DataFrame = table) -> list[pd.DataFrame]:
            return [
                households.rows_of(table, own) for own in households.split_people(table["household_id"], times, seed)
            ]

        yield from _structured(name, draw, households.GROUP_BREAKS, options.seeds, group="household_id")


def related(options: argparse.Namespace) -> Iterator[Outcome]:
    parents = households.households()
    for name in options.tables or ("baskets", "lines"):
        children = households.GROUPED[name]().drop(columns=["household_size", "income"], errors="ignore")

        def draw(times: float, seed: int, children: pd.DataFrame = children) -> list[households.Tables]:
            people = households.split_people(parents["household_id"], times, seed)
            return [
                {"households": households.rows_of(parents, own), "purchases": households.rows_of(children, own)}
                for own in people
            ]

        yield from _structured(name, draw, households.RELATED_BREAKS, options.seeds, tables=households.KEYS)


def tally(outcomes: Iterable[Outcome]) -> None:
    right, tried = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for release, name, is_right, report in outcomes:
        tried[release, name] += 1
        right[release, name] += is_right
        if not is_right:
            said = " ".join(f"[{one.kind}] {one.text}" for one in report.deciding[:4]) or report.summary
            print(f"Wrong: {release}, on {name}, {len(report.datasets)} sets. {said}", flush=True)
    releases, names = (dict.fromkeys(key[part] for key in tried) for part in (0, 1))
    rows = [[release, *(f"{right[release, name]}/{tried[release, name]}" for name in names)] for release in releases]
    print_table(["Release", *names], rows)


def scale(options: argparse.Namespace) -> None:
    """100,000 rows a set by 20 columns, with every default engine, against an audit of the same files."""
    random = np.random.default_rng(0)
    numbers = random.normal(size=(300_000, 6)) @ random.normal(size=(6, 19)) + random.normal(size=(300_000, 19))
    table = pd.DataFrame(numbers.round(3)).add_prefix("c")
    table = table.assign(**{name: (table[name] // 2).astype(str) for name in table.columns[:5]})
    table["label"] = numbers[:, 6] + numbers[:, 7] + random.normal(size=len(table)) > 0
    split, rows = Split.of(table, 100_000, 0), []
    leaky = pd.concat([noisy(split, 0.1).head(5_000), split.fresh.head(95_000)])
    for label, command, release in (
        ("a pass", "gate", split.fresh),
        ("5% near copies", "gate", leaky),
        ("", "audit", split.fresh),
    ):
        with cold_home() as home:
            real, synthetic, holdout = paths = [home / f"{part}.parquet" for part in range(3)]
            for own, path in zip((split.real, release, split.holdout), paths, strict=True):
                own.to_parquet(path, index=False)
            own = ["--holdout", holdout] if command == "gate" else []
            cost = measure(*DSDIFF, command, real, synthetic, *own, "--target", "label", "--no-mlflow", exits=(0, 3))
            rows.append([command, label, cost.output.split()[0], f"{cost.seconds:.0f}", f"{cost.megabytes:.0f}"])
            print(cost.output)
    print_table(["Command", "Release", "Verdict", "Seconds", "MB"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["fresh", "leaks", "faults", "intended", "groups", "related", "peers", "scale"])
    parser.add_argument("--rows", type=int, default=2_000)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(4))
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--peer", metavar="PYTHON", help="of an environment with sdmetrics, anonymeter and pyarrow")
    arguments = parser.parse_args()
    with cold_home():
        if outcomes := globals()[arguments.part](arguments):
            tally(outcomes)
