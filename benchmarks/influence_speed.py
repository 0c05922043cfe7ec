"""The exact mean against `shap` tree by tree, and the cost of whole audits.

python -m benchmarks.influence_speed [mean] [audits]
"""

import json
import os
import sys
import time

import numpy as np

from benchmarks.common import DSDIFF, cold_home, data_table, measure, print_table
from benchmarks.influence_cases import Case, heloc
from dsdiff_ops.products.importances.leaf_shap import leaf_shap
from dsdiff_ops.products.importances.rashomon import rashomon_set
from tests.oracles import listed_trees, shap_of_tree

FEWEST_TREES = 5_000
BACKGROUND_ROWS = 100  # shap's own default


def exact_mean() -> None:
    """Both ways explain the same 400 HELOC rows with every tree of one set."""
    context = heloc().context(settings={"importances": {"model": "cart", "explainer": "leaves", "thresholds": 16}})
    examples = context.steps["importances"].fitted(context).sides["current"].examples
    rows, background = examples.answers[:400], examples.answers[-BACKGROUND_ROWS:]
    for bound in np.arange(0.01, 0.05, 0.001):
        found = rashomon_set(examples.answers, examples.labels, regularisation=0.005, bound=bound, depth=3)
        if found.trees >= FEWEST_TREES:
            break
    trees = listed_trees(found)
    shap_of_tree(trees[-1], rows, background)  # its import is not part of the race

    started = time.process_time()
    exact = leaf_shap(found.leaves(), rows, background, np.ones(len(background)))
    ours = time.process_time() - started
    expected = sum(shap_of_tree(tree, rows, background) for tree in trees) / len(trees)
    theirs = time.process_time() - started - ours
    print_table(
        ["trees", "through leaves, CPU s", "shap, CPU s", "ratio", "largest difference"],
        [[found.trees, f"{ours:.3f}", f"{theirs:.1f}", f"{theirs / ours:,.0f}", f"{abs(exact - expected).max():.1e}"]],
    )


def _audit(label: str, case: Case, home: object) -> list[object]:
    """One `dsdiff audit` of the engine and all that it wants, in a process of its own."""
    files = [f"{home}/{side}.parquet" for side in ("reference", "current")]
    for table, path in zip((case.reference, case.current), files, strict=True):
        table.to_parquet(path, index=False)
    parts = [f"{home}/products/{name}" for name in ("side_importances", "resampled_importances")]

    def fitted() -> np.ndarray:
        return np.array([len(os.listdir(part)) if os.path.exists(part) else 0 for part in parts])

    before, used = fitted(), sum(os.times()[2:4])
    options = ["--target", case.target, "--engines", "influence", "--name", "daily", "--json", "--no-mlflow"]
    cost = measure(*DSDIFF, "audit", *files, *options)
    assert json.loads(cost.output)["engines"]["influence"]["status"] == "ok"
    processor = sum(os.times()[2:4]) - used
    return [label, f"{cost.seconds:.0f}", f"{processor:.0f}", f"{cost.megabytes:.0f}", *(fitted() - before)]


def audits() -> None:
    first = heloc()
    second = Case(first.reference, first.current.sample(frac=0.98, random_state=0), first.target)
    adult = Case(data_table("adult/adult_train.csv.gz"), data_table("adult/adult_test.csv.gz"), "income")
    with cold_home() as home:
        lines = [_audit("HELOC", first, home), _audit("HELOC, the monitor's second audit", second, home)]
        lines.append(_audit("Adult, 48,842 rows", adult, home))
    print_table(["audit", "wall s", "CPU s", "MB", "sides fitted", "sets of resamples fitted"], lines)


if __name__ == "__main__":
    with cold_home():
        for part in sys.argv[1:] or ("mean", "audits"):
            {"mean": exact_mean, "audits": audits}[part]()
