"""Structs, lists, vectors and bytes in a cell."""

import json
from datetime import date
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from demo.data import orders
from dsdiff_ops import audit, backtest, gate
from dsdiff_ops.cli import main
from dsdiff_ops.data.reprs import from_repr
from dsdiff_ops.data.snapshots import as_source, take_snapshot
from dsdiff_ops.sources.loaded import Loaded
from dsdiff_ops.sources.types import NESTED, from_frame
from dsdiff_ops.stats import draws
from dsdiff_ops.store.folder import Folder
from tests.helpers import judge, only

ROWS = 1000


def table(seed, rows=ROWS):
    random = np.random.default_rng(seed)
    fees, methods = random.gamma(2, 1, rows).round(2), random.choice(["card", "cash"], rows).tolist()
    return orders(rows, seed)[["amount", "age", "region"]].assign(
        payment=[{"fee": fee, "by": {"method": method}} for fee, method in zip(fees.tolist(), methods, strict=True)],
        tags=[random.choice([*"abcdef"], size, replace=False).tolist() for size in random.integers(4, size=rows)],
        vector=list(random.normal(size=(rows, 16))),
        blob=[b"\xff" + random.bytes(40) for _ in range(rows)],
    )


@pytest.fixture
def pair():
    return table(1), table(2)


def in_cents(frame):
    return frame.assign(payment=[one | {"fee": one["fee"] * 100} for one in frame["payment"]])


def moved(frame, rows):
    return frame.assign(vector=list(np.stack(frame["vector"]) + 2 * np.asarray(rows)[:, None]))


WRITERS = {
    "t.parquet": lambda frame, path: frame.to_parquet(path),
    "t.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "t.csv": lambda frame, path: frame.to_csv(path, index=False),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_fields(pair, tmp_path, name):
    reference, current = (frame.drop(columns="blob") for frame in pair)
    WRITERS[name](current, tmp_path / name)
    report = judge(reference, tmp_path / name)
    assert (report.verdict, report.compared["payment.by.method"]) == ("no_drift", "category")
    WRITERS[name](in_cents(current), tmp_path / name)
    finding = only(judge(reference, tmp_path / name))
    assert (finding.kind, finding.columns) == ("scale", ["payment.fee"])
    assert finding.current == finding.where[0].holds(in_cents(current)["payment"].str["fee"]).mean()


@pytest.mark.parametrize("column", ["payment", "tags", "vector", "blob"])
@pytest.mark.parametrize("share", [0.4, 1])
def test_gaps_count_in_every_column_and_are_one_finding(pair, column, share):
    pair[1][column] = pair[1][column].where(np.arange(ROWS) % 5 >= 5 * share, None)
    finding = only(judge(*pair))
    assert (finding.kind, finding.columns, finding.current) == ("missing", [column], share)


def test_fields_are_columns_in_every_setting(pair):
    reference, current = pair[0], in_cents(pair[1])
    assert judge(reference, current, ignore=["payment.fee"]).verdict == "no_drift"
    assert judge(reference, current, kinds={"payment": "skip"}).verdict == "no_drift"
    assert only(judge(reference, current, target="payment.by.method")).columns == ["payment.fee"]
    limited = judge(*pair, limits={"payment.fee": {"max": 1}})
    assert only(limited).current == (pair[1]["payment"].str["fee"] > 1).mean()


def test_a_lost_field_is_a_break_and_a_rare_key_or_a_flattened_struct_is_none(pair):
    reference, current = pair
    lost = only(judge(reference, current.assign(payment=[{"by": one["by"]} for one in current["payment"]])))
    assert (lost.kind, lost.columns) == ("schema", ["payment.fee"])
    assert only(judge(reference, current.drop(columns="payment"))).columns == ["payment"]
    flat = current.drop(columns="payment").join(pd.json_normalize(current["payment"]).add_prefix("payment."))
    assert judge(reference, flat).verdict == "no_drift"
    current.at[3, "payment"]["coupon"] = "x"
    assert judge(reference, current).verdict == "no_drift"


def test_a_withheld_field_does_not_show_through_its_struct(pair):
    for frame in pair:
        frame["payment"] = [one | {"mail": f"zebra{row}@example.org"} for row, one in enumerate(frame["payment"])]
        frame["tags"] = [[*tags, "giraffe"] if frame is pair[1] else tags for tags in frame["tags"]]
    pair[1].loc[::3, "payment"] = None
    report = judge(*pair, redact=["tags"])
    assert {finding.columns[-1] for finding in report.deciding} == {"payment", "tags"}
    assert not any(word in report.page + json.dumps(report.to_dict()) for word in ("zebra", "giraffe"))


def test_a_suite_checks_fields_and_sees_only_the_columns_that_arrived(pair):
    expectations = {
        "expect_column_values_to_be_between": {"column": "payment.fee", "max_value": 3},
        "expect_column_values_to_not_be_null": {"column": "vector"},
        "expect_table_column_count_to_equal": {"value": pair[1].shape[1] + 1},
    }
    suite = {"expectations": [{"type": kind, "kwargs": given} for kind, given in expectations.items()]}
    finding = only(audit(*pair, engines=["segments", "checks"], settings={"checks": {"suite": suite}}))
    assert finding.current == (pair[1]["payment"].str["fee"] > 3).mean()


def test_a_class_that_looks_like_a_list_is_a_class():
    sides = [orders(ROWS, seed).assign(band="[0, 5]") for seed in (1, 2)]
    for frame, step in zip(sides, (2, 5), strict=True):
        frame.loc[::step, "band"] = "[5, 10]"
    assert only(judge(*sides, target="band")).columns == ["band"]


def test_a_field_dates_the_runs_of_one_table(tmp_path):
    days = [orders(200, day).assign(meta=[{"at": f"2026-03-{day:02}"}] * 200) for day in range(1, 10)]
    pd.concat(days).to_parquet(tmp_path / "t.parquet")
    (tmp_path / "m.yaml").write_text("source: t.parquet\ntime: meta.at\nengines: [segments]")
    report = audit(config=tmp_path / "m.yaml", mlflow=False)
    assert [dataset.rows for dataset in report.datasets.values()] == [1600, 200]


def test_a_list_has_a_length_and_elements(pair):
    reference, current = pair
    renamed = current.assign(tags=[["z" if tag == "a" else tag for tag in tags][::-1] for tags in current["tags"]])
    shares = {one.where[0].column: (one.where[0].value, one.current) for one in judge(reference, renamed).deciding}
    assert shares["tags (has z)"] == ([True], np.mean(["z" in tags for tags in renamed["tags"]]))
    assert judge(reference, current.assign(tags=[sorted(tags) for tags in current["tags"]])).verdict == "no_drift"
    assert only(judge(reference, current.assign(tags=current["tags"] * 2))).columns == ["tags (length)", "tags"]


def test_lists_of_numbers_and_of_structs(pair):
    random = np.random.default_rng(0)
    for factor, frame in enumerate(pair, 1):
        frame["lines"] = [[{"price": 10.0**factor * random.random()}] * size for size in random.integers(1, 4, ROWS)]
        frame["item_ids"] = [(10_000 * factor + random.integers(9_000, size=2)).tolist() for _ in range(ROWS)]
        frame["place"] = [[50 + factor + random.normal(), random.normal()] for _ in range(ROWS)]
    assert {one.columns[0] for one in judge(*pair).deciding} == {"lines.price (mean)", "place[0]"}


@pytest.mark.parametrize("column", ["vector", "tags"])
def test_gaps_inside_a_list_count(pair, column):
    cells = [[None, *cell[1:]] if len(cell) and row % 2 else cell for row, cell in enumerate(pair[1][column])]
    found = judge(pair[0], pair[1].assign(**{column: cells})).deciding
    assert any(f"{column} (gaps)" in one.text for one in found) and not any("norm" in one.text for one in found)


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda flag: np.eye(5, dtype=int)[int(flag)].tolist(), "cell["),
        (lambda flag: [[flag + 0.5, 1.5], [2.5]], "cell ("),
        (lambda flag: bytes([flag]), "cell"),
    ],
    ids=["one-hot", "lists of lists", "a bit"],
)
def test_other_cells_are_compared_by_their_content(make, name):
    sides = [orders(ROWS, step).assign(cell=[make(row % step == 0) for row in range(ROWS)]) for step in (2, 9)]
    assert name in only(judge(*sides)).text


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        (np.array(["a", "it's b"], object), ["a", "it's b"]),
        (np.array([-1.5e-9, np.nan] * 20), [-1.5e-9, None] * 20),
        ({"n": np.float64(-1.5), "gap": np.nan, "fee": Decimal("2.5")}, {"n": -1.5, "gap": None, "fee": 2.5}),
        ([date(2026, 3, 1), pd.Timestamp(2026, 3, 2)], ["2026-03-01", "2026-03-02 00:00:00"]),
        ("[print(1)]", None),
        ("[some words]", None),
    ],
)
def test_what_pandas_writes_of_a_cell_is_read_back(cell, value):
    assert from_repr(str(cell)) == value


def test_a_map_that_pandas_loaded_equals_its_file(tmp_path):
    fees = pa.array([[("card", row / 7)] for row in range(ROWS)], pa.map_(pa.string(), pa.float64()))
    pq.write_table(pa.table({"fees": fees}), path := tmp_path / "t.parquet")
    report = judge(pd.read_parquet(path), path)
    assert (report.verdict, report.compared) == ("no_drift", {"fees.card": "number"})


def test_bytes_of_text_are_text(pair):
    reference, current = pair
    assert judge(reference, current.assign(region=current["region"].str.encode("utf-8"))).verdict == "no_drift"
    renamed = current["region"].replace("north", "nörd").str.encode("utf-8")
    assert "nörd" in only(judge(reference, current.assign(region=renamed))).text


def test_rows_whose_vectors_moved_are_described_by_their_other_columns(pair):
    rows = pair[1]["region"] == "north"
    report = audit(pair[0], moved(pair[1], rows), engines=["segments", "neighbourhoods", "map"])
    finding = only(report)
    assert finding.columns == ["vector"] and "nearly all where region is north" in finding.text
    assert finding.current == pytest.approx(rows.mean(), abs=0.03) and rows[finding.rows["current"]].all()
    assert any(one.engine == "neighbourhoods" and "north" in one.text and one.change > 0 for one in report.findings)
    assert "similar vectors in vector" in report.evidence["map"][0].caption


def test_vectors_alone_in_any_precision_and_with_another_length(pair):
    reference, current = (frame[["vector"]] for frame in pair)
    halves = current.assign(vector=[one.astype("float16") for one in current["vector"]])
    assert judge(reference, halves).verdict == "no_drift"
    assert only(judge(reference, moved(current, current.index < 300))).current == pytest.approx(0.3, abs=0.02)
    shorter = only(judge(reference, current.assign(vector=[one[:12] for one in current["vector"]])))
    assert (shorter.columns, shorter.where[0].value) == (["vector (length)", "vector"], [12])


def test_a_gate_checks_fields_and_vectors(pair):
    assert gate(*pair, engines=["fidelity"]).verdict == "pass"
    failed = gate(pair[0], moved(in_cents(pair[1]), pair[1].index < 300), engines=["fidelity"])
    assert {"payment.fee", "vector"} <= {name for one in failed.deciding for name in one.columns}


def test_a_monitor_watches_them_window_by_window():
    rows = table(1, 6000).assign(placed=pd.date_range("2026-01-05", periods=6000, freq="288s"))
    day = rows["placed"].dt.day
    rows = moved(rows, (day == 16) & (rows.index % 3 == 0))
    rows.loc[(day == 19) & (rows.index % 3 == 0), "payment"] = None
    rows.loc[day == 22, "tags"] = rows["tags"].map(lambda tags: [*tags, "urgent"])
    windows = backtest(rows, time="placed", every="1d").to_dict()["windows"]
    found = {one["at"][8:10]: one["findings"][0]["columns"] for one in windows if one["verdict"] == "drift"}
    assert found.keys() == {"16", "19", "22"}
    assert (found["16"], found["19"][0], found["22"][-1]) == (["vector"], "payment", "tags")


def test_large_parquet_and_the_rows_behind_a_finding(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(draws, "_FEWEST_ROWS", 500)
    monkeypatch.setattr(draws, "_MOST_ROWS", 500)
    current = in_cents(table(2))
    table(1).to_parquet(tmp_path / "a.parquet")
    current.to_parquet(tmp_path / "b.parquet")
    report = judge(tmp_path / "a.parquet", tmp_path / "b.parquet")
    inside = only(report).where[0].holds(current["payment"].str["fee"])
    main(["rows", report.run_uri, "1", "--out", str(tmp_path / "rows.parquet")])
    exported = pd.read_parquet(tmp_path / "rows.parquet")
    assert exported["dsdiff_row"].tolist() == current.index[inside].tolist()
    assert [*exported] == ["dsdiff_row", "amount", "age", "region", "payment", "payment.fee", "tags", "vector", "blob"]
    capsys.readouterr()
    main(["rows", report.run_uri, "1", "--sql"])
    assert len(duckdb.read_parquet(str(tmp_path / "b.parquet")).filter(capsys.readouterr().out)) == inside.sum()


def test_a_snapshot_with_vectors_as_json_joins_a_newer_one(home, pair):
    old, new = (from_frame(frame[["age", "vector"]], "It").frame for frame in pair)
    old["vector"] = pd.Series([json.dumps(one.tolist()) for one in pair[0]["vector"]], dtype=NESTED)
    folder = Folder.at(str(home))
    digests = [take_snapshot(folder, Loaded(frame, True), "It").digest for frame in (new, old)]
    current = table(3)[["age", "vector"]]
    assert only(judge(as_source(folder, digests).frame, moved(current, current.index < 300))).columns == ["vector"]
