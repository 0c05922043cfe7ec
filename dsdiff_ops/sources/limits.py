"""The sizes beyond which a source is refused."""

from dsdiff_ops.errors import InputError

MAX_ROWS = 50_000_000
MAX_COLUMNS = 5_000
MAX_CELLS = 1_000_000_000
MAX_CELL_LENGTH = 10_000_000
MAX_COPIED_ROWS = 2_000_000_000  # of Parquet, which is not held in memory


def check_size(label: str, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"{label} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Export fewer columns.")
    if rows > MAX_ROWS or rows * columns > MAX_CELLS:
        raise InputError(
            f"{label} is past the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells. Audit a sample of it, or "
            "give it as Parquet, SQL or Spark."
        )


def cell_too_long(label: str, place: str) -> InputError:
    return InputError(
        f"{label}: {place} is longer than the limit of {MAX_CELL_LENGTH:,} characters. Shorten it or leave it out."
    )
