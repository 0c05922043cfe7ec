"""What texts and media share. A modality subclasses `Properties` and `Embeddings`, and lists them in `registry`."""
