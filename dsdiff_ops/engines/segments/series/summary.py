"""The statistics of one window, and the file that keeps them. A window of a dozen columns takes about 15 KB."""

import io
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any
from zipfile import BadZipFile

import numpy as np

from dsdiff_ops.engines.segments.series.layout import Layout
from dsdiff_ops.model import Period, Scope
from dsdiff_ops.store.folder import Folder, digest_of, versioned

Key = tuple[str, Any]  # a column, and a second column or a category


@dataclass(frozen=True)
class Block:
    """One measure. A block with one row is of all rows alone."""

    keys: list[Key]
    figures: (
        np.ndarray
    )  # 3 by scopes by keys: with units weighed alike; the independent rows behind that; by plain rows


@dataclass(frozen=True)
class Summary:
    period: Period
    rate: float  # the share of the window's rows that were seen
    scopes: list[Scope]
    blocks: dict[str, Block]
    labels: dict[str, list[str]] = field(default_factory=dict)  # each category's commonest values
    sketch: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint32))  # the least hashes of its rows
    layout: Layout | None = None

    @classmethod
    def of_count(cls, period: Period, rows: int) -> "Summary":
        """For a run of which no more is known."""
        return cls(period, 1.0, [Scope()], {"rows": Block([("", None)], np.full((3, 1, 1), float(rows)))})


def save_summaries(folder: Folder, summaries: list[Summary], *identity: Any) -> str:
    """Return its name, which depends on all that was put in."""
    headers = [
        {
            "period": one.period.model_dump(),
            "layout": one.layout and one.layout.model_dump(),
            "blocks": {name: [block.keys, block.figures.shape] for name, block in one.blocks.items()},
            "sketch": len(one.sketch),
        }
        | {key: getattr(one, key) for key in ("rate", "scopes", "labels")}
        for one in summaries
    ]
    name = f"{digest_of(identity, headers)}.npz"
    figures = [block.figures.ravel() for one in summaries for block in one.blocks.values()]
    if not folder.has(name):
        with folder.writing(name) as file:
            np.savez_compressed(
                file,
                header=np.frombuffer(versioned({"windows": headers}), np.uint8),
                figures=np.concatenate(figures, dtype=np.float32),
                sketches=np.concatenate([one.sketch for one in summaries]),
            )
    return name


def load_summaries(folder: Folder, name: str) -> list[Summary]:
    """None of a file that is absent or damaged: the series does without those windows."""
    try:
        return _loaded(folder, name)
    except (FileNotFoundError, ValueError, KeyError, EOFError, BadZipFile):
        return []


@lru_cache(maxsize=512)  # a backtest asks for the same windows over and over
def _loaded(folder: Folder, name: str) -> list[Summary]:
    arrays = dict(np.load(io.BytesIO(folder.read(name))))
    figures, sketches, summaries = arrays["figures"], arrays["sketches"], []
    for header in folder.record_in(name, arrays["header"].tobytes())["windows"]:
        blocks = {}
        for measure, (keys, shape) in header["blocks"].items():
            own, figures = np.split(figures, [int(np.prod(shape))])
            blocks[measure] = Block([(column, other) for column, other in keys], own.reshape(shape))
        sketch, sketches = np.split(sketches, [header["sketch"]])
        scopes, layout = [Scope(*one) for one in header["scopes"]], header["layout"] and Layout(**header["layout"])
        summaries.append(
            Summary(Period(**header["period"]), header["rate"], scopes, blocks, header["labels"], sketch, layout)
        )
    return summaries
