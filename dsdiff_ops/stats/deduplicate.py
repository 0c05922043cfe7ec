"""Say each thing once."""

from collections.abc import Callable, Iterable
from typing import TypeVar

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
