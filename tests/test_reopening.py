"""An incident ends only when that is true, and stays ended when people follow the runbook."""

import pytest

from demo.data import orders
from dsdiff_ops import InputError, audit
from dsdiff_ops.cli import main
from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.store.folder import Folder
from tests.helpers import Daily, titles


@pytest.fixture
def daily(tmp_path, receiver):
    return Daily(tmp_path, receiver.url)


def journal(home):
    return Journal.of(Folder.at(str(home)), "orders")


def open_kinds(home):
    return [one.last.finding.kind for one in journal(home).incidents if one.resolved is None]


def test_reloading_the_days_of_a_fault_alerts_nobody(daily, receiver, home):
    for day, gaps in [(2, 0.1), (3, 0.1), (4, 0), (2, 0), (3, 0)]:
        daily.run(day, gaps)
        assert open_kinds(home) == ["missing"] * (len(receiver.alerts) == 1)
    assert titles(receiver) == ["Drift", "Resolved"]


@pytest.mark.parametrize(("first", "second", "left"), [(0, 0.1, ["missing"]), (0.1, 0, [])])
def test_a_lone_date_corrects_the_scheduled_run_of_that_day(daily, home, first, second, left):
    daily.load(2, first)
    audit(config=daily.file, at="2026-03-02/2026-03-03")
    daily.run(2, second)
    assert open_kinds(home) == left


def test_a_seasonal_monitor_outlasts_a_long_incident(daily, receiver):
    daily.configure(reference={"season": "1d"})
    reports = [daily.run(day, 0.1 * (1 < day < 7), rows=400) for day in range(1, 8)]
    assert ("5 seasons" in reports[5].reference, titles(receiver)) == (True, ["Drift", "Resolved"])


def test_a_fault_is_not_over_because_the_reference_has_it_too(daily, home):
    daily.configure(reference={"season": "1d"})
    for day in (2, 3, 1, 2):
        daily.run(day, 0.1 * (day > 1))
    assert open_kinds(home) == ["missing"]


def test_a_column_stays_missing_when_the_reference_has_lost_it_too(daily, home, monkeypatch):
    monkeypatch.setattr("dsdiff_ops.monitor.references._LEAST_REACH", 1)
    daily.configure(reference={"rolling": 1})
    for day in range(1, 6):
        report = audit(
            None, orders(400, day).drop(columns=["age"] * (day > 1)), config=daily.file, at=f"2026-03-0{day}"
        )
    assert (report.deciding, len(report.still_open)) == ([], 1)


def test_undoing_an_acceptance_opens_the_incident_again(daily, home):
    daily.run(2, 0.1)
    assert main(["review", "orders", "--accept"]) == 0
    daily.run(3, 0.1)
    assert open_kinds(home) == []
    assert main(["review", "orders", "--undo", journal(home).decisions[0].id]) == 0
    assert open_kinds(home) == ["missing"]


def test_a_channel_hears_that_its_finding_was_withdrawn(daily, receiver, home):
    daily.run(20, 0.1)
    assert main(["review", "orders", "--withdraw", "2026-03-20"]) == 0
    for day in (1, 2):
        daily.run(day)
    daily.run(20, 0.1)
    assert titles(receiver) == ["Drift", "Withdrawn", "Drift"]
    assert [*map(journal(home).is_withdrawn, journal(home).runs)] == [False, False, True, False]


def test_late_data_that_has_since_come_is_not_told(daily, receiver):
    receiver.status = 500
    with pytest.raises(InputError):
        daily.run(1, rows=0)
    receiver.status = 200
    daily.run(1)
    assert (main(["publish"]), receiver.alerts) == (0, [])
