"""A cache for the parts of a product, which outlive it: what was fitted on the reference serves the next audit too."""

import logging
from collections.abc import Callable, Iterable
from typing import Any

from dsdiff_ops.model import Side
from dsdiff_ops.products.base import Context
from dsdiff_ops.store.bundles import Bundle, load_bundle, save_bundle
from dsdiff_ops.store.folder import Folder, digest_of
from dsdiff_ops.store.home import product_folder, thresholds_folder
from dsdiff_ops.store.migrations import THRESHOLDS_IN_FORMAT_1

log = logging.getLogger(__name__)


def side_key(context: Context, side: Side, names: Iterable[str]) -> list[Any]:
    """All that decides what a side's table returns for these columns and the target, and which rows are drawn."""
    schema = context.schema
    columns = [schema.columns[name].key(side) for name in sorted({*names, schema.target or ""} - {""})]
    table = context.tables[side]
    return [table.digest, table.dataset.sampled, schema.date_formats.get(side), schema.target, columns, context.seed]


def cached_part(
    context: Context, name: str, key: list[Any], build: Callable[[], Bundle], rebuilt_from: Iterable[Side] = ()
) -> Bundle:
    return _stored(product_folder(context.cache_for(rebuilt_from), name, digest_of(*key)), build)


def kept_thresholds(context: Context, key: list[Any], fresh: Bundle) -> Bundle:
    """Those of a monitor's first audit. No later one could build them again, so they lie in its history."""
    earlier = product_folder(context.home, THRESHOLDS_IN_FORMAT_1, digest_of(*key))
    return _stored(
        thresholds_folder(context.home, context.monitor, digest_of(*key)), lambda: load_bundle(earlier) or fresh
    )


def _stored(folder: Folder, build: Callable[[], Bundle]) -> Bundle:
    if (bundle := load_bundle(folder)) is None:
        log.debug("Building %s", folder.path)
        save_bundle(folder, build())
        bundle = load_bundle(folder)  # so that a first run sees exactly what later runs will
        assert bundle is not None
    return bundle
