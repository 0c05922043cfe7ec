"""Audits of images, audio and signals, from end to end."""

import json
import shutil
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from dsdiff_ops import audit, gate
from dsdiff_ops.engines.segments.content.media import MediaFindings
from dsdiff_ops.model import SIDES, Curve, Gallery, Scatter
from dsdiff_ops.products.content.payloads import Cluster
from dsdiff_ops.runner.retention import expired
from dsdiff_ops.stats.networks.encoders import Encoder
from dsdiff_ops.store.folder import Folder
from tests.helpers import browser_page, shared_file, shared_table, without_timings
from tests.media import context_of, encoded, folder_of, media_audit, pictures, signals, tones, waves

pytestmark = pytest.mark.slow


def images(arrays):
    return pd.DataFrame({"image": [encoded(one) for one in arrays]})


def planted_share(finding, planted):
    assert len(finding.rows["current"]) >= 10
    return np.isin(finding.rows["current"], planted).mean()


@pytest.fixture
def encoded_counts(monkeypatch):
    counts, batches = [], Encoder.batches
    monkeypatch.setattr(Encoder, "batches", lambda *given, **more: counts.append(given[2]) or batches(*given, **more))
    return counts


def test_a_stuck_stretch_in_real_short_signals():
    days = shared_table("bike_sharing/hour.csv").pivot(index="dteday", columns="hr", values="cnt").dropna()
    days = days.sample(frac=1, random_state=0).reset_index(drop=True).rename_axis(columns=None)
    reference, current = days[500:], days[:500].copy()
    assert media_audit(reference, current, modality="signal").verdict == "no_drift"
    for row in range(0, 500, 10):
        current.iloc[row, row % 17 : row % 17 + 6] = current.iloc[row, row % 17]
    report = media_audit(reference, current, modality="signal")
    assert report.verdict == "drift" and "longest flat stretch" in report.findings[0].text
    assert planted_share(report.findings[0], range(0, 500, 10)) >= 0.8


def test_a_new_shape_that_no_property_sees():
    reference, current = waves(400, seed=1)[0], waves(400, seed=2)[0]
    current[:60] *= -1
    (finding,) = media_audit(signals(reference), signals(current), column="signal").findings
    assert finding.kind in ("cluster", "region") and finding.p_value < 0.01
    assert planted_share(finding, range(60)) == 1
    assert finding.examples.exhibits[0].image.startswith("data:image/svg+xml")


def test_a_small_change_of_a_large_level():
    reference, current = (signals(waves(120, seed)[0] / 10 + 101_325 + seed / 10) for seed in (1, 2))
    assert media_audit(reference, current, column="signal").findings[0].columns == ["level", "signal"]


def test_a_new_class_of_real_photographs():
    photos = pd.read_parquet(shared_file("office_caltech/office_caltech.parquet")).sample(frac=1, random_state=0)
    usual, bikes = photos[photos["label"].isin(["mug", "laptop_computer"])], photos[photos["label"] == "bike"]
    reference, current = usual[:100], pd.concat([bikes[:30], usual[100:170]])
    report = audit(
        reference, current, column="image", engines=["segments", "summary"], settings={"summary": {"steps": 60}}
    )
    if "cannot be loaded" in " ".join(report.notes):
        pytest.skip("DINOv2 cannot be downloaded")
    assert report.verdict == "drift" and planted_share(report.findings[0], range(30)) >= 0.8
    first = next(finding for finding in report.findings if finding.kind == "prototype")
    assert planted_share(first, range(30)) >= 0.8


def test_a_change_of_format_is_a_finding(tiny):
    reference, usual = images(pictures(120, 1)), pictures(120, 2)
    grey = images([Image.fromarray(one).convert("L") for one in usual[:40]] + usual[40:])
    (finding,) = media_audit(reference, grey, tiny("dinov2")).findings
    assert finding.text.startswith("Images whose number of channels is 1 rose from 0% to 33.3%.")
    assert planted_share(finding, range(40)) == 1

    report = media_audit(reference, images(pictures(120, 2, side=48)), tiny("dinov2"))
    (size,) = [finding for finding in report.findings if {"width", "height"} & {*finding.columns}]
    assert "from 32 to 48" in size.text and "width" in size.text and planted_share(size, range(120)) == 1


def test_frozen_unreadable_and_doubled_images(tiny):
    reference, fresh = images(pictures(300, 1)), images(pictures(150, 2))["image"].tolist()
    cases = {"repeated": fresh + fresh[:1] * 100, "missing": fresh + [b"\x89PNG"] * 50, "duplicates": fresh * 2}
    for kind, current in cases.items():
        findings = media_audit(reference, pd.DataFrame({"image": current}), tiny("dinov2")).findings
        assert [finding.kind for finding in findings] == [kind]


def test_audio_names_silence_and_rate_and_plays_in_the_report(tiny, tmp_path):
    reference = folder_of(tmp_path / "<b>people", tones(100, 1, silence=0.3), ".wav")
    current = folder_of(tmp_path / "machine", tones(100, 2, rate=8_000), "<img src=x>.wav")
    report = media_audit(reference, current, tiny("whisper"), ["segments", "summary"], out=tmp_path)
    named = {column for finding in report.deciding for column in finding.columns}
    assert named >= {"leading silence (s)", "sample rate"}
    silent = next(one for one in report.findings if one.detail.get("prototype") == "R1")
    duration = context_of(report).tables["reference"].media.facts(silent.rows["reference"][0])["duration (s)"]
    assert np.ptp(silent.detail["segments"][0]) == pytest.approx(duration / 4, abs=0.011)
    with browser_page() as page:
        page.goto((tmp_path / "report.html").as_uri())
        loading = "one => new Promise(done => { one.onloadedmetadata = () => done(one.duration); one.load() })"
        assert 0.15 < page.locator("audio").first.evaluate(loading) < 1
        assert page.locator(".exhibit img").evaluate_all("all => all.every(one => one.naturalWidth > 0)")
        assert "<img src=x>.wav" in page.inner_text("article")


def test_every_engine_on_signals(monkeypatch, tmp_path):
    pair = signals(waves(300, 1, cycles=(1, 2))[0]), signals(waves(300, 2, cycles=(2, 4))[0])
    report = media_audit(*pair, engines=None, column="signal")
    ran = {name for name, state in report.engines.items() if state.status == "ok"}
    assert ran == {"segments", "neighbourhoods", "summary", "map", "checks"}
    json.dumps(report.to_dict(), allow_nan=False)

    kinds = [finding.kind for finding in report.findings]
    assert report.findings[0].decides and kinds.index("prototype") >= len(report.deciding)
    assert report.metrics["summary/accuracy"] == pytest.approx(0.75, abs=0.1)  # half of each side is shared
    assert report.metrics["summary/aucc"] > report.metrics["summary/aucc_random"]
    shapes = report.evidence["summary"]
    assert [type(shape) for shape in shapes] == [Gallery, Gallery, Curve, Scatter]
    for side, gallery in zip(SIDES, shapes, strict=False):
        own = [one for one in report.findings if one.kind == "prototype" and one.detail["side"] == side]
        assert [one.rows[side][0] for one in own] == [exhibit.row for exhibit in gallery.exhibits]
        assert all(len({*one.rows[side]}) == 11 and one.p_value is None for one in own)
    newest = next(one for one in report.findings if one.detail.get("prototype") == "C1")
    assert set(waves(300, 2, cycles=(2, 4))[1][newest.rows["current"]]) == {4}

    monkeypatch.setenv("DSDIFF_HOME", str(tmp_path / "cold"))
    assert without_timings(media_audit(*pair, engines=None, column="signal")) == without_timings(report)


def test_the_summary_says_when_it_cannot_tell_and_counts_what_comes_back():
    settings = {"summary": {"prototypes": 3, "bootstraps": 2}}
    pair = signals(waves(200, 1)[0]), signals(waves(200, 2)[0])
    report = media_audit(*pair, None, ["segments", "summary"], settings, column="signal")
    assert report.verdict == "no_drift" and "cannot tell the sides apart" in report.findings[0].text
    assert report.metrics["summary/prototypes"] == len(report.findings) == 6
    assert 0.5 < report.metrics["summary/stability"] <= 1
    few = media_audit(pair[0], pair[1][:5], None, ["segments", "summary"], column="signal")
    assert (few.verdict, few.engines["summary"].status) == ("inconclusive", "skipped")


def test_fine_tuning_changes_the_encoder_and_spares_the_cache(tiny, home):
    from safetensors.torch import load_file

    pair = images(pictures(40, 1)), images([one // 2 for one in pictures(40, 2)])
    frozen = media_audit(*pair, tiny("dinov2"), ["summary"])
    tuned = media_audit(
        *pair, tiny("dinov2"), ["summary"], {"summary": {"fine_tune": True, "steps": 8, "batch_size": 4}}
    )
    assert tuned.metrics["summary/accuracy"] > 0.8
    saved = max(map(load_file, home.glob("products/summary_network/*/weights.safetensors")), key=len)
    name = "embeddings.cls_token"
    assert not saved[f"model/encoder.model.{name}"].equal(load_file(f"{tiny('dinov2')}/model.safetensors")[name])
    assert without_timings(media_audit(*pair, tiny("dinov2"), ["summary"])) == without_timings(frozen)


@pytest.mark.parametrize("target", [None, "cycles"])
def test_network_prototypes_show_which_kind_is_lacking(target):
    (reference, kinds), (current, now) = waves(600, 1), waves(300, 2, cycles=(1, 2))
    pair = signals(reference, cycles=kinds.astype(str)), signals(current, cycles=now.astype(str))
    settings = {"prototypes": {"method": "network", "count": 3}}
    report = media_audit(*pair, None, ["neighbourhoods"], settings, column="signal", target=target)
    lacking = report.findings[0]
    assert lacking.detail["nspd"] == pytest.approx(1 / 3, abs=0.1) and lacking.current == 0
    assert set(kinds[lacking.rows["reference"]]) == {3}


def test_content_is_encoded_once_until_the_weights_change(tiny, tmp_path, encoded_counts):
    model = shutil.copytree(tiny("dinov2"), tmp_path / "model")
    reference, monday, tuesday = (images(pictures(count, count)) for count in (30, 20, 10))
    media_audit(reference, monday, str(model))
    media_audit(reference, pd.concat([tuesday, monday, reference]), str(model))
    assert encoded_counts == [30, 20, 10]
    (model / "config.json").write_text((model / "config.json").read_text() + "\n")
    media_audit(reference, monday, str(model))
    assert encoded_counts[3:] == [30, 20]


def test_a_model_that_cannot_be_loaded_gives_one_line(tiny, tmp_path):
    pair = images(pictures(100, 1)), images(pictures(100, 2))
    for model in (str(tmp_path), tiny("whisper")):
        report = audit(*pair, engines=["segments", "summary"], settings={"embeddings": {"model": model}})
        reason = report.engines["summary"].reason
        assert "cannot be loaded" in reason and "set `embeddings.model`" in reason and "\n" not in reason
        assert report.verdict == "inconclusive" and reason.rstrip(".") in report.summary


def test_a_gate_on_signals():
    real, kinds = waves(400, 1)
    fresh = waves(400, 2)[0]
    cases = {
        None: fresh,
        "memorised": np.vstack([real[:100] + 1e-4, fresh[100:]]),
        "missing_mode": waves(400, 2, cycles=(1, 2))[0],
    }
    for kind, synthetic in cases.items():
        report = media_audit(signals(real), signals(synthetic), None, ["neighbourhoods"], run=gate, column="signal")
        assert report.verdict == ("fail" if kind else "pass")
        assert 'class="exhibit reference' not in report.page
        if kind == "memorised":  # also of the signals that the encoder learned from
            assert (report.findings[0].kind, report.findings[0].current) == (kind, pytest.approx(0.25, abs=0.02))
        elif kind:
            assert {*kinds[next(one for one in report.deciding if one.kind == kind).rows["reference"]]} == {3}


def test_a_rolling_reference_of_folders_outlives_a_prune(tiny, tmp_path, home):
    config = tmp_path / "camera.yaml"
    config.write_text("reference: {rolling: 2}")

    def day(number, dim=1):
        folder = folder_of(tmp_path / f"{number}", [encoded(one // dim) for one in pictures(100, number)], ".png")
        return media_audit(None, folder, tiny("dinov2"), config=config)

    assert [day(number).verdict for number in range(4)][1:] == ["no_drift"] * 3
    for folder in expired(Folder.at(str(home)), timedelta(0), 0, ()):
        shutil.rmtree(folder.path)
    assert len([*home.glob("media/*")]) == 3  # the last run's own day, and the two before it
    assert not [*home.glob("products/content_vectors/*")]
    report = day(4, dim=2)
    assert (report.verdict, report.datasets["reference"].rows) == ("drift", 200)


@pytest.mark.parametrize(
    ("forms", "faulty", "status"),
    [(("rule", "cluster"), 40, "recurring"), (("cluster", "rule"), 40, "recurring"), (("cluster", "rule"), 120, "new")],
)
def test_a_fault_can_be_a_rule_one_day_and_a_cluster_the_next(forms, faulty, status, monkeypatch):
    restated = MediaFindings.restated
    as_cluster = {
        "kind": "cluster",
        "where": [],
        "columns": ["signal"],
        "payload": Cluster(modality="signal"),
    }
    for day, (form, count) in enumerate(zip(forms, (40, faulty), strict=True), 2):
        update = as_cluster if form == "cluster" else {}
        monkeypatch.setattr(
            MediaFindings,
            "restated",
            lambda *given, new=update: [one.model_copy(update=new) for one in restated(*given)[:1]],
        )
        current = waves(300, day)[0]
        current[:count] += 5
        (finding,) = media_audit(signals(waves(300, 1)[0]), signals(current), column="signal", name="pump").deciding
        assert bool(finding.where) == (form == "rule")
    assert finding.status == status
