"""What keeps an audit cheap gives the same results as the long way. Times are in benchmarks/."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_auc_score

from demo.data import orders
from dsdiff_ops import audit
from dsdiff_ops.config import make_monitor
from dsdiff_ops.runner import Run, finish
from dsdiff_ops.runner.order import StepGraph
from dsdiff_ops.sources.types import TEXT, for_hashing
from dsdiff_ops.stats.ranks import ks_distance, mid_ranks, weighted_auc
from dsdiff_ops.stats.two_sample import share_rose_p_value
from tests.helpers import drifted_pair, without_timings

TIED = st.lists(st.integers(-5, 5), min_size=2, max_size=40).map(np.array)
ROWS = st.integers(1, 30) | st.integers(1, 10**6)


@given(TIED, TIED)
def test_figures_of_order_equal_scipys_and_scikit_learns(a, b):
    pooled, marked = np.concatenate([a, b]), np.repeat([False, True], [len(a), len(b)])
    weights = np.random.default_rng(0).random(len(pooled))
    assert mid_ranks(pooled).tolist() == stats.rankdata(pooled).tolist()
    assert ks_distance(a, b) == pytest.approx(stats.ks_2samp(a, b, method="asymp").statistic)
    assert weighted_auc(marked, pooled, weights) == pytest.approx(roc_auc_score(marked, pooled, sample_weight=weights))


@given(ROWS, ROWS, st.floats(0, 1), st.floats(-30, 30))
def test_fishers_test_equals_scipys_far_into_the_tail(rows_a, rows_b, share, deviations):
    count_a = round(share * rows_a)
    count_b = int(np.clip(share * rows_b + deviations * np.sqrt(share * rows_b + 1), 0, rows_b))
    expected = stats.hypergeom.sf(count_b - 1, rows_a + rows_b, count_a + count_b, rows_b)
    assert share_rose_p_value(count_a, rows_a, count_b, rows_b) == pytest.approx(expected, rel=1e-6, abs=1e-280)


@pytest.mark.slow
def test_a_verdict_loads_no_library_that_it_does_not_use_and_leaves_lightgbm_whole(tmp_path):
    sides = [tmp_path / f"{name}.parquet" for name in "ab"]
    for path, frame in zip(sides, drifted_pair(), strict=True):
        frame.to_parquet(path)
    script = """if True:
        import json, sys, dsdiff_ops
        report = dsdiff_ops.audit(*sys.argv[1:], target="returned", engines=["segments"])
        loaded = sorted({"sklearn", "scipy.stats", "matplotlib", "mlflow", "dask", "torch"} & {*sys.modules})
        import lightgbm
        lightgbm.LGBMClassifier(verbosity=-1).fit([[0], [1]], [0, 1])
        print(json.dumps([loaded, report.metrics]))
    """
    done = subprocess.run([sys.executable, "-c", script, *sides], capture_output=True, text=True, check=True)
    assert json.loads(done.stdout) == [[], audit(*sides, target="returned", engines=["segments"]).metrics]


@pytest.mark.parametrize("rows", [600, 3_000])
def test_column_tests_are_those_of_evidentlys_own_report(rows):
    from evidently import Report
    from evidently.metrics import ValueDrift

    names = ["age", "channel", "region"]
    reference, current = orders(rows, 1)[names], orders(rows, 2, bad_day=True)[names]
    theirs = Report([ValueDrift(column=name) for name in names]).run(current, reference).dict()["metrics"]
    ours = audit(reference, current, engines=["columns"]).metrics
    assert [ours[f"columns/score/{name}"] for name in names] == pytest.approx([one["value"] for one in theirs])


def wide(seed, relation=None, rows=1_500, columns=260):
    """The last two columns are alike on both sides. With a `relation`, one follows from the other."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(rows, columns))).add_prefix("x")
    first, noise, codes = *random.normal(size=(2, rows)), random.integers(12, size=rows)
    pairs = {
        "line": (first, 0.8 * first + 0.6 * noise),
        "curve": (first, np.abs(first) + 0.3 * noise),
        "categories": ([f"city {code}" for code in codes], [f"land {code % 4}" for code in codes]),
        "mixed": ([f"city {code}" for code in codes], codes % 3 + 0.5 * noise),
    }
    table["y0"], table["y1"] = pairs[relation or "line"]
    return table


@pytest.mark.parametrize("relation", ["line", "curve", "categories", "mixed"])
def test_a_broken_relation_is_named_on_a_wide_table(relation):
    reference, current = wide(1, relation), wide(2, relation)
    report = audit(reference, current.assign(y1=current["y1"].to_numpy()[::-1]), engines=["segments"])
    assert [sorted(one.columns) for one in report.findings] == [["y0", "y1"]]


def test_a_relation_that_breaks_in_few_rows_is_named_on_a_wide_table():
    reference, current = (wide(seed, "categories", rows=3_000) for seed in (1, 2))
    current.loc[:399, "y1"] = current["y1"].to_numpy()[-400:]
    report = audit(reference, current, engines=["segments"])
    assert [sorted(one.columns) for one in report.findings] == [["y0", "y1"]]


def test_a_wide_table_that_did_not_change_has_no_drift():
    assert audit(wide(1), wide(2), engines=["segments"]).verdict == "no_drift"


def test_describing_engines_can_wait_for_findings():
    engines, (reference, current) = ["segments", "neighbourhoods", "cases"], drifted_pair()

    def statuses(current):
        report = audit(reference, current, engines=engines, describe="on_findings")
        return [report.engines[name].status for name in engines]

    assert statuses(orders(len(reference), 9)[reference.columns]) == ["ok", "skipped", "skipped"]
    assert statuses(reference.assign(coupon=1)) == ["ok"] * 3  # a new column is no engine's finding
    waited, always = (audit(reference, current, engines=engines, describe=when) for when in ("on_findings", "always"))
    assert without_timings(waited) == without_timings(always)


def test_an_engine_that_stands_in_does_not_wait_for_findings():
    report = audit(*drifted_pair(), engines=["neighbourhoods", "cases"], describe="on_findings")
    assert (report.verdict, report.engines["cases"].status) == ("drift", "ok")


@pytest.mark.parametrize(
    ("apart", "shared"),
    [([], ["importances", "features", "prototypes", "projection"]), (["prototypes"], ["importances", "projection"])],
)
def test_products_share_a_task_unless_that_would_make_a_cycle(apart, shared):
    monitor = make_monitor({})
    assert {*StepGraph(monitor.steps(), monitor.policy).shared_products(apart)} == {*shared}


def test_a_rolling_monitor_keeps_no_cache_that_it_cannot_use_again(home, tmp_path):
    (file := tmp_path / "orders.yaml").write_text(
        "reference: {rolling: 2}\ntarget: returned\nengines: [segments, neighbourhoods]"
    )
    for day in (1, 2, 3):
        report = audit(None, orders(1_200, day), config=file, at=f"2026-03-0{day}")
    assert {folder.name for folder in (home / "products").iterdir()} == {"features"}
    assert not [*home.glob("runs/*/*/scratch")] and report.evidence["neighbourhoods"]
    assert finish(report.run_uri).evidence == Run(report.run_uri).report().evidence == report.evidence


@given(st.lists(st.none() | st.text("abé", max_size=2), min_size=1))
def test_texts_keep_the_hashes_by_which_earlier_snapshots_are_known(cells):
    texts = pd.Series(cells, dtype=TEXT).dropna()
    quick, plain = (pd.util.hash_pandas_object(one, index=False) for one in (for_hashing(texts), texts))
    assert quick.tolist() == plain.tolist()
