"""Tests for the places in an embedding space whose share of the rows changed."""
