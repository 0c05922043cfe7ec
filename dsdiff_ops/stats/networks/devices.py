"""Where a network runs, and what happens when it does not fit there."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import TypeVar

import torch

from dsdiff_ops.errors import DsdiffError
from dsdiff_ops.model.cluster import NEEDS_GPU

log = logging.getLogger(__name__)
T = TypeVar("T")
_SMALLEST_BATCH, _LARGEST_BATCH, _BYTES_PER_EXAMPLE = 32, 512, 32 * 2**20


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    if os.environ.get(NEEDS_GPU):
        cause = "it finds no card or driver" if torch.version.cuda else "it is a build for the CPU"
        raise DsdiffError(
            f"This pod asked for a GPU, and PyTorch cannot use one: {cause}. "
            "Check the image and the node, or set `kubernetes.gpus` to 0."
        )
    return torch.device("cpu")


def has_bfloat16(device: torch.device) -> bool:
    """In hardware: emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())


def mixed_precision(device: torch.device) -> AbstractContextManager[None]:
    """For training. bfloat16 has float32's range, so it needs no loss scaling. A CPU or an older card keeps float32."""
    return torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda" and has_bfloat16(device))


def batch_for(device: torch.device) -> int:
    """A first guess from the card's free memory. If it is too large, `ShrinkingBatch` halves it."""
    if device.type != "cuda":
        return _SMALLEST_BATCH
    return min(max(torch.cuda.mem_get_info(device)[0] // _BYTES_PER_EXAMPLE, _SMALLEST_BATCH), _LARGEST_BATCH)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Leaves the caller's own generators as they were."""
    with torch.random.fork_rng(devices=[torch.cuda.current_device()] if torch.cuda.is_available() else []):
        torch.manual_seed(seed)
        yield


@dataclass
class ShrinkingBatch:
    size: int

    def run(self, work: Callable[[int], T]) -> T:
        """Call `work` with the batch size, halving that for good while the device runs out of memory."""
        while True:
            try:
                return work(self.size)
            except torch.cuda.OutOfMemoryError:
                if self.size == 1:
                    raise DsdiffError(
                        "The GPU has too little memory for even one example. Free some, or choose a smaller model."
                    ) from None
            # Outside the handler, whose traceback still holds the failed attempt's tensors.
            self.size //= 2
            torch.cuda.empty_cache()
            log.warning("The GPU ran out of memory. The batch is now %d.", self.size)
