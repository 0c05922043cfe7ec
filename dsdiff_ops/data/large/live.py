"""Sources that a database or a cluster holds."""

from collections.abc import Mapping
from typing import Any

from dsdiff_ops.data.large.whole import Whole


def connect(source: Any, credentials: Mapping[str, Any], label: str) -> Whole | None:
    """None for files, and for frames in memory."""
    return None


def is_live(source: Any) -> bool:
    return False
