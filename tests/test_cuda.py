"""What differs on a GPU. These skip where there is none."""

import numpy as np
import pandas as pd
import pytest
import torch

from dsdiff_ops.products.content.views import embeddings_of
from dsdiff_ops.products.media.pretrained import load_encoder
from tests.helpers import without_timings
from tests.media import context_of, encoded, media_audit, pictures, signals, tones, waves

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")]


def pair(kind):
    if kind == "dinov2":
        sides = [pictures(120, 1), [one // 2 for one in pictures(120, 2)]]
        return [pd.DataFrame({"content": [encoded(one) for one in side]}) for side in sides]
    if kind == "signal":
        return [signals(waves(200, 1, cycles)[0]).set_axis(["content"], axis=1) for cycles in ((1, 2), (3, 4))]
    return [pd.DataFrame({"content": side}) for side in (tones(120, 1), tones(120, 2, silence=0.3))]


@pytest.mark.parametrize("kind", ["dinov2", "whisper", "wav2vec2", "signal"])
def test_fine_tuning_is_in_bfloat16_and_so_is_the_encoding_of_images(tiny, kind):
    seen = set()

    def note(module, inputs, output):
        if isinstance(module, torch.nn.Linear | torch.nn.Conv1d):
            seen.add((output.device.type, output.dtype))

    model, engines = None if kind == "signal" else tiny(kind), ["segments", "summary"]
    with torch.nn.modules.module.register_module_forward_hook(note):
        assert media_audit(*pair(kind), model, engines, column="content").verdict == "drift"
        assert seen == {("cuda", torch.bfloat16 if kind == "dinov2" else torch.float32)}
        tuned = media_audit(*pair(kind), model, engines, {"summary": {"fine_tune": True}}, column="content")
    assert ("cuda", torch.bfloat16) in seen and tuned.metrics["summary/accuracy"] > 0.9


@pytest.mark.parametrize("kind", ["dinov2", "signal"])
def test_the_same_input_gives_the_same_report(tiny, kind, tmp_path, monkeypatch):
    reports = []
    for name in "ab":
        monkeypatch.setenv("DSDIFF_HOME", str(tmp_path / name))
        model = None if kind == "signal" else tiny(kind)
        reports.append(without_timings(media_audit(*pair(kind), model, ["segments", "summary"], column="content")))
    assert reports[0] == reports[1]


def test_a_card_embeds_every_example(tiny):
    sides = [pd.DataFrame({"content": [encoded(one) for one in pictures(2_100, seed)]}) for seed in (1, 2)]
    embedded = embeddings_of(context_of(media_audit(*sides, tiny("dinov2"), column="content")))
    assert [len(side.rows) for side in embedded.values()] == [2_100] * 2


def test_vectors_equal_those_of_the_cpu(tiny):
    encoder = load_encoder("image", tiny("dinov2"), None, 10)
    on_card = encoder.encode(pictures(8, 0).__getitem__, 8, 8)
    np.testing.assert_allclose(on_card, encoder.cpu().encode(pictures(8, 0).__getitem__, 8, 8), atol=5e-3)


def test_batches_shrink_when_the_card_is_really_full(tiny, caplog):
    torch.cuda.empty_cache()
    total = torch.cuda.get_device_properties(0).total_memory
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 200 * 2**20) / total)
    large = {"embeddings": {"image_size": 448, "batch_size": 128}}
    tuning = {"summary": {"fine_tune": True, "batch_size": 128, "steps": 3}}
    try:
        for settings in (large, large | tuning):
            caplog.clear()
            report = media_audit(*pair("dinov2"), tiny("dinov2"), ["summary"], settings)
            assert "The batch is now" in caplog.text and report.metrics["summary/accuracy"] > 0.9
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
