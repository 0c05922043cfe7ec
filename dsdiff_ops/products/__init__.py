"""Intermediates that engines share, cached by snapshot digest and settings."""
