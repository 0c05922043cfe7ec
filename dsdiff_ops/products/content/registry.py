"""The products of each modality. A product's `modalities` says which data it serves."""

from dsdiff_ops.products.base import Product
from dsdiff_ops.products.content.base import Embeddings, Properties
from dsdiff_ops.products.media.embeddings import MediaEmbeddings
from dsdiff_ops.products.media.properties import MediaProperties
from dsdiff_ops.products.text.embeddings import TextEmbeddings
from dsdiff_ops.products.text.judge import Judge
from dsdiff_ops.products.text.properties import TextProperties

PROPERTIES: tuple[type[Properties], ...] = (TextProperties, MediaProperties)
EMBEDDINGS: tuple[type[Embeddings], ...] = (TextEmbeddings, MediaEmbeddings)
# Further products that a modality's `find_groups` reads.
FOR_GROUPS: tuple[type[Product], ...] = (Judge,)

CONTENT: tuple[type[Product], ...] = PROPERTIES + EMBEDDINGS
