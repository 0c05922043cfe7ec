"""A 1D ResNet for signals, pretrained by reconstruction and by labels ("What is Different...?", section 3.4.6)."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dsdiff_ops.stats.networks.encoders import SEGMENTS, Encoder, in_segments, jittered
from dsdiff_ops.stats.networks.training import Checkpoint, train
from dsdiff_ops.stats.waveforms import standardised

_WIDTHS = (16, 16, 32, 32, 64)
_SHORTEST, _LONGEST = 32, 512
_FRAMES = 16  # what the blocks leave of the length, at least
_LABEL_WEIGHT = 0.3  # set by hand; see benchmarks.media


def input_length(lengths: Sequence[float]) -> int:
    """The power of two at or above the median length, within bounds."""
    return int(np.clip(2 ** np.ceil(np.log2(np.median(lengths))), _SHORTEST, _LONGEST))


class _Block(nn.Module):
    def __init__(self, before: int, after: int, stride: int) -> None:
        super().__init__()
        # Group norm, as batch norm would tie a vector to the others in its batch.
        self.body = nn.Sequential(
            nn.Conv1d(before, after, 5, stride, 2),
            nn.GroupNorm(4, after),
            nn.ReLU(),
            nn.Conv1d(after, after, 5, 1, 2),
            nn.GroupNorm(4, after),
        )
        self.shortcut = nn.Conv1d(before, after, 1, stride)

    def forward(self, values: Tensor) -> Tensor:
        return F.relu(self.body(values) + self.shortcut(values))


class SignalEncoder(Encoder):
    """It sees shapes alone. A signal's level, amplitude and length are among its readable properties."""

    def __init__(self, length: int, classes: int = 0) -> None:
        super().__init__()
        self.length = length
        strides = [2 if length >> place > _FRAMES else 1 for place in range(len(_WIDTHS))]
        self.blocks = nn.Sequential(
            nn.Conv1d(1, _WIDTHS[0], 7, strides[0], 3),
            *(_Block(*widths, stride) for widths, stride in zip(pairwise(_WIDTHS), strides[1:], strict=True)),
        )
        stretch = int(np.prod(strides))
        self.decoder = nn.Sequential(
            nn.Conv1d(_WIDTHS[-1], _WIDTHS[-1], 3, padding=1),
            nn.ReLU(),
            nn.ConvTranspose1d(_WIDTHS[-1], 1, 2 * stretch, stretch, stretch // 2),
        )
        self.classifier = nn.Linear(SEGMENTS * _WIDTHS[-1], classes) if classes else None

    def shapes(self, examples: Sequence[np.ndarray]) -> Tensor:
        return torch.from_numpy(np.stack([standardised(one, self.length) for one in examples]))[:, None].to(self.device)

    def forward(self, examples: Sequence[np.ndarray]) -> Tensor:
        return in_segments(self.blocks(self.shapes(examples)))

    def augmented(self, example: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return jittered(example, random)


def pretrain(
    encoder: SignalEncoder,
    examples: Sequence[np.ndarray],
    labels: np.ndarray,
    *,
    steps: int,
    seed: int,
    checkpoint: Checkpoint | None = None,
) -> None:
    """`labels` are class numbers, with -1 where there is none."""
    shapes, classes = encoder.shapes(examples), torch.as_tensor(labels, dtype=torch.long, device=encoder.device)

    def loss(size: int, random: np.random.Generator) -> Tensor:
        rows = torch.as_tensor(random.integers(len(shapes), size=size))
        # With a stretch hidden, copying the input is not enough: the network has to learn what signals look like.
        starts = torch.as_tensor(random.integers(encoder.length, size=(size, 1, 1)))
        shown = (torch.arange(encoder.length) - starts) % encoder.length >= encoder.length // 10
        hidden = encoder.blocks(shapes[rows] * shown.to(encoder.device))
        total = F.mse_loss(encoder.decoder(hidden), shapes[rows])
        if encoder.classifier is not None and (classes[rows] >= 0).any():
            logits = encoder.classifier(in_segments(hidden).flatten(1))
            total = total + _LABEL_WEIGHT * F.cross_entropy(logits, classes[rows], ignore_index=-1)
        return total

    rates = {3e-3: list(encoder.parameters())}
    train(encoder, rates, loss, steps=steps, batch_size=32, seed=seed, checkpoint=checkpoint)
