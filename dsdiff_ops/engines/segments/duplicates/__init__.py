"""Rows that repeat an earlier row."""
