"""Feature importances per row (LiFIM) and per side (GiFIM), which `influence` and partial prototypes share."""
