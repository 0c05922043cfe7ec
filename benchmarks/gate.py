"""The gate on real tables: planted faults, two generators, and a large pair. See docs/gate.md."""

import argparse
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.common import DSDIFF, cold_home, measure, print_table
from benchmarks.generators import FAULTS, gaussian_copula, sequential_trees
from benchmarks.planting import TABLES, Pair
from dsdiff_ops import Report, gate
from dsdiff_ops.model import matches

CHECKS_ALONE = ["fidelity"]


def draws(options: argparse.Namespace) -> Iterator[tuple[str, Pair, pd.DataFrame | None]]:
    """Real rows, fresh rows and, for every other seed, a holdout."""
    for name in options.tables:
        load, target, unused = TABLES[name]
        table = load().drop(columns=unused)
        for seed in range(options.seeds):
            holdout = table.sample(min(options.rows, len(table) // 3), random_state=seed)
            pair = Pair.halves(table.drop(holdout.index), target, [], seed, 2 * len(holdout))
            yield name, pair, None if seed % 2 else holdout


def kinds(report: Report) -> str:
    return ", ".join(dict.fromkeys(finding.kind for finding in report.deciding))


def faults(options: argparse.Namespace) -> None:
    right, tried = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for name, pair, holdout in draws(options):
        for fault in options.faults:
            kind, make = FAULTS[fault]
            report = gate(pair.reference, make(pair), holdout, pair.target, engines=CHECKS_ALONE)
            is_right = kind in kinds(report) if kind else report.verdict == "pass"
            tried[fault, name] += 1
            right[fault, name] += is_right
            if not is_right:
                print(f"Missed: {fault} on {name}, holdout {holdout is not None}. {report.summary}", flush=True)
    rows = [
        [fault, *(f"{right[fault, name]}/{tried[fault, name]}" for name in options.tables)] for fault in options.faults
    ]
    print_table(["Synthetic set", *options.tables], rows)


def generators(options: argparse.Namespace) -> None:
    rows = []
    for name, pair, holdout in draws(options):
        for generate in (gaussian_copula, sequential_trees):
            pool = generate(pair.reference, 3 * len(pair.current), pair.random)
            report = gate(pair.reference, pool.head(len(pair.current)), holdout, pair.target, engines=CHECKS_ALONE)
            remedied = "–"
            if rejected := [one for one in report.deciding if one.detail["remedy"].startswith("Reject") and one.where]:
                kept = pool[~matches(pool, rejected[0].where)].head(len(pair.current))
                again = gate(pair.reference, kept, holdout, pair.target, engines=CHECKS_ALONE)
                remedied = "stays" if rejected[0].where in [one.where for one in again.deciding] else "cleared"
            figures = [report.verdict, len(report.deciding), f"{report.metrics['fidelity/auc']:.2f}"]
            rows.append([name, generate.__name__, *figures, kinds(report), remedied])
    print_table(["Table", "Generator", "Verdict", "Failures", "AUC", "Kinds", "After one remedy"], rows)


def scale(options: argparse.Namespace) -> None:
    """100,000 rows a side by 20 columns, with every default engine, against an audit of the same files."""
    random = np.random.default_rng(0)
    numbers = random.normal(size=(300_000, 6)) @ random.normal(size=(6, 19)) + random.normal(size=(300_000, 19))
    table = pd.DataFrame(numbers.round(3)).add_prefix("c")
    table = table.assign(**{name: (table[name] // 2).astype(str) for name in table.columns[:5]})
    table["label"] = numbers[:, 6] + numbers[:, 7] + random.normal(size=len(table)) > 0
    rows = []
    for command in ("gate", "audit"):
        with cold_home() as home:
            real, synthetic, holdout = paths = [home / f"{part}.parquet" for part in range(3)]
            for part, path in enumerate(paths):
                table.iloc[part::3].reset_index(drop=True).to_parquet(path)
            own = ["--holdout", holdout] if command == "gate" else []
            cost = measure(*DSDIFF, command, real, synthetic, *own, "--target", "label", "--no-mlflow")
            rows.append([command, f"{cost.seconds:.0f}", f"{cost.megabytes:.0f}"])
    print_table(["Command", "Seconds", "MB"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["faults", "generators", "scale"])
    parser.add_argument("--rows", type=int, default=800)
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--tables", nargs="+", default=list(TABLES))
    parser.add_argument("--faults", nargs="+", default=list(FAULTS))
    arguments = parser.parse_args()
    with cold_home():
        globals()[arguments.part](arguments)
