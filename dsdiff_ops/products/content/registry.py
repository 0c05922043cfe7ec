"""The products of each modality. A product's `modalities` says which data it serves."""

from dsdiff_ops.products.base import Product
from dsdiff_ops.products.content.base import Embeddings, Properties

PROPERTIES: tuple[type[Properties], ...] = ()
EMBEDDINGS: tuple[type[Embeddings], ...] = ()
# Further products that a modality's `find_groups` reads.
FOR_GROUPS: tuple[type[Product], ...] = ()

CONTENT: tuple[type[Product], ...] = PROPERTIES + EMBEDDINGS
