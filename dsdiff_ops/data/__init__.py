"""From a source to a snapshot, and every operation on a snapshot in full."""
