"""What a release stored opens whole, and its monitors carry on with the same finding ids."""

import json
import tarfile
from pathlib import Path

import pandas as pd
import pytest

from dsdiff_ops.cli import main
from dsdiff_ops.runner import Run, finish
from tests.helpers import titles
from tests.released.scenario import CASES, faulty, run_day

FROZEN = Path(__file__).parent / "released" / "format_1"
HISTORY = {one["monitor"]: one for one in json.loads((FROZEN / "history.json").read_text())}
SLOW = ("every_engine", "signals", "redacted", "suite")
EACH_CASE = pytest.mark.parametrize(
    "case", [pytest.param(case, marks=[pytest.mark.slow] * (case in SLOW)) for case in CASES]
)


@pytest.fixture(autouse=True)
def unpacked(tmp_path, home, receiver, monkeypatch):
    with tarfile.open(FROZEN / "home.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    assert home.is_dir()
    monkeypatch.setenv("FROZEN_ALERT_URL", receiver.url)


def printed(capsys, *arguments):
    capsys.readouterr()
    assert main(list(map(str, arguments))) == 0
    return capsys.readouterr().out


def open_ids(monitor):
    return [finding["id"] for finding in HISTORY[monitor]["open"]]


def released_report(case):
    return json.loads((FROZEN / "reports" / f"{case}.json").read_text())


def has_keys_of(new, old):
    return not isinstance(old, dict) or all(key in new and has_keys_of(new[key], old[key]) for key in old)


def test_the_history_reads_as_it_did(capsys):
    assert json.loads(printed(capsys, "history", "--json")) == list(HISTORY.values())


def test_every_report_opens_as_it_was_written(home):
    runs = list(home.glob("runs/*/*"))
    assert len(runs) == sum(len(monitor["runs"]) for monitor in HISTORY.values())
    for folder in runs:
        assert Run(str(folder)).report().to_dict() == json.loads((folder / "report.json").read_text())


@EACH_CASE
def test_a_stored_run_finishes_again(case, home):
    (folder,) = home.glob(f"runs/case_{case}/*")
    old, new = released_report(case), finish(str(folder)).to_dict()
    assert new["verdict"] == old["verdict"]
    assert new["engines"] == old["engines"]
    keys = ("id", "kind", "columns", "where", "reference", "current", "rows")
    assert [[one[key] for key in keys] for one in new["findings"] if one["decides"]] == [
        [one[key] for key in keys] for one in old["findings"] if one["decides"]
    ]
    assert case == "redacted" or [one["kind"] for one in new["findings"]] == [one["kind"] for one in old["findings"]]


@EACH_CASE
def test_the_same_input_keeps_its_verdict_its_kinds_and_its_keys(case):
    old, new = released_report(case), CASES[case]("again").to_dict()
    assert (new["format_version"], new["verdict"], new.keys() >= old.keys()) == (1, old["verdict"], True)
    before, after = (
        {(one["kind"], *one["columns"]): one for one in r["findings"] if one["decides"]} for r in (old, new)
    )
    assert case == "signals" or after.keys() == before.keys()  # which property leads is a near tie
    assert all(has_keys_of(after[key], before[key]) for key in before.keys() & after.keys())


def test_the_outbox_is_delivered_once(tmp_path, receiver, capsys):
    printed(capsys, "publish", "--config", tmp_path / "orders.yaml")
    assert titles(receiver) == ["Drift"]
    assert open_ids("orders")[-1] in receiver.alerts[0]["message"]
    assert "Nothing is waiting" in printed(capsys, "publish")


def test_open_findings_go_on_and_resolve_under_their_ids(tmp_path, receiver, capsys):
    printed(capsys, "publish", "--config", tmp_path / "orders.yaml")
    gaps, stuck, _ = open_ids("orders")
    report = run_day(tmp_path, "orders", 6, "gaps", "stuck")
    assert {(one.id, one.status) for one in report.deciding} == {(gaps, "recurring"), (stuck, "recurring")}
    assert [one.review[0][:25] for one in report.deciding if one.review] == ["Acknowledged by data-team"]
    calm = run_day(tmp_path, "orders", 7)
    assert {one.id for one in report.resolved + calm.resolved} == set(open_ids("orders"))
    assert set(titles(receiver)[1:]) == {"Resolved"}


def test_an_id_outlives_a_run_that_is_withdrawn_or_added_before_it(tmp_path, capsys):
    printed(capsys, "review", "orders", "--withdraw", "2026-03-02")
    run_day(tmp_path, "orders", 2)
    assert [one["id"] for one in json.loads(printed(capsys, "history", "orders", "--json"))["open"]] == open_ids(
        "orders"
    )


def test_references_and_decisions_carry_on(tmp_path):
    rolling = run_day(tmp_path, "rolling", 5, "segment")
    assert "from 2026-03-02 to 2026-03-03" in rolling.reference
    assert [one.id for one in rolling.deciding] == open_ids("rolling")
    accepted = run_day(tmp_path, "accepted", 2, "cents")
    assert (accepted.verdict, "data-team accepted" in accepted.reference) == ("no_drift", True)
    (muted,) = run_day(tmp_path, "private", 2, "cents").deciding
    assert ([muted.id], muted.review[0][:22]) == (open_ids("private"), "Muted until 2099-01-01")


def test_rows_are_exported_and_nothing_needed_is_pruned(tmp_path, capsys):
    printed(capsys, "prune", "--keep-days", "0", "--keep-runs", "0")
    printed(capsys, "rows", "orders", open_ids("orders")[0], "--out", tmp_path / "rows.csv")
    day = faulty(3, "gaps")
    assert pd.read_csv(tmp_path / "rows.csv").order_id.tolist() == day.order_id[day.amount.isna()].tolist()
    assert run_day(tmp_path, "rolling", 5).verdict == "no_drift"


@pytest.mark.slow
def test_a_stored_run_is_logged_to_mlflow(home):
    from dsdiff_ops.config import Tracking
    from dsdiff_ops.publish.tracking import log_to_mlflow

    for case in ("every_engine", "gate"):
        log_to_mlflow(str(next(home.glob(f"runs/case_{case}/*"))), Tracking())
    tables = "".join(path.read_text() for path in home.glob("mlartifacts/**/neighbourhoods/*.json"))
    assert "amount about" in tables
