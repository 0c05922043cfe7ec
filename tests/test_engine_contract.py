"""Registering an engine is enough to put it under these tests."""

import json

import numpy as np
import pytest

from dsdiff_ops import audit
from dsdiff_ops.engines.registry import engine_classes
from dsdiff_ops.model import matches
from dsdiff_ops.monitor.policy import DriftPolicy
from tests.helpers import calm_pair, drifted_pair, without_timings
from tests.media import QUICK

KEYS = {"engine", "kind", "text", "columns", "where", "reference", "current", "p_value", "rows", "status", "detail"}
pytestmark = pytest.mark.parametrize("engine", DriftPolicy().engines(None, {}))


def run(engine, reference, current):
    if engine == "attributes":  # it needs free text, so each row tells of itself
        note = "A customer aged {age} paid {amount} for this order, placed by {channel}."
        reference, current = (
            frame.assign(note=[note.format_map(row) for row in frame.to_dict("records")])
            for frame in (reference, current)
        )
    if engine_classes()[engine].judges_a_model:
        sides = (frame.assign(risk=frame["items"] / 20 + frame["age"] / 400) for frame in (reference, current))
        return audit(*sides, target="returned", prediction="risk", engines=[engine])
    if "table" in engine_classes()[engine].modalities:
        return audit(reference, current, target="returned", engines=[engine])
    # An engine for media gets each amount as a wave.
    sides = [
        frame.assign(
            amount=[np.sin(np.arange(24) * age / 50 + amount) for age, amount in frame[["age", "amount"]].values]
        )
        for frame in (reference, current)
    ]
    return audit(*sides, target="returned", column="amount", engines=[engine], settings=QUICK)


def test_identical_data_confirms_nothing(engine):
    reference, _ = calm_pair(600)
    report = run(engine, reference, reference.copy())
    assert report.engines[engine].status == "ok"
    assert [finding.text for finding in report.findings if finding.decides or finding.p_value is not None] == []


def test_output_is_complete_true_and_repeatable(engine, monkeypatch, tmp_path):
    frames = dict(zip(("reference", "current"), drifted_pair(600), strict=True))
    untouched = {side: frame.copy() for side, frame in frames.items()}
    report = run(engine, *frames.values())
    assert report.engines[engine].status == "ok"
    assert report.evidence[engine] or report.findings
    assert all(key.startswith(f"{engine}/") for key in report.metrics)
    content = json.loads(json.dumps(report.to_dict(), allow_nan=False))
    assert len({finding["text"] for finding in content["findings"]}) == len(content["findings"])
    for finding, saved in zip(report.findings, content["findings"], strict=True):
        assert set(saved) >= KEYS
        assert set(finding.columns) <= {*frames["reference"], "note", "risk"}
        for side, frame in frames.items():
            assert set(finding.rows[side]) <= set(range(len(frame)))
            if finding.where:
                assert saved[side] == pytest.approx(matches(frame, finding.where).mean())
    assert all(frames[side].equals(untouched[side]) for side in frames)

    monkeypatch.setenv("DSDIFF_HOME", str(tmp_path / "cold"))
    reordered = (frame.set_axis(np.zeros(len(frame))) for frame in frames.values())
    assert without_timings(run(engine, *reordered)) == without_timings(report)


@pytest.mark.parametrize("rows", [1, 20, 400])
def test_awkward_columns_and_few_rows_fail_nothing(engine, rows):
    reference, current = calm_pair(400)
    for frame in (reference, current):
        frame["constant"], frame["empty"], frame["lists"] = 7, None, [[1, 2]] * len(frame)
        frame["50% [a:b] 数"] = frame["amount"].where(frame["items"] < 5, np.inf)
        frame[3] = frame["items"].astype("Int64").where(frame["age"] > 30)
    current["weight_kg"], current["region"] = np.nan, None
    state = run(engine, reference, current.head(rows)).engines[engine]
    assert state.status == "ok" or (state.status == "skipped" and rows < 100), state.reason
