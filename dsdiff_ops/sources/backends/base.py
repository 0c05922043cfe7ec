"""What a source must answer, for its rows to stay where they are."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from dsdiff_ops.model import Predicate, Stored
from dsdiff_ops.sources.loaded import Loaded

SPACES = " \t\r\n\u00a0"


class Backend(ABC):
    """Columns go by the source's own spelling. Text is trimmed first; blank text and NaN are missing."""

    rows: int
    schema: pa.Schema
    ignored: Sequence[str] = ()  # the source has them, but they are in no query

    @abstractmethod
    def digest(self) -> str:
        """32 hexadecimal digits that change when the rows do."""

    @abstractmethod
    def sample(self, size: int) -> Loaded:
        """About `size` random rows, or all if there are no more. The frame's index holds their rising positions."""

    @abstractmethod
    def counts(self, rules: Sequence[Predicate]) -> list[int]:
        """The rows that match each rule, in one pass."""

    @abstractmethod
    def value_counts(self, column: str, most: int) -> list[tuple[Any, int]]:
        """The commonest values, without the missing ones."""

    @abstractmethod
    def distinct_rows(self, columns: Sequence[str]) -> int: ...

    @abstractmethod
    def close(self) -> None: ...


def family(arrow_type: pa.DataType) -> Stored:
    """The stored type that values of an Arrow type become."""
    types = pa.types
    if types.is_dictionary(arrow_type):
        return family(arrow_type.value_type)
    tests: dict[Stored, tuple[Any, ...]] = {
        "empty": (types.is_null,),
        "boolean": (types.is_boolean,),
        "number": (types.is_integer, types.is_floating, types.is_decimal),
        "text": (types.is_string, types.is_large_string, types.is_string_view),
        "timestamp": (types.is_timestamp, types.is_date),
        "bytes": (types.is_binary, types.is_large_binary, types.is_fixed_size_binary),
    }
    return next((name for name, some in tests.items() if any(test(arrow_type) for test in some)), "nested")
