"""The bulky part of a record, such as the points of a map, as compressed text."""

import base64
import json
import lzma
from typing import Any

_WORTH_IT = 2_000  # characters


def packed(record: dict[str, Any], key: str) -> dict[str, Any]:
    if len(text := json.dumps(record.get(key), separators=(",", ":"), allow_nan=False)) < _WORTH_IT:
        return record
    return record | {key: base64.b64encode(lzma.compress(text.encode(), preset=4)).decode()}


def unpacked(record: dict[str, Any], key: str) -> dict[str, Any]:
    if not isinstance(record.get(key), str):
        return record
    return record | {key: json.loads(lzma.decompress(base64.b64decode(record[key])))}
