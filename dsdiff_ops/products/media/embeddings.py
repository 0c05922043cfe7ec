"""Vectors of images, clips and signals: from a pretrained encoder, or from one that learns the reference's signals."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from pydantic import Field

from dsdiff_ops.errors import InputError
from dsdiff_ops.model import MEDIA, Schema, Side
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.classes import class_numbers
from dsdiff_ops.products.content.base import Embeddings, drawn_rows
from dsdiff_ops.products.media.vectors import cached_vectors
from dsdiff_ops.products.models import UsesModel
from dsdiff_ops.products.parts import cached_part, side_key
from dsdiff_ops.store.bundles import Bundle
from dsdiff_ops.store.folder import digest_of
from dsdiff_ops.store.home import product_folder

if TYPE_CHECKING:
    from dsdiff_ops.stats.networks.encoders import Encoder

DEFAULT_MODELS = {"image": "facebook/dinov2-small", "audio": "openai/whisper-tiny"}
_ROWS_ON_A_CPU = 2_000
_LOOK = 384  # the last dimensions of an image's stored vector
_TRAINING_SHARE, _MOST_TRAINING_ROWS = 0.3, 2_000


class MediaEmbeddings(Embeddings, UsesModel):
    name = "embeddings"
    uses_gpu = True
    modalities = MEDIA
    extra = ("media", "torch")
    version = 2

    sample_rows: int | None = Field(None, ge=50)
    precision: Literal["float32", "bfloat16"] | None = None
    image_size: int | None = Field(None, ge=28, le=1024)
    seconds: float = Field(10, gt=0, le=30)
    batch_size: int | None = Field(None, ge=1)
    signal_steps: int = Field(300, ge=1)

    def loaded_model(self, schema: Schema) -> str | None:
        return None if schema.modality == "signal" else self.model or DEFAULT_MODELS[schema.modality]

    def settled(self, context: Context) -> Self:
        """The worker or pod that builds it chooses for both sides, and every other step follows its choice."""
        if self.sample_rows and self.precision:
            return self
        if built := context.built(type(self)):
            return self.but(**built.values["chosen"])
        from dsdiff_ops.stats.networks.devices import best_device, has_bfloat16

        device = best_device()
        is_halved = context.schema.modality == "image" and has_bfloat16(device)
        return self.but(
            sample_rows=self.sample_rows or (_ROWS_ON_A_CPU if device.type == "cpu" else sys.maxsize),
            precision=self.precision or ("bfloat16" if is_halved else "float32"),
        )

    def build(self, context: Context) -> Bundle:
        settled = self.settled(context)
        built = super(MediaEmbeddings, settled).build(context)
        return Bundle(values=built.values | {"chosen": settled.model_dump(include={"sample_rows", "precision"})})

    def depends_on(self, context: Context) -> list[Any]:
        """All that decides an example's vector, besides its content and the precision."""
        if (modality := context.schema.modality) == "signal":
            return [self.signal_steps, side_key(context, "reference", context.schema.contents)]
        extent = self.image_size if modality == "image" else self.seconds
        return [self.loaded_model(context.schema), self.revision, self.stamp, extent]

    def learned_from(self, context: Context, side: Side) -> np.ndarray:
        is_learned = context.schema.modality == "signal" and side == "reference"
        return _training_rows(context) if is_learned else super().learned_from(context, side)

    def embed(self, context: Context, side: Side, column: str, rows: np.ndarray) -> np.ndarray:
        kept, segments = self.segments(context, side)
        # When something happens in a clip says little, but a signal's shape is the order of its parts.
        whole = segments.reshape(len(kept), -1) if context.schema.modality == "signal" else segments.mean(axis=1)
        vectors = np.zeros((len(rows), whole.shape[1]), dtype=np.float32)
        vectors[np.searchsorted(rows, kept)] = whole
        return vectors

    def segments(self, context: Context, side: Side) -> tuple[np.ndarray, np.ndarray]:
        """The rows that have vectors, and those, of shape (rows, segments, dimensions)."""
        rows, vectors = self._stored(context, side)
        return rows, (vectors[..., :-_LOOK] if context.schema.modality == "image" else vectors).astype(np.float32)

    def looks(self, context: Context, side: Side, rows: np.ndarray) -> np.ndarray:
        """Of images that have a vector: how they were taken, more than what they show."""
        kept, vectors = self._stored(context, side)
        return vectors[np.searchsorted(kept, rows), 0, -_LOOK:].astype(np.float32)

    def _stored(self, context: Context, side: Side) -> tuple[np.ndarray, np.ndarray]:
        settled = self.settled(context)
        encoder_key = [self.version, settled.precision, *self.depends_on(context)]
        key = [*encoder_key, settled.sample_rows, context.seed, context.tables[side].digest, context.schema.column]
        part = cached_part(context, "segment_vectors", key, lambda: settled._encode(context, side, encoder_key))
        return part.arrays["rows"], part.arrays["vectors"]

    def _encode(self, context: Context, side: Side, encoder_key: list[Any]) -> Bundle:
        media, rows = context.tables[side].media, drawn_rows(context, side, self.sample_rows)
        rows = rows[media.readable[rows]]
        row_of = {media.digests[row]: row for row in rows}

        def encode(digests: list[str]) -> Iterator[np.ndarray]:
            return self.encoder(context).batches(
                lambda at: media.decoded(row_of[digests[at]]),
                len(digests),
                self.batch_size,
                halved=self.precision == "bfloat16",
                look=_LOOK,
            )

        folder, digests = context.home / "products" / "content_vectors", [media.digests[row] for row in rows]
        vectors = cached_vectors(folder, digest_of(*encoder_key), digests, encode) if digests else np.ones((0, 1, 1))
        return Bundle({"rows": rows, "vectors": vectors})

    def encoder(self, context: Context) -> Encoder:
        """A copy of its own for each caller, who may train it."""
        if name := self.loaded_model(context.schema):
            from dsdiff_ops.products.media.pretrained import load_encoder

            return load_encoder(context.schema.modality, name, self.image_size, self.seconds, self.revision)
        if self.model:
            raise InputError("Signals take no pretrained model: theirs learns the reference. Drop `embeddings.model`.")
        from dsdiff_ops.stats.networks.devices import best_device, seeded
        from dsdiff_ops.stats.networks.resnet import SignalEncoder, input_length, pretrain
        from dsdiff_ops.stats.waveforms import standardised
        from dsdiff_ops.store.checkpoints import StoredCheckpoint

        media, rows = context.tables["reference"].media, _training_rows(context)
        length, labels = input_length([media.facts(row)["length"] for row in rows]), class_numbers(context, rows)
        examples = [standardised(media.decoded(row), length) for row in rows]  # one long signal in memory at a time
        with seeded(context.seed):
            encoder = SignalEncoder(length, int(labels.max()) + 1).to(best_device())
        folder = product_folder(context.home, "signal_encoder", digest_of(self.version, self.depends_on(context)))
        pretrain(
            encoder, examples, labels, steps=self.signal_steps, seed=context.seed, checkpoint=StoredCheckpoint(folder)
        )
        return encoder


def _training_rows(context: Context) -> np.ndarray:
    readable = np.flatnonzero(context.tables["reference"].media.readable)
    count = int(np.clip(_TRAINING_SHARE * len(readable), 1, _MOST_TRAINING_ROWS))
    return np.random.default_rng([context.seed, 1]).permutation(readable)[:count]
