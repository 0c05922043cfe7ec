"""What the list and a monitor's page show. tests/test_scheduler.py has them in Airflow."""

import json
import os
import re
import shutil
import tarfile
from datetime import UTC, datetime, timedelta
from html import unescape
from threading import Event

import pandas as pd
import pytest

from dsdiff_ops.config import Monitor
from dsdiff_ops.model import Interval, Redact, ScoredWindow, Trigger
from dsdiff_ops.monitor.cadence import Cadence
from dsdiff_ops.pages import histories
from dsdiff_ops.publish.outbox import Pending
from dsdiff_ops.report.overview import Overview
from dsdiff_ops.runner import status
from dsdiff_ops.runner.dating import Dating
from tests.helpers import PROJECT
from tests.histories import Written, client, fault, patient, states  # noqa: F401

LATE = {"trouble": "late", "verdict": "inconclusive", "lead": "No rows arrived."}


def listed(folder=None, **query):
    return states(client(folder).get("/", params=query).text)


def own_page(**query):
    return client().get("/monitor", params={"name": "orders"} | query).raise_for_status().text


def pending(written, to):
    Pending(run="orders/1", monitor="orders", to=to).note(written.home)


def damage_in_place(written, folder):
    file = min((folder / "home" / "history" / "orders" / "entries").iterdir())
    file.write_bytes(b"?" * file.stat().st_size)


TROUBLES = {
    "Drift": lambda written, folder: written.run(-0.001, fault("channel"), run="again"),
    "Late data": lambda written, folder: written.run(-1, **LATE),
    "Could not finish": lambda written, folder: written.run(-1, **LATE | {"trouble": "failed"}),
    "Inconclusive": lambda written, folder: written.run(-1, verdict="inconclusive"),
    "Gate failed": lambda written, folder: written.run(-1, verdict="fail"),
    "Broken file": lambda written, folder: (folder / "orders.yaml").write_text("sorce: a.csv"),
    "Deleted": lambda written, folder: (folder / "orders.yaml").unlink(),
    "Alerts not sent": lambda written, folder: pending(written, "alerts"),
    "Not in MLflow": lambda written, folder: pending(written, "mlflow"),
    "Damaged records": damage_in_place,
    "Approval waiting": lambda written, folder: written.ask(written.journal.entries[-1]),
}


@pytest.mark.parametrize("state", TROUBLES)
def test_a_running_server_stops_showing_green(state, home, tmp_path):
    (written := Written(home).calm()).declare(tmp_path)
    browser = client()
    assert states(browser.get("/").text) == {"orders": "No drift"}
    TROUBLES[state](written, tmp_path)
    assert states(browser.get("/").text) == listed(show="attention") == {"orders": state}
    assert listed(show="healthy") == {} and "callout good" not in own_page()


def test_a_monitor_is_overdue_by_its_schedule_or_else_by_its_habit(home, tmp_path):
    for name, ago, schedule in [("hourly", 0.2, "@hourly"), ("daily", 0.9, "@daily"), ("yearly", 3, "@yearly")]:
        (written := Written(home, name)).run(ago)
        written.declare(tmp_path, schedule=schedule)
    Written(home, "stopped").calm(9, 2)
    Written(home, "a little late").calm(9, 1)
    found = listed()
    assert {name for name in found if found[name] == "Overdue"} - {"yearly"} == {"hourly", "stopped"}
    assert found["yearly"] == "No drift" or datetime.now(UTC).timetuple().tm_yday < 5


def runs_at(home, *moments, lasting=timedelta(minutes=10)):
    days = ((one, one.date() - timedelta(days=1)) for one in moments)
    made = Written(home).entry
    return [
        made(0, began=one, at=one + lasting, interval=Interval.between(day, day + timedelta(days=1)))
        for one, day in days
    ]


def test_a_weekend_is_usual_and_one_outage_is_not(home):
    march = [datetime(2026, 3, day, 6, tzinfo=UTC) for day in range(2, 21)]
    weekdays = Cadence.of(runs_at(home, *(one for one in march if one.weekday() < 5)))
    assert weekdays.due_by_habit() > march[-1] + timedelta(days=3)
    assert Cadence.of(runs_at(home, *march[:10], *march[-2:])).due_by_habit() < march[-1] + timedelta(days=2)


def test_runs_that_catch_up_set_no_habit_of_minutes(home):
    now = datetime.now(UTC)
    runs = [Written(home).entry(ago, began=now - timedelta(minutes=ago), at=now) for ago in range(9)]
    assert Cadence.of(runs).due_by_habit() > now + timedelta(days=1)


def test_quick_tries_and_reruns_set_no_habit(home):
    start, made = datetime(2026, 3, 2, 9, 30, tzinfo=UTC), Written(home).entry
    tries = [start + timedelta(days=day, seconds=20 * n) for day in (0, 1) for n in range(4)]
    undated = [made(0, began=one, at=one, interval=Interval.between(one)) for one in tries]
    assert [Cadence.of(undated[:count]).due_by_habit() for count in (2, 4, 8)] == [None] * 3
    hours = [start + timedelta(hours=2 * n) for n in range(5)]
    assert Cadence.of(runs_at(home, *hours)).due_by_habit() is None  # all of one day's data
    assert Cadence.of([made(0, began=one, at=one, interval=Interval.between(one)) for one in hours]).due_by_habit()


def test_the_hour_after_midnight_is_no_day(home):
    midnight, hour = datetime(2026, 3, 2, tzinfo=UTC).timestamp(), 3_600
    first = Interval.of(midnight, midnight + hour)
    days = Interval.of(midnight, midnight), Interval.of_rows(midnight, midnight + 17 * hour, "UTC")
    assert (first.label, {one.label for one in days}) == ("2026-03-02 00:00", {"2026-03-02"})
    stored = (written := Written(home)).run(0, interval=first.but(label="2026-03-02"))  # by an earlier release
    assert written.journal.as_known(first) == stored.interval


@pytest.mark.parametrize(("hours", "label"), [(1, "2026-03-02 00:00"), (24, "2026-03-02")])
def test_rows_from_midnight_on_are_a_day_unless_loads_are_frequent(hours, label, home):
    times = pd.date_range("2026-03-02", periods=40, freq="min", tz="UTC")
    before = times[0].timestamp() - 3_600 * hours
    (written := Written(home)).run(0, interval=Interval.of(before, before + 2_400))
    monitor = Monitor(name="orders", reference="a.csv", current="b.csv", time="at")
    assert Dating(monitor, written.journal, Trigger(), "at").interval(pd.DataFrame({"at": times}), None).label == label


def test_catching_up_on_past_days_does_not_put_off_the_next_deadline(home):
    now, made = datetime(2026, 3, 20, 0, 10, tzinfo=UTC), Written(home).entry
    days = [now.date() - timedelta(days=back) for back in range(9, 0, -1)]
    runs = [made(0, began=now, at=now, interval=Interval.between(day, day + timedelta(days=1))) for day in days]
    assert Cadence.of(runs).due_by_schedule("@daily", "UTC", True) == datetime(2026, 3, 21, 1, 10, tzinfo=UTC)


def test_the_deadline_follows_the_zone_and_allows_for_the_usual_queue(home):
    queued = [datetime(2026, 3, day, 3, tzinfo=UTC) for day in (2, 3, 4)]
    cadence = Cadence.of(runs_at(home, *queued, datetime(2026, 3, 4, 15, tzinfo=UTC)))  # the last one by hand
    assert cadence.due_by_schedule("0 0 * * *", "UTC", True) == datetime(2026, 3, 5, 4, 20, tzinfo=UTC)
    assert cadence.due_by_schedule("0 0 * * *", "Europe/Berlin", True) == datetime(2026, 3, 5, 3, 20, tzinfo=UTC)
    assert cadence.due_by_schedule("@once", "UTC", True) is None


def test_a_killed_run_shows_until_a_later_one_ends(home):
    written = Written(home).calm(5, 1)
    moment = written.now - timedelta(hours=3)
    written.journal.begin(written.entry(3 / 24, "killed", interval=Interval.between(moment.replace(second=1))))
    assert listed() == {"orders": "Not finished"}
    written.run(0, run="later", interval=written.entry(1).interval)  # its data is older than that moment
    assert listed() == {"orders": "No drift"}
    assert Overview.of(written.journal, 9).latest.id == "later"
    written.journal.begin(written.entry(-0.001, "going"))
    assert listed() == {"orders": "No drift"} and "Running" in own_page()


def test_a_rerun_of_an_old_date_does_not_hide_late_data(home):
    written = Written(home).calm(5, 1)
    written.run(0.01, run="today", interval=written.entry(0).interval, **LATE)
    written.run(0, run="old", interval=written.entry(4).interval)
    assert listed() == {"orders": "Late data"}


def test_monitors_that_never_ran_are_listed_and_a_moved_file_is_found(home, tmp_path):
    (folder := tmp_path / "monitors").mkdir()
    (folder / "fresh.yaml").write_text("source: a.csv")
    (folder / "typo.yaml").write_text("sorce: a.csv")
    Written(home).calm().declare(tmp_path, name="orders").rename(folder / "renamed.yaml")
    assert [*listed(folder).items()] == [("typo", "Broken file"), ("fresh", "No run yet"), ("orders", "No drift")]
    assert "Did you mean &#39;source&#39;?" in client(folder).get("/monitor?name=typo").text


def test_the_list_is_ordered_by_need_and_searched_and_paged(home):
    for number in range(52):
        Written(home, f"calm{number:02}").run(0)
    Written(home, "a-late").run(0, **LATE)
    Written(home, "slight").run(0, fault("zip", share=0.05))
    Written(home, "worst").run(0, *map(fault, ("channel", "age", "city")))
    seen = fault("zip")
    (known := Written(home, "known")).journal.decide(known.run(0, seen), action="acknowledge", who="ann", sighting=seen)
    first = client().get("/").text
    assert [*states(first)][:5] == ["worst", "slight", "a-late", "known", "calm00"]
    for words in ("1 to 50 of 56 monitors", "1 more open incident", "Acknowledged by ann"):
        assert words in first
    assert len({**states(first), **listed(page=2)}) == 56 and listed(page=99) == listed(page=2)
    assert ([*listed(q="ZIP")], [*listed(q="zip acknowl")], [*listed(q="late")]) == (
        ["slight", "known"],
        ["known"],
        ["a-late"],
    )


def test_a_mute_that_has_run_out_needs_a_person_again(home):
    entry = (written := Written(home)).run(0, seen := fault("zip"))
    for days, state in ((-1, "Drift"), (1, "Muted")):
        written.journal.decide(entry, action="mute", who="ann", sighting=seen, until=written.now + timedelta(days))
        assert listed() == {"orders": state}


@pytest.mark.parametrize("stored", [b"{", b"[]", b'{"format_version": 99}', b'{"format_version": 2, "stamp": "old"}'])
def test_a_status_that_cannot_be_used_is_made_anew(stored, home):
    (written := Written(home)).run(0, fault("zip"))
    (folder := written.journal.folder).write("status.json", stored)
    assert listed() == {"orders": "Drift"}
    assert status.stored_status(folder, status.stamp_of(folder, folder.names())).open


@pytest.mark.parametrize("name", ["monitor.json", "started/a.json", "questions/a.json", "decisions/a.json"])
def test_a_record_of_a_later_release_is_named(name, home):
    Written(home).calm()
    (file := home / "history" / "orders" / name).parent.mkdir(exist_ok=True)
    file.write_text('{"format_version": 99}')
    assert listed() == {"orders": "Damaged records"} and f"{file} is damaged" in own_page()


def test_damage_to_an_old_record_shows_once_the_monitors_page_was_opened(home, tmp_path, monkeypatch):
    monkeypatch.setattr(status, "_WATCHED", 1)
    written = Written(home).calm()
    (home / "history" / "notes.txt").touch()
    assert listed() == {"orders": "No drift"}
    damage_in_place(written, tmp_path)
    assert "is damaged" in own_page() and listed() == {"orders": "Damaged records"}


def test_histories_that_are_slow_to_replay_are_counted_meanwhile(home, monkeypatch):
    Written(home).calm()
    go = Event()
    monkeypatch.setattr(histories, "_SMALL_HOME", 0)
    monkeypatch.setattr(histories, "_WAIT_SECONDS", 0.01)
    monkeypatch.setattr(histories, "renew_status", lambda journal: go.wait(30) and status.renew_status(journal))
    page = (browser := client()).get("/").text
    assert "Still reading the history of 1 more monitor" in page and "No monitor" not in page
    go.set()
    monkeypatch.setattr(histories, "_WAIT_SECONDS", 30)
    assert states(browser.get("/").text) == {"orders": "No drift"}


def test_a_small_home_is_listed_whole(home, monkeypatch):
    Written(home).calm()
    monkeypatch.setattr(histories, "_WAIT_SECONDS", 0)
    monkeypatch.setattr(histories, "renew_status", lambda journal: Event().wait(0.1) or status.renew_status(journal))
    assert listed() == {"orders": "No drift"}


def test_a_home_on_another_file_system_notices_new_runs(monkeypatch, tmp_path):
    monkeypatch.setenv("DSDIFF_HOME", uri := f"memory://{tmp_path.name}")
    written = Written(uri).calm(3, 1)
    assert listed() == {"orders": "No drift"}
    written.run(0, fault("zip"))
    assert listed() == {"orders": "Drift"} and "Volume" in own_page()


def test_what_is_withheld_later_leaves_both_pages(home):
    written = Written(home)
    entry = written.run(1, seen := fault("channel", value="SECRET"))
    written.journal.decide(entry, action="acknowledge", who="ann", sighting=seen)
    assert "SECRET" in client().get("/").text
    written.run(0, redact=Redact(columns=["channel"]), retests=[])
    assert "SECRET" not in client().get("/").text + own_page() and listed(q="secret") == {}


def test_peoples_text_stays_text(home):
    name = '<img src=x> & "a/b"'
    entry = (written := Written(home, name)).run(0, seen := fault("zip", "<img src=y>"))
    written.journal.decide(entry, action="acknowledge", who="<img src=z>", reason="<img>", sighting=seen)
    browser = client()
    listing = browser.get("/", params={"q": "<img"}).text
    own = browser.get(unescape(re.search(r'<h2><a href="(.*?)"', listing)[1])).raise_for_status().text
    report = browser.get(unescape(re.search(r'href="(report.*?)"', own)[1])).raise_for_status().text
    assert [*states(listing)] == [name] and "<img" not in listing + own + report


def test_the_page_leads_to_every_run_and_incident(home):
    written = Written(home)
    for ago in range(130, -1, -1):
        written.run(ago, *[fault(f"column{ago // 10}")] * (ago % 10 in (5, 6)))
    first = own_page()
    assert "1 to 10 of 13 incidents" in first and "1 to 10 of 131 runs" in first
    assert len({*re.findall(r"column\d+", first + own_page(incidents=2))}) == 13
    began, ended = (written.entry(ago).interval.label for ago in (6, 4))
    assert f"From <time>{began}</time>, resolved on <time>{ended}</time>" in first
    earlier = own_page(until=re.search(r"until=([\d-]+)#calendar\">Earlier", first)[1])
    assert len({*re.findall(r'class="day \w+" title="([\d-]+)', first + earlier)}) == 131 and ">Later<" in earlier
    assert "131 to 131 of 131 runs" in own_page(runs=14)


def test_a_day_shows_its_correction_and_leads_to_both_runs(home):
    (written := Written(home)).run(0.001, fault("zip"), run="first", interval=(day := written.entry(0).interval))
    written.run(0, run="second", interval=day.but(revision=1))
    assert f'title="{day.label}: No drift, of 2 runs"' in own_page()
    assert own_page(day=day.label).count(">replaced<") == 1


def test_trends_have_what_the_runs_measured(home):
    written = Written(home)
    for ago in (2, 1, 0):
        entry = written.entry(ago)
        known = {"start": entry.interval.start, "label": entry.interval.label, "run": entry.run, "digest": str(ago)}
        scored = ScoredWindow(**known, rows=9, estimated={"f1": 0.5}, measured={"f1": 0.6} if ago else {})
        metrics = {"summary/aucc": 70 + ago}
        written.run(
            ago, *[fault("zip")] * (ago == 1), rows=100 + ago, digest=str(ago), scored=[scored], metrics=metrics
        )
    shutil.rmtree(home / "runs" / written.entry(2).run)
    curves = [json.loads(unescape(one)) for one in re.findall(r'data-shape="(.*?)"', own_page())]
    assert {one["title"]: one["series"] for one in curves} == {
        "Volume": {"rows": [102, 101, 100]},
        "Open incidents": {"incidents": [0, 1, 0]},
        "The model's F1": {"measured": [0.6, 0.6, None], "estimated": [0.5, 0.5, 0.5]},
        "AUCC": {"AUCC": [None, 71, 70]},
    }


def test_trends_count_no_incident_on_a_corrected_day_and_no_rows_on_an_empty_one(home):
    written = Written(home)
    for ago in (4, 3, 2):
        written.run(ago, fault("zip"))
    written.reload(3)
    written.run(1, trouble=None, lead="No rows were due.")
    written.run(0, **LATE)
    volume, incidents = (json.loads(unescape(one))["series"] for one in re.findall(r'data-shape="(.*?)"', own_page()))
    assert (volume["rows"], incidents["incidents"]) == ([1000, 1000, 1000, 0, 0], [1, 0, 1, 1, 1])


def test_a_report_that_no_longer_counts_says_so_and_leads_to_the_one_that_does(home):
    def report(run):
        return unescape(client().get("/report", params={"monitor": "orders", "run": run}).raise_for_status().text)

    written = Written(home)
    repeated, first = written.run(1, run="repeated"), written.run(0, fault("zip"), run="first")
    written.reload(1, interval=repeated.interval, digest=repeated.digest)
    second = written.reload(0)
    for old, new in (("first", "again0"), ("repeated", "again1")):
        assert "was replaced" in report(old) and f'run={new}"' in report(old) and "no longer" not in report(new)
    written.journal.decide(second, action="withdraw", who="ann")
    assert "was withdrawn" in report("again0") and 'run=first"' in report("again0")
    assert "no longer" not in report("first")
    written.journal.decide(first, action="withdraw", who="ann")
    assert "No other run counts" in report("first")


def test_a_report_is_served_in_a_sandbox_also_while_its_run_is_redone(home):
    entry = (written := Written(home)).run(0, run="r")
    os.rename(home / "runs" / entry.run, home / "runs" / entry.attempt)
    written.journal.begin(written.entry(-0.001, "r"))
    (browser := client()).cookies["dsdiff_theme"] = "dark"
    served = browser.get("/report?monitor=orders&run=r")
    assert '<html data-theme="dark">' in served.text and 'href="monitor?name=orders"' in served.text
    policy = served.headers["content-security-policy"]
    assert policy.startswith("sandbox ") and "allow-same-origin" not in policy and policy.endswith("script-src 'none'")


@pytest.mark.parametrize(
    ("path", "code", "words"),
    [
        ("/report?monitor=orders&run=..", 404, "no such run"),
        ("/report?monitor=orders&run=pruned", 200, "was pruned"),
        ("/report?monitor=..&run=pruned", 404, "no such monitor"),
        ("/monitor?name=", 404, "no such monitor"),
        ("/monitor?name=orders&until=soon", 400, "mistyped"),
        ("/monitor?name=orders&until=0001-01-01&runs=-5&day=9999-12-31", 200, "Calendar"),
        ("/report", 400, "incomplete"),
        ("/docs", 404, "no such page"),
    ],
)
def test_a_bad_link_gets_a_sentence(path, code, words, home):
    shutil.rmtree(home / "runs" / Written(home).run(0, run="pruned").run)
    answer = client().get(path)
    assert (answer.status_code, words in answer.text, answer.text[:9]) == (code, True, "<!DOCTYPE")


def test_a_home_of_the_first_release_opens(tmp_path):
    with tarfile.open(PROJECT / "tests" / "released" / "format_1" / "home.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    names = listed()
    assert len(names) > 5
    for name in names:
        report = re.search(r'href="(report.*?)">Latest report', own_page(name=name))[1]
        assert 'id="dsdiff-bar"' in client().get(unescape(report)).text
