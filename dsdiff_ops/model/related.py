"""The `tables` key: the related tables of a gate, and their keys."""

import os
from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any

from pydantic import Field, field_validator, model_validator
from pydantic.json_schema import SkipJsonSchema

from dsdiff_ops.errors import suggestion
from dsdiff_ops.model.base import Data, Settings
from dsdiff_ops.model.schema import Kind
from dsdiff_ops.model.source import Source

SOURCE_KEYS = {"reference": "real", "current": "synthetic", "holdout": "holdout"}


class Table(Settings):
    real: Source | None = None
    synthetic: Source | None = None
    holdout: Source | None = None
    key: list[str] = []
    references: dict[str, str] = {}  # a column: the table whose key it holds
    public: bool = False  # it tells of no person, as a catalogue does, so only its keys are checked

    target: str | None = None
    time: str | None = None
    group: str | None = None
    ignore: list[str] = []
    kinds: dict[str, Kind] = {}
    sensitive: list[str] = []
    intended: list[str] = []

    frames: SkipJsonSchema[dict[str, Any]] = Field({}, exclude=True, repr=False)  # in Python, the sources themselves

    @model_validator(mode="before")
    @classmethod
    def _paths_or_frames(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields or {}
        given = {key: fields[key] for key in SOURCE_KEYS.values() if fields.get(key) is not None}
        paths = {key: os.fspath(one) for key, one in given.items() if isinstance(one, os.PathLike)}
        frames = {key: one for key, one in given.items() if not isinstance(one, str | os.PathLike | Source | Mapping)}
        return fields | paths | dict.fromkeys(frames, "DataFrame") | ({"frames": frames} if frames else {})

    @field_validator("key", "ignore", "sensitive", "intended", mode="before")
    @classmethod
    def _one_or_several(cls, names: Any) -> Any:
        return [names] if isinstance(names, str | int) else names


class Keys(Data):
    """A table's place among the others, with its columns as its schema spells them."""

    name: str
    key: list[str] = []
    references: dict[str, str] = {}
    public: bool = False


def parents_first(references: Mapping[str, Mapping[str, str]]) -> list[str]:
    """A table may refer to itself, as an employee does to a manager."""
    graph = {name: {*own.values()} - {name} for name, own in references.items()}
    return [*TopologicalSorter(graph).static_order()]


def check_references(tables: Mapping[str, Table]) -> None:
    for name, table in tables.items():
        for column, parent in table.references.items():
            if parent not in tables:
                raise ValueError(f"{name}.{column} refers to no table {parent!r}. {suggestion(parent, tables)}")
            if len(tables[parent].key) != 1:
                raise ValueError(f"{name}.{column} refers to {parent}, which needs a `key` of one column.")
    if tables and all(table.public for table in tables.values()):
        raise ValueError("every table is `public`, which leaves nothing to gate.")
    try:
        parents_first({name: table.references for name, table in tables.items()})
    except CycleError as error:
        raise ValueError(f"the references run in a circle: {', '.join(error.args[1])}. Leave one out.") from None
