"""What a source must answer, for its rows to stay where they are."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from dsdiff_ops.errors import DsdiffError
from dsdiff_ops.model import Predicate, Stored
from dsdiff_ops.sources.loaded import Loaded

SPACES = " \t\r\n\u00a0"


class RowsChangedError(DsdiffError):
    """The source has been written to since it was sampled."""


class Wanted(NamedTuple):
    """What is to be counted in the pass that draws the sample."""

    values: Sequence[str] = ()  # columns
    keys: Sequence[Sequence[str]] = ()  # sets of columns, for their distinct rows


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

    def expect(self, digest: str) -> None:
        """Raise RowsChangedError if the rows have another digest: now, or in the pass that next counts them."""
        if self.digest() != digest:
            raise RowsChangedError("The source has changed since it was sampled.")

    # A source that others use too is spared passes. It counts while it samples, and tells what it then has at hand.

    def variety(self) -> dict[str, float]:
        """Roughly how many values the columns have, where that is known before the sample."""
        return {}

    def holds_whole_numbers(self, column: str) -> bool:
        """Whether it can, as far as its type tells."""
        return bool(pa.types.is_integer(self.schema.field(column).type))

    def sample_with(self, size: int, wanted: Wanted) -> Loaded:
        return self.sample(size)

    def has_values_at_hand(self, column: str) -> bool:
        return True

    def distinct_at_hand(self) -> dict[frozenset[str], int]:
        return {}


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
