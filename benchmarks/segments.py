"""Error rates of the segments engine on planted changes, beside Evidently on the same pairs.

Usage: python -m benchmarks.segments [PART ...] [--seeds N] [--rows N]
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

import dsdiff_ops
from benchmarks.common import cold_home, data_table, print_table
from benchmarks.peers import evidently
from benchmarks.planting import CHANGES, TABLES, Pair, period_pair

SINGLE = [kind for kind in CHANGES if kind != "3% segment halved"]
FAULTS = ["8% missing", "8% times 100", "new category"]


@dataclass(frozen=True)
class Trial:
    found: bool
    named: bool | None
    findings: int
    evidently_dataset: bool
    evidently_any: bool


def trial(pair: Pair, *, top: int | None = None, every_engine: bool = False, time: str | None = None) -> Trial:
    report = dsdiff_ops.audit(
        pair.reference, pair.current, pair.target, None if every_engine else ["segments"], time=time
    )
    if failed := [state.reason for state in report.engines.values() if state.status == "failed"]:
        raise SystemExit(failed)
    named = all(pair.is_named(planted, report, top) for planted in pair.planted) if pair.planted else None
    peer = evidently(*(side[list(report.compared)] for side in (pair.reference, pair.current)))
    return Trial(report.verdict == "drift", named, len(report.deciding), *peer)


def planted(pair: Pair, kinds: list[str]) -> bool:
    try:
        for kind in kinds:
            pair.plant(kind)
    except LookupError:  # this table has no column or segment of that kind
        return False
    return True


def halves(options: argparse.Namespace, offset: int, per_seed: int = 1) -> Iterator[tuple[int, Pair]]:
    for load, target, unused in TABLES.values():
        table = load()
        for seed in range(options.seeds * per_seed):
            yield seed, Pair.halves(table, target, unused, 10_000 + 1_000 * offset + seed, options.rows)


def false_alarms(options: argparse.Namespace) -> Iterator[tuple[str, Trial]]:
    for seed, pair in halves(options, 0, per_seed=10):
        rows = [100, 300, 1000, None][seed % 4]
        pair.current = pair.current[:rows]
        # No other engine can touch the verdict, so two pairs of each table are enough to show it.
        yield f"random halves, {rows or 'all'} current rows", trial(pair, every_engine=seed in (0, 7))


def one_change(options: argparse.Namespace) -> Iterator[tuple[str, Trial]]:
    for offset, kind in enumerate(SINGLE, 1):
        yield from ((kind, trial(pair)) for _, pair in halves(options, offset) if planted(pair, [kind]))


def three_changes(options: argparse.Namespace) -> Iterator[tuple[str, Trial]]:
    kinds = [kind for kind in SINGLE if "copies" not in kind]
    for _, pair in halves(options, 20, per_seed=2):
        if planted(pair, [kinds[place] for place in sorted(pair.random.choice(len(kinds), 3, replace=False))]):
            yield "three changes at once", trial(pair, top=5)


def small_segment(options: argparse.Namespace) -> Iterator[tuple[str, Trial]]:
    for _, pair in halves(argparse.Namespace(seeds=options.seeds, rows=30_000), 30, per_seed=3):
        if len(pair.reference) == 15_000 and planted(pair, ["3% segment halved"]):
            yield "3% of 30,000 rows halved", trial(pair)


def periods(options: argparse.Namespace) -> Iterator[tuple[str, Trial]]:
    subtler = [kind for kind in SINGLE if kind not in FAULTS]
    for name in ("bike_sharing", "elec2"):
        for seed in range(3 * options.seeds):
            for case, kinds in {"no change": [], "a fault": FAULTS, "another change": subtler}.items():
                pair, time = period_pair(name, days=(7, 14, 30)[seed % 3], seed=10_000 + seed)
                if planted(pair, [kinds[seed // 3 % len(kinds)]] if kinds else []):
                    yield f"{name} with `time`, {case}", trial(pair, time=time)


def real_shifts() -> None:
    bikes, heloc = data_table("bike_sharing/hour.csv"), data_table("heloc/heloc_dataset_v1.csv")
    cases = {
        "bike_sharing, 2011 against 2012": (bikes, bikes.yr == 1, "cnt", ["yr", "dteday", "instant"]),
        "HELOC split at 70": (heloc, heloc.ExternalRiskEstimate > 70, "RiskPerformance", ["ExternalRiskEstimate"]),
    }
    rows = []
    for name, (table, later, target, give_aways) in cases.items():
        report = dsdiff_ops.audit(table[~later], table[later], target, ["segments"], ignore=give_aways)
        explained = sum(finding.detail.get("explains", 0) for finding in report.deciding[:5])
        aucs = [f"{report.metrics[f'segments/{key}']:.2f}" for key in ("auc", "auc_left")]
        rows.append([name, len(report.deciding), f"{explained:.0%}", *aucs])
    print_table(["Case", "Findings", "Explained by the top five", "AUC before", "AUC after"], rows)


PARTS: dict[str, Callable[[argparse.Namespace], Iterator[tuple[str, Trial]]]] = {
    "halves": false_alarms,
    "one": one_change,
    "three": three_changes,
    "small": small_segment,
    "time": periods,
}


def summary(case: str, trials: list[Trial]) -> list[object]:
    def count(field: str) -> object:
        flags = [getattr(one, field) for one in trials]
        return "" if None in flags else sum(flags)

    findings = f"{np.median([one.findings for one in trials]):g}"
    return [
        case,
        len(trials),
        count("found"),
        count("named"),
        findings,
        count("evidently_dataset"),
        count("evidently_any"),
    ]


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=[*PARTS, "real"])
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--rows", type=int, help="cut every table to this many rows")
    options = parser.parse_args()
    for part in options.parts:
        with cold_home():
            if part == "real":
                real_shifts()
                continue
            cases = defaultdict(list)
            for case, outcome in PARTS[part](options):
                cases[case].append(outcome)
        header = ["Case", "Pairs", "Drift", "Named", "Median findings", "Evidently: dataset", "Evidently: any column"]
        print_table(header, [summary(case, trials) for case, trials in cases.items()])


if __name__ == "__main__":
    main()
