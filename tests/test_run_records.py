"""A finished run keeps its steps' records and its report in one archive."""

import lzma
from pathlib import Path

import pytest

from dsdiff_ops import audit
from dsdiff_ops.errors import DamagedRecordError
from dsdiff_ops.runner import Run, finish, run_step
from dsdiff_ops.runner.records import ARCHIVE
from tests.helpers import drifted_pair, without_timings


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


def test_a_run_that_keeps_no_data_archives_no_step(home, monkeypatch):
    monkeypatch.delenv("DSDIFF_HOME")
    reference, current = drifted_pair()
    report = audit(reference, current.assign(region="hidden-place"), engines=["segments"], redact=["region"])
    assert report.verdict == "drift" and Run(report.run_uri).report().summary == report.summary
    assert b"hidden-place" not in lzma.decompress(Path(report.run_uri, ARCHIVE).read_bytes())


@pytest.mark.parametrize("harm", [Path.unlink, lambda file: file.write_bytes(file.read_bytes()[:99])])
def test_a_lost_or_damaged_archive_is_named(report, harm):
    harm(Path(report.run_uri, ARCHIVE))
    with pytest.raises(DamagedRecordError, match=ARCHIVE):
        Run(report.run_uri).report()
