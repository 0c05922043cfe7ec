"""The products of each modality. A product's `modalities` says which data it serves."""

from dsdiff_ops.products.base import Product
from dsdiff_ops.products.content.base import Embeddings, Properties
from dsdiff_ops.products.media.embeddings import MediaEmbeddings
from dsdiff_ops.products.media.properties import MediaProperties

PROPERTIES: tuple[type[Properties], ...] = (MediaProperties,)
EMBEDDINGS: tuple[type[Embeddings], ...] = (MediaEmbeddings,)
# Further products that a modality's `find_groups` reads.
FOR_GROUPS: tuple[type[Product], ...] = ()

CONTENT: tuple[type[Product], ...] = PROPERTIES + EMBEDDINGS
