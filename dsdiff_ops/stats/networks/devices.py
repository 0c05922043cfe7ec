"""Where a network runs, and what happens when it does not fit there."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import TypeVar

import torch

from dsdiff_ops.errors import DsdiffError

log = logging.getLogger(__name__)
T = TypeVar("T")


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def mixed_precision(device: torch.device) -> AbstractContextManager[None]:
    """bfloat16 has float32's range, so it needs no loss scaling. A CPU or an older card keeps float32."""
    capable = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.autocast(device.type, torch.bfloat16, enabled=capable)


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
