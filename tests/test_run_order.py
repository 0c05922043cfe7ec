"""The history only grows, and says the same in whatever order its runs were made."""

import json
import shutil
import uuid
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from fsspec.implementations.memory import MemoryFileSystem
from hypothesis import given, settings
from hypothesis import strategies as st

from dsdiff_ops import InputError, audit
from dsdiff_ops.cli import main
from dsdiff_ops.config import load_monitor
from dsdiff_ops.model import Entry, Interval, Observation, Retest
from dsdiff_ops.monitor.incidents import replay, with_ids
from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.runner import finish, prepare, rechecking, run_step, run_uri_for
from dsdiff_ops.runner.triggers import trigger_of
from dsdiff_ops.store.folder import Folder
from tests.helpers import Daily, titles
from tests.streams import changed, day_of, in_leipzig, sound_orders
from tests.test_history import START, segment

FINDINGS = {column: segment((column, "<=", 25)) for column in ("age", "items")}
DAYS = st.lists(
    st.fixed_dictionaries(dict.fromkeys(FINDINGS, st.sampled_from(["seen", "gone", "gone", "holds", "unknown"]))),
    min_size=1,
    max_size=7,
)


class Simulated:
    """The real history, with runs whose findings are given. A run begins, reads the history, and then writes to it."""

    def __init__(self, days):
        self.days, self.home, self.reported = days, Folder(MemoryFileSystem(skip_instance_cache=True), "/home"), []
        self.home.fs.store, self.home.fs.pseudo_dirs = {}, [""]

    @property
    def journal(self):
        return Journal.of(self.home, "m")

    def retests(self, home, journal, entry):
        states, earlier = self.days[entry.rows], replay(journal.before(entry.interval))
        still_open = [one.last.finding for one in earlier if one.resolved is None]
        tested = ((one, states[one.columns[0]]) for one in still_open)
        return [Retest(finding=one, holds=state == "holds") for one, state in tested if state in ("gone", "holds")]

    def run(self, day):
        began = datetime.now(UTC)
        yield
        journal, seen = self.journal, [name for name, state in self.days[day].items() if state == "seen"]
        entry = Entry(
            monitor="m",
            run=f"m/{uuid.uuid4().hex}",
            at=datetime.now(UTC),
            began=began,
            interval=Interval.between(START + timedelta(days=day)),
            verdict="drift" if seen else "no_drift",
            rows=day,
            digest=str(day),
            sightings=[Observation(finding=FINDINGS[name]) for name in seen],
        )
        entry = entry.but(interval=journal.placed(entry))
        entry = with_ids(entry.but(retests=self.retests(None, journal, entry)), journal.entries, [])
        yield
        journal.record(entry.but(at=datetime.now(UTC)))
        with patch.object(rechecking, "_retests", self.retests):
            rechecking.recheck(self.home, "m")
        self.reported += [(entry.run, one.finding, one.id) for one in entry.sightings]

    @property
    def open(self):
        return {one.last.finding.columns[0]: one for one in self.journal.incidents if one.resolved is None}


@settings(max_examples=120)
@given(DAYS, st.data())
def test_any_order_or_overlap_leaves_the_same_incidents_open_under_the_ids_that_were_reported(days, data):
    in_order, mixed = Simulated(days), Simulated(days)
    for day in range(len(days)):
        list(in_order.run(day))
    again = data.draw(st.lists(st.integers(0, len(days) - 1), max_size=2))
    runs = [mixed.run(day) for day in [*range(len(days)), *again]]
    for turn in data.draw(st.permutations([*range(len(runs))] * 3)):
        before = {(name, one.seen[-1][0].rows): one.id for name, one in mixed.open.items()}
        next(runs[turn], None)
        after = {(name, one.seen[-1][0].rows): one.id for name, one in mixed.open.items()}
        assert all(after.get(key, own) == own for key, own in before.items())
    expected, found = ({name: one.first.interval.label for name, one in own.open.items()} for own in (in_order, mixed))
    assert found == expected
    for run, finding, given_id in mixed.reported:
        assert any(given_id in one.ids and one.was(finding) for one in mixed.journal.incidents), run


@given(st.permutations(range(5)), st.data())
def test_one_lasting_finding_has_one_id_however_its_runs_overlap(order, data):
    mixed = Simulated([{"age": "seen", "items": "gone"}] * 5)
    runs = [mixed.run(day) for day in order]
    for turn in data.draw(st.permutations([*range(5)] * 3)):
        next(runs[turn], None)
    assert {given_id for *_, given_id in mixed.reported} == {mixed.open["age"].id}


@pytest.fixture
def daily(tmp_path, receiver):
    return Daily(tmp_path, receiver.url)


def history(capsys, code=0):
    capsys.readouterr()
    assert main(["history", "orders", "--json"]) == code
    return json.loads(capsys.readouterr().out)


def outcomes(capsys):
    return [run["outcome"] for run in history(capsys)["runs"]]


def worked(daily, run_id, day, gaps=0.0):
    """A run that lacks only its `finish`."""
    daily.load(day, gaps)
    monitor, trigger = load_monitor(daily.file), trigger_of(f"2026-03-{day:02}", False)
    uri = prepare(monitor, run_uri_for("orders", run_id), occasion=trigger)
    for name in monitor.steps():
        run_step(uri, name)
    return uri


def test_three_days_run_backwards_end_the_finding(daily, receiver, capsys):
    reports = [daily.run(day, gaps) for day, gaps in [(3, 0), (2, 0.1), (1, 0.1)]]
    assert (history(capsys)["open"], reports[1].findings[0].id) == ([], reports[2].findings[0].id)
    (alert,) = receiver.alerts
    assert titles(receiver) == ["Past drift"]
    assert "Came on 2026-03-02 and went on 2026-03-03" in alert["message"]


@pytest.mark.parametrize(("broken", "still_open"), [([26], 0), ([26, 27], 1)])
def test_a_series_run_backwards(tmp_path, capsys, broken, still_open):
    sound = sound_orders(30)
    changed(sound, "amount", in_leipzig(sound) & day_of(sound).isin(broken), np.nan).to_parquet(tmp_path / "t.parquet")
    (tmp_path / "orders.yaml").write_text("source: t.parquet\nengines: [segments]")
    _, first = (audit(config=tmp_path / "orders.yaml", at=day) for day in ("2026-03-02", "2026-03-01"))
    assert first.verdict == "drift"
    assert len(history(capsys)["open"]) == still_open


def test_a_corrected_day_resolves_the_finding_that_it_began(tmp_path):
    sound = sound_orders(30)
    (file := tmp_path / "orders.yaml").write_text("source: t.parquet\nengines: [segments]")
    changed(sound, "amount", in_leipzig(sound) & (day_of(sound) == 26), np.nan).to_parquet(tmp_path / "t.parquet")
    (finding,) = audit(config=file, at="2026-03-01").deciding
    sound.to_parquet(tmp_path / "t.parquet")
    assert [one.id for one in audit(config=file, at="2026-03-01").resolved] == [finding.id]


@pytest.mark.parametrize("first", [0, 1])
def test_two_runs_on_one_interval_both_stay_and_the_drift_stands(daily, capsys, first):
    runs = [worked(daily, "faulty", 1, 0.1), worked(daily, "calm", 1)]
    assert [finish(uri).resolved for uri in (runs[first], runs[1 - first])] == [[], []]
    assert (outcomes(capsys), len(history(capsys)["open"])) == (["drift", "no_drift"], 1)


def test_a_rerun_that_sees_less_hides_nothing(daily, capsys):
    daily.run(1, 0.1)
    assert len(daily.run(1, 0.1, ignore=["amount"]).still_open) == 1
    assert outcomes(capsys) == ["drift", "no_drift"]


def test_failed_and_killed_runs_stay_on_record(daily, capsys):
    daily.run(1, 0.1)
    with pytest.raises(InputError):
        daily.run(1, rows=0)
    worked(daily, "killed", 2)
    assert (outcomes(capsys), len(history(capsys)["open"])) == (["drift", "late", "unfinished"], 1)


def test_a_cleared_run_keeps_the_report_of_its_earlier_attempt(daily, home, capsys):
    for gaps in (0.1, 0):
        finish(worked(daily, "night", 1, gaps))
    marks = history(capsys)["runs"]
    reports = [json.loads((home / "runs" / "orders" / mark["id"] / "report.json").read_text()) for mark in marks]
    assert [one["verdict"] for one in reports] == [mark["outcome"] for mark in marks] == ["drift", "no_drift"]
    assert main(["rows", "orders", "1", "--run", marks[0]["id"]]) == 0
    assert len(capsys.readouterr().out.splitlines()) == 81


def test_an_acceptance_is_told_as_one_and_holds_for_its_own_day(daily, receiver):
    daily.run(1, 0.1)
    assert main(["review", "orders", "--accept", "--who", "ops"]) == 0
    assert main(["audit", "--config", str(daily.file), "--at", "2026-03-01", "--fail-on-drift", "--no-mlflow"]) == 0
    reloaded = daily.run(1, 0.1, rows=900)
    assert (reloaded.verdict, titles(receiver)) == ("no_drift", ["Drift", "Accepted"])
    assert "Accepted as normal by ops" in receiver.alerts[1]["message"]
    page = reloaded.page.replace("resolvedOptions", "")  # in the charts' script
    assert "esolved" not in reloaded.summary + page + json.dumps(receiver.alerts)


def test_a_digest_points_to_the_report_of_each_finding(daily, receiver):
    first = daily.run(1, 0.1, backfill=True)
    daily.run(2, backfill=True)
    daily.load(3)
    third = audit(None, daily.current, config=daily.file, at="2026-03-03", backfill=True, limits={"age": {"max": 30}})
    daily.run(4, backfill=True)
    assert main(["publish"]) == 0
    (digest,) = receiver.alerts
    *_, gaps, limit, footer = digest["message"].splitlines()
    assert ("Missing values" in gaps, footer.split()[-1]) == (True, f"{first.run_uri}/report.html")
    assert ("age" in limit, limit.split()[-1]) == (True, f"{third.run_uri}/report.html")


@pytest.mark.parametrize(
    "at", ["2062-03-01", f"2026-03-01/{date.today() + timedelta(days=5)}", "2026-03-02/2026-03-01"]
)
def test_a_date_that_cannot_be_right_is_refused(daily, home, at):
    assert main(["audit", "--config", str(daily.file), "--at", at]) == 2
    assert not (home / "history").exists()


def test_a_withdrawn_run_no_longer_counts(daily, capsys):
    daily.run(1, 0.1)
    daily.run(20)  # mistyped, and of other data
    assert (history(capsys)["open"], main(["review", "orders", "--withdraw", "2026-03-02"])) == ([], 2)
    assert main(["review", "orders", "--withdraw", "2026-03-20"]) == 0
    decision = capsys.readouterr().out.split()[-1].rstrip(".")
    assert (outcomes(capsys), len(history(capsys)["open"])) == (["drift", "withdrawn"], 1)
    assert main(["review", "orders", "--accept"]) == 0
    assert "rows of 2026-03-01" in capsys.readouterr().out
    assert main(["review", "orders", "--undo", decision]) == 0
    assert outcomes(capsys) == ["drift", "no_drift"]


@pytest.mark.parametrize(
    ("reference", "days", "used"),
    [({"rolling": 2}, [1, 2, 3], "the rolling window of 2026-03-01"), ({"season": "7d"}, [1, 8, 15], "2 seasons")],
)
def test_a_reference_does_without_a_snapshot_that_is_gone(daily, home, reference, days, used):
    daily.configure(reference=reference)
    _, lost = (daily.run(day) for day in days[:2])
    snapshot = home / "snapshots" / lost.datasets["current"].digest
    shutil.rmtree(snapshot) if "season" in reference else (snapshot / "data.parquet").unlink()
    report = daily.run(days[2])
    assert (report.verdict, used in report.reference) == ("no_drift", True)


@pytest.mark.parametrize("content", ["", "[]", '{"format_version": 2}'])
def test_a_damaged_record_is_named(daily, home, capsys, content):
    plan = Path(daily.run(1).run_uri, "plan.json")
    (entry,) = home.glob("history/orders/entries/*")
    for path, commands in [(plan, [["prune"]]), (entry, [["prune"], ["history"], ["history", "orders"]])]:
        path.write_text(content)
        for command in commands:
            assert (main(command), str(path) in capsys.readouterr().err) == (1, True)
    assert entry.name in " ".join(daily.run(2).notes)
