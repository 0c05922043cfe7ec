"""Part of a long list, which knows how much there is beside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

Item = TypeVar("Item")


@dataclass(frozen=True)
class Page(Generic[Item]):
    items: Sequence[Item]
    number: int
    first: int  # the place of its first item, from 1
    total: int

    @classmethod
    def of(cls, everything: Sequence[Item], wanted: int, size: int) -> "Page[Item]":
        number = max(min(wanted, -(-len(everything) // size)), 1)
        start = (number - 1) * size
        return cls(everything[start : start + size], number, start + 1, len(everything))

    @property
    def last(self) -> int:
        return self.first + len(self.items) - 1
