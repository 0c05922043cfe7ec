"""The mathematics of section 3.5 against loops written from the paper, and the training that surrounds it."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors import safe_open

from dsdiff_ops.engines.summary.coverage import aucc, coverage_curve
from dsdiff_ops.errors import DsdiffError
from dsdiff_ops.products.media.pretrained import load_encoder
from dsdiff_ops.stats.networks import losses, protopnet
from dsdiff_ops.stats.networks.devices import seeded
from dsdiff_ops.stats.networks.resnet import SignalEncoder, pretrain
from dsdiff_ops.store.checkpoints import FILE, StoredCheckpoint
from dsdiff_ops.store.folder import Folder
from tests.media import pictures, tone, waves

SEEDS = st.integers(0, 2**31)


@given(SEEDS, st.integers(2, 6), st.integers(1, 3))
def test_losses_equal_the_papers_sums(seed, examples, per_side):
    random = np.random.default_rng(seed)
    first, second = random.uniform(-1, 1, (2, examples, 2 * per_side))
    classes, labels = np.repeat([0, 1], per_side), random.integers(2, size=examples)
    own = labels[:, None] == classes

    def affinity(row):  # Eq. 11
        return [math.exp(one / 0.07) / sum(math.exp(other / 0.07) for other in row) for one in row]

    def cross_entropy(i, j):  # Eq. 12
        return -sum(p * math.log(q) for p, q in zip(affinity(first[i]), affinity(second[j]), strict=True))

    rows = range(examples)
    contrast = [
        -math.log(math.exp(-cross_entropy(i, i)) / sum(math.exp(-cross_entropy(i, j)) for j in rows)) for i in rows
    ]
    similarity, mask = torch.tensor(first), torch.tensor(own)
    assert losses.contrast(similarity, torch.tensor(second)) == pytest.approx(np.mean(contrast))
    assert losses.separation(similarity, mask) == pytest.approx(np.mean([max(first[i][~own[i]]) for i in rows]))
    cluster = [np.mean(first[i][own[i]]) - max(first[i][own[i]]) for i in rows]
    assert losses.cluster(similarity, mask) == pytest.approx(np.mean(cluster))


def test_orthogonality_counts_pairs_within_a_side():
    prototypes, sides = torch.tensor([[2.0, 0], [1, 1], [1, 0], [0, 3]]), torch.tensor([0, 0, 1, 1])
    assert losses.orthogonality(prototypes, sides) == pytest.approx((0.5 + 0) / 2)


@given(SEEDS, st.integers(1, 8))
def test_aucc_equals_the_area_under_percentile_thresholds(seed, count):
    similarity = np.random.default_rng(seed).normal(size=(200, count))
    percentiles = np.linspace(100, 0, 201)
    covered = [(similarity > cuts).any(axis=1).mean() for cuts in np.percentile(similarity, percentiles, axis=0)]
    assert aucc(similarity) == pytest.approx(np.trapezoid(covered, 100 - percentiles), abs=0.6)
    assert coverage_curve(similarity, 1 - percentiles / 100) == pytest.approx(covered, abs=count / 200 + 1e-9)
    assert aucc(np.exp(similarity)) == aucc(similarity) <= 100 * (1 - 1 / (2 * count)) + 1e-9


def test_random_similarities_score_m_over_m_plus_one():
    assert aucc(np.random.default_rng(0).random((20_000, 7))) == pytest.approx(87.5, abs=0.2)


def blobs(count, seed):
    """Six kinds in 20 dimensions; the first three are side 0."""
    kinds = np.arange(count) % 6
    return (4 * np.eye(20)[kinds] + np.random.default_rng(seed).normal(0, 0.5, (count, 20)))[:, None], kinds


def test_prototypes_are_real_examples_of_every_kind():
    (vectors, kinds), (fresh, fresh_kinds) = blobs(240, 0), blobs(120, 1)
    network = protopnet.fit(vectors, kinds // 3, count=None, most=8, steps=40, seed=0)
    assert set(kinds[network.examples]) == {0, 1, 2, 3, 4, 5}
    assert network.classes.tolist() == (kinds[network.examples] // 3).tolist()
    np.testing.assert_allclose(network.similarity(vectors[network.examples]).diagonal(), 1, atol=1e-5)
    assert (network.predict(fresh) == fresh_kinds // 3).all()


def test_training_finds_a_difference_that_clustering_misses():
    random = np.random.default_rng(0)
    sides = np.arange(800) % 2
    vectors = random.normal(size=(800, 1, 12)) * np.r_[[3.0] * 11, 0.3] + np.eye(12)[-1] * sides[:, None, None] * 2
    accuracy = [
        (
            protopnet.fit(vectors[:400], sides[:400], count=2, most=2, steps=steps, seed=0).predict(vectors[400:])
            == sides[400:]
        ).mean()
        for steps in (0, 300)
    ]
    assert accuracy[0] < 0.7 and accuracy[1] > 0.9


class Evicted(StoredCheckpoint):
    def save(self, tensors):
        super().save(tensors)
        if tensors["progress"][0] == 4:
            raise KeyboardInterrupt


def trained(checkpoint=None, steps=9):
    rows, kinds = waves(60, seed=0)
    with seeded(0):
        encoder = SignalEncoder(32, classes=4)
    pretrain(encoder, rows, kinds, steps=steps, seed=0, checkpoint=checkpoint)
    return encoder


def test_resumed_training_ends_as_unbroken_training_does(tmp_path, caplog):
    folder = Folder.at(str(tmp_path))
    with pytest.raises(KeyboardInterrupt):
        trained(Evicted(folder, every_seconds=0))
    with caplog.at_level("INFO"):
        resumed = trained(StoredCheckpoint(folder)).state_dict()
    assert "Resuming from the checkpoint at step 4 of 9" in caplog.text
    with safe_open(tmp_path / FILE, "pt") as saved:
        for name, weights in trained().state_dict().items():
            assert torch.equal(weights, resumed[name]) and torch.equal(weights, saved.get_tensor(f"model/{name}"))


def test_the_signal_encoder_learns_shapes_and_labels():
    encoder, (fresh, kinds) = trained(steps=60), waves(50, seed=1)
    with torch.no_grad():
        shapes = encoder.shapes(fresh)
        assert torch.mean((encoder.decoder(encoder.blocks(shapes)) - shapes) ** 2) < 0.1
        assert encoder.classifier(encoder(fresh).flatten(1)).argmax(dim=1).tolist() == kinds.tolist()


def test_a_batch_shrinks_until_it_fits(monkeypatch):
    encoder, (rows, _) = trained(steps=1), waves(21, seed=0)
    expected, forward, fitting = encoder.encode(rows.__getitem__, 21, 32), encoder.forward, [5]

    def small_card(examples):
        if len(examples) > fitting[0]:
            raise torch.cuda.OutOfMemoryError
        return forward(examples)

    monkeypatch.setattr(encoder, "forward", small_card)
    np.testing.assert_allclose(encoder.encode(rows.__getitem__, 21, 32), expected, atol=1e-5)
    fitting[0] = 0
    with pytest.raises(DsdiffError, match="too little memory for even one example"):
        encoder.encode(rows.__getitem__, 21, 32)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["dinov2", "whisper", "wav2vec2"])
def test_a_vector_does_not_depend_on_its_batch(tiny, kind):
    clips = [tone(200, seconds).astype(np.float32) for seconds in (0.001, 0.3, 0.4, 1.2, 11)]
    examples = pictures(3, 0) + pictures(2, 0, side=50) if kind == "dinov2" else clips
    encoder = load_encoder("image" if kind == "dinov2" else "audio", tiny(kind), None, 10)
    together, singly = (encoder.encode(examples.__getitem__, 5, size) for size in (5, 1))
    np.testing.assert_allclose(together, singly, atol=1e-4)
    assert len(np.unique(together.round(3), axis=0)) == 5


@pytest.mark.slow
def test_whisper_with_cut_positions_equals_whisper_on_a_full_window(tiny):
    from transformers import AutoModel

    encoder, wave = load_encoder("audio", tiny("whisper"), None, 30), tone(seconds=30).astype(np.float32)
    encoder([wave[:8000]])  # a short clip first, which must leave nothing behind
    features = encoder.extractor([wave], sampling_rate=16_000, return_tensors="pt").input_features
    layers = AutoModel.from_pretrained(tiny("whisper")).encoder(features, output_hidden_states=True).hidden_states
    frames = torch.stack([torch.nn.functional.layer_norm(layer[0], [16]) for layer in layers]).mean(dim=0)
    torch.testing.assert_close(encoder([wave])[0], frames.reshape(4, -1, 16).mean(dim=1), atol=1e-4, rtol=0)
