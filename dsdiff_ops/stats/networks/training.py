"""One training loop for every network. A run that resumes from a checkpoint ends as an unbroken one would."""

import logging
import math
import time
from collections.abc import Callable
from functools import partial
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn

from dsdiff_ops.stats.networks.devices import ShrinkingBatch, seeded

log = logging.getLogger(__name__)
Loss = Callable[[int, np.random.Generator], Tensor]  # of a random batch of that size


class Checkpoint(Protocol):
    every_seconds: float

    def load(self) -> dict[str, Tensor] | None: ...

    def save(self, tensors: dict[str, Tensor]) -> None: ...


def train(
    model: nn.Module,
    rates: dict[float, list[nn.Parameter]],
    loss: Loss,
    *,
    steps: int,
    batch_size: int,
    seed: int,
    checkpoint: Checkpoint | None = None,
) -> None:
    """Adam, with learning rates that fall along a cosine. The last checkpoint holds the finished weights alone."""
    optimiser = torch.optim.Adam([{"params": parameters, "lr": rate} for rate, parameters in rates.items()])
    batch, done = ShrinkingBatch(batch_size), 0
    if checkpoint and (saved := checkpoint.load()):
        done, batch.size = saved["progress"].tolist()
        _restore(model, optimiser, saved)
        if done < steps:
            log.info("Resuming from the checkpoint at step %d of %d", done, steps)

    def gradients(step: int, size: int) -> None:
        optimiser.zero_grad()
        random = np.random.default_rng([seed, step])
        with seeded(int(random.integers(2**31))):
            loss(size, random).backward()

    model.train()
    last_saved = time.monotonic()
    for step in range(done, steps):
        for group, rate in zip(optimiser.param_groups, rates, strict=True):
            group["lr"] = rate * (1 + math.cos(math.pi * step / steps)) / 2
        batch.run(partial(gradients, step))
        optimiser.step()
        finished = step + 1 == steps
        if checkpoint and (finished or time.monotonic() - last_saved >= checkpoint.every_seconds):
            progress = {"progress": torch.tensor([step + 1, batch.size])}
            checkpoint.save(progress | _tensors(model, None if finished else optimiser))
            last_saved = time.monotonic()
    model.eval()


def _tensors(model: nn.Module, optimiser: torch.optim.Optimizer | None) -> dict[str, Tensor]:
    tensors = {f"model/{name}": tensor for name, tensor in model.state_dict().items()}
    for number, moments in (optimiser.state_dict()["state"] if optimiser else {}).items():
        tensors |= {f"optimiser/{number}/{name}": tensor for name, tensor in moments.items()}
    return {name: tensor.detach().cpu().clone().contiguous() for name, tensor in tensors.items()}


def _restore(model: nn.Module, optimiser: torch.optim.Optimizer, saved: dict[str, Tensor]) -> None:
    model.load_state_dict({key.removeprefix("model/"): saved[key] for key in saved if key.startswith("model/")})
    moments: dict[int, dict[str, Tensor]] = {}
    for _, number, name in (key.split("/") for key in saved if key.startswith("optimiser/")):
        moments.setdefault(int(number), {})[name] = saved[f"optimiser/{number}/{name}"]
    optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
