"""Networks that turn decoded examples into one vector per segment.

An image is one segment. A clip or a signal is cut into four of equal length, as in section 3.5.3.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dsdiff_ops.stats.networks.devices import ShrinkingBatch, batch_for
from dsdiff_ops.stats.threads import ahead

SEGMENTS = 4
_EARLY = 1 / 6  # of the layers; anywhere in the first quarter does about as well


class Encoder(nn.Module):
    """`forward` takes a sequence of examples, and returns a tensor of shape (examples, segments, dimensions)."""

    def augmented(self, example: np.ndarray, random: np.random.Generator) -> np.ndarray:
        raise NotImplementedError

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def prepared(self, example: np.ndarray) -> np.ndarray:
        """What can be done to one example ahead of its batch."""
        return example

    def with_looks(self, examples: Sequence[np.ndarray], dimensions: int) -> Tensor:
        """Where the encoder can tell how an example looks, so many more dimensions at the end say that."""
        return self(examples)

    def batches(
        self, example: Callable[[int], np.ndarray], count: int, size: int | None, halved: bool = False, look: int = 0
    ) -> Iterator[np.ndarray]:
        """The vectors of `example(0)` to `example(count - 1)`. Threads decode the next batch meanwhile."""
        batch, waiting = ShrinkingBatch(size or batch_for(self.device)), list[np.ndarray]()

        @torch.no_grad()
        @torch.autocast(self.device.type, torch.bfloat16, enabled=halved)
        def first(size: int) -> np.ndarray:
            return (self.with_looks(waiting[:size], look) if look else self(waiting[:size])).float().cpu().numpy()

        with closing(ahead(lambda at: self.prepared(example(at)), range(count), batch.size)) as examples:
            while waiting := [*waiting, *islice(examples, max(batch.size - len(waiting), 0))]:
                yield (vectors := batch.run(first))
                waiting = waiting[len(vectors) :]

    def encode(self, example: Callable[[int], np.ndarray], count: int, batch_size: int) -> np.ndarray:
        return np.concatenate([*self.batches(example, count, batch_size)])


def in_segments(frames: Tensor) -> Tensor:
    """Means over time, from (..., dimensions, time) to (..., segments, dimensions)."""
    return F.adaptive_avg_pool1d(frames, SEGMENTS).transpose(-1, -2)


class ImageEncoder(Encoder):
    """Any vision model of transformers. The whole image is squeezed into a square, as a crop could hide a change."""

    def __init__(self, model: Any, size: int, mean: Sequence[float], deviation: Sequence[float]) -> None:
        super().__init__()
        self.model, self.size, self.mean, self.deviation = model, size, mean, deviation

    def prepared(self, example: np.ndarray) -> np.ndarray:
        from PIL import Image

        if example.shape[:2] == (self.size,) * 2:
            return example
        return np.asarray(Image.fromarray(example).resize((self.size,) * 2, Image.Resampling.BICUBIC))

    def pixels(self, examples: Sequence[np.ndarray]) -> Tensor:
        scaled = torch.from_numpy(np.array([*map(self.prepared, examples)])).to(self.device) / 255
        return ((scaled - scaled.new_tensor(self.mean)) / scaled.new_tensor(self.deviation)).permute(0, 3, 1, 2)

    def forward(self, examples: Sequence[np.ndarray]) -> Tensor:
        return self._pooled(self.model(pixel_values=self.pixels(examples)).last_hidden_state)

    def with_looks(self, examples: Sequence[np.ndarray], dimensions: int) -> Tensor:
        """The last layer was trained to ignore the camera, the light and the noise. An early one still sees them."""
        found = self.model(pixel_values=self.pixels(examples), output_hidden_states=True)
        early = found.hidden_states[math.ceil((len(found.hidden_states) - 1) * _EARLY)].float()
        patches = early.flatten(2).transpose(1, 2) if early.ndim == 4 else early[:, 1:]
        looks = F.layer_norm(patches, patches.shape[-1:]).mean(dim=1, keepdim=True)
        fitted = F.pad(looks, (0, dimensions - looks.shape[-1]))  # cut or padded
        return torch.cat([self._pooled(found.last_hidden_state.float()), fitted], dim=-1)

    @staticmethod
    def _pooled(hidden: Tensor) -> Tensor:
        if hidden.ndim == 4:  # a convolutional network's feature map
            return hidden.mean(dim=(2, 3))[:, None]
        # The first token says what the image shows, and the patches say more about how it looks.
        return torch.cat([hidden[:, 0], hidden[:, 1:].mean(dim=1)], dim=1)[:, None]

    def augmented(self, example: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """A crop and a little noise. Flips and changes of colour could be the very difference that is sought."""
        kept = np.ceil(np.array(example.shape[:2]) * random.uniform(0.75, 1, 2)).astype(int)
        top, left = random.integers(example.shape[:2] - kept + 1)
        crop = example[top : top + kept[0], left : left + kept[1]]
        return (crop + random.normal(0, 2, (*kept, 1))).clip(0, 255).astype(np.uint8)


class _FirstPositions(nn.Module):
    """Stands in for Whisper's table of positions, which it reads whole, by `weight` or by a call."""

    table: Tensor

    def __init__(self, table: Tensor) -> None:
        super().__init__()
        self.register_buffer("table", table)
        self.num_embeddings = len(table)

    @property
    def weight(self) -> Tensor:
        return self.table[: self.num_embeddings]

    def forward(self, positions: Tensor) -> Tensor:
        return self.table[positions]


class AudioEncoder(Encoder):
    """Whisper's encoder, or a model of wav2vec2's family."""

    def __init__(self, model: Any, extractor: Any, rate: int, seconds: float) -> None:
        super().__init__()
        self.is_whisper = model.config.model_type == "whisper"
        self.model = model.get_encoder() if self.is_whisper else model
        self.extractor, self.rate, self.most_samples = extractor, rate, int(seconds * rate)
        if self.is_whisper:
            self.model.embed_positions = _FirstPositions(self.model.embed_positions.weight.detach())

    def prepared(self, example: np.ndarray) -> np.ndarray:
        return example[: self.most_samples].copy()

    def forward(self, examples: Sequence[np.ndarray]) -> Tensor:
        waves = [wave[: self.most_samples] for wave in examples]
        # Padding follows from a clip's own length, or its vector would depend on the others in its batch.
        padded = np.array([math.ceil(2 * len(wave) / self.rate) * self.rate // 2 for wave in waves])
        vectors: dict[int, Tensor] = {}
        for length in np.unique(padded):
            places = np.flatnonzero(padded == length)
            hidden = self._frames([np.pad(waves[at], (0, length - len(waves[at]))) for at in places])
            for at, frames in zip(places, hidden, strict=True):
                vectors[int(at)] = in_segments(frames[: math.ceil(len(frames) * len(waves[at]) / length)].T)
        return torch.stack([vectors[at] for at in range(len(waves))])

    def _frames(self, waves: list[np.ndarray]) -> Tensor:
        inputs = self.extractor(waves, sampling_rate=self.rate, padding="longest", return_tensors="pt")
        values = inputs[self.extractor.model_input_names[0]].to(self.device)
        if self.is_whisper:
            # Whisper pads all clips to 30 seconds. With its positions cut to fit, a clip costs only its own length.
            self.model.config.max_source_positions = self.model.embed_positions.num_embeddings = values.shape[-1] // 2
        layers = self.model(values, output_hidden_states=True).hidden_states
        # All layers: the last knows the words, and the early ones the voice and the room.
        return torch.stack([F.layer_norm(layer, layer.shape[-1:]) for layer in layers]).mean(dim=0)

    def augmented(self, example: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return jittered(example, random)


def jittered(example: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Trimmed by up to 5% at each end, with a little noise."""
    start, end = random.integers(len(example) // 20 + 1, size=2)
    kept = example[start : len(example) - end]
    return (kept + random.normal(0, 0.02 * kept.std(), len(kept))).astype(example.dtype)
