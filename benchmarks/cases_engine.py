"""The `cases` engine on real tables: python -m benchmarks.cases_engine [REPEATS]

Each table is cut into random halves. They are audited as they are, and with a random segment made commoner in the
current half. The baseline takes any current row as a prototype, and any reference row as its counter-factual.
"""

import sys
import time
from collections import Counter

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

from benchmarks.common import cold_home, data_table, print_table
from dsdiff_ops import audit
from dsdiff_ops.model import Condition, Report, matches

TABLES = {
    "adult": ("adult/adult_test.csv.gz", []),
    "heloc": ("heloc/heloc_dataset_v1.csv", []),
    "bikes": ("bike_sharing/hour.csv", ["instant", "dteday"]),
    "german_credit": ("german_credit/german_credit.csv", []),
}
MOST_SECONDS, LEAST_INSIDE = 15, 0.8


def random_condition(values: pd.Series, random: np.random.Generator) -> Condition:
    if values.dtype == object:
        return Condition(column=values.name, op="in", value=[random.choice(values)])
    cut = values.quantile(random.uniform(0.2, 0.8), interpolation="nearest")
    return Condition(column=values.name, op=str(random.choice(["<=", ">"])), value=cut)


def planted(frame: pd.DataFrame, random: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame, list[Condition]]:
    """Four in five rows of a two-column segment go to the current half, and no row is used twice."""
    while True:
        rule = [random_condition(frame[name], random) for name in random.choice(frame.columns, 2, replace=False)]
        inside = np.asarray(matches(frame, rule))
        each_matters = all(np.mean(matches(frame, [test])) > 1.5 * inside.mean() for test in rule)
        if each_matters and max(0.03, 120 / len(frame)) <= inside.mean() <= 0.2:
            is_current = random.random(len(frame)) < np.where(inside, 0.8, 0.5)
            return frame[~is_current], frame[is_current], rule


def cases(reference: pd.DataFrame, current: pd.DataFrame, target: str | None = None) -> Report:
    with cold_home():
        report = audit(reference, current, target=target, engines=["cases"])
    if report.engines["cases"].status != "ok":
        raise SystemExit(report.engines["cases"].reason)
    return report


def one_trial(frame: pd.DataFrame, random: np.random.Generator) -> Counter[str]:
    half = random.random(len(frame)) < 0.5
    tally = Counter({"false alarms": bool(cases(frame[half], frame[~half]).findings)})
    reference, current, rule = planted(frame, random)
    columns, inside = [test.column for test in rule], np.asarray(matches(current, rule))
    new = [found for found in cases(reference, current).findings if found.detail.get("side") == "current"]
    tally.update({"found": bool(new), "prototypes": len(new), "baseline": inside.mean() * len(new)})
    for found in new:
        prototype, opposite = current.iloc[found.rows["current"][0]], reference.iloc[found.rows["reference"][:1]]
        tally["inside"] += inside[found.rows["current"][0]]
        tally["differs"] += (opposite.iloc[0][columns] != prototype[columns]).any()
        tally["outside"] += not np.any(matches(opposite, rule))
        tally["named"] += bool(set(found.columns) & set(columns))
    return tally


def time_on_adult() -> float:
    adult = data_table("adult/adult_train.csv.gz")
    men, women = (adult[adult["sex"] == sex].drop(columns="sex") for sex in ("Male", "Female"))
    pairs = {"train against test": (adult, data_table("adult/adult_test.csv.gz")), "men against women": (men, women)}
    started = time.process_time()
    RandomForestClassifier(random_state=0).fit(pd.get_dummies(adult.drop(columns="sex")), adult["sex"])
    baseline, rows = time.process_time() - started, []
    for name, pair in pairs.items():
        started = time.process_time()
        seconds = cases(*pair, target="income").engines["cases"].seconds
        cpu = time.process_time() - started
        rows.append([name, seconds, f"{cpu:.1f}", f"{cpu / baseline:.1f}"])
    print_table(["Adult, with a target", "engine, wall s", "whole audit, CPU s", "against one default forest"], rows)
    return max(row[1] for row in rows)


def main(repeats: int = 10) -> None:
    seconds, tallies = time_on_adult(), {}
    for name, (file, dropped) in TABLES.items():
        frame = data_table(file).drop(columns=dropped)
        tallies[name] = sum((one_trial(frame, np.random.default_rng(seed)) for seed in range(repeats)), Counter())
    tallies["all"] = total = sum(tallies.values(), Counter())
    keys = ["false alarms", "found", "prototypes", "inside", "baseline", "differs", "outside", "named"]
    print(f"\n{repeats} calm and {repeats} planted audits per table\n")
    print_table(["table", *keys], [[name, *(round(tally[key]) for key in keys)] for name, tally in tallies.items()])
    if seconds >= MOST_SECONDS or total["inside"] < LEAST_INSIDE * max(total["prototypes"], 1):
        raise SystemExit(f"Over {MOST_SECONDS} s on Adult, or under {LEAST_INSIDE:.0%} of prototypes inside.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
