"""Readable attributes of texts: counted ones, discovered phrases, and a sparse model on both."""
