"""A source in memory."""

from dataclasses import dataclass, field

import pandas as pd

from dsdiff_ops.model import Dataset, Modality

# What a snapshot cannot tell of its source by its rows, and so keeps in its manifest.
AS_READ = ("typed", "units", "index_columns", "has_date_type", "categories", "ignored")


@dataclass
class Loaded:
    frame: pd.DataFrame
    typed: bool  # False where the file holds only text, so that the types are our own inference
    notes: list[str] = field(default_factory=list)
    units: dict[str, str] = field(default_factory=dict)  # what stood beside every number of a column
    index_columns: list[str] = field(default_factory=list)  # no schema break on one side: a named index, some folders
    has_date_type: bool = True  # JSON has types, but none for dates
    categories: list[str] = field(default_factory=list)  # its writer declared them so, whatever their values
    content: tuple[Modality, str] | None = None  # from a modality's own reader: what it holds, and in which column
    parts: list[str] = field(default_factory=list)  # of the media store, with the content behind its digests
    ignored: list[str] = field(default_factory=list)  # the source has them, but they are never stored
    made_of: list[str] = field(default_factory=list)  # the snapshots that the frame joins, which are not stored again
    sampled: Dataset | None = None  # the snapshot that the frame is a sample of; its index then holds positions
    path_columns: list[str] = field(default_factory=list)  # the source's own path gives their one value
    load_date: str | None = None  # the column that holds the date of each row's partition
    covered: tuple[float, float] | None = None  # the time of the partitions that were read, if not all were
