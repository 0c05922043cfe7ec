"""Values that only look like amounts, or like another type: codes, counters, coarser numbers, truth, rare classes."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from demo.data import orders
from dsdiff_ops import backtest, gate
from tests.helpers import calm_pair, essence, judge, only

ROWS = np.arange(1500)


def saved(frame, path):
    frame.to_csv(path, index=False)
    return path


def test_long_integers_are_exact(tmp_path):
    reference, current = (frame.assign(plan=770000000000000001 + ROWS % 3) for frame in calm_pair())
    current.loc[::2, "plan"] = 770000000000000002
    for source in (current, saved(current, tmp_path / "t.csv")):
        finding = only(judge(reference, source, redact=False))
        assert (finding.where[0].value, finding.current) == ([770000000000000002], pytest.approx(2 / 3))


@pytest.mark.parametrize("as_files", [False, True])
def test_integers_in_a_category_dtype_are_codes(tmp_path, as_files):
    pair = [frame.assign(store=100 + ROWS % 40) for frame in calm_pair()]
    pair[1].loc[::7, "store"] = 117
    pair = [frame.astype({"store": "category"}) for frame in pair]
    for place, frame in enumerate(pair):
        frame.to_parquet(tmp_path / f"{place}.parquet")
    report = judge(*(sorted(tmp_path.glob("*.parquet")) if as_files else pair))
    assert (report.compared["store"], only(report).where[0].value) == ("category", [117])


@pytest.mark.parametrize("usual", ["85194S", "85194"])
def test_a_code_with_a_letter_is_never_missing(tmp_path, usual):
    reference, current = (
        frame.assign(stock=(85170 + ROWS % 30).astype(str)).replace({"stock": {"85194": usual}})
        for frame in calm_pair()
    )
    current.loc[::7, "stock"] = "85194S"
    finding = only(judge(saved(reference, tmp_path / "a.csv"), saved(current, tmp_path / "b.csv")))
    assert finding.kind in ("shift", "new_category") and finding.where[0].value == ["85194S"]


COUNTERS = {
    "invoice": lambda count: 500_000 + count,
    "Invoice": lambda count: [f"{'C' * int(one % 50 == 0)}{500_000 + one}" for one in count],
    "doc": lambda count: [f"INV-2026-{one:05}" for one in count],
    "shuffled": lambda count: np.random.default_rng(0).permutation(500_000 + count),
    "beleg": lambda count: 1 + count,
    "bill": lambda count: np.random.default_rng(0).permutation([f"B{one:06}" for one in count]),
    "batch": lambda count: 5_000 + count // 20,
    "flake": lambda count: 1_700_000_000_000_000_000 + count * 4_194_304_777,
}


@pytest.mark.parametrize("name", COUNTERS)
def test_a_counter_never_drifts(name):
    pair = [frame.assign(**{name: COUNTERS[name](500 * day + ROWS // 3)}) for day, frame in enumerate(calm_pair())]
    report = judge(*pair)
    assert (report.verdict, report.left_out[name]) == ("no_drift", "an id")


@pytest.mark.parametrize(
    ("name", "change"), [("cents", lambda cells: cells * 100), ("orders", lambda cells: cells + 400)]
)
def test_an_even_measurement_is_no_counter(name, change):
    reference, current = (frame.assign(**{name: 1_000 + ROWS * 7 % 500}) for frame in calm_pair())
    assert only(judge(reference, current.assign(**{name: change(current[name])}))).columns == [name]


AMOUNTS = {
    "spend_to_date": lambda random: random.lognormal(10, 0.6, len(ROWS)).round(2),
    "cpu_time_ns": lambda random: random.normal(1.2e9, 1e8, len(ROWS)).round(),
    "last_order": lambda random: random.lognormal(8, 0.6, len(ROWS)).round(),
    "delivery_time": lambda random: np.sort(random.integers(1200, 1800, len(ROWS))),
    "price": lambda random: random.integers(1000, 1800, len(ROWS)),
}


@pytest.mark.parametrize("name", AMOUNTS)
def test_an_amount_is_neither_a_date_nor_an_id(name):
    reference, current = (pd.DataFrame({name: AMOUNTS[name](np.random.default_rng(seed))}) for seed in (1, 2))
    assert judge(reference, current * 2).deciding[0].columns == [name]


def test_long_integers_equal_their_decimals():
    reference, current = (frame.assign(plan=770000000000000001 + ROWS % 3) for frame in calm_pair())
    report = judge(reference, current.assign(plan=[*map(Decimal, current["plan"].tolist())]))
    assert (report.verdict, report.compared["plan"]) == ("no_drift", "category")


COARSER = {
    "float32": lambda cells: cells.astype("float32"),
    "float16": lambda cells: cells.astype("float16"),
    "two decimals": lambda cells: cells.map("{:.2f}".format).astype(float),
    "six digits": lambda cells: cells.map("{:g}".format).astype(float),
}


@pytest.mark.parametrize("how", COARSER)
def test_coarser_numbers_are_no_drift_and_hide_none(how):
    random, pair = np.random.default_rng(0), calm_pair(5000)
    for frame in pair:
        frame["price"] = random.choice([10999.95, 12499.95, 14999.95, 17999.95], 5000)
        frame["rate"], frame["level"] = random.choice([1 / 3, 2 / 3, 1 / 7, 0.125], 5000), random.normal(200, 5, 5000)
    reference, current = pair
    current[["price", "rate", "level"]] = current[["price", "rate", "level"]].apply(COARSER[how])
    assert judge(reference, current).verdict == judge(current, reference).verdict == "no_drift"
    assert only(judge(reference, current.assign(level=COARSER[how](current["level"] + 2)))).columns == ["level"]


def test_cents_that_are_cut_off_are_drift():
    reference, current = (frame.assign(amount=frame["amount"] / 10) for frame in calm_pair())
    assert only(judge(reference, current.assign(amount=current["amount"].round()))).columns == ["amount"]


@pytest.mark.parametrize("words", [("t", "f"), ("1", "0"), ("Y", "N")])
def test_truth_in_a_text_file_gives_the_result_of_the_typed_table(tmp_path, words):
    reference, current = (
        frame.assign(member=ROWS % step == 0) for frame, step in zip(calm_pair(), (4, 2), strict=True)
    )
    spelled = saved(current.assign(member=np.where(current["member"], *words)), tmp_path / "t.csv")
    assert essence(judge(reference, spelled)) == essence(judge(reference, current))
    assert essence(judge(spelled, reference)) == essence(judge(current, reference))


def test_words_for_missing_among_ids_are_gaps(tmp_path):
    reference, current = calm_pair()
    current.loc[::10, "order_id"] = "\\N"
    finding = only(judge(reference, saved(current, tmp_path / "t.csv")))
    assert (finding.kind, finding.columns, finding.current) == ("missing", ["order_id"], 0.1)


def with_fraud(seed, cases, rows=20_000):
    fraud = np.random.default_rng(seed).permutation(np.arange(rows) < cases).astype(int)
    return orders(rows, seed)[["amount", "age", "region"]].assign(fraud=fraud)


@pytest.mark.parametrize(("cases", "is_news"), [(0, True), (46, False), (160, True)])
def test_a_rare_class_is_judged_against_itself(cases, is_news):
    pair = with_fraud(1, 40), with_fraud(2, cases)
    few = {"closeness": {"sample_rows": 500, "real_rows": 2000}}
    for report in (judge(*pair, target="fraud"), gate(*pair, target="fraud", engines=["fidelity"], settings=few)):
        assert [(one.columns, one.current) for one in report.deciding] == [(["fraud"], cases / 20_000)] * is_news


def test_a_monitor_sees_a_rare_class_vanish():
    days = [with_fraud(day, 40 * (day != 11)).assign(day=pd.Timestamp(2026, 3, day)) for day in range(1, 13)]
    windows = backtest(pd.concat(days), time="day", every="1d", target="fraud").to_dict()["windows"]
    assert [one["at"][:10] for one in windows if one["verdict"] == "drift"] == ["2026-03-11"]


@pytest.mark.parametrize("drop_first", [False, True])
def test_a_gate_knows_one_hot_columns(drop_first):
    random = np.random.default_rng(0)
    real, synthetic = (
        frame.join(pd.get_dummies(random.integers(5, size=1500), prefix="plan", dtype=int, drop_first=drop_first))
        for frame in calm_pair()
    )
    plans = [name for name in real if name.startswith("plan")]
    assert gate(real, synthetic, engines=["fidelity"]).verdict == "pass"
    synthetic.loc[:499, plans] = random.permuted(synthetic.loc[:499, plans].to_numpy(), axis=0)
    (finding,) = [one for one in gate(real, synthetic, engines=["fidelity"]).deciding if one.columns == plans]
    set_flags = synthetic[plans].sum(axis=1)
    assert finding.current == (set_flags > 1 if drop_first else set_flags != 1).mean()
