"""The one step that loads the user's model, and so runs its code."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from dsdiff_ops.errors import InputError
from dsdiff_ops.model import Schema
from dsdiff_ops.products.base import Context, Product
from dsdiff_ops.store.bundles import Bundle, load_bundle, save_bundle
from dsdiff_ops.store.folder import Folder, digest_of
from dsdiff_ops.store.home import product_folder

if TYPE_CHECKING:
    import pandas as pd

    from dsdiff_ops.data.window import Window

NO_CLASS = ""  # the name of the column of a single prediction


class Predictions(Product):
    name = "predictions"
    loads_a_model = True

    def idle(self, schema: Schema) -> str | None:
        return None if schema.model else "no `model` is named"

    def depends_on(self, context: Context) -> list[Any]:
        version = context.watch.model.version
        return [version and version.id, *map(_key, _tables(context))]

    def build(self, context: Context) -> Bundle:
        from dsdiff_ops.products.predictions.loading import load_model

        if (version := context.watch.model.version) is None:
            raise InputError(context.watch.model.problem)
        arrays, classes = {}, None
        for table in _tables(context):
            if (own := load_bundle(folder := _folder(context, version.id, table))) is None:
                outputs, classes = load_model(version, context.home).predict(table, context.schema)
                save_bundle(folder, own := Bundle({"outputs": outputs}, {"classes": classes}))
            arrays[_key(table)], classes = own.arrays["outputs"], own.values["classes"]
        return Bundle(arrays, {"classes": classes})


def _tables(context: Context) -> list[Window]:
    return [*context.tables.values(), *(table for _, table in context.earlier)]


def _key(table: Window) -> str:
    return f"{table.digest}-{table.dataset.sampled or table.rows}"


def _folder(context: Context, model: str, table: Window) -> Folder:
    return product_folder(context.home, Predictions.name, digest_of(model, _key(table)))


def _frame(outputs: np.ndarray, classes: list[str] | None) -> pd.DataFrame:
    import pandas as pd

    from dsdiff_ops.sources.types import to_stored

    frame = pd.DataFrame(outputs, columns=classes or [NO_CLASS])
    return frame if classes else to_stored(frame[NO_CLASS]).to_frame(NO_CLASS)


def in_columns(cells: pd.DataFrame, schema: Schema) -> pd.DataFrame:
    """The predictions among a table's columns, each named by its class."""
    return cells[schema.predictions].set_axis([*schema.chances] or [NO_CLASS], axis=1)


def outputs_of(context: Context, table: Window, scored: Bundle | None) -> pd.DataFrame:
    """A row for each held row, and a column for each class, or a single one."""
    if scored is None:
        return in_columns(table.as_stored(context.schema.predictions), context.schema)
    return _frame(scored.arrays[_key(table)], scored.values["classes"])


def outputs_by(context: Context, table: Window, model: str) -> pd.DataFrame | None:
    """Those of an earlier version, while the cache has them."""
    own = load_bundle(_folder(context, model, table))
    return None if own is None else _frame(own.arrays["outputs"], own.values["classes"])
