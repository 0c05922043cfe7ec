"""The `performance` engine against its targets, and against NannyML.

python -m benchmarks.performance estimates|ordinary|broken|causes|speed [TABLE ...]
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import OUT, PROJECT, cold_home, print_table
from benchmarks.performance_data import NAMES, Case, case
from dsdiff_ops import Report, audit, backtest

_PEER = ["nannyml==0.13.1", "pandas<3", "numpy<2", "scikit-learn<1.8", "pyarrow<21", "statsmodels"]
_OF_THE_MODEL = ("performance", "prediction")


def nannyml(one: Case, reference: pd.DataFrame, windows: list[pd.DataFrame]) -> dict:
    if not (python := OUT / "nannyml" / "bin" / "python").exists():
        subprocess.run([sys.executable, "-m", "venv", python.parent.parent], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *_PEER], check=True)
    labels = reference[one.target] if one.is_amount else (reference[one.target] == one.model.classes_[1]).astype(int)
    kept = [*one.features, "score"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        reference[kept].assign(label=labels).reset_index(drop=True).to_parquet(folder / "reference.parquet")
        pd.concat([rows[kept].assign(window=at) for at, rows in enumerate(windows)]).to_parquet(
            folder / "windows.parquet"
        )
        (folder / "job.json").write_text(json.dumps({"metric": one.metric, "features": one.features}))
        subprocess.run(
            [python, PROJECT / "benchmarks" / "nannyml_peer.py", folder], check=True, stdout=subprocess.DEVNULL
        )
        return json.loads((folder / "result.json").read_text())


def judged(one: Case, reference: pd.DataFrame, current: pd.DataFrame, engine: str = "segments") -> Report:
    report = audit(reference, current, one.target, [engine], prediction="score")
    if report.error:
        raise SystemExit(report.error)
    return report


def slices(one: Case, rows: pd.DataFrame, count: int) -> list[pd.DataFrame]:
    """Of 3% to 15% of the rows, with enough of each class for the metric to mean something."""
    found = {
        (name, inside.sum()): rows[inside] for name, inside in islice(one.segments(rows, 0.03, 0.15, 0), 6 * count)
    }
    fit = (part for part in found.values() if one.is_amount or (part[one.target].value_counts() >= 10).sum() == 2)
    return [*islice(fit, count)]


def estimates(names: list[str]) -> None:
    rows = []
    for name in names:
        one = case(name)
        reference, others = one.mixed()
        sets = {
            "later windows": (one.reference, one.windows(30)),
            "narrow slices": (reference, slices(one, others, 40)),
        }
        for kind, (reference, windows) in sets.items():
            truth = np.array([one.truth(rows) for rows in windows])
            reports = (judged(one, reference, rows.drop(columns=one.target), "performance") for rows in windows)
            keys = [f"performance/{one.metric}/estimated{end}" for end in ("", "_low", "_high")]
            ours, low, high = np.array([[report.metrics[key] for key in keys] for report in reports]).T
            theirs = np.array(nannyml(one, reference, windows)["estimates"])
            errors = [np.abs(own - truth) for own in (ours, theirs, one.truth(reference))]
            noise = np.std(errors[0] - errors[1], ddof=1) / np.sqrt(len(truth)) / errors[1].mean()
            ratio = f"{errors[0].mean() / errors[1].mean():.2f} ± {noise:.2f}"
            covered = f"{np.mean((low <= truth) & (truth <= high)):.0%}"
            rows.append(
                [name, one.metric, f"{len(truth)} {kind}", *(f"{own.mean():.3g}" for own in errors), ratio, covered]
            )
    print_table(["Table", "Metric", "On", "Ours", "NannyML", "No change", "Ratio", "Covered"], rows)


def ordinary(names: list[str]) -> None:
    """A dated table is replayed in order. Alerts about its data, such as real outages, are not the model's."""
    rows = []
    for name in names:
        one = case(name)
        if one.time is None:
            reports = [judged(one, one.reference, window) for window in one.windows(40)]
            alerts = [[f.text for f in report.deciding if f.kind in _OF_THE_MODEL] for report in reports]
        else:
            since = one.later[one.time].iloc[0]
            replay = backtest(
                one.rows, one.time, f"1{one.window.lower()}", since=since, target=one.target, prediction="score"
            )
            alerts = [
                [f"{w.label} {f.text}" for f in w.findings if f.kind in _OF_THE_MODEL and f.id in w.events]
                for w in replay.windows
                if w.is_judged
            ]
        print(*(text for texts in alerts for text in texts), sep="\n", file=sys.stderr)
        rows.append([name, len(alerts), sum(map(bool, alerts))])
    print_table(["Table", "Windows", "Alerts on the model"], rows)


def _breaks(one: Case, window: pd.DataFrame, seed: int) -> Iterator[tuple[str, str | None, pd.DataFrame]]:
    random, scores = np.random.default_rng(seed), window["score"].to_numpy()
    inverted = scores.min() + np.quantile(scores, 0.99) - scores if one.is_amount else 1 - scores
    wrong = {"shuffled": random.permutation(scores), "inverted": inverted, "stuck": np.full(len(scores), scores.mean())}
    yield from ((how, None, window.assign(score=own)) for how, own in wrong.items())
    column, inside = next(one.segments(window, 0.08, 0.13, seed))
    for how in ("shuffled", "inverted"):
        yield f"{how} in a segment", column, window.assign(score=np.where(inside, wrong[how], scores))


def broken(names: list[str]) -> None:
    counts: dict[str, dict[str, list[int]]] = {}
    for name in names:
        one = case(name)
        for seed, window in enumerate(one.windows(10)):
            for how, column, current in _breaks(one, window, seed):
                found = [f for f in judged(one, one.past_of(window), current).deciding if f.kind in _OF_THE_MODEL]
                is_named = column is None or any(column == test.column for f in found for test in f.where)
                own = counts.setdefault(name, {}).setdefault(how, [0, 0, 0])
                own[:] = own[0] + 1, own[1] + bool(found), own[2] + bool(found and is_named)
                if not (found and is_named):
                    print(name, seed, how, column, [f.text for f in found], file=sys.stderr)
    cell = lambda how, tried, alerted, named: f"{alerted}/{tried}" + f", {named} named" * ("segment" in how)  # noqa: E731
    rows = [[name, *(cell(how, *own) for how, own in ways.items())] for name, ways in counts.items()]
    print_table(["Table", *counts[names[0]]], rows)


def _strongest(one: Case, rows: pd.DataFrame) -> list[str]:
    """The numeric features whose loss hurts most."""
    random, before = np.random.default_rng(0), one.truth(rows)
    numbers = [name for name in one.features if rows[name].dtype != object and rows[name].nunique() > 10]
    harm = {
        name: abs(one.truth(one.scored(rows.assign(**{name: random.permutation(rows[name])}))) - before)
        for name in numbers
    }
    return sorted(harm, key=harm.__getitem__, reverse=True)[:2]


def _planted(one: Case, pool: pd.DataFrame, seed: int) -> Iterator[tuple[str, tuple[str, ...], pd.DataFrame]]:
    """Each with the cause and the advice that are right."""
    random, size = np.random.default_rng(seed), min(len(pool) // 3, 8_000)
    window, ranks = pool.sample(size, random_state=seed), pool["score"].rank(pct=True)
    middle = 0.5 if one.is_amount else np.mean(pool[one.target] != one.model.classes_[1])
    hardness = ranks**4 if one.is_amount else np.exp(-(((ranks - middle) / 0.15) ** 2))
    yield "harder mix", ("mix", "nothing"), pool.sample(size * 2 // 3, weights=hardness + 0.03, random_state=seed)

    _, inside = next(one.segments(window, 0.2, 0.4, seed))
    labels, order = window[one.target], window["score"].rank(method="first", ascending=False)
    turned = window.sort_values("score")[one.target].to_numpy()[order.astype(int) - 1]  # of the opposite score
    yield "changed labels", ("labels", "retrain"), window.assign(**{one.target: labels.where(~inside, turned)})

    cells = window[name := _strongest(one, window)[seed % 2]]
    faults = [cells * 100, cells.mask(random.random(size) < 0.7), cells * 0 + cells.min(), cells + 3 * cells.std()]
    current = one.scored(window.assign(**{name: faults[seed // 2 % 4]}))
    if abs(one.truth(current) - one.truth(window)) >= (0.025 * one.truth(window) if one.is_amount else 0.005):
        yield "broken feature", ("inputs", "fix_data"), current


def causes(names: list[str]) -> None:
    """A fault that does the model no harm is left out. Where the harm is no finding, only the advice counts."""
    rows = []
    for name in names:
        one, right = case(name), {}
        reference, pool = one.mixed()
        for seed in range(8):
            for kind, wanted, current in _planted(one, pool, seed):
                health = (report := judged(one, reference, current)).model
                said = health.cause or wanted[0], health.advice and health.advice.action
                right.setdefault(kind, []).append(said == wanted)
                if said != wanted:
                    print(name, seed, kind, said, report.summary, file=sys.stderr)
        rows.append([name, *(f"{sum(own)}/{len(own)}" for own in right.values())])
    print_table(["Table", *right], rows)


def speed(_: list[str]) -> None:
    one = case("adult")
    reference, current = (
        one.rows.sample(1_000_000, replace=True, random_state=seed).reset_index(drop=True) for seed in (0, 1)
    )
    rows = []
    for label, window in {"with labels": current, "without": current.drop(columns=one.target)}.items():
        seconds = []
        for keys in ({"ignore": ["score"]}, {"prediction": "score"}) * 2:
            with cold_home():
                started = time.perf_counter()
                report = audit(reference, window, one.target, ["segments"], **keys)
                seconds.append(time.perf_counter() - started)
        plain, ours = min(seconds[::2]), min(seconds[1::2])
        theirs = nannyml(one, reference, [current])["seconds"]
        rows.append(
            [label, f"{plain:.1f}", f"{ours - plain:.1f}", report.engines["performance"].seconds, f"{theirs:.1f}"]
        )
    print_table(
        ["1,000,000 rows a side", "Audit, s", "The model adds", "Of that, its engine", "CBPE, fit and estimate"], rows
    )


if __name__ == "__main__":
    with cold_home():
        parts = {one.__name__: one for one in (estimates, ordinary, broken, causes, speed)}
        parts[sys.argv[1]](sys.argv[2:] or [*NAMES])
