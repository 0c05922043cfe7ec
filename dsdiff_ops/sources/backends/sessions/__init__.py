"""One session per kind of database, on its own driver. None creates anything there."""
