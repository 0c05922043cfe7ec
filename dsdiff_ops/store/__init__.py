"""Run folders, snapshots and caches on any fsspec file system."""
