"""What cases cost beside the bare forest: python -m benchmarks.forest_cases_scale

100,000 rows by 20 columns are fitted, and 1,000 queries get a prototype, a counter-factual and a semi-factual.
The noisy table grows millions of tiny leaves. The easy one grows a few huge ones, whose proximities are nearly dense.
"""

import json
import sys
import time

import numpy as np
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score

from benchmarks.common import measure, print_table
from dsdiff_ops import ForestCases

ROWS, QUERIES, COLUMNS = 100_000, 1_000, 20
MOST_SECONDS, MOST_MEGABYTES = 120, 4_096


def table(name: str) -> tuple[np.ndarray, np.ndarray]:
    if name == "noisy":
        return make_classification(ROWS + QUERIES, COLUMNS, n_informative=10, flip_y=0.1, random_state=0)
    X = np.random.default_rng(0).normal(size=(ROWS + QUERIES, COLUMNS))
    return X, (X[:, 0] > 0).astype(int)


def work(name: str, model: str) -> None:
    X, y = table(name)
    if model == "forest":
        fitted = RandomForestClassifier(oob_score=True, n_jobs=-1, random_state=0).fit(X[:ROWS], y[:ROWS])
    else:
        fitted = ForestCases(random_state=0).fit(X[:ROWS], y[:ROWS])
        fitted.counterfactuals(X[ROWS:])
        fitted.semifactuals(X[ROWS:])
    f1 = f1_score(y[ROWS:], fitted.predict(X[ROWS:]), average="weighted")
    print(json.dumps({"f1": f1, "cpu": time.process_time()}))


def main() -> None:
    rows, within = [], True
    for name in ("noisy", "easy"):
        costs = {model: measure(sys.executable, "-m", __spec__.name, name, model) for model in ("forest", "cases")}
        figures = {model: json.loads(cost.output) for model, cost in costs.items()}
        for model, cost in costs.items():
            cpu, f1 = figures[model]["cpu"], figures[model]["f1"]
            ratio = cpu / figures["forest"]["cpu"]
            rows.append([name, model, *map(round, (cost.seconds, cpu, cost.megabytes)), f"{ratio:.2f}", f"{f1:.3f}"])
        within &= costs["cases"].seconds < MOST_SECONDS and costs["cases"].megabytes < MOST_MEGABYTES
    print_table(["table", "model", "wall s", "CPU s", "peak MB", "CPU against the forest", "F1"], rows)
    if not within:
        raise SystemExit(f"Over {MOST_SECONDS} s or {MOST_MEGABYTES:,} MB.")


if __name__ == "__main__":
    work(*sys.argv[1:]) if sys.argv[1:] else main()
