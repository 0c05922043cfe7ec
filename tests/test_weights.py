"""New weights under a model's old name are never mixed with what the old ones left in a cache."""

import os
import shutil
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dsdiff_ops import InputError, audit
from dsdiff_ops.products.text.embeddings import TextEmbeddings, embed_texts
from dsdiff_ops.products.text.judge import Judge
from dsdiff_ops.store.home import default_home
from tests.media import context_of, encoded, media_audit, pictures, tones
from tests.texts import frame, tickets

NAME = "made-up/model"
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "yes", "no", *sorted(set(" ".join(tickets(40, 1)).split()))]


def save_text_model(folder, answer=None):
    """A tiny encoder, or a language model that always gives this answer."""
    import torch
    import transformers as hf

    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    config = hf.BertConfig(vocab_size=len(WORDS), is_decoder=bool(answer), **sizes)
    torch.manual_seed(0)
    model = hf.BertLMHeadModel(config) if answer else hf.BertModel(config)
    if answer:
        model.cls.predictions.bias.data[WORDS.index(answer)] = 50
        model.cls.predictions.decoder.bias.data[WORDS.index(answer)] = 50
    model.save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(WORDS))
    hf.BertTokenizer.from_pretrained(folder).save_pretrained(folder)
    return folder


def retrain(folder):
    """The file keeps its size and its date, as in a reproducible build of an image."""
    from safetensors.numpy import load_file, save_file

    path, random = folder / "model.safetensors", np.random.default_rng(0)
    before = path.stat()
    weights = {
        name: (one + random.normal(0, 0.1, one.shape)).astype(one.dtype) for name, one in load_file(path).items()
    }
    path.unlink()
    save_file(weights, path, {"format": "pt"})
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def reference_vectors(kind, model, **settings):
    if kind == "text":
        step, settings = "text_embeddings", {"text_embeddings": {"model": model, **settings}}
        report = audit(frame(tickets(50, 1)), frame(tickets(50, 2)), engines=["segments"], settings=settings)
    else:
        sides = (tones(30, seed) if kind == "audio" else map(encoded, pictures(30, seed)) for seed in (1, 2))
        frames = (pd.DataFrame({kind: list(side)}) for side in sides)
        step, report = "embeddings", media_audit(*frames, model, settings={"embeddings": settings})
    context = context_of(report)
    return context.steps[step].side(context, "reference").vectors


@pytest.fixture(params=["text", "image", "audio"])
def model(request, tiny, tmp_path):
    if request.param == "text":
        return "text", save_text_model(tmp_path / "model")
    return request.param, shutil.copytree(tiny("dinov2" if request.param == "image" else "whisper"), tmp_path / "model")


def test_a_folder_that_was_overwritten_gives_new_vectors(model):
    kind, folder = model
    old = reference_vectors(kind, str(folder))
    retrain(folder)
    assert not np.allclose(old, reference_vectors(kind, str(folder)), atol=0.01)


def test_a_folder_that_changes_during_a_run_is_refused(tmp_path):
    folder = save_text_model(tmp_path / "model")
    planned = TextEmbeddings(model="model").with_files_read(tmp_path)
    retrain(folder)
    with pytest.raises(InputError, match="not those that this run began with"):
        embed_texts(["yes"], planned.model, 16, planned.revision)


def judged(judge):
    judge.ask(default_home(), ["a text"])
    return judge.answers(default_home(), ["a text"])["Is it?"].item()


def test_a_judge_that_was_overwritten_is_asked_again(tmp_path):
    for answer in ("yes", "no"):
        save_text_model(tmp_path / "model", answer)
        assert judged(Judge(model="model", questions=["Is it?"]).with_files_read(tmp_path)) == (answer == "yes")


def release(folder, commit):
    """Put a model where the hub's client keeps what it has downloaded."""
    repository = Path(os.environ["HF_HUB_CACHE"], f"models--{NAME.replace('/', '--')}")
    shutil.copytree(folder, repository / "snapshots" / commit)
    (repository / "refs").mkdir(exist_ok=True)
    (repository / "refs" / "main").write_text(commit)


def follow_releases(encoders):
    for number, (kind, folder) in enumerate(encoders.items()):
        first, second = f"{number}a" * 20, f"{number}b" * 20
        release(folder, first)
        old = reference_vectors(kind, NAME)
        retrain(folder)
        release(folder, second)
        assert not np.allclose(old, reference_vectors(kind, NAME), atol=0.01), kind
        assert np.allclose(old, reference_vectors(kind, NAME, revision=first, stamp="anew"), atol=0.01), kind
    for commit, answer in (("c" * 40, "yes"), ("d" * 40, "no")):
        release(save_text_model(encoders["text"], answer), commit)
        settings = {"judge": {"model": NAME, "questions": ["Is it?"], "budget": 2}, "text_embeddings": {"model": None}}
        report = audit(frame(tickets(50, 1)), frame(tickets(50, 2)), engines=["attributes"], settings=settings)
        assert judged(Judge.of(context_of(report))) == (answer == "yes")


@pytest.mark.slow
def test_a_new_revision_on_the_hub_gives_new_vectors_and_answers(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    encoders = {
        "text": save_text_model(tmp_path / "text"),
        "image": shutil.copytree(tiny("dinov2"), tmp_path / "image"),
    }
    with ProcessPoolExecutor(1, get_context("spawn")) as process:  # the client reads its settings on import
        process.submit(follow_releases, encoders).result()
