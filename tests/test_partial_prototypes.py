"""Which columns show a prototype."""

import re

import numpy as np
import pandas as pd
import pytest

from dsdiff_ops import audit
from dsdiff_ops.products.importances import product as importances


def shops(seed, rows=600):
    """Two groups. `tight_a` hardly varies in the first and `tight_b` in the second; `driver` sets the label."""
    random = np.random.default_rng(seed)
    second = random.random(rows) < 0.3
    table = pd.DataFrame(
        {
            "tight_a": random.normal(8 * second, np.where(second, 1.5, 0.01)),
            "tight_b": random.normal(8 * second, np.where(second, 0.01, 1.5)),
            "size": random.normal(8 * second, 1.5),
            "driver": random.normal(size=rows),
            "kind": random.choice(list("abc"), rows),
            "constant": 1,
        }
    )
    return table.assign(label=table["driver"] + random.normal(0, 0.3, rows) > 0)


def run(target=None, tables=None, **partial):
    settings = {"prototypes": {"count": 2}, "neighbourhoods": {"partial": partial}}
    reference, current = tables or (shops(1), shops(2))
    ignore = [] if target else ["label"]
    return audit(reference, current, target=target, ignore=ignore, engines=["neighbourhoods"], settings=settings)


def table_of(report):
    return next(shape for shape in report.evidence["neighbourhoods"] if "by its best columns" in shape.title)


def columns_of(report):
    return [re.findall(r"(?:^|, | and )(\w+) ", row[1]) for row in table_of(report).rows]


def test_without_labels_each_prototype_gets_its_own_steadiest_column():
    report = run(features=1)
    assert columns_of(report) == [["tight_a"], ["tight_b"]]
    assert float(table_of(report).rows[1][1].split()[-1]) == pytest.approx(8, abs=0.2)


@pytest.mark.parametrize(("source", "words"), [("quick", "CART"), ("full", "Rashomon")])
def test_the_weights_trade_steadiness_for_importance(source, words):
    if source == "full" and importances.treefarms_library() is None:
        pytest.skip("TreeFARMS is not installed")
    report = run("label", features=1, c2=10, importances=source)
    assert columns_of(report) == [["driver"], ["driver"]] and words in table_of(report).caption
    assert columns_of(run("label", features=1, c1=0, c2=0)) == [["tight_a"], ["tight_b"]]


def test_a_column_of_many_rare_categories_is_not_steady():
    tables = [
        shops(seed).assign(city=[f"c{at}" for at in np.random.default_rng(seed + 9).integers(0, 200, 600)])
        for seed in (1, 2)
    ]
    assert not any("city" in names for names in columns_of(run(tables=tables, features=3)))


def test_delta_widens_the_rows_that_are_shown():
    def spread(delta):
        low, high = re.search(
            r"driver about (\S+) to ([\d.-]+)", table_of(run(features=5, delta=delta)).rows[0][1]
        ).groups()
        return float(high) - float(low)

    assert spread(0.05) < spread(1) / 2


def test_all_columns_are_wholly_faithful_and_one_is_not():
    every, one = run(features=9).metrics, run(features=1).metrics
    for key in ("triplet_accuracy", "permutation_accuracy", "triplet_accuracy_random", "permutation_accuracy_random"):
        assert every[f"neighbourhoods/{key}"] == 1
        assert one[f"neighbourhoods/{key}"] < 0.8


def test_trouble_with_importances_costs_only_a_note(monkeypatch):
    few = run("label", (shops(1), shops(2, rows=40)))
    assert any("by their values alone, as it needs 100 labelled rows" in note for note in few.notes)
    monkeypatch.setattr(importances, "fit_importances", lambda *given: 1 / 0)
    broken = run("label", features=1)
    assert broken.engines["neighbourhoods"].status == "ok" and columns_of(broken) == [["tight_a"], ["tight_b"]]
    assert any("ZeroDivisionError" in note for note in broken.notes)
