"""The products of text: counted attributes, sentence embeddings and the answers of a judge."""
