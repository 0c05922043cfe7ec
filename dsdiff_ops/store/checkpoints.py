"""A network's weights and the state of its training, as one safetensors file."""

from dataclasses import dataclass

from safetensors.torch import load, save
from torch import Tensor, tensor

from dsdiff_ops.errors import DsdiffError
from dsdiff_ops.store.folder import FORMAT_VERSION, Folder

FILE = "weights.safetensors"


@dataclass
class StoredCheckpoint:
    folder: Folder
    every_seconds: float = 30.0

    def load(self) -> dict[str, Tensor] | None:
        if not self.folder.has(FILE):
            return None
        tensors = load(self.folder.read(FILE))
        if tensors.pop("format_version") > FORMAT_VERSION:
            raise DsdiffError(f"The checkpoint {self.folder.path}/{FILE} is of a later release. Upgrade dsdiff_ops.")
        return tensors

    def save(self, tensors: dict[str, Tensor]) -> None:
        self.folder.write(FILE, save(tensors | {"format_version": tensor(FORMAT_VERSION)}))
