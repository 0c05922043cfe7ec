"""Files with more rows than the engines sample. The sizes are scaled down, except where a test says otherwise."""

import json
import os
from contextlib import closing
from datetime import date, time
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from demo.data import orders
from dsdiff_ops import InputError, audit
from dsdiff_ops.cli import main
from dsdiff_ops.data import copies, sampling
from dsdiff_ops.errors import DsdiffError
from dsdiff_ops.model import Condition, Source, matches
from dsdiff_ops.runner import Run, together
from dsdiff_ops.sources import spool, text_streams, untyped
from dsdiff_ops.sources.backends import copying
from dsdiff_ops.sources.backends.parquet import ParquetCopy, part_name
from dsdiff_ops.sources.reading import read_source
from dsdiff_ops.stats import draws, threads
from dsdiff_ops.store.folder import Folder
from tests.helpers import drifted_pair, judge, without_timings

SAMPLED, ROWS = 2_000, 20_000
LOW_LIMIT = {"segments": {"min_change": 0.0005}}


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.setattr(draws, "_FEWEST_ROWS", SAMPLED)
    monkeypatch.setattr(draws, "_MOST_ROWS", SAMPLED)

    def save(*frames):
        paths = [tmp_path / f"{place}.parquet" for place in range(len(frames))]
        for frame, path in zip(frames, paths, strict=True):
            frame.to_parquet(path, row_group_size=3_000)
        return paths

    return save


def grown(rows=ROWS):
    current = orders(3 * rows, 2)
    inside = (current["age"] > 45) & (current["channel"] == "store")
    return orders(rows, 1), current[inside | (current.index % 3 == 0)].head(rows).sample(frac=1, random_state=0)


def assert_counted(report, reference, current):
    assert report.deciding
    for finding in report.deciding:
        for side, frame in (("reference", reference), ("current", current)):
            inside = matches(frame, finding.where)
            assert getattr(finding, side) == pytest.approx(inside.mean(), abs=1e-12)
            assert inside[finding.rows[side]].all()


def test_shares_are_counted_on_all_rows_and_rows_are_input_positions(saved):
    reference, current = grown()
    report = judge(*saved(reference, current))
    assert sorted(report.findings[0].columns) == ["age", "channel"]
    assert_counted(report, reference, current)
    assert report.datasets["current"].rows == ROWS and max(report.findings[0].rows["current"]) > SAMPLED
    assert (
        "a random 2,000 of the 20,000 current rows. The shares of the findings' rules are counted"
        in report.page.replace("&#39;", "'")
    )


def test_a_frame_and_its_parquet_give_the_same_findings(saved):
    frames, settings = grown(), {"segments": {"sample_rows": SAMPLED}}
    in_memory, sampled = (judge(*sides, settings=settings).findings for sides in (frames, saved(*frames)))
    assert [(one.text, one.reference, one.current) for one in in_memory] == [
        (one.text, one.reference, one.current) for one in sampled
    ]


def test_partitions_and_awkward_names_and_values(saved, tmp_path):
    name, value = 'a"; DROP TABLE t; --', "it's ? Zürich"
    reference, current = (frame.rename(columns={"age": name}).replace({"store": value}) for frame in grown())
    reference, current = (frame.sort_values("channel", ignore_index=True) for frame in (reference, current))
    for frame, folder in ((reference, "before [1]"), (current, "after")):
        frame.assign(region=frame["region"] + " ").to_parquet(tmp_path / folder, partition_cols=["channel"])
    report = judge(tmp_path / "before [1]", tmp_path / "after")
    assert sorted(report.findings[0].columns) == [name, "channel"]
    assert_counted(report, reference, current)


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.jsonl", "t.parquet"])
def test_a_large_source_reads_as_a_small_one(saved, tmp_path, home, monkeypatch, name):
    monkeypatch.setattr(text_streams, "BLOCK_CHARACTERS", 5_000)
    monkeypatch.setattr(untyped, "_CELLS_AT_ONCE", 5_000)
    monkeypatch.setattr(spool, "_HELD_BYTES", 50_000)
    frame = orders(6_000, 1).assign(code=lambda own: own["age"].astype(str), price=np.arange(6_000) / 8)
    frame.loc[5_900, "code"], frame.loc[5_950, "price"] = "007", None
    for place in range(25 if name == "t.parquet" else 2):
        part = frame[place * 240 :][:240] if name == "t.parquet" else frame[place * 3_000 :][:3_000]
        (path := tmp_path / "t" / f"shard={place + 10}" / name).parent.mkdir(parents=True)
        if "csv" in name:
            with pd.io.common.get_handle(path, "w", compression="infer") as file:
                file.handle.write("Orders\n\n" + part.to_csv(index=False, sep=";", decimal=",", na_rep="NA"))
        else:
            part.to_parquet(path) if "parquet" in name else part.to_json(path, orient="records", lines=True)
    source, store = Source(uri=str(tmp_path / "t")), Folder.at(str(home))
    small = read_source(source, "current")
    pd.testing.assert_frame_equal(small.frame.drop(columns="shard"), read_source(frame, "current").frame)
    for _ in ("copied", "known"):
        large = read_source(source, "current", sampler=sampling.Sampler(store))
        assert (len(large.frame), large.typed, large.notes) == (SAMPLED, small.typed, small.notes)
        pd.testing.assert_frame_equal(large.frame, small.frame.iloc[large.frame.index])
    with closing(copies.copy_of(store, large.sampled)) as whole:
        assert whole.counts([[Condition(column="code", op="in", value=["007"])]]) == [1]


def test_a_copy_of_an_earlier_release_keeps_its_partitions(tmp_path):
    for place in range(2):
        pq.write_table(pa.table({"n": [place]}), tmp_path / part_name(place))
    with closing(
        ParquetCopy(Folder.at(str(tmp_path)), "", [(1, "/year=2025/k=a"), (1, "/year=2026/k=b")], "It")
    ) as copy:
        assert copy.sample(2).frame.to_dict("list") == {"n": [0, 1], "year": [2025, 2026], "k": ["a", "b"]}


CELLS = {
    "number": st.none() | st.sampled_from([float("nan"), float("inf"), -1.5, 0.0, 0.25, 3.0]),
    "word": st.sampled_from([None, "", " ", "a", " a", "A", "b'", "?"]),
}
TESTS = st.one_of(
    st.builds(Condition, column=st.sampled_from([*CELLS]), op=st.sampled_from(["missing", "present"])),
    st.builds(Condition, column=st.just("number"), op=st.sampled_from(["<=", ">"]), value=st.sampled_from([0, 0.25])),
    st.builds(Condition, column=st.just("number"), op=st.sampled_from(["in", "not in"]), value=st.just([0, 3])),
    st.builds(Condition, column=st.just("word"), op=st.sampled_from(["in", "not in"]), value=st.just(["a", "b'"])),
)


@given(st.lists(st.fixed_dictionaries(CELLS), min_size=1), st.lists(TESTS, min_size=1, max_size=3))
def test_duckdb_counts_as_pandas_does(tmp_path_factory, rows, where):
    folder = tmp_path_factory.mktemp("copy")
    table = pa.Table.from_pylist(rows, pa.schema({"number": pa.float64(), "word": pa.string()}))
    pq.write_table(table, folder / part_name(0))
    frame = table.to_pandas().assign(word=lambda frame: [(word or "").strip() or None for word in frame["word"]])
    with closing(ParquetCopy(Folder.at(str(folder)), "", [(len(rows), "")], "It")) as whole:
        assert whole.counts([where]) == [matches(frame, where).sum()]
        assert dict(whole.value_counts("word", 10)) == frame["word"].value_counts().to_dict()


def test_float32_is_counted_at_its_own_precision(saved):
    random = np.random.default_rng(0)
    sides = [
        pd.DataFrame({"rate": random.choice([0.1, 0.2, 0.3], ROWS, p=p)}) for p in ([0.1, 0.3, 0.6], [0.5, 0.2, 0.3])
    ]
    sides = [frame.astype("float32") for frame in sides]
    assert_counted(report := judge(*saved(*sides)), *sides)
    assert "0000" not in report.summary


def test_any_type_of_column_may_be_there(saved):
    def typed(frame):
        rows = np.arange(len(frame))
        return frame.set_index("order_id").assign(
            channel=lambda own: own["channel"].astype("category"),
            Age=rows % 7,
            half=(rows % 4).astype("float16"),
            huge=np.uint64(2**63) + (rows % 3).astype("uint64"),
            price=[Decimal(int(row % 9)) / 4 for row in rows],
            wait=pd.to_timedelta(rows % 5, "s"),
            day=date(2026, 1, 1),
            at=pd.Timestamp("2026-01-01 00:00:00.000000001", tz="Asia/Tokyo"),
            clock=time(12),
            tags=[[row % 2] for row in rows],
            pair=[{"a": row % 2} for row in rows],
            blob=b"\xff",
            nothing=None,
            filename="x",
        )

    reference, current = map(typed, grown())
    report = judge(*saved(reference, current), settings=LOW_LIMIT)
    assert [sorted(finding.columns) for finding in report.deciding] == [["age", "channel"]]
    assert_counted(report, reference, current)
    assert report.left_out["order_id"] == "an id"


def test_numbers_kept_as_text_are_said_to_be_estimates(saved):
    report = judge(*saved(*(frame.astype({"age": str}) for frame in grown())))
    assert report.verdict == "drift"
    assert any("estimates from those, as the source does not hold" in note for note in report.notes)


@pytest.mark.parametrize("as_files", [True, False])
@pytest.mark.parametrize(
    ("column", "value", "kind"),
    [("region", "abroad", "new_category"), ("amount", None, "missing"), ("grade", 99, "new_category")],
)
def test_a_fault_too_rare_for_the_sample_is_found(saved, as_files, column, value, kind):
    reference, current = (orders(60_000, seed).assign(grade=lambda frame: frame["age"] % 5) for seed in (1, 2))
    current.loc[::1_000, column] = value
    settings = {"segments": LOW_LIMIT["segments"] | {"sample_rows": SAMPLED}}
    sides = saved(reference, current) if as_files else (reference, current)
    (finding,) = judge(*sides, settings=settings).deciding
    assert (finding.kind, finding.columns, finding.reference, finding.current) == (kind, [column], 0, 0.001)
    assert judge(*sides, settings={"segments": {"sample_rows": SAMPLED}}).verdict == "no_drift"


def test_a_long_tail_of_values_and_usual_gaps_raise_no_alarm(saved):
    def side(seed):
        random, frame = np.random.default_rng(seed), orders(ROWS, seed)
        gaps = random.random(ROWS) < 0.002
        return frame.assign(
            town=random.zipf(1.6, ROWS).astype(str).astype(object) + "x", amount=frame["amount"].mask(gaps)
        )

    verdicts = [judge(*saved(side(seed), side(seed + 10)), settings=LOW_LIMIT).verdict for seed in range(3)]
    assert verdicts == ["no_drift"] * 3


def test_a_double_load_is_counted_although_the_sample_parts_it(saved):
    reference, current = orders(ROWS, 1), orders(ROWS, 2)
    current = pd.concat([current, current.head(600)], ignore_index=True)
    (finding,) = judge(*saved(reference, current)).deciding
    assert (finding.kind, finding.current) == ("duplicates", pytest.approx(600 / len(current)))


@pytest.mark.parametrize(("shared", "copies"), [(0, 0), (40, 0), (40, 15)])
def test_rows_that_share_their_most_varied_columns_are_told_apart_by_the_others(saved, shared, copies):
    frame = pd.DataFrame(np.random.default_rng(0).random((ROWS, 9))).add_prefix("x")
    frame.iloc[ROWS - shared :, :2] = frame.iloc[:shared, :2].to_numpy()
    frame.iloc[ROWS - copies :] = frame.iloc[shared - copies : shared].to_numpy()
    run = Run(judge(*saved(frame, frame.iloc[::-1])).run_uri)
    assert run.context(run.plan()).tables["reference"].distinct_rows([*frame]) == ROWS - copies


def test_usual_repeats_are_no_double_load_against_a_sampled_reference(saved):
    reference, current = (
        pd.concat([frame, frame.head(len(frame) // 20)]) for frame in (orders(ROWS, 1), orders(1_800, 2))
    )
    assert judge(*saved(reference, current)).verdict == "no_drift"


def test_the_next_audit_does_not_copy_sample_or_profile_the_reference_again(saved, monkeypatch):
    reference, current = saved(grown()[0], orders(1_500, 3))
    first = judge(reference, current, settings=LOW_LIMIT)
    for owner, name in (
        (copies, "copy_files"),
        (sampling, "profile"),
        (ParquetCopy, "sample"),
        (ParquetCopy, "distinct_rows"),
    ):
        monkeypatch.setattr(owner, name, lambda *_, name=name: pytest.fail(f"{name} ran again"))
    assert without_timings(judge(reference, current, settings=LOW_LIMIT)) == without_timings(first)


def test_rows_and_a_suite_reach_beyond_the_sample(saved, tmp_path):
    reference, current = grown()
    current = current.reset_index(drop=True)
    current.loc[777, "items"] = -1
    suite = [{"type": "expect_column_values_to_be_between", "kwargs": {"column": "items", "min_value": 0}}]
    paths = saved(reference, current)
    report = audit(*paths, engines=["segments", "checks"], settings={"checks": {"suite": {"expectations": suite}}})
    assert [one.rows["current"] for one in report.findings if one.kind == "suite"] == [[777]]
    place, finding = next((place, one) for place, one in enumerate(report.findings, 1) if one.kind == "segment")
    paths[1].unlink()
    assert main(["rows", report.run_uri, str(place), "--out", str(tmp_path / "rows.parquet")]) == 0
    exported, expected = pd.read_parquet(tmp_path / "rows.parquet"), current[matches(current, finding.where)]
    assert exported["dsdiff_row"].tolist() == expected.index.tolist()
    assert exported["order_id"].tolist() == expected["order_id"].tolist()


def test_a_rolling_reference_of_large_days(saved, tmp_path):
    (monitor := tmp_path / "daily.yaml").write_text(json.dumps({"reference": {"rolling": 3}, "engines": ["segments"]}))
    days = [orders(ROWS, 5), orders(ROWS // 2, 6), orders(1_000, 7), grown()[1]]
    reports = [audit(None, *saved(frame), config=monitor, at=f"2026-03-0{day}") for day, frame in enumerate(days, 1)]
    assert [report.verdict for report in reports] == ["inconclusive", "no_drift", "no_drift", "drift"]
    assert reports[-1].datasets["reference"].rows == ROWS + ROWS // 2 + 1_000
    assert any("reference rows. The shares of 1 of the findings are estimates" in note for note in reports[-1].notes)


@pytest.mark.parametrize("rows", [100, ROWS])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda frame: frame.astype({"age": str}), "text values in 'age'"),
        (lambda frame: frame.drop(columns="age"), "'age'"),
    ],
)
def test_partitions_with_different_schemas(saved, tmp_path, home, rows, spoil, message):
    (folder := tmp_path / "parts").mkdir()
    orders(rows, 1).to_parquet(folder / "a.parquet")
    orders(5, 2).assign(region=np.nan).to_parquet(folder / "b.parquet")  # a column of nulls fits any type
    assert judge(folder, orders(500, 3)).datasets["reference"].rows == rows + 5
    snapshots = [*home.glob("snapshots/*")]
    spoil(orders(5, 2)).to_parquet(folder / "c.parquet")
    with pytest.raises(InputError, match=f"c.parquet.*{message}"):
        judge(folder, orders(500, 3))
    assert [*home.glob("snapshots/*")] == snapshots


def test_a_file_that_changes_or_is_damaged_leaves_no_snapshot(saved, home, monkeypatch):
    (path,) = saved(orders(ROWS, 1))
    whole = path.read_bytes()
    path.write_bytes(whole[:500] + bytes(50_000) + whole[50_500:])
    with pytest.raises(InputError, match="cannot be read as parquet"):
        judge(path, path)

    def copy_during_a_load(*arguments):
        copying.copy_files(*arguments)
        orders(ROWS + 1, 1).to_parquet(path)

    path.write_bytes(whole)
    monkeypatch.setattr(copies, "copy_files", copy_during_a_load)
    with pytest.raises(DsdiffError, match="changed while"):
        judge(path, path)
    assert not [*home.glob("snapshots/*")]


@pytest.mark.slow
def test_every_engine_works_on_a_sample(saved):
    def widened(frame, start):
        notes = [f"the parcel number {row % 997} was left at the {row % 13} door" for row in range(ROWS)]
        moments = pd.date_range(start, periods=ROWS, freq="min")
        return frame.assign(note=notes, at=moments, customer=np.arange(ROWS) // 2)

    reference, current = (widened(*pair) for pair in zip(grown(), ("2026-01-01", "2026-03-01"), strict=True))
    report = audit(*saved(reference, current), target="returned", group="customer", redact=True, name="large")
    assert {name: state.status for name, state in report.engines.items() if state.status != "ok"} == {
        "summary": "skipped"
    }
    assert_counted(report, reference, current)
    assert judge(*saved(reference, current), time="at").verdict == "drift"


@pytest.mark.slow
def test_steps_side_by_side_give_the_same_report_and_outlive_a_killed_one(monkeypatch, home):
    engines = ["segments", "neighbourhoods", "cases"]
    alone = without_timings(audit(*drifted_pair(), engines=engines))
    monkeypatch.setenv("DSDIFF_HOME", f"{home}-2")
    monkeypatch.setenv("DSDIFF_WORKERS", "2")
    assert without_timings(audit(*drifted_pair(), engines=engines)) == alone

    def killed_in_cases(run_uri, name, run_step=together.run_step):
        return os._exit(9) if name == "cases" else run_step(run_uri, name)

    monkeypatch.setattr(together, "run_step", killed_in_cases)
    report = audit(*drifted_pair(), engines=engines)
    assert {name: state.status for name, state in report.engines.items()} == dict.fromkeys(engines, "ok") | {
        "cases": "failed"
    }


def test_threads_do_not_change_the_findings(monkeypatch):
    one = without_timings(judge(*grown(3_000), target="returned"))
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    monkeypatch.setattr(threads, "_cores", lambda: 4)
    assert without_timings(judge(*grown(3_000), target="returned")) == one
