"""Hold some examples out, and train the prototype network on the rest."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dsdiff_ops.errors import NotApplicableError
from dsdiff_ops.model import SIDES
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.media.embeddings import MediaEmbeddings
from dsdiff_ops.stats.networks.protopnet import Fitted, Tuning, fit
from dsdiff_ops.store.checkpoints import StoredCheckpoint
from dsdiff_ops.store.folder import digest_of
from dsdiff_ops.store.home import product_folder

_VERSION = 2  # raise it when the network changes, so that older checkpoints are not resumed
_HELD_OUT = 0.25
_FEWEST_ROWS = 20


@dataclass(frozen=True)
class Summarised:
    """The arrays have one entry per example, the reference's first."""

    network: Fitted
    vectors: np.ndarray
    sides: np.ndarray  # 0 or 1
    rows: np.ndarray
    held_out: np.ndarray
    repeats: list[np.ndarray]  # per bootstrap, the examples that became prototypes

    @property
    def examples(self) -> np.ndarray:
        """Per prototype, its own example."""
        return np.flatnonzero(~self.held_out)[self.network.examples]


def fit_summary(
    context: Context,
    *,
    prototypes: int | None,
    most: int,
    steps: int,
    fine_tune: bool,
    batch_size: int,
    bootstraps: int,
    checkpoint_seconds: float,
) -> Summarised:
    product = context.steps[MediaEmbeddings.name]
    assert isinstance(product, MediaEmbeddings)
    parts = []
    for side in SIDES:
        rows, vectors = product.segments(context, side)
        fresh = ~np.isin(rows, product.learned_from(context, side))
        parts.append((rows[fresh], vectors[fresh]))
    if min(len(rows) for rows, _ in parts) < _FEWEST_ROWS:
        raise NotApplicableError(f"a summary needs {_FEWEST_ROWS} examples on each side")
    rows, vectors = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    sides = np.repeat([0, 1], [len(own) for own, _ in parts])
    held_out = _held_out(context, sides, rows)
    training = np.flatnonzero(~held_out)

    def example(at: int) -> np.ndarray:
        return context.tables[SIDES[sides[at]]].media.decoded(rows[at])

    tuning = Tuning(product.encoder(context), lambda at: example(training[at]), batch_size) if fine_tune else None
    encoder = [product.version, product.settled(context).precision, *product.depends_on(context)]
    data = [table.digest for table in context.tables.values()], encoder, rows[training].tolist()
    key = digest_of(_VERSION, data, context.schema.column, context.seed, prototypes, most, steps, fine_tune, batch_size)
    checkpoint = StoredCheckpoint(product_folder(context.home, "summary_network", key), checkpoint_seconds)
    train = partial(fit, count=prototypes, most=most, steps=steps)
    network = train(vectors[training], sides[training], seed=context.seed, tuning=tuning, checkpoint=checkpoint)
    if tuning:
        vectors = tuning.encoder.encode(example, len(rows), batch_size)
    repeats = []
    for number in range(1, bootstraps + 1):
        random = np.random.default_rng([context.seed, number])
        drawn = np.concatenate(
            [random.choice(own, len(own)) for own in (training[sides[training] == s] for s in (0, 1))]
        )
        repeats.append(drawn[train(vectors[drawn], sides[drawn], seed=context.seed + number).examples])
    return Summarised(network, vectors, sides, rows, held_out, repeats)


def _held_out(context: Context, sides: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Copies of an example stay together, and so do the rows of a group. Failing that, rows are split singly."""
    tables, random = [context.tables[side] for side in SIDES], np.random.default_rng(context.seed)
    choices = [np.array([tables[side].media.digests[row] for side, row in zip(sides, rows, strict=True)])]
    if group := context.schema.group:
        choices.insert(
            0,
            np.concatenate(
                [table.row_keys([group])[table.places(rows[sides == at])] for at, table in enumerate(tables)]
            ),
        )
    for keys in choices:
        units = np.unique(keys, return_inverse=True)[1]
        held_out = (random.permutation(units.max() + 1) < _HELD_OUT * (units.max() + 1))[units]
        if all(0.05 < held_out[sides == side].mean() < 0.6 for side in (0, 1)):
            return held_out
    return np.concatenate([random.permutation(count) < _HELD_OUT * count for count in np.bincount(sides)])
