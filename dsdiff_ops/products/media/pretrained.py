"""Load a pretrained encoder by its name on the Hugging Face hub, or from a folder."""

import json
from pathlib import Path
from typing import Any

import torch

from dsdiff_ops.model import Modality
from dsdiff_ops.products.models import not_loaded, revision_to_load
from dsdiff_ops.stats.networks.devices import best_device, seeded
from dsdiff_ops.stats.networks.encoders import AudioEncoder, Encoder, ImageEncoder

_IMAGENET = {"image_mean": (0.485, 0.456, 0.406), "image_std": (0.229, 0.224, 0.225)}
_ANY_SIZE = ("dinov2", "dinov3", "resnet", "convnext")
_SMALL_SIDE = 112  # a quarter of the cost of the usual 224


def load_encoder(
    modality: Modality, name: str, image_size: int | None, seconds: float, revision: str | None = None
) -> Encoder:
    """Only safetensors weights are read, and no code that comes with a model is run."""
    from transformers import AutoModel
    from transformers.utils import logging

    logging.disable_progress_bar()
    logging.set_verbosity_error()
    revision = revision_to_load(name, revision)
    try:
        with seeded(0):  # for any layer that the weights leave out
            model = AutoModel.from_pretrained(name, revision=revision, use_safetensors=True, trust_remote_code=False)
        model = model.to(torch.float32)
        if (model.main_input_name == "pixel_values") != (modality == "image") or model.main_input_name == "input_ids":
            raise ValueError(f"it is not a model for {modality} data")
        if modality == "image":
            encoder = _for_images(model, name, revision, image_size)
        else:
            encoder = _for_audio(model, name, revision, seconds)
    except Exception as error:
        raise not_loaded(name, "embeddings.model", error) from None
    return encoder.to(best_device()).eval()


def _for_images(model: Any, name: str, revision: str, size: int | None) -> Encoder:
    from transformers.utils import cached_file

    # Read directly, as the image processors of transformers need torchvision.
    path = cached_file(name, "preprocessor_config.json", revision=revision, _raise_exceptions_for_missing_entries=False)
    settings = _IMAGENET | (json.loads(Path(path).read_text()) if path else {})
    own = _SMALL_SIDE if model.config.model_type.startswith(_ANY_SIZE) else getattr(model.config, "image_size", 224)
    return ImageEncoder(model, size or own, settings["image_mean"], settings["image_std"])


def _for_audio(model: Any, name: str, revision: str, seconds: float) -> Encoder:
    from transformers import AutoFeatureExtractor

    from dsdiff_ops.sources.media.audio import RATE

    extractor = AutoFeatureExtractor.from_pretrained(name, revision=revision, trust_remote_code=False)
    if extractor.sampling_rate != RATE:
        raise ValueError(f"it does not take audio at {RATE} Hz")
    # In fine-tuning, a dropped layer or a masked stretch would change what the vectors mean.
    model.config.layerdrop, model.config.apply_spec_augment = 0.0, False
    return AudioEncoder(model, extractor, RATE, seconds)
