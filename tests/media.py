"""Small made-up media, and encoders with random weights that need no network."""

import io
from functools import cache

import numpy as np
import pandas as pd
import soundfile
from PIL import Image

from dsdiff_ops import audit
from dsdiff_ops.runner import Run

QUICK = {"embeddings": {"signal_steps": 15}, "summary": {"steps": 40, "most": 6}}


def encoded(image, format="PNG", **options):
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    image.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def pictures(count, seed, side=32):
    """Smooth fields of colour."""
    coarse = np.random.default_rng(seed).integers(40, 216, (count, 4, 4, 3), dtype=np.uint8)
    return [np.array(Image.fromarray(one).resize((side, side), Image.Resampling.BICUBIC)) for one in coarse]


def tone(hertz=220.0, seconds=0.3, rate=16_000, silence=0.0, level=0.3):
    wave = level * np.sin(2 * np.pi * hertz * np.arange(int(seconds * rate)) / rate)
    return np.concatenate([np.zeros(int(silence * rate)), wave])


def wav(wave, rate=16_000, format="WAV"):
    soundfile.write(file := io.BytesIO(), wave, rate, format=format)
    return file.getvalue()


def tones(count, seed, rate=16_000, silence=0.0):
    drawn = np.random.default_rng(seed).uniform([150, 0.2, 0.1], [400, 0.3, 0.5], (count, 3))
    return [wav(tone(hertz, seconds, rate, silence, level), rate) for hertz, seconds, level in drawn]


def waves(count, seed, cycles=(1, 2, 3), length=24):
    """Noisy sines, and the number of cycles in each."""
    random = np.random.default_rng(seed)
    kinds = random.choice(cycles, count)
    clean = np.sin(2 * np.pi * kinds[:, None] * np.arange(length) / length)
    return clean + random.normal(0, 0.1, clean.shape), kinds


def signals(rows, **columns):
    return pd.DataFrame({"signal": list(rows), **columns})


def folder_of(path, contents, suffix):
    path.mkdir(parents=True, exist_ok=True)
    for number, content in enumerate(contents):
        (path / f"{number:04}{suffix}").write_bytes(content)
    return path


@cache
def tiny_model(kind, folder):
    import torch
    import transformers as hf

    torch.manual_seed(0)
    small = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    if kind == "dinov2":
        parts = [hf.Dinov2Model(hf.Dinov2Config(**small, image_size=112))]
    elif kind == "wav2vec2":
        convolutions = {"conv_dim": (8, 8), "conv_stride": (16, 20), "conv_kernel": (32, 20)}
        config = hf.Wav2Vec2Config(**small, **convolutions, intermediate_size=16, num_conv_pos_embedding_groups=2)
        parts = [hf.Wav2Vec2Model(config), hf.Wav2Vec2FeatureExtractor()]
    else:
        sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 16}
        halves = {f"{half}_{key}": size for half in ("encoder", "decoder") for key, size in sizes.items()}
        parts = [hf.WhisperModel(hf.WhisperConfig(d_model=16, **halves)), hf.WhisperFeatureExtractor()]
    for part in parts:
        part.save_pretrained(folder / kind)
    return str(folder / kind)


def media_audit(reference, current, model=None, engines=("segments",), settings=None, run=audit, **options):
    settings = {step: QUICK.get(step, {}) | (settings or {}).get(step, {}) for step in {*QUICK, *(settings or ())}}
    settings["embeddings"] |= {"model": model}
    report = run(reference, current, engines=engines, settings=settings, **options)
    assert not any("step failed" in note for note in report.notes), report.notes
    assert all(state.status != "failed" for state in report.engines.values()), report.engines
    return report


def context_of(report):
    run = Run(report.run_uri)
    return run.context(run.plan())
