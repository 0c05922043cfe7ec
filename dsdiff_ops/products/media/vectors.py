"""A cache of an encoder's vectors by the digest of the content, whichever snapshot an example turns up in.

It is written a shard at a time, so a step that is killed goes on from its last shard.
"""

import logging
import time
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from dsdiff_ops.store.bundles import Bundle, load_bundle, save_bundle
from dsdiff_ops.store.folder import Folder, digest_of

log = logging.getLogger(__name__)
_SHARD = 256
_NEWEST_SHARDS = 200  # so that a long history does not slow an audit; a whole side is cached besides


def cached_vectors(
    folder: Folder, key: str, digests: Sequence[str], encode: Callable[[list[str]], Iterator[np.ndarray]]
) -> np.ndarray:
    """A row per digest. `key` stands for the encoder, and `encode` gives batches for those that no shard holds."""
    wanted, found = set(digests), dict[str, np.ndarray]()
    for name in sorted((name for name in folder.names() if name.startswith(key)), reverse=True)[:_NEWEST_SHARDS]:
        shard = folder / name
        held = (shard.read_record("manifest.json") or {"values": {"digests": []}})["values"]["digests"]
        if wanted.intersection(held) and (bundle := load_bundle(shard)):
            found |= {one: vector for one, vector in zip(held, bundle.arrays["vectors"], strict=True) if one in wanted}
            wanted -= found.keys()
    missing = [digest for digest in dict.fromkeys(digests) if digest in wanted]
    done, unsaved = 0, list[np.ndarray]()
    for batch in encode(missing) if missing else ():
        done, unsaved = done + len(batch), [*unsaved, *batch.astype(np.float16)]
        if len(unsaved) >= _SHARD or done == len(missing):
            some = missing[done - len(unsaved) : done]
            shard = folder / f"{key}-{int(time.time())}-{digest_of(some)[:12]}"
            save_bundle(shard, Bundle({"vectors": np.stack(unsaved)}, {"digests": some}))
            found |= dict(zip(some, unsaved, strict=True))
            unsaved = []
            log.info("Encoded %d of %d", done, len(missing))
    return np.stack([found[digest] for digest in digests])
