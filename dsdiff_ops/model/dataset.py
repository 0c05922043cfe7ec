"""A stored table, as plans and reports name it."""

from dsdiff_ops.model.base import Data, optional


class Dataset(Data):
    rows: int
    digest: str
    source: str
    sampled: int | None = None  # the rows that the engines could draw from, where that is not all of them
    labels: str | None = optional()  # the snapshot with a label for each of those, where labels arrive apart
