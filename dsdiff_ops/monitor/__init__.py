"""The life of a named monitor: its runs in the order of their data, and the findings that run through them."""
