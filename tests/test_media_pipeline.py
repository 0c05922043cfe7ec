"""From files to vectors: work ahead of the encoder, its precision, and what a machine chooses for the others."""

import io
import sys
import time

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

from dsdiff_ops import InputError, audit
from dsdiff_ops.products.content.views import embeddings_of
from dsdiff_ops.products.media import embeddings
from dsdiff_ops.products.media.pretrained import load_encoder
from dsdiff_ops.stats import threads
from dsdiff_ops.stats.networks import devices
from tests.helpers import only
from tests.media import context_of, encoded, media_audit, pictures, signals, tone, tones, wav, waves

pytestmark = pytest.mark.slow


def images(arrays):
    return pd.DataFrame({"image": [encoded(one) for one in arrays]})


def test_work_ahead_keeps_its_order_and_its_distance(monkeypatch):
    monkeypatch.setattr(threads, "usable_cores", lambda: 4)
    begun = []

    def work(number):
        begun.append(number)
        time.sleep(0.002 * (number % 3))
        return number

    for expected, result in enumerate(threads.ahead(work, range(60), most=5)):
        assert result == expected and max(begun) <= expected + 5


@pytest.mark.parametrize("noise", [0, 6])
def test_a_whole_side_of_black_images_is_one_finding(tiny, noise):
    usual = pictures(150, 1)
    black = [
        np.random.default_rng(seed).integers(noise + 1, size=usual[0].shape, dtype=np.uint8) for seed in range(150)
    ]
    finding = only(media_audit(images(usual), images(black), tiny("dinov2"), column="image"))
    assert finding.current == 1 and "brightness" in finding.text


@pytest.mark.parametrize("lengths", [1_000, 30])  # with few lengths, silent clips are also copies of one another
def test_a_whole_side_of_silent_clips_is_one_finding(tiny, lengths):
    silent = [wav(np.zeros(3_200 + number % lengths * 1_600 // min(lengths, 100))) for number in range(100)]
    sides = (pd.DataFrame({"clip": side}) for side in (tones(100, 1), silent))
    finding = only(media_audit(*sides, tiny("whisper"), column="clip"))
    assert finding.current == 1 and "-90" in finding.text


def test_clips_without_a_pitch_are_not_called_absent(tiny):
    random, usual = np.random.default_rng(0), [wav(tone(200 + number, 0.3, level=0.1)) for number in range(200)]
    hiss = [wav(random.normal(0, 0.1 / np.sqrt(2), 4_800)) for _ in range(50)]
    sides = (pd.DataFrame({"clip": side}) for side in (usual[::2], usual[1::4] + hiss))
    report = media_audit(*sides, tiny("whisper"), column="clip")
    assert report.verdict == "drift" and not any("absent" in one.text for one in report.findings)


def test_flat_signals_are_one_finding_beside_a_column_named_like_a_property():
    flat = [np.full(24, level) for level in np.random.default_rng(0).normal(size=200)]
    sides = (signals(side, length="short") for side in (waves(200, 1)[0], flat))
    assert only(media_audit(*sides, column="signal")).current == 1


def test_half_precision_gives_nearly_the_same_vectors(tiny):
    encoder, examples = load_encoder("image", tiny("dinov2"), None, 10), pictures(8, 0)
    whole, half = (next(encoder.batches(examples.__getitem__, 8, 8, halved, look=48)) for halved in (False, True))
    assert whole.shape[2] == encoder.encode(examples.__getitem__, 8, 8).shape[2] + 48
    assert 0 < np.abs(whole - half).max() < 0.05 * np.abs(whole).max()


def test_sides_never_mix_precisions_and_other_machines_follow_the_one_that_encoded(tiny, monkeypatch):
    reference, first, second = (images(pictures(60, seed)) for seed in (1, 2, 3))

    def vectors(current, has_bfloat16):
        monkeypatch.setattr(devices, "has_bfloat16", lambda device: has_bfloat16)
        context = context_of(media_audit(reference, current, tiny("dinov2"), column="image"))
        monkeypatch.setattr(devices, "best_device", lambda: pytest.fail("only the step that encodes may ask"))
        found = embeddings_of(context)["reference"].vectors
        monkeypatch.setattr(devices, "best_device", lambda: torch.device("cpu"))
        return found

    whole = vectors(first, False)
    assert not np.array_equal(vectors(second, True), whole)
    assert np.array_equal(vectors(first, True), whole)


def test_examples_past_those_with_properties_are_embedded_and_fail_no_engine(tiny, monkeypatch):
    monkeypatch.setattr(embeddings, "_ROWS_ON_A_CPU", sys.maxsize)  # as on a card
    sides = images(pictures(160, 1)), images([one // 2 for one in pictures(160, 2)])
    engines, settings = ["segments", "neighbourhoods", "summary"], {"properties": {"sample_rows": 100}}
    report = media_audit(*sides, tiny("dinov2"), engines, settings, column="image")
    assert [len(side.rows) for side in embeddings_of(context_of(report)).values()] == [160, 160]
    assert report.verdict == "drift" and not any("missing" in one.text for one in report.findings)


def test_images_that_went_missing_from_the_second_parquet_file_are_drift(tmp_path, tiny):
    def picture(seed):
        pixels = np.random.default_rng(seed).integers(256, size=(8, 8, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
        return file.getvalue()

    sides = [tmp_path / "a.parquet", tmp_path / "b.parquet"]
    pd.DataFrame({"image": map(picture, range(120))}).to_parquet(sides[0])
    pd.DataFrame({"image": [b"<html>404</html>"] * 80 + [*map(picture, range(200, 240))]}).to_parquet(sides[1])
    options = {"engines": ["segments"], "settings": {"embeddings": {"model": tiny("dinov2")}}}
    assert "cannot be read rose" in audit(*sides, column="image", **options).summary
    with pytest.raises(InputError, match=r"no column of image data\. Set `column`"):
        audit(*sides, **options)
