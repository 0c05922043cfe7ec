"""Say each thing once."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import numpy as np

Item = TypeVar("Item")


def deduplicate(
    ranked: Iterable[Item], restates: Callable[[Item, Item], object], most: int | None = None
) -> list[list[Item]]:
    """Each item that restates no better one, followed by those that restate it. It stops after `most` such items."""
    groups: list[list[Item]] = []
    for item in ranked:
        if group := next((group for group in groups if restates(item, group[0])), None):
            group.append(item)
        elif len(groups) == most:
            break
        else:
            groups.append([item])
    return groups


def distinct(ranked: Iterable[Item], restates: Callable[[Item, Item], object], most: int | None = None) -> list[Item]:
    return [first for first, *_ in deduplicate(ranked, restates, most)]


def uncovered(ranked: Iterable[Item], rows: Callable[[Item], np.ndarray], share: float) -> Iterator[Item]:
    """Those of whose rows the better ones, between them, hold less than this share."""
    taken: Any = False
    for item in ranked:
        if (inside := rows(item)).any() and (inside & taken).sum() < share * inside.sum():
            taken = taken | inside
            yield item
