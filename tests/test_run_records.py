"""A finished run keeps its steps' records and its report in one archive."""

import lzma
from pathlib import Path

import pytest

from dsdiff_ops import audit
from dsdiff_ops.config import make_monitor
from dsdiff_ops.errors import DamagedRecordError, DsdiffError
from dsdiff_ops.runner import Run, finish, prepare, run_step
from dsdiff_ops.runner.records import ARCHIVE
from tests.helpers import calm_pair, drifted_pair, without_timings


@pytest.fixture
def report():
    return audit(*drifted_pair(), name="orders", at="2026-03-01", engines=["segments", "neighbourhoods"])


def test_a_step_can_run_again_beside_the_archived_ones(report):
    steps = Path(report.run_uri, "steps")
    assert not [*steps.iterdir()]
    run_step(report.run_uri, "neighbourhoods")
    again = finish(report.run_uri)
    assert without_timings(again) == without_timings(report) and again.evidence == report.evidence
    assert not [*steps.iterdir()]


def test_a_step_that_is_killed_as_it_runs_again_is_not_taken_from_the_archive(report):
    Run(report.run_uri).forget_step("segments")
    for _ in range(2):
        assert finish(report.run_uri).engines["segments"].status == "failed"
    earlier = min(Path(report.run_uri).parent.glob("*.*"))
    assert Run(str(earlier)).report().engines["segments"].status == "ok"


def test_a_run_that_keeps_no_data_keeps_no_withheld_value_and_cannot_lose_its_report(monkeypatch, tmp_path):
    monkeypatch.delenv("DSDIFF_HOME")
    monkeypatch.chdir(tmp_path)
    reference, current = calm_pair()
    reference.loc[:20, "region"], current.loc[:200, "region"], current.loc[300:320, "region"] = "Hush", "hush 2", "HUSH"
    report = audit(reference, current, engines=["segments"], redact=["region"])
    assert any(finding.columns == ["region"] for finding in report.deciding)
    for file in filter(Path.is_file, Path(report.run_uri).rglob("*")):
        assert b"hush" not in (lzma.decompress if file.name == ARCHIVE else bytes)(file.read_bytes()).lower(), file
    with pytest.raises(DsdiffError, match="not in the store"):
        finish(report.run_uri)
    assert Run(report.run_uri).report().summary == report.summary


@pytest.mark.parametrize("harm", [Path.unlink, lambda file: file.write_bytes(file.read_bytes()[:99])])
def test_a_lost_or_damaged_archive_is_named_and_its_remedy_works(report, harm):
    harm(Path(report.run_uri, ARCHIVE))
    for read in (Run(report.run_uri).report, lambda: finish(report.run_uri)):
        with pytest.raises(DamagedRecordError, match=f"{ARCHIVE} is damaged or gone"):
            read()
    assert Path(report.run_uri, "report.html").exists()
    sides = dict(zip(("reference", "current"), drifted_pair(), strict=True))
    prepare(
        make_monitor({"name": "orders", "engines": ["segments"]}), report.run_uri, lambda side, _: (sides[side], {})
    )
    run_step(report.run_uri, "segments")
    assert finish(report.run_uri).verdict == "drift"
