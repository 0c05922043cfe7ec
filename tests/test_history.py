"""A named monitor's life: what it remembers, what it tells, and which reference it uses."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mlflow import MlflowClient

from demo.data import orders
from dsdiff_ops import InputError
from dsdiff_ops.cli import main
from dsdiff_ops.engines.segments.rules.payloads import Segment
from dsdiff_ops.model import Channel, Condition, Entry, Finding, Interval, Observation, Retest
from dsdiff_ops.monitor.incidents import replay
from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.monitor.news import Delivery, news_for
from dsdiff_ops.store.folder import Folder
from tests.helpers import Daily, titles


@pytest.fixture
def daily(tmp_path, receiver):
    return Daily(tmp_path, receiver.url)


def test_a_fault_is_new_then_recurring_then_resolved_and_alerts_twice(daily, receiver):
    reports = [daily.run(day, gaps) for day, gaps in enumerate([0, 0.1, 0.12, 0.1, 0, 0], 1)]
    assert [[one.status for one in report.deciding] for report in reports] == [
        [],
        ["new"],
        *[["recurring"]] * 2,
        [],
        [],
    ]
    assert [len(report.resolved) for report in reports] == [0, 0, 0, 0, 1, 0]
    (resolved,) = reports[4].to_dict()["resolved"]
    assert (resolved["first_seen"], resolved["id"]) == ("2026-03-02", reports[1].findings[0].id)
    assert [moment["state"] for moment in resolved["timeline"]] == ["absent", "seen", "seen", "seen", "absent"]
    assert titles(receiver) == ["Drift", "Resolved"]
    assert all("Missing values in amount" in alert["message"] for alert in receiver.alerts)
    assert "Resolved" in reports[4]._repr_html_()


def test_a_run_that_tested_nothing_resolves_nothing(daily, receiver):
    daily.run(1, 0.1)
    with pytest.raises(InputError):
        daily.run(2, rows=0)
    reports = [daily.run(3, rows=12), daily.run(4, ignore=["amount"])]
    assert [(len(report.resolved), len(report.still_open)) for report in reports] == [(0, 1), (0, 1)]
    assert [one.status for one in daily.run(5, 0.4).deciding] == ["recurring"]
    assert titles(receiver) == ["Drift", "Late data", "Inconclusive", "Worse"]


def test_reruns_corrections_and_backfills_keep_the_order_of_the_data(daily, receiver, home):
    assert [daily.run(5, 0.1).findings[0].status for _ in range(2)] == ["new", "new"]
    for day in (3, 2, 4):
        daily.run(day, 0.1 * (day > 2), backfill=True)
    assert titles(receiver) == ["Drift"]
    assert daily.run(6, 0.1).findings[0].first_seen == "2026-03-03"
    assert len(daily.run(6).resolved) == 1  # the day was loaded again, without the fault
    assert titles(receiver) == ["Drift", "Resolved"]
    assert len(Journal.of(Folder.at(str(home)), "orders").entries) == 6


def test_the_id_in_an_alert_outlives_a_backfill(daily):
    told = daily.run(5, 0.1).findings[0].id
    assert daily.run(4, 0.1, backfill=True).findings[0].id == told
    assert main(["review", "orders", "--acknowledge", told]) == 0
    (finding,) = daily.run(6, 0.1).findings
    assert (finding.id, finding.first_seen, len(finding.review)) == (told, "2026-03-04", 1)


def test_a_backfill_sends_one_digest(daily, receiver):
    for day, gaps in enumerate([0, 0.1, 0.1, 0], 1):
        daily.run(day, gaps, backfill=True)
    assert [main(["publish"]), main(["publish"])] == [0, 0]
    (digest,) = receiver.alerts
    assert "4 runs, from 2026-03-01 to 2026-03-04: 2 found drift" in digest["message"]
    assert "Came on 2026-03-02 and went on 2026-03-04" in digest["message"]


def test_the_row_count_is_judged_by_the_monitors_past(daily):
    assert {daily.run(day, rows=600 + 20 * day).verdict for day in range(1, 6)} == {"no_drift"}
    (finding,) = daily.run(6, rows=250).deciding
    assert finding.text.startswith("There are 250 rows, against a usual 660.")
    assert [one.kind for one in daily.run(7, rows=650).resolved] == ["row_count"]


def test_a_load_that_broke_off_does_not_widen_the_usual_row_count(daily):
    for day, rows in enumerate([600, 15, 600, 600, 600, 600], 1):
        daily.run(day, rows=rows)
    assert [one.kind for one in daily.run(7, rows=200).deciding] == ["row_count"]


def test_a_rolling_reference_leaves_out_the_windows_of_a_fault(daily, monkeypatch):
    monkeypatch.setenv("DSDIFF_HOME", "memory://rolling/home")
    daily.configure(reference={"rolling": 2})
    first, *_, last = [daily.run(day, gaps) for day, gaps in enumerate([0, 0, 0.1, 0.1, 0.1], 1)]
    assert (first.verdict, first.error) == ("inconclusive", None)
    assert (last.findings[0].status, last.findings[0].reference, last.datasets["reference"].rows) == (
        "recurring",
        0,
        1600,
    )
    assert last.reference == "a rolling reference of 2 windows without open findings, from 2026-03-01 to 2026-03-02"


def test_a_seasonal_reference(daily):
    daily.configure(reference={"season": "7d", "start": "baseline.parquet"})
    first, _, week_later = (daily.run(day) for day in (1, 2, 8))
    assert first.reference.startswith("the starting source")
    assert week_later.datasets["reference"].digest == first.datasets["current"].digest


def test_the_reference_of_a_registered_model(daily, home, tmp_path):
    from mlflow.data.pandas_dataset import from_pandas
    from mlflow.entities import DatasetInput, InputTag

    home.mkdir()
    client, training = MlflowClient(*[f"sqlite:///{home}/mlflow.db"] * 2), orders(1234, 9)
    training.to_parquet(tmp_path / "training.parquet")
    run_id = client.create_run("0").info.run_id
    dataset = from_pandas(training, source=str(tmp_path / "training.parquet"))._to_mlflow_entity()
    client.log_inputs(run_id, [DatasetInput(dataset, [InputTag("mlflow.data.context", "training")])])
    client.create_registered_model("returns")
    client.set_registered_model_alias("returns", "live", client.create_model_version("returns", "x", run_id).version)
    daily.configure(reference={"model": "models:/returns@live"})
    report = daily.run(1)
    assert (report.datasets["reference"].rows, report.verdict) == (1234, "no_drift")
    assert report.reference == "the training data of version 1 of the model returns"
    daily.configure(reference={"model": "models:/returns@gone"})
    with pytest.raises(InputError, match="cannot be read from MLflow"):
        daily.run(2)


def test_mute_accept_and_undo(daily, receiver, home, capsys):
    found = daily.run(1, 0.1, mlflow=True).findings[0].id
    assert main(["review", "orders", "--mute", found]) == main(["review", "orders", "--acknowledge", "nope"]) == 2
    assert (
        main(["review", "orders", "--mute", found, "--until", "2099-01-01", "--reason", "known", "--who", "ops"]) == 0
    )
    client = MlflowClient(f"sqlite:///{home}/mlflow.db")
    (run,) = client.search_runs([client.get_experiment_by_name("orders").experiment_id])
    assert run.data.tags["date"] == "2026-03-01"
    assert run.data.tags["review"].startswith("Muted until 2099-01-01 by ops on")
    worse = daily.run(2, 0.4)
    assert (titles(receiver), worse.findings[0].review[0][:5]) == (["Drift"], "Muted")

    capsys.readouterr()
    assert main(["review", "orders", "--accept", "--who", "ops"]) == 0
    decision = capsys.readouterr().out.split()[-1].rstrip(".")
    after = daily.run(3, 0.4)
    assert (after.verdict, len(after.resolved)) == ("no_drift", 1)
    assert after.reference.startswith("the data of 2026-03-02, which ops accepted")
    assert main(["review", "orders", "--undo", decision]) == 0
    assert daily.run(4, 0.4).verdict == "drift"
    capsys.readouterr()
    assert main(["history", "orders", "--json"]) == 0
    assert [run["outcome"] for run in json.loads(capsys.readouterr().out)["runs"]] == [
        "drift",
        "drift",
        "no_drift",
        "drift",
    ]


def test_prune_keeps_what_references_and_open_findings_need(daily, home, capsys):
    daily.configure(reference={"rolling": 2})
    reports = [daily.run(day, 0.1 * (day > 4)) for day in range(1, 7)]
    before = sorted(home.rglob("*"))
    prune = ["prune", "--keep-days", "0", "--keep-runs", "0"]
    assert main(["prune"]) == main([*prune, "--dry-run"]) == 0
    assert sorted(home.rglob("*")) == before
    assert main(prune) == 0
    assert [Path(report.run_uri).exists() for report in reports] == [False] * 5 + [True]
    stored = [(home / "snapshots" / report.datasets["current"].digest).exists() for report in reports]
    assert stored == [False, False, True, True, True, True]  # the last two stand in, should the incident last
    assert daily.run(7, 0.1).findings[0].first_seen == "2026-03-05"


def segment(*tests, current=0.2):
    where = [Condition(column=column, op=op, value=value) for column, op, value in tests]
    return Finding(
        payload=Segment(), columns=[test.column for test in where], where=where, reference=0.1, current=current
    )


@pytest.mark.parametrize(
    ("other", "same"),
    [
        (segment(("age", "<=", 27), ("region", "in", ["north", "east"])), True),
        (segment(("age", "<=", 25), ("region", "in", ["north"]), ("items", ">", 1)), True),
        (segment(("age", "<=", 25), ("region", "in", ["north"]), current=0.02), False),
        (segment(("age", ">", 60), ("region", "in", ["north"])), False),
        (segment(("age", "<=", 25), ("region", "in", ["south"])), False),
        (segment(("items", "<=", 25), ("region", "in", ["north"])), False),
    ],
)
def test_findings_match_by_meaning(other, same):
    first = segment(("age", "<=", 25), ("region", "in", ["north"]))
    assert first.means(other) == other.means(first) == same


START = datetime(2026, 3, 1, tzinfo=UTC)
FINDING = segment(("age", "<=", 25), current=0.15)


def entry(day, state):
    moment = START + timedelta(days=day)
    return Entry(
        monitor="m",
        run=f"m/{day}",
        at=moment,
        interval=Interval.between(moment),
        verdict={"seen": "drift", "gone": "no_drift", "unknown": "no_drift"}[state],
        sightings=[Observation(finding=FINDING)] * (state == "seen"),
        retests=[Retest(finding=FINDING, holds=False)] * (state == "gone"),
    )


def events(states, **channel):
    """What a channel hears on each day."""
    entries, deliveries, heard = [], [], []
    for day, state in enumerate(states):
        entries.append(own := entry(day, state))
        news = news_for(Channel(env="X", **channel), Journal.holding(None, entries), own, deliveries, False, own.at)
        deliveries += [Delivery(at=own.at, title="", body="", told=[item.told for item in news.items])] * bool(news)
        heard.append([item.event for item in news.items])
    return heard


@given(st.lists(st.sampled_from(["seen", "gone", "unknown"]), max_size=12))
def test_a_channel_hears_each_start_and_each_end_once(states):
    expected, is_open = [], False
    for state in states:
        expected.append({("seen", False): ["new"], ("gone", True): ["resolved"]}.get((state, is_open), []))
        is_open = is_open if state == "unknown" else state == "seen"
    assert events(states) == expected


def test_reminders_and_severity():
    assert events(["seen"] * 5, remind_after_days=2) == [["new"], [], ["reminder"], [], ["reminder"]]
    assert events(["seen", "gone"], severity="high") == [[], []]


def test_runs_that_write_at_once_lose_nothing(tmp_path):
    folder = Folder.at(str(tmp_path))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda day: Journal(folder).record(entry(day, "seen")), reversed(range(40))))
    (incident,) = replay(Journal(folder).entries)
    assert [seen.run for seen, _ in incident.seen] == [f"m/{day}" for day in range(40)]
