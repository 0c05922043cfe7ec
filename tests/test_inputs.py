"""Kinds of input on which drift tools crash or answer wrongly, through the public API."""

import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from dsdiff_ops import InputError, audit
from tests.helpers import calm_pair, drifted_pair, essence, judge, only

RANDOM = np.random.default_rng(0)


def both(pair, change):
    return [change(frame) for frame in pair]


RETYPINGS = {
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "small and categorical": lambda frame: frame.astype({"age": "uint8", "channel": "category", "items": "category"}),
    "floats for integers": lambda frame: frame.astype({"age": float, "items": "float32"}),
    "float32": lambda frame: frame.astype({"amount": "float32", "weight_kg": "float32"}),
    "objects": lambda frame: frame.astype(object).assign(amount=frame.amount.map(lambda x: Decimal(str(x)))),
    "reversed columns": lambda frame: frame.iloc[:, ::-1],
    "repeated index": lambda frame: frame.set_axis(RANDOM.integers(5, size=len(frame))),
    "named index": lambda frame: frame.rename_axis("line"),
    "saved index": lambda frame: frame.assign(__index_level_0__=range(len(frame))),
}


@pytest.mark.parametrize("retyping", RETYPINGS)
def test_how_a_frame_is_held_changes_nothing(retyping):
    reference, current = drifted_pair(800)
    current.loc[::9, "weight_kg"] = np.nan
    expected = essence(judge(reference, current))
    assert essence(judge(reference, RETYPINGS[retyping](current))) == expected
    assert essence(judge(RETYPINGS[retyping](reference), current)) == expected


def test_letter_case_and_words_for_missing_in_a_file(tmp_path):
    reference, current = drifted_pair(800)
    for frame in (reference, current):
        frame.loc[::7, ["region", "amount"]] = None
    shouted = current.assign(region=current.region.str.upper()).rename(columns=str.upper)
    shouted.to_csv(tmp_path / "current.csv", index=False, na_rep="NULL", sep=";", decimal=",")
    report = judge(reference, tmp_path / "current.csv", target="Returned")
    assert essence(report) == essence(judge(reference, current, target="returned"))
    assert "letter case" in " ".join(report.notes)


@pytest.mark.parametrize("column", ["amount", "region", "order_id"])
@pytest.mark.parametrize(("share", "side"), [(1, 1), (0.1, 1), (1, 0)])
def test_missing_values(column, share, side):
    pair = calm_pair()
    pair[side][column] = pair[side][column].mask(np.arange(1500) % round(1 / share) == 0)
    finding = only(judge(*pair))
    assert (finding.kind, finding.columns) == ("missing", [column])
    assert (finding.reference, finding.current)[side] == pytest.approx(share)


def test_empty_constant_and_sparse_columns_are_no_drift(tmp_path):
    reference, current = both(calm_pair(), lambda frame: frame.assign(empty=None, constant=3, word="x", sparse=None))
    reference.loc[[5, 900], "sparse"] = "rare"
    current.to_csv(tmp_path / "current.csv", index=False)
    report = audit(reference, tmp_path / "current.csv", engines=["segments", "checks", "neighbourhoods"])
    assert (report.verdict, report.findings) == ("no_drift", [])


def test_units_in_cells_are_compared(tmp_path):
    for unit, frame in zip(("kg", "lb"), calm_pair(300), strict=True):
        frame.assign(weight_kg=frame.weight_kg.astype(str) + f" {unit}").to_csv(tmp_path / f"{unit}.csv", index=False)
    assert "from kg to lb" in only(judge(tmp_path / "kg.csv", tmp_path / "lb.csv")).text
    with pytest.raises(InputError, match="Use one unit"):
        judge(tmp_path / "kg.csv", tmp_path / "*.csv")


def test_a_declared_category_keeps_its_spelling(tmp_path):
    for version, frame in zip(("1.1", "1.10"), calm_pair(300), strict=True):
        frame.assign(version=["1.0", version] * 150).to_csv(tmp_path / f"{version}.csv", index=False)
    finding = only(
        judge(tmp_path / "1.1.csv", tmp_path / "1.10.csv", kinds={"version": "category", "items": "category"})
    )
    assert {*finding.detail["new"], *finding.detail["lost"]} == {"1.1", "1.10"}


def test_infinities_are_counted_and_finite_values_still_compared():
    reference, current = calm_pair()
    for frame in (reference, current):
        frame.loc[::50, "amount"], frame.loc[1::50, "amount"] = np.inf, -np.inf
    assert judge(reference, current).verdict == "no_drift"
    assert only(judge(reference, current.assign(amount=current.amount + 30))).columns == ["amount"]
    current.loc[::10, "amount"] = np.inf
    finding = only(judge(reference, current))
    assert (finding.kind, finding.reference, finding.current) == ("infinite", 0.02, 0.1)


def test_numbers_as_text_are_compared_and_the_type_reported():
    reference, current = calm_pair()
    assert only(judge(reference, current.astype({"age": str}))).detail["change"] == "retyped"
    report = judge(reference, current.assign(age=(current.age + 15).astype(str)))
    assert [(finding.kind, finding.columns) for finding in report.deciding] == [("schema", ["age"]), ("shift", ["age"])]
    assert judge(*both((reference, current), lambda frame: frame.astype({"age": str}))).verdict == "no_drift"


def test_words_among_numbers():
    reference, current = both(calm_pair(), lambda frame: frame.astype({"age": object}))
    current.loc[7, "age"] = "unknown"
    stray = judge(reference, current)
    assert (stray.verdict, stray.findings[0].rows["current"]) == ("no_drift", [7])
    current.loc[::10, "age"] = "unknown"
    assert "hold words such as unknown" in only(judge(reference, current)).text
    reference.loc[::10, "age"] = "unknown"
    assert judge(reference, current).verdict == "no_drift"


def test_rounding_noise_is_no_drift():
    reference, current = both(calm_pair(4000), lambda frame: frame.assign(rate=frame["items"] / 10, third=1 / 3))
    noisy = current.assign(rate=current["items"] * 0.1, third=np.float32(1 / 3), age=current.age * (1 + 1e-13))
    assert judge(reference, noisy).verdict == "no_drift"


def test_new_and_lost_categories_and_a_stray_row():
    reference, current = calm_pair()
    lost = only(judge(reference, current[current.region != "west"]))
    assert (lost.kind, lost.where[0].value, lost.current) == ("lost_category", ["west"], 0)
    renamed = only(judge(reference, current.replace({"region": {"west": "occident"}})))
    assert all(word in renamed.text for word in ("west", "occident", "renaming"))
    current.loc[::25, "region"] = "abroad"
    new = only(judge(reference, current))
    assert (new.kind, new.where[0].value, new.current) == ("new_category", ["abroad"], 0.04)
    reference, current = calm_pair(100_000)
    current.loc[5, "region"] = "abroad"
    assert judge(reference, current).verdict == "no_drift"


def test_thousands_of_postcodes_keep_their_zeros(tmp_path):
    reference, current = calm_pair(8000)
    for frame in (reference, current):
        frame["postcode"] = [f"{code * 13:05}" for code in RANDOM.integers(3000, size=8000)]
    reference.to_csv(tmp_path / "reference.csv", index=False)
    report = judge(tmp_path / "reference.csv", current)
    assert (report.verdict, report.compared["postcode"]) == ("no_drift", "category")
    stripped = current.assign(postcode=current.postcode.str.lstrip("0"))
    assert only(judge(tmp_path / "reference.csv", stripped)).columns == ["postcode"]
    current.loc[::10, "postcode"] = "00013"
    assert only(judge(tmp_path / "reference.csv", current)).where[0].value == ["00013"]


def test_ids_and_timestamps_are_left_out_and_measurements_are_not():
    pair = calm_pair()
    for day, frame in enumerate(pair):
        frame["n"] = RANDOM.permutation(1500) + day * 1500
        frame["token"] = [str(uuid.UUID(bytes=RANDOM.bytes(16))) for _ in range(1500)]
        frame["at"] = pd.date_range(f"2026-0{day + 1}-01", periods=1500, freq="min")
        frame["day"], frame["created"] = f"1{day}/02/2026", 1_770_000_000 + day * 10**6 + np.arange(1500) * 7
        frame["reading"], frame["cents"] = np.sort(RANDOM.normal(size=1500)), RANDOM.integers(10**9, size=1500)
    report = judge(*pair)
    assert report.verdict == "no_drift"
    assert set(report.left_out) == {"order_id", "n", "token", "at", "day", "created"}
    assert "order_id (an id)" in report.summary
    assert only(judge(*pair, kinds={"n": "number"})).columns == ["n"]


def test_time_zones_are_instants():
    born = pd.Series(pd.date_range("1990-01-01", periods=1500, freq="min"))
    reference, current = both(calm_pair(), lambda frame: frame.assign(born=born))
    current["born"] = born.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    assert judge(reference, current, kinds={"born": "number"}).verdict == "no_drift"
    current["born"] = born.dt.tz_localize("Asia/Tokyo")
    assert only(judge(reference, current, kinds={"born": "number"})).columns == ["born"]


def test_an_ambiguous_time_column_names_the_setting():
    pair = both(calm_pair(), lambda frame: frame.assign(day=["01/02/2026", "03/02/2026"] * 750))
    with pytest.raises(InputError, match=r"'day'.*`date_format`"):
        judge(*pair, time="day")
    assert judge(*pair, time="day", read={"date_format": "%d/%m/%Y"}).verdict == "no_drift"


@pytest.mark.parametrize("engine", ["segments", "neighbourhoods"])
def test_one_outlier_neither_makes_nor_hides_a_shift(engine):
    reference, current = calm_pair()
    reference.loc[3, "age"], current.loc[3, "amount"] = 10**12, 1e300
    assert audit(reference, current, engines=[engine]).verdict == "no_drift"
    shifted = audit(reference, current.assign(age=current.age + 12), engines=[engine])
    assert any("age" in finding.columns for finding in shifted.deciding)


def test_how_many_rows_are_enough():
    reference, current = calm_pair()
    for rows in (1, 5, 20):
        report = judge(reference, current.head(rows))
        assert report.verdict == "inconclusive"
        assert "needs 100 rows" in report.summary
    assert only(judge(reference, current.head(20).assign(amount=-1.0))).columns == ["amount"]
    enough = judge(reference, current.head(300))
    assert enough.verdict == "no_drift"
    assert "smallest change that it could have seen" in enough.summary
    with pytest.raises(InputError, match=r"current source .* is empty"):
        judge(reference, current.head(0))


@pytest.mark.parametrize("columns", [slice(None), slice(1, None), slice(1, 5)], ids=["ids", "no ids", "few values"])
def test_a_day_loaded_twice(columns):
    reference, current = both(calm_pair(), lambda frame: frame.iloc[:, columns])
    finding = only(judge(reference, pd.concat([current[:750]] * 2)))
    assert finding.kind == "duplicates"
    assert finding.current >= 0.5
    assert judge(reference[:200], current).verdict == "no_drift"


def test_the_usual_rate_of_repeats_is_no_drift_on_a_small_day():
    days = []
    for number, frame in enumerate(calm_pair(6000)):
        frame = frame.drop(columns="order_id").head(6000 if number == 0 else 600)
        days.append(pd.concat([frame, frame[::8]]).assign(day="2026-01-31"))
    assert judge(*days).verdict == "no_drift"


def test_a_trivial_shift_in_many_rows_is_no_drift():
    reference, current = (pd.DataFrame(RANDOM.normal(size=(1_000_000, 2))) for _ in range(2))
    assert judge(reference, current + 0.04).verdict == "no_drift"


def test_columns_added_or_removed():
    reference, current = drifted_pair()
    report = judge(reference, current.drop(columns="items").assign(coupon=1))
    assert [(finding.columns, finding.detail["change"]) for finding in report.deciding[:2]] == [
        (["items"], "removed"),
        (["coupon"], "added"),
    ]
    assert "age" in report.deciding[2].columns


def test_labels_may_not_have_arrived():
    reference, current = calm_pair()
    for labels in (None, current.returned.mask(current.index > 600)):
        assert judge(reference, current.assign(returned=labels), target="returned").verdict == "no_drift"
    assert judge(reference, current.drop(columns="returned"), target="returned").verdict == "no_drift"


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda frame: frame.rename(columns={"items": "age"}), {}, "duplicate column names: 'age'"),
        (lambda frame: frame.add_prefix("x_"), {}, "no column in common.*'age'.*'x_age'"),
        (lambda frame: frame, {"target": "label"}, "'label' is not in the reference"),
        (lambda frame: frame.to_numpy(), {}, "is a ndarray"),
    ],
)
def test_input_errors_name_the_columns(change, options, message):
    reference, current = calm_pair(50)
    with pytest.raises(InputError, match=message):
        judge(reference, change(current), **options)


def test_integer_column_names():
    pair = both(drifted_pair(), lambda frame: frame.set_axis(range(frame.shape[1]), axis=1))
    assert "1" in judge(*pair, target=7, ignore=[0]).deciding[0].columns
