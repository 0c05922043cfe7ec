"""A product on disk: arrays and JSON values, never a pickle."""

import io
import logging
from dataclasses import dataclass, field
from typing import Any
from zipfile import BadZipFile

import numpy as np

from dsdiff_ops.model.base import plain
from dsdiff_ops.store.folder import Folder

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Bundle:
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    values: dict[str, Any] = field(default_factory=dict)


def save_bundle(folder: Folder, bundle: Bundle) -> None:
    with folder.writing("arrays.npz") as file:
        np.savez(file, allow_pickle=False, **bundle.arrays)
    folder.write_record("manifest.json", {"values": plain(bundle.values)})


def load_bundle(folder: Folder) -> Bundle | None:
    """None for one that is absent or damaged; either way it is built again."""
    try:
        if (manifest := folder.read_record("manifest.json")) is None:
            return None
        return Bundle(dict(np.load(io.BytesIO(folder.read("arrays.npz")))), manifest["values"])
    except (ValueError, KeyError, EOFError, FileNotFoundError, BadZipFile):
        log.warning("The cache entry %s is damaged, and is not used.", folder.path)
        return None
