"""Sentence embeddings from a local model: the mean of its last layer over a text's first tokens."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from dsdiff_ops.model import Schema, Side
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.content.base import Embeddings
from dsdiff_ops.products.models import UsesModel
from dsdiff_ops.products.text.local import load
from dsdiff_ops.products.text.reading import texts_of

_BATCH = 16
_CHARACTERS_PER_TOKEN = 20  # more than any tokenizer takes, so the rest need not be tokenized


class TextEmbeddings(Embeddings, UsesModel):
    name = "text_embeddings"
    modalities = ("text",)
    extra = ("text", "transformers")

    model: str | None = "sentence-transformers/all-MiniLM-L6-v2"
    max_tokens: int = Field(128, ge=8)
    sample_rows: int = Field(1_000, ge=50)

    def idle(self, schema: Schema) -> str | None:
        return None if self.model else "no embedding model is set"

    def embed(self, context: Context, side: Side, column: str, rows: np.ndarray) -> np.ndarray:
        assert self.model is not None
        longest = self.max_tokens * _CHARACTERS_PER_TOKEN
        texts = [(text or "")[:longest] for text in texts_of(context, side, column, rows, 2 * longest)]
        return embed_texts(texts, self.model, self.max_tokens, self.revision)


def embed_texts(texts: Sequence[str], name: str, max_tokens: int, revision: str | None = None) -> np.ndarray:
    """Zeros for an empty text. Equal texts get exactly equal vectors."""
    import torch

    tokenizer, model = load(name, revision, "text_embeddings.model", generates=False)
    distinct = sorted(set(texts) - {""}, key=lambda text: (len(text), text))  # by length, so that batches pad little
    vectors = {"": np.zeros(model.config.hidden_size, dtype=np.float32)}
    longest = min(max_tokens, tokenizer.model_max_length)
    for start in range(0, len(distinct), _BATCH):
        batch = distinct[start : start + _BATCH]
        tokens = tokenizer(batch, padding=True, truncation=True, max_length=longest, return_tensors="pt").to(
            model.device
        )
        with torch.inference_mode():
            sums = (model(**tokens).last_hidden_state.float() * tokens["attention_mask"][..., None]).sum(dim=1)
        vectors.update(zip(batch, sums.cpu().numpy(), strict=True))
    return np.array([vectors[text] for text in texts])
