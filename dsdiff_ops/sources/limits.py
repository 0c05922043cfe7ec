"""The sizes beyond which a source is refused."""

from dsdiff_ops.errors import InputError, SourceAbsentError

MAX_ROWS = 50_000_000
MAX_COLUMNS = 5_000
MAX_CELLS = 1_000_000_000
MAX_CELL_LENGTH = 10_000_000
MAX_COPIED_ROWS = 2_000_000_000  # of files, which are not held in memory
MAX_DEPTH = 100  # of lists and mappings within one another

CELL_BYTES = 8  # what a cell counts for in an expanded size, beside its text
ANY_EXPANDED_BYTES = 300_000_000  # up to here any ratio is fine: constant and sparse tables pack very well
MAX_STREAMED_RATIO = 10_000  # of expanded to stored size
MAX_HELD_RATIO = 1_000  # the same, for the rows that come into memory
MAX_TEXT_RATIOS = {"gzip": 300, "bz2": 1_500, "xz": 1_500}  # gzip cannot pass 1,030


def check_size(label: str, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"{label} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Export fewer columns.")
    if rows > MAX_ROWS or rows * columns > MAX_CELLS:
        raise InputError(
            f"{label} is past the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells for what is read in full. "
            "Give a sample of it."
        )


def most_expanded(stored: int, ratio: int) -> int:
    return max(ANY_EXPANDED_BYTES, ratio * stored)


def check_expansion(label: str, expanded: float, stored: int, ratio: int) -> None:
    if expanded > most_expanded(stored, ratio):
        raise InputError(
            f"{label} expands from {stored:,} bytes to {expanded / 1e6:,.0f} MB or more. Past "
            f"{ANY_EXPANDED_BYTES / 1e6:,.0f} MB, the limit is {ratio:,} times the stored size. Leave out its repeated "
            "or empty content, or if you trust it, save it as CSV without compression."
        )


def no_rows(label: str) -> SourceAbsentError:
    return SourceAbsentError(f"{label} is empty: it has no rows. Check that the upstream load has finished.")


def cell_too_long(label: str, place: str) -> InputError:
    return InputError(
        f"{label}: {place} is longer than the limit of {MAX_CELL_LENGTH:,} characters. Shorten it or leave it out."
    )


def too_deep(label: str) -> InputError:
    return InputError(f"{label} is nested past the limit of {MAX_DEPTH} levels. Flatten it, or leave that part out.")
